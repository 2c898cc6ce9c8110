import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_gpu_benchmark_runs_to_its_end_on_the_cpu():
    command = [sys.executable, "-m", "benchmarks.gpu", "--device", "cpu"]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert "Parakeet in torch.float32: 21 of 21 have the CPU's tokens" in printed
    assert "Qwen3-ASR in torch.float32: 18 of 18" in printed
    assert printed.count("generate") == 4
    assert "From files to outputs" in printed
