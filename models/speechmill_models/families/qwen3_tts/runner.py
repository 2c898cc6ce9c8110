"""Prefill and decode steps. A decode step finishes one frame, and begins the next."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from speechmill_models.checkpoints.checkpoint import SPEECH_TOKENIZER
from speechmill_models.checkpoints.weights import Weights
from speechmill_models.engine.request import Sampling, Usage
from speechmill_models.engine.sampling import Sampler, choose
from speechmill_models.engine.streaming import Stream
from speechmill_models.errors import RequestError
from speechmill_models.families.qwen3_tts.codec import Codec, Playback
from speechmill_models.families.qwen3_tts.files import MAX_INSTRUCTION_TOKENS, Qwen3TtsFiles
from speechmill_models.families.qwen3_tts.prompt import prompt_for
from speechmill_models.families.qwen3_tts.sequence import Utterance
from speechmill_models.families.qwen3_tts.speaker import SpeakerEncoder
from speechmill_models.families.qwen3_tts.stack import Stack, cache_shape
from speechmill_models.families.qwen3_tts.talker import Predictor, Talker
from speechmill_models.families.qwen3_tts.voice import MAX_TEXT_TOKENS
from speechmill_models.kernels.choice import choose_num_slots, choose_prefill_size
from speechmill_models.kernels.interface import Kernels
from speechmill_models.synthesis import SynthesisRequest, SynthesisResult

_MIN_FRAMES = 2
_SPARE_FRAMES, _FRAMES_PER_TOKEN = 50, 10  # a token is usually spoken in 3 or 4
_MAX_FRAMES = _SPARE_FRAMES + _FRAMES_PER_TOKEN * MAX_TEXT_TOKENS
_MARKUP_POSITIONS = 32
_NUM_POSITIONS = _MARKUP_POSITIONS + MAX_INSTRUCTION_TOKENS + MAX_TEXT_TOKENS + _MAX_FRAMES
_USUAL_SHARE = 0.3  # of its slot, that a request fills


class Qwen3TtsRunner:
    @torch.inference_mode()
    def __init__(self, files: Qwen3TtsFiles, kernels: Kernels, num_slots: int | None) -> None:
        self._files, config, device = files, files.config, kernels.device
        weights = Weights(files.checkpoint, device)
        self._talker = Talker(config, weights, kernels)
        self._predictor = Predictor(config, weights, kernels)
        encoder = config.speaker_encoder
        self.speaker_encoder = SpeakerEncoder(encoder, weights, device) if encoder else None
        weights.check_all_taken()
        self.codec = Codec(files.checkpoint.part(SPEECH_TOKENIZER), files.codec_config, device)

        long = cache_shape(config.talker, _NUM_POSITIONS)
        short = cache_shape(config.predictor, config.sizes.num_code_groups)
        self.num_slots = num_slots or choose_num_slots(kernels, long.values_per_slot, _USUAL_SHARE)
        self.prefill_size = choose_prefill_size(kernels, self.num_slots)
        self.talking = Stack(
            self._talker.decoder, config.talker.hidden_size, long, kernels, self.num_slots
        )
        self.predicting = Stack(
            self._predictor.decoder, config.predictor.hidden_size, short, kernels, self.num_slots
        )
        self._end = config.controls.codec_eos_token_id
        codes = torch.arange(config.talker.vocab_size, device=device)
        self._banned = (codes >= config.predictor.vocab_size) & (codes != self._end)
        self._said = torch.zeros(self.num_slots, len(codes), dtype=torch.bool, device=device)

    def open(self, request: SynthesisRequest) -> Utterance:
        tokenizer = self._files.tokenizer
        if not 0 < len(text := tokenizer.encode(request.text.strip())) <= MAX_TEXT_TOKENS:
            raise RequestError(f"a piece holds 1 to {MAX_TEXT_TOKENS} tokens, not {len(text)}")
        request.check_steps()
        prompt = prompt_for(self._files.config, request.voice, text)
        budget = request.max_steps or _SPARE_FRAMES + _FRAMES_PER_TOKEN * len(text)
        sampler = Sampler(request.sampling)
        # The predictor has settings of its own, but a greedy request is greedy throughout.
        inner = self._files.defaults.predictor if request.sampling.temperature else Sampling()
        return Utterance(
            text=text,
            prompt=prompt,
            recording=request.voice.recording,
            talker_sampler=sampler,
            predictor_sampler=Sampler(replace(inner, seed=sampler.random.getrandbits(64))),
            max_frames=min(budget, _NUM_POSITIONS - len(prompt.tokens)),
            stream=Stream(tokenizer.decode, request.on_step),
            playback=Playback(self.codec),
            usage=Usage(prompt_tokens=len(prompt.tokens)),
        )

    @torch.inference_mode()
    def prefill(self, sequences: list[Utterance]) -> None:
        rows = []
        for sequence in sequences:
            vector = None
            if self.speaker_encoder and sequence.recording:
                vector = self.speaker_encoder.vector(sequence.recording)
            x, sequence.queued = self._talker.embed(sequence.prompt, vector)
            rows.append(x)
        # No real token sees the padding on the right, and later ones overwrite it.
        padded, slots = pad_sequence(rows, batch_first=True), [s.slot for s in sequences]
        states = self.talking.read(slots, padded, [0] * len(rows))
        self._begin_frames(
            states[list(range(len(rows))), [len(row) - 1 for row in rows]], sequences
        )

    @torch.inference_mode()
    def decode(self, sequences: list[Utterance]) -> None:
        slots = [s.slot for s in sequences]
        positions = [s.usage.prompt_tokens + s.num_frames for s in sequences]
        text = torch.stack([s.next_text for s in sequences])
        x = self._finish_frames(sequences) + text
        self._begin_frames(self.talking.step(slots, x[:, None], positions), sequences)

    def result(self, sequence: Utterance) -> SynthesisResult:
        return sequence.result(self._files.codec_config)

    @torch.inference_mode()
    def clear(self, slot: int) -> None:
        self.talking.clear(slot)
        self.predicting.clear(slot)
        self._said[slot] = False

    def _begin_frames(self, states: Tensor, sequences: list[Utterance]) -> None:
        """Choose each row's next first code, or its end."""
        slots, penalty = [s.slot for s in sequences], self._files.defaults.repetition_penalty
        logits = self._talker.head(states).float()
        finite = logits.sum(1).isfinite()
        lowered = torch.where(logits < 0, logits * penalty, logits / penalty)
        logits = torch.where(self._said[slots], lowered, logits)
        logits.masked_fill_(self._banned, -torch.inf)
        if young := [row for row, s in enumerate(sequences) if s.num_frames < _MIN_FRAMES]:
            logits[young, self._end] = -torch.inf
        codes = choose(logits, [s.talker_sampler for s in sequences])
        self._said[slots, codes] = True
        outcomes = zip(sequences, states, codes.tolist(), finite.tolist(), strict=True)
        for sequence, state, code, is_finite in outcomes:
            sequence.state = state
            sequence.begin_frame(code, code == self._end, is_finite)

    def _finish_frames(self, sequences: list[Utterance]) -> Tensor:
        """Choose the other codes of each row's frame. Gives the sums of their embeddings.

        This is most of the work, so it is not done in a prefill, where a request may be alone.
        """
        slots, samplers = [s.slot for s in sequences], [s.predictor_sampler for s in sequences]
        predictor, states = self._predictor, torch.stack([s.state for s in sequences])
        codes = [torch.tensor([s.first_code for s in sequences], device=states.device)]
        vectors = [states, self._talker.codes(codes[0])]
        finite = torch.ones_like(codes[0], dtype=torch.bool)
        num_fed = 0
        for head, table in zip(predictor.heads, predictor.tables, strict=True):
            x = predictor.inputs(*vectors[num_fed:])
            logits = head(self.predicting.step(slots, x, [num_fed] * len(slots))).float()
            num_fed = len(vectors)
            finite &= logits.sum(1).isfinite()
            codes.append(choose(logits, samplers))
            vectors.append(table(codes[-1]))
        frames = torch.stack(codes, 1).tolist()
        for sequence, frame, is_finite in zip(sequences, frames, finite.tolist(), strict=True):
            sequence.add_frame(frame, is_finite)
        return torch.stack(vectors[1:], 1).sum(1)
