"""A transcript's cues: each voice's speech is laid out, and then all share one timeline."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from speechmill.formats.paragraphs import Voice, voice_of
from speechmill.formats.subtitles.breaks import Break, between
from speechmill.formats.subtitles.layout import MIN_SECONDS, lay_out
from speechmill.formats.subtitles.pieces import MAX_SECONDS, SHORT_PAUSE_SECONDS, Piece, pieces_of
from speechmill.formats.subtitles.scripts import CJK, columns
from speechmill.transcript.document import Segment, Transcript
from speechmill.transcript.speech import Sentence

_WIDTH, _CJK_WIDTH = 42, 32
_MAX_INDENT = 20  # a longer name makes its line too long, and not its cues too short
_LONG_PAUSE_SECONDS = 1.0
_TURN_SECONDS = 0.25  # speakers who take turns overlap by about this much
_EASY_COLUMNS_PER_SECOND, _MAX_COLUMNS_PER_SECOND = 17, 35
_MAX_DELAY_SECONDS = 3.0
_MIN_GAP_SECONDS = 0.25  # a shorter one is seen as a flicker
_MAX_LINGER_MILLISECONDS = 1000
_GLIMPSE_MILLISECONDS = 200


class Turn(NamedTuple):
    voice: Voice
    lines: list[str]


class Cue(NamedTuple):
    start_milliseconds: int
    end_milliseconds: int
    turns: list[Turn]


@dataclass
class _Passage:
    """One voice's speech in one language, with no long pause."""

    voice: Voice
    language: str
    width: int
    pieces: list[Piece]


@dataclass
class _Draft:
    """A cue at the time when it was spoken."""

    start: float
    end: float
    turns: list[Turn]
    width: int  # of all its lines


def cues_of(transcript: Transcript, marks: Mapping[Voice, str]) -> list[Cue]:
    """The first line of each turn leaves room for its voice's mark."""
    indents = {voice: min(columns(mark), _MAX_INDENT) for voice, mark in marks.items()}
    origins = dict.fromkeys(segment.origin for segment in transcript.segments)
    spoken = {c: list(_passages(transcript, c, indents)) for c in origins}
    drafts: list[_Draft] = []
    for origin, passages in spoken.items():
        others = _Speech([p for other in origins if other != origin for p in spoken[other]])
        latest = 0.0
        for passage in passages:
            is_crowded, indent = others.during(passage.pieces), indents.get(passage.voice, 0)
            for lines in lay_out(passage.pieces, passage.width, indent, is_crowded):
                turn = Turn(passage.voice, list(map(_joined, lines)))
                latest = max(latest, lines[0][0].start)  # so that sorting keeps the text in order
                width = indent + sum(map(columns, turn.lines))
                drafts.append(_Draft(latest, lines[-1][-1].end, [turn], width))
    drafts.sort(key=lambda draft: draft.start)
    return _timed(list(_paired(drafts)), transcript.duration)


def _passages(
    transcript: Transcript, origin: tuple[int, int], indents: Mapping[Voice, int]
) -> Iterator[_Passage]:
    is_translated = transcript.provenance.options.task == "translate"
    passage, sentence = None, 0
    for segment in transcript.segments:
        if segment.origin != origin:
            continue
        if isinstance(segment, Sentence):
            if not segment.takes:
                continue
            if segment.sentence != sentence:  # its time is exact
                yield from [passage] if passage else []
                passage, sentence = None, segment.sentence
            if segment.subtitle:
                segment = segment.model_copy(update={"text": segment.subtitle})
        language, voice = "en" if is_translated else segment.language, voice_of(segment)
        width = _width(segment, language)
        kind = voice, language, width
        for place, piece in enumerate(pieces_of(segment, language, width - indents.get(voice, 0))):
            if passage and (passage.voice, passage.language, passage.width) == kind:
                last = passage.pieces[-1]
                if piece.start - last.end < _LONG_PAUSE_SECONDS:
                    _join(last, piece, language, is_new_segment=place == 0)
                    passage.pieces.append(piece)
                    continue
            if passage:
                yield passage
            passage = _Passage(*kind, [piece])
    if passage:
        yield passage


