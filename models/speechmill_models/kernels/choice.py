"""Choose the device, the precision and the number of slots."""

import torch

from speechmill_models.errors import ModelError
from speechmill_models.hardware import check_names, gpu_bytes
from speechmill_models.kernels.dense import DenseKernels
from speechmill_models.kernels.interface import Kernels

_FLOATS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
_HOST_CACHE_BYTES = 672 << 20


def _choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if gpu_bytes(name) else "mps" if torch.mps.is_available() else "cpu"
    device = torch.device(name)
    count = torch.get_device_module(device).device_count()
    if (device.index or 0) >= count:
        raise ModelError(f"device {name} is not available: torch sees {count} of that kind")
    return device


def choose_kernels(
    device_name: str = "auto",
    precision: str = "auto",
    half: str = "float16",
    before_ampere: str | None = None,
) -> Kernels:
    check_names(device_name, precision)
    device = _choose_device(device_name)
    torch.backends.cuda.enable_cudnn_sdp(False)  # which would build a new plan for each length
    if before_ampere and device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8:
        half = before_ampere
    if precision == "auto":
        precision = half if device.type != "cpu" else "int8" if has_int8() else "float32"
    if precision == "int8" and not (device.type == "cpu" and has_int8()):
        raise ModelError("precision int8 needs the cpu device, on an x86-64 processor with AVX2")
    if device.type == "cpu" and precision in ("int8", "float32"):
        from speechmill_models.kernels import cpu  # only the CPU needs Numba

        return cpu.Int8Kernels() if precision == "int8" else cpu.Float32Kernels()
    return DenseKernels(device, _FLOATS[precision])


def choose_num_slots(kernels: Kernels, values_per_slot: int, usual_share: float = 1) -> int:
    """As many slots as still add speed, in the memory that the weights have left.

    The CPU's cache gives no memory to the rest of a slot that a request fills only a share of.
    """
    share = 1 if kernels.fixed_steps else usual_share
    slot_bytes = share * values_per_slot * kernels.cache_bytes_per_value
    if kernels.device.type == "cuda":
        free_bytes, _ = torch.cuda.mem_get_info(kernels.device)
        return max(1, min(128, int(free_bytes / 2 / slot_bytes)))
    return max(4, min(32, int(_HOST_CACHE_BYTES / slot_bytes)))


def choose_prefill_size(kernels: Kernels, num_slots: int) -> int:
    """One window fills a CPU's matrix units, so batching there would only add padding."""
    return max(1, num_slots // 8) if kernels.device.type == "cuda" else 1


def has_int8() -> bool:
    from speechmill_models.kernels.compiled.tiles import IS_SUPPORTED

    return IS_SUPPORTED
