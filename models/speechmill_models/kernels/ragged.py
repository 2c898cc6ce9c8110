"""The CPU's slot cache."""

import math
import mmap

import numpy as np
import torch
from torch import Tensor

from speechmill_models.kernels.compiled import byte_cache, cache
from speechmill_models.kernels.compiled.common import Integers
from speechmill_models.kernels.compiled.sharing import team
from speechmill_models.kernels.interface import CacheReader, CacheShape
from speechmill_models.kernels.padding import padded, round_up, trimmed


class RaggedCache:
    """Each slot is read only up to its own length, where it lies."""

    def __init__(
        self, num_slots: int, shape: CacheShape, dtype: type[np.int8 | np.int16 | np.float32]
    ) -> None:
        capacity = round_up(shape.capacity)
        size = (shape.num_layers, 2, num_slots, shape.num_heads, capacity)
        self._head_dim, width = shape.head_dim, round_up(shape.head_dim)
        # NumPy asks for huge pages, so a little use would commit them all.
        pages = mmap.mmap(-1, math.prod(size) * width * np.dtype(dtype).itemsize)
        self.data = np.frombuffer(pages, dtype).reshape(*size, width)
        self._bias = np.zeros((num_slots, capacity), np.float32)
        self.bias = torch.from_numpy(self._bias)[:, : shape.capacity]
        self._scales = np.zeros(size, np.float32)
        self._lengths = np.zeros(num_slots, np.int64)

    def write(
        self, layer: int, slots: Tensor | None, positions: Tensor, keys: Tensor, values: Tensor
    ) -> None:
        rows, places = _slot_array(slots, len(positions)), positions.contiguous().numpy()
        self._lengths[rows] = np.maximum(self._lengths[rows], places.max(1) + 1)
        data, scales = self.data[layer], self._scales[layer]
        cache.write(padded(keys), padded(values), rows, places, data, scales)

    def reader(
        self,
        slots: Tensor | None,
        limits: Tensor,
        starts: Tensor | None = None,
        reach: int | None = None,
    ) -> CacheReader:
        rows, lengths = _slot_array(slots, len(limits)), limits.contiguous().numpy()
        firsts = np.zeros_like(lengths) if starts is None else starts.contiguous().numpy()

        def read(layer: int, queries: Tensor) -> Tensor:
            asked = padded(queries)
            out = np.empty_like(asked)
            data, scales = self.data[layer], self._scales[layer]
            cache.attend(team(), asked, rows, firsts, lengths, data, scales, self._bias, out)
            return trimmed(out, self._head_dim).flatten(2)

        return read

    def keys(self, layer: int, slot: int, heads: list[int], length: int) -> Tensor:
        data = self.data[layer, 0, slot][heads, : round_up(length)]
        if data.dtype == np.int8:
            data = byte_cache.unpacked_keys(data)
        scales = self._scales[layer, 0, slot][heads, :length, None]
        return trimmed(data[:, :length] * scales, self._head_dim)

    def clear(self, slot: int) -> None:
        used = round_up(self._lengths[slot])
        self.data[:, :, slot, :, :used] = 0
        self._scales[:, :, slot, :, :used] = 0
        self.bias[slot] = 0
        self._lengths[slot] = 0


def _slot_array(slots: Tensor | None, num_rows: int) -> Integers:
    return np.arange(num_rows) if slots is None else slots.numpy()
