"""Bare streams of frames (MP3, ADTS, AC-3, DTS). They carry no times, so bytes measure a loss."""

import re
from collections.abc import Iterator
from typing import Any

import av

from speechmill_worker.audio.decode.part import Reader
from speechmill_worker.audio.decode.tags import id3_bytes

BARE_FORMATS = ("aac", "ac3", "dts", "eac3", "loas", "mp3")

_ADTS = re.compile(rb"\xff[\xf0\xf1\xf8\xf9].{5}", re.DOTALL)
_MAX_ADTS_BYTES = 1 << 13
_READ_BYTES = 1 << 16


def adts_packets(reader: Reader) -> Iterator[tuple[int, "av.Packet[Any]"]]:
    """Every byte but the tags', by offset. FFmpeg's own reader passes over damage silently."""
    reader.seek(0, 0)
    data, offset, is_in_step = b"", 0, False
    while True:
        if len(data) - offset < 2 * _MAX_ADTS_BYTES:
            data, offset = data[offset:] + reader.read(_READ_BYTES), 0
            if not data:
                return
        if size := _adts_bytes(data, offset, is_trusted=is_in_step):
            is_in_step = True
        elif size := id3_bytes(data[offset : offset + 10]):
            reader.seek(offset + size - len(data), 1)
            data, offset = b"", 0
            continue
        else:
            limit = min(len(data), offset + _MAX_ADTS_BYTES)
            starts = (i for i in range(offset + 1, limit) if data[i] == 0xFF)
            end = next((i for i in starts if _adts_bytes(data, i, is_trusted=False)), limit)
            size, is_in_step = end - offset, False
        yield reader.tell() - len(data) + offset, av.Packet(data[offset : offset + size])
        offset += size


def _adts_bytes(data: bytes, offset: int, *, is_trusted: bool) -> int:
    """The size of the frame at the offset, or 0. In noise, only the next header proves one."""
    if not _ADTS.match(data, offset):
        return 0
    size = int.from_bytes(data[offset + 3 : offset + 6], "big") >> 5 & 0x1FFF
    end = offset + size
    is_proven = is_trusted or end == len(data) or data[end : end + 3] == data[offset : offset + 3]
    return size if size > 7 and is_proven else 0
