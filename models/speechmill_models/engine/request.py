"""What the engine and a model family's runner say to each other."""

from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from speechmill_models.errors import RequestError


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0  # 0 is greedy
    top_p: float = 1.0
    seed: int = 0
    top_k: int = 0  # 0 allows every token

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < float("inf"):
            raise RequestError(f"temperature must be 0 or more, not {self.temperature}")
        if not 0 < self.top_p <= 1:
            raise RequestError(f"top_p must be above 0 and at most 1, not {self.top_p}")
        if self.top_k < 0:
            raise RequestError(f"top_k must be 0 or more, not {self.top_k}")


@dataclass
class Usage:
    """One request's cost. A step's time is shared equally among the requests in it."""

    prompt_tokens: int = 0
    completion_tokens: int = 0
    prefill_seconds: float = 0.0
    decode_seconds: float = 0.0


@dataclass(eq=False, kw_only=True)
class Sequence:
    """A request under way. Each family adds its own state."""

    slot: int = -1
    priority: int = 0
    finished: bool = False
    usage: Usage = field(default_factory=Usage)


RequestT = TypeVar("RequestT", contravariant=True)
SequenceT = TypeVar("SequenceT", bound=Sequence)
ResultT = TypeVar("ResultT", covariant=True)


class Runner(Protocol[RequestT, SequenceT, ResultT]):
    """Owns the tensors. All but `open` is called on the engine's thread alone."""

    num_slots: int
    prefill_size: int  # how many requests one prefill should take

    def open(self, request: RequestT) -> SequenceT:
        """Check a request and make its state, without touching the device."""

    def prefill(self, sequences: list[SequenceT]) -> None:
        """Fill each sequence's slot from its input. It may choose a first token, or finish."""

    def decode(self, sequences: list[SequenceT]) -> None:
        """Add one token to each sequence. These are all the sequences that hold a slot."""

    def result(self, sequence: SequenceT) -> ResultT: ...

    def clear(self, slot: int) -> None: ...
