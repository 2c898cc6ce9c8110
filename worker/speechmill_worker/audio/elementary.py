"""Bare streams of frames (MP3, ADTS, AC-3, DTS). They carry no times, so bytes measure a loss."""

import re
from collections.abc import Iterator
from typing import Any

import av

from speechmill_worker.audio.part import Reader

BARE_FORMATS = ("aac", "ac3", "dts", "eac3", "loas", "mp3")

_ID3 = re.compile(rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}", re.DOTALL)
_TAG = re.compile(_ID3.pattern + rb"|APETAGEX.{16}|TAG[\0 -\xff]{125}", re.DOTALL)
_ADTS = re.compile(rb"\xff[\xf0\xf1\xf8\xf9].{5}", re.DOTALL)
_MAX_ADTS_BYTES = 1 << 13
_READ_BYTES = 1 << 16


def id3_bytes(data: bytes) -> int:
    """The size of the ID3v2 tag that the data begins with, or 0."""
    if not _ID3.match(data):
        return 0
    return 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(data[6:10])))


def tag_bytes(data: bytes) -> int:
    """The size of the tags that begin in the data. Joined files have them in the middle."""
    total = offset = 0
    while found := _TAG.search(data, offset):
        tag = found[0]
        if tag.startswith(b"APE"):
            is_header = tag[23] & 0x20
            size = 32 + int.from_bytes(tag[12:16], "little") if is_header else 32
        else:
            size = id3_bytes(tag) or len(tag)
        total, offset = total + size, found.start() + size
    return total


def adts_packets(reader: Reader) -> Iterator["av.Packet[Any]"]:
    """Every byte but the tags'. FFmpeg's own reader passes over damage without a sign."""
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
        yield av.Packet(data[offset : offset + size])
        offset += size


def _adts_bytes(data: bytes, offset: int, *, is_trusted: bool) -> int:
    """The size of the frame at the offset, or 0. In noise, only the next header proves one."""
    if not _ADTS.match(data, offset):
        return 0
    size = int.from_bytes(data[offset + 3 : offset + 6], "big") >> 5 & 0x1FFF
    end = offset + size
    is_proven = is_trusted or end == len(data) or data[end : end + 3] == data[offset : offset + 3]
    return size if size > 7 and is_proven else 0
