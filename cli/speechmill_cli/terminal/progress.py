"""Progress while a batch runs: a bar on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Self

from rich import progress as bars
from rich.console import Console

from speechmill.schemas.responses import JobState
from speechmill.store.batches.counts import Progress
from speechmill_cli.terminal.text import note

_BAR_SECONDS = 0.5
_LINE_SECONDS = 10.0
_MAX_SHARE_OF_TIME = 0.02  # counting a million jobs takes a while, so it is done less often


class ProgressDisplay:
    def __init__(self, read: Callable[[], Progress]) -> None:
        self._read = read
        self._first = read()
        self._started = self._due = time.monotonic()
        self._bar = bars.Progress(
            bars.BarColumn(bar_width=None),
            bars.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            expand=True,
        )
        self._task = self._bar.add_task("", total=1)
        self._is_live = sys.stderr.isatty() and not self._bar.console.is_dumb_terminal

    def __enter__(self) -> Self:
        if self._is_live:
            self._bar.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        if self._is_live:
            self._bar.stop()

    def refresh(self) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        began = time.thread_time()
        progress = self._read()
        pause = (time.thread_time() - began) / _MAX_SHARE_OF_TIME
        self._due = now + max(pause, _BAR_SECONDS if self._is_live else _LINE_SECONDS)
        text = describe(self._first, progress, now - self._started)
        if self._is_live:
            share = progress.bytes_done / (progress.bytes_done + progress.bytes_left or 1)
            self._bar.update(self._task, description=text, completed=share, refresh=True)
        else:
            note(text)


def describe(first: Progress, now: Progress, elapsed_seconds: float) -> str:
    counts = now.counts
    total = sum(counts.values()) - counts[JobState.SKIPPED]
    parts = [f"{counts[JobState.SUCCEEDED] + counts[JobState.FAILED]:,}/{total:,} files"]
    if counts[JobState.FAILED]:
        parts.append(f"{counts[JobState.FAILED]:,} failed")
    parts.append(f"{now.audio_seconds / 3600:,.2f} h of audio")
    # Time left goes by bytes, since a file's length is not known until it is opened.
    if (bytes_done := now.bytes_done - first.bytes_done) > 0 and elapsed_seconds > 0:
        speed = (now.audio_seconds - first.audio_seconds) / elapsed_seconds
        left = timedelta(seconds=round(elapsed_seconds * now.bytes_left / bytes_done))
        parts += [f"{speed:,.1f}x real time", f"{left} left"]
    return " | ".join(parts)
