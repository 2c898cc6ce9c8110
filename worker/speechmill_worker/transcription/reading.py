"""Read one window: ask the model, check the answer, and ask again where it falls short.

A reader is a generator that yields requests and is sent their results, so one thread can keep
many windows in the engine at once.
"""

import math
import zlib
from collections.abc import Generator
from dataclasses import asdict, replace
from enum import Enum
from itertools import pairwise

from pydantic import BaseModel

from speechmill.recipe import Options, digest
from speechmill.transcript import Segment, TranscriptWarning, Usage
from speechmill_models.engine.request import Sampling
from speechmill_models.whisper.config import SAMPLE_RATE
from speechmill_models.whisper.request import Span, WhisperRequest, WhisperResult
from speechmill_worker.audio.windows import Window

# The first three are the thresholds of Whisper's own reference decoder.
_MAX_COMPRESSION_RATIO = 2.4
_MIN_MEAN_LOGPROB = -1.0
_NO_SPEECH_PROBABILITY = 0.6
_RETRY_TEMPERATURES = (0.3, 0.7)
_MAX_TOKENS_PER_SECOND = 40  # above any real speech in any script; it bounds the cost of a loop
_MIN_UNREAD_SECONDS = 1.0  # of speech after the last timestamp, to be worth another request
_MAX_UNREAD_SECONDS = 3.0  # of speech between two spans, or beyond what a span's text explains
_MIN_BYTES_PER_SECOND = 8  # of UTF-8: half of what ordinary speech gives
_MAX_PARTS = 8


class Fault(Enum):
    UNSURE = "low_confidence", "the model was unsure of this text"
    UNREAD = "low_confidence", "speech was detected here, but some or all of it gave no text"
    LOOP = "repetition", "the text repeats itself, so the model may have been stuck in a loop"


class Reading(BaseModel):
    """What was heard in one window. Saved as JSON until the whole file is done."""

    number: int = 0  # its place in the file
    start_sample: int
    end_sample: int
    speech_seconds: float
    language: str = ""
    language_probability: float = 1.0
    segments: list[Segment] = []  # their text keeps the model's leading space
    warnings: list[TranscriptWarning] = []
    usage: Usage = Usage()


Reader = Generator[WhisperRequest, WhisperResult, Reading]


def read_window(window: Window, options: Options) -> Reader:
    reading = Reading(
        start_sample=window.start_sample,
        end_sample=window.end_sample,
        speech_seconds=window.speech_seconds(),
    )
    # Whisper may stop early, at its token limit or before a last sentence. The rest is a new part.
    part = window
    for _ in range(_MAX_PARTS):
        result, fault = yield from _ask(part, options, reading)
        if not reading.language:
            reading.language = result.language
            reading.language_probability = result.language_probability
            options = options.model_copy(update={"language": result.language})
        spans = [] if _is_not_speech(result, part) else _usable_spans(result)
        _add_segments(reading, part, spans)
        if fault:
            _warn(reading, fault, part)
        if not spans or spans[-1].end is None:
            return reading
        # An opening timestamp after the closing one is the model's own word that more follows.
        least = 0.25 if result.stopped_early else _MIN_UNREAD_SECONDS
        if part.speech_seconds(start=spans[-1].end) < least:
            return reading
        part = part.after(spans[-1].end)
    _warn(reading, Fault.UNREAD, part)
    return reading


