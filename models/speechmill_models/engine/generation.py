"""A request that is answered one token at a time."""

import math
from collections.abc import Container
from dataclasses import dataclass, field

from speechmill_models.engine.biasing import Biasing
from speechmill_models.engine.request import Sequence
from speechmill_models.engine.sampling import Sampler


@dataclass(eq=False, kw_only=True)
class Generation(Sequence):
    sampler: Sampler
    ends: Container[int]
    max_tokens: int = 0
    biasing: Biasing | None = None
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)  # one more than tokens once it has ended

    @property
    def last_token(self) -> int:
        return self.tokens[-1]

    @property
    def last_position(self) -> int:
        return self.usage.prompt_tokens + len(self.tokens) - 1

    @property
    def hit_token_limit(self) -> bool:
        return self.finished and len(self.logprobs) == len(self.tokens)

    def append(self, token: int, logprob: float) -> None:
        self.logprobs.append(logprob)
        self.usage.completion_tokens += 1
        if token in self.ends or not math.isfinite(logprob):
            self.finished = True
        else:
            self.tokens.append(token)
            self.finished = len(self.tokens) >= self.max_tokens

    def rewind(self, num_tokens: int) -> None:
        """Take back the later tokens. What they left in the slot is overwritten."""
        self.usage.completion_tokens -= len(self.tokens) - num_tokens
        del self.tokens[num_tokens:], self.logprobs[num_tokens:]

    def check_finite(self) -> None:
        if self.logprobs and not math.isfinite(self.logprobs[-1]):
            raise FloatingPointError("the model's output is not finite; try a wider precision")
