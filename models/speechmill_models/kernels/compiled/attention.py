"""An encoder's attention in int8, a few queries at a time, so that logits stay in the cache.

Keys and values are taken about their means. For keys that changes no weight. For values the mean
is added back, so it also stands in for weights too small for a byte.
"""

import numpy as np
from numba import prange
from numpy import float32 as f32

from speechmill_models.kernels.compiled.common import (
    LOG2_E,
    TINY,
    Bytes,
    Floats,
    Integers,
    Words,
    kernel,
    rough_exp2,
    signed,
    task,
)
from speechmill_models.kernels.compiled.linear import BIAS, dequantized, pack_row, quantize_row
from speechmill_models.kernels.compiled.sharing import take
from speechmill_models.kernels.compiled.tiles import PANEL, ROWS, WEIGHT_LIMIT, tile, weights_tile
from speechmill_models.kernels.compiled.vectors import (
    LANES,
    full,
    greatest,
    load,
    magnitude,
    maximum,
    prefetch,
    store,
    store_byte,
    total,
)

_QUERIES, _KEYS, _VALUES = range(3)
_MEAN, _STEP = range(2)
_TASK_QUERIES = 8 * ROWS


@task
def _measure(qkv: Floats, part: int, head: int, bias: Floats, out: Floats) -> None:
    """Each channel's mean, and the step that fits its values, leaving out the padding."""
    for d in range(0, qkv.shape[3], LANES):
        sums, peaks, count = full(0.0, LANES), full(TINY, LANES), 0
        for p in range(len(qkv)):
            for i in range(d, d + LANES, 16):
                prefetch(qkv, (p + 4, part, head, i))
            if bias[p] > -np.inf:
                sums += load(qkv, (p, part, head, d), LANES)
                count += 1
        mean = sums / max(count, 1)
        for p in range(len(qkv)):
            if bias[p] > -np.inf:
                peaks = maximum(peaks, magnitude(load(qkv, (p, part, head, d), LANES) - mean))
        store(out, (_MEAN, d), mean)
        store(out, (_STEP, d), peaks / WEIGHT_LIMIT)


