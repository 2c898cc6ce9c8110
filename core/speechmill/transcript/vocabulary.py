"""The names and terms that a recogniser is to expect."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any
from unicodedata import normalize

MAX_TERMS, MAX_TERM_CHARACTERS = 10_000, 100
_MAX_RECORDED_TERMS = 100
_DIGEST = re.compile(r"\d+ terms with sha256:[0-9a-f]{64}")
# As in a list that was typed on one line, or saved from a spreadsheet. But 1,3-diene is one term.
_SEPARATOR = re.compile(r"[\r\n\t;|\u3001\uff0c]|(?<!\d),|,(?!\d)")
_BEFORE, _AFTER = ' "\u201c\u201e*\u2022\ufeff-', ' "\u201d\u201c'  # quotes and bullets


def terms_of(lines: Iterable[str]) -> list[str]:
    """Sorted, so that the same terms are the same option. Raises ValueError."""
    cells = _SEPARATOR.split(normalize("NFC", "\n".join(lines)))
    terms = {" ".join(cell.split()).lstrip(_BEFORE).rstrip(_AFTER) for cell in cells} - {""}
    if long := [term for term in terms if len(term) > MAX_TERM_CHARACTERS]:
        raise ValueError(
            f"a term has at most {MAX_TERM_CHARACTERS} characters, so give one on each line: "
            f"{min(long)[:40]!r}..."
        )
    if len(terms) > MAX_TERMS:
        raise ValueError(f"it has {len(terms):,} terms; the limit is {MAX_TERMS:,}")
    return sorted(terms)


def recorded(options: Mapping[str, Any]) -> dict[str, Any]:
    """As they are kept with each file of an archive, where a long list is only its digest."""
    if len(terms := options.get("vocabulary") or ()) <= _MAX_RECORDED_TERMS:
        return dict(options)
    sha256 = hashlib.sha256("\n".join(terms).encode(errors="replace")).hexdigest()
    return {**options, "vocabulary": [f"{len(terms)} terms with sha256:{sha256}"]}


def is_digest(terms: list[str]) -> bool:
    return len(terms) == 1 and bool(_DIGEST.fullmatch(terms[0]))
