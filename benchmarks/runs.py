"""Time the real command. Linux only."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.sets import Recording


@dataclass(frozen=True)
class Run:
    texts: list[str]
    work_seconds: float
    startup_seconds: float
    peak_bytes: int


def run_speechmill(recordings: list[Recording], flags: list[str], scratch: Path) -> Run:
    """Its outputs are left in scratch/out. Start-up ends when it says that the model is ready."""
    source, output, home = scratch / "in", scratch / "out", scratch / "home"
    for recording in recordings:
        (source / recording.name).parent.mkdir(parents=True, exist_ok=True)
        (source / recording.name).symlink_to(recording.path)
    command = [sys.executable, "-m", "speechmill_cli", "transcribe", str(source), "-o", str(output)]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SPEECHMILL_")}
    started = ready = time.monotonic()
    process = subprocess.Popen(
        [*command, "--device", "cpu", *flags],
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
    peak_bytes = finish(process)
    ended = time.monotonic()
    transcripts = [json.loads((output / f"{r.name}.json").read_bytes()) for r in recordings]
    return Run([t["text"] for t in transcripts], ended - ready, ready - started, peak_bytes)


def finish(process: subprocess.Popen) -> int:
    """Wait for success, and return the process's peak resident memory."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_maxrss * 1024
