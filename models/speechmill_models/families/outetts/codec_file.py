"""Read the tensors of WavTokenizer's decoder_model.pt by name, checking every shape."""

from pathlib import Path

import torch
from torch import Tensor

from speechmill_models.errors import ModelError

_SOURCE = "OuteAI/wavtokenizer-large-75token-interface"


class CodecFile:
    def __init__(self, path: Path, device: torch.device) -> None:
        self._path, self._device = path, device
        if not path.is_file():
            raise ModelError(f"the codec is missing: {path} should be that file of {_SOURCE}")
        try:
            place = "meta" if device.type == "meta" else "cpu"
            content = torch.load(path, map_location=place, weights_only=True)
        except Exception as error:  # each kind of damage raises another
            # torch's message is left out, as it advises running the code in the file.
            raise ModelError(
                f"codec {path} cannot be read: it is cut short, was not fetched by git-lfs, "
                f"or holds more than tensors ({type(error).__name__})"
            ) from error
        tensors = content.get("model_state_dict") if isinstance(content, dict) else None
        if not isinstance(tensors, dict):
            raise ModelError(f"codec {path} has no model_state_dict, as the one of {_SOURCE} has")
        self._unread: dict[str, Tensor] = tensors

    def size(self, name: str, dimension: int) -> int:
        return self._find(name).shape[dimension]

    def take(self, name: str, *shape: int) -> Tensor:
        if (found := tuple(self._find(name).shape)) != shape:
            raise ModelError(f"codec {self._path}: tensor {name} has shape {found}, not {shape}")
        return self._unread.pop(name).to(self._device, torch.float32)

    def affine(self, name: str, *shape: int) -> tuple[Tensor, Tensor]:
        return self.take(f"{name}.weight", *shape), self.take(f"{name}.bias", shape[0])

    def check_all_taken(self) -> None:
        if self._unread:
            raise ModelError(
                f"codec {self._path} holds {len(self._unread)} tensors that are no part of "
                f"WavTokenizer's decoder, such as {min(self._unread)}"
            )

    def _find(self, name: str) -> Tensor:
        if not isinstance(tensor := self._unread.get(name), Tensor):
            raise ModelError(f"codec {self._path} lacks the tensor {name}")
        if not (tensor.is_floating_point() and tensor.ndim):
            raise ModelError(f"codec {self._path}: tensor {name} is no array of floating point")
        return tensor
