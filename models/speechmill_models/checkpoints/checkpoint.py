"""A model's files in a folder on this machine. Imports no torch, so that planning stays quick."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from speechmill_models.errors import ModelError

CONFIG, TOKENIZER_CONFIG = "config.json", "tokenizer_config.json"
_WEIGHTS = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
_SHARDS = ["model-*.safetensors", "model.safetensors-*"]
SPEECH_TOKENIZER, WAVTOKENIZER = "speech_tokenizer", "decoder/decoder_model.pt"  # two codecs
_CODEC_FILES = [f"{SPEECH_TOKENIZER}/{CONFIG}", f"{SPEECH_TOKENIZER}/{_WEIGHTS}", WAVTOKENIZER]
ONNX_MODEL = "onnx/model.onnx"
_DECISIVE_FILES = ["*.json", "merges.txt", ONNX_MODEL, _WEIGHTS, *_SHARDS, *_CODEC_FILES]
TOKENIZER_FILES = ["*.json", "*.txt", "*.py", "*.model", "*.tiktoken", "*.jinja"]
MODEL_FILES = [*TOKENIZER_FILES, "LICENSE*", _WEIGHTS, *_SHARDS, *_CODEC_FILES]


@dataclass(frozen=True)
class Checkpoint:
    name: str  # as users call it; a folder by its absolute path
    folder: Path
    revision: str  # changes whenever the files do
    tokenizer: "Checkpoint | None" = None  # if it comes from elsewhere
    trusts_code: bool = False
    codec: "Checkpoint | None" = None  # if its WavTokenizer comes from elsewhere

    @classmethod
    def in_folder(cls, folder: Path) -> "Checkpoint":
        # A whole repository in Hugging Face's cache
        if (main := folder / "refs/main").is_file():
            folder = folder / "snapshots" / main.read_text().strip()
        elif folder.name.startswith("models--") and len(all_ := [*folder.glob("snapshots/*")]) == 1:
            [folder] = all_
        patterns = _DECISIVE_FILES
        with suppress(ModelError):  # which is raised again when the model is opened
            patterns = patterns + ["*.py"] * bool(cls(str(folder), folder, "").tokenizer_class())
        files = sorted({path for pattern in patterns for path in folder.glob(pattern)})
        facts = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
        return cls(str(folder), folder, _digest(facts))

    def with_tokenizer(self, tokenizer: "Checkpoint") -> "Checkpoint":
        revision = _digest((self.revision, tokenizer.revision))
        return replace(self, tokenizer=tokenizer, revision=revision)

    def with_codec(self, codec: "Checkpoint") -> "Checkpoint":
        return replace(self, codec=codec, revision=_digest((self.revision, codec.revision)))

    def part(self, subfolder: str) -> "Checkpoint":
        return Checkpoint(f"{self.name}/{subfolder}", self.folder / subfolder, self.revision)

    @property
    def wavtokenizer_file(self) -> Path:
        return (self.codec or self).folder / WAVTOKENIZER

    def has(self, filename: str) -> bool:
        return (self.folder / filename).is_file()

    def read_json(self, filename: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / filename).read_bytes()))
        except (OSError, TypeError, ValueError) as error:
            raise ModelError(f"model {self.name}: cannot read {filename}: {error}") from error

    def read_optional_json(self, filename: str) -> dict[str, Any]:
        return self.read_json(filename) if self.has(filename) else {}

    def files(self) -> dict[str, Path]:
        """All that a copy needs, by its name there."""
        found = {path for pattern in MODEL_FILES for path in self.folder.glob(pattern)}
        paths = sorted(filter(Path.is_file, found | set(self.weight_files())))
        named = {path.relative_to(self.folder).as_posix(): path for path in paths}
        return named | ({WAVTOKENIZER: self.wavtokenizer_file} if self.codec else {})

    def weight_files(self) -> list[Path]:
        if self.has(_WEIGHTS) or not self.has(_SHARD_INDEX):
            return [self.folder / _WEIGHTS]
        shards = set(self.read_json(_SHARD_INDEX).get("weight_map", {}).values())
        return [self.folder / shard for shard in sorted(shards)]

    def tensor_files(self) -> dict[str, Path]:
        """Where each tensor is, in the files that are there. Raises for each that is cut short."""
        found: dict[str, Path] = {}
        faults = []
        for file in filter(Path.is_file, self.weight_files()):
            try:
                with safe_open(file, "np") as tensors:
                    names = tensors.keys()
            except (OSError, SafetensorError) as error:
                cause = "git-lfs has not fetched it" if _is_pointer(file) else error
                faults.append(f"cannot read {file.name}: {cause}")
                continue
            if twice := found.keys() & names:
                faults.append(f"{min(twice)} is in {found[min(twice)].name} and in {file.name}")
            found |= dict.fromkeys(names, file)
        if faults:
            raise ModelError(f"model {self.name}: {'; '.join(faults)}")
        return found

    def tokenizer_class(self) -> str | None:
        """module.Class, if the checkpoint ships its own."""
        for source in (TOKENIZER_CONFIG, CONFIG):
            listed = self.read_optional_json(source).get("auto_map") or []
            pair = listed.get("AutoTokenizer", []) if isinstance(listed, dict) else listed
            if names := [name for name in ([pair] if isinstance(pair, str) else pair) if name]:
                # save_pretrained puts the repository that it came from in front.
                return str(names[-1]).rpartition("--")[2]
        return None

    def missing_files(self) -> list[str]:
        needed = [self.folder / CONFIG, *self.weight_files()]
        missing = [path.name for path in needed if not path.is_file()]
        with suppress(ModelError):  # which is raised again when the model is opened
            if self.read_json(CONFIG).get("model_type") == "qwen3_tts":
                missing += [name for name in _CODEC_FILES[:2] if not self.has(name)]
        if _WEIGHTS in missing and any(any(self.folder.glob(shard)) for shard in _SHARDS):
            missing[missing.index(_WEIGHTS)] = _SHARD_INDEX
        if self.tokenizer is None:
            return missing + self.missing_tokenizer_files()
        return missing + [
            f"{self.tokenizer.name}/{n}" for n in self.tokenizer.missing_tokenizer_files()
        ]

    def missing_tokenizer_files(self) -> list[str]:
        if own := self.tokenizer_class():
            needed = [own.rpartition(".")[0] + ".py"]
        elif self.has("tokenizer.json") or not (self.has("vocab.json") or self.has("merges.txt")):
            needed = ["tokenizer.json"]
        else:
            markers = "added_tokens.json" if self.has("added_tokens.json") else TOKENIZER_CONFIG
            needed = ["vocab.json", "merges.txt", markers]
        return [name for name in needed if not self.has(name)]

    def complete(self) -> "Checkpoint":
        if not (missing := self.missing_files()):
            return self
        advice = ""
        if any(name.endswith(".py") for name in missing):
            advice = "; the tokenizer's class is in that .py file, which save_pretrained may omit"
        elif _WEIGHTS in missing:
            advice = advice_on_weights(path.name for path in self.folder.glob("*"))
        raise ModelError(f"model {self.name} lacks {', '.join(missing)}{advice}")


def advice_on_weights(names: Iterable[str]) -> str:
    """For a model with these files, and none in the form that is read."""
    for name in names:
        if name.startswith("pytorch_model") and name.endswith(".bin"):
            return (
                f"; its {name} is a pickle, which is not read. Convert it: load the model with "
                "transformers, and call save_pretrained"
            )
        if name == "model.bin":
            return "; its model.bin is a CTranslate2 export. Give the model that it was made from"
    return ""


def _is_pointer(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as opened:
        return opened.read(23) == b"version https://git-lfs"
    return False


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:40]
