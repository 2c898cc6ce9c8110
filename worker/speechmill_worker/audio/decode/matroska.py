"""Where a Matroska file that states no size, as a live recording does, stops being one."""

import re

from speechmill_worker.audio.decode.part import Part

_CLUSTER = bytes.fromhex("1f43b675")
# What a cluster holds, and what may stand beside one.
_ELEMENT = re.compile(
    rb"[\xa0\xa3\xa7\xab\xbf\xe7\xec]|\x58\x54|\x1f\x43\xb6\x75|\x1c\x53\xbb\x6b|\x12\x54\xc3\x67|"
    rb"\x11\x4d\x9b\x74|\x10\x43\xa7\x70|\x19\x41\xa4\x69|\x15\x49\xa9\x66|\x16\x54\xae\x6b"
)


def end(part: Part, decoded_bytes: int) -> int:
    """The picture or an index may go on after the last sound, so the elements are walked."""
    offset, _ = part.search_back(re.compile(re.escape(_CLUSTER)), decoded_bytes)
    if not offset:
        return part.size
    while found := _ELEMENT.match(head := part.read(offset, 12).ljust(12, b"\0")):
        width = 9 - head[found.end()].bit_length()
        size = int.from_bytes(head[found.end() :][:width], "big") & (1 << 7 * width) - 1
        after = offset + found.end() + width + (0 if found[0] == _CLUSTER else size)
        if width > 8 or after > part.size:
            break
        offset = after
    return max(offset, decoded_bytes)
