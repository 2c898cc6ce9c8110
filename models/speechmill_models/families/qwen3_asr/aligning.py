"""Run the aligner in a recogniser's engine. A second engine's threads would fight the first's."""

from dataclasses import dataclass, field
from typing import Any

import torch

from speechmill_models.engine.request import Runner, Sequence
from speechmill_models.families.causal.network import read_prompts
from speechmill_models.families.qwen3_asr.aligner import Aligner
from speechmill_models.families.qwen3_asr.network import Qwen3AsrNetwork
from speechmill_models.kernels.interface import Kernels
from speechmill_models.recognition import (
    UNKNOWN_LANGUAGE,
    AlignmentRequest,
    RecognitionRequest,
    RecognitionResult,
)

Recognizing = Runner[RecognitionRequest, Any, RecognitionResult]


@dataclass(eq=False, kw_only=True)
class _Alignment(Sequence):
    request: AlignmentRequest
    prompt: tuple[list[int], int, list[int]]
    classes: list[int] = field(default_factory=list)


class Aligning:
    """An alignment ends with its prefill, and needs no cache. All else goes to the recogniser."""

    @torch.inference_mode()
    def __init__(self, aligner: Aligner, kernels: Kernels) -> None:
        self._aligner = aligner
        self._network = Qwen3AsrNetwork(aligner.checkpoint, aligner.config, kernels)

    def beside(self, recognizer: Recognizing) -> "Aligning":
        """The recogniser is loaded last, since its cache takes a share of what memory is left."""
        self._recognizer = recognizer
        self.num_slots, self.prefill_size = recognizer.num_slots, recognizer.prefill_size
        return self

    def open(self, request: RecognitionRequest | AlignmentRequest) -> Any:
        if isinstance(request, RecognitionRequest):
            return self._recognizer.open(request)
        return _Alignment(request=request, prompt=self._aligner.prompt(request))

    def prefill(self, sequences: list[Sequence]) -> None:
        if ours := [s for s in sequences if isinstance(s, _Alignment)]:
            self._align(ours)
        if others := [s for s in sequences if not isinstance(s, _Alignment)]:
            self._recognizer.prefill(others)

    def decode(self, sequences: list[Sequence]) -> None:
        self._recognizer.decode(sequences)

    def result(self, sequence: Sequence) -> RecognitionResult:
        if not isinstance(sequence, _Alignment):
            return self._recognizer.result(sequence)
        span = self._aligner.timed(sequence.request.span, sequence.classes)
        return RecognitionResult(
            [], [span], UNKNOWN_LANGUAGE, 0, span.mean_logprob, 0, False, False, sequence.usage
        )

    def clear(self, slot: int) -> None:
        self._recognizer.clear(slot)

    @torch.inference_mode()
    def _align(self, sequences: list[_Alignment]) -> None:
        clips, prompts = [s.request.audio for s in sequences], [s.prompt for s in sequences]
        for sequence, row in zip(
            sequences, read_prompts(self._network, clips, prompts), strict=True
        ):
            before, count, after = sequence.prompt
            first = len(before) + count
            if stamps := [
                n for n, token in enumerate(after, first) if token == self._aligner.stamp
            ]:
                sequence.classes = self._network.logits(row[stamps]).argmax(-1).tolist()
            sequence.usage.prompt_tokens = first + len(after)
            sequence.finished = True
