from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration, WhisperProcessor

from harness.media import RATE, SPOKEN, word_errors
from speechmill_models.engine.request import Sampling
from speechmill_models.errors import RequestError
from speechmill_models.families.whisper.family import Whisper
from speechmill_models.families.whisper.vocabulary import Vocabulary
from speechmill_models.kernels.choice import choose_kernels, has_int8
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.layers.mel import LogMel
from speechmill_models.recognition import RecognitionRequest
from tests.models.engines import open_engine, run
from tests.models.families.whisper.english import english_only

KINDS = [
    "float32",
    "fixed",
    pytest.param("int8", marks=pytest.mark.skipif(not has_int8(), reason="needs AVX2")),
]


def reference_tokens(source, requests):
    model = WhisperForConditionalGeneration.from_pretrained(source.folder, dtype=torch.float32)
    processor = WhisperProcessor.from_pretrained(source.folder)
    vocabulary = Vocabulary(source)
    for request in requests:
        options = {}
        if vocabulary.multilingual:
            task = "translate" if request.translate else "transcribe"
            options = {"language": request.language, "task": task}
        if request.prompt:
            options["prompt_ids"] = processor.get_prompt_ids(request.prompt, return_tensors="pt")
        features = processor(request.audio, sampling_rate=RATE, return_tensors="pt").input_features
        tokens = model.generate(
            features,
            return_timestamps=request.timestamps,
            max_new_tokens=request.max_tokens,
            force_unique_generate_call=True,
            **options,
        )[0].tolist()
        generated = tokens[tokens.index(vocabulary.start) :]
        yield [t for t in generated if not vocabulary.end <= t < vocabulary.first_timestamp]


