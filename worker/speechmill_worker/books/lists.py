"""The number before an item of a list, which a browser or Word shows and the text lacks."""

import re
from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any, TypeVar

from speechmill_worker.books.book import Passage
from speechmill_worker.books.styles import Styles

_INTEGER = re.compile(r"\s*-?\d{1,9}\s*")
# One that is typed. A capital with a stop is rather an initial.
_OWN_LABEL = re.compile(r"\s*\(?(?:(?:\d{1,3}|[a-z]|[ivx]{2,5})[.)]|[A-Z]\))\s")
_WORD = re.compile(r"[^\W\d_]{2}")
_UNNUMBERED = re.compile(r"none|disc|circle|square|url\(")

_T = TypeVar("_T")


def integer(text: str | None, default: _T) -> int | _T:
    return int(text) if text and _INTEGER.fullmatch(text) else default


def numeral(count: int, *, is_lettered: bool) -> str:
    """A Roman one is given in digits, since it is said so and a lone "i" is not."""
    return ascii_uppercase[count - 1] if is_lettered and 0 < count <= 26 else str(count)


def labelled(label: str, passage: Passage) -> Passage:
    """A bare number is no part of a title, and does not hide that a line is "Chapter One"."""
    text, is_bare = passage.text, not _WORD.search(label)
    if not label or (is_bare and _OWN_LABEL.match(text)):
        return passage
    if not text.strip():
        return passage._replace(text=label)
    # The stop keeps the label apart from a number that the text begins with.
    return passage._replace(text=f"{label}{'.' * label[-1].isalnum()} {text}", title=text * is_bare)


def labels_of(ordered_list: Any, styles: Styles) -> Iterator[tuple[Any, str]]:
    """Each item of an `ol` that shows a number, and that number."""
    items = [each for each in ordered_list.xpath("li | div/li") if not styles.is_hidden(each)]
    step = -1 if "reversed" in ordered_list.attrib else 1
    count = integer(ordered_list.get("start"), len(items) if step < 0 else 1)
    own = styles.list_style(ordered_list) or "alpha" * (ordered_list.get("type") in ("a", "A"))
    for item in items:
        count, style = integer(item.get("value"), count), styles.list_style(item) or own
        if not _UNNUMBERED.search(style):
            yield item, numeral(count, is_lettered="alpha" in style or "latin" in style)
        count += step
