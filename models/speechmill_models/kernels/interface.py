"""What a model may ask of a set of kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import torch
from torch import Tensor

LAYER_NORM_EPSILON = 1e-5

Norm = tuple[Tensor, Tensor]  # a layer norm's weight and bias
Affine = tuple[Tensor, Tensor]  # a layer's weight and bias
Activation = Literal["gelu", "silu", "relu"] | None

# (layer, queries [rows, tokens, heads, head_dim], already scaled) -> [rows, tokens, width]
CacheReader = Callable[[int, Tensor], Tensor]


class Linear(Protocol):
    def __call__(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        """residual + activation(norm(x) @ weight.T + bias), each part where there is one."""


@dataclass(frozen=True)
class CacheShape:
    num_layers: int
    num_heads: int
    capacity: int  # positions in a slot
    head_dim: int
    has_outliers: bool = False  # channels so large that 8 bits would leave the others no digits

    @property
    def values_per_slot(self) -> int:
        return 2 * self.num_layers * self.num_heads * self.capacity * self.head_dim


class SlotCache(Protocol):
    """Keys and values, allocated once. `slots` is [rows], or None for "row i is slot i"."""

    bias: Tensor  # [slots, capacity], added to the attention logits of each position

    def write(
        self, layer: int, slots: Tensor | None, positions: Tensor, keys: Tensor, values: Tensor
    ) -> None:
        """Store keys and values [rows, tokens, heads, head_dim] at positions [rows, tokens]."""

    def reader(
        self,
        slots: Tensor | None,
        limits: Tensor,
        starts: Tensor | None = None,
        reach: int | None = None,
    ) -> CacheReader:
        """Attention in which each query sees its slot from `starts` up to `limits[row, token]`.

        `reach` is a bound on the limits that matter, for a cache that cannot look at them.
        """

    def keys(self, layer: int, slot: int, heads: list[int], length: int) -> Tensor:
        """[heads, length, head_dim], in float32"""

    def clear(self, slot: int) -> None: ...


@dataclass(frozen=True)
class Windows:
    """Where the windows of a conformer's batch lie in its tensors [rows, frames, ...].

    Either each has a row, padded to the longest, or all are joined end to end in one row.
    """

    lengths: list[int]
    is_padding: Tensor | None = None  # [rows, frames], if there is any


Mixer = Callable[[Tensor, Windows], Tensor]  # mixes the frames of each window


class ConformerKernels(Protocol):
    def group(self, lengths: Sequence[int]) -> list[list[int]]:
        """The places of the windows that are best encoded together."""

    def subsampling(
        self, first: Affine, stages: Sequence[tuple[Affine, Affine]]
    ) -> Callable[[Tensor, list[int]], tuple[Tensor, Windows]]:
        """3 x 3 convolutions of stride 2: one from a single channel, then separable ones.

        Takes features [windows, frames, bins], zero past each length. Gives each remaining frame's
        bins end to end, with their channels innermost.
        """

    def relative_attention(self, keys: Tensor, bias: Tensor) -> Mixer:
        """Attention on qkv [rows, frames, 3, heads, head_dim], with the queries already scaled.

        Each distance from a query to a key adds its own key [distances, heads, head_dim] and bias
        [distances, heads]. Distance 0 is in the middle, and later keys follow it.
        """

    def gated_convolution(self, weight: Tensor, bias: Tensor) -> Mixer:
        """GLU, a depthwise convolution [taps, width] and SiLU: [..., 2 * width] -> [..., width]"""

    def split(self, x: Tensor, windows: Windows) -> list[Tensor]:
        """Each window's own frames."""


class Kernels(Protocol):
    device: torch.device
    dtype: torch.dtype  # of activations
    precision: str
    cache_bytes_per_value: float
    fixed_steps: bool  # whether the cache is fastest when row i is slot i
    packing: str  # names the layout of its weights, if they are worth keeping on disk
    conformer: ConformerKernels

    def linear(
        self,
        weight: Tensor,
        bias: Tensor | None,
        *,
        norm: Norm | None = None,
        activation: Activation = None,
    ) -> Linear: ...

    def attention(self, qkv: Tensor, key_bias: Tensor | None) -> Tensor:
        """Every position attends to every other.

        qkv is [rows, positions, 3, heads, head_dim], with the queries already scaled. key_bias is
        [rows, positions], -inf where a row is padded. Returns [rows, positions, width].
        """

    def cache(self, num_slots: int, shape: CacheShape) -> SlotCache: ...
