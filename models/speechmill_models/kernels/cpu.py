"""The CPU's kernels: exact float32, and the tuned int8 path."""

import math
import mmap

import numba
import numpy as np
import torch
from torch import Tensor

from speechmill_models.kernels import loops
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.kernels.interface import (
    LAYER_NORM_EPSILON,
    CacheReader,
    CacheShape,
    Linear,
    Norm,
    SlotCache,
)

_MAX_SPREAD = 64  # channels over which one is spread, which makes it 8 times smaller


class Float32Kernels(DenseKernels):
    fixed_steps = False

    def __init__(self) -> None:
        super().__init__(torch.device("cpu"), torch.float32)
        # Numba and torch share one OpenMP team, which is rebuilt whenever they ask for different
        # sizes. Numba counts logical cores, and resets torch's count when it starts.
        num_threads = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
        numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]
        numba.set_num_threads(num_threads)
        torch.set_num_threads(num_threads)

    def cache(self, num_slots: int, shape: CacheShape) -> SlotCache:
        return RaggedCache(num_slots, shape, np.float32)


class Int8Kernels(Float32Kernels):
    """Weights in int8 with a scale per output, activations in uint8 with a range per row."""

    def __init__(self) -> None:
        super().__init__()
        self.precision = "int8"
        self.cache_bytes_per_value = 1 + 4 / 64
        self._weight_limit = 63 if _saturates() else 127
        self._has_bfloat16 = bool(
            torch.cpu.get_capabilities().get("avx512_bf16")
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )

    def linear(
        self,
        weight: Tensor,
        bias: Tensor | None,
        *,
        norm: Norm | None = None,
        gelu: bool = False,
        spread: bool = False,
    ) -> Linear:
        ways = math.gcd(weight.shape[1], _MAX_SPREAD) if spread else 1
        return _Int8Linear(weight, bias, norm, gelu, self._weight_limit, ways)

    def attention(self, qkv: Tensor, key_bias: Tensor | None) -> Tensor:
        if not self._has_bfloat16:
            return super().attention(qkv, key_bias)
        # One head at a time into reused buffers is twice as fast as torch's fused attention.
        num_rows, length, _, num_heads, head_dim = qkv.shape
        parts = torch.empty(3, num_heads, length, head_dim, dtype=torch.bfloat16)
        mixed = torch.empty(num_heads, length, head_dim, dtype=torch.bfloat16)
        logits = torch.empty(length, length, dtype=torch.bfloat16)
        bits = logits.view(torch.int16).numpy()
        totals = torch.empty(num_heads, length)
        bias = torch.zeros(num_rows, length) if key_bias is None else key_bias
        out = torch.empty(num_rows, length, num_heads, head_dim)
        for row in range(num_rows):
            queries, keys, values = parts.copy_(qkv[row].permute(1, 2, 0, 3))
            for head in range(num_heads):
                torch.mm(queries[head], keys[head].T, out=logits)
                loops.exponentiate_bfloat16(bits, bias[row].numpy(), totals[head].numpy())
                torch.mm(logits, values[head], out=mixed[head])
            out[row].copy_(mixed.transpose(0, 1)).div_(totals.T[:, :, None])
        return out.flatten(2)

    def cache(self, num_slots: int, shape: CacheShape) -> SlotCache:
        return RaggedCache(num_slots, shape, np.int16 if shape.has_outliers else np.int8)


class _Int8Linear:
    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        norm: Norm | None,
        gelu: bool,
        limit: int,
        ways: int,
    ) -> None:
        weight = weight.to(torch.float32, copy=True).contiguous()
        self._ways = ways
        if ways > 1:  # the same rotation of weights and inputs leaves their product as it was
            loops.rotate_rows(weight.div_(ways).numpy(), ways)
        low, high = weight.aminmax(dim=1)
        self._scales = torch.maximum(high, -low).clamp(min=1e-20) / limit
        codes = weight.div_(self._scales[:, None]).round_()
        self._sums = (codes.sum(1) * self._scales).numpy()
        self._packed = torch.ops.onednn.qlinear_prepack(codes.to(torch.int8), None)
        self._zero_points = torch.zeros(len(weight), dtype=torch.long)
        self._bias = (torch.zeros(len(weight)) if bias is None else bias.float()).numpy()
        self._nothing = np.empty((0, 0), np.float32)
        self._norm = self._nothing if norm is None else torch.stack(norm).float().numpy()
        self._gelu = gelu

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        rows = _matrix(x)
        codes = np.empty(rows.shape, np.uint8)
        ranges = np.empty((len(rows), 2), np.float32)
        loops.quantize_rows(rows, self._norm, LAYER_NORM_EPSILON, self._ways, codes, ranges)
        y = _multiply(torch.from_numpy(codes), self._packed, self._scales, self._zero_points)
        extra = self._nothing if residual is None else _matrix(residual)
        loops.finish_rows(y.numpy(), ranges, self._sums, self._bias, self._gelu, extra)
        return y.view(*x.shape[:-1], -1)


