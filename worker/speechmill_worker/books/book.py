"""What any source of speech is read as, and how its headings become chapters."""

from dataclasses import dataclass, field
from typing import NamedTuple

import regex
import webencodings

from speechmill.decoding import undecodable
from speechmill.errors import ErrorCode, JobError
from speechmill_models.text.paragraphs import clean

_MAX_TITLE_CHARACTERS = 200
_COUNT = (
    r"(?i:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen|hundred"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|first|second|third|[a-z]{3,9}th|last)"
)
_NUMBER = rf"(?:\d{{1,4}}|[IVXLC]{{1,9}}|(?i:the )?{_COUNT}(?:[ -]{_COUNT}){{0,3}})\b"
_LABELLED = regex.compile(
    rf"(?=[A-Z])(?:(?i:chapter|part|book|act|scene|canto|volume) {_NUMBER}"
    r"|(?i:prologue|epilogue|preface|foreword|afterword))"
    # A title may follow. One that ends as a sentence does must be short.
    r"(?:\.?|(?:[.:] | [-\u2013—] |—| (?=\P{Ll}))(?:.{0,80}[^.,;]|(?:\S+ ){0,5}\S+\.))"
)
_PART = regex.compile(rf"(?i:part|book|volume) {_NUMBER}")
_MIN_LISTED = 3


class Passage(NamedTuple):
    """A heading, or text that may have several lines and paragraphs."""

    text: str
    level: int = 0  # of a heading, from 1
    chapter: str = ""  # the title of the one that begins here
    title: str = ""  # of a heading whose text has marks or a number

    @property
    def bare_text(self) -> str:
        return self.title or self.text


@dataclass
class Book:
    passages: list[Passage]
    title: str = ""
    author: str = ""
    language: str = ""
    cover: bytes = b""
    warnings: list[tuple[str, str]] = field(default_factory=list)  # codes and messages


def decoded(data: bytes, encoding: str | None, name: str = "this", errors: str = "strict") -> str:
    try:
        return str(webencodings.decode(data, encoding or "utf-8", errors=errors)[0])
    except UnicodeDecodeError as error:
        raise JobError(ErrorCode.NOT_TEXT, f"{name} {undecodable(error, encoding)}") from error


def title_of(text: str) -> str:
    return clean(text)[:_MAX_TITLE_CHARACTERS]


def is_chapter_heading(text: str) -> bool:
    return len(text) < _MAX_TITLE_CHARACTERS and bool(_LABELLED.fullmatch(clean(text)))


def find_chapters(book: Book) -> None:
    """From its headings, or if it has none, from lines such as "Chapter 1"."""
    passages = book.passages
    titles = {n: title_of(p.bare_text) for n, p in enumerate(passages) if p.level}
    levels = {passages[number].level for number in titles}
    top = [number for number in titles if passages[number].level == min(levels)]
    # Headings that stand together above all the others are the book's title and its author.
    is_above = len(levels) > 1 and top[-1] - min(titles) == len(top) - 1
    if is_above and not any(is_chapter_heading(titles[number]) for number in top):
        book.title = book.title or titles[top[0]]
        titles = {number: title for number, title in titles.items() if number not in top}
        levels.remove(min(levels))
    deepest, *deeper = sorted(levels) or [0]
    if deeper and any(_PART.match(t) for n, t in titles.items() if passages[n].level == deepest):
        deepest = deeper[0]
    starts = {
        n: t for n, t in titles.items() if passages[n].level <= deepest or is_chapter_heading(t)
    }
    if len(lines := _labelled_lines(passages)) >= len(starts):
        starts = lines | starts
    for number, title in starts.items():
        passages[number] = passages[number]._replace(chapter=title)


def _labelled_lines(passages: list[Passage]) -> dict[int, str]:
    """Many in a row are a table of contents, though its last may be the first real heading."""
    lines = (passage.bare_text for passage in passages)
    found = {n: title_of(line) for n, line in enumerate(lines) if is_chapter_heading(line)}
    last_of = {title.lower().rstrip("."): number for number, title in found.items()}
    return {
        number: title
        for number, title in found.items()
        if not any(
            all(n in found for n in range(first, first + _MIN_LISTED + 1))
            for first in range(number - _MIN_LISTED, number + 1)
        )
        or (number + 1 not in found and last_of[title.lower().rstrip(".")] == number)
    }
