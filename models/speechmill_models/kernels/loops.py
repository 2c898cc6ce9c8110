"""The CPU's inner loops. Numba compiles them for the processor at hand and caches the result.

Every row is worked on by itself and in one order, so no result depends on the rest of the batch.
"""

from typing import Any

import numpy as np
from numba import njit, prange
from numpy import float32 as f32
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

# Reordering is what lets sums use vectors. Infinities and NaNs keep their meaning.
_FAST = {"reassoc", "contract", "arcp", "nsz"}
_kernel = njit(parallel=True, fastmath=_FAST, cache=True, nogil=True, error_model="numpy")
_helper = njit(fastmath=_FAST, cache=True, error_model="numpy")


@_helper
def _exp(x: np.float32) -> np.float32:
    """e**x for x <= 0, to 1e-5 of its value. A call to the C library would not vectorise."""
    t = max(x, f32(-60)) * f32(1.4426950408889634)
    whole = np.rint(t)
    r = t - whole
    p = f32(0.0096181) + r * f32(0.0013334)
    p = f32(1) + r * (f32(0.6931472) + r * (f32(0.2402265) + r * (f32(0.0555041) + r * p)))
    power: np.float32 = p * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return power


@_helper
def _gelu(x: np.float32) -> np.float32:
    """x times the normal distribution function, by Abramowitz and Stegun's formula 26.2.16."""
    t = f32(1) / (f32(1) + f32(0.33267) * abs(x))
    density = f32(0.3989423) * _exp(f32(-0.5) * x * x)
    tail = density * t * (f32(0.4361836) + t * (f32(-0.1201676) + t * f32(0.9372980)))
    return max(x, f32(0)) - abs(x) * tail


@_helper
def _flip(bits: np.int32) -> np.int32:
    """Map a float's bits to an integer of the same order, or back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@_helper
def _bounds(row: Floats) -> tuple[np.float32, np.float32]:
    """The least and the greatest value. Compared as integers, because that vectorises."""
    bits = row.view(np.int32)
    low = high = _flip(bits[0])
    for i in range(len(bits)):
        key = _flip(bits[i])
        low, high = min(low, key), max(high, key)
    return np.int32(_flip(low)).view(np.float32), np.int32(_flip(high)).view(np.float32)


@_helper
def _exponentiate(logits: Floats) -> np.float32:
    """Softmax in place, without the division. Returns the divisor."""
    peak = _bounds(logits)[1]
    total = f32(0)
    for i in range(len(logits)):
        weight = _exp(logits[i] - peak)
        logits[i] = weight
        total += weight
    return total


@_helper
def _normalize(row: Floats, weight: Floats, bias: Floats, epsilon: float) -> Floats:
    mean = variance = f32(0)
    for i in range(len(row)):
        mean += row[i]
    mean /= f32(len(row))
    for i in range(len(row)):
        variance += (row[i] - mean) * (row[i] - mean)
    scale = f32(1 / np.sqrt(variance / len(row) + epsilon))
    out = np.empty_like(row)
    for i in range(len(row)):
        out[i] = (row[i] - mean) * scale * weight[i] + bias[i]
    return out


@_helper
def _rotate(row: Floats, ways: int) -> None:
    """A Hadamard transform among `ways` equal parts of the row, in place and not normalised."""
    half = len(row) // 2
    while ways > 1:
        for start in range(0, len(row), 2 * half):
            first, second = row[start : start + half], row[start + half : start + 2 * half]
            for i in range(half):
                first[i], second[i] = first[i] + second[i], first[i] - second[i]
        half, ways = half // 2, ways // 2


@_kernel
def rotate_rows(x: Floats, ways: int) -> None:
    for r in prange(len(x)):
        _rotate(x[r], ways)


@_kernel
def quantize_rows(
    x: Floats, norm: Floats, epsilon: float, ways: int, codes: NDArray[np.uint8], ranges: Floats
) -> None:
    """Write each row, after the layer norm (if any) and the rotation, as low + step * code."""
    for r in prange(len(x)):
        row = _normalize(x[r], norm[0], norm[1], epsilon) if len(norm) else x[r]
        if ways > 1:
            row = row.copy()
            _rotate(row, ways)
        low, high = _bounds(row)
        step = max(high - low, f32(1e-20)) / f32(255)
        inverse = f32(1) / step
        out = codes[r]
        for i in range(len(row)):
            out[i] = np.int32((row[i] - low) * inverse + f32(0.5))
        ranges[r, 0], ranges[r, 1] = low, step


@_kernel
def finish_rows(
    y: Floats, ranges: Floats, weight_sums: Floats, bias: Floats, gelu: bool, residual: Floats
) -> None:
    """Turn products of codes into the layer's output, in place. `residual` may be empty."""
    for r in prange(len(y)):
        row, low, step = y[r], ranges[r, 0], ranges[r, 1]
        for i in range(len(row)):
            row[i] = row[i] * step + low * weight_sums[i] + bias[i]
        if gelu:
            for i in range(len(row)):
                row[i] = _gelu(row[i])
        if len(residual):
            extra = residual[r]
            for i in range(len(row)):
                row[i] += extra[i]


