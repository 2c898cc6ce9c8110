"""Plain torch kernels, for any device and any floating-point precision."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from speechmill_models.kernels.dense_conformer import DenseConformer
from speechmill_models.kernels.interface import (
    LAYER_NORM_EPSILON,
    Activation,
    CacheReader,
    CacheShape,
    ConformerKernels,
    Linear,
    Norm,
    SlotCache,
)

_ALIGNMENT = 16  # fused CUDA attention copies a mask whose rows are not a multiple of this


class DenseKernels:
    fixed_steps = True
    packing = ""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device = device
        self.dtype = dtype
        self.precision = str(dtype).removeprefix("torch.")
        self.cache_bytes_per_value: float = dtype.itemsize
        self.conformer: ConformerKernels = DenseConformer(device, dtype)

    def linear(
        self,
        weight: Tensor,
        bias: Tensor | None,
        *,
        norm: Norm | None = None,
        activation: Activation = None,
    ) -> Linear:
        def place(tensor: Tensor) -> Tensor:
            return tensor.to(self.device, self.dtype)

        return _DenseLinear(
            place(weight),
            None if bias is None else place(bias),
            None if norm is None else (place(norm[0]), place(norm[1])),
            activation,
        )

    def attention(self, qkv: Tensor, key_bias: Tensor | None) -> Tensor:
        queries, keys, values = qkv.permute(2, 0, 3, 1, 4)
        mask = None if key_bias is None else key_bias[:, None, None, :]
        return _attend(queries, keys, values, mask)

    def cache(self, num_slots: int, shape: CacheShape) -> SlotCache:
        return DenseCache(num_slots, shape, self.device, self.dtype)


@dataclass(frozen=True)
class _DenseLinear:
    weight: Tensor
    bias: Tensor | None
    norm: Norm | None
    activation: Activation

    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        if self.norm is not None:
            x = functional.layer_norm(x, x.shape[-1:], *self.norm, eps=LAYER_NORM_EPSILON)
        y = functional.linear(x, self.weight, self.bias)
        if self.activation:
            y = getattr(functional, self.activation)(y)
        return y if residual is None else y.add_(residual)


class DenseCache:
    """Every slot is read as far as the others, and masked to its length."""

    def __init__(
        self, num_slots: int, shape: CacheShape, device: torch.device, dtype: torch.dtype
    ) -> None:
        capacity = _aligned(shape.capacity)
        size = (shape.num_layers, 2, num_slots, shape.num_heads, capacity, shape.head_dim)
        self.data = torch.zeros(size, device=device, dtype=dtype)
        self.bias = torch.zeros(num_slots, capacity, device=device, dtype=dtype)
        self._slots = torch.arange(num_slots, device=device)
        self._positions = torch.arange(capacity, device=device)

    def write(
        self, layer: int, slots: Tensor | None, positions: Tensor, keys: Tensor, values: Tensor
    ) -> None:
        rows = (self._slots[: len(positions)] if slots is None else slots)[:, None]
        self.data[layer, 0][rows, :, positions] = keys
        self.data[layer, 1][rows, :, positions] = values

    def reader(
        self,
        slots: Tensor | None,
        limits: Tensor,
        starts: Tensor | None = None,
        reach: int | None = None,
    ) -> CacheReader:
        rows = slice(len(limits)) if slots is None else slots
        places = slice(reach and _aligned(reach))
        visible = self._positions[places] < limits[:, :, None]  # [rows, tokens, positions]
        if starts is not None:
            visible &= self._positions[places] >= starts[:, :, None]
        mask = torch.where(visible, self.bias[rows, places][:, None], -torch.inf)[:, None]

        def read(layer: int, queries: Tensor) -> Tensor:
            keys, values = self.data[layer][:, rows, :, places]
            return _attend(queries.transpose(1, 2), keys, values, mask)

        return read

    def keys(self, layer: int, slot: int, heads: list[int], length: int) -> Tensor:
        return torch.stack([self.data[layer, 0, slot, head, :length] for head in heads]).float()

    def clear(self, slot: int) -> None:
        self.data[:, :, slot].zero_()
        self.bias[slot].zero_()


def _aligned(count: int) -> int:
    return -(-count // _ALIGNMENT) * _ALIGNMENT


def _attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """[rows, heads, tokens, head_dim] -> [rows, tokens, width]"""
    mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=1.0)
    return mixed.transpose(1, 2).flatten(2)
