"""Prefill and decode steps of OuteTTS, and the codec at the end of each request."""

import time
from functools import partial

import numpy as np
import torch
from torch import Tensor

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.engine.sampling import Sampler, choose
from speechmill_models.engine.stepping import Stepper
from speechmill_models.engine.streaming import Stream
from speechmill_models.errors import RequestError
from speechmill_models.families.causal.network import next_logits
from speechmill_models.families.outetts.codec import Codec
from speechmill_models.families.outetts.config import (
    CONTEXT,
    REPETITION_PENALTY,
    SAMPLE_RATE,
    SAMPLES_PER_CODE,
    Config,
)
from speechmill_models.families.outetts.network import OuteNetwork
from speechmill_models.families.outetts.sequence import OuteSequence
from speechmill_models.families.outetts.vocabulary import Vocabulary
from speechmill_models.families.outetts.wording import read_words
from speechmill_models.kernels.choice import choose_num_slots
from speechmill_models.kernels.interface import CacheShape, Kernels
from speechmill_models.synthesis import SynthesisRequest, SynthesisResult, parts_of

_USUAL_SHARE = 0.5  # of its slot, that a request fills
_PATIENCE = 2  # times the expected length, after which a reply is taken to be stuck


class OuteRunner:
    prefill_size = 1  # a speaker's thousand tokens are a large product already

    @torch.inference_mode()
    def __init__(
        self,
        checkpoint: Checkpoint,
        config: Config,
        vocabulary: Vocabulary,
        kernels: Kernels,
        num_slots: int | None,
    ) -> None:
        self._vocabulary = vocabulary
        self._device = kernels.device
        self.codec = Codec(checkpoint.wavtokenizer_file, kernels.device)
        self.network = OuteNetwork(checkpoint, config, vocabulary.choices, kernels)
        text = config.text
        # Biases make a few channels of Qwen2's keys far larger than the rest.
        shape = CacheShape(
            text.num_hidden_layers,
            text.num_key_value_heads,
            CONTEXT,
            text.head_dim,
            has_outliers=True,
        )
        self.num_slots = num_slots or choose_num_slots(kernels, shape.values_per_slot, _USUAL_SHARE)
        self.cache = kernels.cache(self.num_slots, shape)
        step = partial(next_logits, self.network, self.cache)
        self.stepper = Stepper(step, kernels, self.num_slots, CONTEXT)
        size = self.num_slots, len(vocabulary.choices)
        self._penalties = torch.ones(size, device=kernels.device)

    def open(self, request: SynthesisRequest) -> OuteSequence:
        words, left_out = read_words(request.text)
        if left_out:
            raise RequestError(f"the text holds {left_out[0]!r}, which the model cannot speak")
        if not words:
            raise RequestError("the text holds no word")
        request.check_steps()
        prompt = request.voice.prompt(words)
        if prompt.length + prompt.num_expected > CONTEXT:
            raise RequestError(
                f"the text is too long for one request: with this voice it needs about "
                f"{prompt.length + prompt.num_expected} of the model's {CONTEXT} tokens"
            )
        budget = request.max_steps or _PATIENCE * prompt.num_expected
        sequence = OuteSequence(
            vocabulary=self._vocabulary,
            prompt=prompt,
            words=words,
            stream=Stream(lambda some: "".join(words[n].written for n in some), request.on_step),
            sampler=Sampler(request.sampling),
            ends=(),
            max_tokens=min(budget, CONTEXT - prompt.length),
        )
        sequence.usage.prompt_tokens = prompt.length
        return sequence

    @torch.inference_mode()
    def prefill(self, sequences: list[OuteSequence]) -> None:
        columns = self._vocabulary.columns
        for sequence in sequences:
            seen = [columns[token] for token in sequence.prompt.own if token in columns]
            self._penalties[sequence.slot, seen] = REPETITION_PENALTY
            logits = self.network.read_prompt(sequence.prompt, self.cache, sequence.slot)
            self._append(logits, [sequence])

    @torch.inference_mode()
    def decode(self, sequences: list[OuteSequence]) -> None:
        self._append(self.stepper.logits(sequences), sequences)

    @torch.inference_mode()
    def result(self, sequence: OuteSequence) -> SynthesisResult:
        sequence.check_finite()
        started = time.perf_counter()
        audio = self.codec.decode(sequence.stream.codes)
        sequence.usage.decode_seconds += time.perf_counter() - started
        if not np.isfinite(audio).all():
            raise FloatingPointError("the codec's output is not finite")
        return SynthesisResult(
            audio=audio,
            sample_rate=SAMPLE_RATE,
            parts=parts_of(sequence.stream.steps, 1, SAMPLES_PER_CODE),
            usage=sequence.usage,
            hit_token_limit=sequence.hit_token_limit,
            left_out=tuple(word.written.strip() for word in sequence.words[sequence.num_spoken :]),
        )

    @torch.inference_mode()
    def clear(self, slot: int) -> None:
        self.cache.clear(slot)
        self._penalties[slot] = 1

    def _append(self, logits: Tensor, sequences: list[OuteSequence]) -> None:
        rows = [row for row, sequence in enumerate(sequences) if not sequence.dictated]
        choosing = [sequences[row] for row in rows]
        for sequence in sequences:
            if sequence.dictated:
                sequence.append(sequence.dictated[0], 0.0)
        if not rows:
            return
        slots = torch.tensor([sequence.slot for sequence in choosing], device=self._device)
        logits, penalties = logits[rows], self._penalties[slots]
        logits = torch.where(logits < 0, logits * penalties, logits / penalties)
        allowed = torch.full_like(logits, -torch.inf)
        for row, sequence in enumerate(choosing):
            allowed[row, sequence.allowed] = logits[row, sequence.allowed]
        columns = choose(allowed, [sequence.sampler for sequence in choosing])
        self._penalties[slots, columns] = REPETITION_PENALTY
        logprobs = allowed.log_softmax(-1).gather(-1, columns[:, None])[:, 0].tolist()
        for sequence, column, logprob in zip(choosing, columns.tolist(), logprobs, strict=True):
            sequence.append(self._vocabulary.choices[column], logprob)
