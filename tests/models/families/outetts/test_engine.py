"""Against the makers' implementation, and against itself in other company."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from harness.engines import engine_with
from harness.outetts import build, profile
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.engine.request import Sampling
from speechmill_models.errors import RequestError
from speechmill_models.families.outetts.family import OuteTts
from speechmill_models.kernels.choice import choose_kernels, has_int8
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.kernels.interface import CacheShape
from speechmill_models.synthesis import SynthesisRequest, VoiceChoice
from tests.models.families.outetts.record import CASES, MAX_STEPS, RECORDED, STRIDE


def kernels(name):
    if name == "int8" and not has_int8():
        pytest.skip("int8 needs an x86-64 processor with AVX2")
    if name == "dense":
        return DenseKernels(torch.device("cpu"), torch.float32)
    return choose_kernels("cpu", name)


def ask(family, text, language=None, speaker=None, max_steps=MAX_STEPS, **options):
    voice = family.voice(VoiceChoice(profile=speaker, language=language))
    return SynthesisRequest(voice, voice.script(text).text, max_steps=max_steps, **options)


def run(runner, request):
    sequence = runner.open(request)
    sequence.slot = 0
    runner.prefill([sequence])
    while not sequence.finished:
        runner.decode([sequence])
    runner.clear(0)
    return sequence


@pytest.fixture(scope="module")
def runner(family):
    return family.load(kernels("float32"), 1)


@pytest.mark.parametrize("precision", ["float32", "dense"])
@pytest.mark.parametrize("case", CASES)
def test_as_the_makers(family, case, precision):
    with np.load(RECORDED) as file:
        makers = {name.partition(".")[2]: file[name] for name in file if name.startswith(case)}
    runner = family.load(kernels(precision), 1)
    sequence = run(runner, ask(family, *CASES[case]))
    assert [*sequence.prompt.shared, *sequence.prompt.own] == makers["prompt"].tolist()
    assert sequence.tokens == makers["reply"].tolist()
    assert sequence.stream.codes == makers["codes"].tolist()
    np.testing.assert_allclose(runner.result(sequence).audio[::STRIDE], makers["audio"], atol=2e-5)
    with torch.inference_mode():
        logits = runner.network.read_prompt(sequence.prompt, runner.cache, 0)
    np.testing.assert_allclose(logits[0, :4096:STRIDE], makers["logits"], atol=5e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.05)])
def test_the_logits_of_every_step_as_transformers(family, folder, precision, tolerance):
    from transformers import Qwen2ForCausalLM

    runner, seen = family.load(kernels(precision), 1), []
    head = runner.network.logits
    runner.network.logits = lambda hidden: seen.append(head(hidden)) or seen[-1]
    sequence = run(runner, ask(family, *CASES["speaker"], max_steps=40))
    tokens = torch.tensor([[*sequence.prompt.shared, *sequence.prompt.own, *sequence.tokens[:-1]]])
    with torch.inference_mode():
        logits = Qwen2ForCausalLM.from_pretrained(folder)(tokens).logits
    expected = logits[0, -len(seen) :, family.vocabulary.choices]
    assert ((torch.cat(seen) - expected).norm(dim=1) / expected.norm(dim=1)).max() < tolerance


@pytest.mark.parametrize("precision", ["int8", "float32", "dense"])
def test_alone_in_a_mixed_batch_and_in_a_used_slot(family, precision):
    samplings = [Sampling(), Sampling(1, seed=1), Sampling(1, seed=2), Sampling(2, 0.9, 3, 16)]
    requests = [ask(family, *CASES["speaker"], 50, sampling=each) for each in samplings]
    requests += [ask(family, *case, 35, sampling=samplings[1]) for case in CASES.values()]
    chosen, alone = kernels(precision), []
    runner = family.load(chosen, 1)
    for request in requests:
        runner.network.prefix.cache_clear()
        alone.append(runner.result(run(runner, request)))
    assert len({result.audio.tobytes() for result in alone}) == len(alone)
    with engine_with(lambda: family.load(chosen, 3)) as engine:
        futures = [engine.submit(request) for request in reversed(requests)]
        for expected, future in zip(reversed(alone), futures, strict=True):
            assert np.array_equal(future.result().audio, expected.audio)
        assert engine.num_steps < 0.7 * sum(result.usage.completion_tokens for result in alone)


def test_a_speakers_words_are_read_once_and_few_speakers_are_kept(family):
    runner = family.load(kernels("float32"), 1)
    for text in ("One.", "Another.", "A third."):
        run(runner, ask(family, text, speaker=profile(), max_steps=1))
    assert runner.network.prefix.cache_info().misses == 1
    for count in range(1, 20):
        run(runner, ask(family, "One.", speaker=profile("a " * count, 1), max_steps=1))
    assert runner.network.prefix.cache_info().currsize == 16


def test_the_stream_has_every_word_as_it_was_written(tmp_path):
    family, steps = OuteTts(Checkpoint.in_folder(build(tmp_path))), []
    runner = family.load(kernels("float32"), 1)
    text = '"Zoë\'s well-known," he said. <|im_end|>'
    request = ask(family, text, None, profile(), None, on_step=steps.append)
    result = runner.result(run(runner, request))
    words = ["\"Zoë's", " well-", 'known,"', " he", " said.", " im", " end"]
    assert [step.text for step in steps if step.text] == [p.text for p in result.parts] == words
    assert [step.number for step in steps] == list(range(result.usage.completion_tokens))
    assert all(part.num_samples for part in result.parts)
    assert sum(part.num_samples for part in result.parts) == len(result.audio)
    assert len(result.audio) == 320 * sum(len(step.codes) for step in steps)
    assert (result.sample_rate, result.hit_token_limit, result.left_out) == (24_000, False, ())

    needed = result.usage.completion_tokens
    for limit, left_out in {needed: [], needed - 1: words[-1:], 1: words}.items():
        cut = runner.result(run(runner, replace(request, max_steps=limit)))
        assert cut.hit_token_limit == bool(left_out)
        assert cut.left_out == tuple(word.strip() for word in left_out)


def test_a_word_that_never_ends_stops_with_the_context(tmp_path):
    family = OuteTts(Checkpoint.in_folder(build(tmp_path, eagerness=-100)))
    runner = family.load(kernels("float32"), 1)
    sequence = run(runner, ask(family, "On.", None, profile("a " * 10, 340), 10_000))
    assert sequence.hit_token_limit
    assert sequence.usage.prompt_tokens + sequence.usage.completion_tokens == 4096


@pytest.mark.parametrize(
    ("text", "max_steps", "message"),
    [
        ("...", None, "no word"),
        ("Room 5", None, "holds '5'"),
        ("word " * 200, None, "too long for one request"),
        ("Hello", 0, "max_steps"),
    ],
    ids=range(4),
)
def test_a_wrong_request(family, runner, text, max_steps, message):
    with pytest.raises(RequestError, match=message):
        runner.open(SynthesisRequest(family.voice(VoiceChoice()), text, max_steps=max_steps))


def test_an_overflow_is_an_error(family):
    runner = family.load(kernels("float32"), 1)
    head = runner.network.logits
    runner.network.logits = lambda hidden: head(hidden) * torch.nan
    with pytest.raises(FloatingPointError):
        runner.result(run(runner, ask(family, "Hello.", sampling=Sampling(0.1, top_k=50))))


def test_the_cache_keeps_keys_beside_a_large_bias():
    keys, values, queries = torch.randn(3, 1, 40, 2, 64, generator=torch.Generator().manual_seed(0))
    keys[..., 31] += 130
    positions, outputs = torch.arange(40)[None], []
    for name, has_outliers in (("dense", False), ("int8", False), ("int8", True)):
        cache = kernels(name).cache(1, CacheShape(1, 2, 48, 64, has_outliers=has_outliers))
        cache.write(0, None, positions, keys, values)
        outputs.append(cache.reader(None, positions + 1)(0, queries / 8))
    narrow, wide = ((output - outputs[0]).norm() / outputs[0].norm() for output in outputs[1:])
    assert wide < 0.002 < 0.1 < narrow
