"""One window of audio going into a recogniser, and what comes out. Imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from speechmill_models.engine.request import Runner, Sampling, Usage
from speechmill_models.errors import RequestError

if TYPE_CHECKING:
    from speechmill_models.kernels.interface import Kernels

SAMPLE_RATE = 16_000
SAMPLES_PER_FRAME = 160  # of the mel spectrogram
UNKNOWN_LANGUAGE = "und"  # ISO 639's code for one that is undetermined


@dataclass(frozen=True, eq=False)
class RecognitionRequest:
    audio: NDArray[np.float32]  # mono, 16 kHz
    language: str | None = None  # None detects it
    candidates: tuple[str, ...] = ()  # the languages that it may be detected as; empty for all
    stretches: tuple[tuple[float, float], ...] = ()  # whose languages are also detected, apart
    detects_only: bool = False  # no text is wanted, only the languages
    translate: bool = False
    prompt: str | None = None
    terms: tuple[str, ...] = ()  # to favour
    instruction: str | None = None  # what to do, in place of transcribing
    timestamps: bool = True
    words: bool = False
    thin_padding: bool = True
    sampling: Sampling = field(default_factory=Sampling)
    max_tokens: int | None = None  # None allows as many as the model has positions for

    def check_audio(self, max_seconds: float) -> None:
        audio = self.audio
        if audio.ndim != 1 or audio.dtype != np.float32 or not np.isfinite(audio).all():
            raise RequestError("audio must be one channel of finite float32 samples")
        if not 0 < (seconds := len(audio) / SAMPLE_RATE) <= max_seconds:
            raise RequestError(f"a window holds up to {max_seconds:g} s, not {seconds:g} s")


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
class RecognitionResult:
    tokens: list[int]  # without the prompt and the end token
    spans: list[Span]
    language: str
    language_probability: float  # 1 if the language was given
    mean_logprob: float
    no_speech_probability: float
    hit_token_limit: bool
    stopped_early: bool  # at the limit, or with a span opened: the audio holds more speech
    usage: Usage
    languages: dict[str, float] = field(default_factory=dict)  # the likely ones' probabilities
    stretch_languages: tuple[dict[str, float], ...] = ()
    timer: Callable[[], list[Span]] | None = field(default=None, compare=False)

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    def with_words(self) -> "RecognitionResult":
        """If the request asked for them. It is the caller's work, so the engine goes on."""
        return replace(self, spans=self.timer(), timer=None) if self.timer else self


@dataclass(frozen=True, eq=False)
class AlignmentRequest:
    """Is answered with a result whose one span has these words, at their true times."""

    audio: NDArray[np.float32]
    span: Span


@dataclass(frozen=True)
class Capabilities:
    """What the pipeline must know of a family."""

    max_seconds: int  # of a window
    has_times: bool = False  # if not, a result is one span with its words spread evenly over it
    is_transducer: bool = False  # it gives one span, and can neither loop nor run ahead
    names_language: bool = True
    thins_padding: bool = False
    half_precision: str = "bfloat16"
    before_ampere: str | None = None  # another precision for cards that only emulate bfloat16


class Family(Protocol):
    """Is made from a Checkpoint, without torch or weights, so that a wrong call is refused fast."""

    capabilities: Capabilities

    def check(self, request: RecognitionRequest) -> None:
        """Raise RequestError if the model cannot do what the request's options ask."""

    def load(
        self, kernels: "Kernels", num_slots: int | None
    ) -> Runner[RecognitionRequest, Any, RecognitionResult]:
        """On the meta device it reads no tensor, and checks what it can without."""
