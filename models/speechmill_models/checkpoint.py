"""Find a checkpoint by hub name or folder. Imports no torch, so that planning a run stays quick."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speechmill_models.errors import ModelError

_WEIGHTS = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
_HUB_FILES = ["*.json", "merges.txt", _WEIGHTS, "model-*.safetensors"]


@dataclass(frozen=True)
class Checkpoint:
    name: str  # the hub name, or the folder's absolute path
    folder: Path
    revision: str  # changes whenever the files do

    def has(self, filename: str) -> bool:
        return (self.folder / filename).is_file()

    def read_json(self, filename: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / filename).read_bytes()))
        except (OSError, TypeError, ValueError) as error:
            raise ModelError(f"model {self.name}: cannot read {filename}: {error}") from error

    def weight_files(self) -> list[Path]:
        if self.has(_WEIGHTS) or not self.has(_SHARD_INDEX):
            return [self.folder / _WEIGHTS]
        shards = set(self.read_json(_SHARD_INDEX).get("weight_map", {}).values())
        return [self.folder / shard for shard in sorted(shards)]

    def missing_files(self) -> list[str]:
        needed = [self.folder / "config.json", *self.weight_files()]
        missing = [path.name for path in needed if not path.is_file()]
        if not self.has("tokenizer.json") and not (
            self.has("vocab.json") and self.has("merges.txt")
        ):
            missing.append("tokenizer.json")
        return missing


def find_local(name: str) -> Checkpoint | None:
    """Return the checkpoint if it is on this machine, or None if it must be downloaded."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        folder = folder.resolve()
        return _complete(Checkpoint(str(folder), folder, _fingerprint(folder)))

    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        config = try_to_load_from_cache(name, "config.json")
    except HFValidationError:
        raise ModelError(f"model {name!r} is neither a folder nor a hub name") from None
    if not isinstance(config, str):
        return None
    snapshot = Path(config).parent
    checkpoint = Checkpoint(name, snapshot, snapshot.name)
    return None if checkpoint.missing_files() else checkpoint


def find(name: str) -> Checkpoint:
    """Return the checkpoint, downloading it only if no complete copy is cached."""
    if checkpoint := find_local(name):
        return checkpoint

    from huggingface_hub import snapshot_download

    try:
        snapshot = Path(snapshot_download(name, allow_patterns=_HUB_FILES))
    except Exception as error:  # the hub's client raises a different family for each cause
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"model {name!r} is not a folder here and could not be downloaded "
            f"(hub names look like openai/whisper-small): {reason}"
        ) from error
    return _complete(Checkpoint(name, snapshot, snapshot.name))


def _complete(checkpoint: Checkpoint) -> Checkpoint:
    if missing := checkpoint.missing_files():
        raise ModelError(f"model {checkpoint.name} lacks {', '.join(missing)}")
    return checkpoint


def _fingerprint(folder: Path) -> str:
    files = sorted({path for pattern in _HUB_FILES for path in folder.glob(pattern)})
    facts = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:40]
