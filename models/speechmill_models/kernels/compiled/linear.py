"""Linear layers in int8: pack the weights once, quantise the inputs, multiply.

A few channels dwarf the rest, which would leave those few digits. So both sides are rotated, 64
channels at a time, which makes such a channel 8 times smaller and leaves the product as it was.
"""

import numpy as np
from numba import prange
from numpy import float32 as f32

from speechmill_models.kernels.compiled.common import (
    TINY,
    Bytes,
    Floats,
    Integers,
    Lanes,
    Words,
    gelu,
    inline,
    kernel,
    sigmoid,
    signed,
    task,
)
from speechmill_models.kernels.compiled.sharing import take
from speechmill_models.kernels.compiled.tiles import (
    FOURS_LIMIT,
    HAS_VNNI,
    PANEL,
    ROWS,
    SUMS_FOURS,
    block_tile,
    weights_tile,
)
from speechmill_models.kernels.compiled.vectors import (
    LANES,
    fours,
    full,
    greatest,
    least,
    load,
    magnitude,
    maximum,
    minimum,
    prefetch,
    rint,
    rotate,
    store,
    total,
)

SCALE, SUM, BIAS = range(3)  # the rows of `terms`, which has a column for each output
ACTIVATIONS = None, "gelu", "silu", "relu"  # the loops take one by its place
_GELU, _SILU, _RELU = range(1, 4)
_BLOCK_BYTES = 192 << 10  # of inputs, which stay in the core's cache while all panels pass
_TASK_COLUMNS = 256  # with fewer, two cores write too near each other


