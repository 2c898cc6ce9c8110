"""Requests through the engine, on the kernels that a GPU uses."""

import gc
import time
from pathlib import Path

import torch

from harness.engines import engine_with
from speechmill_models.checkpoints import sources
from speechmill_models.engine.request import Runner
from speechmill_models.families.table import family_of
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.recognition import RecognitionRequest, RecognitionResult


def run_engine(
    model: Path | str,
    device: torch.device,
    dtype: torch.dtype,
    requests: list[RecognitionRequest],
    num_warm: int = 0,
) -> tuple[list[RecognitionResult], float]:
    """The results, and the seconds that they took after the first `num_warm` had been run once."""

    def load() -> Runner:
        family = family_of(sources.find(str(model)))
        runner = family.load(DenseKernels(device, dtype), 8 if device.type == "cpu" else None)
        if device.type == "cuda" and not runner.stepper.fixed.num_graphs:
            raise RuntimeError("no CUDA graph was captured")
        return runner

    gc.collect()  # the number of slots goes by the memory that the last run has left
    torch.cuda.empty_cache()
    with engine_with(load) as queue:
        for some in (requests[:num_warm], requests):
            started = time.perf_counter()
            results = [future.result() for future in [queue.submit(each) for each in some]]
        return results, time.perf_counter() - started
