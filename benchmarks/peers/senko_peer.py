"""senko over WAV files, in a process of its own. Its start-up is not timed. Run by speakers.py."""

import json
import sys
import time
from pathlib import Path

import senko


def main() -> None:
    result, *files = sys.argv[1:]
    diarizer = senko.Diarizer(device="cpu")
    started = time.process_time()
    turns = [(diarizer.diarize(file) or {}).get("merged_segments", []) for file in files]
    told = {"turns": turns, "cpu_seconds": time.process_time() - started}
    Path(result).write_text(json.dumps(told, default=float))


if __name__ == "__main__":
    main()
