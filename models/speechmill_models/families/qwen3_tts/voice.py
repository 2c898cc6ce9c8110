"""A choice of voice, checked against what one checkpoint can do. Imports no torch."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speechmill_models.checkpoints.tokenizer import Tokenizer
from speechmill_models.engine.request import Sampling
from speechmill_models.errors import RequestError
from speechmill_models.families.qwen3_tts.script import TextFilter
from speechmill_models.synthesis import REFERENCE_RATE, Script

MAX_TEXT_TOKENS = 120  # English and Chinese are spoken at 3 to 4 tokens a second
MIN_RECORDING_SECONDS, MAX_RECORDING_SECONDS = 1, 60
_SILENCE = 1e-4  # from the lowest sample to the highest


@dataclass(frozen=True, eq=False)
class Recording:
    samples: NDArray[np.float32]
    digest: bytes

    @classmethod
    def checked(cls, samples: NDArray[np.float32]) -> "Recording":
        if samples.ndim != 1 or samples.dtype != np.float32 or not np.isfinite(samples).all():
            raise RequestError("a voice's recording must be one channel of finite float32 samples")
        seconds = len(samples) / REFERENCE_RATE
        if not MIN_RECORDING_SECONDS <= seconds <= MAX_RECORDING_SECONDS:
            raise RequestError(
                f"a voice's recording must last {MIN_RECORDING_SECONDS} to "
                f"{MAX_RECORDING_SECONDS} s, and this one lasts {seconds:g} s"
            )
        if np.ptp(samples) < _SILENCE:
            raise RequestError("the voice's recording is silent")
        return cls(samples.copy(), hashlib.sha256(samples.tobytes()).digest())


@dataclass(frozen=True, eq=False)
class Qwen3Voice:
    language: str | None
    sampling: Sampling
    language_id: int | None  # a dialect's, if the speaker has one
    speaker_id: int | None
    recording: Recording | None
    instruction: list[int]  # the whole turn, with its markers; or empty
    tokenizer: Tokenizer
    text_filter: TextFilter

    def script(self, text: str) -> Script:
        kept, left_out = self.text_filter(text)
        return Script(kept, left_out, len(self.tokenizer.encode(kept)) <= MAX_TEXT_TOKENS)
