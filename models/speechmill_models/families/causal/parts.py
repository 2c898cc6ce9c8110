"""Small parts that several language models have in common."""

import torch
from torch import Tensor

from speechmill_models.families.causal.config import TextConfig
from speechmill_models.kernels.interface import Kernels

Turn = tuple[Tensor, Tensor]


class Table:
    """It keeps the precision in which it is stored: it is only looked up, and it is large."""

    def __init__(self, rows: Tensor, kernels: Kernels) -> None:
        self.rows = rows.to(kernels.device)
        self._dtype = kernels.dtype

    def __call__(self, tokens: Tensor | list[int]) -> Tensor:
        return self.rows[tokens].to(self._dtype)


class Rotary:
    def __init__(self, config: TextConfig, device: torch.device) -> None:
        steps = torch.arange(0, config.head_dim, 2) / config.head_dim
        self._rates = (1 / config.rope_theta**steps).to(device)

    def at(self, positions: Tensor, dtype: torch.dtype) -> Turn:
        """Each part has the shape of `positions`, and then a head's."""
        angles = positions[..., None] * self._rates
        cos, sin = angles.cos().to(dtype), angles.sin().to(dtype)
        return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)


def turned(heads: Tensor, turn: Turn) -> Tensor:
    return torch.addcmul(heads * turn[0], heads.roll(heads.shape[-1] // 2, -1), turn[1])