@_kernel
def exponentiate_bfloat16(logits: NDArray[np.int16], bias: Floats, totals: Floats) -> None:
    """Softmax of each row plus `bias`, in place on bfloat16 bits. The divisors go to `totals`."""
    for r in prange(len(logits)):
        bits = logits[r]
        row = np.empty(len(bits), np.float32)
        for i in range(len(bits)):
            row[i] = np.int32(np.int32(bits[i]) << 16).view(np.float32) + bias[i]
        totals[r] = _exponentiate(row)
        wide = row.view(np.int32)
        for i in range(len(bits)):
            bits[i] = (wide[i] + 0x8000) >> 16


@_kernel
def store(
    vectors: Floats, slots: Integers, positions: Integers, data: NDArray[Any], scales: Floats
) -> None:
    """Put vectors [rows, tokens, heads, dim] in data [slots, heads, capacity, dim].

    An integer cache gets one scale for each vector; a float cache gets the values as they are.
    """
    num_rows, num_tokens, num_heads, dim = vectors.shape
    for task in prange(num_rows * num_heads):
        r, h = task // num_heads, task % num_heads
        vector = np.empty(dim, np.float32)
        for t in range(num_tokens):
            for d in range(dim):
                vector[d] = vectors[r, t, h, d]
            scale = f32(1)
            if data.itemsize < 4:
                low, high = _bounds(vector)
                scale = max(high, -low, f32(1e-20)) / f32(127 if data.itemsize == 1 else 32767)
                for d in range(dim):
                    vector[d] = np.rint(vector[d] / scale)
            out = data[slots[r], h, positions[r, t]]
            for d in range(dim):
                out[d] = vector[d]
            scales[slots[r], h, positions[r, t]] = scale


@_helper
def _score(query: Floats, keys: NDArray[Any], out: Floats) -> None:
    for p in range(len(out)):
        total = f32(0)
        for d in range(len(query)):
            total += query[d] * f32(keys[p, d])
        out[p] = total


@_helper
def _mix(weights: Floats, values: NDArray[Any], out: Floats) -> None:
    out[:] = 0
    rest = len(weights) % 4
    for p in range(rest):
        for d in range(len(out)):
            out[d] += weights[p] * f32(values[p, d])
    for p in range(rest, len(weights), 4):  # four positions for each load and store of `out`
        w0, w1, w2, w3 = weights[p], weights[p + 1], weights[p + 2], weights[p + 3]
        for d in range(len(out)):
            first = w0 * f32(values[p, d]) + w1 * f32(values[p + 1, d])
            out[d] += first + w2 * f32(values[p + 2, d]) + w3 * f32(values[p + 3, d])


@_kernel
def attend(
    queries: Floats,  # [rows, tokens, heads, dim]
    slots: Integers,  # [rows]
    starts: Integers,  # [rows, tokens]
    limits: Integers,  # [rows, tokens]
    data: NDArray[Any],  # [keys or values, slots, heads, capacity, dim]
    scales: Floats,  # [keys or values, slots, heads, capacity]
    bias: Floats,  # [slots, capacity]
    out: Floats,  # as queries
) -> None:
    """Attend to the cache where it lies, reading only the positions that are in use."""
    num_rows, num_tokens, num_heads, _ = queries.shape
    # Heads are the outer loop so that each thread gets its share of the long rows.
    for task in prange(num_heads * num_rows):
        h, r = task // num_rows, task % num_rows
        slot = slots[r]
        for t in range(num_tokens):
            first = starts[r, t]
            key_scales, value_scales = scales[0, slot, h, first:], scales[1, slot, h, first:]
            key_bias = bias[slot, first:]
            weights = np.empty(limits[r, t] - first, np.float32)
            _score(queries[r, t, h], data[0, slot, h][first:], weights)
            for p in range(len(weights)):
                weights[p] = weights[p] * key_scales[p] + key_bias[p]
            inverse = f32(1) / _exponentiate(weights)
            for p in range(len(weights)):
                weights[p] *= value_scales[p] * inverse
            _mix(weights, data[1, slot, h][first:], out[r, t, h])
