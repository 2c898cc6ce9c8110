"""Walk an MP4's outer boxes: to where another file begins, and past broken fragments."""

import re
import struct
from dataclasses import replace

from speechmill_worker.audio.decode.part import Part

_FRAGMENT = b"\0\0\0\x10mfhd"  # the first box inside a moof
_MAX_PATCHES = 1000


def first_file(part: Part) -> Part:
    """FFmpeg stops at a broken fragment, so it is shown padding from there to the next good one."""
    offset, patches = _walk(part)
    is_joined = offset and part.read(offset + 4, 4) == b"ftyp"
    return replace(part.cut(0, offset) if is_joined else part, patches=patches)


def end(part: Part) -> int:
    """Where the boxes stop. One that is cut, or has no size, runs to the end of the file."""
    offset, _ = _walk(part)
    return part.size if re.fullmatch(rb"[a-z ]{4}", part.read(offset + 4, 4)) else offset


def _walk(part: Part) -> tuple[int, dict[int, bytes]]:
    patches: dict[int, bytes] = {}
    offset, last_name, last_offset, is_fragmented = 0, b"", 0, False
    while offset + 16 <= part.size:
        size, name, long_size = struct.unpack(">I4sQ", part.read(offset, 16).ljust(16, b"\0"))
        size = long_size if size == 1 else size
        if name == b"ftyp" and offset:
            break
        is_fragmented |= name == b"moof"
        if 8 <= size <= part.size - offset and re.fullmatch(rb"[\w ]{4}", name):
            last_name, last_offset = name, offset
            offset += size
            continue
        found = part.find(_FRAGMENT, offset + 16) if is_fragmented else None
        if found is None or found - last_offset >= 1 << 32 or len(patches) >= _MAX_PATCHES:
            break
        start = last_offset if last_name == b"moof" else offset  # the damage may begin inside it
        offset, last_name = found - 8, b"free"
        patches[start] = struct.pack(">I4s", offset - start, b"free")
    return offset, patches
