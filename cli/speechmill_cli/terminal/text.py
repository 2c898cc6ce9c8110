"""Words for a person to read. Results go to standard output, and the rest to standard error."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TextIO


def plain(text: str, stream: TextIO | None = None) -> str:
    """A file's name must not be able to move the cursor, or to pass for a line of its own."""
    text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    encoding = (stream or sys.stdout).encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(line: str, stream: TextIO | None = None) -> None:
    print(plain(line, stream), file=stream, flush=True)


def note(line: str) -> None:
    with suppress(OSError):  # a run goes on when its log is closed
        say(line, sys.stderr)


def short(place: str) -> str:
    """From the current folder, if it lies under it."""
    return place.removeprefix(f"{Path.cwd()}/")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def length(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 3600 else f"{seconds / 3600:,.1f} h"
