"""What all readers of a window share: how they ask a model, and what they write down.

A reader is a generator that yields requests and is sent their results, so one thread can keep
many windows in the engine at once.
"""

import math
from collections.abc import Generator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from speechmill.transcript.document import Segment, Skipped, TranscriptWarning, Usage
from speechmill.transcript.options import Options, digest
from speechmill_models.engine.request import Sampling
from speechmill_models.recognition import (
    SAMPLE_RATE,
    UNKNOWN_LANGUAGE,
    AlignmentRequest,
    RecognitionRequest,
    RecognitionResult,
)
from speechmill_worker.audio.speech.windows import Window
from speechmill_worker.transcription.readers.faults import Fault
from speechmill_worker.transcription.reading import Reading

_MAX_TOKENS_PER_SECOND = 40  # above any real speech in any script; it bounds the cost of a loop


class Ask(NamedTuple):
    model: str
    request: RecognitionRequest | AlignmentRequest


_T = TypeVar("_T")
Asking = Generator[Ask, RecognitionResult, _T]
Reader = Asking[Reading]


@dataclass
class ModelReader:
    """Adds what one model hears to a window's reading."""

    reading: Reading
    options: Options
    model: str

    def __post_init__(self) -> None:
        self.num_requests = 0

    @cached_property
    def _terms(self) -> tuple[str, ...]:
        return tuple(self.options.vocabulary)

    def _request(self, part: Window, language: str | None) -> RecognitionRequest:
        return RecognitionRequest(
            part.audio,
            language=None if language == UNKNOWN_LANGUAGE else language,
            terms=self._terms,
            words=True,
            sampling=self._sampling(part, self.options.temperature, 0),
            max_tokens=16 + math.ceil(part.seconds * _MAX_TOKENS_PER_SECOND),
        )

    def _sampling(self, part: Window, temperature: float, number: int) -> Sampling:
        seed = int(digest(self.options.seed, part.start_sample, number), 16)
        return Sampling(temperature, self.options.top_p, seed)

    def _ask(self, request: RecognitionRequest | AlignmentRequest) -> Asking[RecognitionResult]:
        result = (yield Ask(self.model, request)).with_words()
        self.num_requests += isinstance(request, RecognitionRequest)
        self.reading.usage += Usage(**asdict(result.usage))
        return result

    def _add(self, *segments: Segment) -> None:
        for segment in segments:
            segment.model = self.model
        self.reading.segments += segments

    def _skip(self, part: Window, fault: Fault | None) -> None:
        start, end = self._own_span(part)
        if start < end:
            reason = "unrecognized" if fault else "no_speech"
            self.reading.skipped.append(Skipped(start=start, end=end, reason=reason))
        if fault:
            self._warn(part, *fault.value)

    def _warn(self, part: Window, code: str, message: str) -> None:
        start, end = self._own_span(part)
        if start < end:
            warning = TranscriptWarning(code=code, message=message, start=start, end=end)
            self.reading.warnings.append(warning)

    def _own_span(self, part: Window) -> tuple[float, float]:
        start = max(part.start_sample, self.reading.start_sample)
        end = min(part.end_sample, self.reading.end_sample)
        return round(start / SAMPLE_RATE, 3), round(end / SAMPLE_RATE, 3)
