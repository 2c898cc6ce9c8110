"""Whether a WAV's header is right about its size. A recorder that dies leaves it wrong."""

import re
import struct

from speechmill_worker.audio.decode.part import Part
from speechmill_worker.audio.decode.sizes import UNKNOWN_SIZES

_MAX_CHUNKS = 64
_MAX_TRAILER_BYTES = 4096


def promised_share(part: Part) -> float:
    """The size that the data chunk claims over the size that it has, if that is more than 1."""
    if not (chunk := _data_chunk(part)):
        return 1.0
    offset, size = chunk
    return max(1.0, size / (part.size - offset))


def holds_more(part: Part) -> bool:
    """Whether sound goes on after the size that the data chunk claims."""
    if not (chunk := _data_chunk(part)):
        return False
    end = sum(chunk)
    left = part.size - end
    if left <= _MAX_TRAILER_BYTES:
        return False
    after = part.read(end, 9)
    if chunk[1] % 2:
        after = after.removeprefix(b"\0")  # an odd size is padded
    name, size = struct.unpack("<4sI", after[:8])
    is_chunk = re.fullmatch(rb"[\w ]{4}", name) and name != b"RIFF" and size <= left
    return not (is_chunk or name.startswith(b"ID3"))


def _data_chunk(part: Part) -> tuple[int, int] | None:
    """Where the samples begin, and how many bytes of them the header claims."""
    header = part.read(0, 36)
    if header[:4] not in (b"RIFF", b"RIFX", b"RF64", b"BW64") or header[8:12] != b"WAVE":
        return None
    offset, layout = 12, ">4sI" if header.startswith(b"RIFX") else "<4sI"
    for _ in range(_MAX_CHUNKS):
        if offset + 8 >= part.size:
            break
        name, size = struct.unpack(layout, part.read(offset, 8))
        offset += 8
        if name == b"data" and header[12:16] == b"ds64":
            size = int.from_bytes(header[28:], "little")
            return (offset, size) if size < 1 << 48 else None
        if name == b"data":
            return None if any(size in sizes for sizes in UNKNOWN_SIZES) else (offset, size)
        offset += size + size % 2
    return None
