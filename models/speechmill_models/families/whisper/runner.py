"""Whisper's prefill and decode steps, as the engine calls them."""

from functools import lru_cache, partial

import torch
from torch import Tensor

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.packed import load_network
from speechmill_models.checkpoints.weights import Weights
from speechmill_models.engine.biasing import Biasing, Terms
from speechmill_models.engine.sampling import Sampler
from speechmill_models.engine.stepping import Stepper, append_chosen
from speechmill_models.errors import RequestError
from speechmill_models.families.whisper import thinning
from speechmill_models.families.whisper.alignment import token_fits
from speechmill_models.families.whisper.config import (
    SAMPLES_PER_POSITION,
    SECONDS_PER_POSITION,
    WINDOW_POSITIONS,
    WINDOW_SAMPLES,
    WINDOW_SECONDS,
    WhisperConfig,
    timing_heads,
)
from speechmill_models.families.whisper.network import Decoder, Encoder
from speechmill_models.families.whisper.rules import Rules
from speechmill_models.families.whisper.sequence import WhisperSequence
from speechmill_models.families.whisper.vocabulary import Vocabulary
from speechmill_models.kernels.choice import choose_num_slots, choose_prefill_size
from speechmill_models.kernels.interface import Kernels
from speechmill_models.kernels.transfer import upload
from speechmill_models.layers.mel import LogMel
from speechmill_models.recognition import SAMPLE_RATE, RecognitionRequest, RecognitionResult

_MIN_LANGUAGE_PROBABILITY = 1e-3
_MAX_STRETCHES = 64


