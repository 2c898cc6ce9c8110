"""A decode step of fixed shape over the first slots, replayed as a graph on CUDA."""

import logging
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from speechmill_models.engine import graphs
from speechmill_models.kernels.transfer import upload

logger = logging.getLogger(__name__)

_MIN_REACH = 256  # under this, reading the cache is a small part of a step
_MAX_HALVINGS = 3


class FixedStep:
    """Row i of the step is slot i, so attention reads the cache in place, with no gather.

    A step's shape is its number of rows and its reach: how many positions of each slot it reads.
    A slot without a request still has a row. It writes to the last position, which stays unused.
    """

    def __init__(
        self,
        step: Callable[[Tensor, Tensor, int], Tensor],  # tokens [n, 1], positions [n, 1], reach
        num_slots: int,
        capacity: int,
        device: torch.device,
        *,
        can_capture: bool = True,
    ) -> None:
        self._idle_position = capacity - 1
        self._sizes = sorted(
            {min(n, num_slots) for n in (1, 2, 4, 8, *range(16, num_slots + 16, 16))}
        )
        shorter = (capacity >> halvings for halvings in range(_MAX_HALVINGS, 0, -1))
        self._reaches = [*(reach for reach in shorter if reach >= _MIN_REACH), capacity]
        self._inputs = torch.zeros(2, num_slots, 1, dtype=torch.long, device=device)
        self._inputs[1] = self._idle_position
        self._steps: dict[tuple[int, int], graphs.Step] = {
            (size, reach): partial(step, self._inputs[0, :size], self._inputs[1, :size], reach)
            for size in reversed(self._sizes)
            for reach in reversed(self._reaches)
        }
        self._replays: dict[tuple[int, int], graphs.Step] = {}
        if graphs.has_graphs(device):
            if can_capture:
                self._replays = graphs.capture(self._steps, device)
            else:
                logger.info("This model's step cannot be a CUDA graph; decoding eagerly")

    @property
    def num_graphs(self) -> int:
        return len(self._replays)

    def __call__(self, slots: list[int], tokens: list[int], positions: list[int]) -> Tensor:
        size = next(size for size in self._sizes if size > max(slots))
        reach = next(reach for reach in self._reaches if reach > max(positions))
        inputs = [[0] * size, [self._idle_position] * size]
        for slot, token, position in zip(slots, tokens, positions, strict=True):
            inputs[0][slot], inputs[1][slot] = token, position
        self._inputs[:, :size, 0] = upload(inputs, self._inputs.device)
        rows = upload(slots, self._inputs.device)
        return (self._replays or self._steps)[size, reach]()[rows]
