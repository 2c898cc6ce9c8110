"""How fast files become windows of speech, with no model: decoding, resampling and detection.

    python -m benchmarks.feed FILE...

Each file is read by one feeder, and then by one on each core at once.
"""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from speechmill_worker.audio.feed import Decoded, FeedOptions
from speechmill_worker.audio.feeders import Feeders
from speechmill_worker.audio.speech.windows import OVERLAP_FRAMES

_ORDER = FeedOptions(360_000, None, 30, OVERLAP_FRAMES)


def speed(feeders: Feeders, paths: list[Path]) -> float:
    def read(path: Path) -> float:
        told: list[Decoded] = []
        with path.open("rb") as file:
            for _ in feeders.windows_of(file, _ORDER, told.append):
                pass
        return told[-1].duration

    started = time.perf_counter()
    with ThreadPoolExecutor(len(paths)) as pool:
        return sum(pool.map(read, paths)) / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    files, cores = parser.parse_args().files, len(os.sched_getaffinity(0))
    feeders = Feeders(cores)
    speed(feeders, files[:1] * cores)  # until all have started
    print(f"| File | One core, times real time | {cores} cores | Ratio |\n|---|---|---|---|")
    for path in files:
        one, many = (speed(feeders, [path] * count) for count in (1, cores))
        print(f"| {path.name} | {one:.0f} | {many:.0f} | {many / one:.2f} |")


if __name__ == "__main__":
    main()
