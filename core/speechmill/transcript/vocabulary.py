"""The names and terms that a recogniser is to expect."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar
from unicodedata import normalize

MAX_TERMS, MAX_TERM_CHARACTERS = 10_000, 100
_MAX_RECORDED_TERMS = 100
_DIGEST = re.compile(r"\d+ terms with sha256:[0-9a-f]{64}")
# As in a list that was typed on one line, or saved from a spreadsheet. But 1,3-diene is one term.
_SEPARATOR = re.compile(r"[\r\n\t;|\u3001\uff0c]|(?<!\d),|,(?!\d)")
_BEFORE, _AFTER = ' "\u201c\u201e*\u2022\ufeff-', ' "\u201d\u201c'  # quotes and bullets

_TermsT = TypeVar("_TermsT", bound=Collection[str])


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
    kept = dict(options)
    if len(terms := options.get("vocabulary") or ()) > _MAX_RECORDED_TERMS:
        kept["vocabulary"] = [_digest(terms)]
    if len(entries := options.get("lexicon") or {}) > _MAX_RECORDED_TERMS:
        kept["lexicon"] = {
            _digest(sorted(map("\t".join, entries.items()))): "and their respellings"
        }
    return kept


def _digest(terms: Collection[str]) -> str:
    sha256 = hashlib.sha256("\n".join(terms).encode(errors="replace")).hexdigest()
    return f"{len(terms)} terms with sha256:{sha256}"


def whole(terms: _TermsT) -> _TermsT:
    """Raises ValueError for what `recorded` has put in the place of a long list."""
    if len(terms) == 1 and _DIGEST.fullmatch(next(iter(terms))):
        raise ValueError("this is only the digest of a long list: give the terms themselves")
    return terms
