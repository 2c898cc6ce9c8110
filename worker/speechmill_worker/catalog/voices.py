"""A synthesiser that is on this machine, and the voice that a job's options mean for it."""

import hashlib
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from speechmill import locations
from speechmill.errors import ErrorCode, JobError
from speechmill.places.places import Places
from speechmill.settings import Settings
from speechmill.transcript.options import SpeechOptions, digest, is_place
from speechmill.transcript.result_options import ResultOptions
from speechmill_models.checkpoints.checkpoint import ONNX_MODEL, Checkpoint
from speechmill_models.cores import usable_cores
from speechmill_models.engine.loop import Engine
from speechmill_models.engine.request import Runner
from speechmill_models.errors import RequestError
from speechmill_models.families.espeak.phonemiser import require_espeak
from speechmill_models.families.kokoro import files as kokoro
from speechmill_models.families.kokoro.voice import VOICE_BYTES, KokoroVoice
from speechmill_models.families.piper import files
from speechmill_models.families.piper.files import VoiceFiles
from speechmill_models.families.piper.voice import PiperVoice
from speechmill_models.synthesis import CodecFamily, Voice, VoiceChoice
from speechmill_worker.audio.conversion import read_reference
from speechmill_worker.catalog.loaded_model import AnyEngine, LoadedModel

_MAX_VOICE_BYTES = 100 << 20
_NUM_KEPT = 32
_WITH_SPEAKER = re.compile(r"(.+):([^:/\\]+)")


@dataclass(frozen=True)
class ChosenVoice:
    voice: Voice
    result_options: ResultOptions


class SynthesizerFiles(Protocol):
    name: str

    def choose_voice(self, options: SpeechOptions, places: Places, precision: str) -> ChosenVoice:
        """Raises RequestError, ModelError or JobError. Loads no weights."""

    def load(self, engine: Engine, settings: Settings) -> LoadedModel: ...


class PiperFiles:
    """Each of Piper's voices is a model of its own, which is fetched when a job first names it."""

    def __init__(self, name: str, default: VoiceFiles | None, tell: Callable[[str], None]) -> None:
        self.name = name
        self._default = default
        self._tell = tell
        self._voice = lru_cache(_NUM_KEPT)(PiperVoice)

    def choose_voice(self, options: SpeechOptions, places: Places, precision: str) -> ChosenVoice:
        require_espeak("Piper")
        if options.instruction or options.top_k is not None or options.top_p is not None:
            raise RequestError("Piper's voices take no instruction, top_k or top_p")
        name, speaker = options.voice, None
        if name and name.lower() in kokoro.voice_names(None):
            raise RequestError(f"{name} is one of Kokoro's voices: give the model kokoro with it")
        if name and (match := _WITH_SPEAKER.fullmatch(name)):
            name, speaker = match.groups()
        elif name and not (is_place(name) or files.is_voice_name(name)):
            name, speaker = None, name
        if name and is_place(name):
            places.check(uri := _uri(name))
            if not locations.is_local(uri):
                raise RequestError("a Piper voice in S3 is given as the model, not as the voice")
            name = str(locations.to_path(uri))
        found = (None if name else self._default) or find_voice(name or files.DEFAULT, self._tell)
        result_options = ResultOptions(model=self.name, revision=found.revision, options=options)
        return ChosenVoice(self._voice(found, speaker, options.language), result_options)

    def load(self, engine: Engine, settings: Settings) -> LoadedModel:
        from speechmill_models.families.piper.runner import Piper

        return _on_the_cpu(Piper(usable_cores()))


