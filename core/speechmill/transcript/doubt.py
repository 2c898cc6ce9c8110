"""How much a transcript needs a listen: an estimate of the share of its speech that is wrong."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from speechmill.transcript.document import Transcript

DOUBT_STEPS = 10_000  # a doubt is a whole number of these, so that a cursor can hold it

# The share of the text under a warning that is taken to be wrong or missing, at the least.
_RISKS = {
    "damaged": 1.0,
    "truncated": 1.0,
    "mismatch": 1.0,
    "repetition": 0.8,
    "token_limit": 0.6,
    "low_confidence": 0.6,
    "overlap": 0.5,
    "no_speech": 0.5,  # either right, or all of it is lost
    "uncertain_language": 0.3,
    "other_tracks": 0.1,
    "no_word_times": 0.0,
}
_OTHER_RISK = 0.5
# These say nothing of the pauses in the text.
_OF_TEXT_ALONE = ("no_speech", "no_word_times", "other_tracks", "uncertain_language")
_STRETCH_SECONDS = 60
_BENEFIT_SECONDS = 2  # taken to be right: the confidence of a word or two says little


class _Span(NamedTuple):
    start: float
    end: float
    risk: float


def doubt_of(transcript: Transcript) -> float:
    """From 0 to 1. Half of it is the worst minute's, so that a long file cannot hide one."""
    spans = [_Span(s.start, s.end, risk_of(s.confidence)) for s in transcript.segments]
    spans += [
        _Span(s.start, s.end, 1.0)
        for s in transcript.coverage.skipped
        if s.reason == "unrecognized"
    ]
    shades: list[_Span] = []
    for warning in transcript.warnings:
        span = _Span(warning.start, warning.end, _RISKS.get(warning.code, _OTHER_RISK))
        (shades if warning.code in _OF_TEXT_ALONE else spans).append(span)
    stretches = _flattened(spans, shades)
    clock = [0.0, *accumulate(span.end - span.start for span in stretches)]  # of speech alone
    wrong = [0.0, *accumulate((span.end - span.start) * span.risk for span in stretches)]

    def wrong_until(time: float) -> float:
        place = bisect_right(clock, time) - 1
        risk = stretches[place].risk if place < len(stretches) else 0
        return wrong[place] + (time - clock[place]) * risk

    length = min(_STRETCH_SECONDS, clock[-1])
    starts = (max(0, time - back) for time in clock for back in (0, length))
    worst = max(wrong_until(start + length) - wrong_until(start) for start in starts)
    doubt = (wrong[-1] / (clock[-1] + _BENEFIT_SECONDS) + worst / (length + _BENEFIT_SECONDS)) / 2
    least = 0 if transcript.segments else _RISKS["no_speech"]
    return round(max(doubt, least) * DOUBT_STEPS) / DOUBT_STEPS


def risk_of(confidence: float) -> float:
    """Fits Parakeet's and Whisper's errors, on read, noisy and conversational speech together."""
    return min(1.0, 1.2 * math.pow(max(0, 1 - confidence), 1.3))


def _flattened(spans: Sequence[_Span], shades: Sequence[_Span]) -> list[_Span]:
    """The time that the spans cover, with the highest risk of any span or shade at each moment."""
    edges = sorted({time for span in (*spans, *shades) for time in span[:2]})
    risks: dict[int, float] = {}
    for some, adds_time in ((spans, True), (shades, False)):
        for start, end, risk in some:
            for place in range(bisect_left(edges, start), bisect_left(edges, end)):
                if adds_time or place in risks:
                    risks[place] = max(risk, risks.get(place, 0))
    return [_Span(*times, risks[n]) for n, times in enumerate(pairwise(edges)) if n in risks]


class Ranks:
    """1 is the file with the most doubt. Files with the same doubt share a rank."""

    def __init__(self, counts: Mapping[float, int]) -> None:
        """From the number of files with each doubt."""
        self._doubts = sorted(counts)
        self._num_up_to = [0, *accumulate(counts[doubt] for doubt in self._doubts)]

    def of(self, doubt: float | None) -> int | None:
        if doubt is None:
            return None
        return 1 + self._num_up_to[-1] - self._num_up_to[bisect_right(self._doubts, doubt)]
