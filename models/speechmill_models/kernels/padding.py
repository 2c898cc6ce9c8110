"""Tensors as the compiled loops take them: contiguous arrays of whole vectors."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor
from torch.nn import functional

from speechmill_models.kernels.compiled.common import Floats
from speechmill_models.kernels.compiled.vectors import LANES

_LINE_BYTES = 64


def round_up(count: int, step: int = LANES) -> int:
    return -(-count // step) * step


def padded(x: Tensor) -> Floats:
    """Zeros fill the last dimension. Few published sizes need any."""
    spare = -x.shape[-1] % LANES
    return (functional.pad(x, (0, spare)) if spare else x).contiguous().numpy()


def trimmed(array: Floats, width: int) -> Tensor:
    return torch.from_numpy(array if array.shape[-1] == width else array[..., :width].copy())


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % _LINE_BYTES :][:size].view(dtype).reshape(shape)
