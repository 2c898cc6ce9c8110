"""How fast are the engine beside transformers' `generate`, the feeders, and the whole command?"""

import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from transformers import ParakeetFeatureExtractor, WhisperFeatureExtractor

from benchmarks import feed
from benchmarks.gpu.running import run_engine
from benchmarks.runs import run_speechmill
from harness import random_models
from harness.media import EXAMPLES, RATE, decode, encode
from speechmill_models.recognition import RecognitionRequest
from speechmill_worker.audio.feeders import Feeders
from speechmill_worker.catalog.auto import MARKER, PARAKEET, TINY, folder_of

_TOKENS_PER_SECOND = 3.5
_BATCH = 128  # of `generate`
Clips = list[np.ndarray]


def time_engines(scratch: Path, device: torch.device) -> None:
    is_gpu = device.type == "cuda"
    half = torch.bfloat16 if is_gpu else torch.float32
    parakeet, extract = _parakeet(scratch, device).to(device, half), ParakeetFeatureExtractor(128)

    def transduce(clips: Clips) -> None:
        inputs = extract(clips, sampling_rate=RATE, return_tensors="pt").to(device, half)
        parakeet.generate(**inputs, max_new_tokens=400).sequences.cpu()

    _compare("Parakeet", scratch / folder_of(PARAKEET), device, half, transduce, is_paced=True)
    half = torch.float16 if is_gpu else half
    sizes = random_models.TURBO if is_gpu else random_models.TINY | {"layers": (1, 1)}
    whisper = random_models.whisper(scratch / "turbo", **sizes).to(device, half)

    def write(clips: Clips) -> None:
        features = WhisperFeatureExtractor(sizes["bins"])(
            clips, sampling_rate=RATE, return_tensors="pt", device=str(device)
        ).input_features.to(device, half)
        count = max(map(_budget, clips))
        whisper.generate(features, max_new_tokens=count, force_unique_generate_call=True).cpu()

    _compare("large-v3-turbo", scratch / "turbo", device, half, write, is_paced=False)


def _parakeet(scratch: Path, device: torch.device) -> torch.nn.Module:
    sizes = {} if device.type == "cuda" else random_models.SMALL_PARAKEET
    return random_models.parakeet(scratch / folder_of(PARAKEET), is_steady=True, **sizes)


def _budget(clip: np.ndarray) -> int:
    return round(len(clip) / RATE * _TOKENS_PER_SECOND)


def _compare(
    name: str,
    folder: Path,
    device: torch.device,
    dtype: torch.dtype,
    generate: Callable[[Clips], None],
    *,
    is_paced: bool,
) -> None:
    """A model that the audio does not pace is stopped after as many tokens as speech would give."""
    random = np.random.default_rng(0)
    for kind, low, high, count in (("windows", 22, 30, 1024), ("clips", 2, 15, 2048)):
        lengths = random.uniform(low, high, count if device.type == "cuda" else 1) * RATE
        clips = [random.standard_normal(int(length), np.float32) / 10 for length in lengths]
        requests = [
            RecognitionRequest(
                clip,
                language="en",
                timestamps=False,
                words=True,
                max_tokens=None if is_paced else _budget(clip),
            )
            for clip in clips
        ]
        results, ours = run_engine(folder, device, dtype, requests, len(clips) // 4)
        if any(len(r.tokens) < _budget(clip) for r, clip in zip(results, clips, strict=True)):
            raise SystemExit(f"{name} stopped early, so its time would mean nothing")
        clips.sort(key=len)
        generate(clips[:_BATCH])
        started = time.perf_counter()
        for first in range(0, len(clips), _BATCH):
            generate(clips[first : first + _BATCH])
        theirs, seconds = time.perf_counter() - started, sum(lengths) / RATE
        prefill = sum(result.usage.prefill_seconds for result in results)
        print(
            f"{name}, {kind} of {low} to {high} s: engine {seconds / ours:,.0f}x real time "
            f"({prefill / ours:.0%} in prefill), generate {seconds / theirs:,.0f}x, "
            f"ratio {theirs / ours:.1f}",
            flush=True,
        )


def time_files(scratch: Path, device: torch.device) -> None:
    """With the model auto, so that each window's language is detected too."""
    if not (scratch / folder_of(PARAKEET)).exists():
        _parakeet(scratch, device)
    random_models.whisper(scratch / folder_of(TINY), **random_models.TINY)
    (scratch / MARKER).write_text("{}")
    num_files, num_repeats = (256, 15) if device.type == "cuda" else (2, 1)
    audio = np.tile(decode(EXAMPLES / "talks/lighthouse.m4a")[0], num_repeats)
    data = encode(scratch / "talk.mp3", audio, codec="mp3").read_bytes()
    files = {f"{number}.mp3": scratch / f"{number}.mp3" for number in range(num_files)}
    for number, path in enumerate(files.values()):  # each with its own tag, or one result would do
        path.write_bytes(data + b"TAG" + str(number).encode().ljust(125, b"\0"))

    num_cores = len(os.sched_getaffinity(0))
    some = list(files.values())[: 2 * num_cores]
    feed.speed(feeders := Feeders(num_cores), some[:num_cores])  # until all have started
    print(f"{num_cores} feeders supply {feed.speed(feeders, some):,.0f}x real time of MP3")
    run = run_speechmill(files, ["--model", str(scratch), "--device", str(device)], scratch)
    if not all(text.startswith("the the") for text in run.texts):
        raise SystemExit("the command did not give the model's text")
    speed = num_files * len(audio) / RATE / run.work_seconds
    print(f"From files to outputs: {speed:,.0f}x real time, in {run.peak_bytes / 1e9:.1f} GB")
