"""`speechmill models pull` and `speechmill models check`."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Any

from speechmill import locations
from speechmill.errors import JobError, UsageError
from speechmill.places.base import CHUNK_BYTES
from speechmill.places.places import Places
from speechmill.settings import Settings, model_name
from speechmill.transcript.options import SpeechOptions
from speechmill_cli.exits import FAILED, RunError
from speechmill_cli.run.arguments import place
from speechmill_cli.terminal.text import count, note, say
from speechmill_models.checkpoints.checkpoint import CONFIG, Checkpoint
from speechmill_models.engine.loop import Engine
from speechmill_models.errors import ModelError, RequestError
from speechmill_models.families.campplus import files as campplus
from speechmill_models.families.kokoro import files as kokoro
from speechmill_models.families.table import title_of
from speechmill_models.synthesis import SynthesisRequest
from speechmill_worker.catalog.auto import MARKER, MEMBERS, folder_of, member_name
from speechmill_worker.catalog.catalog import Catalog
from speechmill_worker.catalog.speaker_model import SPEAKERS


def pull(settings: Settings, name: str, to: str | None) -> None:
    target = to and place(to, "--to")
    catalog = Catalog(settings, note)
    if _is_speaker_model(name):
        file = _speaker_model(settings, name)
        files, folder = {campplus.FILE: file}, file.parent
    elif catalog.auto_models(name := model_name(name)):
        _pull_auto(settings, name, target)
        return
    elif catalog.is_piper(name):
        voice = catalog.piper_voice(name)
        files, folder = (
            {path.name: path for path in (voice.model, voice.config)},
            voice.model.parent,
        )
    elif catalog.is_kokoro(name):
        checkpoint = catalog.kokoro(name)
        for each in kokoro.voice_names(checkpoint):  # a download may have been interrupted
            kokoro.find_voice(checkpoint, each)
        files, folder = kokoro.all_files(checkpoint), checkpoint.folder
    else:
        checkpoint = catalog.checkpoint(name, with_tokenizer=False).complete()
        checkpoint.tensor_files()  # a file that is cut short should be found on this side
        # Without its config a half-made copy is not taken for a model, so that goes last.
        files = dict(sorted(checkpoint.files().items(), key=lambda pair: pair[0] == CONFIG))
        name, folder = checkpoint.name, checkpoint.folder
    if target:
        try:
            uris = {locations.join(target, there): file for there, file in files.items()}
            _copy(Places(settings.max_upload_bytes), uris)
        except JobError as error:
            raise RunError(error.message) from error
    size = sum(file.stat().st_size for file in files.values()) / 1e6
    where = locations.display(target) if target else folder
    say(f"{name} is in {where}: {count(len(files), 'file')}, {size:,.0f} MB.")


def _pull_auto(settings: Settings, name: str, target: str | None) -> None:
    for member in MEMBERS:  # all that auto may need on any device
        to = target and locations.display(locations.join(target, folder_of(member)))
        pull(settings, member_name(member, name), to)
    try:
        pull(settings, SPEAKERS, target and locations.display(locations.join(target, SPEAKERS)))
    except ModelError as error:  # it has another hub, and most runs do not need it
        note(f"Left out: {error}")
    if target:  # last, so that a half-made copy is not taken for a whole one
        listed = json.dumps({"models": MEMBERS}, indent=2).encode()
        try:
            places = Places(settings.max_upload_bytes)
            places.write_bytes(locations.join(target, MARKER), "pull", [listed])
        except JobError as error:
            raise RunError(error.message) from error
        say(f"To use them, give --model {locations.display(target)}")


def _is_speaker_model(name: str) -> bool:
    folder = Path(name).expanduser()
    return name == SPEAKERS or campplus.is_name(name) or (folder / campplus.FILE).is_file()


def _speaker_model(settings: Settings, name: str) -> Path:
    named = settings if name == SPEAKERS else settings.model_copy(update={"speaker_model": name})
    return Catalog(named, note).speaker_model()


def _copy(places: Places, files: dict[str, Path]) -> None:
    """Nothing is overwritten: it may be somebody's fine-tune."""
    present = list(filter(places.exists, files))
    for uri in reversed(present):
        with places.open(uri) as theirs, files[uri].open("rb") as ours:
            if _hash(theirs.file) != _hash(ours):
                shown = locations.display(uri)
                raise UsageError(f"--to: another {shown} is there; choose an empty place")
    for uri, file in files.items():
        if uri not in present:
            note(f"Copying {file.name}")
            places.write_bytes(uri, "pull", _chunks(places, file))


def _chunks(places: Places, file: Path) -> Iterator[bytes]:
    """Raises at its end, and so before the copy is committed, if the file changed meanwhile."""
    with places.open(file.as_uri()) as source:
        yield from iter(partial(source.file.read, CHUNK_BYTES), b"")


def _hash(file: Any) -> bytes:
    return hashlib.file_digest(file, "sha256").digest()


def check(settings: Settings, name: str) -> int:
    catalog = Catalog(settings, note)
    if _is_speaker_model(name):
        try:
            _speaker_model(settings, name)
        except ModelError as error:
            say(f"Not usable: {error}")
            return FAILED
        say(f"{name} is complete: {campplus.TITLE}.")
        return 0
    if auto := catalog.auto_models(name := model_name(name)):
        return max(check(settings, member) for member in dict.fromkeys(astuple(auto)))
    if not (locations.has_scheme(name) or Path(name).expanduser().exists() or catalog.has(name)):
        raise UsageError(f"{name} is not a folder, nor a model that was pulled here")
    try:
        if (is_piper := catalog.is_piper(name)) or catalog.is_kokoro(name):
            _try_voice(catalog, name)
            say(f"{name} is complete: {'Piper' if is_piper else 'Kokoro'}.")
            return 0
        checkpoint = catalog.checkpoint(name, with_tokenizer=True)
        for missing in checkpoint.missing_files():
            say(f"Missing: {missing}")
        checkpoint.tensor_files()
        say(f"{checkpoint.name} is complete: {_verify(checkpoint.complete())}.")
    except (ModelError, RequestError) as error:
        say(f"Not usable: {error}")
        return FAILED
    return 0


def _try_voice(catalog: Catalog, name: str) -> None:
    """An ONNX file shows its faults only when it is run."""
    synthesizer = catalog.synthesizer(name)
    voice = synthesizer.choose_voice(SpeechOptions(), Places(0), "auto").voice
    request = SynthesisRequest(voice, voice.script("1").text, voice.sampling)
    synthesizer.load(Engine(), catalog.settings).engine.submit(request).result()


def _verify(checkpoint: Checkpoint) -> str:
    import torch

    from speechmill_models.families.qwen3_asr.aligner import TITLE, Aligner
    from speechmill_models.families.qwen3_asr.aligning import Aligning
    from speechmill_models.families.qwen_chat.prompt_format import ChatFormat
    from speechmill_models.families.table import family_of, speaks, speech_family_of
    from speechmill_models.kernels.dense import DenseKernels

    kernels = DenseKernels(torch.device("meta"), torch.float32)
    if (title := title_of(checkpoint)) == TITLE:
        Aligning(Aligner(checkpoint), kernels)
        return title
    if speaks(checkpoint):
        speech_family_of(checkpoint).load(kernels, 1)
        return title
    (family := family_of(checkpoint)).load(kernels, 1)
    return (
        f"{title}, whose tensors are checked only on loading"
        if isinstance(family, ChatFormat)
        else title
    )
