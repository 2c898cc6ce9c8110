"""What the approximations cost and save, against the exact float32 path.

    python -m benchmarks.approximations SET... [--model M] [--every N] [--noise DECIBELS]

The language is detected, so that is checked too. Each variant is compared with the first: its word
errors, with a 95% interval from resampling the files, and the times of the words that both have.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from benchmarks.ranking import mixed, noise_of
from benchmarks.runs import run_speechmill
from benchmarks.sets import (
    Recording,
    files_of,
    parser_of_sets,
    read_set,
    word_error_rate,
    word_errors,
)
from harness.media import decode, encode

VARIANTS = {
    "exact": ["--exact"],
    "thinned": ["--precision", "float32"],
    "int8": ["--whole-padding"],
    "both": [],
}
_NEAR_SECONDS = 0.1


def with_noise(recordings: list[Recording], decibels: float, folder: Path) -> Iterator[Recording]:
    """White noise and babble by turns, that far under the speech."""
    rng = np.random.default_rng(0)
    for number, recording in enumerate(recordings):
        audio, others = decode(recording.path)[0], [r for r in recordings if r is not recording]
        noise = noise_of(("white", "babble")[number % 2], len(audio), others, rng)
        encode(path := folder / f"{number}.wav", mixed(audio, noise, decibels))
        yield replace(recording, path=path, name=path.name)


def shifts(exact: dict, other: dict) -> Iterator[float]:
    """How far each word's start and end have moved."""
    a, b = ([w for s in each["segments"] for w in s["words"]] for each in (exact, other))
    matcher = SequenceMatcher(None, *([w["word"] for w in some] for some in (a, b)), autojunk=False)
    for i, j, count in matcher.get_matching_blocks():
        for first, second in zip(a[i : i + count], b[j : j + count], strict=True):
            yield from (abs(first[edge] - second[edge]) for edge in ("start", "end"))


def more_errors(first: list[int], other: list[int]) -> str:
    gaps = np.subtract(other, first)
    totals = np.random.default_rng(0).choice(gaps, (2000, len(gaps))).sum(1)
    low, high = np.percentile(totals, [2.5, 97.5])
    return f"{gaps.sum():+} on {sum(first)} ({low:+.0f} to {high:+.0f})"


def measure(name: str, recordings: list[Recording], args: argparse.Namespace) -> None:
    first = first_errors = None
    for variant in args.variants:
        with tempfile.TemporaryDirectory() as scratch:
            flags = ["--model", args.model, "--words", *VARIANTS[variant]]
            run = run_speechmill(files_of(recordings), flags, Path(scratch))
            files = [Path(scratch, "out", f"{r.name}.json") for r in recordings]
            transcripts = [json.loads(file.read_bytes()) for file in files]
        errors = word_errors(recordings, run.texts)
        first, first_errors = first or transcripts, first_errors or errors
        moved = np.array(
            [s for pair in zip(first, transcripts, strict=True) for s in shifts(*pair)]
        )
        right = [r.language == t["language"] for r, t in zip(recordings, transcripts, strict=True)]
        print(
            f"| {name} | {variant} | {sum(r.duration for r in recordings) / run.work_seconds:.1f} "
            f"| {word_error_rate(recordings, run.texts):.2f}% "
            f"| {more_errors(first_errors, errors)} | {sum(right)} of {len(right)} "
            f"| {(moved <= _NEAR_SECONDS).mean():.1%} |",
            flush=True,
        )


def main() -> None:
    parser = parser_of_sets(__doc__)
    parser.add_argument("--noise", type=float, help="add noise this many dB under the speech")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    args = parser.parse_args()

    print("| Set | Variant | Times real time | WER | Errors | Language right | Within 0.1 s |")
    print("|---|---|---|---|---|---|---|")
    for folder in args.sets:
        recordings = read_set(folder, args.every)
        with tempfile.TemporaryDirectory() as scratch:
            if args.noise is not None:
                recordings = list(with_noise(recordings, args.noise, Path(scratch)))
            measure(folder.name, recordings, args)


if __name__ == "__main__":
    main()
