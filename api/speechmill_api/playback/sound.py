"""The bytes that a listener is sent: the source's own, or a WAV file that is made on demand."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, Protocol

from speechmill.formats.audio import wav_header
from speechmill.formats.headerless import Headerless

RATE = 16_000
SAMPLE_BYTES = 2
_STEP_BYTES = 120 * RATE * SAMPLE_BYTES  # decoded in one turn, before others get theirs


class Decoding(Protocol):
    """The transcriber's own decoder. Both methods give arrays of mono floats at `RATE`."""

    def whole(
        self, file: BinaryIO, form: Headerless | None, tracks: str | None
    ) -> Iterator[Any]: ...

    def mono(self, frames: Iterable[Any]) -> Iterator[Any]: ...


class Readable(Protocol):
    def read(self, offset: int, size: int) -> bytes | None:
        """At most `size` bytes. Empty past the end; None if it has not got there yet: ask again."""


class Sound(Readable, Protocol):
    media_type: str
    size: int


def as_pcm(block: Any) -> bytes:
    return bytes((block.clip(-1, 1) * 32_767).astype("<i2").tobytes())


def wav_bytes(start: float, end: float, duration: float) -> range:
    """Where these seconds are in a `Wav`."""
    header = len(wav_header(round(duration * RATE) * SAMPLE_BYTES, RATE))
    return range(*(header + round(seconds * RATE) * SAMPLE_BYTES for seconds in (start, end)))


def silenced(chunk: bytes, offset: int, silences: Iterable[range]) -> bytes:
    """The chunk begins at this offset in its file."""
    for span in silences:
        first, past = max(span.start - offset, 0), min(span.stop - offset, len(chunk))
        if first < past:
            chunk = chunk[:first] + bytes(past - first) + chunk[past:]
    return chunk


class Original:
    def __init__(self, file: BinaryIO, media_type: str) -> None:
        self.media_type = media_type
        self.size = file.seek(0, os.SEEK_END)
        self._file = file

    def read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)


class Wav:
    """Its length comes from the transcript, so any range can be promised before it is decoded."""

    media_type = "audio/wav"

    def __init__(self, samples: Readable, seconds: float, rate: int = RATE) -> None:
        num_bytes = round(seconds * rate) * SAMPLE_BYTES
        self._samples = samples
        self._header = wav_header(num_bytes, rate)
        self.size = len(self._header) + num_bytes

    def read(self, offset: int, size: int) -> bytes | None:
        if offset < len(self._header):
            return self._header[offset : offset + size]
        data = self._samples.read(offset - len(self._header), size)
        return bytes(size) if data == b"" else data  # the transcript's length is rounded


class Spool:
    """Samples that can be found only by decoding from the start, kept as far as that has got."""

    def __init__(self, blocks: Iterator[Any], file: BinaryIO) -> None:
        self.num_bytes = 0
        self._blocks = blocks
        self._file = file

    def read(self, offset: int, size: int) -> bytes | None:
        limit = self.num_bytes + _STEP_BYTES
        self._file.seek(self.num_bytes)
        while self.num_bytes <= offset and (block := next(self._blocks, None)) is not None:
            self.num_bytes += self._file.write(as_pcm(block))
            if self.num_bytes >= limit:
                return None
        self._file.seek(offset)
        return self._file.read(size)
