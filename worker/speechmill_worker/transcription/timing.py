"""Put the model's spans and words on the source's clock: in order, and inside their audio."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from speechmill.transcript.document import Segment, Word
from speechmill_models.recognition import SAMPLE_RATE, Span, TimedWord
from speechmill_models.words import ends_sentence
from speechmill_worker.audio.speech.windows import FRAME_SECONDS, Window
from speechmill_worker.transcription.reading import Reading

_MIN_WORD_SECONDS = 0.02
_MIN_PAUSE_FRAMES = 6  # a shorter one may lie inside a word
_SURE_RUN_FRAMES = 12  # too long for the edge of a neighbour: a number may be said with pauses


def segment_of(span: Span, part: Window, language: str) -> Segment:
    """Its times are its words', which are closer than the model's own timestamps."""
    words = [_placed(word, part) for word in span.words]
    return Segment(
        start=words[0].start,
        end=words[-1].end,
        text=span.text,
        language=language,
        confidence=round(math.exp(span.mean_logprob), 3),
        words=words,
    )


def untimed_segment(span: Span, part: Window, language: str) -> Segment:
    """It lasts from the first speech in the audio to the last."""
    heard = np.flatnonzero(part.speech).tolist() or [0, len(part.speech)]
    start, end = (min(frame * FRAME_SECONDS, part.seconds) for frame in (heard[0], heard[-1] + 1))
    offset = part.start_sample / SAMPLE_RATE
    return Segment(
        start=round(offset + start, 3),
        end=min(round(offset + end, 3), round(part.end_sample / SAMPLE_RATE, 3)),
        text=span.text,
        language=language,
        confidence=round(math.exp(span.mean_logprob), 3),
    )


def sentences(span: Span) -> list[Span]:
    ends = [n for n, word in enumerate(span.words[:-1], 1) if ends_sentence(word.text)]
    groups = (span.words[low:high] for low, high in pairwise([0, *ends, len(span.words)]))
    return [replace(span, text="".join(w.text for w in words), words=words) for words in groups]


def finish(reading: Reading, channel: int | None, track: int | None = None) -> None:
    """Call it once the reading has only its own words."""
    low, high = (round(n / SAMPLE_RATE, 3) for n in (reading.start_sample, reading.end_sample))
    edges = [low, *(time for gap in reading.skipped for time in (gap.start, gap.end)), high]
    heard = [
        (start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end
    ]
    if not heard:  # all of its text came from what it shares with a neighbour
        reading.segments = []
    starts = [start for start, _ in heard[1:]]
    timed = [segment for segment in reading.segments if segment.words]
    for place, some in groupby(timed, lambda s: bisect_right(starts, (s.start + s.end) / 2)):
        _fit(list(some), *heard[place])
    for segment in reading.segments:
        segment.channel, segment.track = channel, track
    for warning in reading.warnings:
        warning.channel, warning.track = channel, track


def _fit(segments: Sequence[Segment], low: float, high: float) -> None:
    """Give each word some length between these times, and each segment the times of its words."""
    words = [word for segment in segments for word in segment.words]
    least = min(_MIN_WORD_SECONDS, math.floor(1000 * (high - low) / max(1, len(words))) / 1000)
    for word in words:
        word.start = max(word.start, low)
        low = word.end = max(word.end, word.start + least)
    for word in reversed(words):
        word.end = round(min(word.end, high), 3)
        high = word.start = round(min(word.start, word.end - least), 3)
    for segment in segments:
        segment.start, segment.end = segment.words[0].start, segment.words[-1].end


def _placed(word: TimedWord, part: Window) -> Word:
    """Attention gives a pause to the word before or after it. The detector knows better."""
    start, end = (min(time, part.seconds) for time in (word.start, word.end))
    first = int(start / FRAME_SECONDS)
    heard = first + np.flatnonzero(part.speech[first : math.ceil(end / FRAME_SECONDS)])
    if len(heard):
        runs = np.split(heard, np.flatnonzero(np.diff(heard) > _MIN_PAUSE_FRAMES) + 1)
        least = min(_SURE_RUN_FRAMES, max(map(len, runs)))
        own = [run for run in runs if len(run) >= least]
        start = max(start, int(own[0][0]) * FRAME_SECONDS)
        end = min(end, (int(own[-1][-1]) + 1) * FRAME_SECONDS)
    offset = part.start_sample / SAMPLE_RATE
    probability = round(word.probability, 3)
    return Word(word=word.text, start=offset + start, end=offset + end, probability=probability)
