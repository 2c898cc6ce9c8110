"""Check the engine on a GPU against float32, and time it beside transformers' batched generate.

    python benchmarks/gpu.py check MODEL AUDIO.npz    16 kHz float32 clips, one array each
    python benchmarks/gpu.py time MODEL               large-v3-turbo's size, random weights

MODEL is a folder or hub name. `check` takes Whisper or Qwen3-ASR; `time` takes only a Whisper's
tokenizer, and `benchmarks.qwen --device cuda` times Qwen3-ASR. Needs torch, transformers and
numpy, and `models/` on the path. It runs the engine alone: no decoding of files, no jobs.
The engine's time includes the attention that word times are made from; generate's does not.
"""

import argparse
import gc
import shutil
import tempfile
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperForConditionalGeneration

from speechmill_models.checkpoints import sources
from speechmill_models.engine.loop import Engine
from speechmill_models.engine.request import Runner, Sampling
from speechmill_models.families.table import family_of
from speechmill_models.families.whisper.vocabulary import Vocabulary
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.recognition import RecognitionRequest, RecognitionResult

_RATE = 16_000
_TOKENS_PER_SECOND = 3.5
_BASELINE_BATCH = 128
_TIMING_HEADS = [[2, 4], [2, 11], [3, 3], [3, 6], [3, 11], [3, 14]]  # large-v3-turbo's


def run_engine(
    model: str, device: str, precision: str, requests: list[RecognitionRequest], warm: int = 0
) -> tuple[list[RecognitionResult], float]:
    def load() -> Runner:
        kernels = DenseKernels(torch.device(device), getattr(torch, precision))
        runner = family_of(sources.find(model)).load(kernels, 4 if device == "cpu" else None)
        graphs = runner.stepper.fixed.num_graphs if runner.stepper.fixed else 0
        print(f"{device} {precision}: {runner.num_slots} slots, {graphs} graphs", flush=True)
        if kernels.device.type == "cuda" and not graphs:
            raise RuntimeError("no CUDA graph was captured")
        return runner

    def run(some: list[RecognitionRequest]) -> list[RecognitionResult]:
        futures: list[Future[RecognitionResult]] = [engine.submit(request) for request in some]
        return [future.result() for future in futures]

    gc.collect()  # the number of slots goes by the memory that the last run has left
    torch.cuda.empty_cache()
    engine = Engine(load)
    run(requests[:warm])
    started = time.perf_counter()
    results = run(requests)
    seconds = time.perf_counter() - started
    engine.close()
    return results, seconds


def check(model: str, audio: Path, device: str) -> None:
    torch.backends.cudnn.allow_tf32 = False
    clips = [clip.astype(np.float32) for clip in np.load(audio).values()]
    requests = [
        RecognitionRequest(
            clip, thin_padding=i % 2 == 0, prompt="Hello. " * (i % 3), words=True, max_tokens=200
        )
        for i, clip in enumerate(clips)
    ]
    # What a worker asks in a second try, and to find the language.
    requests.append(replace(requests[0], sampling=Sampling(0.3, 0.9, seed=1)))
    if family_of(sources.find(model)).capabilities.has_times:
        requests.append(replace(requests[0], stretches=((0, 1),)))
    exact, _ = run_engine(model, "cpu", "float32", requests)
    for precision in ("float32", "float16", "bfloat16"):
        # After a first round, so that slots are used again.
        results, _ = run_engine(model, device, precision, requests * 5, warm=len(requests))
        pairs = list(zip(results, exact * 5, strict=True))
        tokens = sum(a.tokens == b.tokens for a, b in pairs)
        texts = sum(a.text == b.text for a, b in pairs)
        times = sum(a.tokens == b.tokens and word_shift(a, b) <= 0.1 for a, b in pairs)
        print(
            f"  of {len(pairs)}, as the CPU's float32: text {texts}, tokens {tokens}, "
            f"and word times to 0.1 s {times}"
        )
        if precision == "float32" and times < len(pairs):
            raise SystemExit(f"float32 on {device} differs from the CPU")


def word_shift(*results: RecognitionResult) -> float:
    first, second = (
        np.array([(word.start, word.end) for span in r.with_words().spans for word in span.words])
        for r in results
    )
    return float(np.abs(first - second).max(initial=0))


def measure(model: str) -> None:
    source = sources.find(model)
    vocabulary = Vocabulary(source)
    config = WhisperConfig.from_pretrained(source.folder)
    config.update({"d_model": 1280, "num_mel_bins": 128, "encoder_layers": 32, "decoder_layers": 4})
    for side in ("encoder", "decoder"):
        config.update({f"{side}_attention_heads": 20, f"{side}_ffn_dim": 5120})
    with torch.device("cuda"):
        baseline = WhisperForConditionalGeneration(config).half().eval()
    baseline.generation_config = baseline.generation_config.from_pretrained(source.folder)
    baseline.generation_config.alignment_heads = _TIMING_HEADS
    # Random weights never choose to stop, so each output's length is set from its duration.
    baseline.generation_config.suppress_tokens += [vocabulary.end]
    extractor = WhisperFeatureExtractor(feature_size=128)
    random = np.random.default_rng(0)

    with tempfile.TemporaryDirectory() as folder:
        baseline.save_pretrained(folder)
        shutil.copy(source.folder / "tokenizer.json", folder)
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
        for name, low, high, count in (("windows", 22, 30, 1024), ("clips", 2, 15, 2048)):
            clips = [
                random.standard_normal(int(seconds * _RATE), np.float32) / 10
                for seconds in random.uniform(low, high, count)
            ]
            budgets = [round(len(clip) / _RATE * _TOKENS_PER_SECOND) for clip in clips]
            requests = [
                RecognitionRequest(
                    clip, language="en", timestamps=False, words=True, max_tokens=budget
                )
                for clip, budget in zip(clips, budgets, strict=True)
            ]
            results, ours = run_engine(folder, "cuda", "float16", requests, warm=256)
            assert [len(result.tokens) for result in results] == budgets
            prefill = sum(result.usage.prefill_seconds for result in results)

            for some in (range(0, 1), range(0, count, _BASELINE_BATCH)):  # the first warms up
                started = time.perf_counter()
                for first in some:
                    rows = slice(first, first + _BASELINE_BATCH)
                    features = extractor(
                        clips[rows], sampling_rate=_RATE, return_tensors="pt", device="cuda"
                    ).input_features.to("cuda", torch.float16)
                    baseline.generate(
                        features,
                        language="en",
                        max_new_tokens=max(budgets[rows]),
                        force_unique_generate_call=True,
                    ).cpu()
                theirs = time.perf_counter() - started
            audio_seconds = sum(map(len, clips)) / _RATE
            print(
                f"{name} of {low}-{high} s: engine {audio_seconds / ours:,.0f}x real time "
                f"({prefill / ours:.0%} in prefill), generate {audio_seconds / theirs:,.0f}x, "
                f"ratio {theirs / ours:.1f}",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("action", choices=["check", "time"])
    parser.add_argument("model")
    parser.add_argument("audio", type=Path, nargs="?")
    parser.add_argument("--device", default="cuda", help="of `check`")
    args = parser.parse_args()
    if args.action == "time":
        measure(args.model)
    elif args.audio:
        check(args.model, args.audio, args.device)
    else:
        parser.error("check needs AUDIO.npz")


if __name__ == "__main__":
    main()
