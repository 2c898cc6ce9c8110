"""Find a checkpoint by its name: a folder, Hugging Face's name, or modelscope://name."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from speechmill_models.checkpoints.checkpoint import (
    CONFIG,
    MODEL_FILES,
    TOKENIZER_CONFIG,
    Checkpoint,
    advice_on_weights,
)
from speechmill_models.errors import ModelError

_MODELSCOPE = "modelscope://"

MissingFiles = Callable[[Checkpoint], list[str]]  # without which a cached copy is of no use


def find(name: str) -> Checkpoint:
    """Return the whole checkpoint, downloading it only if no complete copy is cached."""
    return (find_local(name) or download(name)).complete()


def find_local(
    name: str, find_missing: MissingFiles = Checkpoint.missing_files
) -> Checkpoint | None:
    """None if it must be downloaded. A folder is returned whatever it lacks. Uses no network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        return Checkpoint.in_folder(folder.resolve())
    found = _cached_from_modelscope(name) if name.startswith(_MODELSCOPE) else _cached(name)
    return found if found and not find_missing(found) else None


def download(name: str, patterns: list[str] = MODEL_FILES) -> Checkpoint:
    try:
        if name.startswith(_MODELSCOPE):
            return _from_modelscope(name, allow_patterns=patterns)
        from huggingface_hub import list_repo_files, snapshot_download

        repository, revision = _parts(name)
        snapshot = Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
        if patterns == MODEL_FILES and not any(snapshot.glob("*.safetensors*")):
            advice = ""
            with suppress(Exception):  # then its files are named as missing
                advice = advice_on_weights(list_repo_files(repository, revision=revision))
            if advice:
                raise ModelError(f"model {name} lacks model.safetensors{advice}")
    except ModelError:
        raise
    except Exception as error:  # the hubs' clients raise a different family for each cause
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"model {name!r} is not a folder here and could not be downloaded "
            f"(hub names look like openai/whisper-small): {reason}"
        ) from error
    return Checkpoint(name, snapshot, snapshot.name)


def cached_file(name: str, filename: str) -> Checkpoint | None:
    """The snapshot in Hugging Face's cache that has this file."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    repository, revision = _parts(name)
    try:
        path = try_to_load_from_cache(repository, filename, None, revision)
    except HFValidationError:
        raise ModelError(f"model {name!r} is neither a folder nor a hub name") from None
    if not isinstance(path, str):
        return None
    snapshot = Path(path).parents[filename.count("/")]
    return Checkpoint(name, snapshot, snapshot.name)


def _parts(name: str) -> tuple[str, str | None]:
    repository, _, revision = name.removeprefix(_MODELSCOPE).partition("@")
    return repository, revision or None


def _cached(name: str) -> Checkpoint | None:
    return cached_file(name, CONFIG) or cached_file(name, TOKENIZER_CONFIG)


def _cached_from_modelscope(name: str) -> Checkpoint | None:
    try:
        return _from_modelscope(name, local_files_only=True)
    except ModelError:
        raise
    except Exception:  # it has no error of its own for a model that is not cached
        return None


def _from_modelscope(name: str, **how: Any) -> Checkpoint:
    try:
        from modelscope_hub.compat import snapshot_download
    except ImportError:
        raise ModelError(
            f"{name} needs an extra: run pip install '.[modelscope]' in speechmill's checkout"
        ) from None
    repository, revision = _parts(name)
    folder = Path(snapshot_download(repository, revision=revision, **how))
    return replace(Checkpoint.in_folder(folder), name=name)