class WhisperRunner:
    @torch.inference_mode()
    def __init__(
        self,
        checkpoint: Checkpoint,
        vocabulary: Vocabulary,
        kernels: Kernels,
        num_slots: int | None,
    ) -> None:
        config = WhisperConfig.read(checkpoint)
        self.vocabulary = vocabulary
        self._kernels = kernels
        self._max_positions = config.max_target_positions
        self._stride = thinning.choose_stride(config.encoder_layers)
        self._log_mel = LogMel(config.num_mel_bins, kernels.device)
        self._rules = Rules(self.vocabulary, kernels.device)
        self._languages = list(self.vocabulary.languages)
        self._language_tokens = self._tensor(list(self.vocabulary.languages.values()))

        self._terms = lru_cache(8)(partial(Terms, spelling=vocabulary.tokenizer, lead=" "))

        def build(weights: Weights) -> tuple[Decoder, Encoder]:
            heads = timing_heads(checkpoint, config)
            return Decoder(config, weights, kernels, heads), Encoder(config, weights, kernels)

        self.decoder, self._encoder = load_network(checkpoint, kernels, build)
        self.num_slots = num_slots or choose_num_slots(kernels, self.decoder.values_per_slot)
        self.prefill_size = choose_prefill_size(kernels, self.num_slots)
        self.decoder.allocate(self.num_slots)
        self.stepper = Stepper(self._next_logits, kernels, self.num_slots, self._max_positions)

    def open(self, request: RecognitionRequest) -> WhisperSequence:
        request.check_audio(WINDOW_SECONDS)
        if len(request.stretches) > _MAX_STRETCHES or not all(
            0 <= start < end and start < len(request.audio) / SAMPLE_RATE
            for start, end in request.stretches
        ):
            raise RequestError(f"give up to {_MAX_STRETCHES} stretches that lie in the audio")
        self.vocabulary.check(request)
        return WhisperSequence(
            request=request,
            vocabulary=self.vocabulary,
            sampler=Sampler(request.sampling),
            ends=(self.vocabulary.end,),
            biasing=Biasing(self._terms(request.terms)) if request.terms else None,
            context=self.vocabulary.context(request.prompt),
            language=request.language if self.vocabulary.multilingual else "en",
        )

    @torch.inference_mode()
    def prefill(self, sequences: list[WhisperSequence]) -> None:
        self._encode(sequences)
        if undetected := [s for s in sequences if s.language is None]:
            self._detect_language(undetected)
        for sequence in sequences:
            sequence.finished = sequence.request.detects_only
        if reading := [sequence for sequence in sequences if not sequence.finished]:
            self._read_prompts(reading)

    @torch.inference_mode()
    def decode(self, sequences: list[WhisperSequence]) -> None:
        self._append(self.stepper.logits(sequences), sequences)

    def result(self, sequence: WhisperSequence) -> RecognitionResult:
        return sequence.result()

    @torch.inference_mode()
    def clear(self, slot: int) -> None:
        self.decoder.clear(slot)

    def _encode(self, sequences: list[WhisperSequence]) -> None:
        counts = [
            thinning.num_whole_positions(len(s.request.audio), self._stride)
            if s.request.thin_padding
            else WINDOW_POSITIONS
            for s in sequences
        ]
        layout = thinning.lay_out(counts, self._stride, self._kernels.device, self._kernels.dtype)
        mel = self._log_mel.padded([s.request.audio for s in sequences], WINDOW_SAMPLES)
        audio = self._encoder(mel, layout)
        self.decoder.remember(self._slots(sequences), audio, layout)

    def _read_prompts(self, sequences: list[WhisperSequence]) -> None:
        # Shorter prompts are padded on the right. No real token sees that padding, and the
        # tokens generated later overwrite it.
        prompts = [sequence.begin(self._max_positions) for sequence in sequences]
        length = max(map(len, prompts))
        tokens = self._tensor([prompt + [0] * (length - len(prompt)) for prompt in prompts])
        positions = torch.arange(length, device=tokens.device).expand_as(tokens)
        hidden = self.decoder(self._slots(sequences), tokens, positions, length)

        rows = self._tensor([[row] for row in range(len(sequences))])
        places = [[len(s.context), s.usage.prompt_tokens - 1] for s in sequences]
        at_start, at_end = self.decoder.logits(hidden[rows, self._tensor(places)]).unbind(1)
        silences = at_start.softmax(-1)[:, self.vocabulary.no_speech].tolist()
        for sequence, probability in zip(sequences, silences, strict=True):
            sequence.no_speech_probability = probability
        self._append(at_end, sequences)

    def _detect_language(self, sequences: list[WhisperSequence]) -> None:
        """Ask with the start token alone, so that the language of a prompt has no say."""
        whole = [0, WINDOW_POSITIONS]
        count = max(len(s.request.stretches) for s in sequences)
        spans = [[whole, *map(_positions, s.request.stretches)] for s in sequences]
        padded = [some + [whole] * (count + 1 - len(some)) for some in spans]
        starts, ends = upload(padded, self._kernels.device).unbind(2)
        hidden = self.decoder.probe(self._slots(sequences), self.vocabulary.start, starts, ends)
        logits = self.decoder.logits(hidden)[:, :, self._language_tokens].cpu()
        for sequence, rows, some in zip(sequences, logits, spans, strict=True):
            if candidates := sequence.request.candidates:
                rows[:, [name not in candidates for name in self._languages]] = -torch.inf
            first, *others = (
                dict(zip(self._languages, row, strict=True))
                for row in rows[: len(some)].softmax(-1).tolist()
            )
            sequence.language = max(first, key=first.__getitem__)
            sequence.language_probability = first[sequence.language]
            sequence.languages, *likely = (
                {name: p for name, p in each.items() if p > _MIN_LANGUAGE_PROBABILITY}
                for each in (first, *others)
            )
            sequence.stretch_languages = tuple(likely)

    def _align(self, sequences: list[WhisperSequence]) -> None:
        each = list(map(self._fits, sequences))
        fetched = torch.cat([fits.flatten() for fits in each]).cpu()  # one wait for the device
        parts = fetched.split([fits.numel() for fits in each])
        for sequence, fits, part in zip(sequences, each, parts, strict=True):
            sequence.fits = part.view(fits.shape).numpy()

    def _fits(self, sequence: WhisperSequence) -> Tensor:
        """A token's time is where the position before it, which chose it, was looking."""
        count = len(sequence.logprobs)
        fed = slice(len(sequence.context), sequence.usage.prompt_tokens - 1 + count)
        length = -(-len(sequence.request.audio) // SAMPLES_PER_POSITION)
        return token_fits(self.decoder.timing(sequence.slot, fed, length))[-count:]

    def _next_logits(
        self, slots: Tensor | None, tokens: Tensor, positions: Tensor, reach: int | None
    ) -> Tensor:
        return self.decoder.logits(self.decoder(slots, tokens, positions, reach)[:, 0])

    def _append(self, logits: Tensor, sequences: list[WhisperSequence]) -> None:
        self._rules.apply(logits, sequences)
        append_chosen(logits, sequences)
        if ended := [s for s in sequences if s.finished and s.request.words]:
            self._align(ended)

    def _slots(self, sequences: list[WhisperSequence]) -> Tensor:
        return self._tensor([sequence.slot for sequence in sequences])

    def _tensor(self, values: list[int] | list[list[int]]) -> Tensor:
        return upload(values, self._kernels.device)


def _positions(stretch: tuple[float, float]) -> list[int]:
    start, end = (int(seconds / SECONDS_PER_POSITION) for seconds in stretch)
    return [start, max(end, start + 1)]
