"""The checks on the model's answers, driven by scripted answers."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechmill.recipe import Options
from speechmill_models.engine.request import Usage
from speechmill_models.whisper.request import Span, WhisperResult
from speechmill_worker.audio.vad import FRAME_SAMPLES
from speechmill_worker.audio.windows import Window
from speechmill_worker.transcription.assembly import (
    Settled,
    assemble,
    main_language,
    settle,
    strays,
)
from speechmill_worker.transcription.reading import read_window
from tests.media import RATE, silence
from tests.store import transcript

LOOP = (0, 8, " again and" * 40)
FILLER = " said the old keeper, when at last he had put down his pen"


def answer(*spans, logprob=-0.2, no_speech=0.0, limit=False, language="en", sure=1.0):
    # Enough words for the time, unless the text is a test of that.
    spans = [
        Span(a, b, text + FILLER * (text not in (" ...", " So")), logprob) for a, b, text in spans
    ]
    return WhisperResult([], spans, language, sure, logprob, no_speech, limit, limit, Usage(3, 10))


def read(answers, *, start=100, seconds=8, speech_share=1.0, **options):
    """Return the reading and the requests. The last answer is given as often as it is asked for."""
    frames = np.arange(-(-int(seconds * RATE) // FRAME_SAMPLES))
    window = Window(int(start * RATE), silence(seconds), frames < speech_share * len(frames))
    reader = read_window(window, Options(**options))
    requests = [next(reader)]
    while True:
        try:
            requests.append(reader.send(answers[min(len(requests), len(answers)) - 1]))
        except StopIteration as stop:
            return stop.value, requests


def heard(reading):
    return [
        (segment.start, segment.end, segment.text.replace(FILLER, ""))
        for segment in reading.segments
    ]


def codes(reading):
    return [warning.code for warning in reading.warnings]


def test_a_sound_answer_is_taken_at_once():
    reading, requests = read([answer((0, 4, " One."), (4, 9, " Two."))])
    assert heard(reading) == [(100, 104, " One."), (104, 108, " Two.")]
    assert (len(requests), codes(reading)) == (1, [])


def test_a_loop_is_retried_with_whole_padding_and_then_by_sampling_without_the_prompt():
    reading, requests = read([answer(LOOP), answer(LOOP), answer((0, 8, " Fine."))], prompt="Hi")
    tried = [(r.thin_padding, r.sampling.temperature > 0, r.prompt) for r in requests]
    assert tried == [(True, False, "Hi"), (False, False, "Hi"), (False, True, None)]
    assert (heard(reading), codes(reading)) == ([(100, 108, " Fine.")], [])
    assert reading.usage.completion_tokens == 30


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (answer(LOOP), "repetition"),
        (answer((0, 8, " Mumble."), logprob=-1.5), "low_confidence"),
        (answer((0, 1, " Start,"), (7, 8, " end.")), "low_confidence"),
        (answer((0, None, " Cut off"), limit=True), "low_confidence"),
        (answer((0, 8, " ...")), "low_confidence"),
        (answer((0, None, " So")), "low_confidence"),
        (answer((0, 8, " So")), "low_confidence"),
        (answer((0, 8, " Real."), (9, 12, " Thanks for watching!")), "low_confidence"),
    ],
)
def test_what_stays_bad_is_flagged(bad, code):
    reading, requests = read([bad])
    assert len(requests) == 4
    assert [(w.code, w.start, w.end) for w in reading.warnings] == [(code, 100, 108)]


def test_the_best_of_the_bad_answers_is_kept():
    unsure = [answer((0, 8, f" {p}"), logprob=p) for p in (-1.9, -1.2, -1.6)]
    assert heard(read([answer(LOOP), *unsure])[0]) == [(100, 108, " -1.2")]


@pytest.mark.parametrize(
    "first", [answer((0, 4, " One.")), answer((0, 4, " One."), (4, None, " Tw"), limit=True)]
)
def test_speech_after_an_early_stop_is_read_too(first):
    reading, requests = read([first, answer((0, 4, " Two."))])
    assert heard(reading) == [(100, 104, " One."), (104, 108, " Two.")]
    assert (len(requests[1].audio), requests[1].language) == (4 * RATE, "en")


def test_noise_gives_no_text_but_one_sign_alone_does_not_drop_a_word():
    guess = answer((0, 8, " Thanks for watching!"), no_speech=0.8)
    assert heard(read([guess], speech_share=0.1)[0]) == []
    assert len(heard(read([guess])[0])) == 1


def test_a_sampled_silence_does_not_erase_what_was_heard():
    unsure = answer((0, 8, " Mumble."), logprob=-1.5)
    reading, _ = read([unsure, unsure, answer(logprob=-2, no_speech=0.9)])
    assert (heard(reading), codes(reading)) == ([(100, 108, " Mumble.")], ["low_confidence"])


@pytest.mark.parametrize(
    ("sure", "second", "kept", "warnings"),
    [
        (0.3, answer((0, 8, " Yes.")), "en", []),
        (0.8, answer((0, 8, " Yes.")), "en", ["uncertain_language"]),
        (0.3, answer((0, 8, " Yes."), logprob=-0.8), "de", ["uncertain_language"]),
        (0.3, answer(), "de", ["uncertain_language"]),
    ],
)
def test_a_stray_window_keeps_its_text_unless_the_second_reading_is_as_good(
    sure, second, kept, warnings
):
    stray, _ = read([answer((0, 8, " Ja."), language="de", sure=sure)])
    settled = settle(stray, read([second])[0])
    assert (settled.language, codes(settled)) == (kept, warnings)


def test_only_weak_evidence_yields_to_the_file_s_language():
    found = [("en", 0.99, 25), ("cy", 0.6, 8), ("nl", 0.95, 2), ("de", 0.98, 8), ("de", 0.6, 2)]
    readings = [
        read([answer((0, 30, " x"), language=language, sure=sure)], seconds=seconds)[0]
        for language, sure, seconds in found
    ]
    assert main_language(readings) == "en"
    for number, reading in enumerate(readings):
        reading.number = number
    assert strays(readings, "en") == {1, 2}
    assert Settled(None).advance(dict(enumerate(readings))) == 1  # no more may be streamed


@given(
    st.lists(
        st.tuples(
            st.integers(0, 300),
            st.integers(3, 937),
            st.lists(st.integers(0, 1500), unique=True, max_size=6),
        ),
        max_size=5,
    ),
    st.integers(1, 10**5),
)
def test_every_second_is_accounted_for_and_segments_are_in_order(windows, tail_samples):
    readings, frame = [], 0
    for gap, length, times in windows:
        spans = [(a * 0.02, b * 0.02, f" w{a}") for a, b in pairwise(sorted(times))]
        start, seconds = (frames * FRAME_SAMPLES / RATE for frames in (frame + gap, length))
        readings.append(read([answer(*spans)], start=start + 1e-6, seconds=seconds)[0])
        frame += gap + length
    duration = round((frame * FRAME_SAMPLES + tail_samples) / RATE, 3)
    decoder = SimpleNamespace(duration=duration, declared_seconds=None, warnings=[])
    result = assemble(readings, decoder, transcript().provenance)

    read_seconds = sum(r.end_sample - r.start_sample for r in readings if r.segments) / RATE
    skipped = result.coverage.skipped
    assert result.coverage.transcribed_seconds == pytest.approx(read_seconds, abs=0.001)
    assert read_seconds + sum(s.end - s.start for s in skipped) == pytest.approx(
        duration, abs=0.001
    )
    everything = sorted([*skipped, *result.segments], key=lambda span: span.start)
    assert all(0 <= span.start < span.end <= duration for span in everything)
    assert all(a.end <= b.start for a, b in pairwise(everything))
    assert ("no_speech" in codes(result)) == (result.text == "")
