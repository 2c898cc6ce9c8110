"""Send a step's small inputs to the device."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def upload(values: Sequence[Any] | NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """A copy from ordinary memory would first wait for all the work that CUDA has queued."""
    host = torch.as_tensor(values)
    if device.type == "cuda":
        return host.pin_memory().to(device, non_blocking=True)
    return host.to(device)
