"""Say words as a user's lexicon respells them."""

import unicodedata
from collections.abc import Mapping

import regex

from speechmill_models.text.paragraphs import UNSPACED

_STRAIGHT = str.maketrans("\u2018\u2019\u02bc\u2010\u2011", "'''--")
_SPACED = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED}]]"
_EDGE = rf"(?:(?<!{_SPACED})|(?!{_SPACED}))"
# Dictionaries write the stressed syllable in capitals, and voices would spell that out.
_SYLLABLES = regex.compile(r"\p{L}+(?:-\p{L}+)+")


class Lexicon:
    """An entry in lower case holds for any case. One with capitals also holds for all capitals."""

    def __init__(self, entries: Mapping[str, str]) -> None:
        said = {_plain(word): _SYLLABLES.sub(_unstressed, how) for word, how in entries.items()}
        self._said = {word.upper(): how for word, how in said.items()} | said
        self._words = regex.compile(rf"(?iV1-f){_EDGE}\L<words>{_EDGE}", words=list(said))

    def respell(self, text: str) -> str:
        if not self._said:
            return text
        text = unicodedata.normalize("NFC", text)
        parts, end, plain = list[str](), 0, _plain(text)
        while found := self._words.search(plain, end):
            if how := self._said.get(found[0]) or self._said.get(found[0].lower()):
                # A name stays a name for the rules that read the Dr. before it.
                how = how[0].upper() + how[1:] if found[0][0].isupper() else how
                parts += text[end : found.start()], how
                end = found.end()
            else:  # a shorter entry may begin within it
                parts.append(text[end : (end := found.start() + 1)])
        return "".join(parts) + text[end:]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).translate(_STRAIGHT)


def _unstressed(found: regex.Match[str]) -> str:
    return found[0] if found[0].isupper() else found[0].lower()
