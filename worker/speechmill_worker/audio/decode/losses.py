"""Sound lost before a file's first good packet or after its last. No jump in the times shows it."""

import re
from collections.abc import Iterator
from itertools import chain, dropwhile

import av
import numpy as np

from speechmill_worker.audio.decode.boundaries import OGG_PAGE, ogg_page_end
from speechmill_worker.audio.decode.container import (
    BARE_FORMATS,
    BROADCAST_FORMATS,
    format_name,
    stated_seconds,
)
from speechmill_worker.audio.decode.headers import promised_bytes, wav_promised_share
from speechmill_worker.audio.decode.part import Part
from speechmill_worker.audio.decode.tags import id3_bytes, untagged
from speechmill_worker.audio.decode.track import MIN_MISSING_SECONDS, Hole, Piece, Track

_MIN_LOST_BYTES = 2048  # a stream that was cut out of a longer one has part of a frame at each end
_MAX_TAG_PADDING_BYTES = 1 << 14
_MIN_OGG_BYTES_PER_SECOND = 100
_MEASURED_SECONDS = 10
_BLOCK_BYTES = 1 << 18
_FIRST_MP3_FRAME = re.compile(rb"Xing|Info|VBRI")
_LATER_FLAC_FRAME = re.compile(rb"\xff[\xf8\xf9]..[^\0]", re.DOTALL)
_MAX_FLAC_BLOCKS = 1000
_FORMATS_WITH_LENGTH = ("aiff", "ape", "flac", "mov", "mxf", "tta", "wv")
_MAX_SWALLOWED_BYTES = 8192  # a bare stream's last packets may take in the start of a tag
_MAX_PADDING_BYTES = 1 << 16
_MAX_OGG_PAGE_BYTES = 27 + 255 * 256
_MAX_OGG_TRAILER_BYTES = 4096
_OGG_LAST_PAGE_FLAG = 4


def with_lost_beginning(track: Track) -> tuple[Iterator[Piece], float]:
    """The track's pieces, after a hole if its beginning is lost, and the origin of their times."""
    part, container = track.part, track.container
    name, origin = format_name(container), (container.start_time or 0) / av.time_base
    pieces = track.pieces()
    if name not in (*BARE_FORMATS, "flac", "ogg") or not (held := _take(pieces, 0)):
        return pieces, origin
    first = held[-1][0] or 0
    lost: float | None = None
    if name == "flac":
        if 0 < first < (stated_seconds(container) or 0) and not _is_flac_excerpt(part):
            lost, origin = first, 0
    elif name == "ogg":
        if (count := track.start - _unbroken_ogg_bytes(part, track.start)) > 0:
            # A recording of a live stream has a clock that began long before it.
            if MIN_MISSING_SECONDS < first <= count / _MIN_OGG_BYTES_PER_SECOND:
                lost, origin = first, 0
            elif count > _MIN_LOST_BYTES:
                lost = 0
    elif (count := _bytes_before_frames(part, track.start)) > _MIN_LOST_BYTES:
        held += _take(pieces, _MEASURED_SECONDS)
        seconds = count * sum(piece[1] for piece in held) / max(1, track.end - track.start)
        lost = seconds if seconds > MIN_MISSING_SECONDS else None
    if lost is not None:
        held = [(None, lost, Hole.DAMAGE), *dropwhile(lambda p: isinstance(p[2], Hole), held)]
    return chain(held, pieces), origin


def _take(pieces: Iterator[Piece], seconds: float) -> list[Piece]:
    """The next pieces, up to the frame that makes them longer than this."""
    held = []
    for piece in pieces:
        held.append(piece)
        seconds -= piece[1]
        if seconds < 0 and not isinstance(piece[2], Hole):
            break
    return held


def _bytes_before_frames(part: Part, offset: int) -> int:
    if _FIRST_MP3_FRAME.search(part.read(max(0, offset - _MIN_LOST_BYTES), _MIN_LOST_BYTES)):
        return 0
    count = 0
    for span in untagged(part.cut(0, offset)):
        head = part.read(span.start, min(len(span), _MAX_TAG_PADDING_BYTES))
        zeros = len(head) - len(head.lstrip(b"\0"))
        is_padding = span.start and len(span) - zeros <= _MIN_LOST_BYTES  # after a tag
        count += len(span) - (zeros if is_padding else 0)
    return count


def _is_flac_excerpt(part: Part) -> bool:
    """Whether it was copied out of a longer stream, whose frame numbers it keeps."""
    offset = id3_bytes(part.read(0, 10)) + 4
    for _ in range(_MAX_FLAC_BLOCKS):
        head = part.read(offset, 4)
        offset += 4 + int.from_bytes(head[1:], "big")
        if head[:1] >= b"\x80":  # the last block of metadata
            break
    return bool(_LATER_FLAC_FRAME.match(part.read(offset, 5)))


