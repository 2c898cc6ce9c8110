"""The checks on the model's answers, driven by scripted answers."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.media import RATE, silence
from harness.records import transcript
from speechmill.transcript.options import Options
from speechmill_models.engine.request import Usage
from speechmill_models.families.whisper.family import Whisper
from speechmill_models.recognition import Capabilities, RecognitionResult, Span, TimedWord
from speechmill_worker.audio.feed import Decoded
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES
from speechmill_worker.audio.speech.windows import OVERLAP_FRAMES, Window
from speechmill_worker.transcription.assembly import assemble
from speechmill_worker.transcription.language import Settled, main_language, settle, strays
from speechmill_worker.transcription.readers.routing import read_window
from speechmill_worker.transcription.seams import drop_lead
from speechmill_worker.transcription.timing import finish

FILLER = " said the old keeper, when at last he had put down his pen"
LOOP = (0, 8, " He tried it" + " again and" * 40)


def span(start, end, text, logprob):
    """Its words share its time equally."""
    texts = re.findall(r" \S+", text)
    edges = np.linspace(start, end or 8, len(texts) + 1).tolist()
    words = (
        TimedWord(text, *times, 0.9) for text, times in zip(texts, pairwise(edges), strict=True)
    )
    return Span(start, end, text, logprob, tuple(words))


def answer(*spans, logprob=-0.2, no_speech=0.0, limit=False, language="en", sure=1.0, fill=True):
    """With `fill`, each span gets enough words for its time."""
    spans = [span(a, b, text + FILLER * fill, logprob) for a, b, text in spans]
    return RecognitionResult(
        [], spans, language, sure, logprob, no_speech, limit, limit, Usage(3, 10)
    )


def read(
    answers,
    *,
    start=100,
    seconds=8,
    speech_share=1.0,
    edges=(0, 0),
    capabilities=Whisper.capabilities,
    **options,
):
    """Return the reading and the requests. The last answer is given as often as it is asked for."""
    frames = np.arange(-(-int(seconds * RATE) // FRAME_SAMPLES))
    speech = frames < speech_share * len(frames)
    reader = read_window(
        Window(int(start * RATE), silence(seconds), speech, *edges),
        Options(**options),
        "model",
        capabilities,
    )
    requests = [next(reader).request]
    while True:
        try:
            requests.append(reader.send(answers[min(len(requests), len(answers)) - 1]).request)
        except StopIteration as stop:
            if not stop.value.has_lead:
                finish(stop.value, None)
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


def test_a_loop_is_retried_with_whole_padding_and_no_prompt_and_then_by_sampling():
    reading, requests = read([answer(LOOP), answer(LOOP), answer((0, 8, " Fine."))], prompt="Hi")
    tried = [(r.thin_padding, r.sampling.temperature > 0, r.prompt) for r in requests]
    assert tried == [(True, False, "Hi"), (False, False, None), (False, True, None)]
    assert (heard(reading), codes(reading)) == ([(100, 108, " Fine.")], [])
    assert reading.usage.completion_tokens == 30


def test_a_doubtful_language_is_detected_again_with_whole_padding():
    tipped = answer((0, 8, " Ma si dice."), language="it", sure=0.3)
    reading, requests = read([tipped, answer((0, 4, " But"), sure=0.4), answer((0, 4, " she"))])
    tried = [(r.thin_padding, r.language) for r in requests]
    assert tried == [(True, None), (False, None), (False, "en")]
    assert heard(reading) == [(100, 104, " But"), (104, 108, " she")]
    assert (reading.language, reading.language_probability) == ("en", 0.4)


@pytest.mark.parametrize(
    ("first", "given"),
    [
        (answer((0, 8, " Sure enough."), sure=0.6), {}),
        (answer((0, 8, " Not thinned."), sure=0.3), {"whole_padding": True}),
        (answer((0, 8, " One."), (8, 16, " Hardly thinned."), sure=0.3), {"seconds": 16}),
        (answer((0, 8, " Noise."), sure=0.3, no_speech=0.9), {"speech_share": 0.1}),
    ],
)
def test_a_language_is_not_detected_again_for_nothing(first, given):
    assert len(read([first], **given)[1]) == 1


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (answer(LOOP), "repetition"),
        (answer((0, 8, " Mumble."), logprob=-1.5), "low_confidence"),
        (answer((0, 1, " Start,"), (7, 8, " end.")), "low_confidence"),
        (answer((0, None, " Cut off"), limit=True), "low_confidence"),
        (answer((0, 8, " ..."), fill=False), "low_confidence"),
        (answer((0, None, " So"), fill=False), "low_confidence"),
        (answer((0, 8, " So"), fill=False), "low_confidence"),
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


@pytest.mark.parametrize("closed", [7.1, 7.4, 7.7, 8])
def test_unread_speech_at_the_end_is_noticed_wherever_the_model_closes(closed):
    [said] = answer((0, 6.5, " One.")).spans
    short = replace(answer(), spans=[replace(said, end=closed)])
    assert codes(read([short])[0]) == ["low_confidence"]
    reading, _ = read([short, answer((0, 8, " One. Two."))])
    assert (heard(reading), codes(reading)) == ([(100, 108, " One. Two.")], [])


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
    found = [("en", 0.99, 8), ("cy", 0.6, 8), ("nl", 0.95, 2), ("de", 0.98, 5), ("de", 0.6, 2)]
    readings = [
        read([answer((0, seconds, " x"), language=language, sure=sure)], seconds=seconds)[0]
        for language, sure, seconds in found
    ]
    assert main_language(readings) == "en"
    for number, reading in enumerate(readings):
        reading.number = number
    assert strays(readings, "en") == {1: "en", 2: "en"}
    assert Settled(None).advance(dict(enumerate(readings))) == 1  # no more may be streamed


def test_a_short_passage_is_expected_in_its_neighbours_language():
    def window(number, language, sure):
        reading = read([answer((0, 8, " Text."), language=language, sure=sure)])[0]
        return reading.model_copy(update={"number": number})

    said = [("en", 1), ("de", 0.6), ("de", 1), ("en", 0.4), ("nl", 0.8), ("de", 1), ("fr", 0.5)]
    readings = [window(number, *each) for number, each in enumerate(said)]
    assert strays(readings, "en") == {3: "de", 4: "de", 6: "de"}


def test_a_translation_is_not_held_to_the_times_of_its_words():
    gapped = answer((0, 3, " Start,"), (5, 8, " end."))
    assert (len(read([gapped])[1]), len(read([gapped], task="translate")[1])) == (4, 1)


def test_a_script_of_three_bytes_a_letter_is_not_taken_for_a_loop():
    text = (
        " आज सुबह हम सब नदी के किनारे घूमने गए और वहाँ बहुत सारे पक्षी देखे। उसके बाद हमने बाज़ार से"
        " ताज़ी सब्ज़ियाँ खरीदीं और घर लौटकर खाना बनाया। शाम को पड़ोस के बच्चे खेलने आए तो दादी ने उन्हें"
        " पुराने राजा की कहानी सुनाई। रात में हल्की बारिश हुई जिससे मौसम ठंडा हो गया और सबको अच्छी नींद"
        " आई। कल हमें स्टेशन जाकर मामा जी को लेना है क्योंकि उनकी गाड़ी दोपहर में पहुँचेगी।"
    )
    reading, requests = read([answer((0, 28, text), language="hi", fill=False)], seconds=28)
    assert (len(requests), codes(reading)) == (1, [])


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
def test_every_second_is_accounted_for_and_no_word_lies_in_skipped_time(windows, tail_samples):
    readings, frame = [], 0
    for gap, length, times in windows:
        spans = [(a * 0.02, b * 0.02, f" w{a}") for a, b in pairwise(sorted(times))]
        start, seconds = (frames * FRAME_SAMPLES / RATE for frames in (frame + gap, length))
        readings.append(read([answer(*spans)], start=start + 1e-6, seconds=seconds)[0])
        frame += gap + length
    duration = round((frame * FRAME_SAMPLES + tail_samples) / RATE, 3)
    result = assemble(readings, Decoded(duration), transcript().provenance)

    heard = [reading for reading in readings if reading.segments]
    read_seconds = sum(r.end_sample - r.start_sample for r in heard) / RATE
    read_seconds -= sum(gap.end - gap.start for r in heard for gap in r.skipped)
    skipped = result.coverage.skipped
    assert result.coverage.transcribed_seconds == pytest.approx(read_seconds, abs=0.01)
    assert read_seconds + sum(s.end - s.start for s in skipped) == pytest.approx(duration, abs=0.01)
    total = result.coverage.transcribed_seconds + sum(s.end - s.start for s in skipped)
    assert total == pytest.approx(duration, abs=1e-6)
    words = [word for segment in result.segments for word in segment.words]
    assert [word.word for word in words] == result.text.split()
    everything = sorted([*skipped, *words], key=lambda span: (span.start, span.end))
    assert all(0 <= span.start <= span.end <= duration for span in everything)
    assert all(a.end <= b.start for a, b in pairwise(everything))
    assert ("no_speech" in codes(result)) == (result.text == "")


def test_a_loop_that_stays_is_given_once_and_a_real_repeat_in_full():
    reading, _ = read([answer(LOOP, fill=False)])
    assert (reading.segments[0].text, codes(reading)) == (" He tried it again and", ["repetition"])
    reading, requests = read([answer((0, 8, " No," * 20), fill=False)])
    assert (reading.segments[0].text, codes(reading), len(requests)) == (" No," * 20, [], 1)


def test_a_long_window_with_a_hole_is_read_in_halves():
    holed = answer((0, 5, " One."), (8, 16, " Two."))
    reading, requests = read([holed, answer((0, 8, " A.")), answer((0, 8, " B."))], seconds=16)
    assert sum(len(request.audio) for request in requests[1:3]) == 16 * RATE
    assert [text for *_, text in heard(reading)][:2] == [" A.", " B."]


def test_a_few_unlikely_words_for_much_sound_are_no_text():
    reading, _ = read([answer((0, 8, " Music"), logprob=-1.3, fill=False)])
    assert (heard(reading), [gap.reason for gap in reading.skipped]) == ([], ["unrecognized"])


@pytest.mark.parametrize(
    ("plain", "kept"),
    [
        (" Doctor a conquo, sintrix, Halverson.", " Dr. Okonkwo, Zyntrix, Halvorsen."),
        (" Good evening to you.",) * 2,
        ("", None),
    ],
)
def test_the_prompt_is_kept_as_text_only_if_it_was_said(plain, kept):
    prompt = "Dr. Okonkwo, Zyntrix, Halvorsen."
    answers = [answer(*[(0, 2, text)] * bool(text), fill=False) for text in (f" {prompt}", plain)]
    reading, requests = read(answers, seconds=2, prompt=prompt)
    assert [text for *_, text in heard(reading)] == [kept] * bool(kept)
    assert [request.prompt for request in requests[:2]] == [prompt, None]


@pytest.mark.parametrize(
    ("own", "languages", "warnings"),
    [
        (0.95, ["en", "de"], []),
        (0.7, ["en", "en"], ["uncertain_language"]),
        (0.4, ["en", "en"], []),
    ],
)
def test_a_change_of_language_in_a_window_must_be_confirmed(own, languages, warnings):
    whole = replace(answer((0, 12, " Both.")), stretch_languages=({"en": 0.9}, {"de": 0.8}))
    english, german = answer((0, 6, " Yes.")), answer((0, 6, " Ja."), language="de", sure=own)
    reading, _ = read([whole, english, german, english], seconds=12)
    assert ([s.language for s in reading.segments], codes(reading)) == (languages, warnings)


@given(st.randoms(use_true_random=False))
def test_two_readings_of_a_seam_give_each_word_once(rng):
    """They disagree on times, and each garbles the word that its audio cuts through."""
    edges = np.cumsum([0, *(rng.uniform(0.1, 0.5) for _ in range(140))])
    overlap = OVERLAP_FRAMES * FRAME_SAMPLES / RATE

    def hear(start, sides):
        said = [n for n in range(140) if edges[n + 1] > start and edges[n] < start + 8]
        times = [
            edges[n] - start + rng.uniform(-0.049, 0.049) + shift for n in [*said, said[-1] + 1]
        ]
        texts = [
            " cut" * bool(sides[0]) or f" word{said[0]}",
            *(f" word{n}" for n in said[1:-1]),
            " cut",
        ]
        words = [
            TimedWord(t, max(0, a), max(0, b), 0.9)
            for t, (a, b) in zip(texts, pairwise(times), strict=True)
        ]
        spans = [
            Span(0, 8, " and so on, in the old keeper's own words, as he wrote", -0.1, tuple(words))
        ]
        return read([replace(answer(), spans=spans)], start=start, edges=sides)[0]

    shift = 0.0
    first = hear(0, (0, OVERLAP_FRAMES))
    shift = rng.uniform(-0.2, 0.2)
    second = hear(8 - 2 * overlap, (OVERLAP_FRAMES, 0))
    drop_lead(second, first)
    finish(second, None)
    words = [word for reading in (first, second) for s in reading.segments for word in s.words]
    assert [word.word for word in words[:-1]] == [f" word{n}" for n in range(len(words) - 1)]
    assert all(a.start < a.end <= b.start for a, b in pairwise(words))


def test_without_times_a_segment_is_its_window_s_speech_and_the_limit_is_flagged():
    qwen = Capabilities(max_seconds=60)
    reading, _ = read([answer((0, 8, " Fine."))], capabilities=qwen, speech_share=0.5)
    assert (heard(reading), reading.segments[0].words) == ([(100, 104, " Fine.")], [])
    reading, requests = read([answer((0, None, " Cut"), limit=True)], capabilities=qwen, seconds=2)
    assert (heard(reading)[0][2], "token_limit" in codes(reading)) == (" Cut", True)
    longer = read([answer((0, 8, " Fine."))], capabilities=qwen, seconds=8)[1]
    assert longer[0].max_tokens > 3 * requests[0].max_tokens
    reading, _ = read([answer((0, 8, " Goed."), language="nl")], capabilities=qwen, words=True)
    assert (heard(reading)[0][2], codes(reading)) == (" Goed.", ["no_word_times"])


def test_a_model_that_says_there_is_no_speech_is_not_asked_until_it_invents_some():
    reading, requests = read(
        [answer(no_speech=0.9), answer((0, 8, " Thanks."))], capabilities=Capabilities(60)
    )
    assert (len(requests), reading.segments, codes(reading)) == (1, [], ["low_confidence"])
