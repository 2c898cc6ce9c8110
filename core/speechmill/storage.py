"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


def draft_path(path: Path, writer: str) -> Path:
    return path.with_name(f".speechmill-{writer}.part")


def is_draft(name: str) -> bool:
    return name.startswith(".speechmill-") and name.endswith(".part")


@contextmanager
def atomic_writer(path: Path, writer: str, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Write to a hidden draft, named for its writer, that replaces `path` once it is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_path(path, writer)
    try:
        with draft.open("w", encoding=encoding, newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class FolderStorage:
    """Results by key. Keys are made by speechmill, never from a user's text."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, key: str, text: str) -> None:
        path = self._folder / key
        with atomic_writer(path, path.stem) as file:
            file.write(text)

    def get(self, key: str) -> bytes:
        return (self._folder / key).read_bytes()

    def delete(self, key: str) -> None:
        (self._folder / key).unlink(missing_ok=True)
