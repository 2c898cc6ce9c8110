"""The CPU's kernels: exact float32, and the tuned int8 path."""

import numba
import numpy as np
import torch
from torch import Tensor

from speechmill_models.kernels.compiled import attention
from speechmill_models.kernels.compiled.sharing import team
from speechmill_models.kernels.compiled.tiles import HAS_AMX, PANEL
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.kernels.heap import keep_freed_memory
from speechmill_models.kernels.int8_linear import AmxLinear, Int8Linear
from speechmill_models.kernels.interface import CacheShape, Linear, Norm, SlotCache
from speechmill_models.kernels.padding import padded, round_up, trimmed, zeros
from speechmill_models.kernels.ragged import RaggedCache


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
        keep_freed_memory()

    def cache(self, num_slots: int, shape: CacheShape) -> SlotCache:
        return RaggedCache(num_slots, shape, np.float32)


class Int8Kernels(Float32Kernels):
    def __init__(self) -> None:
        super().__init__()
        self.precision = "int8"
        self.cache_bytes_per_value = 1 + 4 / 64

    def linear(
        self, weight: Tensor, bias: Tensor | None, *, norm: Norm | None = None, gelu: bool = False
    ) -> Linear:
        return (AmxLinear if HAS_AMX else Int8Linear)(weight, bias, norm, gelu)

    def attention(self, qkv: Tensor, key_bias: Tensor | None) -> Tensor:
        num_rows, length, _, num_heads, head_dim = qkv.shape
        count, dim = round_up(length), round_up(head_dim)
        biases = torch.zeros(num_rows, length) if key_bias is None else key_bias.contiguous()
        out = torch.empty(num_rows, length, num_heads, dim).numpy()
        for parts, bias, mixed in zip(padded(qkv), biases.numpy(), out, strict=True):
            keys = zeros((num_heads, count // PANEL, dim // 4, PANEL), np.int32)
            terms = zeros((num_heads, 3, count), np.float32)
            values = zeros((num_heads, dim // PANEL, count // 4, PANEL), np.int32)
            attention.attend(team(), parts, bias, keys, terms, values, mixed)
        return trimmed(out, head_dim).flatten(2)

    def cache(self, num_slots: int, shape: CacheShape) -> SlotCache:
        return RaggedCache(num_slots, shape, np.int16 if shape.has_outliers else np.int8)
