"""Text as the words that a search compares. A change here needs the index to be made again."""

from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import regex

from speechmill.transcript.chinese import converter

# These scripts have no spaces, or join particles to words, so each character counts as a word.
_SCRIPTS = "Han Hiragana Katakana Hangul Thai Lao Khmer Myanmar Tibetan"
_UNSPACED = "[" + "".join(rf"\p{{sc={name}}}" for name in _SCRIPTS.split()) + "ーｰ]"
_LETTER = r"[\p{L}\p{N}]"
_SPACED = f"[{_LETTER}--{_UNSPACED}]"
_JOINERS = r"\u00ad\u200c\u200d\u2060"
_THOUSANDS = r"(?<=\d),(?=\d{3}(?!\d))"
_WORD = regex.compile(
    rf"(?V1)(?=[{_LETTER}&&{_UNSPACED}])\X|{_SPACED}(?:[{_SPACED}\p{{M}}{_JOINERS}]+|{_THOUSANDS})*+"
)
# Accents, and the vowel points of Hebrew and Arabic. Other marks spell different words.
_IGNORED = regex.compile(
    r"(?V1)[[^\p{L}\p{N}\p{M}]\p{Variation_Selector}\u0300-\u036f\u0591-\u05c7"
    r"\u0640\u064b-\u065f\u0670\u02b9-\u02bf]"
)
_PLAIN = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i"}
)
_HAN = regex.compile(r"\p{Han}")
_MAX_CHARACTERS = 100


class Word(NamedTuple):
    text: str
    start: int
    end: int
    spelling: str  # as it was written


def find_words(text: str, offset: int = 0) -> list[Word]:
    return [
        Word(word, offset + match.start(), offset + match.end(), match[0])
        for match in _WORD.finditer(text)
        if (word := fold(match[0]))
    ]


def words_of(text: str) -> list[str]:
    return [word for word in map(fold, _WORD.findall(text)) if word]


@lru_cache(50_000)
def fold(word: str) -> str:
    bare = _IGNORED.sub("", normalize("NFKD", normalize("NFKD", word).casefold()))
    bare = normalize("NFC", bare.translate(_PLAIN))[:_MAX_CHARACTERS]
    # Whisper writes Chinese in either script, whichever the reader uses.
    return converter("t2s").convert(bare) if _HAN.match(bare) else bare
