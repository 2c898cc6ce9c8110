"""What a user typed into a search, where it stands in a text, and how well it fits there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self
from unicodedata import normalize

from speechmill.store.search import stems
from speechmill.store.search.terms import Condition, Prefix, may_begin, stem_term
from speechmill.store.search.words import Word, find_words

MAX_CHARACTERS = 1000
_PART = re.compile(r'["“”„«»「」＂]([^"“”„«»「」＂]*)["“”„«»「」＂]|([^\s"“”„«»「」＂]+)')  # noqa: RUF001
_MAX_ASKED = 8  # of a query's phrases, and of a phrase's words, that the index is asked for
_MIN_PREFIX_CHARACTERS = 3  # a shorter one would be in most segments
# BM25's, with the words of a usual segment. Every hit has all the phrases, so none weighs more.
_SATURATION, _LENGTH_WEIGHT, _USUAL_WORDS = 1.2, 0.75, 14
_OTHER_FORM = 0.6  # of the word as it was typed

Span = tuple[int, int]


class Phrase(NamedTuple):
    """What stands in quotes or between spaces, such as "e-mail" or a Chinese word."""

    words: tuple[str, ...]
    kind: Literal["exact", "prefix", "any form"] = "exact"  # of its last word
    spelling: str = ""

    def condition(self, languages: Sequence[str]) -> Condition:
        *firsts, last = self.words[:_MAX_ASKED]
        if self.kind == "prefix":
            return Condition("and", [may_begin(firsts)] if firsts else [Prefix(last)])
        if self.kind == "exact":
            return may_begin([*firsts, last])
        found = ((each, stems.stem(self.spelling, each)) for each in languages)
        return Condition("or", [last, *(stem_term(stem, each) for each, stem in found if stem)])

    def weights(self, words: Sequence[Word], num_own: int, language: str) -> dict[Span, float]:
        """Of the places where it begins among the first `num_own` words."""
        *firsts, last = self.words
        stem, found = self.kind == "any form" and stems.stem(self.spelling, language), {}
        for place, word in enumerate(words[len(firsts) : num_own + len(firsts)]):
            is_form = word.text.startswith(last) if self.kind == "prefix" else False
            is_form = is_form or bool(stem and stem == stems.stem(word.spelling, language))
            if (word.text == last or is_form) and firsts == [
                before.text for before in words[place : place + len(firsts)]
            ]:
                found[words[place].start, word.end] = 1 if word.text == last else _OTHER_FORM
        return found


class Match(NamedTuple):
    spans: list[Span]
    score: float


@dataclass(frozen=True)
class Query:
    """Found where all of its phrases begin in one segment, or where all of it stands as typed."""

    phrases: tuple[Phrase, ...]
    whole: Phrase

    @classmethod
    def parse(cls, text: str) -> Self:
        phrases = []
        for quoted, bare in _PART.findall(normalize("NFC", text)):
            if words := find_words(quoted or bare):
                phrase, last = Phrase(tuple(word.text for word in words)), words[-1]
                if bare[last.end :][:1] == "*" and len(last.text) >= _MIN_PREFIX_CHARACTERS:
                    phrase = phrase._replace(kind="prefix")
                elif bare and len(words) == 1:
                    phrase = phrase._replace(kind="any form", spelling=last.spelling)
                phrases.append(phrase)
        whole = Phrase(tuple(word for phrase in phrases for word in phrase.words))
        return cls(tuple(dict.fromkeys(phrases)), whole)

    def conditions(self, languages: Sequence[str]) -> list[Condition]:
        """One of them holds for every segment with a hit, and for few others."""
        longest = sorted(self.phrases, key=lambda phrase: -sum(map(len, phrase.words)))
        each = Condition("and", [phrase.condition(languages) for phrase in longest[:_MAX_ASKED]])
        return [each] if len(self.phrases) == 1 else [each, self.whole.condition(languages)]

    def match(self, words: Sequence[Word], num_own: int, language: str) -> Match | None:
        """Of a hit that begins among the first `num_own` words, whose text is in this language."""
        each = [phrase.weights(words, num_own, language) for phrase in self.phrases]
        as_typed = self.whole.weights(words, num_own, language) if len(each) > 1 else {}
        if not (found := [*each, as_typed] if all(each) else [as_typed] * bool(as_typed)):
            return None
        length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * num_own / _USUAL_WORDS
        counts = (sum(weights.values()) for weights in found)
        score = sum(count / (count + _SATURATION * length) for count in counts)
        merged: list[Span] = []
        for start, end in sorted(span for some in found[: len(each)] for span in some):
            if merged and start <= merged[-1][1]:
                start, earlier_end = merged.pop()
                end = max(end, earlier_end)
            merged.append((start, end))
        return Match(merged, score)
