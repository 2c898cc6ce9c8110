"""A Qwen3 decoder with its slot cache. It is fed vectors, as no input here is a single token."""

import torch
from torch import Tensor

from speechmill_models.engine.fixed_step import FixedStep
from speechmill_models.families.causal.config import TextConfig
from speechmill_models.families.causal.decoder import Decoder
from speechmill_models.families.causal.network import through_cache
from speechmill_models.kernels.interface import CacheShape, Kernels
from speechmill_models.kernels.transfer import upload


def cache_shape(config: TextConfig, num_positions: int) -> CacheShape:
    """With one more position, to which the idle rows of a fixed step write."""
    layers, heads = config.num_hidden_layers, config.num_key_value_heads
    return CacheShape(layers, heads, num_positions + 1, config.head_dim)


class Stack:
    def __init__(
        self, decoder: Decoder, width: int, shape: CacheShape, kernels: Kernels, num_slots: int
    ) -> None:
        self._decoder = decoder
        self.cache = kernels.cache(num_slots, shape)
        self._fixed = None
        if kernels.fixed_steps:
            # A fixed step's tokens are rows of this table. Row 0, which idle slots get, stays zero.
            self._inputs = torch.zeros(
                num_slots + 1, width, device=kernels.device, dtype=kernels.dtype
            )
            self._fixed = FixedStep(self._fixed_step, num_slots, shape.capacity, kernels.device)

    def read(self, slots: list[int], x: Tensor, starts: list[int]) -> Tensor:
        """Feed [rows, tokens, width] from each row's start on, and give the states of all."""
        rows, firsts = upload([slots, starts], x.device)
        positions = firsts[:, None] + torch.arange(x.shape[1], device=x.device)
        attend = through_cache(self.cache, rows, positions, max(starts) + x.shape[1])
        return self._decoder(x, positions, attend)

    def step(self, slots: list[int], x: Tensor, starts: list[int]) -> Tensor:
        """As `read`, for a token or two, and gives the last state [rows, width]."""
        if not self._fixed:
            return self.read(slots, x, starts)[:, -1]
        rows = [slot + 1 for slot in slots]
        for offset in range(x.shape[1]):
            self._inputs[upload(rows, x.device)] = x[:, offset]
            states = self._fixed(slots, rows, [start + offset for start in starts])
        return states

    def clear(self, slot: int) -> None:
        self.cache.clear(slot)
        if self._fixed:
            self._inputs[slot + 1] = 0

    def _fixed_step(self, tokens: Tensor, positions: Tensor, reach: int) -> Tensor:
        attend = through_cache(self.cache, None, positions, reach)
        return self._decoder(self._inputs[tokens], positions, attend)[:, 0]
