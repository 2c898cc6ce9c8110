"""The ends of a FLAC stream. FFmpeg passes off the bytes beside a frame as part of it."""

import re
from functools import reduce

from speechmill_worker.audio.decode.part import Part
from speechmill_worker.audio.decode.tags import id3_bytes

BEGINNING = b"fLaC\0\0\0\x22"
_LATER_FRAME = re.compile(rb"\xff[\xf8\xf9]..[^\0]", re.DOTALL)
_MAX_FRAME_BYTES = 1 << 18
_MAX_BLOCKS = 1000
_CRC = [
    reduce(lambda crc, _: (crc << 1 ^ (0x8005 if crc & 0x8000 else 0)) & 0xFFFF, range(8), n << 8)
    for n in range(256)
]


def is_excerpt(part: Part) -> bool:
    """Whether it was copied out of a longer stream, whose frame numbers it keeps."""
    offset = id3_bytes(part.read(0, 10)) + 4
    for _ in range(_MAX_BLOCKS):
        head = part.read(offset, 4)
        offset += 4 + int.from_bytes(head[1:], "big")
        if head[:1] >= b"\x80":  # the last block of metadata
            break
    return bool(_LATER_FRAME.match(part.read(offset, 5)))


def frame_end(part: Part, packet: range) -> int:
    """Where the checksum of the packet's frame comes out right."""
    crc, ends = 0, []
    data = part.read(packet.start, min(len(packet), _MAX_FRAME_BYTES))
    for end, byte in enumerate(data, packet.start + 1):
        if not (crc := (crc << 8 & 0xFFFF) ^ _CRC[crc >> 8 ^ byte]):
            ends.append(end)
    return ends[0] if ends and ends[-1] < packet.stop else packet.stop
