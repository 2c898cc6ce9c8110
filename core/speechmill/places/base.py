"""What the three kinds of place have in common."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, Protocol

CHUNK_BYTES = 1 << 20
ABSENT = ""  # the version of a file that is not there

# Called between chunks of a transfer. It may raise to stop it.
Tick = Callable[[], None]


@dataclass(frozen=True)
class Opened:
    file: BinaryIO  # a real file, which can seek
    version: str  # changes whenever the content does


class Sink(Protocol):
    """A file that is written in pieces, and appears only when it is committed."""

    def write(self, data: bytes) -> None: ...

    def commit(self, expected: str | None = None) -> None:
        """Raises SOURCE_CHANGED unless what it would replace has the `expected` version."""

    def abort(self) -> None: ...


def sha256_of(file: BinaryIO, tick: Tick = lambda: None) -> str:
    """The file's position stays as it is."""
    content, offset = hashlib.sha256(), 0
    while chunk := os.pread(file.fileno(), CHUNK_BYTES, offset):
        content.update(chunk)
        offset += len(chunk)
        tick()
    return content.hexdigest()


def size_in(version: str) -> str:
    """A file's version and an object's both begin with the size."""
    return version.partition("-")[0]
