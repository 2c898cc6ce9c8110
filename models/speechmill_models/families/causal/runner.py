"""Prefill and decode steps of a language model that has the audio in its prompt."""

from functools import partial

import torch
from torch import Tensor

from speechmill_models.engine.sampling import Sampler
from speechmill_models.engine.stepping import Stepper, append_chosen
from speechmill_models.families.causal.network import next_logits, read_prompts
from speechmill_models.families.causal.prompt_format import MAX_USER_TOKENS, PromptFormat
from speechmill_models.families.causal.sequence import CausalSequence
from speechmill_models.kernels.choice import choose_num_slots, choose_prefill_size
from speechmill_models.kernels.interface import CacheShape, Kernels
from speechmill_models.kernels.transfer import upload
from speechmill_models.recognition import SAMPLE_RATE, RecognitionRequest, RecognitionResult

_SPARE_POSITIONS = 780  # for markup and the reply, beside the longest audio and user's text
_USUAL_SHARE = 0.2  # of its slot, that a request fills


class CausalRunner:
    @torch.inference_mode()
    def __init__(
        self, prompt_format: PromptFormat, kernels: Kernels, num_slots: int | None = None
    ) -> None:
        self._prompt_format = prompt_format
        self._device = kernels.device
        self.network = prompt_format.network(kernels)
        longest = prompt_format.num_positions(prompt_format.capabilities.max_seconds * SAMPLE_RATE)
        self._capacity = longest + MAX_USER_TOKENS + _SPARE_POSITIONS
        num_layers, num_heads, head_dim = self.network.heads
        shape = CacheShape(num_layers, num_heads, self._capacity, head_dim)
        self.num_slots = num_slots or choose_num_slots(kernels, shape.values_per_slot, _USUAL_SHARE)
        self.prefill_size = choose_prefill_size(kernels, self.num_slots)
        self.cache = kernels.cache(self.num_slots, shape)
        step, can_capture = partial(next_logits, self.network, self.cache), self.network.can_capture
        self.stepper = Stepper(
            step, kernels, self.num_slots, self._capacity, can_capture=can_capture
        )

    def open(self, request: RecognitionRequest) -> CausalSequence:
        request.check_audio(self._prompt_format.capabilities.max_seconds)
        prompt = self._prompt_format.prompt(request)
        count = self._prompt_format.num_positions(len(request.audio))
        length = len(prompt.before) + count + len(prompt.after)
        sequence = CausalSequence(
            request=request,
            prompt_format=self._prompt_format,
            sampler=Sampler(request.sampling),
            ends=self._prompt_format.ends,
            prompt=prompt,
            num_audio_positions=count,
            max_tokens=min(self._capacity - length, request.max_tokens or self._capacity),
        )
        sequence.usage.prompt_tokens = length
        return sequence

    @torch.inference_mode()
    def prefill(self, sequences: list[CausalSequence]) -> None:
        places = [[s.slot, s.usage.prompt_tokens - 1] for s in sequences]
        slots, lasts = upload(places, self._device).T
        hidden = read_prompts(
            self.network,
            [s.request.audio for s in sequences],
            [(s.prompt.before, s.num_audio_positions, s.prompt.after) for s in sequences],
            (self.cache, slots.contiguous()),
        )
        rows = torch.arange(len(sequences), device=self._device)
        self._append(self.network.logits(hidden[rows, lasts]), sequences)

    @torch.inference_mode()
    def decode(self, sequences: list[CausalSequence]) -> None:
        self._append(self.stepper.logits(sequences), sequences)

    def result(self, sequence: CausalSequence) -> RecognitionResult:
        return sequence.result()

    @torch.inference_mode()
    def clear(self, slot: int) -> None:
        self.cache.clear(slot)

    def _append(self, logits: Tensor, sequences: list[CausalSequence]) -> None:
        allowed = {row: tokens for row, s in enumerate(sequences) if (tokens := s.allowed)}
        if allowed:
            pairs = [(row, token) for row, tokens in allowed.items() for token in tokens]
            rows, columns = upload(pairs, self._device).T
            kept = logits[rows, columns]
            logits.index_fill_(0, upload(list(allowed), self._device), -torch.inf)
            logits[rows, columns] = kept
        append_chosen(logits, sequences)
