"""What the three kinds of place have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, Protocol

CHUNK_BYTES = 1 << 20

# Called between chunks of a transfer. It may raise to stop it.
Tick = Callable[[], None]


@dataclass(frozen=True)
class Opened:
    file: BinaryIO  # a real file, which can seek
    version: str  # changes whenever the content does


class Sink(Protocol):
    """A file that is written in pieces, and appears only when it is committed."""

    def write(self, data: bytes) -> None: ...

    def commit(self) -> None: ...

    def abort(self) -> None: ...
