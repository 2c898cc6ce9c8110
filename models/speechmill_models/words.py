"""Group tokens into words that never split a character. Imports no torch."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from speechmill_models.engine.streaming import Decode
from speechmill_models.recognition import TimedWord
from speechmill_models.scripts import is_unspaced

_MAX_CHARACTER_TOKENS = 8
_MAX_TAIL_SECONDS = 0.3
_SENTENCE_END = re.compile(r"(?:[?!。\uff1f\uff01]|\w{4}\.|\b[a-z]+\.)\W*$")  # but not Mr. or U.S.


class _Piece(NamedTuple):
    """Whole characters, and the tokens that spell them."""

    text: str
    tokens: range


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def ends_sentence(word: str) -> bool:
    return bool(_SENTENCE_END.search(word))


def timed_words(
    decode: Decode,
    tokens: Sequence[int],
    logprobs: Sequence[float],
    times: Sequence[tuple[float, float]],  # each token's start and end
) -> tuple[TimedWord, ...]:
    words = []
    for pieces in _grouped(list(_pieces(decode, tokens))):
        spoken = [i for piece in pieces if _is_spoken(piece.text) for i in piece.tokens]
        spoken = spoken or [i for piece in pieces for i in piece.tokens]
        probability = fmean(math.exp(logprobs[i]) for i in spoken)
        text = "".join(piece.text for piece in pieces)
        # Punctuation is written during a word's last sound, and the pause after it.
        end = min(times[pieces[-1].tokens[-1]][1], times[spoken[-1]][1] + _MAX_TAIL_SECONDS)
        words.append(TimedWord(text, times[spoken[0]][0], end, probability))
    return tuple(words)


def _pieces(decode: Decode, tokens: Sequence[int]) -> Iterator[_Piece]:
    start = 0
    for end in range(1, len(tokens) + 1):
        text = decode(list(tokens[start:end]))
        is_cut = text.endswith("\ufffd") and end - start < _MAX_CHARACTER_TOKENS
        if end == len(tokens) or not is_cut:
            yield _Piece(text, range(start, end))
            start = end


def _grouped(pieces: Sequence[_Piece]) -> list[list[_Piece]]:
    """In a script without spaces, each piece is a word. Punctuation never stands alone."""
    groups: list[list[_Piece]] = []
    opening: list[_Piece] = []  # punctuation that may belong to what follows
    last = ""  # of the last spoken piece
    for piece in pieces:
        first = piece.text[:1] or "."
        if not _is_spoken(piece.text):
            opens = first.isspace() or unicodedata.category(first) in ("Ps", "Pi")
            (opening if opening or opens or not groups else groups[-1]).append(piece)
            continue
        while groups and opening and not _opens(opening[0].text):
            if not any(later.text[:1].isspace() for later in [*opening[1:], piece]):
                break
            groups[-1].append(opening.pop(0))  # a dash, or a French question mark
        is_new = first.isspace() or is_unspaced(first) or is_unspaced(last)
        if opening or not groups or (is_new and not unicodedata.category(first).startswith("M")):
            groups.append([])
        groups[-1] += [*opening, piece]
        last, opening = piece.text[-1], []
    return [*groups[:-1], [*(groups[-1] if groups else []), *opening]] if pieces else []


def _opens(text: str) -> bool:
    return any(unicodedata.category(character) in ("Ps", "Pi") for character in text)


def _is_spoken(text: str) -> bool:
    return any(unicodedata.category(character)[0] in "LNM" for character in text)
