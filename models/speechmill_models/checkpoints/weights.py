"""Read a checkpoint's tensors by name, checking every shape."""

from collections.abc import Mapping

import torch
from safetensors import safe_open
from torch import Tensor

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.errors import ModelError


class Weights:
    """For the meta device, only the files' headers are read."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self._model = checkpoint.name
        self._is_meta = device.type == "meta"
        self._prefixes: Mapping[str, str] = {}
        self._unread = checkpoint.tensor_files()

    def rename(self, prefixes: Mapping[str, str]) -> None:
        """From now on, a name with one of these prefixes is looked for under the first's value."""
        self._prefixes = prefixes

    def __contains__(self, name: str) -> bool:
        return self._stored(name) in self._unread

    def take(self, name: str, *shape: int) -> Tensor:
        if (name := self._stored(name)) not in self._unread:
            raise ModelError(f"model {self._model} lacks the tensor {name}")
        # The file is mapped anew for each tensor: one long-lived map would keep the whole
        # checkpoint resident beside its converted copy.
        with safe_open(self._unread.pop(name), "pt") as tensors:
            header = tensors.get_slice(name)
            if (found := tuple(header.get_shape())) != shape:
                raise ModelError(
                    f"model {self._model}: tensor {name} has shape {found}, "
                    f"but config.json implies {shape}"
                )
            if header.get_dtype() not in ("BF16", "F16", "F32", "F64"):
                raise ModelError(
                    f"model {self._model}: tensor {name} is {header.get_dtype()}; "
                    "quantised checkpoints cannot be read"
                )
            if self._is_meta:
                return torch.empty(shape, device="meta")
            tensor: Tensor = tensors.get_tensor(name).clone()
        return tensor

    def skip(self, name: str) -> None:
        """Of a tensor that only training uses."""
        self._unread.pop(self._stored(name), None)

    def _stored(self, name: str) -> str:
        prefix = next(filter(name.startswith, self._prefixes), "")
        return self._prefixes.get(prefix, "") + name.removeprefix(prefix)

    def check_all_taken(self) -> None:
        if self._unread:
            raise ModelError(
                f"model {self._model} holds {len(self._unread)} tensors that config.json "
                f"does not account for, such as {min(self._unread)}"
            )