def _ask(
    part: Window, options: Options, reading: Reading
) -> Generator[WhisperRequest, WhisperResult, tuple[WhisperResult, Fault | None]]:
    """Return the first sound answer or, failing that, the best one and what is wrong with it."""
    request = WhisperRequest(
        part.audio,
        language=options.language,
        translate=options.task == "translate",
        prompt=options.prompt,
        max_tokens=16 + math.ceil(part.seconds * _MAX_TOKENS_PER_SECOND),
    )
    # Retries drop what could have caused the fault: first the thinning, then the prompt.
    tries = [(options.temperature, not options.whole_padding, options.prompt)]
    if not options.whole_padding:
        tries.append((options.temperature, False, options.prompt))
    tries += [(max(t, options.temperature), False, None) for t in _RETRY_TEMPERATURES]

    answers: list[tuple[WhisperResult, Fault]] = []  # those with text
    for number, (temperature, thin, prompt) in enumerate(tries):
        seed = int(digest(options.seed, part.start_sample, number), 16)
        sampling = Sampling(temperature, options.top_p, seed)
        result = yield replace(request, thin_padding=thin, prompt=prompt, sampling=sampling)
        reading.usage += Usage(**asdict(result.usage))
        fault = _fault(result, part)
        is_noise = _is_not_speech(result, part)
        if not is_noise and _usable_spans(result):
            if fault is None:
                return result, None
            answers.append((result, fault))
        elif temperature > options.temperature and answers:
            continue  # a chance draw does not overrule text that was heard
        elif fault is None or (is_noise and not thin):
            # Sampling until noise yields a likely sentence is how text gets invented.
            return result, fault
    return min(
        answers,
        key=lambda a: (list(Fault).index(a[1]), -a[0].mean_logprob),
        default=(result, fault),
    )


def _fault(result: WhisperResult, part: Window) -> Fault | None:
    spans = _usable_spans(result)
    if _is_not_speech(result, part) or not spans:
        return Fault.UNREAD if part.speech_seconds() >= _MIN_UNREAD_SECONDS else None
    text = result.text.encode()
    if len(text) > _MAX_COMPRESSION_RATIO * len(zlib.compress(text)):
        return Fault.LOOP
    if result.hit_token_limit and spans[-1].end is None:
        return Fault.UNREAD
    ends = [0.0] + [span.end or part.seconds for span in spans]
    for span, (before, end) in zip(spans, pairwise(ends), strict=True):
        explained = len(span.text.encode()) / _MIN_BYTES_PER_SECOND
        within = part.speech_seconds(span.start, end) - explained
        if max(part.speech_seconds(before, span.start), within) >= _MAX_UNREAD_SECONDS:
            return Fault.UNREAD
    in_padding = spans[-1].start >= part.seconds
    return Fault.UNSURE if in_padding or result.mean_logprob < _MIN_MEAN_LOGPROB else None


def _is_not_speech(result: WhisperResult, part: Window) -> bool:
    """Real speech can show any one of these signs, so it takes two."""
    signs = (
        result.mean_logprob < _MIN_MEAN_LOGPROB,
        result.no_speech_probability > _NO_SPEECH_PROBABILITY,
        part.is_sparse,
    )
    return sum(signs) >= 2


def _usable_spans(result: WhisperResult) -> list[Span]:
    """The spans with words in them. One that the token limit cut off is left to the next part."""
    spans = [span for span in result.spans if any(map(str.isalnum, span.text))]
    if result.hit_token_limit and len(spans) > 1 and spans[-1].end is None:
        spans.pop()
    return spans


def _add_segments(reading: Reading, part: Window, spans: list[Span]) -> None:
    offset = part.start_sample / SAMPLE_RATE
    for span in spans:
        start = round(offset + min(span.start, part.seconds), 3)
        end = round(offset + min(span.end or part.seconds, part.seconds), 3)
        confidence = round(math.exp(span.mean_logprob), 3)
        last = reading.segments[-1] if reading.segments else None
        start = max(start, last.end) if last else start
        if last and end <= start:  # timed past the end of the audio
            last.text += span.text
            last.confidence = min(last.confidence, confidence)
            continue
        reading.segments.append(
            Segment(
                start=start if start < end else round(offset, 3),
                end=end,
                text=span.text,
                language=reading.language,
                confidence=confidence,
            )
        )


def _warn(reading: Reading, fault: Fault, part: Window) -> None:
    code, message = fault.value
    start, end = (round(sample / SAMPLE_RATE, 3) for sample in (part.start_sample, part.end_sample))
    reading.warnings.append(TranscriptWarning(code=code, message=message, start=start, end=end))
