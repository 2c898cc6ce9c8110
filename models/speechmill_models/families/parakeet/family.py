"""Parakeet, as the table of families knows it."""

from typing import TYPE_CHECKING

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.families.parakeet.config import WINDOW_SECONDS, ParakeetConfig
from speechmill_models.families.parakeet.vocabulary import Vocabulary
from speechmill_models.recognition import Capabilities, RecognitionRequest

if TYPE_CHECKING:
    from speechmill_models.families.parakeet.runner import ParakeetRunner
    from speechmill_models.kernels.interface import Kernels


class Parakeet:
    # In bfloat16, since its activations reach 10,000 on clean speech, and float16 ends at 65,504.
    capabilities = Capabilities(
        WINDOW_SECONDS,
        has_times=True,
        is_transducer=True,
        names_language=False,
        before_ampere="float32",
    )

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._config = ParakeetConfig.read(checkpoint)
        self._vocabulary = Vocabulary(checkpoint)

    def check(self, request: RecognitionRequest) -> None:
        self._vocabulary.check(request)

    def load(self, kernels: "Kernels", num_slots: int | None) -> "ParakeetRunner":
        from speechmill_models.families.parakeet.runner import ParakeetRunner

        return ParakeetRunner(self._checkpoint, self._config, self._vocabulary, kernels, num_slots)
