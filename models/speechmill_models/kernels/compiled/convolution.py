"""Depthwise convolutions in float32, with the channels innermost.

`taps` has a row for each tap, and then the bias.
"""

import numpy as np
from numba import prange

from speechmill_models.kernels.compiled.common import (
    Floats,
    Integers,
    kernel,
    sigmoid,
    signed,
    task,
)
from speechmill_models.kernels.compiled.vectors import LANES, full, load, maximum, prefetch, store


@task
def _halve_row(x: Floats, centre: int, taps: Floats, out: Floats) -> None:
    """3 x 3 with stride 2, about one frame of x [frames, bins, channels]."""
    for b in range(len(out)):
        for c in range(0, out.shape[1], LANES):
            sums = load(taps, (9, c), LANES)
            for t in range(max(0, centre - 1), min(len(x), centre + 2)):
                for f in range(max(0, 2 * b - 1), min(x.shape[1], 2 * b + 2)):
                    tap = 3 * (t - centre + 1) + f - 2 * b + 1
                    sums += load(x, (t, f, c), LANES) * load(taps, (tap, c), LANES)
            store(out, (b, c), sums)


@kernel
def halve(x: Floats, taps: Floats, out: Floats) -> None:
    for t in prange(len(out)):
        _halve_row(x, 2 * signed(t), taps, out[t])


@task
def _spread_row(x: Floats, centre: int, taps: Floats, out: Floats) -> None:
    """As `_halve_row` and ReLU, from the one channel of x [frames, bins] to all."""
    for b in range(len(out)):
        for c in range(0, out.shape[1], LANES):
            sums = load(taps, (9, c), LANES)
            for t in range(max(0, centre - 1), min(len(x), centre + 2)):
                for f in range(max(0, 2 * b - 1), min(x.shape[1], 2 * b + 2)):
                    sums += load(taps, (3 * (t - centre + 1) + f - 2 * b + 1, c), LANES) * x[t, f]
            store(out, (b, c), maximum(0.0, sums))


@kernel
def halve_twice(x: Floats, first: Floats, second: Floats, out: Floats) -> None:
    """What lies between the two is 100 MB for a window, so only three frames of it are held."""
    num_frames, num_bins = (len(x) + 1) // 2, (x.shape[1] + 1) // 2
    for t in prange(len(out)):
        centre = 2 * signed(t)
        low, high = max(0, centre - 1), min(num_frames, centre + 2)
        between = np.empty((high - low, num_bins, out.shape[2]), np.float32)
        for frame in range(low, high):
            _spread_row(x, 2 * frame, first, between[frame - low])
        _halve_row(between, centre - low, second, out[t])


@task
def _gate_window(
    x: Floats, start: int, end: int, c: int, taps: Floats, held: Floats, out: Floats
) -> None:
    num_taps = len(taps) - 1
    edge = num_taps // 2
    for t in range(edge):
        store(held, (t, 0), full(0.0, LANES))
        store(held, (edge + end - start + t, 0), full(0.0, LANES))
    for t in range(start, end):
        for i in range(c, c + LANES, 16):
            prefetch(x, (t + 4, 0, i))
            prefetch(x, (t + 4, 1, i))
        gated = load(x, (t, 0, c), LANES) * sigmoid(load(x, (t, 1, c), LANES))
        store(held, (edge + t - start, 0), gated)
    for t in range(start, end):
        sums = load(taps, (num_taps, c), LANES)
        for tap in range(num_taps):
            sums += load(held, (t - start + tap, 0), LANES) * load(taps, (tap, c), LANES)
        store(out, (t, c), sums * sigmoid(sums))


@kernel
def gated(x: Floats, edges: Integers, taps: Floats, out: Floats) -> None:
    """GLU of x [frames, 2, channels], the convolution within each window, and SiLU."""
    for block in prange(x.shape[2] // LANES):
        held = np.empty((len(x) + len(taps), LANES), np.float32)
        for n in range(len(edges) - 1):
            _gate_window(x, edges[n], edges[n + 1], signed(block) * LANES, taps, held, out)
