"""Text as words of the letters a to z, which is all that the model reads. Imports no torch."""

import unicodedata
from itertools import groupby, pairwise
from typing import NamedTuple

import regex
from anyascii import anyascii

_HANGUL = "HANGUL SYLLABLE "
_LATIN = regex.compile(r"\p{Latin}+")
# Unicode counts some signs as punctuation that a reader would say.
_SILENT = regex.compile(
    r"(?![#%&@§¶‰‱*/\\^_†‡•\u2032\u2033])[\p{P}\s\p{Cc}\p{Cf}\p{Sk}\p{Variation_Selector}\u02bc]"
)
_CLUSTER = regex.compile(r"\X")
_INVISIBLE = regex.compile(r"[\u00ad\u2060\ufeff]")
# Over one letter for each cluster: w for a spoken one, and ' for an apostrophe
_WORD = regex.compile(r"w+(?:'w+)*")
_APOSTROPHES = "'`\u2019\u02bc\u00b4"


class Word(NamedTuple):
    letters: str
    written: str  # with its punctuation, and the space before it


def read_words(text: str) -> tuple[list[Word], tuple[str, ...]]:
    """The words that can be spoken, and what lies between them that cannot."""
    clusters: list[str] = []
    left_out = []
    whole = _CLUSTER.findall(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))
    for is_kept, run in groupby(whole, lambda c: bool(_letters(c) or _SILENT.match(c))):
        if is_kept:
            clusters += run
        else:
            left_out.append("".join(run))
            clusters.append(" ")
    sounds = [_letters(cluster) for cluster in clusters]
    kinds = "".join(map(_kind, clusters, sounds))
    spans = [match.span() for match in _WORD.finditer(kinds)]
    cuts = [
        space if (space := kinds.rfind(" ", end, start)) >= 0 else start
        for (_, end), (start, _) in pairwise(spans)
    ]
    words: list[Word] = []
    for (start, end), (low, high) in zip(spans, pairwise([0, *cuts, len(kinds)]), strict=False):
        shown = "".join(" " if kinds[n] == " " else clusters[n] for n in range(low, high))
        gap = " " if words and kinds[low] == " " else ""
        words.append(Word("".join(sounds[start:end]), gap + " ".join(shown.split())))
    return words, tuple(left_out)


def _kind(cluster: str, sound: str) -> str:
    if sound:
        return "w"
    if cluster in _APOSTROPHES:
        return "'"
    return " " if cluster.isspace() or unicodedata.category(cluster[0]) == "Cc" else "."


def _letters(cluster: str) -> str:
    base = cluster[0]
    if not base.isalpha():
        return ""
    if (name := unicodedata.name(base, "")).startswith(_HANGUL):
        # The makers romanise with uroman, which but for one vowel gives a syllable's name.
        return name.removeprefix(_HANGUL).lower().replace("wae", "wai")
    if not _LATIN.fullmatch(base := unicodedata.normalize("NFKC", base)):
        return ""
    return "".join(filter(str.isalpha, anyascii(base).lower()))
