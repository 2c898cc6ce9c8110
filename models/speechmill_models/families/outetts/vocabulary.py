"""The tokens of a prompt, and those among which the model chooses. Imports no torch."""

import re
from collections.abc import Iterable

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.errors import ModelError
from speechmill_models.families.causal.prompt_format import qwen_tokenizer
from speechmill_models.families.outetts.config import CODEBOOK_SIZE

_DURATION = re.compile(r"<\|t_(\d+\.\d\d)\|>")
_LATER_VERSIONS = ("<|space|>", "<|word_start|>")  # markers of 0.3 and 1.0, whose prompts differ


class Vocabulary:
    """A prompt is `start`, words joined by `separator`, `middle`, and the speaker's lines."""

    def __init__(self, checkpoint: Checkpoint, vocab_size: int) -> None:
        tokenizer = qwen_tokenizer(checkpoint)
        marker, markers = tokenizer.marker, tokenizer.markers
        if any(name in markers for name in _LATER_VERSIONS):
            raise ModelError(f"model {checkpoint.name} is a later OuteTTS; only 0.2 is supported")
        if "<|text_sep|>" not in markers:
            raise ModelError(
                f"model {checkpoint.name} is a Qwen2 language model, but not OuteTTS 0.2: "
                "its tokenizer has no token <|text_sep|>"
            )
        self.encode = tokenizer.encode
        self.newline = newline = self.encode("\n")
        self.start = [marker("<|im_start|>"), *newline, marker("<|text_start|>")]
        self.separator = marker("<|text_sep|>")
        self.middle = [marker("<|text_end|>"), *newline, marker("<|audio_start|>"), *newline]
        self.code_start, self.code_end = marker("<|code_start|>"), marker("<|code_end|>")
        self.codes = [marker(f"<|{code}|>") for code in range(CODEBOOK_SIZE)]
        marker("<|t_0.01|>")  # the duration of one code
        found = filter(None, map(_DURATION.fullmatch, markers))
        self.durations = dict(sorted((float(match[1]), markers[match[0]]) for match in found))
        # Every other token of a reply follows from the text. A code's column is the code.
        self.choices = [*self.codes, self.code_end, *self.durations.values()]
        self.columns = {token: column for column, token in enumerate(self.choices)}
        if (highest := max(markers.values())) >= vocab_size:
            raise ModelError(
                f"model {checkpoint.name}: the tokenizer has a token {highest}, "
                f"but config.json's vocab_size is {vocab_size}"
            )

    def line(self, word: str, seconds: float, codes: Iterable[int]) -> list[int]:
        sounds = [self.codes[code] for code in codes]
        return [
            *self.encode(word),
            self.durations[seconds],
            self.code_start,
            *sounds,
            self.code_end,
        ]
