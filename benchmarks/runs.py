"""Time the real command. Linux only."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Run:
    texts: list[str]
    work_seconds: float
    startup_seconds: float
    peak_bytes: int


def run_speechmill(files: dict[str, Path], flags: list[str], scratch: Path) -> Run:
    """Its outputs are left in scratch/out. Start-up ends when it says that the model is ready."""
    source, output, home = scratch / "in", scratch / "out", scratch / "home"
    for name, path in files.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).symlink_to(path)
    command = [sys.executable, "-m", "speechmill_cli", "transcribe", str(source), "-o", str(output)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SPEECHMILL_")}
    started = ready = time.monotonic()
    process = subprocess.Popen(
        [*measured(scratch), *command, "--device", "cpu", *flags],
        env=environment | {"SPEECHMILL_HOME": str(home)},
        cwd=scratch,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert process.stdout is not None
    for line in process.stdout:
        print(line, end="", file=sys.stderr)
        if line.startswith("Ready in"):
            ready = time.monotonic()
    peak_bytes = finish(process, scratch)
    ended = time.monotonic()
    transcripts = [json.loads((output / f"{name}.json").read_bytes()) for name in files]
    return Run([t["text"] for t in transcripts], ended - ready, ready - started, peak_bytes)


def measured(scratch: Path) -> list[str | Path]:
    """Goes before a command whose memory `finish` is to report."""
    return [sys.executable, Path(__file__).with_name("peak.py"), scratch / "peak"]


def finish(process: subprocess.Popen, scratch: Path) -> int:
    """Wait for success, and return the command's peak resident memory."""
    if process.wait():
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return int((scratch / "peak").read_text())
