"""Where a file ends, and whether another begins there, as in a chained Ogg or the output of `cat`.

A file of another format is looked for only at the very end of the one before, or after its tags.
Whatever else lies there is left unread, and `losses` reports it.
"""

import re
import struct
from dataclasses import replace
from functools import reduce
from itertools import islice

import av

from speechmill.errors import JobError
from speechmill_worker.audio.decode.container import (
    BARE_FORMATS,
    BROADCAST_FORMATS,
    format_name,
    open_part,
)
from speechmill_worker.audio.decode.headers import ASF, MATROSKA, promised_bytes
from speechmill_worker.audio.decode.part import Part
from speechmill_worker.audio.decode.tags import id3_bytes, untagged

# Each is too long to turn up by chance, so wherever it comes again, another file begins.
_UNIQUE_HEADERS = (
    re.compile(rb"fLaC[\0\x80]\0\0\x22"),
    re.compile(rb"FLV\x01.\0\0\0\x09\0{4}", re.DOTALL),
    re.compile(rb"TTA1\x01\0.\0[\x08\x10\x18]\0", re.DOTALL),
    re.compile(rb"wvpk.{12}\0{4}.{5}[\x08-\x0f\x18-\x1f]", re.DOTALL),  # first block of sample 0
)
FILE_HEADER = re.compile(
    rb"RIFF....(WAVE|AVI )|RF64|riff|FORM....AIF|\.snd|caff|NIST_1A|OggS\0\x02|....ftyp|#!AMR|"
    + b"|".join([re.escape(ASF), re.escape(MATROSKA), *(h.pattern for h in _UNIQUE_HEADERS)]),
    re.DOTALL,
)
_HEADER_BYTES = 32
# MPEG audio or ADTS, AC-3, MPEG-TS or M2TS, MPEG-PS. Noise often begins like these too.
_FRAME_HEADER = re.compile(rb"\xff[\xe0-\xff]|\x0b\x77|(....)?G|\0\0\x01\xba", re.DOTALL)
_PROOF_PACKETS = 8

_CHUNK_NAME = re.compile(rb"[\w ]{4}")
_MAX_CHUNKS = 4096
_MAX_FLAC_FRAME_BYTES = 1 << 18
_FLAC_CRC = [
    reduce(lambda crc, _: (crc << 1 ^ (0x8005 if crc & 0x8000 else 0)) & 0xFFFF, range(8), n << 8)
    for n in range(256)
]
OGG_PAGE = b"OggS\0"
_OGG_FIRST_PAGE = OGG_PAGE + b"\x02"
_OGG_HEADER_BYTES = 27
_MP4_FRAGMENT = b"\0\0\0\x10mfhd"  # the first box inside a moof
_MAX_MP4_PATCHES = 1000
_MATROSKA_CLUSTER = bytes.fromhex("1f43b675")
# What a cluster holds, and what may stand beside one.
_MATROSKA_ELEMENT = re.compile(
    rb"[\xa0\xa3\xa7\xab\xbf\xe7\xec]|\x58\x54|\x1f\x43\xb6\x75|\x1c\x53\xbb\x6b|\x12\x54\xc3\x67|"
    rb"\x11\x4d\x9b\x74|\x10\x43\xa7\x70|\x19\x41\xa4\x69|\x15\x49\xa9\x66|\x16\x54\xae\x6b"
)
_TS_PACKETS = re.compile(rb"(?:G.{187}){6}|(?:G.{191}){6}|(?:G.{203}){6}", re.DOTALL)


def first_file(part: Part) -> Part:
    """The part up to the first join that FFmpeg must not read across. Others show after reading."""
    start = id3_bytes(part.read(0, 10))
    for header in _UNIQUE_HEADERS:
        if header.match(part.read(start, _HEADER_BYTES)):
            part = part.cut(0, part.search(header, start + 1))
    head = part.read(0, 8)
    if head.startswith(b"OggS"):
        link = part.cut(0, _next_ogg_link(part))
        return link.cut(0, next_file(link, _ogg_end(link)))
    if head.endswith(b"ftyp"):
        end, patches = _walk_mp4(part)
        is_joined = end and part.read(end + 4, 4) == b"ftyp"
        return replace(part.cut(0, end) if is_joined else part, patches=patches)
    if size := promised_bytes(part):
        return part.cut(0, next_file(part, _after_chunks(part, size)))
    return part


def file_end(part: Part, name: str, last_packet: range) -> int:
    """How far the part is in the named format, given where its last good packet lies."""
    if size := promised_bytes(part):
        return _after_chunks(part, max(size, last_packet.stop))
    if name == "flac" and last_packet:
        return _flac_frame_end(part, last_packet)
    if name == "ogg":
        return _ogg_end(part)
    if name == "mov":
        end, _ = _walk_mp4(part)
        is_open_box = re.fullmatch(rb"[a-z ]{4}", part.read(end + 4, 4))  # cut, or without a size
        return part.size if is_open_box else max(end, last_packet.stop)
    if name == "matroska":
        return _matroska_end(part, last_packet.stop)
    if name == "mpegts":
        return _ts_end(part)
    ends_with_packet = name in (*BARE_FORMATS, "tta", "wv")
    return last_packet.stop if ends_with_packet and last_packet.stop else part.size


