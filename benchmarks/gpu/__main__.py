"""Check the CUDA path against float32, then time the engine, the feeders and the whole command.

    python -m benchmarks.gpu [check] [engine] [files] [--model MODEL]

It needs no network: the weights are random, at the published sizes. `--model` also checks a real
checkpoint. `--device cpu` rehearses it all at a small size. kit.sh brings the packages that an
image with torch lacks.
"""

import argparse
import tempfile
from pathlib import Path

import torch

from benchmarks.gpu import checking, timing

_STEPS = "check", "engine", "files"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("steps", nargs="*", metavar="STEP", help="all three by default")
    parser.add_argument("--model", help="a folder or a hub name")
    parser.add_argument("--device", default="cuda")
    given = parser.parse_args()
    if not set(steps := given.steps or _STEPS) <= set(_STEPS):
        parser.error(f"the steps are {', '.join(_STEPS)}")
    device = torch.device(given.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "A rehearsal on the CPU"
    print(f"{name}, torch {torch.__version__}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        if "check" in steps:
            checking.check_all(Path(scratch) / "check", given.model, device)
        if "engine" in steps:
            timing.time_engines(Path(scratch), device)
        if "files" in steps:
            timing.time_files(Path(scratch), device)


if __name__ == "__main__":
    main()
