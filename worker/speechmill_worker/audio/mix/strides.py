"""Regroup streams of [channels, samples] whose blocks come in any size."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from speechmill_worker.audio.samples import Samples
from speechmill_worker.audio.speech.vad import FRAME_SAMPLES

CONTEXT_FRAMES = 16
_CONTEXT_SAMPLES = CONTEXT_FRAMES * FRAME_SAMPLES


@dataclass(frozen=True, eq=False)
class Stride:
    """The next samples to work on, seen with half a second on either side."""

    view: Samples  # [channels, samples]
    start: int
    stop: int

    @property
    def own(self) -> Samples:
        return self.view[:, self.start : self.stop]

    @property
    def frames(self) -> slice:
        return slice(self.start // FRAME_SAMPLES, -(-self.stop // FRAME_SAMPLES))


def strides(blocks: Iterable[Samples], num_frames: int) -> Iterator[Stride | None]:
    """None passes on an empty block. A channel that comes or goes is silent while it is away."""
    size = num_frames * FRAME_SAMPLES
    held: list[Samples] = []
    count = start = 0
    for block in blocks:
        if not block.shape[1]:
            yield None
            continue
        held.append(block)
        count += block.shape[1]
        while count >= start + size + _CONTEXT_SAMPLES:
            view = _joined(held)
            yield Stride(view[:, : start + size + _CONTEXT_SAMPLES], start, start + size)
            held = [view[:, start + size - _CONTEXT_SAMPLES :]]
            count, start = held[0].shape[1], _CONTEXT_SAMPLES
    if count > start:
        yield Stride(_joined(held), start, count)


def _joined(blocks: Sequence[Samples]) -> Samples:
    if len(blocks) == 1:
        return blocks[0]
    width = max(map(len, blocks))
    return np.concatenate([_padded(block, width, block.shape[1]) for block in blocks], axis=1)


def _padded(block: Samples, width: int, count: int) -> Samples:
    if block.shape == (width, count):
        return block
    return np.pad(block, ((0, width - len(block)), (0, count - block.shape[1])))


def side_by_side(sounds: Sequence[Iterator[Samples]]) -> Generator[Samples, None, None]:
    """Several tracks as the channels of one. It lasts as long as the longest."""
    held = [np.zeros((1, 0), np.float32)] * len(sounds)
    while True:
        for index, sound in enumerate(sounds):
            while not held[index].shape[1] and (block := next(sound, None)) is not None:
                held[index] = block
        if not (count := min((block.shape[1] for block in held if block.shape[1]), default=0)):
            return
        yield np.concatenate([_padded(block[:, :count], len(block), count) for block in held])
        held = [block[:, count:] for block in held]


def ramped(values: Samples, previous: float, count: int) -> Samples:
    """A value for each of `count` samples, gliding to each frame's own so that nothing clicks."""
    before = np.concatenate([np.array([previous], np.float32), values[:-1]])
    slope = np.linspace(0, 1, FRAME_SAMPLES, dtype=np.float32)
    return np.ravel(before[:, None] + (values - before)[:, None] * slope)[:count]
