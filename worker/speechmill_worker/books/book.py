"""What any source of speech is read as, and how its headings become chapters."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import regex
import webencodings

from speechmill.decoding import undecodable
from speechmill.errors import ErrorCode, JobError
from speechmill_models.text.paragraphs import CHAPTER_HEADING, clean

_MAX_TITLE_CHARACTERS = 200
_LABELLED = regex.compile(rf"{CHAPTER_HEADING}|(?i:prologue|epilogue|preface|foreword|afterword)$")
_PART = regex.compile(r"(?i)(?:part|book|volume) (?:\d+|[IVXLC]+|\w+)(?:$|[.:]| [-\u2013—])")
_MIN_LISTED = 3


class Passage(NamedTuple):
    """A heading, or text that may have several lines and paragraphs."""

    text: str
    level: int = 0  # of a heading, from 1
    chapter: str = ""  # the title of the one that begins here
    title: str = ""  # of a heading whose text has marks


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
    return len(text) < _MAX_TITLE_CHARACTERS and bool(_LABELLED.match(clean(text)))


def find_chapters(book: Book) -> None:
    """From its headings, or if it has none, from lines such as "Chapter 1"."""
    passages = book.passages
    titles = {n: title_of(p.title or p.text) for n, p in enumerate(passages) if p.level}
    levels = Counter(passages[number].level for number in titles)
    first, top = min(titles, default=0), min(levels, default=0)
    stands_alone = len(titles) > 1 and levels[top] == 1 and passages[first].level == top
    if stands_alone and not is_chapter_heading(titles[first]):  # so it is the book's own
        book.title = book.title or titles[first]
        del titles[first], levels[top]
    deepest, *deeper = sorted(levels) or [0]
    if deeper and any(_PART.match(t) for n, t in titles.items() if passages[n].level == deepest):
        deepest = deeper[0]
    starts = {
        n: t for n, t in titles.items() if passages[n].level <= deepest or is_chapter_heading(t)
    }
    if len(starts) < 2:
        starts |= _labelled_lines(passages)
    for number, title in starts.items():
        passages[number] = passages[number]._replace(chapter=title)


def _labelled_lines(passages: list[Passage]) -> dict[int, str]:
    """Many in a row are a table of contents, though its last may be the first real heading."""
    found = {n: title_of(p.text) for n, p in enumerate(passages) if is_chapter_heading(p.text)}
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
