"""Follow the sound of a transport or program stream when it moves to another PID or codec."""

from collections.abc import Generator, Iterator
from itertools import accumulate

import av

from speechmill.errors import JobError
from speechmill_worker.audio.decode.container import (
    BROADCAST_FORMATS,
    format_name,
    open_part,
    ranked_tracks,
)
from speechmill_worker.audio.decode.part import Part
from speechmill_worker.audio.decode.track import Hole, Piece, Track, open_track

_MIN_ABSENCE_SECONDS = 1
_MIN_ABSENCE_BYTES = 4096
_MAX_DEPTH = 3
_MAX_LEAD_SECONDS = 10

# Where a track's last good packet lies (0 if it had none), and the holes after that.
_Ending = tuple[int, list[Piece]]


def origin(track: Track) -> float:
    """When the track's programme begins. The others in a multiplex have clocks of their own."""
    container = track.container
    own = _start(container.streams.audio[track.number])
    if own is None or len(container.streams.audio) == 1:
        return (container.start_time or 0) / av.time_base
    starts = (_start(stream) for stream in container.streams)
    return min(start for start in starts if start is not None and own - start < _MAX_LEAD_SECONDS)


def _start(stream: av.stream.Stream) -> float | None:
    if stream.start_time is None or not stream.time_base:
        return None
    return float(stream.start_time * stream.time_base)


def followed(track: Track) -> Iterator[Piece]:
    """The track's pieces, and where it is absent those of whatever track takes its place.

    PyAV shows only the streams and codecs that were there on opening, so it is opened anew.
    Tracks that ran beside this one are other languages or programmes, and are barred.
    """
    offset, holes = yield from _bridged(track, set(), 0)
    if not offset or not (yield from _stand_ins(track.part.cut(offset + 1), track.companions, 0)):
        yield from holes


def _bridged(track: Track, barred: set[int], depth: int) -> Generator[Piece, None, _Ending]:
    """The track up to its last good packet, with stand-ins wherever it is absent before that."""
    offset, expected = 0, None
    holes: list[Piece] = []  # held back, since another codec's packets look like damage
    for piece in track.pieces():
        time, seconds, content = piece
        if isinstance(content, Hole):
            holes.append(piece)
            continue
        if time is not None:
            has_jumped = expected is None or abs(time - expected) > _MIN_ABSENCE_SECONDS
            if (has_jumped or holes) and depth < _MAX_DEPTH:
                between = track.part.cut(offset + 1 if offset else 0, track.last_offset)
                if (yield from _stand_ins(between, barred | track.companions, depth + 1)):
                    holes = [(None, 0, Hole.SEAM)]
            expected = time + seconds
        if holes:
            yield from holes
            holes = []
        offset = track.last_offset
        yield piece
    return offset, holes


def _stand_ins(part: Part, barred: set[int], depth: int) -> Generator[Piece, None, bool]:
    """One track after another, each for as long as it lasts. Returns whether there was any."""
    holes: list[Piece] | None = None
    while part.size > _MIN_ABSENCE_BYTES:
        offset, last_holes = yield from _stand_in(part, barred, depth)
        if not offset:
            break
        part, holes = part.cut(offset + 1), last_holes
    yield from holes or ()
    return holes is not None


def _stand_in(part: Part, barred: set[int], depth: int) -> Generator[Piece, None, _Ending]:
    """The best track that has more than a scrap of sound in this part."""
    try:
        with open_part(part) as container:
            is_broadcast = format_name(container) in BROADCAST_FORMATS
            numbers = [group[0] for group in ranked_tracks(container)] if is_broadcast else []
            numbers = [n for n in numbers if container.streams.audio[n].id not in barred]
    except JobError:
        return 0, []
    for number in numbers:
        if _has_sound(part, number):
            with open_track(part, number) as track:
                yield None, 0, Hole.SEAM
                return (yield from _bridged(track, barred, depth))
    return 0, []


def _has_sound(part: Part, number: int) -> bool:
    with open_track(part, number) as track:
        pieces = track.pieces()
        lengths = (seconds for _, seconds, content in pieces if not isinstance(content, Hole))
        return any(total > _MIN_ABSENCE_SECONDS for total in accumulate(lengths))
