"""Write keys and values to a slot cache, and attend to them where they lie."""

from typing import Any

import numpy as np
from numba import prange
from numpy import float32 as f32
from numpy.typing import NDArray

from speechmill_models.kernels.compiled import byte_cache
from speechmill_models.kernels.compiled.common import (
    TINY,
    Bytes,
    Floats,
    Integers,
    exp,
    inline,
    kernel,
    signed,
    task,
)
from speechmill_models.kernels.compiled.sharing import take
from speechmill_models.kernels.compiled.vectors import (
    LANES,
    full,
    greatest,
    load,
    magnitude,
    maximum,
    prefetch,
    store,
    total,
)

_KEYS, _VALUES = range(2)
Data = NDArray[Any]  # of int8, int16 or float32


@task
def _write_head(
    vectors: Floats,
    head: int,
    positions: Integers,
    part: int,
    data: Data,
    scales: Floats,
    row: Data,
) -> None:
    for t, p in enumerate(positions):
        scales[p] = 1
        if data.itemsize < 4:
            peaks = full(TINY, LANES)
            for d in range(0, len(row), LANES):
                peaks = maximum(peaks, magnitude(load(vectors, (t, head, d), LANES)))
            scales[p] = greatest(peaks) / f32(127 if data.itemsize == 1 else 32767)
        for d in range(0, len(row), 16):
            prefetch(vectors, (t + 4, head, d))
        factor = f32(1) / scales[p]
        if data.itemsize == 1 and part == _VALUES:
            byte_cache.put_value(vectors[t, head], factor, p, data.view(np.int8))
            continue
        out = row if data.itemsize == 1 else data[p]
        for d in range(0, len(row), LANES):
            store(out, (d,), load(vectors, (t, head, d), LANES) * factor)
        if data.itemsize == 1:
            byte_cache.put_key(row.view(np.int8), p, data.view(np.int8))


@kernel
def write(
    keys: Floats,  # [rows, tokens, heads, dim]
    values: Floats,
    slots: Integers,  # [rows]
    positions: Integers,  # [rows, tokens]
    data: Data,  # [keys or values, slots, heads, capacity, dim]
    scales: Floats,  # [keys or values, slots, heads, capacity]
) -> None:
    """An integer cache gets one scale for each vector; a float cache gets the plain values."""
    num_heads = keys.shape[2]
    for number in prange(len(keys) * num_heads):
        r, h = divmod(signed(number), num_heads)
        row = np.empty(data.shape[4], data.dtype)
        for part, vectors in enumerate((keys[r], values[r])):
            at = part, slots[r], h
            _write_head(vectors, h, positions[r], part, data[at], scales[at], row)


@inline
def _blocks(start: int, limit: int) -> tuple[int, int]:
    return start - start % LANES, limit + -limit % LANES


@inline
def _fill_outside(weights: Floats, start: int, limit: int, value: float) -> None:
    low, high = _blocks(start, limit)
    weights[low:start].fill(value)
    weights[limit:high].fill(value)


@task
def _softmax(
    weights: Floats, start: int, limit: int, scales: tuple[Floats, Floats], bias: Floats
) -> None:
    """From the query's products with the stored keys to weights of the stored values, in place."""
    low, high = _blocks(start, limit)
    for p in range(low, high, LANES):
        logits = load(weights, (p,), LANES) * load(scales[_KEYS], (p,), LANES)
        store(weights, (p,), logits + load(bias, (p,), LANES))
    _fill_outside(weights, start, limit, -np.inf)
    peaks, sums = full(-np.inf, LANES), full(0.0, LANES)
    for p in range(low, high, LANES):
        peaks = maximum(peaks, load(weights, (p,), LANES))
    for p in range(low, high, LANES):
        powers = exp(load(weights, (p,), LANES) - greatest(peaks))
        store(weights, (p,), powers * load(scales[_VALUES], (p,), LANES))
        sums += powers
    for p in range(low, high, LANES):
        store(weights, (p,), load(weights, (p,), LANES) * (f32(1) / total(sums)))
    _fill_outside(weights, start, limit, 0.0)


@task
def _attend_head(
    query: Floats,
    start: int,
    limit: int,
    data: tuple[Data, Data],
    scales: tuple[Floats, Floats],
    bias: Floats,
    scratch: tuple[Floats, Bytes],
    out: Floats,
) -> None:
    (keys, values), (weights, digits) = data, scratch
    low, high = _blocks(start, limit)
    for p in range(low, high, 16):
        prefetch(scales[_KEYS], (p,))
        prefetch(scales[_VALUES], (p,))
    out.fill(0)
    if keys.itemsize == 1:
        byte_cache.score(query, keys.view(np.int8), low, high, digits, weights)
        _softmax(weights, start, limit, scales, bias)
        byte_cache.mix(weights, values.view(np.int8), low, high, digits, out)
        return
    weights[low:high].fill(0)
    for d in range(0, len(query), LANES):
        part = load(query, (d,), LANES)
        for p in range(start, limit):
            weights[p] += total(part * load(keys, (p, d), LANES))
    _softmax(weights, start, limit, scales, bias)
    for d in range(0, len(query), LANES):
        mixed = full(0.0, LANES)
        for p in range(start, limit):
            mixed += load(values, (p, d), LANES) * weights[p]
        store(out, (d,), mixed)


@kernel
def attend(
    team: Integers,
    queries: Floats,  # [rows, tokens, heads, dim]
    slots: Integers,  # [rows]
    starts: Integers,  # [rows, tokens]
    limits: Integers,  # [rows, tokens]
    data: Data,  # [keys or values, slots, heads, capacity, dim]
    scales: Floats,  # [keys or values, slots, heads, capacity]
    bias: Floats,  # [slots, capacity]
    out: Floats,  # as queries
) -> None:
    """Reads only the positions that are in use."""
    num_rows, num_tokens, num_heads, dim = queries.shape
    size = max(bias.shape[1], dim)
    count = num_rows * num_heads
    for thread in prange(team[1]):
        scratch = np.empty(size, np.float32), np.empty((byte_cache.DIGIT_ROWS, size), np.uint8)
        number = take(team, thread)
        while number < count:
            r, h = divmod(number, num_heads)
            slot = slots[r]
            head = data[_KEYS, slot, h], data[_VALUES, slot, h]
            steps = scales[_KEYS, slot, h], scales[_VALUES, slot, h]
            for t in range(num_tokens):
                query, start, limit = queries[r, t, h], starts[r, t], limits[r, t]
                _attend_head(query, start, limit, head, steps, bias[slot], scratch, out[r, t, h])
            number = take(team, thread)
