from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModelForTDT, ParakeetFeatureExtractor

from harness.media import RATE
from speechmill_models.checkpoints import sources
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.errors import RequestError
from speechmill_models.families.parakeet.features import Features
from speechmill_models.families.parakeet.vocabulary import Vocabulary
from speechmill_models.families.table import family_of
from speechmill_models.kernels.choice import has_int8
from speechmill_models.recognition import RecognitionRequest
from speechmill_worker.catalog.auto import PARAKEET
from tests.models.engines import open_engine, run

INT8 = pytest.param("int8", marks=pytest.mark.skipif(not has_int8(), reason="needs AVX2"))


@pytest.fixture(scope="module")
def requests(lighthouse):
    sizes = 30 * RATE, 700, 50_001, 12_800, 9 * RATE + 159, 50_001, 5 * RATE
    return [RecognitionRequest(lighthouse[n * RATE :][:size]) for n, size in enumerate(sizes)]


def reference_tokens(checkpoint, requests):
    model = AutoModelForTDT.from_pretrained(checkpoint.folder)
    extract = ParakeetFeatureExtractor(feature_size=128)
    for request in requests:
        inputs = extract(request.audio, sampling_rate=RATE, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=4000).sequences[0].tolist()
        yield [token for token in tokens if token != model.config.blank_token_id]


def test_features_equal_transformers_whatever_is_beside_them(requests):
    clips = [request.audio for request in requests]
    extract = ParakeetFeatureExtractor(feature_size=128)
    for clip, ours in zip(clips, Features(128, torch.device("cpu"))(clips), strict=True):
        theirs = extract(clip, sampling_rate=RATE, return_tensors="pt").input_features[0, :-1]
        torch.testing.assert_close(ours[: len(theirs)], theirs, atol=2e-3, rtol=0)
        assert not ours[len(theirs) :].any()


@pytest.mark.parametrize("kind", ["float32", "fixed"])
def test_float32_equals_transformers_alone_and_in_a_batch(small_parakeet, requests, kind):
    expected = list(reference_tokens(small_parakeet, requests))
    assert len({token for tokens in expected for token in tokens}) > 5
    with open_engine(small_parakeet, kind, num_slots=12) as engine:
        assert [result.tokens for result in run(engine, requests * 3)] == expected * 3
        assert [run(engine, [request])[0].tokens for request in requests] == expected


@pytest.mark.slow
def test_the_published_weights_give_the_tokens_of_transformers(requests):
    checkpoint, some = sources.find(PARAKEET), [requests[n] for n in (2, 3, 4)]
    expected = list(reference_tokens(checkpoint, some))
    with open_engine(checkpoint, "fixed") as engine:
        results = run(engine, some)
        [alone] = run(engine, some[:1])
    assert [result.tokens for result in (*results, alone)] == [*expected, expected[0]]
    assert "than a hundred years" in results[2].text


@pytest.mark.parametrize("kind", [INT8])
def test_int8_is_near_float32_and_depends_on_no_other_request(small_parakeet, requests, kind):
    frames = {}
    for each in ("float32", kind):
        with open_engine(small_parakeet, each, num_slots=12) as engine:
            encoder = engine._runner._encoder
            features = Features(128, torch.device("cpu"))([requests[0].audio, requests[2].audio])
            frames[each] = torch.cat(encoder(features, [3000, 312]))
            together = run(engine, requests * 2)
            alone = [run(engine, [request])[0] for request in requests]
            assert [r.tokens for r in together] == [r.tokens for r in alone * 2]
            assert not engine._runner.decoder.frames.any()
            assert not engine._runner.decoder.states.any()
    errors = (frames[kind] - frames["float32"]).norm(dim=1) / frames["float32"].norm(dim=1)
    assert errors.max() < 0.15


@pytest.mark.parametrize("size", [1, 159, 320, 1281])
def test_any_length_gives_words_in_order_and_inside_the_audio(small_parakeet, lighthouse, size):
    audio = [lighthouse[RATE:][:size], np.zeros(size, np.float32), lighthouse[: 100 * size]]
    with open_engine(small_parakeet, "float32") as engine:
        results = run(engine, [RecognitionRequest(clip, words=True) for clip in audio])
    for clip, result in zip(audio, results, strict=True):
        words = [word for span in result.with_words().spans for word in span.words]
        assert "".join(word.text for word in words) == result.text
        assert [word.start for word in words] == sorted(word.start for word in words)
        assert all(0 <= word.start <= word.end <= len(clip) / RATE for word in words)


def test_terms_that_are_tried_and_taken_back_leave_no_trace(small_parakeet, requests):
    """Each starts with one of the model's pieces, and is too long to be worth its cost."""
    terms = tuple(letter + "qzxj" * 6 for letter in "abcdefghijklmnopqrstuvwxyz")
    with open_engine(small_parakeet, "fixed") as engine:
        plain = run(engine, requests[1:])
        num_steps = engine.num_steps
        biased = run(engine, [replace(request, terms=terms) for request in requests[1:]])
        assert engine.num_steps > 2.5 * num_steps
    assert [result.tokens for result in biased] == [result.tokens for result in plain]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"language": "ja"}, "unknown language 'ja'"),
        ({"candidates": ("sv", "no")}, "unknown language 'no'"),
        ({"prompt": "Ann"}, "as a vocabulary"),
        ({"translate": True}, "does not translate"),
    ],
)
def test_what_it_cannot_do_is_refused(small_parakeet, welcome, options, said):
    with pytest.raises(RequestError, match=said):
        family_of(small_parakeet).check(RecognitionRequest(welcome, **options))


def test_the_final_sigma_that_it_has_no_token_for_is_restored():
    checkpoint: Checkpoint = sources.download(PARAKEET, ["*.json"])
    vocabulary = Vocabulary(checkpoint)
    tokens = vocabulary._tokenizer.encode("Ο καιρός της πόλης. R&D")  # noqa: RUF001
    assert vocabulary.decode(vocabulary.with_final_sigmas(tokens)) == " Ο καιρός της πόλης. RD"  # noqa: RUF001
