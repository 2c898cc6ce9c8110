"""What the index holds for a segment, and what it is asked. A change needs it to be made again.

It keeps no positions, since checking a phrase of two common words against them would read much
of the archive. A segment has a term for each word, its stem and each pair of neighbours, and a few
for the words that follow its end. The index thus gives little more than the true hits.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Literal

NUM_FOLLOWING = 3
RANGE_SIZE = 16
_RANGE_BITS = (4, 8, 12, 16)
_HASH_MASK = (1 << 18) - 1  # keeps the number of distinct terms small in any archive


@dataclass(frozen=True)
class Condition:
    operator: Literal["and", "or"]
    parts: Sequence["Condition | str"]


class Prefix(str):
    """Any term that begins with it."""


def stem_term(stem: str, language: str) -> str:
    return f"·{language}·{stem}"


def language_term(language: str) -> str:
    return f"¤{language}"


def speaker_term(speaker: str) -> str:
    """Of an id or a name."""
    return _hashed("¬", speaker.casefold())


def range_terms(document: int) -> list[str]:
    """They place a document among its neighbours, for an index that cannot be read in order."""
    return [f"¦{bits}x{document >> bits}" for bits in _RANGE_BITS]


def in_ranges(first_document: int, last_document: int) -> Condition:
    """Holds for these documents, and some on either side."""
    count = last_document - first_document + 1
    bits = max((bits for bits in _RANGE_BITS if 1 << bits < count), default=_RANGE_BITS[0])
    ranges = range(first_document >> bits, (last_document >> bits) + 1)
    return Condition("or", [f"¦{bits}x{number}" for number in ranges])


def segment_terms(words: Sequence[str], following: Sequence[str], language: str) -> list[str]:
    seams = (_seam(words[-1], following[:count]) for count in range(1, len(following) + 1))
    pairs = starmap(_pair, pairwise(words))
    return list(dict.fromkeys([*words, *pairs, *seams, language_term(language)]))


def may_begin(phrase: Sequence[str]) -> Condition:
    """Holds for each segment in which the phrase begins, wherever it ends."""
    rest: list[Condition] = []
    for place in reversed(range(1, len(phrase))):
        last, word = phrase[place - 1 : place + 1]
        goes_on = Condition("and", [word, _pair(last, word), *rest])
        rest = [Condition("or", [goes_on, _seam(last, phrase[place : place + NUM_FOLLOWING])])]
    return Condition("and", [phrase[0], *rest])


def _pair(first: str, second: str) -> str:
    return _hashed("§", f"{first} {second}")


def _seam(last: str, following: Sequence[str]) -> str:
    return _hashed("¶", " ".join([last, *following]))


def _hashed(mark: str, text: str) -> str:
    return f"{mark}{zlib.crc32(text.encode()) & _HASH_MASK:x}"
