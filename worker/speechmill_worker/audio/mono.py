"""Decoded frames of any rate and layout, as blocks of 16 kHz mono."""

from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

from speechmill_models.whisper.config import SAMPLE_RATE

Samples = NDArray[np.float32]

_BLOCK_SECONDS = 2
_MAX_AMPLITUDE = 32_768.0  # some programs write floats on the scale of 16-bit integers


class MonoConverter:
    def __init__(self, channel: int | None = None) -> None:
        self._channel = channel
        self._shape: tuple[int, str, str] | None = None
        self._queue = av.AudioFifo()
        self._resampler = av.AudioResampler()

    def push(self, frame: av.AudioFrame) -> Iterator[Samples]:
        shape = frame.sample_rate, frame.layout.name, frame.format.name
        if shape != self._shape:  # neither the queue nor the resampler survives a change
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
            samples = np.nan_to_num(converted.to_ndarray().astype(np.float32, copy=False))
            samples = samples.clip(-_MAX_AMPLITUDE, _MAX_AMPLITUDE)
            channels = samples.reshape(converted.samples, -1).T
            if self._channel is None:
                yield _mix(channels)
            elif self._channel < len(channels):
                yield np.ascontiguousarray(channels[self._channel])
            else:
                yield np.zeros(converted.samples, np.float32)


def _mix(channels: Samples) -> Samples:
    """The mean of [channels, samples], or the loudest channel where they would cancel out."""
    if len(channels) == 1:
        return np.ascontiguousarray(channels[0])
    channels = np.ascontiguousarray(channels)
    total = channels.sum(0)
    energies = np.square(channels).sum(1)
    if np.square(total).sum() < energies.sum() / 4:
        return np.array(channels[energies.argmax()])
    return np.asarray(total / len(channels), np.float32)