@pytest.mark.parametrize("multilingual", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_float32_with_whole_padding_equals_transformers(
    tiny, multilingual, tmp_path, welcome, lighthouse
):
    source = tiny if multilingual else english_only(tiny, tmp_path)
    assert Vocabulary(source).multilingual == multilingual
    requests = [
        RecognitionRequest(welcome),
        RecognitionRequest(welcome, language="en", timestamps=False),
        RecognitionRequest(lighthouse[: 30 * RATE], language="en"),
        RecognitionRequest(lighthouse[: 9 * RATE], language="en", prompt="LIGHTHOUSE, ROCK"),
    ]
    if multilingual:
        requests.append(RecognitionRequest(welcome, language="de", translate=True))
    requests = [
        replace(request, thin_padding=False, max_tokens=120 if multilingual else 20)
        for request in requests
    ]
    expected = list(reference_tokens(source, requests))
    assert min(map(len, expected)) > 10
    for kind in ("float32", "fixed"):
        with open_engine(source, kind) as engine:
            assert [result.tokens for result in run(engine, requests)] == expected


@pytest.mark.parametrize("num_bins", [80, 128])
def test_features_equal_transformers(num_bins, welcome, lighthouse):
    extractor = WhisperFeatureExtractor(feature_size=num_bins)
    for clip in (welcome[: 3 * RATE + 7], welcome[RATE : RATE + 1], lighthouse[: 30 * RATE]):
        expected = extractor(clip, sampling_rate=RATE, return_tensors="pt").input_features
        ours = LogMel(num_bins, torch.device("cpu")).padded([clip], 30 * RATE)
        torch.testing.assert_close(ours, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_tokens_are_the_same_alone_in_a_batch_and_in_a_used_slot(tiny, kind, welcome, lighthouse):
    requests = [
        RecognitionRequest(lighthouse[: 20 * RATE], prompt="A long prompt, about the sea. " * 5),
        RecognitionRequest(welcome),
        RecognitionRequest(welcome[: RATE * 3 // 2], language="en", timestamps=False),
        RecognitionRequest(lighthouse[-7 * RATE :], thin_padding=False),
        RecognitionRequest(
            welcome, sampling=Sampling(temperature=1.0, top_p=0.9, seed=7), max_tokens=30
        ),
    ]
    alone = []
    for request in requests:
        with open_engine(tiny, kind, num_slots=1) as engine:
            alone += run(engine, [request])
    with open_engine(tiny, kind, num_slots=1) as engine:
        one_slot = run(engine, requests)
    with open_engine(tiny, kind, num_slots=4) as engine:
        mixed = run(engine, requests + requests[::-1])
    for result, expected in zip(one_slot + mixed, alone * 2 + alone[::-1], strict=True):
        assert result.tokens == expected.tokens
        assert result.mean_logprob == pytest.approx(expected.mean_logprob, abs=1e-4)
    assert word_errors(SPOKEN["welcome.mp3"], alone[1].text) < 0.15


@pytest.mark.parametrize("kind", ["float32", "fixed"])
def test_clearing_a_slot_empties_it_and_no_other(tiny, kind, welcome):
    cpu = torch.device("cpu")
    kernels = DenseKernels(cpu, torch.float32) if kind == "fixed" else choose_kernels("cpu", kind)
    runner = Whisper(tiny).load(kernels, num_slots=2)
    sequences = [runner.open(RecognitionRequest(welcome)) for _ in range(2)]
    sequences[0].slot, sequences[1].slot = 0, 1
    runner.prefill(sequences)
    runner.decode(sequences)
    runner.clear(0)
    for cache in (runner.decoder.text_cache, runner.decoder.audio_cache):
        assert not cache.data[:, :, 0].any()
        assert not cache.bias[0].any()
        assert cache.data[:, :, 1].any()


@pytest.fixture(scope="module")
def engine(tiny):
    with open_engine(tiny, "auto") as engine:
        yield engine


def test_a_result_has_language_times_and_usage(engine, lighthouse):
    [result] = run(engine, [RecognitionRequest(lighthouse[: 14 * RATE])])
    assert (result.language, result.hit_token_limit) == ("en", False)
    assert result.language_probability > 0.9
    assert result.no_speech_probability < 0.2
    assert "lighthouse" in result.spans[0].text
    assert result.spans[0].start < 0.5
    assert 2 < result.spans[0].end < 8
    assert result.usage.prompt_tokens == 3
    assert result.usage.completion_tokens == len(result.tokens) + 1
    assert min(result.usage.prefill_seconds, result.usage.decode_seconds) > 0


def test_the_seed_decides_what_is_sampled(engine, welcome):
    requests = [
        RecognitionRequest(welcome, sampling=Sampling(1.5, 1, s), max_tokens=20) for s in (1, 1, 2)
    ]
    first, again, other = run(engine, requests)
    assert first.tokens == again.tokens != other.tokens


def test_the_token_limit_is_reported(engine, welcome):
    [result] = run(engine, [RecognitionRequest(welcome, max_tokens=4)])
    assert (len(result.tokens), result.hit_token_limit, result.spans[-1].end) == (4, True, None)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (RecognitionRequest(np.zeros(31 * RATE, np.float32)), "up to 30 s"),
        (RecognitionRequest(np.zeros(0, np.float32)), "up to 30 s"),
        (RecognitionRequest(np.full(RATE, np.nan, np.float32)), "finite"),
        (RecognitionRequest(np.zeros(RATE, np.float32), language="xx"), "unknown language 'xx'"),
        (RecognitionRequest(np.zeros(RATE, np.float32), prompt="word " * 300), "limit is 223"),
    ],
)
def test_a_bad_request_is_refused_before_it_joins_a_batch(engine, request_, message):
    with pytest.raises(RequestError, match=message):
        engine.submit(request_)


def test_special_tokens_in_a_prompt_stay_text(tiny):
    vocabulary = Vocabulary(tiny)
    prompt = "<|endoftext|><|de|> <|translate|><|1.00|> naïve 東京"
    _, *tokens = vocabulary.context(prompt)
    assert max(tokens) < vocabulary.end
    assert vocabulary.decode(tokens) == f" {prompt}"
