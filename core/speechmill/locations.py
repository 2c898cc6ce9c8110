"""Places are stored as URIs, which are ASCII even when a file's name is not valid text."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes


def to_path(uri: str) -> Path:
    return Path(os.fsdecode(unquote_to_bytes(uri.removeprefix("file://"))))


def display(uri: str) -> str:
    """The path as text, with any byte that is not UTF-8 written as an escape."""
    return unquote_to_bytes(uri.removeprefix("file://")).decode(errors="backslashreplace")


def version_of(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"