class KokoroFiles:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.name = checkpoint.name
        self._checkpoint = checkpoint

    def choose_voice(self, options: SpeechOptions, places: Places, precision: str) -> ChosenVoice:
        require_espeak("Kokoro")
        if (
            options.instruction
            or (options.temperature, options.top_k, options.top_p) != (None,) * 3
        ):
            raise RequestError("Kokoro takes no instruction, temperature, top_k or top_p")
        if options.voice and is_place(options.voice):
            with _reading(options.voice), places.open(_uri(options.voice)) as opened:
                name, data = Path(options.voice).stem, opened.file.read(VOICE_BYTES + 1)
        else:
            name = options.voice or kokoro.default_voice(self._checkpoint, options.language)
            name, data = (path := kokoro.find_voice(self._checkpoint, name)).stem, path.read_bytes()
        voice = KokoroVoice(self._checkpoint, name, data, options.language)
        revision = self._checkpoint.revision + _mark(data)
        return ChosenVoice(
            voice, ResultOptions(model=self.name, revision=revision, options=options)
        )

    def load(self, engine: Engine, settings: Settings) -> LoadedModel:
        from speechmill_models.families.kokoro.runner import Kokoro

        require_espeak("Kokoro")
        return _on_the_cpu(Kokoro(self._checkpoint.folder / ONNX_MODEL, usable_cores()))


class CodecFiles:
    def __init__(self, checkpoint: Checkpoint, family: CodecFamily) -> None:
        self.name = checkpoint.name
        self._checkpoint = checkpoint
        self._family = family
        self._voices: dict[object, tuple[Voice, str]] = {}  # so that a batch reads its voice once
        self._keeping = threading.Lock()

    def choose_voice(self, options: SpeechOptions, places: Places, precision: str) -> ChosenVoice:
        uri = _uri(options.voice) if options.voice and is_place(options.voice) else None
        with _reading(options.voice):
            version = places.version(uri) if uri else ""
            key = options.voice, version, options.language, options.instruction
            voice, mark = self._voices.get(key) or self._make(options, uri, places)
        with self._keeping:
            if len(self._voices) >= _NUM_KEPT:
                self._voices.clear()
            if version is not None:
                self._voices[key] = voice, mark
        revision = self._checkpoint.revision + mark
        result_options = ResultOptions(
            model=self.name, revision=revision, precision=precision, options=options
        )
        return ChosenVoice(voice, result_options)

    def _make(self, options: SpeechOptions, uri: str | None, places: Places) -> tuple[Voice, str]:
        """The voice, and what its file adds to the revision."""
        choice = VoiceChoice(language=options.language, instruction=options.instruction)
        if not uri:
            return self._family.voice(replace(choice, name=options.voice)), ""
        with places.open(uri) as opened:
            if len(data := opened.file.read(_MAX_VOICE_BYTES + 1)) > _MAX_VOICE_BYTES:
                raise JobError(ErrorCode.TOO_LARGE, f"it is over {_MAX_VOICE_BYTES >> 20} MiB")
            if uri.lower().endswith(".json") or data.lstrip().startswith(b"{"):
                choice = replace(choice, profile=data)
            else:
                choice = replace(choice, recording=read_reference(opened.file))
        return self._family.voice(choice), _mark(data)

    def load(self, engine: Engine, settings: Settings) -> LoadedModel:
        from speechmill_models.kernels.choice import choose_kernels

        facts: list[str] = []

        def load_runner() -> Runner[Any, Any, Any]:
            kernels = choose_kernels(settings.device, settings.precision, "bfloat16")
            facts.extend((str(kernels.device), kernels.precision))
            return self._family.load(kernels, settings.slots)

        loaded = LoadedModel(engine.load(load_runner))
        loaded.device, loaded.precision = facts
        return loaded


def _on_the_cpu(engine: AnyEngine) -> LoadedModel:
    loaded = LoadedModel(engine)
    loaded.device, loaded.precision = "cpu", "float32"
    return loaded


def _mark(voice_file: bytes) -> str:
    """What it adds to the model's revision."""
    return f"+{digest(hashlib.sha256(voice_file).hexdigest())}"


@contextmanager
def _reading(voice: str | None) -> Iterator[None]:
    try:
        yield
    except JobError as error:
        if error.may_pass or error.code == ErrorCode.NOT_ALLOWED:
            raise
        raise RequestError(f"voice {voice}: {error.message}") from error


def find_voice(name: str, tell: Callable[[str], None]) -> VoiceFiles:
    if found := files.find_local(name):
        return found
    tell(f"Downloading the voice {name}")
    return files.download(name)


def _uri(voice: str) -> str:
    try:
        return locations.parse(voice)
    except ValueError as error:
        raise RequestError(f"voice: {error}") from None
