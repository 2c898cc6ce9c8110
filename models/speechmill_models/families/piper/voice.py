"""A Piper voice: who speaks, and what it makes of a text."""

from functools import lru_cache

import regex

from speechmill_models.engine.request import Sampling
from speechmill_models.errors import RequestError
from speechmill_models.families.espeak.phonemiser import require_espeak
from speechmill_models.families.espeak.wording import reword
from speechmill_models.families.piper.files import VoiceFiles
from speechmill_models.families.piper.phonemes import PiperPhonemiser
from speechmill_models.synthesis import Script
from speechmill_models.text.spelling import primary

_MAX_SIZE = 300  # in letters: about 20 s, and the voices learnt from shorter recordings
_DIGIT = regex.compile(r"\d")
_SYLLABLE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")


class PiperVoice:
    sampling = Sampling(temperature=1.0)

    def __init__(
        self, files: VoiceFiles, speaker: str | None = None, language: str | None = None
    ) -> None:
        require_espeak("Piper")
        self.files = files
        self.phonemiser = _phonemiser(files)
        self.language = self.phonemiser.language
        self.sample_rate: int = self.phonemiser.config.sample_rate
        if language and primary(language) != self.language:
            raise RequestError(f"voice {files.name} speaks {self.language}, not {language}")
        self.speaker_id = self._speaker_id(speaker)

    def script(self, text: str) -> Script:
        said, left_out = reword(text, self.phonemiser)
        size = len(said) + 6 * len(_DIGIT.findall(said)) + 3 * len(_SYLLABLE.findall(said))
        return Script(said, left_out, size <= _MAX_SIZE)

    def _speaker_id(self, speaker: str | None) -> int:
        config = self.phonemiser.config
        if speaker is None:
            return config.default_speaker_id
        names = config.speaker_id_map
        # Names come first, since some voices' speakers have numbers for names.
        for candidates in (names, {name.casefold(): id_ for name, id_ in names.items()}):
            if (found := candidates.get(speaker, candidates.get(speaker.casefold()))) is not None:
                return found
        if regex.fullmatch("[0-9]{1,9}", speaker) and int(speaker) < max(config.num_speakers, 1):
            return int(speaker)
        if config.num_speakers <= 1:
            raise RequestError(
                f"voice {self.files.name} has one speaker, and no {speaker!r}: "
                "give another voice by its whole name, such as en_US-john-medium"
            )
        some = ", ".join([*names][:20]) + ", ..." * (len(names) > 20)
        raise RequestError(
            f"voice {self.files.name} has no speaker {speaker!r}: "
            f"give a number from 0 to {config.num_speakers - 1}{some and ', or one of '}{some}"
        )


@lru_cache(maxsize=16)
def _phonemiser(files: VoiceFiles) -> PiperPhonemiser:
    return PiperPhonemiser(files)
