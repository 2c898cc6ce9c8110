"""One window of audio going into Whisper, and what comes out. Imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from speechmill_models.engine.request import Sampling, Usage


@dataclass(frozen=True, eq=False)
class WhisperRequest:
    audio: NDArray[np.float32]  # mono, 16 kHz, at most 30 s
    language: str | None = None  # None detects it
    candidates: tuple[str, ...] = ()  # the languages that it may be detected as; empty for all
    stretches: tuple[tuple[float, float], ...] = ()  # whose languages are also detected, apart
    translate: bool = False
    prompt: str | None = None
    timestamps: bool = True
    words: bool = False
    thin_padding: bool = True
    sampling: Sampling = field(default_factory=Sampling)
    max_tokens: int | None = None  # None allows as many as the model has positions for


@dataclass(frozen=True)
class TimedWord:
    text: str  # with its punctuation and its leading space
    start: float
    end: float
    probability: float


@dataclass(frozen=True)
class Span:
    """Text between two timestamps, in seconds from the start of the request's audio."""

    start: float
    end: float | None  # None if the model stopped before it closed the span
    text: str
    mean_logprob: float
    words: tuple[TimedWord, ...] = ()


@dataclass(frozen=True)
class WhisperResult:
    tokens: list[int]  # without the prompt and the end token
    spans: list[Span]
    language: str
    language_probability: float  # 1 if the language was given
    mean_logprob: float
    no_speech_probability: float
    hit_token_limit: bool
    stopped_early: bool  # at the limit, or with a span opened: the audio holds more speech
    usage: Usage
    stretch_languages: tuple[dict[str, float], ...] = ()  # the probabilities of the likely ones
    timer: Callable[[], list[Span]] | None = field(default=None, compare=False)

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    def with_words(self) -> "WhisperResult":
        """If the request asked for them. It is the caller's work, so the engine goes on."""
        return replace(self, spans=self.timer(), timer=None) if self.timer else self
