"""Parakeet's tokens as text, and what it can be asked. Imports no torch."""

import re

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.tokenizer import read_tokenizer
from speechmill_models.errors import RequestError
from speechmill_models.families.parakeet.config import LANGUAGES
from speechmill_models.recognition import RecognitionRequest

_SPACE = "\u2581"
_GREEK_LETTER = re.compile(r"[\u0386-\u03ce]")
_FINAL_SIGMA = -1  # the model has no token for this letter, and writes <unk> in its place


class Vocabulary:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._model = checkpoint.name
        self._tokenizer = read_tokenizer(checkpoint)
        self._unknown = self._tokenizer.markers.get("<unk>")
        self.piece, self.spell = self._tokenizer.piece, self._tokenizer.spell

    def decode(self, tokens: list[int]) -> str:
        """Unlike the tokenizer's own, it keeps the first space."""
        pieces = ("\u03c2" if token == _FINAL_SIGMA else self.piece(token) for token in tokens)
        return "".join(pieces).replace(_SPACE, " ")

    def with_final_sigmas(self, tokens: list[int]) -> list[int]:
        pieces = ["", *map(self.piece, tokens), ""]
        return [
            _FINAL_SIGMA
            if token == self._unknown
            and _GREEK_LETTER.match(before[-1:])
            and not after[:1].isalpha()
            else token
            for before, token, after in zip(pieces, tokens, pieces[2:], strict=False)
        ]

    def check(self, request: RecognitionRequest) -> None:
        if request.translate or request.prompt or request.instruction:
            raise RequestError(
                f"model {self._model} takes no prompt or instruction, and does not translate: "
                "use the model auto, or give names and terms as a vocabulary"
            )
        for language in (request.language, *request.candidates):
            if language and language not in LANGUAGES:
                known = " ".join(sorted(LANGUAGES))
                raise RequestError(f"unknown language {language!r}; this model knows: {known}")
