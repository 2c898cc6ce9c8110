"""Speak through a real engine, keeping each request's steps."""

from dataclasses import replace

import torch

from harness.engines import engine_with
from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.families.qwen3_tts.family import Qwen3Tts
from speechmill_models.kernels.choice import choose_kernels
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.synthesis import SynthesisRequest, VoiceChoice
from tests.models.families.qwen3_tts.cases import MAX_FRAMES, recording


def family_in(folder):
    return Qwen3Tts(Checkpoint.in_folder(folder))


def load(family, kind="float32", num_slots=3):
    """`fixed` is the path of a GPU, run on the CPU: padded prefills and fixed-shape steps."""
    if kind != "fixed":
        return family.load(choose_kernels("cpu", kind), num_slots)
    runner = family.load(DenseKernels(torch.device("cpu"), torch.float32), num_slots)
    runner.prefill_size = 2
    return runner


def serving(family, kind="float32"):
    return engine_with(lambda: load(family, kind))


def request_for(family, case, **changes):
    samples = recording(case.pitch) if case.pitch else None
    voice = family.voice(VoiceChoice(case.name, None, samples, case.language, case.instruction))
    return replace(SynthesisRequest(voice, case.text, max_steps=MAX_FRAMES), **changes)


def speak(engine, requests):
    """The frames and the result of each."""
    steps = [[] for _ in requests]
    listening = [replace(r, on_step=s.append) for r, s in zip(requests, steps, strict=True)]
    results = [future.result() for future in [engine.submit(request) for request in listening]]
    return [([list(s.codes) for s in each], r) for each, r in zip(steps, results, strict=True)]
