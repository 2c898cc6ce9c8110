"""Which of auto's models reads what, driven by scripted answers."""

from dataclasses import replace

import numpy as np
import pytest

from harness.media import RATE, silence
from speechmill.transcript.options import Options
from speechmill_models.engine.request import Usage
from speechmill_models.families.parakeet.family import Parakeet
from speechmill_models.families.whisper.family import Whisper
from speechmill_models.recognition import RecognitionResult, Span, TimedWord
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES
from speechmill_worker.audio.speech.windows import Window
from speechmill_worker.catalog.auto import AutoModels
from speechmill_worker.transcription.readers.routing import read_window
from speechmill_worker.transcription.timing import finish

AUTO = AutoModels("tiny", "small", "parakeet", "whisper")
ENGLISH = "The keeper climbed the stairs each evening, and then he lit the lamp for the ships."
FRENCH = "Le gardien montait les marches chaque soir, puis il allumait la lampe pour les bateaux."
RUSSIAN = "Смотритель каждый вечер поднимался по лестнице и зажигал лампу для всех кораблей."


def says(text, language="en", sure=1.0, probability=0.97, until=None, pause=0, stretches=()):
    """An answer whose words share the request's audio, or its start."""

    def answer(request):
        texts = [f" {word}" for word in text.split()]
        edges = np.linspace(0, until or len(request.audio) / RATE, len(texts) + 1)
        words = [TimedWord(t, *edges[n : n + 2], probability) for n, t in enumerate(texts)]
        words[-8:] = [replace(w, start=w.start + pause, end=w.end + pause) for w in words[-8:]]
        logprob = float(np.log(probability))
        spans = [Span(0, edges[-1], "".join(texts), logprob, tuple(words))] if texts else []
        heard = tuple(stretches[len(stretches) * n // count] for n in range(count)) if (
            count := len(request.stretches) * bool(stretches)
        ) else ()  # fmt: skip
        spoken = request.language or language
        return RecognitionResult(
            [], spans, spoken, sure, logprob, 0, False, False, Usage(), {spoken: sure}, heard
        )

    return answer


def hears(language, sure, **more):
    return says("", language, sure, **more)


def read(*script, seconds=6, speech_seconds=None, model=AUTO, **options):
    """`script` has each model that must be asked, in order, and its answer."""
    frames = np.arange(-(-seconds * RATE // FRAME_SAMPLES)) * FRAME_SAMPLES / RATE
    window = Window(0, silence(seconds), frames < (speech_seconds or seconds))
    capabilities = (Whisper if model is AUTO else Parakeet).capabilities
    reader = read_window(window, Options(**options), model, capabilities)
    ask = next(reader)
    for number, (name, answer) in enumerate(script, 1):
        assert ask.model == name
        try:
            ask = reader.send(answer(ask.request))
        except StopIteration as stop:
            assert number == len(script)
            finish(stop.value, None)
            return stop.value
    pytest.fail(f"{ask.model} was asked too")


def readers(reading):
    return list(dict.fromkeys((segment.model, segment.language) for segment in reading.segments))


def codes(reading):
    return [warning.code for warning in reading.warnings]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([("tiny", hears("en", 0.99)), ("parakeet", says(ENGLISH))], ("parakeet", "en")),
        ([("tiny", hears("en", 0.3)), ("parakeet", says(ENGLISH))], ("parakeet", "en")),
        ([("tiny", hears("fr", 0.99)), ("parakeet", says(FRENCH))], ("parakeet", "fr")),
        ([("tiny", hears("ja", 0.99)), ("whisper", says(FRENCH, "ja"))], ("whisper", "ja")),
        (
            [("tiny", hears("cy", 0.4)), ("small", hears("fr", 0.9)), ("parakeet", says(FRENCH))],
            ("parakeet", "fr"),
        ),
        # A close language that Parakeet lacks
        (
            [
                ("tiny", hears("sv", 0.9)),
                ("small", hears("no", 0.9)),
                ("whisper", says(FRENCH, "no")),
            ],
            ("whisper", "no"),
        ),
        (
            [
                ("tiny", hears("es", 0.6)),
                ("small", hears("es", 0.6)),
                ("whisper", says(FRENCH, "es")),
            ],
            ("whisper", "es"),
        ),
        # Unsure of English, and the text is no better a witness
        (
            [
                ("tiny", hears("en", 0.3)),
                ("parakeet", says(ENGLISH, probability=0.8)),
                ("whisper", says(FRENCH, "hi")),
            ],
            ("whisper", "hi"),
        ),
    ],
)
def test_a_window_goes_to_the_model_for_its_language(script, expected):
    reading = read(*script)
    assert (readers(reading), reading.language, codes(reading)) == ([expected], expected[1], [])


@pytest.mark.parametrize("text", [ENGLISH, RUSSIAN, f"{FRENCH} {ENGLISH} {FRENCH}", ""])
def test_another_language_or_no_text_is_read_again_by_whisper(text):
    reading = read(("parakeet", says(text)), ("whisper", says(FRENCH)), language="fr")
    assert (readers(reading), codes(reading)) == ([("whisper", "fr")], [])


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"prompt": "Zzyzx"}, "whisper"),
        ({"task": "translate"}, "small"),
        ({"language": "ja"}, "whisper"),
        ({"language": "ja,ko"}, "whisper"),
        ({"language": "en,yue"}, "whisper"),
        ({"language": "en", "vocabulary": ["Zzyzx"]}, "parakeet"),
    ],
)
def test_options_that_settle_the_model_need_no_detector(options, model):
    assert AUTO.first(Options(**options)) == model
    assert read((model, says(ENGLISH)), **options).segments[0].model == model


