"""A stretch of a file that FFmpeg reads as a file of its own."""

import os
import re
from dataclasses import dataclass, field
from typing import BinaryIO

_SEARCH_BYTES = 1 << 18
_MAX_MATCH_BYTES = 2048


@dataclass(frozen=True)
class Part:
    descriptor: int
    start: int
    size: int
    patches: dict[int, bytes] = field(default_factory=dict)  # shown to FFmpeg at these offsets

    @classmethod
    def whole(cls, file: BinaryIO) -> "Part":
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        return cls(file.fileno(), 0, size)

    def cut(self, start: int, end: int | None = None) -> "Part":
        end = self.size if end is None else min(end, self.size)
        return Part(self.descriptor, self.start + start, max(0, end - start))

    def read(self, offset: int, count: int) -> bytes:
        if not 0 <= offset < self.size:
            return b""
        return os.pread(self.descriptor, min(count, self.size - offset), self.start + offset)

    def find(self, mark: bytes, offset: int) -> int | None:
        for start in range(offset, self.size, _SEARCH_BYTES):
            if (found := self.read(start, _SEARCH_BYTES + len(mark)).find(mark)) >= 0:
                return start + found
        return None

    def search(self, pattern: re.Pattern[bytes], offset: int) -> int | None:
        for start in range(offset, self.size, _SEARCH_BYTES):
            if found := pattern.search(self.read(start, _SEARCH_BYTES + _MAX_MATCH_BYTES)):
                return start + found.start()
        return None

    def search_back(self, pattern: re.Pattern[bytes], end: int) -> tuple[int, int]:
        """The start and end of the last match before `end`, or zeros."""
        for stop in range(end, 0, -_SEARCH_BYTES):
            start = max(0, stop - _SEARCH_BYTES - _MAX_MATCH_BYTES)
            if found := list(pattern.finditer(self.read(start, stop - start))):
                return start + found[-1].start(), start + found[-1].end()
        return 0, 0


class Reader:
    """Has a position of its own, and no name, which FFmpeg would take as a hint."""

    def __init__(self, part: Part) -> None:
        self._part = part
        self._position = 0

    def read(self, count: int) -> bytes:
        start, data = self._position, self._part.read(self._position, count)
        self._position += len(data)
        for offset, patch in self._part.patches.items():
            if start - len(patch) < offset < self._position:
                before = data[: max(0, offset - start)] + patch[max(0, start - offset) :]
                data = (before + data[len(before) :])[: len(data)]
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int) -> int:
        position = offset + (0, self._position, self._part.size)[whence]
        if not 0 <= position < 1 << 62:  # a damaged offset; FFmpeg copes with a refusal
            return -1
        self._position = position
        return position
