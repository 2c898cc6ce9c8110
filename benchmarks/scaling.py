"""Ten times the files, and ten times the length: what they cost in time and in memory.

    python -m benchmarks.scaling CLIPS LONG [--model M]

Also times the command on one short clip, from its launch to its exit.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.runs import run_speechmill
from benchmarks.sets import Recording, files_of, read_set
from harness.media import RATE, decode, encode

_NUM_CLIPS, _LONG_SECONDS = 100, 600  # enough to fill every slot


def copies(clips: list[Recording], count: int, folder: Path) -> list[Recording]:
    """No two have the same bytes, or their transcripts would be reused."""
    made = []
    for number, clip in enumerate(clips * count):
        audio = np.pad(decode(clip.path)[0], (0, number))
        made.append(_saved(audio, clip, folder / f"{number}.wav"))
    return made


def repeated(recordings: list[Recording], count: int, folder: Path) -> list[Recording]:
    audio = np.concatenate([decode(each.path)[0] for each in recordings])[: _LONG_SECONDS * RATE]
    return [_saved(np.tile(audio, count), recordings[0], folder / "long.wav")]


def _saved(audio: np.ndarray, like: Recording, path: Path) -> Recording:
    return replace(like, path=encode(path, audio), name=path.name, duration=len(audio) / RATE)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("clips", type=Path)
    parser.add_argument("long", type=Path)
    parser.add_argument("--model", default="openai/whisper-small")
    args = parser.parse_args()
    clips, long = read_set(args.clips)[:_NUM_CLIPS], read_set(args.long)
    cases = [(copies, clips[:1], 1)]
    cases += [(*case, count) for case in ((copies, clips), (repeated, long)) for count in (1, 10)]
    print("| Files | Minutes of audio | Start-up | Work | Peak memory |\n|---|---|---|---|---|")
    for make, originals, count in cases:
        with tempfile.TemporaryDirectory() as scratch:
            recordings = make(originals, count, Path(scratch))
            run = run_speechmill(files_of(recordings), ["--model", args.model], Path(scratch))
        print(
            f"| {len(recordings):,} | {sum(r.duration for r in recordings) / 60:.1f} "
            f"| {run.startup_seconds:.1f} s | {run.work_seconds:.1f} s "
            f"| {run.peak_bytes / 1e9:.2f} GB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
