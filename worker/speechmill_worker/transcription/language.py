"""Which language a file is in, and which of its windows only seem to be in another."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count, takewhile
from statistics import fmean

from speechmill.transcript.document import TranscriptWarning
from speechmill_models.recognition import UNKNOWN_LANGUAGE
from speechmill_worker.transcription.passages import (
    CONFIDENCE_MARGIN,
    MIN_SECONDS,
    SURE_PROBABILITY,
    UNSURE_PROBABILITY,
)
from speechmill_worker.transcription.reading import Reading


def main_language(readings: Collection[Reading]) -> str | None:
    votes: dict[str, float] = defaultdict(float)
    for reading in sorted(readings, key=lambda reading: reading.start_sample):
        total = sum(segment.end - segment.start for segment in reading.segments) or 1
        weight = reading.language_probability * reading.speech_seconds / total
        for segment in reading.segments:
            votes[segment.language] += weight * (segment.end - segment.start)
    return max(votes, key=votes.__getitem__, default=None)


class Settled:
    """Goes through a file's readings in order, and tells those whose language is beyond doubt.

    That is a window which is sure of its language, or agrees with the last one that was. Before
    the first sure window, that one counts.
    """

    def __init__(self, language: str | None) -> None:
        self.count = 0  # of the file's first windows
        self._language = language

    def advance(self, readings: Mapping[int, Reading]) -> int:
        if self._language is None:
            self._language = _first(
                map(readings.__getitem__, takewhile(readings.__contains__, count()))
            )
        while (reading := readings.get(self.count)) and self.accepts(reading):
            self.count += 1
        return self.count

    def accepts(self, reading: Reading) -> bool:
        if is_sure(reading):
            self._language = reading.language
        return not reading.segments or reading.language == self._language


def strays(readings: Sequence[Reading], main: str | None) -> dict[int, str]:
    """The windows that were read in an unexpected language on weak evidence, and what to expect."""
    sure = [reading for reading in readings if is_sure(reading)]
    numbers, found = [reading.number for reading in sure], {}
    for reading in readings:
        if not main or not reading.segments or is_sure(reading):
            continue
        place = bisect(numbers, reading.number)
        around = [before.language for before in sure[max(0, place - 1) : place]]
        around += [after.segments[0].language for after in sure[place : place + 1]]
        if not around or reading.language_probability >= SURE_PROBABILITY:
            around.append(main)
        if reading.language not in around and around[0] != UNKNOWN_LANGUAGE:
            found[reading.number] = around[0]
    return found


def _first(readings: Iterable[Reading]) -> str | None:
    return next((reading.segments[0].language for reading in readings if is_sure(reading)), None)


def is_sure(reading: Reading) -> bool:
    is_long = reading.speech_seconds >= MIN_SECONDS
    return bool(reading.segments) and is_long and reading.language_probability >= SURE_PROBABILITY


def settle(stray: Reading, again: Reading) -> Reading:
    """Choose between a stray window and its second reading, in the language around it."""
    is_worse = _confidence(again) < _confidence(stray) - CONFIDENCE_MARGIN
    kept = (stray if is_worse or not again.segments else again).model_copy(deep=True)
    kept.usage = stray.usage + again.usage
    kept.language_probability = 0.0  # no evidence for the file's language either way
    if kept.language == stray.language or stray.language_probability >= UNSURE_PROBABILITY:
        kept.warnings.append(
            TranscriptWarning(
                code="uncertain_language",
                message=f"this may be {stray.language} or {again.language}",
                start=kept.segments[0].start,
                end=kept.segments[-1].end,
                channel=kept.segments[0].channel,
            )
        )
    return kept


def _confidence(reading: Reading) -> float:
    if any(warning.code == "repetition" for warning in reading.warnings):
        return 0  # the model is always sure of a loop
    return fmean([segment.confidence for segment in reading.segments] or [0])
