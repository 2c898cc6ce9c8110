"""Keep a track on the source's clock: fill its gaps, drop its overlaps, and see through resets."""

from collections import deque
from collections.abc import Iterator

import av

from speechmill_worker.audio.decode.track import Hole, Piece

_MIN_GAP_SECONDS = 0.1  # less is jitter in the timestamps
_MIN_STEP_SECONDS = 0.015  # a gap that grew by less a frame is two clocks drifting apart
_MAX_GAP_SECONDS = 3600  # more is a clock that was reset
_MAX_SEAM_SECONDS = 10  # the same, between two programmes
_MAX_OVERLAP_SECONDS = 2  # the same, backwards
_MIN_SECONDS_BETWEEN_OVERLAPS = 10  # if they come more often, it is the times that are wrong
_HARMLESS_OVERLAP_SECONDS = 0.25
_LOOKAHEAD_SECONDS = 6  # one broken time can spoil those of a whole Matroska cluster
_MAX_LOOKAHEAD_PIECES = 3000
_MIN_PROOF_SECONDS = 1


def on_clock(
    pieces: Iterator[Piece], origin: float
) -> Iterator[tuple[float, av.AudioFrame | Hole]]:
    """Lengths and contents that, laid end to end, put each frame at its time after the origin."""
    ahead: deque[Piece] = deque()
    clock = last_gap = 0.0
    run_start = 0.0  # the clock when the source's was last reset
    dropped_at = -float(_MIN_SECONDS_BETWEEN_OVERLAPS)
    hole: Hole | None = None  # just before this frame
    while piece := ahead.popleft() if ahead else next(pieces, None):
        time, seconds, content = piece
        gap = 0.0 if time is None else time - origin - clock
        if clock == dropped_at and -_MAX_OVERLAP_SECONDS <= gap < -seconds / 2:
            continue
        is_off = abs(gap) > _MIN_GAP_SECONDS or (hole is Hole.DAMAGE and gap > _MIN_STEP_SECONDS)
        if is_off and not _is_stray(gap, origin + clock + seconds, pieces, ahead):
            if 0 < gap <= (_MAX_SEAM_SECONDS if hole is Hole.SEAM else _MAX_GAP_SECONDS):
                # Before the first frame, the sound merely starts after the picture.
                is_lost = clock and gap - last_gap > _MIN_STEP_SECONDS and hole is not Hole.SEAM
                yield gap, Hole.DAMAGE if is_lost or hole is Hole.DAMAGE else Hole.PAUSE
                clock += gap
            elif (
                -_MAX_OVERLAP_SECONDS <= gap < 0
                and clock + gap > run_start + _MIN_PROOF_SECONDS
                and clock - dropped_at >= _MIN_SECONDS_BETWEEN_OVERLAPS
                and hole is not Hole.SEAM
            ):
                if -gap > _HARMLESS_OVERLAP_SECONDS:
                    yield 0, Hole.DAMAGE
                dropped_at = clock
                continue
            else:
                origin, run_start = origin + gap, clock
            gap = 0
        if isinstance(content, Hole):
            hole = content
        else:
            hole, last_gap = None, gap
        if content is not Hole.SEAM:
            yield seconds, content
        clock += seconds


def _is_stray(gap: float, expected: float, pieces: Iterator[Piece], ahead: deque[Piece]) -> bool:
    """Whether the times that follow come back, so that this one is itself damaged."""
    seen_seconds, was_back = 0.0, False
    for index in range(_MAX_LOOKAHEAD_PIECES):
        if index == len(ahead):
            if (piece := next(pieces, None)) is None:
                return was_back or (gap > _MAX_SEAM_SECONDS and seen_seconds < _MIN_PROOF_SECONDS)
            ahead.append(piece)
        time, seconds, _ = ahead[index]
        if time is not None:
            is_back = abs(time - expected - seen_seconds) < abs(gap) / 2
            if is_back and was_back:  # one alone may be a stray itself
                return True
            was_back = is_back
        seen_seconds += seconds
        if seen_seconds > _LOOKAHEAD_SECONDS:
            break
    return False
