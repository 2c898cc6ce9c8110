"""Judge whether a transcript is of the text that was to be spoken.

Texts are compared by their letters, without spaces, since a recogniser's harmless errors sound
like what was said and so are spelt much like it. Lost or added speech shows as a gap.
"""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress

import regex
from num2words import num2words
from rapidfuzz.distance import Indel

from speechmill.transcript.chinese import converter
from speechmill_models.text.sentences import SHORT_FORMS
from speechmill_models.text.spelling import primary, spell_out

_MIN_SIMILARITY = 0.65
_MAX_GAP = 8  # in letters
_MAX_GAP_AT_END = 6
_ANCHOR = 4  # fewer letters than these agree by chance
_MAX_SHORT = 12

_NOT_SPOKEN = regex.compile(r"[^\p{L}\p{M}\p{N}]+|(?<=[\p{Latin}\p{Greek}\p{Cyrillic}])\p{M}+")
_SYLLABLE = regex.compile(r"[\p{Han}\p{Hiragana}]")
_KANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}
_SHORTENED = SHORT_FORMS | {"ok": "okay", "e.g": "for example", "i.e": "that is"}
_SHORT_FORM = regex.compile(rf"\b(?:{'|'.join(map(regex.escape, _SHORTENED))})\b")
_SOUNDS = [
    (regex.compile(spelling), sound)
    for spelling, sound in [
        ("ph", "f"),
        (r"(?<=[aeiou])gh|\bk(?=n)|\bw(?=r)|(?<=w)h|(?<=[a-z]{2}[^aeiou ])e\b", ""),
        ("c(?=[eiy])|z", "s"),
        ("[cq]", "k"),
        ("[aeiouy]+", "a"),
        (r"([a-z])\1+", r"\1"),
    ]
]
_ENGLISH_NUMBER = (
    r"(?:zero|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    r"|[mb]illion|point|dollars?|cents?|pounds?|pence|euros?|o'clock)\b"
)
_NUMBERS = regex.compile(
    rf"\b{_ENGLISH_NUMBER}(?:[ ,.-]+(?:(?:and|to) )?{_ENGLISH_NUMBER})*"
    r"|(?:百分之)?[\d\u3007零一二两三四五六七八九十百千万亿億][\d\u3007零一二两三四五六七八九十百千万亿億点.,]*"
)


def similarity(written: str, heard: str, language: str) -> float:
    """From 0, for nothing in common, to 1."""
    return max(Indel.normalized_similarity(*pair) for pair in _readings(written, heard, language))


def matches(written: str, heard: str, language: str) -> bool:
    return any(_agree(*pair) for pair in _readings(written, heard, language))


def _agree(written: str, heard: str) -> bool:
    if not written or not heard:
        return written == heard
    if len(written) <= _MAX_SHORT:  # without context, a word is often heard as another
        is_alike = len(written) <= _ANCHOR or Indel.normalized_similarity(written, heard) >= 0.45
        return is_alike and abs(len(heard) - len(written)) <= 5
    inner, last = _gaps(written, heard)
    return (
        Indel.normalized_similarity(written, heard) >= _MIN_SIMILARITY
        and inner <= _MAX_GAP
        and last <= _MAX_GAP_AT_END
    )


def _gaps(written: str, heard: str) -> tuple[int, int]:
    """The most that one text outruns the other between agreeing stretches, and the ending lost."""
    widest = lead = 0
    for block in Indel.opcodes(written, heard).as_matching_blocks():
        if block.size >= _ANCHOR:
            widest, lead = max(widest, abs(block.a - block.b - lead)), block.a - block.b
    last = len(written) - len(heard) - lead
    return max(widest, -last), last


def _readings(written: str, heard: str, language: str) -> Iterator[tuple[str, str]]:
    language = primary(language)
    first, second = _words(written, language), _words(heard, language)
    yield _letters(_spelt(first, language), language), _letters(_spelt(second, language), language)
    # A number can be said in several ways, and digits do not show which it was.
    if regex.search(r"\d", written + heard):
        first, second = _NUMBERS.sub("0", first), _NUMBERS.sub("0", second)
        if first.count("0") == second.count("0"):
            yield _letters(first, language), _letters(second, language)


def _words(text: str, language: str) -> str:
    text = unicodedata.normalize("NFKC", spell_out(" ".join(text.split()), language)).casefold()
    if language in ("zh", "yue"):
        return str(converter("t2s").convert(text.encode(errors="ignore").decode()))
    return _SHORT_FORM.sub(lambda m: _SHORTENED[m[0]], text) if language == "en" else text


def _spelt(text: str, language: str) -> str:
    """With even the numbers whose endings are uncertain."""

    def words(found: regex.Match[str]) -> str:
        with suppress(Exception):  # each of its languages fails in its own way
            return str(num2words(int(found[0]), lang=language))
        return found[0]

    return regex.sub(r"\d{1,12}", words, text)


def _letters(text: str, language: str) -> str:
    text = _NOT_SPOKEN.sub(
        " ", regex.sub(r"(?<=\p{Latin})\p{M}+", "", unicodedata.normalize("NFD", text))
    )
    if language == "en":
        for spelling, sound in _SOUNDS:
            text = spelling.sub(sound, text)
    # One of these takes as long to say as two letters do.
    return _SYLLABLE.sub(r"\g<0>\g<0>", text.replace(" ", "").translate(_KANA))
