"""The least time that this machine could take for a set, beside the time that it does take.

    python -m benchmarks.floor SET... [--model M] [--every N]

The floor counts the encoder's products at the cores' highest int8 rate, and for each token the
reading of its window's keys and values, and a full batch's share of the weights or their products.
It takes the same windows and tokens as the real run, and nothing else: no softmax, no decoding.
"""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
import torch

from benchmarks.runs import run_speechmill
from benchmarks.sets import files_of, parser_of_sets, read_set
from speechmill_models.checkpoints import sources
from speechmill_models.families.whisper import thinning
from speechmill_models.families.whisper.config import WhisperConfig
from speechmill_models.kernels.compiled.tiles import PANEL, ROWS, weights_tile
from speechmill_models.kernels.compiled.vectors import store
from speechmill_worker.audio.feed import FeedOptions, windows_of
from speechmill_worker.audio.speech.vad import SpeechDetector
from speechmill_worker.audio.speech.windows import OVERLAP_FRAMES

_DEPTH, _REPEATS, _BATCH = 1024, 100_000, 18


@numba.njit(parallel=True)
def _multiply(num_cores: int) -> float:
    out = np.zeros((num_cores, ROWS, PANEL), np.float32)
    for core in numba.prange(num_cores):
        codes = np.full((ROWS, _DEPTH), core + 1, np.uint8)
        panel = np.ones((1, _DEPTH // 4, PANEL), np.int32)
        for number in range(_REPEATS):
            codes[0, 0] = number  # so that the compiler cannot lift the product out of the loop
            sums = weights_tile(codes, (0, 0), panel, (0, 0, 0), _DEPTH, ROWS)
            for row in range(ROWS):
                store(out, (core, row, 0), sums[row])
    return out.sum()


def best_rate(amount: float, work: Callable[[], object]) -> float:
    def timed() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return amount / min(timed() for _ in range(6))


def lengths(path: Path, detector: SpeechDetector, stride: int) -> list[int]:
    """The encoder's positions for each window."""
    with path.open("rb") as file:
        windows = windows_of(detector, file, FeedOptions(360_000, None, 30, OVERLAP_FRAMES), id)
        counts = [thinning.num_whole_positions(len(window.audio), stride) for window in windows]
    return thinning.lay_out(counts, stride, torch.device("cpu"), torch.float32).lengths.tolist()


def floor(config: WhisperConfig, windows: list[int], tokens: int, rates: list[float]) -> float:
    (operations, memory), width = rates, config.d_model
    layer = 4 * width**2 + 2 * width * config.encoder_ffn_dim
    weights = config.encoder_layers * layer + (2 * config.decoder_layers + 3) * width**2
    encoder = sum(2 * n * (weights + 2 * n * width * config.encoder_layers) for n in windows)
    layer = 6 * width**2 + 2 * width * config.decoder_ffn_dim
    weights = config.decoder_layers * layer + config.vocab_size * width
    cache = 2 * config.decoder_layers * width * np.mean(windows)
    token = cache / memory + max(weights / _BATCH / memory, 2 * weights / operations)
    return encoder / operations + tokens * token


def main() -> None:
    parser = parser_of_sets(__doc__)
    args = parser.parse_args()
    cores, memory = numba.get_num_threads(), torch.from_numpy(np.ones(1 << 28, np.float32))
    rates = [
        best_rate(cores * _REPEATS * 2 * ROWS * PANEL * _DEPTH, lambda: _multiply(cores)),
        best_rate(memory.nbytes, memory.sum),
    ]
    print(f"{cores} cores: {rates[0] / 1e9:.0f} GOP/s in int8, {rates[1] / 1e9:.0f} GB/s")
    print("| Set | Floor | Ours | Ratio |\n|---|---|---|---|")
    config, detector = WhisperConfig.read(sources.find(args.model)), SpeechDetector()
    for folder in args.sets:
        recordings, least = read_set(folder, args.every), 0.0
        with tempfile.TemporaryDirectory() as scratch:
            ours = run_speechmill(
                files_of(recordings), ["--model", args.model], Path(scratch)
            ).work_seconds
            for each in recordings:
                usage = json.loads(Path(scratch, "out", f"{each.name}.json").read_bytes())["usage"]
                windows = lengths(
                    each.path, detector, thinning.choose_stride(config.encoder_layers)
                )
                least += floor(config, windows, usage["completion_tokens"], rates)
        print(f"| {folder.name} | {least:.1f} s | {ours:.1f} s | {ours / least:.2f} |", flush=True)


if __name__ == "__main__":
    main()
