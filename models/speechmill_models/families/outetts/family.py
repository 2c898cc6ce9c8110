"""Which voices OuteTTS 0.2 can take. Imports no torch."""

from typing import TYPE_CHECKING

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.errors import RequestError
from speechmill_models.families.outetts.config import Config
from speechmill_models.families.outetts.profile import Profile, read_profile
from speechmill_models.families.outetts.vocabulary import Vocabulary
from speechmill_models.families.outetts.voice import Speaker
from speechmill_models.synthesis import VoiceChoice

if TYPE_CHECKING:
    from speechmill_models.families.outetts.runner import OuteRunner
    from speechmill_models.kernels.interface import Kernels

_LANGUAGES = ("en", "ko")
# The model knows these only as MeCab cuts them into words, with a dictionary of 250 MB.
_UNSEGMENTED = {"ja": "Japanese", "zh": "Chinese"}


class OuteTts:
    voice_names = ()

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.config = Config.read(checkpoint)
        self.vocabulary = Vocabulary(checkpoint, self.config.text.vocab_size)

    def voice(self, choice: VoiceChoice) -> Speaker:
        model = f"model {self.checkpoint.name}"
        defaults = "give a speaker profile (a JSON file), or no voice at all"
        if choice.name:
            raise RequestError(f"{model} has no named voices, such as {choice.name!r}: {defaults}")
        if choice.recording is not None:
            raise RequestError(f"{model} cannot clone a voice from a recording: {defaults}")
        if choice.instruction:
            raise RequestError(f"{model} takes no instruction")
        profile = Profile(None, [])
        if choice.profile is not None:
            profile = read_profile(choice.profile, self.vocabulary.durations)
        if (language := choice.language or profile.language or "en") not in _LANGUAGES:
            what = repr(language)
            if language in _UNSEGMENTED:
                what = f"{_UNSEGMENTED[language]}, which needs a dictionary that is not included"
            message = f"{model} cannot speak {what}; its languages are {', '.join(_LANGUAGES)}"
            if not choice.language:
                message += ". That is the profile's language: name one of these to use its voice"
            raise RequestError(message)
        return Speaker(self.vocabulary, profile.lines, language, self.config.sampling)

    def load(self, kernels: "Kernels", num_slots: int | None) -> "OuteRunner":
        from speechmill_models.families.outetts.runner import OuteRunner

        return OuteRunner(self.checkpoint, self.config, self.vocabulary, kernels, num_slots)
