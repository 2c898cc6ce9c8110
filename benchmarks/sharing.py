"""What two commands on the same cores cost each other, and what the spin count costs one alone.

    python -m benchmarks.sharing FOLDER [--files N] [--model M] [--spins COUNT...]

Each command transcribes the same recordings, and is timed from when its model is ready. `default`
spins only while the cores are free, and 300000 is OpenMP's own.
Nothing else should be running. Linux only.
"""

import argparse
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.runs import run_speechmill


def seconds(files: dict[str, Path], model: str, num_at_once: int) -> float:
    def run(_number: int) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            return run_speechmill(files, ["--model", model], Path(scratch)).work_seconds

    with ThreadPoolExecutor(num_at_once) as pool:
        return max(pool.map(run, range(num_at_once)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=40)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--spins", nargs="+", default=["default", "300000"])
    given = parser.parse_args()
    found = (p for p in given.folder.resolve().rglob("*") if p.suffix in (".flac", ".mp3", ".opus"))
    files = {path.name: path for path in sorted(found)[: given.files]}
    print("| Spin count | One alone | Two at once | Against two in turn |\n|---|---|---|---|")
    for spins in given.spins:
        os.environ.pop("GOMP_SPINCOUNT", None)
        os.environ.update({} if spins == "default" else {"GOMP_SPINCOUNT": spins})
        one, two = (seconds(files, given.model, count) for count in (1, 2))
        print(f"| {spins} | {one:.1f} s | {two:.1f} s | {two / one / 2:.2f} |", flush=True)


if __name__ == "__main__":
    main()
