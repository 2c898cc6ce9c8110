"""Favour the user's terms while decoding. Imports no torch.

A bonus for each token of a term would also go to every word that merely starts like one. So a
term's tokens are only tried. They stay if the model follows the term to its end at little enough
cost in probability. Otherwise decoding goes back to the model's own choice.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from speechmill_models.scripts import is_unspaced

NUM_CANDIDATES = 16
MAX_TRIAL_STEPS = 48  # so no more tokens than this are ever taken back
# What a term may cost, in log-probability. A short one sounds like too many other words.
_FREE_LETTERS, _LEEWAY_PER_LETTER, _MAX_LEEWAY = 3, 1.0, 7.0

Candidate = tuple[int, float]  # a token and its log-probability


class Spelling(Protocol):
    """A tokenizer's own alphabet, in which a text is its tokens' pieces end to end."""

    def spell(self, text: str) -> str: ...

    def piece(self, token: int) -> str:
        """Empty for a token that is not text."""

    def decode(self, tokens: list[int]) -> str: ...


class Terms:
    """Sorted, so that one search tells whether a text is the start of any."""

    def __init__(self, terms: Iterable[str], spelling: Spelling, lead: str) -> None:
        """`lead` is what the tokenizer needs before a word to spell it with its space."""
        self.piece = spelling.piece
        self._spelling = spelling
        self._leeways: dict[str, float] = {}
        self._unspaced: set[str] = set()
        for term in terms:
            size = len(term.encode()) if is_unspaced(term[0]) else sum(map(str.isalnum, term))
            leeway = min(_MAX_LEEWAY, _LEEWAY_PER_LETTER * max(0.5, size - _FREE_LETTERS))
            forms = {spelling.spell(lead + form) for form in (term, term[0].upper() + term[1:])}
            forms |= {spelling.spell(term)} if is_unspaced(term[0]) else set()
            self._leeways |= dict.fromkeys(forms, leeway)
            self._unspaced |= forms if is_unspaced(term[-1]) else set()
        self._sorted = sorted(self._leeways)

    def has_prefix(self, text: str) -> bool:
        place = bisect_left(self._sorted, text)
        return place < len(self._sorted) and self._sorted[place].startswith(text)

    def may_replace(self, own: int, first: int) -> bool:
        """A term starts a word only where the model would start one."""
        return len({self._spelling.decode([token])[:1].isspace() for token in (own, first)}) == 1

    def is_whole(self, text: str, cost: float, following: int | None) -> bool:
        """Whether it is a term that is worth its cost, and no mere start of a longer word."""
        if cost > self._leeways.get(text, -1):
            return False
        if following is None or text in self._unspaced:
            return True
        first = self._spelling.decode([following])[:1]
        return not (first.isalnum() or first == "\ufffd")


class _Branch(NamedTuple):
    """A token that may be chosen, and where that leaves the search."""

    choice: Candidate
    num_tokens: int  # before it
    prefixes: tuple[str, ...]  # of terms, which the text then ends with
    cost: float | None  # of the trial so far. None if there is no trial


class Biasing:
    """One request's search, depth first."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._prefixes: tuple[str, ...] = ()
        self._cost: float | None = None
        self._untried: list[_Branch] = []  # the first is the model's own choice, before the trial
        self._num_steps = 0

    def choose(
        self, own: Candidate, others: Sequence[Candidate], num_tokens: int
    ) -> tuple[Candidate, int]:
        """The next token, and how many of the tokens so far stay before it."""
        if self._settles(own[0]) or not math.isfinite(own[1]):
            self._untried, self._cost, self._num_steps = [], None, 0
        if self._cost is not None:
            self._untried += self._trials(own, others, num_tokens, self._prefixes)
            return self._next()
        prefixes = (*self._prefixes, "")
        # No word is put where the model would end, or give a time.
        trials = (
            self._trials(own, others, num_tokens, prefixes) if self._terms.piece(own[0]) else []
        )
        if any(trial.choice[0] != own[0] for trial in trials):
            self._untried = [_Branch(own, num_tokens, (), None), *trials]
        else:
            self._untried = [_Branch(own, num_tokens, trials[0].prefixes if trials else (), None)]
        return self._next()

    def finish(self) -> tuple[Candidate, int] | None:
        """At the end of the audio: what to go back to, if a trial is left half way."""
        return None if self._settles(None) else self._next()

    def _settles(self, following: int | None) -> bool:
        cost = self._cost
        return cost is None or any(self._terms.is_whole(p, cost, following) for p in self._prefixes)

    def _trials(
        self, own: Candidate, others: Sequence[Candidate], num_tokens: int, prefixes: Sequence[str]
    ) -> list[_Branch]:
        """The cheapest comes last. Each counts as being as likely as the model's own token."""
        trials = []
        for token, logprob in {own[0]: own[1], **dict(others)}.items():
            cost = (self._cost or 0) + max(0, own[1] - logprob)
            if cost <= _MAX_LEEWAY and (piece := self._terms.piece(token)):
                longer = [p + piece for p in prefixes if self._terms.has_prefix(p + piece)]
                if piece in longer and not self._terms.may_replace(own[0], token):
                    longer.remove(piece)
                trials += [_Branch((token, own[1]), num_tokens, (*longer,), cost)] if longer else []
        return trials[::-1]

    def _next(self) -> tuple[Candidate, int]:
        self._num_steps += 1
        if self._num_steps >= MAX_TRIAL_STEPS:
            del self._untried[1:]
        choice, num_tokens, self._prefixes, self._cost = self._untried.pop()
        return choice, num_tokens
