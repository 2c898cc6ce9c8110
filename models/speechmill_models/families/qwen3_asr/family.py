"""Qwen3-ASR's prompt, and the heading `language X<asr_text>` of its reply. Imports no torch."""

import math
from typing import TYPE_CHECKING

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.errors import ModelError, RequestError
from speechmill_models.families.causal.family import CausalFamily
from speechmill_models.families.causal.prompt_format import LANGUAGES, Heading, Prompt
from speechmill_models.families.qwen3_asr.config import Config, num_positions
from speechmill_models.recognition import UNKNOWN_LANGUAGE, Capabilities, RecognitionRequest

if TYPE_CHECKING:
    from speechmill_models.families.causal.network import Network
    from speechmill_models.kernels.interface import Kernels

_CODES = {name.lower(): code for code, name in LANGUAGES.items()}


class Qwen3Asr(CausalFamily):
    capabilities = Capabilities(max_seconds=60)

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._config = Config.read(checkpoint)
        if self._config.num_classes:
            raise ModelError(f"model {checkpoint.name} only times words: give it as --aligner")
        super().__init__(checkpoint)
        self.tokenizer.marker("<|audio_pad|>", self._config.audio_token)
        self._audio_start, self._audio_end, self._text_start = map(
            self.tokenizer.marker, ("<|audio_start|>", "<|audio_end|>", "<asr_text>")
        )

    def num_positions(self, num_samples: int) -> int:
        return num_positions(num_samples, self._config.audio.n_window)

    def prompt(self, request: RecognitionRequest) -> Prompt:
        if request.translate or request.instruction:
            raise RequestError(
                f"model {self.checkpoint.name} only transcribes: it cannot translate, and takes no "
                "instruction. Context and hotwords go in the prompt."
            )
        start, end = self.turn_start, self.turn_end
        context = self.checked_text(request.prompt, "the prompt")
        before = self.tokens(
            start, f"system\n{context}", end, "\n", start, "user\n", self._audio_start
        )
        after = self.tokens(self._audio_end, end, "\n", start, "assistant\n")
        names = self.language_names(request)
        headings = [self.tokens(f"language {name}", self._text_start) for name in (*names, "None")]
        if request.language:
            return Prompt(before, after + headings[0])
        return Prompt(before, after, headings if names else ())

    def heading(
        self, request: RecognitionRequest, tokens: list[int], logprobs: list[float]
    ) -> Heading:
        if request.language:
            return Heading(request.language)
        if self._text_start not in tokens:
            return Heading(UNKNOWN_LANGUAGE, 0)
        count = tokens.index(self._text_start) + 1
        name = (
            self.tokenizer.decode(tokens[:count]).lower().strip().removeprefix("language").strip()
        )
        probability = math.exp(sum(logprobs[:count]))
        if code := _CODES.get(name.partition(",")[0]):
            return Heading(code, probability, 0, count)
        return Heading(UNKNOWN_LANGUAGE, 0, probability * (name == "none"), count)

    def network(self, kernels: "Kernels") -> "Network":
        from speechmill_models.families.qwen3_asr.network import Qwen3AsrNetwork

        return Qwen3AsrNetwork(self.checkpoint, self._config, kernels)
