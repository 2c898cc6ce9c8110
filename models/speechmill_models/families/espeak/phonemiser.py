"""Text to a voice's phonemes, and which letters, signs and words have none."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from importlib.util import find_spec
from math import ceil

import regex

from speechmill_models.errors import ModelError
from speechmill_models.text.spelling import primary

# espeak reads what it has no name for, like these, as "symbol" or "letter" and then the code.
_NAMELESS = "\u2605\u01c2"
_MAX_SURE_PHONEMES = 600  # it drops what lies beyond a thousand in one clause
_SCRIPTS = {
    "Arabic": "ar fa ku ps sd ug ur",
    "Armenian": "hy",
    "Bengali": "as bn",
    "Cyrillic": "ba be bg kk ky mk mn ru sr tt uk",
    "Devanagari": "hi mr ne",
    "Ethiopic": "am",
    "Georgian": "ka",
    "Greek": "el",
    "Gujarati": "gu",
    "Gurmukhi": "pa",
    "Han": "cmn ja yue zh",
    "Hangul": "ko",
    "Hebrew": "he",
    "Hiragana": "ja",
    "Kannada": "kn",
    "Katakana": "ja",
    "Malayalam": "ml",
    "Myanmar": "my",
    "Sinhala": "si",
    "Tamil": "ta",
    "Telugu": "te",
    "Thai": "th",
}
_SOUND = regex.compile(r"[\p{Ll}\p{Lu}\p{Lo}]")


def require_espeak(family: str) -> None:
    """The piper package brings it."""
    if not all(map(find_spec, ("piper", "onnx"))):
        command = f"pip install '.[{family.lower()}]'"
        raise ModelError(f"{family} voices need an extra: run {command} in speechmill's checkout")


class Phonemiser(ABC):
    """Is used from many threads."""

    has_every_sound = False  # if so, no word need be tried before it is spoken
    is_espeak = True

    def __init__(self, locale: str, known: Mapping[str, object]) -> None:
        """`known` has the phonemes that the voice takes."""
        self.locale, self.language, self._known = locale, primary(locale), known
        scripts = ["Latin", *(s for s, users in _SCRIPTS.items() if self.language in users.split())]
        own = "".join(rf"\p{{scx={script}}}" for script in scripts)
        self.foreign = regex.compile(
            rf"((?:[^\P{{L}}\u02b0-\u02ff{own}][\p{{M}}\u200c\u200d]*+)++)"
        )
        self.can_read = lru_cache(maxsize=8192)(self._can_read)
        self.can_sound = lru_cache(maxsize=32768)(self._can_sound)
        # A language that is not installed fails here, before any work.
        self._nameless = [_bare(self.phonemes(sign))[:4] for sign in _NAMELESS]

    @abstractmethod
    def _sentences(self, text: str) -> list[list[str]]:
        """The phonemes of each."""

    def phonemes(self, text: str) -> list[str]:
        sentences = self._sentences(text)
        if (
            max(map(len, sentences), default=0) > _MAX_SURE_PHONEMES
            and len(words := text.split()) > 1
        ):
            halves = words[: len(words) // 2], words[len(words) // 2 :]
            sentences = [self.phonemes(" ".join(half)) for half in halves]
        return [phoneme for sentence in sentences if sentence for phoneme in (" ", *sentence)][1:]

    def lacks_sounds(self, phonemes: Collection[str]) -> bool:
        """Marks of length, stress and the like can be done without."""
        return any(_SOUND.match(p) for p in set(phonemes) - self._known.keys())

    def mispronounced(self, text: str, phonemes: list[str]) -> tuple[str, ...]:
        """The words of which the voice lacks a sound, given the whole text's phonemes."""
        if not self.lacks_sounds(phonemes):
            return ()
        words = regex.findall(r"\w[\w']*", text)
        return tuple(word for word in words if not self.can_sound(word))

    def _can_sound(self, word: str) -> bool:
        return not self.lacks_sounds(self.phonemes(word))

    def _can_read(self, character: str) -> bool:
        if not self.is_espeak:
            return character.isalnum() and self._can_sound(character)
        # A letter that has a name may still have no sound in a word.
        said = _bare(self.phonemes(character + f" a{character}a" * character.isalpha()))
        return bool(said) and not any(start and start in said for start in self._nameless)


def runs_of(phonemes: Sequence[str], most: int) -> Iterator[Sequence[str]]:
    """As few as have at most that many each, cut between words where that is possible."""
    start = 0
    while (num_left := len(phonemes) - start) > 0:
        end = start + ceil(num_left / ceil(num_left / most))
        if end < len(phonemes):
            end = next((at + 1 for at in range(end - 1, start, -1) if phonemes[at] == " "), end)
        yield phonemes[start:end]
        start = end


def _bare(phonemes: list[str]) -> str:
    return "".join(filter(_SOUND.match, phonemes))
