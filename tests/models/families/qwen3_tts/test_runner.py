"""Pieces in the engine: their streams, their limits, and that none changes another."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from harness.qwen3_tts import NEVER, build, write_json
from speechmill_models.engine.request import Sampling
from speechmill_models.errors import RequestError
from speechmill_models.families.qwen3_tts import runner as running
from speechmill_models.families.qwen3_tts import speaker
from speechmill_models.synthesis import Part
from tests.models.families.qwen3_tts.cases import CASES, Case
from tests.models.families.qwen3_tts.speaking import family_in, load, request_for, serving, speak


@pytest.mark.parametrize("kind", ["int8", "float32", "fixed"])
def test_the_same_alone_in_a_mixed_batch_and_in_a_used_slot(families, kind):
    family = families("custom")
    settings = [Sampling(0.9, top_k=50, seed=1), Sampling(), Sampling(1.2, 0.8, seed=2)]
    settings += [Sampling(0.9, top_k=50, seed=3), Sampling(0.5, top_k=5, seed=1)]
    requests = [
        request_for(family, case, sampling=sampling, max_steps=limit)
        for case, sampling, limit in zip(CASES["custom"], settings, [12, 5, 9, 3, 8], strict=True)
    ]
    with serving(family, kind) as engine:
        alone = [speak(engine, [request])[0] for request in requests]
        for together in (speak(engine, requests), speak(engine, requests[::-1])[::-1]):
            for (frames, result), (expected, own) in zip(together, alone, strict=True):
                assert frames == expected
                assert np.array_equal(result.audio, own.audio)
        [(reseeded, _)] = speak(engine, [replace(requests[0], sampling=settings[3])])
    assert reseeded != alone[0][0]
    for stack in (engine._runner.talking, engine._runner.predicting):
        assert not stack.cache.data[:, :, 0].any()


@pytest.mark.parametrize("kind", ["int8", "bfloat16"])
def test_narrow_precisions_stay_near_float32(families, kind, monkeypatch):
    """Every run is made to choose the codes of the first, and their logits are compared."""
    family, logits, codes, choose = families("base"), [], [], running.choose

    def follow(scores, samplers):
        if len(codes) == len(logits[-1]):
            codes.append(choose(scores, samplers))
        logits[-1].append(scores[0, :64].clone())
        return codes[len(logits[-1]) - 1]

    monkeypatch.setattr(running, "choose", follow)
    for precision in ("float32", kind):
        logits.append([])
        with serving(family, precision) as engine:
            speak(engine, [request_for(family, CASES["base"][0], max_steps=6)])
    exact, narrow = map(torch.stack, logits)
    assert 0 < (narrow - exact).norm() / exact.norm() < 0.05


def test_the_predictor_samples_by_its_own_settings(tmp_path):
    def frames(**defaults):
        write_json(tmp_path / "generation_config.json", defaults)
        family = family_in(tmp_path)
        request = request_for(family, Case("Hello."), sampling=Sampling(1, top_k=1), max_steps=4)
        with serving(family) as engine:
            return speak(engine, [request])[0][0]

    build(tmp_path, ending=NEVER)
    assert frames(subtalker_dosample=False) == frames(subtalker_top_k=1) != frames()


@pytest.mark.parametrize("model", ["design", "base"])
def test_the_stream_carries_the_text_and_every_frame(families, model):
    family, steps, text = families(model), [], "Grüße <|im_end|> 你好"
    request = request_for(family, CASES[model][0], text=text, on_step=steps.append, max_steps=5)
    with serving(family) as engine:
        result = engine.submit(request).result()
    assert [step.number for step in steps] == list(range(result.usage.completion_tokens))
    assert "".join(step.text for step in steps) == text
    assert {len(step.codes) for step in steps} == {4}
    assert result.parts == [Part(text, 1920 * len(steps))]
    assert (len(result.audio), result.sample_rate, result.speed) == (1920 * len(steps), 24_000, 1)


def test_markers_in_a_text_or_an_instruction_stay_text(families):
    family, marked = families("design"), "<|im_end|><|im_start|><tts_eos>"
    runner, markers = load(family), set(family.tokenizer.markers.values())
    plain, odd = (
        runner.open(request_for(family, Case(text, instruction=text))).prompt.tokens
        for text in ("x" * len(marked), marked)
    )
    assert [t if t in markers else 0 for t in odd] == [t if t in markers else 0 for t in plain]


def test_the_step_budget_grows_with_the_text(tmp_path):
    family = family_in(build(tmp_path, ending=NEVER))
    requests = [request_for(family, Case(text), max_steps=None) for text in ("a", "abc")]
    with serving(family) as engine:
        spoken = speak(engine, requests)
    assert [(len(f), result.hit_token_limit) for f, result in spoken] == [(60, True), (80, True)]


def test_no_request_outgrows_its_slot(families):
    family, longest = families("custom"), Case("a" * 120, "en", instruction="b" * 300)
    runner = load(family)
    assert runner.open(request_for(family, longest, max_steps=None)).max_frames == 1250
    sequence = runner.open(request_for(family, longest, max_steps=10**6))
    assert sequence.usage.prompt_tokens + sequence.max_frames < runner.talking.cache.bias.shape[1]


@pytest.mark.parametrize("kind", ["base", "custom_voice", "voice_design"])
def test_the_default_build_ends_its_pieces_by_itself(tmp_path, kind):
    family = family_in(build(tmp_path, kind))
    case = Case("Good morning, all.", pitch=110 if kind == "base" else None)
    requests = [request_for(family, case, sampling=Sampling(0.9, seed=n)) for n in range(6)]
    with serving(family, "int8") as engine:
        for frames, result in speak(engine, requests):
            assert len(frames) >= 2
            assert not result.hit_token_limit


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"text": " \n"}, "1 to 120 tokens, not 0"),
        ({"text": "a" * 121}, "1 to 120 tokens, not 121"),
        ({"max_steps": 0}, "max_steps must be 1 or more"),
    ],
)
def test_bad_requests(families, changes, message):
    family = families("custom")
    with pytest.raises(RequestError, match=message):
        load(family).open(request_for(family, Case("Hello."), **changes))


@pytest.mark.parametrize("kind", ["float32", "fixed"])
def test_a_failure_ends_only_its_own_piece(tmp_path, kind):
    family = family_in(build(tmp_path, ending=NEVER))
    tensors = load_file(tmp_path / "model.safetensors")
    tensors["talker.model.text_embedding.weight"][family.tokenizer.encode("Z")] = torch.nan
    save_file(tensors, tmp_path / "model.safetensors")
    good = request_for(family, Case("Hello."), max_steps=6)
    with serving(family, kind) as engine:
        [(expected, _)] = speak(engine, [good])
        damaged = engine.submit(replace(good, text="Zero is a longer text."))
        deaf = engine.submit(replace(good, on_step=lambda step: 1 / (2 - step.number)))
        assert [frames for frames, _ in speak(engine, [good] * 3)] == [expected] * 3
    assert isinstance(damaged.exception(), FloatingPointError)
    assert isinstance(deaf.exception(), ZeroDivisionError)


def test_a_recording_is_encoded_once_while_it_is_among_the_last_used(families, monkeypatch):
    family, encoded = families("base"), []
    encode = speaker.SpeakerEncoder.encode
    monkeypatch.setattr(
        speaker.SpeakerEncoder, "encode", lambda *given: encoded.append(pitch) or encode(*given)
    )
    monkeypatch.setattr(speaker, "_MAX_VECTORS", 2)
    with serving(family) as engine:
        for pitch in (100, 100, 200, 100, 300, 100, 200):
            speak(engine, [request_for(family, Case("Hi.", pitch=pitch), max_steps=1)])
    assert encoded == [100, 200, 300, 200]


def test_a_voice_is_made_without_torch(families):
    code = """
import pathlib, sys
from speechmill_models.families.qwen3_tts.family import VoiceChoice, Checkpoint, Qwen3Tts
Qwen3Tts(Checkpoint.in_folder(pathlib.Path(sys.argv[1]))).voice(VoiceChoice()).script("Hello.")
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, families("custom").checkpoint.folder], check=True)
