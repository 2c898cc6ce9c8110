"""Walk an MP4's outer boxes: to where another file begins, and past broken fragments."""

import re
import struct
from dataclasses import replace

from speechmill_worker.audio.part import Part

_FRAGMENT = b"\0\0\0\x10mfhd"  # the first box inside a moof
_MAX_PATCHES = 1000


def first_file(part: Part) -> Part:
    """FFmpeg stops at a broken fragment, so it is shown padding from there to the next good one."""
    patches: dict[int, bytes] = {}
    offset, last_name, last_offset, is_fragmented = 0, b"", 0, False
    while offset + 16 <= part.size:
        size, name, long_size = struct.unpack(">I4sQ", part.read(offset, 16).ljust(16, b"\0"))
        size = long_size if size == 1 else size
        if name == b"ftyp" and offset:
            return replace(part.cut(0, offset), patches=patches)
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
    return replace(part, patches=patches)
