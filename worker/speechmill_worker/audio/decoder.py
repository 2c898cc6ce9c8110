"""Decode a file as a stream that keeps to the source's clock, and note what was wrong with it."""

import os
from collections.abc import Iterator
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.error import PatchWelcomeError

from speechmill.errors import ErrorCode, JobError
from speechmill.transcript import TranscriptWarning
from speechmill_models.whisper.config import SAMPLE_RATE
from speechmill_worker.audio.container import open_container
from speechmill_worker.audio.declared import declared_seconds
from speechmill_worker.audio.mono import MonoConverter, Samples

_MIN_GAP_SECONDS = 0.1  # less is jitter in the timestamps
_MAX_GAP_SECONDS = 3600  # more is a clock that was reset
_MIN_MISSING_SECONDS = 0.5  # less is a codec's padding
_DAMAGE_MERGE_SECONDS = 5
_SILENCE_BLOCK_SAMPLES = 10 * SAMPLE_RATE


class Decoder:
    """One pass over an open file. The attributes are complete once `blocks` is exhausted."""

    def __init__(self, file: BinaryIO, max_seconds: float, channel: int | None = None) -> None:
        self._channel = channel
        self.num_samples = 0
        self.declared_seconds: float | None = None
        self.warnings: list[TranscriptWarning] = []
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        self._max_seconds = max_seconds
        self._clock = 0.0  # the source's time at the end of the last frame

    @property
    def duration(self) -> float:
        return round(self.num_samples / SAMPLE_RATE, 3)

    @property
    def expected_seconds(self) -> float:
        """A guess at the whole length, for showing progress."""
        if self._file.closed or not self._file.tell():
            return self.duration
        guess = self.declared_seconds or self.duration * self._size / self._file.tell()
        return max(guess, self.duration)

    def blocks(self) -> Iterator[Samples]:
        with open_container(self._file) as container:
            self.declared_seconds = declared_seconds(container, self._file)
            num_tracks = len(container.streams.audio)
            for block in self._on_clock(container):
                self.num_samples += len(block)
                if self.duration > self._max_seconds:
                    limit = f"{self._max_seconds / 3600:g} hours (SPEECHMILL_MAX_AUDIO_HOURS)"
                    raise JobError(ErrorCode.TOO_LONG, f"the audio is longer than {limit}")
                yield block
        if self.num_samples == 0:
            raise JobError(ErrorCode.NOT_AUDIO, "the sound track holds nothing that can be decoded")
        declared = self.declared_seconds or 0
        if declared - self.duration > _MIN_MISSING_SECONDS:
            message = f"the header promises {declared:.1f} s; the file holds {self.duration:.1f} s"
            self._warn("truncated", message, self.duration, declared)
        if num_tracks > 1:
            message = f"only the first of {num_tracks} sound tracks was transcribed"
            self._warn("other_tracks", message, 0, self.duration)

    def _on_clock(self, container: InputContainer) -> Iterator[Samples]:
        converter = MonoConverter(self._channel)
        origin = (container.start_time or 0) / av.time_base
        for time, seconds, frame in self._frames(container):
            gap = 0.0 if time is None else time - origin - self._clock
            if _MIN_GAP_SECONDS < gap <= _MAX_GAP_SECONDS:
                if self._clock:  # otherwise the sound merely starts after the picture
                    self._note_damage(gap)
                yield from converter.flush()
                yield from _silence(gap)
                self._clock += gap
            elif abs(gap) > _MIN_GAP_SECONDS:
                origin += gap
            if frame is None:
                yield from converter.flush()
                yield from _silence(seconds)
            else:
                yield from converter.push(frame)
            self._clock += seconds
        yield from converter.flush()

    def _frames(
        self, container: InputContainer
    ) -> Iterator[tuple[float | None, float, av.AudioFrame | None]]:
        """Each frame with its time and length. A packet that can't be decoded gives no frame."""
        stream = container.streams.audio[0]
        codec = _codec(stream, self._file)
        bad_seconds: float | None = None  # since the last good frame
        try:
            for packet in container.demux(stream):
                seconds = float((packet.duration or 0) * (packet.time_base or 0))
                try:
                    frames = codec.decode(packet)
                except av.FFmpegError as error:
                    if not _is_comfort_noise(codec, packet.size, error):
                        bad_seconds = (bad_seconds or 0) + seconds
                    else:
                        yield None, seconds, None
                    continue
                for frame in frames:
                    # A stream that was cut out of a longer one starts with a bad packet or two.
                    if bad_seconds is not None and (
                        self._clock or bad_seconds > _MIN_MISSING_SECONDS
                    ):
                        self._note_damage(bad_seconds)
                        if frame.time is None:  # with no time to jump to, keep the place by length
                            yield None, bad_seconds, None
                    bad_seconds = None
                    yield frame.time, frame.samples / frame.sample_rate, frame
        except av.FFmpegError as error:
            message = f"nothing can be read past this point: {error.strerror}"
            self._warn("damaged", message, self._clock, self._clock)
        # Whole files end in a bad packet or two: a tag, or the padding of a block.
        if bad_seconds is not None and bad_seconds > _MIN_MISSING_SECONDS and self._clock:
            self._note_damage(bad_seconds)
            yield None, bad_seconds, None

    def _note_damage(self, seconds: float) -> None:
        start, end = self._clock, self._clock + seconds
        if self.warnings and start - self.warnings[-1].end < _DAMAGE_MERGE_SECONDS:
            start = self.warnings.pop().start
        self._warn("damaged", "audio is missing or cannot be decoded here", start, end)

    def _warn(self, code: str, message: str, start: float, end: float) -> None:
        self.warnings.append(
            TranscriptWarning(code=code, message=message, start=round(start, 3), end=round(end, 3))
        )


def _codec(stream: av.AudioStream, file: BinaryIO) -> av.AudioCodecContext:
    codec = stream.codec_context
    if codec is None:
        raise JobError(ErrorCode.NOT_AUDIO, "the sound track is in a codec that cannot be decoded")
    # FFmpeg takes a big-endian WAV's samples for little-endian ones, and gives noise.
    if codec.name.endswith("le") and os.pread(file.fileno(), 4, 0) == b"RIFX":
        swapped = av.CodecContext.create(codec.name.removesuffix("le") + "be", "r")
        assert isinstance(swapped, av.AudioCodecContext)
        swapped.sample_rate, swapped.layout = codec.sample_rate, codec.layout
        return swapped
    return codec


def _is_comfort_noise(codec: av.AudioCodecContext, size: int, error: Exception) -> bool:
    """AMR codes a pause as frames that FFmpeg refuses."""
    refused = isinstance(error, PatchWelcomeError) or size == 1
    return refused and codec.name.startswith("amr")


def _silence(seconds: float) -> Iterator[Samples]:
    count = round(seconds * SAMPLE_RATE)
    for start in range(0, count, _SILENCE_BLOCK_SAMPLES):
        yield np.zeros(min(_SILENCE_BLOCK_SAMPLES, count - start), np.float32)
