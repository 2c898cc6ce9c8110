"""What can be said about devices without the seconds that it takes to import torch."""

import ctypes
import re

from speechmill_models.errors import ModelError

PRECISIONS = ("auto", "int8", "float16", "bfloat16", "float32")


def check_names(device: str, precision: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,2})?", device):
        raise ModelError(f"unknown device {device!r}: use auto, cpu, cuda, cuda:N or mps")
    if precision not in PRECISIONS:
        raise ModelError(f"unknown precision {precision!r}: use {', '.join(PRECISIONS)}")


def has_cuda() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:  # no driver, so no need to ask
        return False
    import torch

    return torch.cuda.is_available()
