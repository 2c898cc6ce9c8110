"""Read a checkpoint's tensors by name, checking every shape."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor

from speechmill_models.checkpoint import Checkpoint
from speechmill_models.errors import ModelError


class Weights:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._model = checkpoint.name
        self._unread: dict[str, Path] = {}
        for file in checkpoint.weight_files():
            try:
                with safe_open(file, "pt") as tensors:
                    self._unread.update(dict.fromkeys(tensors.keys(), file))
            except (OSError, SafetensorError) as error:
                raise ModelError(
                    f"model {self._model}: cannot read {file.name}: {error}"
                ) from error

    def __contains__(self, name: str) -> bool:
        return name in self._unread

    def take(self, name: str, *shape: int) -> Tensor:
        if name not in self._unread:
            raise ModelError(f"model {self._model} lacks the tensor {name}")
        # The file is mapped anew for each tensor: one long-lived map would keep the whole
        # checkpoint resident beside its converted copy.
        with safe_open(self._unread.pop(name), "pt") as tensors:
            tensor: Tensor = tensors.get_tensor(name).clone()
        if tensor.shape != shape:
            raise ModelError(
                f"model {self._model}: tensor {name} has shape {tuple(tensor.shape)}, "
                f"but config.json implies {shape}"
            )
        return tensor

    def check_all_taken(self) -> None:
        if self._unread:
            raise ModelError(
                f"model {self._model} holds {len(self._unread)} tensors that config.json "
                f"does not account for, such as {min(self._unread)}"
            )
