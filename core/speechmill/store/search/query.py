"""What a user typed into a search, and where it stands in a text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from speechmill.store.search.terms import Condition, may_begin
from speechmill.store.search.words import Word, words_of

MAX_CHARACTERS = 1000
_PART = re.compile(r'["“”„«»「」＂]([^"“”„«»「」＂]*)["“”„«»「」＂]|([^\s"“”„«»「」＂]+)')  # noqa: RUF001
_MAX_ASKED = 8  # of a query's phrases, and of a phrase's words, that the index is asked for

Phrase = tuple[str, ...]


@dataclass(frozen=True)
class Query:
    """Found where all of its phrases begin in one segment, or where all of it stands as typed.

    A phrase is what stands in quotes or between spaces, such as "e-mail" or a Chinese word.
    """

    phrases: tuple[Phrase, ...]
    whole: Phrase

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = (tuple(words_of(quoted or bare)) for quoted, bare in _PART.findall(text))
        phrases = list(filter(None, parts))
        return cls(tuple(dict.fromkeys(phrases)), tuple(w for phrase in phrases for w in phrase))

    def conditions(self) -> list[Condition]:
        """One of them holds for every segment with a hit, and for few others."""
        longest = sorted(self.phrases, key=lambda phrase: -sum(map(len, phrase)))[:_MAX_ASKED]
        each = Condition("and", [may_begin(phrase[:_MAX_ASKED]) for phrase in longest])
        return [each] if len(self.phrases) == 1 else [each, may_begin(self.whole[:_MAX_ASKED])]

    def locate(self, words: Sequence[Word], num_own: int) -> list[tuple[int, int]]:
        """The spans of a hit that begins among the first `num_own` words. Empty if none does."""
        texts = tuple(word.text for word in words)

        def spans(phrase: Phrase) -> list[tuple[int, int]]:
            return [
                (words[place].start, words[place + len(phrase) - 1].end)
                for place in range(num_own)
                if texts[place] == phrase[0] and texts[place : place + len(phrase)] == phrase
            ]

        each = list(map(spans, self.phrases))
        found = [span for some in each for span in some] if all(each) else spans(self.whole)
        merged: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if merged and start <= merged[-1][1]:
                start, earlier_end = merged.pop()
                end = max(end, earlier_end)
            merged.append((start, end))
        return merged
