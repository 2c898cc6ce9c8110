"""Record steps as CUDA graphs, each of which launches hundreds of kernels in one call."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

logger = logging.getLogger(__name__)

Key = TypeVar("Key")
Step = Callable[[], Tensor]  # its inputs are tensors that never move


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def capture(steps: Mapping[Key, Step], device: torch.device) -> dict[Key, Step]:
    """A replay of every step, or of none. The next replay overwrites the last one's output.

    The largest step must come first, so that the others fit in its memory.
    """
    replays: dict[Key, Step] = {}
    try:
        # A capture that fails would leave its own stream as the current one.
        with torch.cuda.device(device), torch.cuda.stream(torch.cuda.current_stream(device)):
            pool, outputs = torch.cuda.graph_pool_handle(), None
            for key, step in steps.items():
                first = step()  # lazy initialisation must not be captured
                outputs = first if outputs is None else outputs
                graph, output = torch.cuda.CUDAGraph(), outputs[: len(first)]
                with torch.cuda.graph(graph, pool=pool, capture_error_mode="thread_local"):
                    output.copy_(step())
                replays[key] = partial(_replay, graph, output)
    except RuntimeError as error:
        logger.warning("CUDA graphs could not be captured; decoding eagerly: %s", error)
        return {}
    return replays


def _replay(graph: torch.cuda.CUDAGraph, output: Tensor) -> Tensor:
    graph.replay()
    return output
