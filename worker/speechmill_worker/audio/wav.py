"""Whether a WAV's header is right about its size. A recorder that dies leaves it wrong."""

import os
import re
import struct

_MAX_CHUNKS = 64
_UNKNOWN_SIZES = range(0x7FF00000, 0x80000100), range(0xFFF00000, 1 << 32)  # streaming writers'
_MAX_TRAILER_BYTES = 4096


def promised_share(descriptor: int) -> float:
    """The size that the data chunk claims over the size that it has, if that is more than 1."""
    if not (chunk := _data_chunk(descriptor)):
        return 1.0
    offset, size = chunk
    return max(1.0, size / (os.fstat(descriptor).st_size - offset))


def holds_more(descriptor: int) -> bool:
    """Whether sound goes on after the size that the data chunk claims."""
    if not (chunk := _data_chunk(descriptor)):
        return False
    end = sum(chunk)
    left = os.fstat(descriptor).st_size - end
    if left <= _MAX_TRAILER_BYTES:
        return False
    after = os.pread(descriptor, 9, end).removeprefix(b"\0")  # an odd size is padded
    name, size = struct.unpack("<4sI", after[:8])
    is_chunk = re.fullmatch(rb"[\w ]{4}", name) and name != b"RIFF" and size <= left
    return not (is_chunk or name.startswith(b"ID3"))


def _data_chunk(descriptor: int) -> tuple[int, int] | None:
    """Where the samples begin, and how many bytes of them the header claims."""
    header = os.pread(descriptor, 12, 0)
    if header[:4] + header[8:] != b"RIFFWAVE":
        return None
    offset, file_size = 12, os.fstat(descriptor).st_size
    for _ in range(_MAX_CHUNKS):
        if offset + 8 >= file_size:
            break
        name, size = struct.unpack("<4sI", os.pread(descriptor, 8, offset))
        offset += 8
        if name == b"data":
            return None if any(size in sizes for sizes in _UNKNOWN_SIZES) else (offset, size)
        offset += size + size % 2
    return None
