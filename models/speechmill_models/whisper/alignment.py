"""Word times, from where the decoder looked in the audio as it chose each token."""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from speechmill_models.whisper.config import SECONDS_PER_POSITION
from speechmill_models.whisper.request import TimedWord
from speechmill_models.whisper.vocabulary import Vocabulary

_MAX_CHARACTER_TOKENS = 8
_MAX_TAIL_SECONDS = 0.3
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


class _Piece(NamedTuple):
    """Whole characters, and the tokens that spell them."""

    text: str
    tokens: range


def token_fits(attention: Tensor) -> NDArray[np.float32]:
    """[heads, tokens, positions] -> [tokens, positions]"""
    # Each head has positions that draw every token. What counts is how one differs from the rest.
    centred = attention - attention.mean(1, keepdim=True)
    scores = centred / centred.square().mean(1, keepdim=True).sqrt().clamp(min=1e-12)
    return scores.mean(0).cpu().numpy()


def token_edges(fits: NDArray[np.float32]) -> list[float]:
    """Token i lasts from edge i to edge i + 1, in seconds."""
    return [edge * SECONDS_PER_POSITION for edge in best_path(fits)]


def best_path(scores: NDArray[np.float32]) -> list[int]:
    """Share the columns among the rows in order, for the highest sum. A row may get none."""
    num_rows, length = scores.shape
    sums = np.zeros((num_rows, length + 1))
    np.cumsum(scores, axis=1, out=sums[:, 1:])
    gains = np.empty_like(sums)  # of each row, for each place at which it may begin
    best = sums[0]
    for row in range(1, num_rows):
        best = np.maximum.accumulate(np.subtract(best, sums[row], out=gains[row])) + sums[row]
    edges = [length]
    for row in range(num_rows - 1, 0, -1):
        edges.append(int(gains[row, : edges[-1] + 1].argmax()))
    return [0, *reversed(edges)]


def timed_words(
    vocabulary: Vocabulary, tokens: Sequence[int], logprobs: Sequence[float], edges: Sequence[float]
) -> tuple[TimedWord, ...]:
    words = []
    for pieces in _grouped(list(_pieces(vocabulary, tokens))):
        spoken = [i for piece in pieces if _is_spoken(piece.text) for i in piece.tokens]
        spoken = spoken or [i for piece in pieces for i in piece.tokens]
        probability = fmean(math.exp(logprobs[i]) for i in spoken)
        text = "".join(piece.text for piece in pieces)
        # Punctuation is written during a word's last sound, and the pause after it.
        end = min(edges[pieces[-1].tokens.stop], edges[spoken[-1] + 1] + _MAX_TAIL_SECONDS)
        words.append(TimedWord(text, edges[spoken[0]], end, probability))
    return tuple(words)


def _pieces(vocabulary: Vocabulary, tokens: Sequence[int]) -> Iterator[_Piece]:
    start = 0
    for end in range(1, len(tokens) + 1):
        text = vocabulary.decode(list(tokens[start:end]))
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
        is_new = first.isspace() or _is_unspaced(first) or _is_unspaced(last)
        if opening or not groups or (is_new and not unicodedata.category(first).startswith("M")):
            groups.append([])
        groups[-1] += [*opening, piece]
        last, opening = piece.text[-1], []
    return [*groups[:-1], [*(groups[-1] if groups else []), *opening]] if pieces else []


def _opens(text: str) -> bool:
    return any(unicodedata.category(character) in ("Ps", "Pi") for character in text)


def _is_spoken(text: str) -> bool:
    return any(unicodedata.category(character)[0] in "LNM" for character in text)


def _is_unspaced(character: str) -> bool:
    return bool(character) and unicodedata.name(character, "").startswith(_UNSPACED)
