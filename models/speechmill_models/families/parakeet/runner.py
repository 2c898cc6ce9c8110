"""Parakeet's prefill and decode steps, as the engine calls them."""

from functools import lru_cache, partial

import torch

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.packed import load_network
from speechmill_models.checkpoints.weights import Weights
from speechmill_models.engine.biasing import Biasing, Terms
from speechmill_models.engine.sampling import Sampler
from speechmill_models.engine.stepping import Stepper, chosen
from speechmill_models.families.parakeet.config import SUBSAMPLING, WINDOW_SECONDS, ParakeetConfig
from speechmill_models.families.parakeet.decoder import CAPACITY, Decoder
from speechmill_models.families.parakeet.encoder import Encoder
from speechmill_models.families.parakeet.features import Features, num_frames
from speechmill_models.families.parakeet.sequence import ParakeetSequence
from speechmill_models.families.parakeet.vocabulary import Vocabulary
from speechmill_models.kernels.choice import choose_num_slots
from speechmill_models.kernels.interface import Kernels
from speechmill_models.recognition import RecognitionRequest, RecognitionResult


class ParakeetRunner:
    @torch.inference_mode()
    def __init__(
        self,
        checkpoint: Checkpoint,
        config: ParakeetConfig,
        vocabulary: Vocabulary,
        kernels: Kernels,
        num_slots: int | None,
    ) -> None:
        def build(weights: Weights) -> tuple[Encoder, Decoder]:
            return Encoder(config, weights, kernels), Decoder(config, weights, kernels)

        self._config = config
        self._vocabulary = vocabulary
        self._kernels = kernels
        self._terms = lru_cache(8)(partial(Terms, spelling=vocabulary, lead=""))
        self._features = Features(config.num_mel_bins, kernels.device)
        self._encoder, self.decoder = load_network(checkpoint, kernels, build)
        self.num_slots = num_slots or choose_num_slots(kernels, self.decoder.values_per_slot)
        self.prefill_size = max(1, self.num_slots // 4)
        self.decoder.allocate(self.num_slots)
        self.stepper = Stepper(self.decoder, kernels, self.num_slots, CAPACITY)

    def open(self, request: RecognitionRequest) -> ParakeetSequence:
        request.check_audio(WINDOW_SECONDS)
        self._vocabulary.check(request)
        count = -(-num_frames(request.audio) // SUBSAMPLING)
        sequence = ParakeetSequence(
            request=request,
            config=self._config,
            vocabulary=self._vocabulary,
            num_frames=count,
            sampler=Sampler(request.sampling),
            ends=(),
            max_tokens=request.max_tokens or count * self._config.max_symbols_per_step,
            biasing=Biasing(self._terms(request.terms)) if request.terms else None,
        )
        sequence.usage.prompt_tokens = count
        return sequence

    @torch.inference_mode()
    def prefill(self, sequences: list[ParakeetSequence]) -> None:
        for places in self._kernels.conformer.group([s.num_frames for s in sequences]):
            clips = [sequences[place].request.audio for place in places]
            encoded = self._encoder(self._features(clips), list(map(num_frames, clips)))
            for place, frames in zip(places, encoded, strict=True):
                self.decoder.remember(sequences[place].slot, frames)

    @torch.inference_mode()
    def decode(self, sequences: list[ParakeetSequence]) -> None:
        logits, size = self.stepper.logits(sequences), self._config.vocab_size
        durations = logits[:, size:].argmax(-1)
        choices = chosen(logits[:, :size], sequences)
        for sequence, candidates, place in zip(sequences, choices, durations.tolist(), strict=True):
            sequence.advance(candidates, self._config.durations[place])

    def result(self, sequence: ParakeetSequence) -> RecognitionResult:
        return sequence.result()

    @torch.inference_mode()
    def clear(self, slot: int) -> None:
        self.decoder.clear(slot)