def _unbroken_ogg_bytes(part: Part, limit: int) -> int:
    """How far one page follows another from the start, looking no further than the limit."""
    offset = 0
    while offset < limit and part.read(offset, len(OGG_PAGE)) == OGG_PAGE:
        offset = ogg_page_end(part, offset)
    return offset


def declared_seconds(track: Track) -> float | None:
    """The length that the header really promises, as opposed to FFmpeg's guess or correction."""
    part, container = track.part, track.container
    name = format_name(container)
    seconds = stated_seconds(container, track.number)
    if seconds is None:
        return None
    if name == "wav":
        return seconds * wav_promised_share(part)  # FFmpeg reports what is there
    if name == "mp3":
        return seconds if _has_frame_count(part) else None
    if name == "matroska":
        if len(container.streams) > 1:  # the length may be the picture's
            tags = container.streams.audio[track.number].metadata
            seconds = _tagged_seconds(tags.get("DURATION", ""))
        # Most writers give the time of the end, and the clock need not start at 0.
        start = max(0, container.start_time or 0) / av.time_base
        return seconds - start if seconds and seconds > start else None
    return seconds if name in _FORMATS_WITH_LENGTH else None


def _tagged_seconds(clock: str) -> float | None:
    try:
        hours, minutes, seconds = map(float, clock.split(":"))
    except ValueError:
        return None
    return hours * 3600 + minutes * 60 + seconds


def _has_frame_count(part: Part) -> bool:
    """FFmpeg drops the count for a guess when the file is a sixteenth larger than it says."""
    start = id3_bytes(part.read(0, 10))
    frame = part.read(start, 80)
    if not (found := _FIRST_MP3_FRAME.search(frame[:64])):
        return False
    fields = frame[found.end() :].ljust(12, b"\0")
    if found[0] == b"VBRI":
        return True
    has_count, has_size = fields[3] & 1, fields[3] & 2
    size = int.from_bytes(fields[8:12], "big") if has_size else 0
    return bool(has_count) and (not size or part.size - start <= size + size // 16)


def seconds_by_size(part: Part, decoded_seconds: float) -> float | None:
    """The length of a cut file whose header gives its size alone."""
    size = promised_bytes(part) or 0
    return decoded_seconds * size / part.size if size > part.size else None


def breaks_off(part: Part, name: str) -> bool:
    """Whether a file that promises nothing is plainly unfinished."""
    if name == "ogg":
        return _ogg_breaks_off(part)
    if name not in (*BARE_FORMATS, *BROADCAST_FORMATS, "flv", "matroska"):
        return False
    if name == "matroska" and promised_bytes(part):
        return False
    # A download reserves the whole size first.
    tail = part.read(part.size - _MAX_PADDING_BYTES, _MAX_PADDING_BYTES)
    return tail.count(0) == _MAX_PADDING_BYTES


def _ogg_breaks_off(part: Part) -> bool:
    """A recording of a live stream has no closing page, so only a broken page counts."""
    tail = part.cut(max(0, part.size - 2 * _MAX_OGG_PAGE_BYTES))
    data = tail.read(0, tail.size)
    offset = data.rfind(OGG_PAGE)
    if offset < 0:
        return not any(data[-_MAX_OGG_TRAILER_BYTES:])  # or else it may be a tag with a picture
    left = tail.size - ogg_page_end(tail, offset)
    return left < 0 or (
        left > _MAX_OGG_TRAILER_BYTES and not data[offset + 5] & _OGG_LAST_PAGE_FLAG
    )


def unread_seconds(part: Part, name: str, end: int, decoded_seconds: float) -> float | None:
    """How much sound lies unread after `end`, or 0 if that cannot be told.

    None if only tags, padding or a scrap follow.
    """
    is_bare = name in BARE_FORMATS
    count = 0
    for span in untagged(part, max(1, end - _MAX_SWALLOWED_BYTES) if is_bare else end):
        for start in range(max(end, span.start), span.stop, _BLOCK_BYTES):
            block = np.frombuffer(part.read(start, min(_BLOCK_BYTES, span.stop - start)), np.uint8)
            count += len(block) - int(np.bincount(block, minlength=1).max())  # padding is one byte
    if count <= _MIN_LOST_BYTES:
        return None
    seconds = count * decoded_seconds / max(1, end)
    if is_bare:
        return seconds
    # Cameras add data of their own after a container's end, and it need not be at its bit rate.
    return 0 if seconds > MIN_MISSING_SECONDS else None
