"""What can be said about devices without the seconds that it takes to import torch."""

import ctypes
import logging
import re
from functools import cache

from speechmill_models.errors import ModelError

logger = logging.getLogger(__name__)

PRECISIONS = ("auto", "int8", "float16", "bfloat16", "float32")
_MIN_GPU_BYTES = 3 << 30


def check_names(device: str, precision: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,2})?", device):
        raise ModelError(f"unknown device {device!r}: use auto, cpu, cuda, cuda:N or mps")
    if precision not in PRECISIONS:
        raise ModelError(f"unknown precision {precision!r}: use {', '.join(PRECISIONS)}")


def gpu_bytes(device: str) -> int:
    """The free memory of the GPU that this name means, before any model took some. 0 if none."""
    if device == "auto":
        return _usable_bytes()
    return _free_bytes(device) if device.startswith("cuda") else 0


@cache
def _usable_bytes() -> int:
    """torch calls a card available even if it has no kernels for it."""
    if not (free := _free_bytes("cuda")):
        return 0
    import torch

    major, minor = torch.cuda.get_device_capability()
    built = [int(n) for name in torch.cuda.get_arch_list() for n in re.findall(r"_(\d+)", name)]
    if built and 10 * major + minor < min(built):
        reason = f"this build of torch has no kernels for its architecture, sm_{major}{minor}"
    elif free < _MIN_GPU_BYTES:
        reason = f"only {free / 2**30:.1f} GiB of its memory is free"
    else:
        return free
    logger.warning("Using the CPU, and not the GPU: %s. --device cuda overrides this.", reason)
    return 0


@cache
def _free_bytes(device: str) -> int:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:  # no driver, so no need to ask
        return 0
    import torch

    try:
        return int(torch.cuda.mem_get_info(device)[0]) if torch.cuda.is_available() else 0
    except RuntimeError as error:
        logger.warning("The GPU cannot be used: %s", error)
        return 0
