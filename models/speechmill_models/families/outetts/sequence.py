"""The state of one request while its lines are written.

A line is a word, its duration, <|code_start|>, its codes and <|code_end|>. The model chooses the
duration, the codes and where they end. The rest is dictated, so it cannot skip or invent a word.
"""

from collections import deque
from dataclasses import dataclass, field

from speechmill_models.engine.generation import Generation
from speechmill_models.engine.streaming import Stream
from speechmill_models.families.outetts.config import CODEBOOK_SIZE
from speechmill_models.families.outetts.vocabulary import Vocabulary
from speechmill_models.families.outetts.voice import Prompt
from speechmill_models.families.outetts.wording import Word

# Columns of Vocabulary.choices
_FIRST_CODE = slice(CODEBOOK_SIZE)
_CODE_OR_END = slice(CODEBOOK_SIZE + 1)
_DURATION = slice(CODEBOOK_SIZE + 1, None)


@dataclass(eq=False, kw_only=True)
class OuteSequence(Generation):
    vocabulary: Vocabulary
    prompt: Prompt
    words: list[Word]
    stream: Stream  # whose tokens of text are indices of `words`
    num_spoken: int = 0  # words whose lines are complete
    dictated: deque[int] = field(default_factory=deque)
    allowed: slice = field(default_factory=lambda: _DURATION)  # once nothing is dictated

    def __post_init__(self) -> None:
        self.dictated += self.prompt.openings[0]

    @property
    def hit_token_limit(self) -> bool:
        return self.finished and self.num_spoken < len(self.words)

    def append(self, token: int, logprob: float) -> None:
        super().append(token, logprob)
        words, codes = [], []
        if self.dictated:
            self.dictated.popleft()
        elif self.allowed is _DURATION:
            words = [self.num_spoken]
            self.dictated.append(self.vocabulary.code_start)
            self.allowed = _FIRST_CODE
        elif token != self.vocabulary.code_end:
            codes = [self.vocabulary.columns[token]]
            self.allowed = _CODE_OR_END
        else:
            self.num_spoken += 1
            self.allowed = _DURATION
            if self.num_spoken < len(self.words):
                self.dictated += self.prompt.openings[self.num_spoken]
            else:
                self.finished = True
        self.stream.put(words, codes)
