"""Which voices OuteTTS 0.2 can take. Imports no torch."""

from typing import TYPE_CHECKING

from speechmill_models.checkpoint import Checkpoint
from speechmill_models.errors import RequestError
from speechmill_models.outetts.config import Config
from speechmill_models.outetts.profile import Profile, read_profile
from speechmill_models.outetts.vocabulary import Vocabulary
from speechmill_models.outetts.voice import Speaker
from speechmill_models.synthesis import Casting

if TYPE_CHECKING:
    from speechmill_models.kernels.interface import Kernels
    from speechmill_models.outetts.runner import OuteRunner

_LANGUAGES = ("en", "ko")
# The model knows these only as MeCab cuts them into words, with a dictionary of 250 MB.
_UNSEGMENTED = {"ja": "Japanese", "zh": "Chinese"}


class OuteTts:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.config = Config.read(checkpoint)
        self.vocabulary = Vocabulary(checkpoint, self.config.text.vocab_size)

    def voice(self, casting: Casting) -> Speaker:
        model = f"model {self.checkpoint.name}"
        advice = "give a speaker profile (a JSON file), or no voice at all"
        if casting.name:
            raise RequestError(f"{model} has no named voices, such as {casting.name!r}: {advice}")
        if casting.recording is not None:
            raise RequestError(f"{model} cannot clone a voice from a recording: {advice}")
        if casting.instruction:
            raise RequestError(f"{model} takes no instruction")
        profile = Profile(None, [])
        if casting.profile is not None:
            profile = read_profile(casting.profile, self.vocabulary.durations)
        if (language := casting.language or profile.language or "en") not in _LANGUAGES:
            what = repr(language)
            if language in _UNSEGMENTED:
                what = f"{_UNSEGMENTED[language]}, which needs a dictionary that is not included"
            message = f"{model} cannot speak {what}; its languages are {', '.join(_LANGUAGES)}"
            if not casting.language:
                message += ". That is the profile's language: name one of these to use its voice"
            raise RequestError(message)
        return Speaker(self.vocabulary, profile.lines, language, self.config.sampling)

    def load(self, kernels: "Kernels", num_slots: int | None) -> "OuteRunner":
        from speechmill_models.outetts.runner import OuteRunner

        return OuteRunner(self.checkpoint, self.config, self.vocabulary, kernels, num_slots)
