"""A transcript's words in one sequence, and the short runs of them that one person says."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from speechmill.transcript.document import Segment
from speechmill_models.words import ends_sentence

_PAUSE_SECONDS = 0.3
_MAX_SECONDS = 3.0


class Piece(NamedTuple):
    """A word, or a run of words of one segment."""

    channel: int | None
    start: float
    end: float
    text: str
    segment: int
    num_words: int
    ends_sentence: bool

    @property
    def seconds(self) -> float:
        return self.end - self.start


def words_of(segments: Sequence[Segment]) -> list[Piece]:
    """A segment without word times counts as one word."""
    words = []
    for number, segment in enumerate(segments):
        spans = [(w.start, w.end, w.word) for w in segment.words]
        for start, end, text in spans or [(segment.start, segment.end, segment.text)]:
            words.append(Piece(segment.channel, start, end, text, number, 1, ends_sentence(text)))
    return words


def pieces_of(words: Sequence[Piece]) -> list[Piece]:
    cuts = [
        place
        for place, (word, later) in enumerate(pairwise(words), 1)
        if word.ends_sentence
        or word.segment != later.segment
        or later.start - word.end >= _PAUSE_SECONDS
    ]
    runs = (words[first:past] for first, past in pairwise([0, *cuts, len(words)]) if first < past)
    return [
        run[-1]._replace(start=run[0].start, text="", num_words=len(run))
        for whole in runs
        for run in _halved(whole)
    ]


def _halved(run: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    start, end = run[0].start, run[-1].end
    if len(run) == 1 or end - start <= _MAX_SECONDS:
        yield run
        return

    def merit(place: int) -> float:
        """A pause of a tenth of a second is worth a second's distance from the middle."""
        before, after = run[place - 1].end, run[place].start
        return 10 * (after - before) - abs(after - (start + end) / 2)

    cut = max(range(1, len(run)), key=merit)
    yield from _halved(run[:cut])
    yield from _halved(run[cut:])
