"""How often the warning `overlap` is raised for two readers at once, and for one alone.

    python -m benchmarks.overlap FOLDER [--mixes N] [--seed N]

The folder holds recordings with one speaker each. Pairs of them are mixed. No model is run.
"""

import argparse
import random
import time
from pathlib import Path

from harness.media import RATE, decode
from speechmill_worker.audio.speech.overlap import overlaps

_MIN_SECONDS, _MAX_SECONDS = 4, 30
_SUFFIXES = (".flac", ".mp3", ".ogg", ".opus", ".wav")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mixes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    paths = sorted(path for path in given.folder.rglob("*") if path.suffix in _SUFFIXES)
    clips = [decode(path)[0][: _MAX_SECONDS * RATE] for path in paths]
    started = time.process_time()
    print(f"One alone: {sum(bool(overlaps(clip)) for clip in clips)} of {len(clips)} are flagged.")
    cost = (time.process_time() - started) / sum(map(len, clips)) * RATE
    print(f"It takes {1000 * cost:.1f} ms of CPU for each second.")
    chance, long = random.Random(given.seed), [c for c in clips if len(c) >= _MIN_SECONDS * RATE]
    for decibels in (0, 6, 12):
        num_found = 0
        for first, second in (chance.sample(long, 2) for _ in range(given.mixes)):
            size, gain = min(len(first), len(second)), 10 ** (-decibels / 20)
            mix = first[:size] / first.std() + gain * second[:size] / second.std()
            num_found += bool(overlaps(0.05 * mix))
        print(f"A second {decibels} dB lower: {num_found} of {given.mixes} are flagged.")


if __name__ == "__main__":
    main()
