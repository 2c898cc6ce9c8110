"""The whole pipeline with whisper-tiny, on audio that is put together here.

german.opus is a text of ours, spoken by eSpeak NG.
"""

import re
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from harness.data import GERMAN
from harness.media import EXAMPLES, RATE, SPOKEN, decode, encode, silence, tone, word_errors
from harness.records import transcript
from speechmill.settings import Settings
from speechmill.transcript.options import Options
from speechmill_models.engine.loop import Engine
from speechmill_worker.catalog.catalog import Catalog
from speechmill_worker.context import JobContext
from speechmill_worker.transcription.pipeline import Pipeline
from speechmill_worker.transcription.pool import RecognizerPool
from speechmill_worker.transcription.recognizer import LoadedRecognizer


class Saved(dict):
    def saved_windows(self, _claim):
        return dict(self)

    def save_windows(self, _claim, readings, _reached):
        self.update(readings)


@pytest.fixture(scope="module")
def recognizer(tiny):
    settings = Settings(slots=4)
    with closing(Engine()) as engine:
        models = Catalog(settings).recognizers(tiny.name)
        yield LoadedRecognizer(models, RecognizerPool(engine, Catalog(settings)), tiny.name)


@pytest.fixture(scope="module")
def voicemail():
    return decode(EXAMPLES / "voicemail.opus")[0]


@pytest.fixture(scope="module")
def german():
    return decode(GERMAN)[0]


@pytest.fixture
def transcribe(recognizer, tmp_path):
    def run(*parts, saved=None, **options):
        claim = SimpleNamespace(priority=0, is_suspect=False, options=Options(**options))
        job = JobContext(claim, lambda: 0)
        results = Saved() if saved is None else saved
        pipeline = Pipeline(job, Options(**options), recognizer, results, 1e9)
        with encode(tmp_path / "a.wav", np.concatenate(parts, -1)).open("rb") as file:
            made = pipeline.run(file, transcript().provenance)
        skipped = made.coverage.skipped
        total = made.coverage.transcribed_seconds + sum(gap.end - gap.start for gap in skipped)
        assert total == pytest.approx(made.duration, abs=1e-6)
        assert not any(w.start < s.end and s.start < w.end for w in words(made) for s in skipped)
        return made

    return run


def words(transcript):
    return [word for segment in transcript.segments for word in segment.words]


def bare(text):
    return re.sub(r"[^\w ]", "", text.lower())


def hear_no_pause(recognizer, monkeypatch):
    def fooled(blocks, score=recognizer.detector.score):
        return ((audio, np.ones_like(scores)) for audio, scores in score(blocks))

    monkeypatch.setattr(recognizer.detector, "score", fooled)


def test_words_are_timed_around_pauses_and_change_nothing_else(transcribe, welcome, voicemail):
    parts = silence(7), welcome, silence(2), voicemail, silence(20), welcome
    timed, plain = transcribe(*parts, words=True), transcribe(*parts)
    assert [word.word for word in words(timed)] == timed.text.split()
    assert all(
        a.start < a.end <= b.start and 0 < a.probability <= 1 for a, b in pairwise(words(timed))
    )
    edges = np.cumsum([len(part) for part in parts]) / RATE
    counts = [
        sum(start - 0.1 <= word.start and word.end <= end + 0.1 for word in words(timed))
        for start, end in edges.reshape(-1, 2)
    ]
    assert counts == [14, 21, 14]
    assert timed.segments == plain.segments


def test_unbroken_speech_loses_nothing_at_a_window_s_edge(
    transcribe, recognizer, lighthouse, voicemail, monkeypatch
):
    hear_no_pause(recognizer, monkeypatch)
    monkeypatch.setattr(
        "speechmill_worker.audio.speech.windows._quietest", lambda _, low, high: high - 9
    )
    reference = " ".join(SPOKEN[name] for name in ("voicemail.opus", "talks/lighthouse.m4a"))
    whole = transcribe(voicemail, lighthouse, saved=(saved := Saved()), words=True)
    first, second = sorted(saved.values(), key=lambda reading: reading["number"])
    assert first["end_sample"] == second["start_sample"]
    cut = first["end_sample"] / RATE
    near = [word.word for word in words(whole) if cut - 0.7 < word.start < cut + 1]
    assert len(near) > 3
    assert bare(" ".join(near)) in bare(reference)
    assert word_errors(reference, whole.text) < 0.1
    for lost in list(saved):  # a worker that dies has saved either window
        rest = Saved({key: reading for key, reading in saved.items() if key != lost})
        assert transcribe(voicemail, lighthouse, saved=rest, words=True).segments == whole.segments


def test_a_sentence_that_is_really_repeated_is_kept(transcribe, welcome):
    assert transcribe(*[welcome[: int(1.8 * RATE)]] * 7).text.lower().count("welcome") == 7


def test_the_language_changes_inside_a_window(transcribe, voicemail, german, welcome):
    mixed = transcribe(tone(20), voicemail, german, welcome)
    said = {
        code: " ".join(s.text for s in mixed.segments if s.language == code)
        for code in ("en", "de")
    }
    assert word_errors(f"{SPOKEN['voicemail.opus']} {SPOKEN['welcome.mp3']}", said["en"]) < 0.1
    assert (mixed.language, "Hamburg" in said["de"], "Stunde" in said["de"]) == ("en", True, True)
    assert transcribe(german, language="French; de").language == "de"
    assert transcribe(german, language=["en", "nl"]).language in ("en", "nl")


def test_channels_are_read_apart_and_doubled_once(transcribe, voicemail, german):
    length = len(voicemail) + 3 * RATE
    left, right = np.zeros((2, length + 6 * RATE), np.float32)
    left[: len(voicemail)], right[length - len(german) : length] = voicemail, german
    call = transcribe(np.stack([left, right]), split_channels=True, words=True)
    assert {(s.channel, s.language) for s in call.segments} == {(0, "en"), (1, "de")}
    assert [s.start for s in call.segments] == sorted(s.start for s in call.segments)
    [gap] = call.coverage.skipped
    assert gap.start == pytest.approx(length / RATE, abs=0.8)
    doubled = transcribe(np.stack([left, left]), split_channels=True)
    assert word_errors(SPOKEN["voicemail.opus"], doubled.text) < 0.1
    assert {segment.channel for segment in doubled.segments} == {0}


def test_a_prompt_is_not_given_back_for_noise(transcribe, recognizer, welcome, monkeypatch):
    prompt = SPOKEN["welcome.mp3"]
    assert word_errors(prompt, transcribe(welcome, prompt=prompt).text) < 0.1
    noise = np.random.default_rng(0).normal(0, 0.02, 4 * RATE).astype(np.float32)
    assert transcribe(noise, tone(4), silence(4), prompt=prompt).text == ""
    hear_no_pause(recognizer, monkeypatch)
    for sound in (noise, tone(4), welcome[::-1]):
        assert "archive" not in transcribe(sound, prompt=prompt, language="en").text.lower()
