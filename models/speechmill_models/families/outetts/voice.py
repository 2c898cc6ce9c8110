"""A speaker's share of every prompt, and how much text fits beside it. Imports no torch."""

from collections.abc import Iterable
from typing import NamedTuple

from speechmill_models.engine.request import Sampling
from speechmill_models.errors import RequestError
from speechmill_models.families.outetts.config import CODES_PER_SECOND, CONTEXT
from speechmill_models.families.outetts.profile import Line
from speechmill_models.families.outetts.vocabulary import Vocabulary
from speechmill_models.families.outetts.wording import Word, read_words
from speechmill_models.synthesis import Script
from speechmill_models.text.spelling import spell_out

# Codes for each letter, with two letters added to each word. The makers' speakers take 3.2 to 7.8.
_FASTEST_PACE, _SLOWEST_PACE, _UNKNOWN_PACE = 4.0, 8.0, 5.0
_MARGIN = 1.25
_PAUSE = 2 * CODES_PER_SECOND  # that a piece may begin or end with
_MARKERS_PER_LINE = 4  # the newline, the duration, and the two around the codes
_MIN_ROOM = 600  # tokens, in which a few words fit at the slowest pace


class Prompt(NamedTuple):
    shared: tuple[int, ...]  # by all of one voice: up to where the new words come in
    own: list[int]
    openings: list[list[int]]  # of each line of the reply, up to its duration
    num_expected: int  # tokens of the reply, if it is on the slow side

    @property
    def length(self) -> int:
        return len(self.shared) + len(self.own)


class Speaker:
    def __init__(
        self, vocabulary: Vocabulary, lines: list[Line], language: str, sampling: Sampling
    ) -> None:
        self.language = language
        self.sampling = sampling
        self._vocabulary = vocabulary
        words = (t for line in lines for t in (*vocabulary.encode(line.word), vocabulary.separator))
        self._shared = (*vocabulary.start, *words)
        self._lines = _joined(vocabulary.newline, (vocabulary.line(*line) for line in lines))
        num_codes = sum(len(line.codes) for line in lines)
        pace = num_codes / _length(line.word for line in lines) if lines else _UNKNOWN_PACE
        self._pace = _MARGIN * min(max(pace, _FASTEST_PACE), _SLOWEST_PACE)
        if (count := self.prompt([]).length) > CONTEXT - _MIN_ROOM:
            raise RequestError(
                f"the speaker profile is too long: its {num_codes / CODES_PER_SECOND:.0f} s take "
                f"{count} of the model's {CONTEXT} tokens, and at most {CONTEXT - _MIN_ROOM} leave "
                "room to speak. The makers' profiles hold 7 to 15 s."
            )

    def script(self, text: str) -> Script:
        # The makers write numbers in English in every language, so that is what the model knows.
        words, left_out = read_words(spell_out(text, "en"))
        prompt = self.prompt(words)
        fits = prompt.length + prompt.num_expected <= CONTEXT
        return Script("".join(word.written for word in words), left_out, fits)

    def prompt(self, words: list[Word]) -> Prompt:
        vocabulary = self._vocabulary
        spelt = [vocabulary.encode(word.letters) for word in words]
        own = [*_joined([vocabulary.separator], spelt), *vocabulary.middle, *self._lines]
        openings = [
            vocabulary.newline + tokens if number or self._lines else tokens
            for number, tokens in enumerate(spelt)
        ]
        num_codes = round(self._pace * _length(word.letters for word in words)) + _PAUSE
        num_others = sum(len(tokens) + _MARKERS_PER_LINE for tokens in spelt)
        return Prompt(self._shared, own, openings, num_codes + num_others)


def _length(words: Iterable[str]) -> int:
    return sum(len(word) + 2 for word in words)


def _joined(separator: list[int], parts: Iterable[list[int]]) -> list[int]:
    return [token for part in parts for token in separator + part][len(separator) :]
