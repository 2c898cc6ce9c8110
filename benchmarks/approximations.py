"""What each approximation costs and saves, against whole padding and against float32.

    python benchmarks/approximations.py SET... [--model M] [--every N]

The language is detected, so that is checked too. Where a manifest line has `utterances` (`start`
and `text` of each), it also measures how far segments that open an utterance are from its start.
"""

import argparse
import json
import re
import statistics
import tempfile
from pathlib import Path

from compare import run_speechmill
from sets import Recording, read_set, word_error_rate

VARIANTS = {
    "default": [],
    "words": ["--words"],
    "whole-padding": ["--whole-padding"],
    "exact": ["--whole-padding", "--precision", "float32"],
}


def start_errors(recording: Recording, transcript: dict) -> list[float]:
    def opening(text: str) -> tuple[str, ...]:
        return tuple(re.findall(r"[\w']+", text.lower())[:4])

    starts = {opening(u["text"]): u["start"] for u in recording.utterances}
    return [
        abs(segment["start"] - starts[opening(segment["text"])])
        for segment in transcript["segments"]
        if opening(segment["text"]) in starts
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--model", default="openai/whisper-small")
    parser.add_argument("--every", type=int, default=1, help="take every n-th recording")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    args = parser.parse_args()

    print("| Set | Variant | Times real time | WER | Language right | Median start error |")
    print("|---|---|---|---|---|---|")
    for folder in args.sets:
        recordings = read_set(folder, args.every)
        for variant in args.variants:
            with tempfile.TemporaryDirectory() as scratch:
                flags = ["--model", args.model, *VARIANTS[variant]]
                run = run_speechmill(recordings, flags, Path(scratch))
                files = [Path(scratch, "out", f"{r.name}.json") for r in recordings]
                pairs = list(
                    zip(recordings, (json.loads(f.read_bytes()) for f in files), strict=True)
                )
            errors = [error for pair in pairs for error in start_errors(*pair)]
            print(
                f"| {folder.name} | {variant} "
                f"| {sum(r.duration for r in recordings) / run.work_seconds:.1f} "
                f"| {word_error_rate(recordings, run.texts):.2f}% "
                f"| {sum(r.language == t['language'] for r, t in pairs)} of {len(pairs)} "
                f"| {f'{statistics.median(errors):.2f} s' if errors else ''} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
