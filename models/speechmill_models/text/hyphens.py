"""Tell a word that was broken at a line's end from one that has a hyphen of its own."""

from collections.abc import Container
from functools import cache, cached_property

import regex

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:[-\u2010]\p{L}[\p{L}\p{M}]*+)*+")
_HEAD = regex.compile(r"(?r)([\p{L}\p{M}]{1,40})[-\u2010]")
_TAIL = regex.compile(r"[\p{L}\p{M}]{1,40}")
_OPEN_RANGE = regex.compile(r"\d[-\u2013]")
_AMERICAN = {"our": "or", "is": "iz", "re": "er", "ence": "ense", "ll": "l"}
_BRITISH = regex.compile(
    r"(?<=\w\w)(?:our|is(?=e|ing|ation)|re(?=s?$)|ence(?=s?$)|ll(?=ed|ing|er))"
)
_ENDINGS = ("by", "field", "ford", "ham", "land", "man", "son", "ton", "wood")  # of names
_CONJUNCTIONS = ("and", "or", "to", "und", "oder", "en", "of")  # as in "pre- and post-war"


class Hyphens:
    """The text's own spelling elsewhere counts first, and then the language's dictionary."""

    def __init__(self, text: str, language: str | None) -> None:
        self._text, self._language = text, language or "en"

    @cached_property
    def _own_words(self) -> set[str]:
        return {word.replace("\u2010", "-").lower() for word in set(_WORD.findall(self._text))}

    def mended(self, line: str, following: str) -> str | None:
        """The line, ready to have the next one added. None if it ends in no hyphen."""
        before, after = _HEAD.match(line), _TAIL.match(following)
        if not (before and after):
            is_range = _OPEN_RANGE.match(line[-2:]) and following[0].isdecimal()
            return line if before or is_range else None
        if after[0][0].isupper() and not before[1].isupper():
            return line
        head, tail = before[1].lower(), after[0].lower()
        if f"{head}-{tail}" in self._own_words:
            return line
        known = dictionary(self._language)
        if (
            head + tail in self._own_words
            or head + tail in known
            or _american(head + tail) in known
        ):
            return line[:-1]
        if tail in _CONJUNCTIONS and following.startswith(" ", after.end()):
            return f"{line} "
        # In a compound, a hyphen falls between two words.
        is_ending = len(tail) == 1 or (before[1].istitle() and tail in _ENDINGS)
        return line if head in known and tail in known and not is_ending else line[:-1]


def _american(word: str) -> str:
    """As the dictionary of English has it."""
    return _BRITISH.sub(lambda found: _AMERICAN[found[0]], word)


@cache
def dictionary(language: str) -> Container[str]:
    from spellchecker import SpellChecker

    if language not in SpellChecker.languages():
        return ()
    return frozenset(SpellChecker(language).word_frequency.keys())