@task
def _pack(
    qkv: Floats,
    head: int,
    bias: Floats,
    keys: Words,
    terms: Floats,
    values: Words,
    channels: Floats,
    row: Floats,
) -> None:
    _measure(qkv, _KEYS, head, bias, channels)
    for p in range(terms.shape[1]):
        terms[BIAS, p] = bias[p] * LOG2_E if p < len(bias) else -np.inf
        if terms[BIAS, p] > -np.inf:
            for d in range(0, len(row), LANES):
                key = load(qkv, (p, _KEYS, head, d), LANES)
                store(row, (d,), (key - load(channels, (_MEAN, d), LANES)) * LOG2_E)
            pack_row(row, p, keys, terms)
    _measure(qkv, _VALUES, head, bias, channels)
    for p in range(len(bias)):
        if bias[p] > -np.inf:
            for d in range(0, len(row), PANEL):
                value = load(qkv, (p, _VALUES, head, d), PANEL) - load(channels, (_MEAN, d), PANEL)
                codes = value / load(channels, (_STEP, d), PANEL)
                store_byte(values, (d // PANEL, p // 4, 0), codes, p % 4)


@task
def _score(codes: Bytes, ranges: Floats, keys: Words, terms: Floats, logits: Floats) -> None:
    for panel in range(len(keys)):
        n = panel * PANEL
        sums = weights_tile(codes, (0, 0), keys, (panel, 0, 0), codes.shape[1], ROWS)
        for r in range(ROWS):
            store(logits, (r, n), dequantized(sums[r], ranges, r, terms, n))


@task
def _add_distances(
    codes: Bytes,
    ranges: Floats,
    distances: tuple[Words, Floats, int],
    first: int,
    length: int,
    spread: Floats,
    logits: Floats,
) -> None:
    """Each query needs a run of the distances, which starts one earlier than the last one's."""
    keys, terms, middle = distances
    low = (middle - first - ROWS + 1) // PANEL
    for panel in range(low, (middle - first + length - 1) // PANEL + 1):
        sums = weights_tile(codes, (0, 0), keys, (panel, 0, 0), codes.shape[1], ROWS)
        for r in range(ROWS):
            logit = dequantized(sums[r], ranges, r, terms, panel * PANEL)
            store(spread, (r, (panel - low) * PANEL), logit)
    for r in range(ROWS):
        shift = middle - first - r - low * PANEL
        for p in range(0, length, PANEL):
            store(logits, (r, p), load(logits, (r, p), PANEL) + load(spread, (r, shift + p), PANEL))


@task
def _weigh(logits: Floats, r: int, weights: Bytes, steps: Floats) -> float:
    """Softmax, as bytes with a step for each 64 keys. Returns the divisor.

    With one step for all, the many small weights of a long window would be lost.
    """
    peaks, sums = full(-np.inf, LANES), full(0.0, LANES)
    for p in range(0, logits.shape[1], LANES):
        peaks = maximum(peaks, load(logits, (r, p), LANES))
    peak = greatest(peaks)
    for p in range(0, logits.shape[1], LANES):
        powers = rough_exp2(load(logits, (r, p), LANES) - peak)
        store(logits, (r, p), powers)
        sums += powers
        steps[r, p // LANES] = greatest(powers) * f32(1 / 255)
    for p in range(0, logits.shape[1], LANES):
        store(weights, (r, p), load(logits, (r, p), LANES) * (f32(1) / steps[r, p // LANES]))
    divisor: float = total(sums)
    return divisor


@task
def _mix(weights: Bytes, steps: Floats, values: Words, mixed: Floats) -> None:
    for panel in range(len(values)):
        n = panel * PANEL
        for r in range(ROWS):
            store(mixed, (r, n), full(0.0, PANEL))
        for block in range(steps.shape[1]):
            p = block * LANES
            sums = tile(weights, (0, p), values, (panel, p // 4, 0), LANES, ROWS)
            for r in range(ROWS):
                store(mixed, (r, n), load(mixed, (r, n), PANEL) + sums[r] * steps[r, block])


@task
def _attend(
    qkv: Floats,
    head: int,
    start: int,
    packed: tuple[Words, Floats, Words, Floats],
    distances: tuple[Words, Floats, int],
    scratch: tuple[Bytes, Floats, Floats, Floats, Bytes, Floats, Floats],
    out: Floats,
) -> None:
    keys, terms, values, channels = packed
    codes, ranges, logits, spread, weights, steps, mixed = scratch
    for first in range(start, min(start + _TASK_QUERIES, len(qkv)), ROWS):
        count = min(ROWS, len(qkv) - first)
        for r in range(count):
            for d in range(0, mixed.shape[1], LANES):
                store(mixed, (r, d), load(qkv, (first + r, _QUERIES, head, d), LANES))
            for d in range(0, mixed.shape[1], 16):
                prefetch(qkv, (first + r + ROWS, _QUERIES, head, d))
            quantize_row(mixed[r], r, codes, ranges)
        _score(codes, ranges, keys, terms, logits)
        if distances[2]:
            _add_distances(codes, ranges, distances, first, len(qkv), spread, logits)
        for r in range(count):
            ranges[r, 0] = f32(1) / _weigh(logits, r, weights, steps)
        _mix(weights, steps, values, mixed)
        for r in range(count):
            for d in range(0, mixed.shape[1], LANES):
                value = (
                    load(mixed, (r, d), LANES) * ranges[r, 0] * load(channels, (_STEP, d), LANES)
                )
                store(out, (first + r, head, d), value + load(channels, (_MEAN, d), LANES))


@kernel
def attend(
    team: Integers,
    qkv: Floats,  # [positions, 3, heads, dim]
    bias: Floats,  # [positions]
    keys: Words,  # [heads, panels of positions, dim / 4, PANEL]; this and the next two are zeros
    terms: Floats,  # [heads, 3, padded positions]
    values: Words,  # [heads, panels of dim, padded positions / 4, PANEL]
    distance_keys: Words,  # this and the next are packed as the keys will be
    distance_terms: Floats,
    middle: int,  # the place of distance 0, with room for ROWS more positions. 0 for no distances
    out: Floats,  # [positions, heads, dim]
) -> None:
    length, _, num_heads, dim = qkv.shape
    padded, num_tasks = terms.shape[2], -(-length // _TASK_QUERIES)
    channels = np.empty((num_heads, 2, dim), np.float32)
    for h in prange(num_heads):
        row = np.empty(dim, np.float32)
        _pack(qkv, signed(h), bias, keys[h], terms[h], values[h], channels[h], row)
    count = num_heads * num_tasks
    for thread in prange(team[1]):
        scratch = (
            np.empty((ROWS, dim), np.uint8),
            np.empty((ROWS, 2), np.float32),
            np.empty((ROWS, padded), np.float32),
            np.zeros((ROWS, padded + 3 * PANEL), np.float32),
            np.empty((ROWS, padded), np.uint8),
            np.empty((ROWS, padded // LANES), np.float32),
            np.empty((ROWS, dim), np.float32),
        )
        number = take(team, thread)
        while number < count:
            head, part = divmod(number, num_tasks)
            packed = keys[head], terms[head], values[head], channels[head]
            distances = distance_keys[head], distance_terms[head], middle
            _attend(qkv, head, part * _TASK_QUERIES, packed, distances, scratch, out)
            number = take(team, thread)
