"""What an Ogg file's pages say: where a chain's next link begins, and whether the end is cut."""

import re

from speechmill_worker.audio.decode.part import Part

_PAGE = b"OggS\0"
_FIRST_PAGE = _PAGE + b"\x02"
_HEADER_BYTES = 27
_MAX_PAGE_BYTES = _HEADER_BYTES + 255 * 256
_MAX_TRAILER_BYTES = 4096
_LAST_PAGE_FLAG = 4


def next_link(part: Part) -> int | None:
    """FFmpeg follows a chain only while the codec and its settings stay the same."""
    offset = 0
    while part.read(offset, len(_FIRST_PAGE)) == _FIRST_PAGE:  # one for each stream
        offset = _page_end(part, offset)
    return part.find(_FIRST_PAGE, max(offset, 1))


def unbroken_bytes(part: Part, limit: int) -> int:
    """How far one page follows another from the start, looking no further than the limit."""
    offset = 0
    while offset < limit and part.read(offset, len(_PAGE)) == _PAGE:
        offset = _page_end(part, offset)
    return offset


def end(part: Part) -> int:
    return _page_end(part, part.search_back(re.compile(_PAGE), part.size)[0])


def is_cut(part: Part) -> bool:
    """A recording of a live stream has no closing page, so only a broken page counts."""
    tail = part.cut(max(0, part.size - 2 * _MAX_PAGE_BYTES))
    data = tail.read(0, tail.size)
    offset = data.rfind(_PAGE)
    if offset < 0:
        return not any(data[-_MAX_TRAILER_BYTES:])  # or else it may be a tag with a picture
    left = tail.size - _page_end(tail, offset)
    return left < 0 or (left > _MAX_TRAILER_BYTES and not data[offset + 5] & _LAST_PAGE_FLAG)


def _page_end(part: Part, offset: int) -> int:
    count = sum(part.read(offset + _HEADER_BYTES - 1, 1))
    return offset + _HEADER_BYTES + count + sum(part.read(offset + _HEADER_BYTES, count))
