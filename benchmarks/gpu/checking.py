"""Does the device give what the CPU gives in float32?"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

from benchmarks.gpu.running import run_engine
from harness import random_models
from harness.data import MINIATURE
from harness.media import EXAMPLES, RATE, decode
from speechmill_models.checkpoints import sources
from speechmill_models.engine.request import Sampling
from speechmill_models.families.table import family_of
from speechmill_models.recognition import RecognitionRequest, RecognitionResult

_ROUNDS = 3  # so that slots are used again
_MAX_TOKENS = 40


def check_all(folder: Path, real: str | None, device: torch.device) -> None:
    is_gpu = device.type == "cuda"
    sizes = {"num_hidden_layers": 4} if is_gpu else random_models.SMALL_PARAKEET
    random_models.parakeet(folder / "parakeet", **sizes)
    models = {"Parakeet": folder / "parakeet", "Qwen3-ASR": MINIATURE}
    if is_gpu:
        random_models.whisper(folder / "whisper", **random_models.TINY)
        models["Whisper"] = folder / "whisper"
    for name, model in (models | ({real: real} if real else {})).items():
        check(name, str(model), device)


def check(name: str, model: str, device: torch.device) -> None:
    torch.backends.cudnn.allow_tf32 = False
    speech = decode(EXAMPLES / "talks/lighthouse.m4a")[0]
    spans = (0, 29.9), (3, 3.4), (9.5, 19), (19, 23), (31.7, 40)
    requests = [
        RecognitionRequest(
            speech[round(start * RATE) : round(end * RATE)],
            timestamps=False,
            words=True,
            thin_padding=number % 2 == 0,
            max_tokens=_MAX_TOKENS,
        )
        for number, (start, end) in enumerate(spans)
    ]
    # What a worker asks in a second try, to find the language, and with a vocabulary.
    requests.append(replace(requests[2], sampling=Sampling(0.3, 0.9, seed=1)))
    if family_of(sources.find(model)).capabilities.has_times:
        requests.append(replace(requests[2], stretches=((0, 1),), terms=("whether", "ships")))
    exact, _ = run_engine(model, torch.device("cpu"), torch.float32, requests)
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        results, _ = run_engine(model, device, dtype, requests * _ROUNDS, len(requests))
        pairs = list(zip(results, exact * _ROUNDS, strict=True))
        num_same = sum(a.tokens == b.tokens and _word_shift(a, b) <= 0.1 for a, b in pairs)
        num_other = sum(Levenshtein.distance(a.tokens, b.tokens) for a, b in pairs)
        print(
            f"{name} in {dtype}: {num_same} of {len(pairs)} have the CPU's tokens and times; "
            f"{num_other} of {sum(len(b.tokens) for _, b in pairs)} tokens differ",
            flush=True,
        )
        if dtype == torch.float32 and num_same < len(pairs):
            raise SystemExit(f"float32 on {device} differs from the CPU")


def _word_shift(*results: RecognitionResult) -> float:
    first, second = (
        np.array([(word.start, word.end) for span in r.with_words().spans for word in span.words])
        for r in results
    )
    return float(np.abs(first - second).max(initial=0))
