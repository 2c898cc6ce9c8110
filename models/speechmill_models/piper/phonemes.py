"""Text to a voice's phonemes, by the piper package."""

import json
import threading
import unicodedata
from functools import lru_cache
from typing import Any

import regex
from platformdirs import user_cache_path

from speechmill_models.errors import ModelError
from speechmill_models.piper.files import VoiceFiles

# espeak names a character that it cannot read by its code, its script or just as a letter.
_NAMELESS = {"\u2605": "symbol", "\u01c2": "letter"}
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


class Phonemiser:
    """Is used from many threads."""

    def __init__(self, files: VoiceFiles) -> None:
        import piper

        try:
            settings = json.loads(files.config.read_bytes())
            self.config = piper.PiperConfig.from_dict(settings)
            code = (settings.get("language") or {}).get("code") or self.config.espeak_voice
            self.language: str = regex.split("[-_]", code)[0].lower().replace("cmn", "zh")
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ModelError(f"{files.config} is not a Piper voice's settings: {cause}") from error
        no_session: Any = None
        self._piper = piper.PiperVoice(
            no_session, self.config, download_dir=user_cache_path("speechmill")
        )
        self._name = files.name
        self._lock = threading.Lock()  # it makes some languages' phonemisers on first use
        scripts = ["Latin", *(s for s, users in _SCRIPTS.items() if self.language in users.split())]
        own = "".join(rf"\p{{scx={script}}}" for script in scripts)
        self.foreign = regex.compile(rf"[^\P{{L}}{own}][\p{{M}}]*")
        self.can_read = lru_cache(maxsize=8192)(self._can_read)
        self.phonemes("a")  # a language that is not installed fails here, before any work

    def phonemes(self, text: str) -> list[str]:
        try:
            with self._lock:
                sentences = self._piper.phonemize(text)
        except (ImportError, OSError, RuntimeError) as error:
            raise ModelError(f"voice {self._name} cannot make its phonemes: {error}") from error
        return [phoneme for sentence in sentences for phoneme in (" ", *sentence)][1:]

    def ids(self, phonemes: list[str]) -> list[int]:
        known = self.config.phoneme_id_map
        return self._piper.phonemes_to_ids([phoneme for phoneme in phonemes if phoneme in known])

    def lacks_sounds(self, phonemes: list[str]) -> bool:
        """Marks of length, stress and the like can be done without."""
        return any(_SOUND.match(p) for p in set(phonemes) - self.config.phoneme_id_map.keys())

    def mispronounced(self, text: str, phonemes: list[str]) -> tuple[str, ...]:
        """The words of which the voice lacks a sound, given the whole text's phonemes."""
        if not self.lacks_sounds(phonemes):
            return ()
        words = regex.findall(r"\w[\w']*", text)
        return tuple(word for word in words if self.lacks_sounds(self.phonemes(word)))

    def _can_read(self, character: str) -> bool:
        phonemes = self.phonemes(character)
        if self.config.phoneme_type != "espeak":
            return character.isalpha() and not self.lacks_sounds(phonemes)
        said = _bare(phonemes)
        if not said or self.lacks_sounds(phonemes):
            return False
        # Of two characters without names, the readings share all but the last digit.
        if character.isalpha() and not self.foreign.match(character) and character < "\u0180":
            return True
        return not any(said.startswith(start) for start in self._nameless())

    def _nameless(self) -> list[str]:
        starts = []
        for one, other in ("\u2605\U0001d100", "\u01c2\ua74f"):
            first, second = _bare(self.phonemes(one)), _bare(self.phonemes(other))
            size = next((i for i, (a, b) in enumerate(zip(first, second)) if a != b), 0)
            starts += [first[:size]] * (size > 2)
        return starts


def _bare(phonemes: list[str]) -> str:
    return "".join(p for p in phonemes if unicodedata.category(p[0]) in ("Ll", "Lu", "Lo"))
