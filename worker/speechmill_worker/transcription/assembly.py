"""Join a file's readings into a transcript in which every second is accounted for."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count, takewhile
from statistics import fmean

from speechmill.transcript import (
    Coverage,
    Provenance,
    Skipped,
    Transcript,
    TranscriptWarning,
    Usage,
    continuation,
    tidy,
)
from speechmill_models.whisper.config import SAMPLE_RATE
from speechmill_worker.audio.decoder import Decoder
from speechmill_worker.transcription.reading import Reading

_UNSURE_LANGUAGE = 0.5
_SURE_LANGUAGE = 0.9
_MIN_OTHER_LANGUAGE_SECONDS = 3.0
_CONFIDENCE_MARGIN = 0.1


def main_language(readings: Collection[Reading]) -> str | None:
    votes: dict[str, float] = defaultdict(float)
    for reading in sorted(readings, key=lambda reading: reading.start_sample):
        if reading.segments:
            votes[reading.language] += reading.language_probability * reading.speech_seconds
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
            known = takewhile(readings.__contains__, count())
            self._language = next(
                (readings[n].language for n in known if _is_sure(readings[n])), None
            )
        while (reading := readings.get(self.count)) and self.accepts(reading):
            self.count += 1
        return self.count

    def accepts(self, reading: Reading) -> bool:
        if _is_sure(reading):
            self._language = reading.language
        return not reading.segments or reading.language == self._language


def strays(readings: Sequence[Reading], language: str | None) -> set[int]:
    """The numbers of the windows that were read in an unexpected language, on weak evidence."""
    settled = Settled(next((r.language for r in readings if _is_sure(r)), None))
    return {r.number for r in readings if not settled.accepts(r) and r.language != language}


def _is_sure(reading: Reading) -> bool:
    is_long = reading.speech_seconds >= _MIN_OTHER_LANGUAGE_SECONDS
    return bool(reading.segments) and is_long and reading.language_probability >= _SURE_LANGUAGE


def settle(stray: Reading, again: Reading) -> Reading:
    """Choose between a stray window and its second reading, in the file's language."""
    is_worse = _confidence(again) < _confidence(stray) - _CONFIDENCE_MARGIN
    kept = (stray if is_worse or not again.segments else again).model_copy(deep=True)
    kept.usage = stray.usage + again.usage
    kept.language_probability = 0.0  # no evidence for the file's language either way
    if kept.language == stray.language or stray.language_probability >= _UNSURE_LANGUAGE:
        kept.warnings.append(
            TranscriptWarning(
                code="uncertain_language",
                message=f"this may be {stray.language} or {again.language}",
                start=kept.segments[0].start,
                end=kept.segments[-1].end,
            )
        )
    return kept


def _confidence(reading: Reading) -> float:
    return fmean([segment.confidence for segment in reading.segments] or [0])


def assemble(readings: Sequence[Reading], decoder: Decoder, provenance: Provenance) -> Transcript:
    """The readings are in the order of time."""
    duration = decoder.duration
    language = main_language(readings)
    segments = [segment for reading in readings for segment in reading.segments]
    warnings = decoder.warnings + [warning for reading in readings for warning in reading.warnings]

    def warn(code: str, message: str) -> None:
        warnings.append(TranscriptWarning(code=code, message=message, start=0, end=duration))

    evidence = [r.language_probability for r in readings if r.segments and r.language == language]
    if not segments:
        warn("no_speech", "no speech was recognised in this file")
    elif max(evidence) < _UNSURE_LANGUAGE:
        warn("uncertain_language", f"the language may not be {language}; give it as an option")

    translated = provenance.options.task == "translate"
    skipped = _skipped(readings, duration)
    return Transcript(
        text="".join(continuation(s, translated=translated) for s in segments).lstrip(),
        language=language or provenance.options.language,
        duration=duration,
        segments=list(map(tidy, segments)),
        coverage=Coverage(
            declared_seconds=decoder.declared_seconds and round(decoder.declared_seconds, 3),
            transcribed_seconds=abs(round(duration - sum(s.end - s.start for s in skipped), 3)),
            skipped=skipped,
        ),
        warnings=sorted(warnings, key=lambda warning: warning.start),
        usage=sum((reading.usage for reading in readings), Usage()),
        provenance=provenance,
    )


def _skipped(readings: Sequence[Reading], duration: float) -> list[Skipped]:
    skipped: list[Skipped] = []
    clock = 0.0

    def skip_to(end: float, reason: str) -> None:
        if skipped and (skipped[-1].end, skipped[-1].reason) == (clock, reason):
            skipped[-1].end = end
        elif end > clock:
            skipped.append(Skipped(start=clock, end=end, reason=reason))

    for reading in readings:
        start, end = (round(n / SAMPLE_RATE, 3) for n in (reading.start_sample, reading.end_sample))
        skip_to(start, "no_speech")
        clock = start
        if not reading.segments:
            skip_to(end, "unrecognized" if reading.warnings else "no_speech")
        clock = end
    skip_to(duration, "no_speech")
    return skipped
