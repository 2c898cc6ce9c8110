"""One head of an int8 cache, laid out as panels so that it is read as fast as memory gives it.

Each 64 positions are a block. Its keys are panels of positions, and its values panels of channels.
Queries and weights are split into two digits of 7 bits, so they lose next to nothing.
"""

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from speechmill_models.kernels.compiled.common import TINY, Bytes, Floats, Lanes, inline, task
from speechmill_models.kernels.compiled.tiles import PANEL, tile
from speechmill_models.kernels.compiled.vectors import (
    LANES,
    full,
    greatest,
    load,
    magnitude,
    maximum,
    rint,
    store,
    store_byte,
)

Head = NDArray[np.int8]  # [capacity, dim]. Within a block, indices run on past a row's end
DIGIT_ROWS = 3  # the high digits, the low ones, and ones
_BASE = 128


@task
def put_key(key: NDArray[np.int8], p: int, keys: Head) -> None:
    words, packed = key.view(np.int32), keys[p - p % PANEL].view(np.int32)
    for k in range(len(words)):
        packed[np.uint64(k * PANEL + p % PANEL)] = words[k]


@task
def put_value(value: Floats, factor: float, p: int, values: Head) -> None:
    block, start = p - p % LANES, p % LANES // 4 * 4 * PANEL
    for d in range(0, len(value), PANEL):
        store_byte(values, (block, start + d * LANES), load(value, (d,), PANEL) * factor, p % 4)


def unpacked_keys(keys: Head) -> Head:
    """[heads, whole blocks of positions, dim]"""
    panels = keys.reshape(len(keys), -1, keys.shape[2] // 4, PANEL, 4)
    return panels.swapaxes(2, 3).reshape(keys.shape)


@inline
def _put_digits(numbers: Lanes, digits: Bytes, i: int) -> None:
    """For numbers from 0 to a little under 128 * 128."""
    high = rint(rint(numbers) * (1 / _BASE) - (0.5 - 0.5 / _BASE))
    store(digits, (0, i), high)
    store(digits, (1, i), rint(numbers) - high * _BASE)
    store(digits, (2, i), full(1.0, LANES))


@task
def score(query: Floats, keys: Head, low: int, high: int, digits: Bytes, logits: Floats) -> None:
    peaks, zero = full(TINY, LANES), _BASE // 2
    for d in range(0, len(query), LANES):
        peaks = maximum(peaks, magnitude(load(query, (d,), LANES)))
    step = greatest(peaks) / f32(zero * _BASE - 1)
    for d in range(0, len(query), LANES):
        _put_digits(load(query, (d,), LANES) / step + zero * _BASE, digits, d)
    for p in range(low, high, PANEL):
        sums = tile(digits, (0, 0), keys, (p, 0), len(query), DIGIT_ROWS)
        store(logits, (p,), ((sums[0] - sums[2] * zero) * _BASE + sums[1]) * step)


@task
def mix(weights: Floats, values: Head, low: int, high: int, digits: Bytes, out: Floats) -> None:
    for p in range(low, high, LANES):
        block = load(weights, (p,), LANES)
        step = max(greatest(block), TINY) / f32(_BASE * _BASE - 1)
        _put_digits(block * (f32(1) / step), digits, p)
        weights[p] = step
    for p in range(low, high, LANES):
        for d in range(0, len(out), PANEL):
            sums = tile(digits, (0, p), values, (p, d * LANES), LANES, 2)
            store(out, (d,), load(out, (d,), PANEL) + (sums[0] * _BASE + sums[1]) * weights[p])
