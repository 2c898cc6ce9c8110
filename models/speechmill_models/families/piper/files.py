"""Find a Piper voice's two files. Imports neither piper nor ONNX Runtime."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from speechmill_models.errors import ModelError

DEFAULT = "en_US-ljspeech-medium"
_SUGGESTED = DEFAULT, "en_US-john-medium", "en_GB-cori-high"
_REPOSITORY = "rhasspy/piper-voices"
_NAME = re.compile(
    r"([a-z]{2,3})[-_]([a-z]{2})[-_](\w[\w-]*?)[-_](x[-_]low|low|medium|high)", re.IGNORECASE
)


@dataclass(frozen=True)
class VoiceFiles:
    name: str  # as the hub has it; a file by its absolute path
    model: Path
    config: Path
    revision: str  # changes whenever the files do


def is_voice_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def find_local(name: str) -> VoiceFiles | None:
    """None if it must be downloaded, or is no Piper voice at all. Uses no network."""
    path = Path(name).expanduser()
    if path.is_dir() and (models := sorted(path.glob("*.onnx"))):
        if len(models) > 1:
            names = ", ".join(model.name for model in models)
            raise ModelError(f"{name} holds several voices, so name one of its files: {names}")
        return _at(models[0])
    if path.is_dir() and (configs := sorted(path.glob("*.onnx.json"))):
        return _at(configs[0].with_suffix(""))
    if name.lower().endswith((".onnx", ".onnx.json")):
        return _at(path.with_suffix("") if path.suffix.lower() == ".json" else path)
    return _cached(name) if is_voice_name(name) else None


def download(name: str) -> VoiceFiles:
    from huggingface_hub import hf_hub_download

    if not (parts := _NAME.fullmatch(name)):
        raise ModelError(f"{name!r} is not the name of a Piper voice, such as {DEFAULT}")
    language, region, quality = parts[1].lower(), parts[2].upper(), _key(parts[4])
    locale, reasons = f"{language}_{region}", []
    for speaker in dict.fromkeys([_key(parts[3]), parts[3]]):  # a few have capitals
        stem = f"{language}/{locale}/{speaker}/{quality}/{locale}-{speaker}-{quality}"
        try:
            config = Path(hf_hub_download(_REPOSITORY, f"{stem}.onnx.json"))
            commit = config.parents[4].name
            model = Path(hf_hub_download(_REPOSITORY, f"{stem}.onnx", revision=commit))
        except Exception as error:  # the hub's client raises a different family for each cause
            reasons.append(str(error).strip().partition("\n")[0])
        else:
            return _files(model.stem, model, config)
    raise ModelError(
        f"voice {name!r} could not be downloaded "
        f"(the voices are listed at https://huggingface.co/{_REPOSITORY}): {reasons[0]}"
    )


def _key(name: str) -> str:
    return name.lower().replace("-", "_")


def known_names() -> list[str]:
    """The voices that are on this machine, and a few that are fetched when they are named."""
    return sorted({*_SUGGESTED, *(model.stem for model in _cached_models())})


def _cached_models() -> list[Path]:
    from huggingface_hub import constants

    # Every snapshot is searched, since each voice was fetched at the commit of its own day.
    repository = Path(constants.HF_HUB_CACHE) / f"models--{_REPOSITORY.replace('/', '--')}"
    models = repository.glob("snapshots/*/*/*/*/*/*.onnx")
    return [model for model in models if model.is_file() and _config_of(model).is_file()]


def _cached(name: str) -> VoiceFiles | None:
    if not (models := [model for model in _cached_models() if _key(model.stem) == _key(name)]):
        return None
    model = max(models, key=lambda path: path.lstat().st_mtime_ns)
    return _files(model.stem, model, _config_of(model))


def _config_of(model: Path) -> Path:
    return model.with_name(f"{model.name}.json")


def _at(model: Path) -> VoiceFiles:
    model = model.parent.resolve() / model.name  # the file itself may be a link to a blob
    if not model.is_file():
        raise ModelError(f"there is no voice file {model}")
    for config in (_config_of(model), model.with_suffix(".json")):
        if config.is_file():
            return _files(str(model), model, config)
    raise ModelError(f"voice {model} lacks {_config_of(model).name}, which belongs beside it")


def _files(name: str, model: Path, config: Path) -> VoiceFiles:
    try:
        facts = [(file.stat().st_size, file.stat().st_mtime_ns) for file in (model, config)]
    except OSError as error:
        raise ModelError(f"voice {name} cannot be read: {error}") from error
    return VoiceFiles(name, model, config, hashlib.sha256(repr(facts).encode()).hexdigest()[:40])
