from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from harness.media import RATE
from speechmill_models.families.whisper.alignment import best_path
from speechmill_models.families.whisper.vocabulary import Vocabulary
from speechmill_models.recognition import RecognitionRequest
from speechmill_models.words import timed_words
from tests.models.engines import open_engine, run
from tests.models.families.whisper.test_whisper import KINDS


def words_of(result):
    return [word for span in result.with_words().spans for word in span.words]


@given(st.integers(1, 4), st.integers(1, 6), st.integers(0, 2**32 - 1))
def test_the_path_is_the_best_of_all(num_rows, length, seed):
    scores = np.random.default_rng(seed).normal(size=(num_rows, length)).astype(np.float32)

    def total(edges):
        return sum(scores[row, a:b].sum() for row, (a, b) in enumerate(pairwise(edges)))

    inner = combinations_with_replacement(range(length + 1), num_rows - 1)
    best = max(total([0, *edges, length]) for edges in inner)
    assert total(best_path(scores)) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize(
    "words",
    [
        ["He", " said,", " \"Don't", " re-use", ' it."', " (Twice)", " 3.5%"],
        ["Quoi ?", " « Non » —", " naïve"],
        ["「東", "京」", "iPhone", "を", "鬱。"],
        ["नमस्ते", " दुनिया"],
    ],
)
def test_tokens_become_words_with_their_punctuation(tiny, words):
    vocabulary, text = Vocabulary(tiny), " " + "".join(words)
    tokens = vocabulary.context(text)[1:]
    timed = timed_words(
        vocabulary.decode, tokens, [-0.5] * len(tokens), [(n, n + 1) for n in range(len(tokens))]
    )
    assert "".join(word.text for word in timed) == text
    assert [word.text.strip() for word in timed] == [word.strip() for word in words]
    assert all(a.start < a.end <= b.start for a, b in pairwise(timed))


def test_times_agree_with_transformers(tiny, lighthouse):
    audio = lighthouse[: 14 * RATE]
    with open_engine(tiny, "float32") as engine:
        request = RecognitionRequest(audio, "en", timestamps=False, words=True, thin_padding=False)
        [result] = run(engine, [request])
    model = WhisperForConditionalGeneration.from_pretrained(tiny.folder)
    inputs = WhisperProcessor.from_pretrained(tiny.folder)(
        audio, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True
    )
    made = model.generate(**inputs, language="en", return_token_timestamps=True)
    theirs = made["token_timestamps"][0].numpy()
    words = words_of(result)
    assert len(words) > 30
    assert np.mean([abs(theirs - word.start).min() <= 0.041 for word in words]) > 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_times_and_languages_do_not_depend_on_the_batch(tiny, kind, welcome, lighthouse):
    requests = [
        RecognitionRequest(
            lighthouse[: 12 * RATE], words=True, stretches=((0, 5), (5, 12), (0, 30))
        ),
        RecognitionRequest(welcome, words=True, prompt="An archive. " * 9, stretches=((2, 5),)),
        RecognitionRequest(welcome, candidates=("de", "fr"), max_tokens=3),
    ]
    with open_engine(tiny, kind) as engine:
        alone = [run(engine, [request])[0] for request in requests]
        mixed = run(engine, requests[::-1])[::-1]
    for result, expected in zip(mixed, alone, strict=True):
        assert [w.start for w in words_of(result)] == [w.start for w in words_of(expected)]
        english = [[each["en"] for each in r.stretch_languages] for r in (result, expected)]
        assert english[0] == pytest.approx(english[1], abs=1e-3)
    first, second, whole = (each["en"] for each in alone[0].stretch_languages)
    assert first != second != whole == pytest.approx(alone[0].language_probability, abs=1e-4)
    assert words_of(alone[1])[4].start == pytest.approx(1.8, abs=0.3)  # the second sentence
    assert (alone[2].language in ("de", "fr"), words_of(alone[2])) == (True, [])
