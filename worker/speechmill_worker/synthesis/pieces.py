"""Cut a text into the pieces that a voice speaks one at a time."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

import regex

from speechmill_models.errors import RequestError
from speechmill_models.synthesis import Script
from speechmill_models.text.hyphens import Hyphens
from speechmill_models.text.markup import with_marks_hidden, without_marks
from speechmill_models.text.numbers import CURRENCIES, UNITS
from speechmill_models.text.paragraphs import UNSPACED, paragraphs
from speechmill_models.text.rules import any_of
from speechmill_models.text.sentences import TITLES, sentences
from speechmill_worker.books.book import Book, Passage
from speechmill_worker.synthesis.reading import Reader

Boundary = Literal["end", "chapter", "paragraph", "sentence", "clause"]

# Each match ends at a place to cut. The better places come first.
_CLAUSES = (
    regex.compile(r"[;:][\p{Pe}\p{Pf}\"']* |[\uff1b\uff1a؛]|(?:—|--| \u2013)++(?![\p{Pf}\"]) ?"),
    regex.compile(r"[,)…!?][\p{Pe}\p{Pf}\"']* |[\uff0c、،]\p{Pe}*| (?=\()"),
    regex.compile(r" (?=(?:and|but|or|because|which|while|when|although|until|where) )"),
)
_WORDS = regex.compile(rf" |(?<=[{UNSPACED}])(?<![เ-ไ])(?=[{UNSPACED}])(?![\p{{M}}ำ])")
_GRAPHEME = regex.compile(r"\X")
_CURRENCY = any_of(CURRENCIES)
_UNBREAKABLE = regex.compile(
    rf"[-\u2212]?(?:{_CURRENCY} ?)?\d++(?:[-\u2013.,:/]\d++| \d{{3}}(?!\d)"
    rf"| \d/\d(?!\d)| ?[¼-¾⅐-⅞]){{0,12}}"
    rf"(?: (?:thousand|[mb]illion|trillion))?"
    rf"(?: ?(?:{_CURRENCY}(?! ?\d)|{any_of(UNITS)}|[ap]\.?m\.?|st|nd|rd|th|s)(?![a-z]))?"
    rf"|\b{any_of(TITLES)}\. .|\b(?i:chapter|part|book) [IVXLC]+\b"
)
_FIRST_GUESS = 400
# A voice takes any amount of what it leaves out, in a time that may grow faster than the text.
_MAX_REACH = 1000
_PIECES_PER_MEASURING = 16


class Piece(NamedTuple):
    text: str  # as written, with whitespace collapsed
    subtitle: str  # the same without its marks
    script: Script
    wordings: tuple[str, ...]  # that it may be heard as
    sentence: int
    boundary: Boundary  # what follows it
    chapter: str = ""  # the title of the one that begins with it


def paragraphs_of(book: Book, language: str | None) -> list[Passage]:
    hyphens = Hyphens("\n".join(passage.text for passage in book.passages), language)
    found, chapter = [], ""
    for passage in book.passages:
        chapter = passage.chapter or chapter
        for paragraph in paragraphs(passage.text, hyphens):
            found.append(Passage(paragraph, passage.level, chapter))
            chapter = ""
    return found


def split(passages: Sequence[Passage], reader: Reader) -> Iterator[Piece]:
    """Of single paragraphs. Raises RequestError at one character that is too much for the voice."""
    cutter, number = _Cutter(reader), 0
    for passage, following in zip_longest(passages, passages[1:]):
        last: Boundary = "end" if not following else "chapter" if following.chapter else "paragraph"
        text, end, chapter = with_marks_hidden(passage.text), 0, passage.chapter
        for sentence in sentences(text, reader.language):
            for part, script, is_last in cutter.parts(sentence):
                end = (start := text.index(part, end)) + len(part)
                boundary: Boundary = (
                    last if end == len(text) else "sentence" if is_last else "clause"
                )
                if (written := passage.text[start:end].strip()).strip("\u200c\u200d "):
                    subtitle = _shown(passage.text[start:end], part)
                    wordings = reader.wordings(part)
                    yield Piece(written, subtitle, script, wordings, number, boundary, chapter)
                    chapter = ""
            number += 1


def _shown(written: str, part: str) -> str:
    """A bar or a bullet is a comma only to the voice."""
    pairs = zip(written, part, strict=True)
    return without_marks("".join(own if read == "," else read for own, read in pairs))[0]


class _Cutter:
    """Learns how many characters the voice takes, so as to ask it little and about little."""

    def __init__(self, voice: Reader) -> None:
        self._voice = voice
        self._reach = _FIRST_GUESS

    def parts(self, sentence: str) -> Iterator[tuple[str, Script, bool]]:
        short = len(sentence) <= 2 * max(self._reach, _FIRST_GUESS)
        if short and (script := self._voice.script(sentence)).fits:
            yield sentence, script, True
            return
        start = count = 0
        while start < len(sentence):
            if count % _PIECES_PER_MEASURING == 0:
                self._measure(sentence, start)
            end, script = self._next(sentence, start)
            part = sentence[start:end].rstrip()
            start, count = end + sentence.startswith(" ", end), count + 1
            yield part, script, start == len(sentence)

    def _measure(self, text: str, start: int) -> None:
        most = min(_MAX_REACH, len(text) - start)
        low, high, size = 0, math.inf, min(self._reach, most)
        while low < most and high - low > max(1, low // 32):
            if self._voice.script(text[start : start + size]).fits:
                low = size
            else:
                high = size
            size = min(2 * size, most) if high == math.inf else (low + int(high)) // 2
        self._reach = max(low, 1)

    def _next(self, text: str, start: int) -> tuple[int, Script]:
        reach, is_measured = self._reach, False
        while True:
            end = _cut(text, start, reach)
            if end is None:  # within reach there is only part of a word, or of a number
                end = _first_place(text, start, start + 2 * reach + 40)
                if end and (script := self._voice.script(text[start:end].rstrip())).fits:
                    return end, script
                end = _forced_cut(text, start, reach)
            part = text[start:end].rstrip()
            if (script := self._voice.script(part)).fits:
                return end, script
            if _GRAPHEME.fullmatch(part):
                raise RequestError(f"the character {part[:20]!r} is too long for this voice")
            if not is_measured:
                self._measure(text, start)
            reach, is_measured = max(1, min(self._reach, len(part) * 9 // 10)), True


def _even_size(num_left: int, reach: int) -> float:
    return num_left / math.ceil(num_left / reach)


def _unbreakable(text: str, start: int, end: int) -> set[int]:
    spans = (found.span() for found in _UNBREAKABLE.finditer(text, start, end + 40))
    return {at for first, last in spans for at in range(first + 1, last)}


def _cut(text: str, start: int, reach: int) -> int | None:
    if len(text) - start <= reach:
        return len(text)
    size = _even_size(len(text) - start, reach)
    limit = start + reach
    barred = _unbreakable(text, start, limit)
    for pattern in (*_CLAUSES, _WORDS):
        margin = 0 if pattern is _WORDS else size * (0.7 if pattern is _CLAUSES[-1] else 0.45)
        places = [
            at
            for found in pattern.finditer(text, start + int(margin), limit + 12)
            if start + margin < (at := found.end()) < len(text) - margin
            and at - (text[at - 1] == " ") <= limit
            and at not in barred
        ]
        if places:
            return min(places, key=lambda at: abs(at - start - size))
    return None


def _first_place(text: str, start: int, limit: int) -> int | None:
    barred = _unbreakable(text, start, limit)
    places = (found.end() for found in _WORDS.finditer(text, start + 1, limit))
    whole = len(text) if len(text) <= limit else None
    return next((at for at in places if at not in barred), whole)


def _forced_cut(text: str, start: int, reach: int) -> int:
    goal, limit = start + _even_size(len(text) - start, reach), start + reach
    # On a slice, since the pattern counts a run of flags from its very start.
    places = [start + found.end() for found in _GRAPHEME.finditer(text[start : limit + 2])]
    places = [at for at in places if at <= limit]
    if not places:
        return next(_GRAPHEME.finditer(text, start)).end()
    barred = _unbreakable(text, start, limit)
    return min(places, key=lambda at: (at in barred, abs(at - goal)))
