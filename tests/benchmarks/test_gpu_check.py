import subprocess
import sys
from pathlib import Path

import numpy as np

from harness.data import MINIATURE

ABSENT = "av", "speechmill", "speechmill_worker"


def test_the_gpus_scripts_need_only_torch_transformers_and_numpy(tmp_path, welcome):
    np.savez(tmp_path / "clips.npz", welcome)
    code = (
        f"import sys; sys.modules |= dict.fromkeys({ABSENT}); "
        "from benchmarks import gpu, qwen; gpu.main()"
    )
    command = [sys.executable, "-c", code, "check", MINIATURE, tmp_path / "clips.npz"]
    printed = subprocess.check_output(
        [*command, "--device", "cpu"], cwd=Path(__file__).parents[2], text=True
    )
    assert printed.count("of 10, as the CPU's float32: text 10, tokens 10") == 3
