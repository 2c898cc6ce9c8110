"""Cut a segment into the timed pieces that a line never splits: words, or else phrases."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import regex

from speechmill.formats.subtitles import scripts
from speechmill.formats.subtitles.breaks import Break, between
from speechmill.formats.subtitles.scripts import columns
from speechmill.transcript.document import Segment

MAX_SECONDS = 7.0
SHORT_PAUSE_SECONDS = 0.35
_MIN_COLUMNS_PER_SECOND = 4  # a quarter of ordinary speech
_MAX_UNMATCHED_CHARACTERS = 40
_EDGE = 1e-6  # of a character: keeps the end of a word apart from the start of the next

# Marks that stand alone, as in French, stay with their word.
_RUN = regex.compile(
    r"(?:[\p{Ps}«¿¡] ){0,2}[^ ]+(?: [\p{Pe}\p{Terminal_Punctuation}»%…]+(?![^ ])){0,3}"
)


@dataclass(slots=True)
class Piece:
    text: str
    is_spaced: bool  # from the piece before it
    width: int
    start: float = 0.0
    end: float = 0.0
    after: Break = Break.SENTENCE


def pieces_of(segment: Segment, language: str, max_width: int) -> list[Piece]:
    """`language` is that of the text. No piece is wider than `max_width`."""
    text = " ".join(segment.text.split())
    words = _find_words(segment, text.replace(" ", ""))
    pieces: list[Piece] = []
    torn: set[int] = set()
    for part, is_spaced in _parts(text, language, words):
        if (width := columns(part)) <= max_width:
            pieces.append(Piece(part, is_spaced, width))
            continue
        first = len(pieces)
        pieces += _tear(part, is_spaced, max_width)
        torn.update(range(first, len(pieces) - 1))
    for place, (piece, following) in enumerate(pairwise(pieces)):
        piece.after = between(piece.text, following.text, language, is_spaced=following.is_spaced)
        if place in torn and piece.after > Break.CLAUSE:
            piece.after = max(piece.after, Break.INSIDE_WORD)
    if words:
        _time_by_words(pieces, segment, words)
    elif pieces:
        _time_by_length(pieces, segment)
    return pieces


@dataclass(slots=True)
class _Found:
    """A word's place among the segment's characters, not counting spaces, and its time."""

    first: int
    past: int
    start: float
    end: float


def _find_words(segment: Segment, packed: str) -> list[_Found]:
    """A word that is not in the text is passed over, and times are put in order."""
    found, offset, clock = [], 0, segment.start
    for word in segment.words:
        letters = "".join(word.word.split())
        first = packed.find(letters, offset, offset + len(letters) + _MAX_UNMATCHED_CHARACTERS)
        if letters and first >= 0:
            offset, start = first + len(letters), max(clock, min(word.start, segment.end))
            clock = max(start, min(word.end, segment.end))
            found.append(_Found(first, offset, start, clock))
    return found


def _parts(text: str, language: str, words: list[_Found]) -> Iterator[tuple[str, bool]]:
    if text.isascii() or not scripts.UNSPACED.search(text):
        yield from ((run, True) for run in _RUN.findall(text))
        return
    phrases, offset = scripts.phrases_for(text, language), 0
    pauses = {b.first for a, b in pairwise(words) if b.start - a.end >= 2 * SHORT_PAUSE_SECONDS}
    for run in _RUN.findall(text):
        parts = [run]
        if scripts.UNSPACED.search(run):
            places = [place for place, character in enumerate(run) if character != " "]
            inside = [place for number, place in enumerate(places, offset) if number in pauses]
            parts = scripts.split_phrases(run, phrases, inside)
        offset += len(run) - run.count(" ")
        yield from _unpadded(parts, True)


def _unpadded(parts: list[str], is_spaced: bool) -> Iterator[tuple[str, bool]]:
    """Each part without the spaces around it, and whether one stood before it."""
    for part in parts:
        if bare := part.strip(" "):
            yield bare, is_spaced or part[0] == " "
        is_spaced = part[-1] == " "


def _tear(text: str, is_spaced: bool, max_width: int) -> list[Piece]:
    """Between characters or at signs and, if that is not enough, anywhere."""
    parts: list[str] = []
    for part in scripts.split_finely(text):
        if columns(part) <= max_width:
            parts.append(part)
            continue
        width = max_width
        for grapheme in scripts.graphemes(part):
            if (width := width + columns(grapheme)) > max_width or not parts:
                parts.append("")
                width = columns(grapheme)
            parts[-1] += grapheme
    return [Piece(part, spaced, columns(part)) for part, spaced in _unpadded(parts, is_spaced)]


def _time_by_words(pieces: list[Piece], segment: Segment, words: list[_Found]) -> None:
    edges = np.cumsum([0, *(len(piece.text) - piece.text.count(" ") for piece in pieces)])
    places = [0.0, *(at for word in words for at in (word.first + _EDGE, word.past - _EDGE))]
    times = [segment.start, *(time for word in words for time in (word.start, word.end))]
    knots = [*places, float(edges[-1])], [*times, max(segment.end, times[-1])]
    starts, ends = np.interp(edges[:-1] + _EDGE, *knots), np.interp(edges[1:] - _EDGE, *knots)
    for piece, start, end in zip(pieces, starts.tolist(), ends.tolist(), strict=True):
        piece.start, piece.end = start, end


def _time_by_length(pieces: list[Piece], segment: Segment) -> None:
    # A speaker rests at punctuation for about as long as a few letters take.
    rests = {Break.SENTENCE: 6, Break.CLAUSE: 3}
    weights = [piece.width + piece.is_spaced + rests.get(piece.after, 0) for piece in pieces[:-1]]
    edges = [0, *accumulate([*weights, pieces[-1].width + 1])]
    # A few words in a long segment were not spread over all of it, and must not come one by one.
    slowest = max(MAX_SECONDS, edges[-1] / _MIN_COLUMNS_PER_SECOND)
    pace = min(max(segment.end - segment.start, 0), slowest) / edges[-1]
    for piece, (first, past) in zip(pieces, pairwise(edges), strict=True):
        piece.start, piece.end = segment.start + first * pace, segment.start + past * pace
