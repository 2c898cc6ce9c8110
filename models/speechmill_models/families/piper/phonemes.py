"""Text to a Piper voice's phonemes, by the piper package."""

import json
import threading
from collections.abc import Iterable
from typing import Any

from platformdirs import user_cache_path

from speechmill_models.errors import ModelError
from speechmill_models.families.espeak.phonemiser import Phonemiser
from speechmill_models.families.piper.files import VoiceFiles


class PiperPhonemiser(Phonemiser):
    def __init__(self, files: VoiceFiles) -> None:
        import piper
        from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

        try:
            settings = json.loads(files.config.read_bytes())
            self.config = piper.PiperConfig.from_dict(settings)
            code = (settings.get("language") or {}).get("code") or self.config.espeak_voice
            locale = code.replace("cmn", "zh")
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ModelError(f"{files.config} is not a Piper voice's settings: {cause}") from error
        no_session: Any = None
        self._piper = piper.PiperVoice(
            no_session, self.config, download_dir=user_cache_path("speechmill")
        )
        self._name = files.name
        self._lock = threading.Lock()  # it makes some languages' phonemisers on first use
        super().__init__(locale, self.config.phoneme_id_map)
        self.is_espeak = self.config.phoneme_type == "espeak"
        # Pairs of vowels are optional, and the one sound is newer than most voices.
        usual = [sound for sound in DEFAULT_PHONEME_ID_MAP if len(sound) == 1 and sound != "ɝ"]
        self.has_every_sound = self.is_espeak and not self.lacks_sounds(usual)

    def _sentences(self, text: str) -> list[list[str]]:
        try:
            with self._lock:
                return self._piper.phonemize(text)
        except (ImportError, OSError, RuntimeError) as error:
            raise ModelError(f"voice {self._name} cannot make its phonemes: {error}") from error

    def ids(self, phonemes: Iterable[str]) -> list[int]:
        return self._piper.phonemes_to_ids([each for each in phonemes if each in self._known])
