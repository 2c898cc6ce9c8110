"""The state of one piece of text while it is spoken."""

from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from speechmill_models.engine.request import Sequence
from speechmill_models.engine.sampling import Sampler
from speechmill_models.engine.streaming import Stream
from speechmill_models.families.qwen3_tts.codec import Playback
from speechmill_models.families.qwen3_tts.config import CodecConfig
from speechmill_models.families.qwen3_tts.prompt import Prompt
from speechmill_models.families.qwen3_tts.voice import Recording
from speechmill_models.synthesis import SynthesisResult, parts_of

_NOT_FINITE = "the model's output is not finite; try a wider precision"


@dataclass(eq=False, kw_only=True)
class Utterance(Sequence):
    text: list[int]
    prompt: Prompt
    recording: Recording | None
    talker_sampler: Sampler
    predictor_sampler: Sampler
    max_frames: int
    stream: Stream
    playback: Playback
    hit_token_limit: bool = False
    error: Exception | None = None  # is its own, and must not end the others in its step
    # From the prefill on:
    queued: Tensor = field(init=False)  # [tokens, width]
    state: Tensor = field(init=False)  # the talker's last, which chose `first_code`
    first_code: int = field(init=False)  # of the frame to come

    @property
    def num_frames(self) -> int:
        return len(self.stream.steps)

    @property
    def next_text(self) -> Tensor:
        return self.queued[min(self.num_frames, len(self.queued) - 1)]

    def add_frame(self, codes: list[int], is_finite: bool) -> None:
        if not is_finite:
            self.error = FloatingPointError(_NOT_FINITE)
            return
        self.usage.completion_tokens += 1
        try:
            # The model does not say when it speaks which word, so all go with the first frame.
            self.stream.put(() if self.num_frames else self.text, codes)
        except Exception as error:  # from the listener
            self.error = error

    def begin_frame(self, code: int, is_end: bool, is_finite: bool) -> None:
        if not is_finite:
            self.error = FloatingPointError(_NOT_FINITE)
        self.first_code = code
        self.hit_token_limit = not is_end and self.num_frames >= self.max_frames
        self.finished = is_end or self.hit_token_limit or self.error is not None
        if self.error is None:
            frames = [step.codes for step in self.stream.steps]
            self.playback.catch_up(frames, is_last=self.finished)

    def result(self, codec: CodecConfig) -> SynthesisResult:
        if self.error:
            raise self.error
        if not np.isfinite(audio := np.concatenate(self.playback.blocks)).all():
            raise FloatingPointError("the codec's output is not finite; its weights are damaged")
        parts = parts_of(self.stream.steps, codec.sizes.num_quantizers, codec.samples_per_frame)
        return SynthesisResult(
            audio, codec.sample_rate, parts, self.usage, hit_token_limit=self.hit_token_limit
        )
