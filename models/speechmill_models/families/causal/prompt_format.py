"""How one of Qwen's models is asked, and how its reply is read. Imports no torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.tokenizer import Tokenizer, read_tokenizer
from speechmill_models.errors import RequestError
from speechmill_models.recognition import Capabilities, RecognitionRequest

if TYPE_CHECKING:
    from speechmill_models.families.causal.network import Network
    from speechmill_models.kernels.interface import Kernels

MAX_USER_TOKENS = 1000
_PIECES = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_PAIRS = """
ar Arabic cs Czech da Danish de German el Greek en English es Spanish fa Persian fi Finnish
fr French hi Hindi hu Hungarian id Indonesian it Italian ja Japanese ko Korean mk Macedonian
ms Malay nl Dutch pl Polish pt Portuguese ro Romanian ru Russian sv Swedish th Thai tl Filipino
tr Turkish vi Vietnamese yue Cantonese zh Chinese
"""
LANGUAGES = dict(zip(_PAIRS.split()[::2], _PAIRS.split()[1::2], strict=True))


def qwen_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    return read_tokenizer(checkpoint, _PIECES)


@dataclass(frozen=True)
class Prompt:
    before: list[int]  # the audio's positions lie between the two
    after: list[int]
    openings: Sequence[list[int]] = ()  # if there are any, the reply must begin with one


@dataclass(frozen=True)
class Heading:
    """What a reply says before its text."""

    language: str
    language_probability: float = 1.0
    no_speech_probability: float = 0.0
    num_tokens: int = 0


class PromptFormat(ABC):
    capabilities: Capabilities

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.tokenizer = qwen_tokenizer(checkpoint)
        self.turn_start = self.tokenizer.marker("<|im_start|>")
        self.turn_end = self.tokenizer.marker("<|im_end|>")
        self.ends = {self.turn_end, self.tokenizer.marker("<|endoftext|>")}

    @abstractmethod
    def num_positions(self, num_samples: int) -> int:
        """How many the audio takes in the prompt."""

    @abstractmethod
    def prompt(self, request: RecognitionRequest) -> Prompt:
        """Raises RequestError for what the model cannot do."""

    @abstractmethod
    def heading(
        self, request: RecognitionRequest, tokens: list[int], logprobs: list[float]
    ) -> Heading: ...

    @abstractmethod
    def network(self, kernels: "Kernels") -> "Network": ...

    def spoken(self, request: RecognitionRequest, text: str) -> tuple[int, int]:
        """Where the transcript lies in the text after the heading."""
        return 0, len(text)

    def check(self, request: RecognitionRequest) -> None:
        if request.terms:
            name = self.checkpoint.name
            raise RequestError(f"model {name} takes no vocabulary: give the terms as a prompt")
        self.prompt(request)

    def tokens(self, *parts: int | str) -> list[int]:
        """Of markers, given by id, and text."""
        encode = self.tokenizer.encode
        return [t for part in parts for t in (encode(part) if isinstance(part, str) else [part])]

    def checked_text(self, text: str | None, what: str) -> str:
        if (count := len(self.tokenizer.encode(text or ""))) > MAX_USER_TOKENS:
            raise RequestError(f"{what} has {count} tokens; the limit is {MAX_USER_TOKENS}")
        return text or ""

    def language_names(self, request: RecognitionRequest) -> list[str]:
        codes = [request.language] if request.language else request.candidates
        if unknown := [code for code in codes if code not in LANGUAGES]:
            known = " ".join(LANGUAGES)
            raise RequestError(f"unknown language {unknown[0]!r}; this model knows: {known}")
        return [LANGUAGES[code] for code in codes]