def _width(segment: Segment, language: str) -> int:
    if language in ("ja", "yue", "zh"):
        return _CJK_WIDTH
    is_cjk = not segment.text.isascii() and 2 * len(CJK.findall(segment.text)) > len(segment.text)
    return _CJK_WIDTH if is_cjk else _WIDTH


def _join(last: Piece, piece: Piece, language: str, *, is_new_segment: bool) -> None:
    if is_new_segment:
        # Full-width punctuation has its space built in.
        piece.is_spaced = last.text[-1].isalnum() or columns(last.text[-1]) < 2
        last.after = between(last.text, piece.text, language, is_spaced=False)
    # The model also ends a segment in mid-phrase, and speakers also hesitate after "the".
    if is_new_segment or piece.start - last.end >= SHORT_PAUSE_SECONDS:
        if last.after <= Break.WORD:
            last.after = min(last.after, Break.PAUSE)
        elif last.after == Break.BOUND:
            last.after = Break.WORD


def _joined(line: Sequence[Piece]) -> str:
    return "".join(" " * piece.is_spaced + piece.text for piece in line).removeprefix(" ")


class _Speech:
    """When any of these passages is being spoken."""

    def __init__(self, passages: list[_Passage]) -> None:
        spans = []
        for passage in passages:
            start, end = passage.pieces[0].start, passage.pieces[-1].end
            margin = min(_TURN_SECONDS, (end - start) / 2)
            spans.append((start + margin, end - margin))
        spans.sort()
        self._starts = [start for start, _ in spans]
        self._reached = list(accumulate((end for _, end in spans), max, initial=float("-inf")))

    def during(self, pieces: list[Piece]) -> list[bool]:
        edges = [*(piece.start for piece in pieces), pieces[-1].end]
        return [
            self._reached[bisect_left(self._starts, end)] >= start for start, end in pairwise(edges)
        ]


def _paired(drafts: list[_Draft]) -> Iterator[_Draft]:
    """Two voices that speak at once share a cue, with a line each."""
    held = None
    for draft in drafts:
        if (
            held
            and held.turns[0].voice != draft.turns[0].voice
            and sum(len(turn.lines) for turn in (*held.turns, *draft.turns)) == 2
            and draft.start < max(held.end - _TURN_SECONDS, held.start + MIN_SECONDS)
            and draft.end - held.start <= MAX_SECONDS
        ):
            held.turns += draft.turns
            held.width += draft.width
            held.end = max(held.end, draft.end)
            continue
        if held:
            yield held
        held = draft
    if held:
        yield held


def _timed(drafts: list[_Draft], duration: float) -> list[Cue]:
    """In whole milliseconds, so that rounding cannot make cues overlap."""
    if not drafts:
        return []
    limit = max(int(duration * 1000 + 1e-6), len(drafts))
    glimpse = min(_GLIMPSE_MILLISECONDS, limit // len(drafts))
    widths = [draft.width for draft in drafts]
    starts, free = [], 0.0
    for draft, width in zip(drafts, widths, strict=True):
        # A cue waits until the one before can have been read. The later it is, the less time it
        # takes itself, so the delay is bounded however many channels speak.
        start = max(draft.start, free)
        share = max(0, 1 - (start - draft.start) / _MAX_DELAY_SECONDS)
        free = start + share * min(draft.end - draft.start, width / _MAX_COLUMNS_PER_SECOND)
        starts.append(round(start * 1000))
    starts = list(accumulate(starts, lambda before, start: max(start, before + glimpse)))

    cues: list[Cue] = []
    following = limit
    for draft, width, first in zip(drafts[::-1], widths[::-1], starts[::-1], strict=True):
        first = min(first, following - glimpse)
        needed = max(MIN_SECONDS, width / _EASY_COLUMNS_PER_SECOND)
        spoken = max(round(draft.end * 1000), first)
        last = max(spoken, min(first + round(needed * 1000), spoken + _MAX_LINGER_MILLISECONDS))
        if cues and following - last < _MIN_GAP_SECONDS * 1000:
            last = following
        cues.append(Cue(first, min(last, following, first + int(MAX_SECONDS * 1000)), draft.turns))
        following = first
    return cues[::-1]
