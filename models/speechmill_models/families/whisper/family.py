"""Whisper, as the table of families knows it."""

from typing import TYPE_CHECKING

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.families.whisper.config import WINDOW_SECONDS
from speechmill_models.families.whisper.vocabulary import Vocabulary
from speechmill_models.recognition import Capabilities, RecognitionRequest

if TYPE_CHECKING:
    from speechmill_models.families.whisper.runner import WhisperRunner
    from speechmill_models.kernels.interface import Kernels


class Whisper:
    capabilities = Capabilities(
        WINDOW_SECONDS, has_times=True, thins_padding=True, half_precision="float16"
    )

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._vocabulary = Vocabulary(checkpoint)

    def check(self, request: RecognitionRequest) -> None:
        self._vocabulary.check(request)
        self._vocabulary.context(request.prompt)

    def load(self, kernels: "Kernels", num_slots: int | None) -> "WhisperRunner":
        from speechmill_models.families.whisper.runner import WhisperRunner

        return WhisperRunner(self._checkpoint, self._vocabulary, kernels, num_slots)
