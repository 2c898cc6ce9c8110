"""The warnings of one pass over a file. Their number is bounded, however damaged it is."""

from speechmill.transcript.document import TranscriptWarning

_MERGE_SECONDS = 5
_MAX_SPANS = 100


class WarningList:
    def __init__(self) -> None:
        self._spans: list[tuple[float, float]] = []  # of damage, in order and apart
        self._merge_seconds = _MERGE_SECONDS
        self._others: list[TranscriptWarning] = []

    @property
    def warnings(self) -> list[TranscriptWarning]:
        message = "audio is missing or cannot be decoded here"
        return [_warning("damaged", message, *span) for span in self._spans] + self._others

    def note_damage(self, start: float, end: float) -> None:
        self._spans = _merged(sorted([*self._spans, (start, end)]), self._merge_seconds)
        while len(self._spans) > _MAX_SPANS:
            self._merge_seconds *= 2
            self._spans = _merged(self._spans, self._merge_seconds)

    def note(self, code: str, message: str, start: float, end: float) -> None:
        if len(self._others) < _MAX_SPANS:
            self._others.append(_warning(code, message, start, end))


def _merged(spans: list[tuple[float, float]], seconds: float) -> list[tuple[float, float]]:
    merged = spans[:1]
    for start, end in spans[1:]:
        if start - merged[-1][1] < seconds:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _warning(code: str, message: str, start: float, end: float) -> TranscriptWarning:
    return TranscriptWarning(code=code, message=message, start=round(start, 3), end=round(end, 3))
