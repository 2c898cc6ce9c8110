"""Run requests through a real engine."""

import torch

from harness.engines import engine_with
from speechmill_models.families.table import family_of
from speechmill_models.kernels.choice import choose_kernels
from speechmill_models.kernels.dense import DenseKernels


def open_engine(checkpoint, kind, num_slots=4):
    """`fixed` is the path of a GPU, run on the CPU: padded prefills and fixed-shape steps."""

    def load():
        if kind != "fixed":
            return family_of(checkpoint).load(choose_kernels("cpu", kind), num_slots)
        kernels = DenseKernels(torch.device("cpu"), torch.float32)
        runner = family_of(checkpoint).load(kernels, num_slots)
        runner.prefill_size = 3
        return runner

    return engine_with(load)


def run(engine, requests):
    return [future.result() for future in [engine.submit(request) for request in requests]]
