"""Time `speechmill synthesize` beside the `piper` command, on the same text, voice and cores.

    python -m benchmarks.piper_voices [TEXT_FILE] [--voice NAME]

Each is timed from launch to exit, and writes one WAV file. Nothing else should be running.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

from benchmarks.runs import finish, measured
from harness.data import BOOK
from speechmill_models.families.piper import files
from speechmill_worker.catalog.voices import find_voice


def timed(module: str, *arguments: object, home: Path) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SPEECHMILL_")}
    started = time.monotonic()
    process = subprocess.Popen(
        [*measured(home), sys.executable, "-m", module, *map(str, arguments)],
        env=environment | {"SPEECHMILL_HOME": str(home)},
        cwd=home,
        stdout=sys.stderr,
    )
    peak_bytes = finish(process, home)
    return time.monotonic() - started, peak_bytes / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("text", nargs="?", type=Path, default=BOOK)
    parser.add_argument("--voice", default=files.DEFAULT)
    args = parser.parse_args()
    model, text = find_voice(args.voice, print).model, args.text.read_text()

    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        # piper takes each line for an utterance, so both get a paragraph on each.
        lines = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
        (home / "a.txt").write_text("\n\n".join(lines))
        ours = timed(
            "speechmill_cli", "synthesize", "a.txt", "-o", ".", "--model", model, home=home
        )
        theirs = timed("piper", "-m", model, "-i", "a.txt", "-f", "peer.wav", home=home)
        # Our pauses cost nothing, and piper makes none, so they are not counted.
        segments = json.loads((home / "a.txt.json").read_bytes())["segments"]
        our_seconds = sum(segment["end"] - segment["start"] for segment in segments)
        with wave.open(str(home / "peer.wav")) as file:
            their_seconds = file.getnframes() / file.getframerate()

    print(
        "| System | Words a second | Ratio | Times real time | Peak memory |\n|---|---|---|---|---|"
    )
    for name, (seconds, peak), audio_seconds in (
        ("speechmill", ours, our_seconds),
        ("`piper`", theirs, their_seconds),
    ):
        print(
            f"| {name} | {len(text.split()) / seconds:.1f} | {theirs[0] / seconds:.2f} "
            f"| {audio_seconds / seconds:.1f} | {peak:.2f} GB |"
        )


if __name__ == "__main__":
    main()
