# ruff: noqa: RUF001
"""Text to Kokoro's phonemes: espeak's, respelt as the model saw them in training."""

from typing import Any

import regex

from speechmill_models.families.espeak.phonemiser import Phonemiser
from speechmill_models.text.rules import any_of

_ESPEAK_VOICES = {"en-GB": "en-gb-x-rp"}  # the others go by their locales
# The model has one letter for each diphthong and affricate.
_JOINED = {"aɪ": "I", "aʊ": "W", "eɪ": "A", "oʊ": "O", "ɔɪ": "Y", "tʃ": "ʧ", "dʒ": "ʤ"}
_ENGLISH = _JOINED | {"ɐ": "ə", "r": "ɹ", "x": "k", "ç": "k", "ɬ": "l", "ʲ": "", "\u0303": ""}
_RESPELT = {
    "en-US": _ENGLISH
    | {"ɚɹ": "əɹ", "ɚ": "əɹ", "ɜːɹ": "ɜɹ", "ɜː": "ɜɹ", "ɹɹ": "ɹ", "ɪə": "iə", "ː": "", "o": "ɔ"}
    | {"ɾ": "T", "ʔ": "t", "n\u0329": "ᵊn", "l\u0329": "ᵊl", "m\u0329": "ᵊm"},
    "en-GB": _ENGLISH | {"əʊ": "Q", "eə": "ɛː", "iə": "ɪə", "æ": "a"},
    "it": _JOINED | {"ts": "ʦ", "dz": "ʣ"},
    "hi": _JOINED | {"r.": "ɽ", "ɦ": "h", "ʐ": "ʒ"},
}
_FINAL_VOWEL = regex.compile(r"(?<=[^\sˈˌ])(?<![aeɔ])ɪ(?![\p{L}])")  # of "happy"
# espeak drops quotation marks, and gives a semicolon for a dash. Both shape the model's delivery.
_KEPT = regex.compile(r'( ?[—"] ?)')
_STOPS = ",.;:!?"


class KokoroPhonemiser(Phonemiser):
    def __init__(self, locale: str, vocabulary: dict[str, int]) -> None:
        import piper

        voice = _ESPEAK_VOICES.get(locale, locale.lower())
        config = piper.PiperConfig(0, 1, 0, voice, {}, piper.PhonemeType.ESPEAK)
        no_session: Any = None
        self._espeak = piper.PiperVoice(no_session, config)  # which has the lock that espeak needs
        self._vocabulary = vocabulary
        self._respelt = _RESPELT.get(locale, _JOINED)
        self._respelling = regex.compile(any_of(self._respelt))
        super().__init__(locale, vocabulary)

    def _sentences(self, text: str) -> list[list[str]]:
        parts = _KEPT.split(text)
        for index, part in enumerate(parts):
            if index % 2 == 0:
                words = part.lstrip(_STOPS + " ")
                parts[index] = part[: len(part) - len(words)] + self._of_words(words)
            elif '"' in part:  # a sentence may have only one of a pair
                opens = (part[0] == " " or not parts[index - 1]) and part[-1] != " "
                parts[index] = part.replace('"', "“" if opens else "”")
        return [list("".join(parts))]

    def _of_words(self, text: str) -> str:
        sounds = " ".join("".join(each).strip() for each in self._espeak.phonemize(text))
        sounds = _FINAL_VOWEL.sub("i", sounds) if self.locale == "en-GB" else sounds
        return self._respelling.sub(lambda found: self._respelt[found[0]], sounds)

    def ids(self, phonemes: str) -> list[int]:
        return [self._vocabulary[each] for each in phonemes if each in self._vocabulary]