@task
def pack_row(row: Floats, n: int, panels: Words, terms: Floats) -> None:
    """Make the row, which is spoilt, the weights of output n."""
    peaks = sums = full(0.0, LANES)
    for i in range(0, len(row), LANES):
        rotated = rotate(load(row, (i,), LANES))
        store(row, (i,), rotated)
        peaks = maximum(peaks, magnitude(rotated))
        if SUMS_FOURS:
            heavier_side = (fours(magnitude(rotated)) + magnitude(fours(rotated))) * 0.5
            peaks = maximum(peaks, heavier_side * (127 / FOURS_LIMIT))
    step = max(greatest(peaks), TINY) / f32(127)
    codes, words = row.view(np.int8), row.view(np.int32)
    for i in range(0, len(row), LANES):
        rounded = rint(load(row, (i,), LANES) * (f32(1) / step))
        store(codes, (i,), rounded)
        sums += rounded
    for k in range(len(row) // 4):
        panels[n // PANEL, k, n % PANEL] = words[k]
    terms[SCALE, n], terms[SUM, n] = step / f32(LANES), total(sums)


@kernel
def pack(weight: Floats, panels: Words, terms: Floats) -> None:
    for n in prange(len(weight)):
        pack_row(weight[n].copy(), signed(n), panels, terms)


@task
def quantize_row(row: Floats, r: int, codes: Bytes, ranges: Floats) -> None:
    """Write the row, which is spoilt, as low + step * code."""
    lows, highs = full(np.inf, LANES), full(-np.inf, LANES)
    fault = f32(0)  # not a number if any input is not finite, which bytes would hide
    for i in range(0, len(row), LANES):
        rotated = rotate(load(row, (i,), LANES))
        store(row, (i,), rotated)
        lows, highs = minimum(lows, rotated), maximum(highs, rotated)
        fault += row[i] * f32(0)  # rotation has spread it over the vector
    low = least(lows)
    step = max(greatest(highs) - low, TINY) / f32(255)
    for i in range(0, len(row), LANES):
        store(codes, (r, i), (load(row, (i,), LANES) - low) * (f32(1) / step))
    ranges[r, 0], ranges[r, 1] = low + fault, step


@task
def normalize(x: Floats, r: int, norm: Floats, epsilon: float, width: int, row: Floats) -> None:
    """The layer norm of x[r], whose columns from `width` on are zeros. `norm` may be empty."""
    sums = squares = full(0.0, LANES)
    for i in range(0, len(row), LANES):
        values = load(x, (r, i), LANES)
        store(row, (i,), values)
        sums += values
    if len(norm):
        mean = total(sums) / f32(width)
        for i in range(width, len(row)):
            row[i] = mean
        for i in range(0, len(row), LANES):
            centred = load(row, (i,), LANES) - mean
            squares += centred * centred
        scale = 1 / np.sqrt(total(squares) / width + epsilon)
        for i in range(0, len(row), LANES):
            scaled = (load(row, (i,), LANES) - mean) * scale
            store(row, (i,), scaled * load(norm, (0, i), LANES) + load(norm, (1, i), LANES))


@kernel
def quantize(
    x: Floats, norm: Floats, epsilon: float, width: int, codes: Bytes, ranges: Floats
) -> None:
    for r in prange(len(x)):
        row = np.empty(x.shape[1], np.float32)
        normalize(x, signed(r), norm, epsilon, width, row)
        quantize_row(row, signed(r), codes, ranges)


@inline
def dequantized(sums: Lanes, ranges: Floats, r: int, terms: Floats, n: int) -> Lanes:
    product = sums * ranges[r, 1] + load(terms, (SUM, n), PANEL) * ranges[r, 0]
    return product * load(terms, (SCALE, n), PANEL) + load(terms, (BIAS, n), PANEL)


@inline
def _finish(y: Lanes, activation: int, residual: Floats, out: Floats, r: int, n: int) -> None:
    if activation == _GELU:
        y = gelu(y)
    elif activation == _SILU:
        y = y * sigmoid(y)
    elif activation == _RELU:
        y = maximum(0.0, y)
    store(out, (r, n), y + load(residual, (r, n), PANEL) if len(residual) else y)


@task
def _multiply_block(
    codes: Bytes,
    ranges: Floats,
    rows: tuple[int, int],
    panels: Words,
    panel: int,
    terms: Floats,
    activation: int,
    residual: Floats,
    out: Floats,
) -> None:
    n = panel * PANEL
    for first in range(rows[0], rows[1], ROWS):
        for r in range(first, first + ROWS):
            for i in range(n, n + PANEL, 16):
                prefetch(out, (r, i))
                if len(residual):
                    prefetch(residual, (r, i))
        if HAS_VNNI:
            sums = weights_tile(codes, (first, 0), panels, (panel, 0, 0), codes.shape[1], ROWS)
        else:
            count = ranges.shape[1]
            sums = block_tile(codes, (first, 0), panels, (panel, 0, 0), ranges, (first, 0), count)
        for r in range(first, min(first + ROWS, rows[1])):
            if HAS_VNNI:
                y = dequantized(sums[r - first], ranges, r, terms, n)
            else:
                y = sums[r - first] * load(terms, (SCALE, n), PANEL) + load(terms, (BIAS, n), PANEL)
            _finish(y, activation, residual, out, r, n)


@kernel
def multiply(
    team: Integers,
    codes: Bytes,  # with rows to spare, up to a multiple of ROWS
    ranges: Floats,  # without VNNI, these and the panels are as blocks.py makes them
    panels: Words,
    terms: Floats,
    activation: int,
    residual: Floats,  # may be empty
    out: Floats,
) -> None:
    num_blocks = -(-codes.size // _BLOCK_BYTES)
    size = -(-len(out) // (num_blocks * ROWS)) * ROWS
    group = _TASK_COLUMNS // PANEL if num_blocks > 1 else LANES // PANEL
    num_groups = -(-len(panels) // group)
    count = num_blocks * num_groups
    for thread in prange(team[1]):
        number = take(team, thread)
        while number < count:
            block, part = divmod(number, num_groups)
            rows = block * size, min(block * size + size, len(out))
            for panel in range(part * group, min(part * group + group, len(panels))):
                _multiply_block(
                    codes, ranges, rows, panels, panel, terms, activation, residual, out
                )
            number = take(team, thread)


@task
def _finish_row(
    y: Floats, r: int, ranges: Floats, terms: Floats, activation: int, residual: Floats
) -> None:
    for n in range(0, y.shape[1], PANEL):
        _finish(
            dequantized(load(y, (r, n), PANEL), ranges, r, terms, n), activation, residual, y, r, n
        )


@kernel
def finish(y: Floats, ranges: Floats, terms: Floats, activation: int, residual: Floats) -> None:
    """The second half of `multiply`, in place, for sums that were made elsewhere."""
    for r in prange(len(y)):
        _finish_row(y, signed(r), ranges, terms, activation, residual)
