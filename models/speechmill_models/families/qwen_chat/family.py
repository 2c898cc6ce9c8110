"""Each chat model's audio markup, padding and length rule. Imports no torch."""

from typing import TYPE_CHECKING

from speechmill_models.families.causal.family import CausalFamily
from speechmill_models.families.qwen3_asr.config import MIN_SAMPLES, num_positions
from speechmill_models.families.qwen_chat.prompt_format import ChatFormat
from speechmill_models.recognition import (
    SAMPLES_PER_FRAME,
    Capabilities,
)

if TYPE_CHECKING:
    from speechmill_models.families.causal.network import Network
    from speechmill_models.kernels.interface import Kernels


class ChatFamily(ChatFormat, CausalFamily):
    def network(self, kernels: "Kernels") -> "Network":
        from speechmill_models.families.qwen_chat.network import ChatNetwork

        return ChatNetwork(self, kernels)


class Qwen2Audio(ChatFamily):
    model_class = "Qwen2AudioForConditionalGeneration"
    capabilities = Capabilities(max_seconds=30, names_language=False)
    around = "Audio 1: ", "\n"


class Qwen25Omni(ChatFamily):
    model_class = "Qwen2_5OmniThinkerForConditionalGeneration"
    capabilities = Capabilities(max_seconds=60, names_language=False)


class Qwen3Omni(ChatFamily):
    model_class = "Qwen3OmniMoeThinkerForConditionalGeneration"
    capabilities = Capabilities(max_seconds=60, names_language=False)
    markup = "<|audio_start|>", "<|audio_pad|>", "<|audio_end|>"
    system = None
    pads_audio = False

    def num_frames(self, num_samples: int) -> int:
        return max(num_samples, MIN_SAMPLES) // SAMPLES_PER_FRAME

    def num_positions(self, num_samples: int) -> int:
        return num_positions(num_samples, self.config["audio_config"]["n_window"])
