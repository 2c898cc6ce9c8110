"""Weights and inputs for linear layers on processors without VNNI.

Those multiply bytes into 16-bit sums, and widening the sums costs as much as making them. So a
block of 64 channels is summed in two 16-bit halves, and widened once. No sum can overflow, since
it is at most the length of the inputs' half times that of the weights', and the steps keep that
product under 2 ** 15. Inputs are stored plus 128. Sums start at minus what that adds, and may wrap
around on their way. Each block of inputs has its own step, which wins back the digits.
"""

import numpy as np
from numba import prange
from numpy import float32 as f32

from speechmill_models.kernels.compiled.common import (
    TINY,
    Bytes,
    Floats,
    Words,
    kernel,
    signed,
    task,
)
from speechmill_models.kernels.compiled.linear import SCALE, normalize
from speechmill_models.kernels.compiled.tiles import BLOCK_WORDS, PANEL
from speechmill_models.kernels.compiled.vectors import (
    LANES,
    greatest,
    heavier_half,
    load,
    magnitude,
    rotate,
    store,
)

_INPUT_LENGTH, _WEIGHT_LENGTH = f32(184), f32(172)  # rounding can add 3 to each
_PAIR_LIMIT = f32(127)  # of two weights of one sign, whose products are summed with saturation


@task
def _pack_row(row: Floats, n: int, panels: Words, terms: Floats) -> None:
    step = TINY
    for i in range(0, len(row), LANES):
        rotated = rotate(load(row, (i,), LANES))
        store(row, (i,), rotated)
        step = max(step, np.sqrt(heavier_half(rotated * rotated)) / _WEIGHT_LENGTH)
    for i in range(0, len(row), 2):
        step = max(step, max(abs(row[i]), abs(row[i + 1]), abs(row[i] + row[i + 1])) / _PAIR_LIMIT)
    codes, words = row.view(np.int8), row.view(np.int32)
    for block in range(len(row) // LANES):
        i, first, second = block * LANES, 0, 0
        store(codes, (i,), load(row, (i,), LANES) * (f32(1) / step))
        for word in range(LANES // 4):
            panels[n // PANEL, block * BLOCK_WORDS + 1 + word, n % PANEL] = words[i // 4 + word]
            first -= 128 * (codes[i + 4 * word] + codes[i + 4 * word + 1])
            second -= 128 * (codes[i + 4 * word + 2] + codes[i + 4 * word + 3])
        panels[n // PANEL, block * BLOCK_WORDS, n % PANEL] = first & 0xFFFF | second << 16
    terms[SCALE, n] = step / f32(LANES)


@kernel
def pack(weight: Floats, panels: Words, terms: Floats) -> None:
    for n in prange(len(weight)):
        _pack_row(weight[n].copy(), signed(n), panels, terms)


@task
def _quantize_row(row: Floats, r: int, codes: Bytes, steps: Floats) -> None:
    for block in range(steps.shape[1]):
        rotated = rotate(load(row, (block * LANES,), LANES))
        store(row, (block * LANES,), rotated)
        length = np.sqrt(heavier_half(rotated * rotated))
        step = max(length / _INPUT_LENGTH, greatest(magnitude(rotated)) / f32(127), TINY)
        steps[r, block] = step + length * f32(0)  # not a number if an input is not finite
    for block in range(steps.shape[1]):
        scaled = load(row, (block * LANES,), LANES) * (f32(1) / steps[r, block])
        store(codes, (r, block * LANES), scaled + 128.0)


@kernel
def quantize(
    x: Floats, norm: Floats, epsilon: float, width: int, codes: Bytes, steps: Floats
) -> None:
    for r in prange(len(x)):
        row = np.empty(x.shape[1], np.float32)
        normalize(x, signed(r), norm, epsilon, width, row)
        _quantize_row(row, signed(r), codes, steps)
