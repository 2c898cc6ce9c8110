"""Tell a page's note marks and page numbers from the numbers of its text."""

import re
from typing import Any

from speechmill_models.text.markup import RAISED
from speechmill_worker.books.styles import Styles

_MAX_CHARACTERS = 20
# By epub:type, role or class
_NOTE = re.compile(r"noteref|(?:foot|end)note-?(?:ref|back|link)|fnanchor|backlink")
_COUNTER = re.compile(r"(?:page|line|^l)-?(?:num(?:ber)?|no)$|page-?break$")
_PAGE = re.compile(r"(?i:\W*(?:p|pg|page)\W*)?\W*(?:\d+|[ivxlc]+)\W*")
_LABEL = re.compile(r"\[\w{1,4}\]|\[?[*†‡§¶↩↑^\ufe0e\ufe0f]+\]?")
_NUMBER = re.compile(r"\d{1,4}\.?|\(\d{1,4}\)")
_LETTERS = re.compile(r"[a-z]|[ivx]{2,5}")
_DIGITS = re.compile(r"[-+\u2212]?\d[\d,\u2013]*[-+]?")
# What a note's mark clings to. A page or a section that is referred to follows other things.
_PROSE = re.compile(r"(?:\w|\S[,;:!?)\"'”\u2019]|(?:[^\W\d_]{4}|[\d)”\u2019])\. ?)\Z")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def leads_within(element: Any) -> bool:
    """Whether it is a link to another place in the book."""
    return element.tag == "a" and not re.match(r"\w+:|//|$", element.get("href", ""))


def kinds_of(element: Any) -> set[str]:
    names = f"{element.get('epub:type', '')} {element.get('role', '')}"
    return {name.removeprefix("doc-") for name in names.split()}


def marked_text(element: Any, styles: Styles, before: str, *, in_heading: bool) -> str | None:
    """Empty for a mark, and raised or lowered for such digits. None if it is ordinary text.

    `before` is the end of its paragraph's text so far.
    """
    kinds = kinds_of(element)
    names = [*kinds, *element.get("class", "").lower().split()]
    is_named = any(_NOTE.search(name) or _COUNTER.search(name) for name in names)
    if not (is_named or styles.is_raised(element) or element.tag == "sub" or leads_within(element)):
        return None
    whole = "".join(element.itertext())
    if len(text := "".join(whole.split())) > _MAX_CHARACTERS:
        return None
    is_raised = any(map(styles.is_raised, element.iter()))
    read: str | None = None
    if is_named and any(map(_NOTE.search, names)):
        read = ""
    elif is_named:  # a class may as well say that a heading begins a new page
        is_heading = any(re.fullmatch("h[1-6]", each.tag) for each in element.iter())
        read = "" if _PAGE.fullmatch(text) and not is_heading else None
    elif _is_note_mark(element, text, before, is_raised=is_raised, in_heading=in_heading):
        read = ""
    elif _DIGITS.fullmatch(text) and (is_raised or element.tag == "sub"):
        # They stay raised, so that 5 m² is told from a mark as it is in plain text.
        read = text.replace("\u2212", "-").translate(RAISED if is_raised else _LOWERED)
    return read if read is None else read + " " * (whole != whole.strip())


def is_raised_mark(text: str, before: str) -> bool:
    """Of raised letters. But 2 may be raised to n, and Mr may have a raised r."""
    return bool(_LETTERS.fullmatch(text) and re.search(r"(?:[^\w)]|\w{4})\Z", before))


def _is_note_mark(
    element: Any, text: str, before: str, *, is_raised: bool, in_heading: bool
) -> bool:
    is_linked = any(map(leads_within, element.iter("a")))
    if _LABEL.fullmatch(text) or (is_linked and is_raised):
        return True
    if is_raised:
        return is_raised_mark(text, before)
    if in_heading or not (is_linked and _NUMBER.fullmatch(text)):
        return False
    opens_a_note = not before and bool((element.tail or "").strip())
    return opens_a_note or bool(_PROSE.search(before))
