"""How wide text is, and where writing without spaces may be cut."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate, pairwise

import budoux
import regex

_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_UNSPACED = rf"{_CJK}\p{{Line_Break=SA}}\p{{Tibetan}}"  # SA: Thai, Lao, Khmer and Burmese
# Unicode's classes of closing punctuation, small kana and the like, and the vowels of Thai and Lao
# that are letters of their own but belong to the consonant before or after them.
_NO_START = (
    r"\p{Line_Break=CL}\p{Line_Break=CP}\p{Line_Break=EX}\p{Line_Break=IS}\p{Line_Break=NS}"
    r"\p{Line_Break=CJ}\p{Line_Break=IN}\p{Line_Break=PO}\p{M}”’»ะาำๅๆฯະາຳໆ་།។၊။"  # noqa: RUF001
)
_NO_END = r"\p{Line_Break=OP}\p{Line_Break=PR}\p{Canonical_Combining_Class=9}“‘«เ-ไເ-ໄ"  # noqa: RUF001

CJK = regex.compile(f"[{_CJK}]")
UNSPACED = regex.compile(f"[{_UNSPACED}]")
NO_START = regex.compile(f"[{_NO_START}]")
NO_END = regex.compile(f"[{_NO_END}]")
_WIDE = regex.compile(r"[\p{East_Asian_Width=W}\p{East_Asian_Width=F}--\p{M}]", regex.V1)
_UNSEEN = regex.compile(r"[\p{Mn}\p{Me}\p{Cf}]")
_GRAPHEME = regex.compile(r"\X")
_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_THAI = regex.compile(r"\p{Thai}")
_SPACED = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
# A word or a number of a spaced script, such as COVID-19 or 3,000.5, or else one character as seen.
_ATOM = regex.compile(rf"{_SPACED}+(?:[-.,:/'’_@&+．]{_SPACED}+)*|\X", regex.V1)  # noqa: RUF001
_PHRASE_END = regex.compile(r"[\p{Terminal_Punctuation}…་\u200b][\p{Pe}\p{Pf}]*")
_COUNTED = regex.compile(rf"\d[{_CJK}]")

Phrases = Callable[[str], list[str]]


def columns(text: str) -> int:
    """A full-width character takes two, and a combining mark none."""
    if text.isascii():
        return len(text)
    return len(text) + len(_WIDE.findall(text)) - len(_UNSEEN.findall(text))


def graphemes(text: str) -> list[str]:
    return _GRAPHEME.findall(text)


def phrases_for(text: str, language: str) -> Phrases:
    """The BudouX model that suits this text. There is none for Lao, Khmer, Burmese or Tibetan."""
    if _THAI.search(text):
        return _model(budoux.load_default_thai_parser)
    if not CJK.search(text):
        return lambda run: [run]
    if language == "ja" or _KANA.search(text):
        return _model(budoux.load_default_japanese_parser)
    # Whisper writes Chinese either way. The older character set that holds more of it tells which.
    if len(text.encode("big5", "ignore")) > len(text.encode("gb2312", "ignore")):
        return _model(budoux.load_default_traditional_chinese_parser)
    return _model(budoux.load_default_simplified_chinese_parser)


@cache
def _model(load: Callable[[], budoux.Parser]) -> Phrases:
    return load().parse


def split_phrases(run: str, phrases: Phrases, pauses: Iterable[int]) -> list[str]:
    """Cut text that has no spaces between its phrases, after punctuation, and at these offsets."""
    wanted = {*accumulate(map(len, phrases(run))), *pauses}
    wanted |= {found.end() for found in _PHRASE_END.finditer(run)}
    # A straight quotation mark looks the same at both ends, so only counting tells its side.
    for number, found in enumerate(regex.finditer('"', run)):
        inner, outer = found.span() if number % 2 else found.span()[::-1]
        if inner in wanted:
            wanted.remove(inner)
            wanted.add(outer)
    return _cut(run, [offset for offset in _atom_ends(run) if offset in wanted])


def split_finely(run: str) -> list[str]:
    """Cut it wherever a line may end."""
    return _cut(run, _atom_ends(run))


def _atom_ends(run: str) -> list[int]:
    return list(accumulate(map(len, _ATOM.findall(run))))[:-1]


def _cut(run: str, offsets: list[int]) -> list[str]:
    allowed = [
        at
        for at in offsets
        if not (NO_START.match(run, at) or NO_END.match(run, at - 1) or _COUNTED.match(run, at - 1))
    ]
    return [run[start:end] for start, end in pairwise([0, *allowed, len(run)])]
