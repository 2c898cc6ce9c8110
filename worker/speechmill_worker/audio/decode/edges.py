"""Sound lost before the first good packet or after the last. No jump in the times shows it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile

import av
import numpy as np
from av.container import InputContainer

from speechmill_worker.audio.decode import flac, ogg
from speechmill_worker.audio.decode.container import format_name, stated_seconds
from speechmill_worker.audio.decode.elementary import BARE_FORMATS
from speechmill_worker.audio.decode.frames import MIN_MISSING_SECONDS, Hole, Piece, Track
from speechmill_worker.audio.decode.joins import leftovers
from speechmill_worker.audio.decode.part import Part
from speechmill_worker.audio.decode.tags import untagged

_MIN_LOST_BYTES = 2048  # a stream that was cut out of a longer one has part of a frame at each end
_MAX_TAG_PADDING_BYTES = 1 << 14
_MIN_OGG_BYTES_PER_SECOND = 100
_MEASURED_SECONDS = 10
_BLOCK_BYTES = 1 << 18
_FIRST_MP3_FRAME = re.compile(rb"Xing|Info|VBRI")


def from_start(
    part: Part, container: InputContainer, track: Track
) -> tuple[Iterator[Piece], float]:
    """The track's pieces, after a hole if its beginning is lost, and the origin of their times."""
    name, origin = format_name(container), (container.start_time or 0) / av.time_base
    pieces = track.pieces()
    if name not in (*BARE_FORMATS, "flac", "ogg") or not (held := _sound_of(pieces, 0)):
        return pieces, origin
    first = held[-1][0] or 0
    lost: float | None = None
    if name == "flac":
        if 0 < first < (stated_seconds(container) or 0) and not flac.is_excerpt(part):
            lost, origin = first, 0
    elif name == "ogg":
        if (count := track.start - ogg.unbroken_bytes(part, track.start)) > 0:
            # A recording of a live stream has a clock that began long before it.
            if MIN_MISSING_SECONDS < first <= count / _MIN_OGG_BYTES_PER_SECOND:
                lost, origin = first, 0
            elif count > _MIN_LOST_BYTES:
                lost = 0
    elif (count := _bytes_before_frames(part, track.start)) > _MIN_LOST_BYTES:
        held += _sound_of(pieces, _MEASURED_SECONDS)
        seconds = count * sum(piece[1] for piece in held) / max(1, track.end - track.start)
        lost = seconds if seconds > MIN_MISSING_SECONDS else None
    if lost is not None:
        held = [(None, lost, Hole.DAMAGE), *dropwhile(lambda p: isinstance(p[2], Hole), held)]
    return chain(held, pieces), origin


def seconds_lost_after(part: Part, name: str, end: int, decoded_seconds: float) -> float:
    """By the bit rate of what came before; 0 if only tags, padding or a scrap follow."""
    spans = (range(max(end, span.start), span.stop) for span in leftovers(part, name, end))
    count = _varied_bytes(part, spans)
    seconds = count * decoded_seconds / max(1, end)
    return seconds if count > _MIN_LOST_BYTES and seconds > MIN_MISSING_SECONDS else 0


def _sound_of(pieces: Iterator[Piece], seconds: float) -> list[Piece]:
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


def _varied_bytes(part: Part, spans: Iterable[range]) -> int:
    """Padding repeats one byte, so the commonest is not counted."""
    count = 0
    for span in spans:
        for start in span[::_BLOCK_BYTES]:
            block = np.frombuffer(part.read(start, min(_BLOCK_BYTES, span.stop - start)), np.uint8)
            count += len(block) - int(np.bincount(block, minlength=1).max())
    return count