def next_file(part: Part, end: int) -> int | None:
    """The offset of the file that begins at `end`, or after the tags there."""
    if FILE_HEADER.match(part.read(end, _HEADER_BYTES)):
        return end
    if (span := next(filter(None, untagged(part, end)), None)) is None:
        return None
    head = part.read(span.start, _HEADER_BYTES)
    if FILE_HEADER.match(head) or (_FRAME_HEADER.match(head) and _is_stream(part.cut(span.start))):
        return span.start
    return None


def _is_stream(part: Part) -> bool:
    """Without a header, only a run of like frames tells a stream from noise."""
    try:
        with open_part(part) as container:
            if format_name(container) not in (*BARE_FORMATS, *BROADCAST_FORMATS):
                return False
            stream = container.streams.audio[0]
            packets = container.demux(stream) if stream.codec_context else iter(())
            # The first may be a scrap of the file before.
            frames = [f for p in islice(packets, 1, 1 + _PROOF_PACKETS) for f in p.decode()]
    except (JobError, av.FFmpegError, IndexError):
        return False
    kinds = {(frame.sample_rate, frame.layout.name) for frame in frames}
    return len(frames) >= _PROOF_PACKETS - 1 and len(kinds) == 1


def _after_chunks(part: Part, offset: int) -> int:
    """Programs add chunks without correcting the size in the header, and a long AVI has several."""
    is_big_endian = part.read(0, 4) == b"FORM"
    for _ in range(_MAX_CHUNKS):
        head = part.read(offset, _HEADER_BYTES)
        size = int.from_bytes(head[4:8], "big" if is_big_endian else "little")
        if FILE_HEADER.match(head) or not _CHUNK_NAME.match(head) or offset + 8 + size > part.size:
            break
        offset += 8 + size + size % 2
    return offset


def _flac_frame_end(part: Part, packet: range) -> int:
    """FFmpeg passes off what follows a frame as part of it, so the checksum has to tell."""
    crc, ends = 0, []
    data = part.read(packet.start, min(len(packet), _MAX_FLAC_FRAME_BYTES))
    for end, byte in enumerate(data, packet.start + 1):
        if not (crc := (crc << 8 & 0xFFFF) ^ _FLAC_CRC[crc >> 8 ^ byte]):
            ends.append(end)
    return ends[0] if ends and ends[-1] < packet.stop else packet.stop


def ogg_page_end(part: Part, offset: int) -> int:
    table = offset + _OGG_HEADER_BYTES
    num_segments = sum(part.read(table - 1, 1))
    return table + num_segments + sum(part.read(table, num_segments))


def _ogg_end(part: Part) -> int:
    return ogg_page_end(part, part.search_back(re.compile(OGG_PAGE), part.size)[0])


def _next_ogg_link(part: Part) -> int | None:
    """FFmpeg follows a chain only while the codec and its settings stay the same."""
    offset = 0
    while part.read(offset, len(_OGG_FIRST_PAGE)) == _OGG_FIRST_PAGE:  # one for each stream
        offset = ogg_page_end(part, offset)
    return part.find(_OGG_FIRST_PAGE, max(offset, 1))


def _walk_mp4(part: Part) -> tuple[int, dict[int, bytes]]:
    """Where the outer boxes stop, and patches for `Part`.

    FFmpeg stops at a broken fragment, so a patch shows it padding from there to the next good one.
    """
    patches: dict[int, bytes] = {}
    offset, last_name, last_offset, is_fragmented = 0, b"", 0, False
    while offset + 16 <= part.size:
        size, name, long_size = struct.unpack(">I4sQ", part.read(offset, 16).ljust(16, b"\0"))
        size = long_size if size == 1 else size
        if name == b"ftyp" and offset:
            break
        is_fragmented |= name == b"moof"
        if 8 <= size <= part.size - offset and _CHUNK_NAME.match(name):
            last_name, last_offset = name, offset
            offset += size
            continue
        found = part.find(_MP4_FRAGMENT, offset + 16) if is_fragmented else None
        if found is None or found - last_offset >= 1 << 32 or len(patches) >= _MAX_MP4_PATCHES:
            break
        start = last_offset if last_name == b"moof" else offset  # the damage may begin inside it
        offset, last_name = found - 8, b"free"
        patches[start] = struct.pack(">I4s", offset - start, b"free")
    return offset, patches


def _matroska_end(part: Part, decoded_bytes: int) -> int:
    """A live recording states no size, and its picture or index may go on after the last sound."""
    offset, _ = part.search_back(re.compile(re.escape(_MATROSKA_CLUSTER)), decoded_bytes)
    if not offset:
        return part.size
    while found := _MATROSKA_ELEMENT.match(head := part.read(offset, 12).ljust(12, b"\0")):
        width = 9 - head[found.end()].bit_length()
        size = int.from_bytes(head[found.end() :][:width], "big") & (1 << 7 * width) - 1
        after = offset + found.end() + width + (0 if found[0] == _MATROSKA_CLUSTER else size)
        if width > 8 or after > part.size:
            break
        offset = after
    return max(offset, decoded_bytes)


def _ts_end(part: Part) -> int:
    start, end = part.search_back(_TS_PACKETS, part.size)
    packet_bytes = (end - start) // 6
    while end and part.read(end, 1) == b"G":
        end += packet_bytes
    return end or part.size
