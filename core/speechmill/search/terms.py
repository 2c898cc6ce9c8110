"""What the index holds for a segment, and what it is asked. A change needs it to be made again.

It keeps no positions, since checking a phrase of two common words against them would read much
of the archive. A segment has a term for each word, one for each pair of neighbours, and a few for
the words that follow its end. The index thus gives little more than the true hits.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

NUM_FOLLOWING = 3
_HASH_MASK = (1 << 18) - 1  # keeps the number of distinct terms small in any archive


@dataclass(frozen=True)
class Condition:
    operator: Literal["and", "or"]
    parts: Sequence["Condition | str"]


def language_term(language: str) -> str:
    return f"¤{language}"


def segment_terms(words: Sequence[str], following: Sequence[str], language: str) -> list[str]:
    seams = (_seam(words[-1], following[:count]) for count in range(1, len(following) + 1))
    return list(dict.fromkeys([*_within(words), *seams, language_term(language)]))


def may_begin(phrase: Sequence[str]) -> Condition:
    """Holds for each segment in which the phrase begins, wherever it ends."""
    crossings = (
        Condition("and", [word, _seam(word, phrase[place : place + NUM_FOLLOWING])])
        for place, word in enumerate(phrase[:-1], 1)
    )
    return Condition("or", [Condition("and", _within(phrase)), *crossings])


def _within(words: Sequence[str]) -> list[str]:
    return [*words, *(_hashed("§", f"{first} {second}") for first, second in pairwise(words))]


def _seam(last: str, following: Sequence[str]) -> str:
    return _hashed("¶", " ".join([last, *following]))


def _hashed(mark: str, text: str) -> str:
    return f"{mark}{zlib.crc32(text.encode()) & _HASH_MASK:x}"
