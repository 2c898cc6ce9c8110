"""The sizes that headers promise. A cut file has less, and an unfinished or joined one has more."""

import re
import struct
from contextlib import suppress

from speechmill_worker.audio.decode.part import Part

_HEAD_BYTES = 4096
ASF = bytes.fromhex("3026b275")
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
MATROSKA = bytes.fromhex("1a45dfa3")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
# What writers that cannot seek back put in the place of a size.
_UNKNOWN_SIZES = (
    range(0x7F000000, 0x7F000100),
    range(0x7FF00000, 0x80000100),
    range(0xFFF00000, (1 << 32) + 4096),
)
_MAX_WAV_CHUNKS = 64
_MAX_WAV_TRAILER_BYTES = 4096


def promised_bytes(part: Part) -> int | None:
    """The size of the whole file, if its header gives one."""
    with suppress(struct.error, ValueError, IndexError, OverflowError):  # a broken header
        size = _promised_bytes(part.read(0, _HEAD_BYTES))
        if 0 < size < 1 << 48 and not any(size in sizes for sizes in _UNKNOWN_SIZES):
            return size
    return None


def _promised_bytes(head: bytes) -> int:
    def number(layout: str, offset: int) -> int:
        return int(struct.unpack_from(layout, head, offset)[0])

    kind = head[:4]
    if kind in (b"RIFF", b"FORM"):
        size = number("<I" if kind == b"RIFF" else ">I", 4)
        return 8 + size + size % 2
    if kind in (b"RF64", b"BW64"):
        return 8 + number("<Q", 20)
    if kind == b"riff":  # Wave64
        return number("<Q", 16)
    if kind == b".snd":
        return number(">I", 4) + number(">I", 8)
    if kind == b"caff":
        offset = 8
        while head[offset : offset + 4] != b"data":
            offset += 12 + number(">Q", offset + 4)
        return offset + 12 + number(">Q", offset + 4)
    if kind == b"FLV\x01":
        return number(">d", head.index(b"\x08filesize\0") + 10)
    if kind == ASF:
        offset = head.index(_ASF_PROPERTIES)
        is_broadcast = number("<I", offset + 88) & 1
        return 0 if is_broadcast else number("<Q", offset + 40)
    if kind == MATROSKA:
        offset = head.index(_MATROSKA_SEGMENT) + 4
        width = 9 - head[offset].bit_length()
        unknown = (1 << 7 * width) - 1
        size = int.from_bytes(head[offset : offset + width], "big") & unknown
        return 0 if size == unknown else offset + width + size
    if kind == b"NIST" and b"shorten" not in head:
        fields = dict(re.findall(rb"(\w+) -i (\d+)", head))
        count, width = (int(fields.get(name, 0)) for name in (b"sample_count", b"sample_n_bytes"))
        return int(head[8:16]) + count * width * int(fields.get(b"channel_count", 1))
    return 0


def wav_channels(part: Part) -> int:
    """0 if it is no WAV."""
    head = part.read(0, _HEAD_BYTES)
    if head[8:12] != b"WAVE" or (offset := head.find(b"fmt ")) < 0:
        return 0
    return int.from_bytes(
        head[offset + 10 : offset + 12], "big" if head[:4] == b"RIFX" else "little"
    )


def wav_promised_share(part: Part) -> float:
    """The size that the data chunk claims over the size that it has, if that is more than 1."""
    if not (chunk := _wav_data_chunk(part)):
        return 1.0
    offset, size = chunk
    return max(1.0, size / (part.size - offset))


def wav_holds_more(part: Part) -> bool:
    """Whether sound goes on after the size that the data chunk claims, as when a recorder died."""
    if not (chunk := _wav_data_chunk(part)):
        return False
    end = sum(chunk)
    left = part.size - end
    if left <= _MAX_WAV_TRAILER_BYTES:
        return False
    after = part.read(end, 9)
    if chunk[1] % 2:
        after = after.removeprefix(b"\0")  # an odd size is padded
    name, size = struct.unpack("<4sI", after[:8])
    is_chunk = re.fullmatch(rb"[\w ]{4}", name) and name != b"RIFF" and size <= left
    return not (is_chunk or name.startswith(b"ID3"))


def _wav_data_chunk(part: Part) -> tuple[int, int] | None:
    """Where the samples begin, and how many bytes of them the header claims."""
    header = part.read(0, 36)
    if header[:4] not in (b"RIFF", b"RIFX", b"RF64", b"BW64") or header[8:12] != b"WAVE":
        return None
    offset, layout = 12, ">4sI" if header.startswith(b"RIFX") else "<4sI"
    for _ in range(_MAX_WAV_CHUNKS):
        if offset + 8 >= part.size:
            break
        name, size = struct.unpack(layout, part.read(offset, 8))
        offset += 8
        if name == b"data" and header[12:16] == b"ds64":
            size = int.from_bytes(header[28:], "little")
            return (offset, size) if size < 1 << 48 else None
        if name == b"data":
            return None if any(size in sizes for sizes in _UNKNOWN_SIZES) else (offset, size)
        offset += size + size % 2
    return None
