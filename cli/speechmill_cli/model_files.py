"""`speechmill models pull` and `speechmill models check`."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from speechmill import locations
from speechmill.errors import JobError, UsageError
from speechmill.places.base import CHUNK_BYTES
from speechmill.places.places import Places
from speechmill.settings import Settings
from speechmill_cli.arguments import place
from speechmill_cli.exits import FAILED, RunError
from speechmill_cli.terminal import count, note, say
from speechmill_models.checkpoint import CONFIG, Checkpoint
from speechmill_models.errors import ModelError
from speechmill_models.families import title_of
from speechmill_worker.models.shelf import Shelf


def pull(settings: Settings, name: str, to: str | None) -> None:
    target = to and place(to, "--to")
    checkpoint = Shelf(settings, note).checkpoint(name, with_tokenizer=False).complete()
    checkpoint.tensor_files()  # a file that is cut short should be found on this side
    # Without its config a half-made copy is not taken for a model, so that goes last.
    files = sorted(checkpoint.files(), key=lambda file: file.name == CONFIG)
    if target:
        try:
            _copy(Places(settings.max_upload_bytes), files, target)
        except JobError as error:
            raise RunError(error.message) from error
    size = sum(file.stat().st_size for file in files) / 1e6
    where = locations.display(target) if target else checkpoint.folder
    say(f"{checkpoint.name} is in {where}: {count(len(files), 'file')}, {size:,.0f} MB.")


def _copy(places: Places, files: list[Path], target: str) -> None:
    """Nothing is overwritten: it may be somebody's fine-tune."""
    uris = {file: locations.join(target, file.name) for file in files}
    present = [file for file in files if places.exists(uris[file])]
    for file in reversed(present):
        with places.open(uris[file]) as theirs, file.open("rb") as ours:
            if _hash(theirs.file) != _hash(ours):
                shown = locations.display(uris[file])
                raise UsageError(f"--to: another {shown} is there; choose an empty place")
    for file in files:
        if file in present:
            continue
        note(f"Copying {file.name}")
        places.write_bytes(uris[file], "pull", _chunks(places, file))


def _chunks(places: Places, file: Path) -> Iterator[bytes]:
    """Raises at its end, and so before the copy is committed, if the file changed meanwhile."""
    with places.open(file.as_uri()) as source:
        yield from iter(partial(source.file.read, CHUNK_BYTES), b"")


def _hash(file: Any) -> bytes:
    return hashlib.file_digest(file, "sha256").digest()


def check(settings: Settings, name: str) -> int:
    shelf = Shelf(settings, note)
    if not locations.has_scheme(name) and not shelf.checkpoint_if_here(name):
        raise UsageError(f"{name} is not a folder, nor a model that was pulled here")
    try:
        checkpoint = shelf.checkpoint(name, with_tokenizer=True)
        for missing in checkpoint.missing_files():
            say(f"Missing: {missing}")
        checkpoint.tensor_files()
        say(f"{checkpoint.name} is complete: {_verify(checkpoint.complete())}.")
    except ModelError as error:
        say(f"Not usable: {error}")
        return FAILED
    return 0


def _verify(checkpoint: Checkpoint) -> str:
    import torch

    from speechmill_models.families import family_of
    from speechmill_models.kernels.dense import DenseKernels
    from speechmill_models.qwen3_asr.aligner import TITLE, Aligner
    from speechmill_models.qwen3_asr.aligning import Aligning
    from speechmill_models.qwen_chat.family import ChatDialect

    kernels = DenseKernels(torch.device("meta"), torch.float32)
    if (title := title_of(checkpoint)) == TITLE:
        Aligning(Aligner(checkpoint), kernels)
        return title
    (family := family_of(checkpoint)).load(kernels, 1)
    return (
        f"{title}, whose tensors are checked only on loading"
        if isinstance(family, ChatDialect)
        else title
    )