class RaggedCache:
    """Each slot is read only up to its own length, where it lies."""

    def __init__(
        self, num_slots: int, shape: CacheShape, dtype: type[np.int8 | np.int16 | np.float32]
    ) -> None:
        size = (shape.num_layers, 2, num_slots, shape.num_heads, shape.capacity)
        if shape.is_sparse:  # NumPy asks for huge pages, so a little use would commit them all
            pages = mmap.mmap(-1, num_slots * shape.values_per_slot * np.dtype(dtype).itemsize)
            self.data = np.frombuffer(pages, dtype).reshape(*size, shape.head_dim)
        else:
            self.data = np.zeros((*size, shape.head_dim), dtype)
        self.bias = torch.zeros(num_slots, shape.capacity)
        self._scales = np.zeros(size, np.float32)
        self._lengths = np.zeros(num_slots, np.int64)

    def write(
        self, layer: int, slots: Tensor | None, positions: Tensor, keys: Tensor, values: Tensor
    ) -> None:
        rows, places = _slot_array(slots, len(positions)), positions.contiguous().numpy()
        self._lengths[rows] = np.maximum(self._lengths[rows], places.max(1) + 1)
        for part, vectors in enumerate((keys, values)):
            data, scales = self.data[layer, part], self._scales[layer, part]
            loops.store(vectors.contiguous().numpy(), rows, places, data, scales)

    def reader(
        self, slots: Tensor | None, limits: Tensor, starts: Tensor | None = None
    ) -> CacheReader:
        rows, lengths = _slot_array(slots, len(limits)), limits.contiguous().numpy()
        firsts = np.zeros_like(lengths) if starts is None else starts.contiguous().numpy()
        bias = self.bias.numpy()

        def read(layer: int, queries: Tensor) -> Tensor:
            asked = queries.contiguous().numpy()
            out = np.empty_like(asked)
            data, scales = self.data[layer], self._scales[layer]
            loops.attend(asked, rows, firsts, lengths, data, scales, bias, out)
            return torch.from_numpy(out).flatten(2)

        return read

    def keys(self, layer: int, slot: int, heads: list[int], length: int) -> Tensor:
        data, scales = self.data[layer, 0, slot], self._scales[layer, 0, slot]
        return torch.from_numpy(data[heads, :length] * scales[heads, :length, None])

    def clear(self, slot: int) -> None:
        used = self._lengths[slot]
        self.data[:, :, slot, :, :used] = 0
        self._scales[:, :, slot, :, :used] = 0
        self.bias[slot] = 0
        self._lengths[slot] = 0


def _matrix(x: Tensor) -> loops.Floats:
    return x.contiguous().numpy().reshape(-1, x.shape[-1])


def _slot_array(slots: Tensor | None, num_rows: int) -> loops.Integers:
    return np.arange(num_rows) if slots is None else slots.numpy()


def _multiply(codes: Tensor, packed: Tensor, scales: Tensor, zero_points: Tensor) -> Tensor:
    product: Tensor = torch.ops.onednn.qlinear_pointwise(
        codes, 1.0, 0, packed, scales, zero_points, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return product


def _saturates() -> bool:
    """Without VNNI, pairs of products are summed in 16 bits, which only 7-bit weights fit."""
    size = 64
    packed = torch.ops.onednn.qlinear_prepack(torch.full((size, size), 127, dtype=torch.int8), None)
    codes = torch.full((size, size), 255, dtype=torch.uint8)
    product = _multiply(codes, packed, torch.ones(size), torch.zeros(size, dtype=torch.long))
    return bool((product != size * 127 * 255).any())
