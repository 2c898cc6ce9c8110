"""A Kokoro voice: its styles, and what it makes of a text."""

from functools import lru_cache

import numpy as np

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.engine.request import Sampling
from speechmill_models.errors import ModelError, RequestError
from speechmill_models.families.espeak.wording import reword
from speechmill_models.families.kokoro.files import LOCALES, TOKENIZER, voice_name
from speechmill_models.families.kokoro.phonemes import KokoroPhonemiser
from speechmill_models.synthesis import Script
from speechmill_models.text.spelling import primary

MAX_PHONEMES = 510  # in one run of the model
_STYLE_SIZE = 256
VOICE_BYTES = 4 * MAX_PHONEMES * _STYLE_SIZE
_MAX_PIECE_PHONEMES = 400  # the makers say that it rushes beyond these


class KokoroVoice:
    sampling = Sampling()  # it has no noise

    def __init__(
        self, checkpoint: Checkpoint, name: str, data: bytes, language: str | None = None
    ) -> None:
        """`data` is the voice's file: a style for each number of phonemes."""
        if len(data) != VOICE_BYTES:
            raise RequestError(f"voice {name} is not one of Kokoro's, of {VOICE_BYTES:,} bytes")
        self.styles = np.frombuffer(data, "<f4").reshape(MAX_PHONEMES, 1, _STYLE_SIZE)
        self.phonemiser = _phonemiser(checkpoint, _locale(name, language))
        self.language = self.phonemiser.language

    def script(self, text: str) -> Script:
        said, left_out = reword(text, self.phonemiser)
        return Script(said, left_out, len(self.phonemiser.phonemes(said)) <= _MAX_PIECE_PHONEMES)


def _locale(name: str, language: str | None) -> str:
    """A voice with a name of its own, such as a blend, is American unless `language` is given."""
    locales = [LOCALES.get(name[0].lower())] if voice_name(name) else list(LOCALES.values())
    if not (known := [locale for locale in locales if locale]):
        raise RequestError(f"voice {name} cannot be used: Japanese and Mandarin have no phonemiser")
    for locale in known:
        if primary(language or locale) == primary(locale):
            return locale
    spoken = ", ".join(dict.fromkeys(map(primary, known)))
    raise RequestError(f"voice {name} speaks {spoken}, not {language}")


@lru_cache(maxsize=16)
def _phonemiser(checkpoint: Checkpoint, locale: str) -> KokoroPhonemiser:
    try:
        vocabulary = dict(checkpoint.read_json(TOKENIZER)["model"]["vocab"])
    except (KeyError, TypeError, ValueError) as error:
        raise ModelError(f"model {checkpoint.name}: {TOKENIZER} has no vocabulary") from error
    return KokoroPhonemiser(locale, vocabulary)
