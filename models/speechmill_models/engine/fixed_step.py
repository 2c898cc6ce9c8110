"""A decode step of fixed shape over the first slots, replayed as a graph on CUDA."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

logger = logging.getLogger(__name__)


class FixedStep:
    """Row i of the step is slot i, so attention reads the cache in place, with no gather.

    A slot without a request still has a row. It writes to `idle_position`, which no request reads.
    """

    def __init__(
        self,
        step: Callable[[Tensor, Tensor], Tensor],  # tokens [n, 1], positions [n, 1] -> [n, vocab]
        num_slots: int,
        idle_position: int,
        device: torch.device,
        *,
        can_capture: bool = True,
    ) -> None:
        self._step = step
        self._idle_position = idle_position
        self._sizes = sorted(
            {min(n, num_slots) for n in (1, 2, 4, 8, *range(16, num_slots + 16, 16))}
        )
        self._inputs = torch.zeros(2, num_slots, 1, dtype=torch.long, device=device)
        self._inputs[1] = idle_position
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        if device.type == "cuda" and can_capture:
            try:
                with torch.cuda.device(device):
                    self._capture()
            except RuntimeError as error:
                logger.warning("CUDA graphs could not be captured; decoding eagerly: %s", error)
                self._graphs.clear()

    @property
    def num_graphs(self) -> int:
        return len(self._graphs)

    def __call__(self, slots: list[int], tokens: list[int], positions: list[int]) -> Tensor:
        size = next(size for size in self._sizes if size > max(slots))
        inputs = [[0] * size, [self._idle_position] * size]
        for slot, token, position in zip(slots, tokens, positions, strict=True):
            inputs[0][slot], inputs[1][slot] = token, position
        rows = torch.tensor(slots, device=self._inputs.device)
        self._inputs[:, :size, 0] = torch.tensor(inputs)
        if size not in self._graphs:
            return self._run(size)[rows]
        graph, logits = self._graphs[size]
        graph.replay()
        return logits[rows]

    def _run(self, size: int) -> Tensor:
        return self._step(self._inputs[0, :size], self._inputs[1, :size])

    def _capture(self) -> None:
        pool = torch.cuda.graph_pool_handle()
        for size in reversed(self._sizes):  # the largest first, so the others fit in its memory
            self._run(size)  # lazy initialisation must not be captured
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
                logits = self._run(size)
            self._graphs[size] = graph, logits
