"""Keep a network that was packed into int8 on disk, and map it on later runs.

Packing reads and converts every weight. Mapping takes no time, loads only the weights that are
used, and lets the processes of a machine share them.
"""

import hashlib
import io
import logging
import mmap
import os
import pickle
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar, cast

import torch
from platformdirs import user_cache_path
from torch import Tensor

from speechmill_models.checkpoints.checkpoint import Checkpoint
from speechmill_models.checkpoints.weights import Weights
from speechmill_models.kernels.interface import Kernels

logger = logging.getLogger(__name__)

_MIN_BYTES = 100 << 20  # of a checkpoint. A smaller one is packed in no time
_MAX_FILES = 6
_ALIGNMENT = 64
_TRAILER = struct.Struct("<Q")  # where the index starts

NetworkT = TypeVar("NetworkT")


def load_network(
    checkpoint: Checkpoint, kernels: Kernels, build: Callable[[Weights], NetworkT]
) -> NetworkT:
    """`build` must take every tensor, and depend on nothing but the checkpoint and the kernels."""
    size = sum(file.stat().st_size for file in checkpoint.weight_files() if file.is_file())
    file = _place(checkpoint, kernels.packing) if kernels.packing and size >= _MIN_BYTES else None
    if file and (mapped := _map(file, kernels)):
        return cast(NetworkT, mapped)
    weights = Weights(checkpoint, kernels.device)
    network = build(weights)
    weights.check_all_taken()
    if file is None:
        return network
    try:
        _save(file, network, kernels)
    except OSError as error:
        logger.warning("The packed weights could not be kept for the next start: %s", error)
    return cast(NetworkT, _map(file, kernels) or network)


def _place(checkpoint: Checkpoint, packing: str) -> Path:
    facts = str(checkpoint.folder), checkpoint.revision, packing, _code_digest()
    name = hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
    return user_cache_path("speechmill") / "packed" / name


@cache
def _code_digest() -> str:
    """The file holds this package's objects, so any other code packs anew."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest() + version("numpy")


def _save(file: Path, network: object, kernels: Kernels) -> None:
    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return "kernels" if value is kernels else None

        def reducer_override(self, value: object) -> Any:
            if isinstance(value, Tensor):
                return torch.from_numpy, (value.contiguous().numpy(),)
            return NotImplemented

    arrays: list[pickle.PickleBuffer] = []
    Pickler(objects := io.BytesIO(), 5, buffer_callback=arrays.append).dump(network)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    by_last_use = sorted(file.parent.iterdir(), key=lambda other: -other.stat().st_mtime)
    for other in by_last_use[_MAX_FILES - 1 :]:
        other.unlink(missing_ok=True)
    draft, spans = file.with_suffix(f".{os.getpid()}"), []
    try:
        with draft.open("wb") as out:
            for array in arrays:
                out.write(bytes(-out.tell() % _ALIGNMENT))
                spans.append((out.tell(), out.write(array.raw())))
            out.write(pickle.dumps((objects.getvalue(), spans)) + _TRAILER.pack(out.tell()))
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _map(file: Path, kernels: Kernels) -> object:
    """None if it is not there, or not whole."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, _name: object) -> Kernels:
            return kernels

    with suppress(OSError):  # a read-only cache still serves
        os.utime(file)
    with suppress(Exception), file.open("rb") as opened:  # pickle raises many kinds
        data = memoryview(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_COPY))
        [start] = _TRAILER.unpack(data[-_TRAILER.size :])
        objects, spans = pickle.loads(data[start:])
        arrays = [data[offset : offset + size] for offset, size in spans]
        return Unpickler(io.BytesIO(objects), buffers=arrays).load()
    return None
