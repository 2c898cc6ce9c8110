"""Tell the tags around a stream, which may hold pictures, from the bytes that may hold sound."""

import re
from collections.abc import Iterator

from speechmill_worker.audio.decode.part import Part

_ID3 = re.compile(rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}", re.DOTALL)
_TAG = re.compile(_ID3.pattern + rb"|APETAGEX.{16}|TAG[\0 -\xff]{125}", re.DOTALL)
_MAX_MARK_BYTES = 128
_MAX_OLD_LYRICS_BYTES = 5120


def id3_bytes(data: bytes) -> int:
    """The size of the ID3v2 tag that the data begins with, or 0."""
    if not _ID3.match(data):
        return 0
    return 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(data[6:10])))


def tag_bytes(data: bytes) -> int:
    """The size of the tags that begin in the data. Joined files have them in the middle."""
    total = offset = 0
    while found := _TAG.search(data, offset):
        size = _size(found[0])
        total, offset = total + size, found.start() + size
    return total


def untagged(part: Part, offset: int = 0) -> Iterator[range]:
    """The stretches between tags, from the offset on."""
    while size := _closing_bytes(part):
        part = part.cut(0, part.size - size)
    while offset < part.size:
        found = part.search(_TAG, offset)
        yield range(offset, part.size if found is None else found)
        if found is None:
            return
        offset = found + _size(part.read(found, _MAX_MARK_BYTES))


def _size(tag: bytes) -> int:
    if tag.startswith(b"APE"):
        is_header = tag[23] & 0x20
        return 32 + int.from_bytes(tag[12:16], "little") if is_header else 32
    return id3_bytes(tag) or len(tag)


def _closing_bytes(part: Part) -> int:
    """The size of the tag that the part ends with, or 0. Some give their size only there."""
    tail = part.read(part.size - _MAX_MARK_BYTES, _MAX_MARK_BYTES)
    if (footer := tail[-32:]).startswith(b"APETAGEX"):
        has_header = footer[23] & 0x80
        return int.from_bytes(footer[12:16], "little") + (32 if has_header else 0)
    if tail.endswith(b"LYRICS200") and tail[-15:-9].isdigit():
        return int(tail[-15:-9]) + 15
    if tail.endswith(b"LYRICSEND"):
        found = part.find(b"LYRICSBEGIN", max(0, part.size - _MAX_OLD_LYRICS_BYTES))
        return 0 if found is None else part.size - found
    return len(tail) if tail.startswith(b"TAG") else 0
