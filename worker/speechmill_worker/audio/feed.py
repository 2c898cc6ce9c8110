"""One pass over a file, from its bytes to its windows of speech."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from speechmill.transcript.document import TranscriptWarning
from speechmill_worker.audio.decode.decoder import Decoder
from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech.overlap import overlaps
from speechmill_worker.audio.speech.steady_noise import with_second_look
from speechmill_worker.audio.speech.vad import SpeechDetector
from speechmill_worker.audio.speech.windows import Window, cut_windows


@dataclass(frozen=True)
class FeedOptions:
    max_seconds: float  # of the file
    channel: int | None
    window_seconds: float = 0
    overlap_frames: int = 0
    skips_nothing: bool = False
    track: int | None = None
    spans: tuple[tuple[int, int], ...] = ()  # of samples, in order: if given, the windows


@dataclass(frozen=True)
class Decoded:
    """What the decoder knows so far."""

    duration: float = 0
    expected_seconds: float = 0
    declared_seconds: float | None = None
    warnings: list[TranscriptWarning] = field(default_factory=list)  # only at the end


WindowsOf = Callable[[BinaryIO, FeedOptions, Callable[[Decoded], None]], Iterator[Window]]


def windows_of(
    detector: SpeechDetector, file: BinaryIO, options: FeedOptions, tell: Callable[[Decoded], None]
) -> Iterator[Window]:
    decoder = Decoder(file, options.max_seconds, options.channel, options.track)

    def blocks() -> Iterator[Samples]:
        for block in decoder.blocks():
            tell(Decoded(decoder.duration, decoder.expected_seconds))
            yield block
        seconds = decoder.duration, decoder.expected_seconds, decoder.declared_seconds
        tell(Decoded(*seconds, decoder.warnings))

    if options.spans:
        return _cut(blocks(), options.spans)
    cutting = options.overlap_frames, options.window_seconds
    scored = with_second_look(detector, detector.score(blocks()))
    if options.skips_nothing:
        return cut_windows(((audio, np.ones_like(scores)) for audio, scores in scored), *cutting)
    return (replace(each, overlaps=overlaps(each.audio)) for each in cut_windows(scored, *cutting))


def _cut(blocks: Iterator[Samples], spans: Iterable[tuple[int, int]]) -> Iterator[Window]:
    audio, offset = np.zeros(0, np.float32), 0  # what is held, and where it begins
    for start, end in spans:
        while offset + len(audio) < end and (block := next(blocks, None)) is not None:
            passed = min(start - offset, len(audio))
            audio, offset = np.concatenate([audio[passed:], block]), offset + passed
        yield Window(start, audio[start - offset : end - offset].copy(), np.zeros(0, np.bool_))
