"""Which of a file's channels are worth transcribing apart."""

from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from speechmill_worker.audio.container import open_container
from speechmill_worker.audio.decoder import Decoder


def distinct_channels(file: BinaryIO, max_seconds: float, tick: Callable[[], None]) -> list[int]:
    """Never empty. Silent channels are left out, and of identical ones the lowest stands for all."""
    with open_container(file) as container:
        count = container.streams.audio[0].channels
    sketches: dict[int, np.ndarray] = {}
    for channel in range(count if count > 1 else 0):
        chance, sketch = np.random.default_rng(0), np.zeros(4096)
        for block in Decoder(file, max_seconds, channel).blocks():
            tick()
            sketch += np.bincount(chance.integers(4096, size=len(block)), block, 4096)
        if sketch.any() and all(
            abs(np.corrcoef(sketch, s)[0, 1]) < 0.95 for s in sketches.values()
        ):
            sketches[channel] = sketch
    return list(sketches) or [0]