def test_each_passage_of_a_window_has_its_own_model():
    two = [{"en": 1}, {"ja": 1}]
    reading = read(
        ("tiny", hears("en", 0.99, stretches=two)),
        ("small", hears("en", 0.6, stretches=two)),
        ("small", hears("en", 0.99)),
        ("parakeet", says(ENGLISH)),
        ("small", hears("ja", 0.99)),
        ("whisper", says(FRENCH, "ja")),
        seconds=11,
    )
    assert readers(reading) == [("parakeet", "en"), ("whisper", "ja")]


def test_speech_that_was_passed_over_is_read_alone_and_then_by_whisper():
    first, given = ("parakeet", says(ENGLISH, until=6)), {"seconds": 12, "language": "en"}
    assert len(read(first, ("parakeet", says(ENGLISH)), **given).segments) == 2
    reading = read(first, ("parakeet", says("")), ("whisper", says(ENGLISH)), **given)
    assert [(s.model, round(s.start)) for s in reading.segments] == [
        ("parakeet", 0),
        ("whisper", 6),
    ]
    alone = read(first, ("parakeet", says("")), model="parakeet", **given)
    assert [(round(gap.start), gap.reason) for gap in alone.skipped] == [(6, "unrecognized")]
    assert codes(alone) == ["low_confidence"]


def test_words_keep_their_times_on_both_sides_of_a_gap_that_gave_no_text():
    first = "parakeet", says(ENGLISH, until=8, pause=3.01)
    reading = read(first, ("parakeet", says("")), seconds=12, model="parakeet")
    times = [(segment.start, segment.end) for segment in reading.segments]
    assert np.allclose(times, [(0, 4), (7.01, 11.01)], atol=0.04)


def test_a_gap_in_another_language_is_not_translated():
    reading = read(
        ("tiny", hears("en", 0.99)),
        ("parakeet", says(ENGLISH, until=6)),
        ("parakeet", says(FRENCH)),
        ("whisper", says(FRENCH, "fr")),
        seconds=12,
    )
    assert (readers(reading), reading.language) == ([("parakeet", "en"), ("whisper", "fr")], "fr")


def test_a_few_words_cannot_vouch_for_english():
    script = ("tiny", hears("en", 0.2)), ("parakeet", says("Bore da, Sue."))
    reading = read(*script, ("whisper", says("Bore da, Siw.", "cy")), seconds=1)
    assert readers(reading) == [("whisper", "cy")]


def test_of_two_doubtful_readings_the_surer_stays():
    doubtful = "parakeet", says(ENGLISH, probability=0.68)
    better = read(doubtful, ("whisper", says(ENGLISH, probability=0.8)), language="en")
    assert (readers(better), codes(better)) == ([("whisper", "en")], [])
    worse = read(doubtful, ("whisper", says(ENGLISH, probability=0.4)), language="en")
    assert (readers(worse), codes(worse)) == ([("parakeet", "en")], ["low_confidence"])


def test_a_filler_for_noise_is_no_text():
    filler, given = ("parakeet", says("Mm-hmm.", probability=0.8)), {"speech_seconds": 0.2}
    assert not read(filler, ("whisper", says("")), language="en", **given).segments
    assert not read(filler, model="parakeet", **given).segments


def test_parakeet_alone_claims_no_language_and_warns_of_another():
    assert readers(read(("parakeet", says(FRENCH)), model="parakeet")) == [("parakeet", "und")]
    drifted = read(("parakeet", says(ENGLISH)), model="parakeet", language="fr")
    assert codes(drifted) == ["uncertain_language"]


def test_a_sentence_without_end_is_cut_into_segments():
    text = " ".join([ENGLISH.lower().replace(".", "")] * 5)
    reading = read(("parakeet", says(text)), seconds=29, language="en")
    assert "".join(segment.text for segment in reading.segments) == f" {text}"
    assert all(2 < segment.end - segment.start <= 12 for segment in reading.segments)
