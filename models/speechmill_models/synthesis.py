"""One piece of text going into a synthesiser, and what comes out. Imports no torch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from speechmill_models.engine.request import Runner, Sampling, Usage
from speechmill_models.engine.streaming import Step
from speechmill_models.errors import RequestError

if TYPE_CHECKING:
    from speechmill_models.kernels.interface import Kernels

REFERENCE_RATE = 24_000


@dataclass(frozen=True, eq=False)
class VoiceChoice:
    """The voice that a job asks for. With none of the first three, it is the model's default."""

    name: str | None = None
    profile: bytes | None = None  # a speaker's JSON file
    recording: NDArray[np.float32] | None = None  # to be cloned; mono, at REFERENCE_RATE
    language: str | None = None  # an ISO 639 code
    instruction: str | None = None


class Script(NamedTuple):
    """A text as a voice would take it."""

    text: str  # with numbers and the like spelt out. Empty if nothing in it can be spoken
    left_out: tuple[str, ...]  # the words and signs that the voice cannot speak
    fits: bool  # in one request


class Voice(Protocol):
    """Is used from many threads."""

    @property
    def language(self) -> str | None:
        """None if the model goes by the text."""

    @property
    def sampling(self) -> Sampling:
        """As the model's makers advise."""

    def script(self, text: str) -> Script: ...


@dataclass(frozen=True, eq=False)
class SynthesisRequest:
    voice: Any  # as this model's family made it
    text: str  # of a script that fits
    sampling: Sampling = field(default_factory=Sampling)
    speed: float = 1.0
    max_steps: int | None = None  # None allows what the text may need
    # Called on the engine's thread. If the request has to begin again, so do the steps' numbers.
    on_step: Callable[[Step], None] | None = None

    def check_steps(self) -> None:
        if self.max_steps is not None and self.max_steps < 1:
            raise RequestError(f"max_steps must be 1 or more, not {self.max_steps}")


class Part(NamedTuple):
    """Some text, and how much of the audio goes with it."""

    text: str
    num_samples: int


@dataclass(frozen=True, eq=False)
class SynthesisResult:
    audio: NDArray[np.float32]
    sample_rate: int
    parts: list[Part]  # they add up to the audio
    usage: Usage
    speed: float = 1.0  # that the model has applied; the caller does the rest
    hit_token_limit: bool = False
    left_out: tuple[str, ...] = ()  # words that the model is known to have passed over


def parts_of(steps: Iterable[Step], codes_per_frame: int, samples_per_frame: int) -> list[Part]:
    """Each text with the audio from its own step up to the next text's."""
    texts: list[str] = []
    counts: list[int] = []
    for step in steps:
        if step.text or (step.codes and not texts):
            texts.append(step.text)
            counts.append(0)
        if step.codes:
            counts[-1] += len(step.codes) // codes_per_frame * samples_per_frame
    return list(map(Part, texts, counts))


class CodecFamily(Protocol):
    """Is made from a Checkpoint, without torch or weights, so that a wrong call is refused fast."""

    @property
    def voice_names(self) -> Sequence[str]: ...

    def voice(self, choice: VoiceChoice) -> Voice:
        """Raises RequestError for what the model cannot do."""

    def load(
        self, kernels: "Kernels", num_slots: int | None
    ) -> Runner[SynthesisRequest, Any, SynthesisResult]:
        """On the meta device it reads no tensor, and checks what it can without."""
