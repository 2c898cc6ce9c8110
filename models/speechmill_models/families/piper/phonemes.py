"""Text to a voice's phonemes, by the piper package."""

import json
import threading
from functools import lru_cache
from typing import Any

import regex
from platformdirs import user_cache_path

from speechmill_models.errors import ModelError
from speechmill_models.families.piper.files import VoiceFiles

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


class Phonemiser:
    """Is used from many threads."""

    def __init__(self, files: VoiceFiles) -> None:
        import piper
        from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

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
        self.foreign = regex.compile(
            rf"((?:[^\P{{L}}\u02b0-\u02ff{own}][\p{{M}}\u200c\u200d]*+)++)"
        )
        self.can_read = lru_cache(maxsize=8192)(self._can_read)
        self.can_sound = lru_cache(maxsize=32768)(self._can_sound)
        is_espeak = self.config.phoneme_type == "espeak"
        # Pairs of vowels are optional, and the one sound is newer than most voices.
        usual = [sound for sound in DEFAULT_PHONEME_ID_MAP if len(sound) == 1 and sound != "ɝ"]
        self.has_every_sound = is_espeak and not self.lacks_sounds(usual)
        # A language that is not installed fails here, before any work.
        self._nameless = [_bare(self.phonemes(sign))[:4] for sign in _NAMELESS]

    def phonemes(self, text: str) -> list[str]:
        try:
            with self._lock:
                sentences = self._piper.phonemize(text)
        except (ImportError, OSError, RuntimeError) as error:
            raise ModelError(f"voice {self._name} cannot make its phonemes: {error}") from error
        if (
            max(map(len, sentences), default=0) > _MAX_SURE_PHONEMES
            and len(words := text.split()) > 1
        ):
            halves = words[: len(words) // 2], words[len(words) // 2 :]
            sentences = [self.phonemes(" ".join(half)) for half in halves]
        return [phoneme for sentence in sentences if sentence for phoneme in (" ", *sentence)][1:]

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
        return tuple(word for word in words if not self.can_sound(word))

    def _can_sound(self, word: str) -> bool:
        return not self.lacks_sounds(self.phonemes(word))

    def _can_read(self, character: str) -> bool:
        if self.config.phoneme_type != "espeak":
            return character.isalnum() and self._can_sound(character)
        # A letter that has a name may still have no sound in a word.
        said = _bare(self.phonemes(character + f" a{character}a" * character.isalpha()))
        return bool(said) and not any(start and start in said for start in self._nameless)


def _bare(phonemes: list[str]) -> str:
    return "".join(filter(_SOUND.match, phonemes))
