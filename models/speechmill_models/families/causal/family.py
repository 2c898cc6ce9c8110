"""What the families that are a prompt format over a network have in common. Imports no torch."""

from typing import TYPE_CHECKING, Any

from speechmill_models.engine.request import Runner
from speechmill_models.families.causal.prompt_format import PromptFormat
from speechmill_models.recognition import RecognitionRequest, RecognitionResult

if TYPE_CHECKING:
    from speechmill_models.kernels.interface import Kernels


class CausalFamily(PromptFormat):
    def load(
        self, kernels: "Kernels", num_slots: int | None
    ) -> Runner[RecognitionRequest, Any, RecognitionResult]:
        from speechmill_models.families.causal.runner import CausalRunner

        return CausalRunner(self, kernels, num_slots)
