"""Choose where the cues and lines of a passage end, so that their costs add up to the least.

Every cue that could be made is priced at once, as arrays of [last piece, number of pieces]. A cue
holds a bounded number of pieces, so the time is linear.
"""

from collections.abc import Sequence
from operator import add

import numpy as np
from numpy.typing import NDArray

from speechmill.formats.subtitles.breaks import Break
from speechmill.formats.subtitles.pieces import MAX_SECONDS, SHORT_PAUSE_SECONDS, Piece

MIN_SECONDS = 1.0
_MAX_PIECES = 42
_BLOCK_PIECES = 1024

# Costs, on the scale of `Break`.
_CUE = 5
_CUE_BREAK = 2.5  # times that of a line's: the reader cannot look back
_SENTENCE_INSIDE_LINE = 9
_SENTENCE_INSIDE_CUE = 3
_SECOND_OF_PAUSE = 8
_SECOND_TOO_SHORT = 25
_UNEVEN_LINES = 12  # if one were full and the other empty
_ORPHAN = 24  # if it were empty; it falls to nothing at `_ORPHAN_SHARE` of a line
_ORPHAN_SHARE = 0.4

Numbers = NDArray[np.float64]
Places = NDArray[np.int64]


def lay_out(
    pieces: Sequence[Piece], width: int, indent: int, is_crowded: Sequence[bool]
) -> list[list[Sequence[Piece]]]:
    """The lines of each cue. The first is indented, and a cue with a crowded piece has only one."""
    if _is_one_line(pieces, width - indent):  # a conversation has thousands of these
        return [[pieces]]
    prices = _Prices(pieces, width, indent, is_crowded)
    totals = [0.0]  # the least for the pieces up to each place
    choices = [(0, 0)]  # the last cue's first piece then, and that of its second line
    for first in range(1, len(pieces) + 1, _BLOCK_PIECES):
        pasts = np.arange(first, min(first + _BLOCK_PIECES, len(pieces) + 1))
        costs, turns = prices.of_cues(pasts)
        for past, row, its_turns in zip(pasts.tolist(), costs.tolist(), turns, strict=True):
            sums = list(map(add, row, reversed(totals)))
            totals.append(least := min(sums))
            best = sums.index(least)
            choices.append((past - best - 1, int(its_turns[best])))
    cues, past = [], len(pieces)
    while past:
        first, turn = choices[past]
        cues.append([line for line in (pieces[first:turn], pieces[turn:past]) if line])
        past = first
    return cues[::-1]


def _is_one_line(pieces: Sequence[Piece], width: int) -> bool:
    return (
        sum(piece.width + piece.is_spaced for piece in pieces) <= width
        and pieces[-1].end - pieces[0].start <= MAX_SECONDS
        and all(piece.after > Break.SENTENCE for piece in pieces[:-1])
    )


class _Prices:
    """A place is before the piece of that number. Sums run from the passage's start to a place."""

    def __init__(
        self, pieces: Sequence[Piece], width: int, indent: int, is_crowded: Sequence[bool]
    ) -> None:
        self._width, self._indent = width, indent
        widths = np.array([piece.width for piece in pieces], float)
        self._right = _sums(widths + [piece.is_spaced for piece in pieces])
        self._left = np.append(self._right[1:] - widths, self._right[-1])
        self._starts = np.array([*(piece.start for piece in pieces), np.inf])
        self._ends = np.array([-np.inf, *(piece.end for piece in pieces)])
        self._breaks = np.array([0, *(piece.after for piece in pieces[:-1]), 0], float)
        self._is_stop = self._breaks == Break.SENTENCE
        pauses = np.maximum(self._starts[1:-1] - self._ends[1:-1] - SHORT_PAUSE_SECONDS, 0)
        held = self._is_stop[1:-1] * _SENTENCE_INSIDE_LINE + pauses * _SECOND_OF_PAUSE
        self._held = _sums(np.append(0, held))  # for running on past the places before each
        self._turns = self._breaks - self._is_stop * (_SENTENCE_INSIDE_LINE - _SENTENCE_INSIDE_CUE)
        self._crowded = _sums(np.array(is_crowded, float))

    def of_cues(self, pasts: Places) -> tuple[Numbers, Places]:
        """For cues of 1, 2, ... pieces that end at these places: costs, and where lines turn."""
        earliest = np.searchsorted(self._left, self._right[pasts] - 2 * self._width - 1)
        sizes = np.arange(1, np.clip((pasts - earliest).max(), 1, _MAX_PIECES) + 1)
        past = pasts[:, None]
        first = np.maximum(past - sizes, 0)  # [cues, sizes]
        widths = self._right[past] - self._left[first]
        costs, turns = self._of_lines(first, past, widths)
        costs += _CUE + _CUE_BREAK * self._breaks[past] + self._held[past] - self._held[first + 1]
        is_whole = self._is_stop[first] & self._is_stop[past]
        costs += np.where(is_whole, 0, self._of_orphan(widths))
        room = self._starts[past] - self._starts[first]
        costs += _SECOND_TOO_SHORT * np.maximum(MIN_SECONDS - room, 0)
        is_long = self._ends[past] - self._starts[first] > MAX_SECONDS + 1e-6
        costs[is_long & (sizes > 1)] = np.inf
        return costs, turns

    def _of_lines(self, first: Places, past: Places, widths: Numbers) -> tuple[Numbers, Places]:
        costs, turns = np.full(first.shape, np.inf), np.repeat(past, first.shape[1], axis=1)
        left = self._left[first] - self._indent
        for size in range(1, first.shape[1]):  # of the second line
            turn, lower = first[:, size - 1 : size], widths[:, size - 1 : size]
            if lower.min() > self._width:
                break
            upper = self._right[turn] - left[:, size:]
            cost = self._turns[turn] + _UNEVEN_LINES * ((upper - lower) / self._width) ** 2
            cost += self._of_orphan(np.minimum(upper - self._indent, lower))
            is_better = (cost < costs[:, size:]) & (np.maximum(upper, lower) <= self._width)
            np.copyto(costs[:, size:], cost, where=is_better)
            np.copyto(turns[:, size:], turn, where=is_better)
        costs[self._crowded[past] > self._crowded[first]] = np.inf
        fits = widths + self._indent <= self._width
        fits[:, 0] = True
        return np.where(fits, 0, costs), np.where(fits, past, turns)

    def _of_orphan(self, widths: Numbers) -> Numbers:
        return _ORPHAN * np.maximum(1 - widths / (_ORPHAN_SHARE * self._width), 0)


def _sums(values: Numbers) -> Numbers:
    return np.append(0.0, np.cumsum(values))
