"""The number before an item of a list, which a browser or Word shows and the text lacks."""

import re
from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any

from speechmill_worker.books.styles import Styles

_INTEGER = re.compile(r"\s*-?\d{1,9}\s*")
_OWN_LABEL = re.compile(r"\s*\(?(?:\d{1,3}|[A-Za-z]|[ivx]{2,5})[.)]\s")


def integer(text: str | None, default: int) -> int:
    return int(text) if text and _INTEGER.fullmatch(text) else default


def numeral(count: int, *, is_lettered: bool) -> str:
    """A Roman one is given in digits, since it is said so and a lone "i" is not."""
    return ascii_uppercase[count - 1] if is_lettered and 0 < count <= 26 else str(count)


def labelled(label: str, text: str) -> str:
    """The stop keeps the label apart from a number that the text begins with."""
    if not label or _OWN_LABEL.match(text):
        return text
    return f"{label}{'.' * label[-1].isalnum()} {text}" if text.strip() else label


def labels_of(ordered_list: Any, styles: Styles) -> Iterator[tuple[Any, str]]:
    """Each item of an `ol` that shows a number, and that number."""
    items = ordered_list.findall("li")
    step = -1 if "reversed" in ordered_list.attrib else 1
    count = integer(ordered_list.get("start"), len(items) if step < 0 else 1)
    for item in items:
        count = integer(item.get("value"), count)
        if not styles.is_unnumbered(item):
            is_lettered = ordered_list.get("type") in ("a", "A") or styles.is_lettered(item)
            yield item, numeral(count, is_lettered=is_lettered)
        count += step
