"""Decoded frames of any rate and layout, as blocks at 16 kHz: by channel, or plainly mixed."""

from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

from speechmill.errors import ErrorCode, JobError
from speechmill_models.recognition import SAMPLE_RATE

Samples = NDArray[np.float32]

_BLOCK_SECONDS = 2
_MAX_CHANNELS = 64  # of FFmpeg's resampler
_MAX_AMPLITUDE = 32_768.0  # some programs write floats on the scale of 16-bit integers


def check_channels(count: int) -> None:
    if count > _MAX_CHANNELS:
        message = f"the sound track has {count:,} channels; at most {_MAX_CHANNELS} are read"
        raise JobError(ErrorCode.NOT_AUDIO, message)


class Converter:
    """Gives [channels, samples]."""

    def __init__(self) -> None:
        self._shape: tuple[int, str, str] | None = None
        self._queue = av.AudioFifo()
        self._resampler = av.AudioResampler()

    def push(self, frame: av.AudioFrame) -> Iterator[Samples]:
        shape = frame.sample_rate, frame.layout.name, frame.format.name
        if shape != self._shape:  # neither the queue nor the resampler survives a change
            check_channels(frame.layout.nb_channels)
            yield from self.flush()
            self._shape = shape
            self._queue = av.AudioFifo()
            self._resampler = av.AudioResampler("flt", rate=SAMPLE_RATE)
        frame.pts = None
        self._queue.write(frame)
        if self._queue.samples >= _BLOCK_SECONDS * frame.sample_rate:
            yield from self._convert(self._queue.read())

    def flush(self) -> Iterator[Samples]:
        if self._shape is None:
            return
        if self._queue.samples:
            yield from self._convert(self._queue.read())
        yield from self._convert(None)
        self._shape = None

    def _convert(self, frame: av.AudioFrame | None) -> Iterator[Samples]:
        if frame is not None:
            frame.pts = None
        for converted in self._resampler.resample(frame):
            samples = converted.to_ndarray().astype(np.float32, copy=False)
            if not np.abs(samples).max(initial=0) <= _MAX_AMPLITUDE:
                samples = np.nan_to_num(samples).clip(-_MAX_AMPLITUDE, _MAX_AMPLITUDE)
            yield np.ascontiguousarray(samples.reshape(converted.samples, -1).T)


def plain_mix(channels: Samples) -> Samples:
    """For listeners: the mean of [channels, samples], or the loudest where they would cancel."""
    if len(channels) == 1:
        return np.asarray(channels[0])
    total = channels.sum(0)
    energies = np.square(channels).sum(1)
    if np.square(total).sum() < energies.sum() / 4:
        return np.array(channels[energies.argmax()])
    return np.asarray(total / max(1, np.count_nonzero(energies)), np.float32)
