"""What a GPU asks of a decode step, checked on the CPU."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import torch

from harness.data import MINIATURE
from harness.media import RATE
from speechmill_models.checkpoints.sources import find
from speechmill_models.engine.fixed_step import FixedStep
from speechmill_models.engine.request import Sampling
from speechmill_models.families.table import family_of
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.recognition import RecognitionRequest
from tests.models.engine.graph_tape import Tape, use_tapes
from tests.models.engines import open_engine, run

CPU = torch.device("cpu")


@pytest.fixture(params=["tiny", "small_parakeet", "qwen"])
def checkpoint(request):
    is_qwen = request.param == "qwen"
    return find(str(MINIATURE)) if is_qwen else request.getfixturevalue(request.param)


def test_replayed_steps_give_the_tokens_of_eager_ones(checkpoint, lighthouse, monkeypatch):
    requests = [
        RecognitionRequest(np.resize(lighthouse, seconds * RATE), max_tokens=count)
        for seconds, count in ((28, 6), (2, 20), (20, 12), (5, 3), (9, 8))
    ]
    with open_engine(checkpoint, "float32") as engine:
        eager = run(engine, requests)
    use_tapes(monkeypatch)
    with open_engine(checkpoint, "fixed") as engine:
        assert engine._runner.stepper.fixed.num_graphs >= 3
        replayed = run(engine, requests)
    for result, expected in zip(replayed, eager, strict=True):
        assert result.tokens == expected.tokens
        assert result.mean_logprob == pytest.approx(expected.mean_logprob, abs=1e-4)


def test_a_step_is_as_small_as_its_slots_and_positions_allow():
    def shape(tokens, positions, reach):
        return torch.tensor([[len(tokens), reach]] * len(tokens))

    step = FixedStep(shape, num_slots=20, capacity=2400, device=CPU)
    cases = {(0, 0): [1, 300], (2, 299): [4, 300], (8, 300): [16, 600], (16, 2398): [20, 2400]}
    for (slot, position), expected in cases.items():
        assert step([slot], [7], [position]).tolist() == [expected]


@pytest.mark.parametrize(
    ("can_capture", "said"), [(True, "not permitted when stream"), (False, "cannot be a CUDA")]
)
def test_a_step_that_cannot_be_captured_runs_eagerly_and_says_why(
    can_capture, said, monkeypatch, caplog
):
    def asks_the_host(tokens, positions, reach):
        return tokens + (positions.min().item() if len(tokens) == 1 else 0)  # the last to be tried

    use_tapes(monkeypatch)
    with caplog.at_level(logging.INFO):
        step = FixedStep(asks_the_host, 4, 100, CPU, can_capture=can_capture)
    assert said in caplog.text
    assert step.num_graphs == 0
    assert step([0], [7], [30]).tolist() == [[37]]


def test_more_rows_launch_no_more_operations(checkpoint, welcome):
    runner = family_of(checkpoint).load(DenseKernels(CPU, torch.float32), 8)
    request = RecognitionRequest(welcome, candidates=("de", "en"), sampling=Sampling(0.1, 0.9, 1))
    sequences = [runner.open(replace(request)) for _ in range(8)]
    for slot, sequence in enumerate(sequences):
        sequence.slot = slot
    runner.prefill(sequences)
    counts = []
    for some in (sequences[:2], sequences[2:]):
        with Tape() as tape:
            runner.decode(some)
        counts.append(len(tape.calls))
    assert counts[0] >= counts[1] > 0
