"""Take out of a text what the model surely cannot say. It reads digits and signs itself."""

import unicodedata
from collections.abc import Iterable

import regex

_USUAL_SCRIPTS = ("Latin", "Cyrillic", "Han", "Hiragana", "Katakana", "Hangul", "Bopomofo")
# Of languages that only a fine-tune has.
_OTHER_SCRIPTS = {"ar": "Arabic", "fa": "Arabic", "el": "Greek", "hi": "Devanagari", "th": "Thai"}
_PICTURE = r"[[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}]--[©®™‼⁉〰]]"
_UNREADABLE = r"[\p{Co}\p{Cs}\ufffd]"
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Variation_Selector}\u20e3]")
_BLANK = regex.compile(r"[\s\p{Cc}]+")
_SPEAKABLE = regex.compile(r"[\p{L}\p{N}]")


class TextFilter:
    def __init__(self, languages: Iterable[str]) -> None:
        scripts = [*_USUAL_SCRIPTS, *filter(None, map(_OTHER_SCRIPTS.get, languages))]
        known = "".join(rf"\p{{Script={name}}}" for name in (*scripts, "Common", "Inherited"))
        foreign = rf"[\p{{L}}--[{known}]]"
        # One or two Greek letters are a symbol or a unit, which the model may well know.
        symbol = r"\p{Greek}{1,2}+(?!\p{Greek})"
        self._unspeakable = regex.compile(
            rf"{symbol}(*SKIP)(*FAIL)|{foreign}(?:{foreign}|[\p{{M}}\p{{Cf}}])*"
            rf"|(?={_PICTURE})\X|{_UNREADABLE}+",
            regex.VERSION1,
        )

    def __call__(self, text: str) -> tuple[str, tuple[str, ...]]:
        """The text that remains, which is empty if it holds no word, and what was taken out."""
        text = unicodedata.normalize("NFC", text)
        left_out = tuple(self._unspeakable.findall(text))
        kept = _BLANK.sub(" ", _INVISIBLE.sub("", self._unspeakable.sub(" ", text))).strip()
        return unicodedata.normalize("NFC", kept) if _SPEAKABLE.search(kept) else "", left_out
