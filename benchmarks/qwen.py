"""Time Qwen3-ASR in the engine beside transformers' `generate`, at the size of the 0.6B model.

    python -m benchmarks.qwen
    python -m benchmarks.qwen --device cuda --peer-precision bfloat16 --clips 1024 --batch 128

The weights are random, so each clip is given a fixed number of tokens: 3.5 a second, and the
heading. Both sides start from samples in memory. Nothing else should be running.
"""

import argparse
import gc
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers

from harness.data import MINIATURE
from harness.engines import engine_with
from harness.qwen_reference import config_for, inputs, read_tokenizer
from speechmill_models.checkpoints.sources import find
from speechmill_models.families.table import family_of
from speechmill_models.kernels.choice import choose_kernels
from speechmill_models.recognition import SAMPLE_RATE, RecognitionRequest

AUDIO = {"d_model": 896, "encoder_layers": 18, "encoder_attention_heads": 14}
AUDIO |= {"encoder_ffn_dim": 3584, "output_dim": 1024, "downsample_hidden_size": 480}
TEXT = {"hidden_size": 1024, "intermediate_size": 3072, "num_hidden_layers": 28, "head_dim": 128}
TEXT |= {"num_attention_heads": 16, "num_key_value_heads": 8, "vocab_size": 151_936}

_NUM_ALONE = 24  # clips that time the peer one at a time

Requests = list[RecognitionRequest]


def timed(work: Callable[[Requests], None], requests: Requests) -> float:
    work([RecognitionRequest(requests[0].audio[:SAMPLE_RATE], max_tokens=2)])  # to warm up
    started = time.perf_counter()
    work(requests)
    return time.perf_counter() - started


def time_engine(folder: str, requests: Requests, device: str, precision: str) -> tuple[str, float]:
    gc.collect()  # the number of slots goes by the memory that the last run has left
    torch.cuda.empty_cache()
    family, kernels = family_of(find(folder)), choose_kernels(device, precision)
    with engine_with(lambda: family.load(kernels, None)) as engine:

        def work(some: Requests) -> None:
            for request, future in [(request, engine.submit(request)) for request in some]:
                assert len(future.result().tokens) == request.max_tokens

        return f"speechmill, {kernels.precision}, {engine.num_slots} slots", timed(work, requests)


def time_generate(model: torch.nn.Module, requests: Requests, size: int) -> float:
    tokenizer = read_tokenizer()

    def padded(parts: list[torch.Tensor], side: str) -> torch.Tensor:
        columns = [part[0].movedim(-1, 0) for part in parts]
        rows = torch.nn.utils.rnn.pad_sequence(columns, batch_first=True, padding_side=side)
        return rows.movedim(1, -1).contiguous().to(model.device)

    def work(some: Requests) -> None:
        ordered = sorted(some, key=lambda request: len(request.audio))  # for the least padding
        for start in range(0, len(ordered), size):
            batch = ordered[start : start + size]
            each = [inputs(tokenizer, request.audio) for request in batch]
            model.generate(
                input_ids=padded([one["input_ids"] for one in each], "left"),
                attention_mask=padded([torch.ones_like(one["input_ids"]) for one in each], "left"),
                input_features=padded([one["input_features"] for one in each], "right").to(
                    model.dtype
                ),
                input_features_mask=padded([one["input_features_mask"] for one in each], "right"),
                min_new_tokens=batch[-1].max_tokens,
                max_new_tokens=batch[-1].max_tokens,
            ).cpu()

    return timed(work, requests)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--clips", type=int, default=24, help="of 2 to 15 s each")
    parser.add_argument("--batch", type=int, default=12, help="of the peer")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--peer-precision", default="float32", choices=["float32", "bfloat16"])
    given, rng = parser.parse_args(), np.random.default_rng(0)
    lengths = rng.uniform(2, 15, given.clips)
    requests = [
        RecognitionRequest(
            0.1 * rng.standard_normal(int(seconds * SAMPLE_RATE), np.float32),
            max_tokens=3 + round(3.5 * seconds),
        )
        for seconds in lengths
    ]
    torch.manual_seed(0)
    config = config_for(read_tokenizer(), AUDIO, TEXT)
    model = transformers.Qwen3ASRForConditionalGeneration(config).eval().to(torch.bfloat16)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        shutil.copy(MINIATURE / "tokenizer.json", Path(folder))
        default = choose_kernels(given.device, "auto", "bfloat16").precision
        precisions = dict.fromkeys([default, given.peer_precision])
        rows = dict(time_engine(folder, requests, given.device, p) for p in precisions)
    model.to(given.device, getattr(torch, given.peer_precision))
    name = f"`generate`, {given.peer_precision}"
    rows[f"{name}, sorted batches of {given.batch}"] = time_generate(model, requests, given.batch)
    share = lengths[:_NUM_ALONE].sum() / lengths.sum()
    alone = time_generate(model, requests[:_NUM_ALONE], 1) / share
    rows[f"{name}, one at a time"] = alone
    print("| System | Times real time | Ratio |\n|---|---|---|")
    for system, seconds in rows.items():
        print(f"| {system} | {lengths.sum() / seconds:.2f} | {alone / seconds:.1f} |")


if __name__ == "__main__":
    main()
