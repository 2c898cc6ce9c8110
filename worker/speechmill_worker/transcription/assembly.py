"""Join a file's readings into a transcript in which every second is accounted for."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from speechmill.transcript.document import (
    Coverage,
    Provenance,
    Skipped,
    Transcript,
    TranscriptWarning,
    Usage,
    continuation,
    tidy,
)
from speechmill_models.recognition import SAMPLE_RATE
from speechmill_worker.audio.feed import Decoded
from speechmill_worker.transcription.language import main_language
from speechmill_worker.transcription.passages import UNSURE_PROBABILITY
from speechmill_worker.transcription.reading import Reading


def assemble(readings: Sequence[Reading], decoded: Decoded, provenance: Provenance) -> Transcript:
    """The readings of each channel are in the order of time."""
    duration, language = decoded.duration, main_language(readings)
    segments = sorted((s for r in readings for s in r.segments), key=lambda segment: segment.start)
    warnings = decoded.warnings + [warning for reading in readings for warning in reading.warnings]

    def warn(code: str, message: str) -> None:
        warnings.append(TranscriptWarning(code=code, message=message, start=0, end=duration))

    evidence = [
        r.language_probability for r in readings for s in r.segments if s.language == language
    ]
    if not segments:
        warn("no_speech", "no speech was recognised in this file")
    elif max(evidence) < UNSURE_PROBABILITY:
        warn("uncertain_language", f"the language may not be {language}; give it as an option")

    translated = provenance.options.task == "translate"
    skipped = _skipped(readings, duration)
    return Transcript(
        text="".join(continuation(s, translated=translated) for s in segments).lstrip(),
        language=language or provenance.options.sole_language,
        duration=duration,
        segments=list(map(tidy, segments)),
        coverage=Coverage(
            declared_seconds=decoded.declared_seconds and round(decoded.declared_seconds, 3),
            transcribed_seconds=abs(round(duration - sum(s.end - s.start for s in skipped), 3)),
            skipped=skipped,
        ),
        warnings=sorted(warnings, key=lambda warning: warning.start),
        usage=sum((reading.usage for reading in readings), Usage()),
        provenance=provenance,
    )


def _skipped(readings: Sequence[Reading], duration: float) -> list[Skipped]:
    """The time in which no channel gave text."""
    read: Counter[float] = Counter()  # how the number of channels with text changes at each time
    unrecognized: Counter[float] = Counter()

    def add(changes: Counter[float], start: float, end: float, count: int) -> None:
        changes[start] += count
        changes[end] -= count

    for reading in readings:
        start, end = (round(n / SAMPLE_RATE, 3) for n in (reading.start_sample, reading.end_sample))
        add(read, start, end, bool(reading.segments))
        for gap in reading.skipped:
            add(read, gap.start, gap.end, -bool(reading.segments))
            add(unrecognized, gap.start, gap.end, gap.reason == "unrecognized")

    skipped: list[Skipped] = []
    num_read = num_unrecognized = 0
    for start, end in pairwise(sorted({0, duration, *read, *unrecognized})):
        num_read += read[start]
        num_unrecognized += unrecognized[start]
        reason = "unrecognized" if num_unrecognized else "no_speech"
        if num_read:
            continue
        if skipped and (skipped[-1].end, skipped[-1].reason) == (start, reason):
            skipped[-1].end = end
        else:
            skipped.append(Skipped(start=start, end=end, reason=reason))
    return skipped
