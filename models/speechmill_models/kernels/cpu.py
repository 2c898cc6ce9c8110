"""The CPU's kernels: exact float32, and the tuned int8 path."""

import numba
import numpy as np
import torch
from torch import Tensor

from speechmill_models.kernels.compiled.tiles import HAS_AMX, HAS_VNNI, PANEL
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.kernels.heap import keep_freed_memory
from speechmill_models.kernels.int8_attention import attend
from speechmill_models.kernels.int8_conformer import Int8Conformer
from speechmill_models.kernels.int8_linear import int8_linear
from speechmill_models.kernels.interface import Activation, CacheShape, Linear, Norm, SlotCache
from speechmill_models.kernels.padding import padded, trimmed
from speechmill_models.kernels.ragged import RaggedCache
from speechmill_models.kernels.spinning import share_with_others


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
        share_with_others(num_threads)
        keep_freed_memory()

    def cache(self, num_slots: int, shape: CacheShape) -> SlotCache:
        return RaggedCache(num_slots, shape, np.float32)


class Int8Kernels(Float32Kernels):
    def __init__(self) -> None:
        super().__init__()
        self.precision = "int8"
        self.cache_bytes_per_value = 1 + 4 / 64
        self.packing = "" if HAS_AMX else f"{PANEL} {HAS_VNNI}"  # oneDNN's layout is its secret
        self.conformer = Int8Conformer()

    def linear(
        self,
        weight: Tensor,
        bias: Tensor | None,
        *,
        norm: Norm | None = None,
        activation: Activation = None,
    ) -> Linear:
        return int8_linear(weight, bias, norm, activation)

    def attention(self, qkv: Tensor, key_bias: Tensor | None) -> Tensor:
        biases = torch.zeros(qkv.shape[:2]) if key_bias is None else key_bias.contiguous()
        rows = padded(qkv)
        out = torch.empty(*rows.shape[:2], *rows.shape[3:]).numpy()
        for parts, bias, mixed in zip(rows, biases.numpy(), out, strict=True):
            attend(parts, bias, mixed)
        return trimmed(out, qkv.shape[4]).flatten(2)

    def cache(self, num_slots: int, shape: CacheShape) -> SlotCache:
        return RaggedCache(num_slots, shape, np.int16 if shape.has_outliers else np.int8)
