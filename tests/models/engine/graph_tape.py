"""CUDA graphs, acted out on the CPU: a capture notes each operation and its tensors."""

from contextlib import contextmanager, nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from speechmill_models.engine import graphs

_ASKING_THE_HOST = ("aten.item", "aten._local_scalar_dense", "aten.nonzero", "aten.lift_fresh")


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        output = operation(*args, **kwargs or {})
        self.calls.append((operation, args, kwargs or {}, output))
        return output

    def replay(self):
        """No Python of the step runs, so a value that it had baked in would show."""
        for operation, args, kwargs, output in self.calls:
            again = operation(*args, **kwargs)
            for kept, new in zip(tree_leaves(output), tree_leaves(again), strict=True):
                if kept.data_ptr() != new.data_ptr():
                    kept.copy_(new)


@contextmanager
def _capturing(tape, **_):
    with tape:
        yield
    for operation, *_ in tape.calls:
        if str(operation).startswith(_ASKING_THE_HOST):
            raise RuntimeError(f"{operation} is not permitted when stream is capturing")


def use_tapes(monkeypatch):
    monkeypatch.setattr(graphs, "has_graphs", lambda device: True)
    for name in ("device", "stream", "current_stream", "graph_pool_handle"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: nullcontext())
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Tape)
    monkeypatch.setattr(torch.cuda, "graph", _capturing)
