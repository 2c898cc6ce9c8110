"""Find a model, its tokenizer and its aligner, wherever the operator keeps them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from functools import cache
from pathlib import Path

from speechmill.schemas.responses import Voice
from speechmill.settings import AUTO, PIPER, Settings
from speechmill_models.checkpoints import sources
from speechmill_models.checkpoints.checkpoint import (
    CONFIG,
    MODEL_FILES,
    ONNX_MODEL,
    TOKENIZER_FILES,
    WAVTOKENIZER,
    Checkpoint,
)
from speechmill_models.errors import ModelError
from speechmill_models.families.kokoro import files as kokoro
from speechmill_models.families.piper.files import DEFAULT, VoiceFiles, is_voice_name, known_names
from speechmill_models.families.piper.files import find_local as find_local_voice
from speechmill_models.families.qwen3_asr.aligner import Aligner
from speechmill_models.families.table import (
    WAVTOKENIZER_NAME,
    family_of,
    lacks_wavtokenizer,
    speaks,
    speech_family_of,
)
from speechmill_worker.catalog.auto import MARKER, AutoModels
from speechmill_worker.catalog.bucket import BucketCache
from speechmill_worker.catalog.recognizers import RecognizerFiles, Recognizers
from speechmill_worker.catalog.speaker_model import find_speaker_model
from speechmill_worker.catalog.voices import (
    CodecFiles,
    KokoroFiles,
    PiperFiles,
    SynthesizerFiles,
    find_voice,
)

_PIPER_HUB = "rhasspy/piper-voices"


class _NotHereError(Exception):
    pass


@dataclass(frozen=True)
class Catalog:
    settings: Settings
    tell: Callable[[str], None] = lambda _line: None
    may_download: bool = True

    def recognizers(
        self, name: str, *, with_tokenizer: bool = True, with_aligner: bool = True
    ) -> Recognizers:
        """Of the hub it asks nothing yet."""
        auto = self.auto_models(name)
        own = auto.general if auto else name

        @cache
        def files(member: str) -> RecognizerFiles:
            is_own = with_tokenizer and member == own
            return self.recognizer(member, with_tokenizer=is_own, with_aligner=with_aligner)

        return Recognizers(name, files, auto)

    def auto_models(self, name: str) -> AutoModels | None:
        if name == AUTO:
            return AutoModels.of(self.settings)
        with suppress(_NotHereError):
            if (self._folder(name) / MARKER).is_file():
                return AutoModels.of(self.settings, name)
        return None

    def recognizer(
        self, name: str, *, with_tokenizer: bool = True, with_aligner: bool = True
    ) -> RecognizerFiles:
        if not _is_s3(name) and (self.is_piper(name) or self.is_kokoro(name)):
            raise ModelError(f"model {name} synthesizes speech, and cannot transcribe")
        checkpoint = self.checkpoint(name, with_tokenizer=with_tokenizer).complete()
        family = family_of(checkpoint)
        if family.capabilities.has_times or not (with_aligner and self.settings.aligner):
            return RecognizerFiles(checkpoint, family)
        timing = self.checkpoint(self.settings.aligner, with_tokenizer=False).complete()
        return RecognizerFiles(checkpoint, family, Aligner(timing))

    def synthesizer(self, name: str) -> SynthesizerFiles:
        if self.is_piper(name):
            return PiperFiles(name, None if name == PIPER else self.piper_voice(name), self.tell)
        if self.is_kokoro(name):
            return KokoroFiles(self.kokoro(name))
        checkpoint = self.checkpoint(name, with_tokenizer=False).complete()
        return CodecFiles(checkpoint, speech_family_of(checkpoint))

    def speaker_model(self) -> Path:
        name = self.settings.recognizers[0]
        is_copy = name != AUTO and not self.settings.speaker_model and self.auto_models(name)
        return find_speaker_model(self.settings, self.tell, name if is_copy else "")

    def speaks(self, name: str) -> bool:
        if self.auto_models(name):
            return False
        return (
            self.is_piper(name)
            or self.is_kokoro(name)
            or speaks(self.checkpoint(name, with_tokenizer=False))
        )

    def is_piper(self, name: str) -> bool:
        if name.lower() in (PIPER, _PIPER_HUB) or name.endswith(".onnx") or is_voice_name(name):
            return True
        folder = self._folder(name)
        return not (folder / CONFIG).exists() and any(folder.glob("*.onnx*"))

    def piper_voice(self, name: str) -> VoiceFiles:
        return find_voice(self._voice_name(name), self.tell)

    def is_kokoro(self, name: str) -> bool:
        if kokoro.is_named(name) and not Path(name).is_dir():
            return True
        found = Checkpoint.in_folder(self._folder(name))
        kind = found.read_optional_json(CONFIG).get("model_type")
        return kind == kokoro.MODEL_TYPE or (not kind and found.has(ONNX_MODEL))

    def kokoro(self, name: str) -> Checkpoint:
        is_hub = kokoro.is_named(name) and not Path(name).is_dir()
        place = kokoro.REPOSITORY + "".join(name.partition("@")[1:]) if is_hub else name
        found = self._find(place, kokoro.missing_files, kokoro.PATTERNS)
        if missing := kokoro.missing_files(found):
            raise ModelError(f"model {name} lacks {' and '.join(missing)}")
        return replace(found, name=name) if is_hub else found

    def voices(self, name: str) -> list[Voice]:
        """Those that a job of this model may name. It downloads nothing."""
        here, named = replace(self, may_download=False), list[tuple[str, str | None]]()
        with suppress(_NotHereError, ModelError):
            if here.is_piper(name):
                named = [(voice, voice.partition("-")[0]) for voice in known_names()]
            elif here.is_kokoro(name):
                names = kokoro.voice_names(here.kokoro(name) if here.has(name) else None)
                named = [(voice, kokoro.LOCALES[voice[0]]) for voice in names]
            else:
                family = speech_family_of(here.checkpoint(name, with_tokenizer=False))
                named = [(voice, None) for voice in family.voice_names]
        return [Voice.of(voice, name, locale) for voice, locale in named]

    def has(self, name: str) -> bool:
        """Whether it is on this machine."""
        here = replace(self, may_download=False)
        if auto := here.auto_models(name):
            return all(map(self.has, astuple(auto)))
        try:
            if here.is_piper(name):
                return bool(find_local_voice(here._voice_name(name)))
            if here.is_kokoro(name):
                return bool(here.kokoro(name))
        except _NotHereError:
            return False
        return bool(self.checkpoint_if_here(name))

    def _voice_name(self, name: str) -> str:
        if name.lower() in (PIPER, _PIPER_HUB):
            return DEFAULT
        return str(self._folder(name)) if _is_s3(name) else name

    def _folder(self, name: str) -> Path:
        if _is_s3(name):
            return self._find(name, Checkpoint.missing_files, MODEL_FILES).folder
        return Path(name).expanduser()

    def has_recognizer(self, name: str, *, with_aligner: bool) -> bool:
        """Whether it is here with its tokenizer and aligner. Raises if it is here and unusable."""
        try:
            return bool(
                replace(self, may_download=False).recognizer(name, with_aligner=with_aligner)
            )
        except _NotHereError:
            return False

    def checkpoint_if_here(self, name: str) -> Checkpoint | None:
        try:
            return replace(self, may_download=False).checkpoint(name, with_tokenizer=False)
        except _NotHereError:
            return None

    def checkpoint(self, name: str, *, with_tokenizer: bool) -> Checkpoint:
        """It may lack files."""
        if with_tokenizer and (other := self.settings.tokenizer):
            words = self._find(other, Checkpoint.missing_tokenizer_files, TOKENIZER_FILES)
            found = self._find(name, lambda c: c.with_tokenizer(words).missing_files(), MODEL_FILES)
            found = found.with_tokenizer(words)
        else:
            found = self._find(name, Checkpoint.missing_files, MODEL_FILES)
        if lacks_wavtokenizer(found):
            found = found.with_codec(self._wavtokenizer(found))
        return replace(found, trusts_code=self.settings.trust_remote_code)

    def _wavtokenizer(self, model: Checkpoint) -> Checkpoint:
        if found := sources.cached_file(WAVTOKENIZER_NAME, WAVTOKENIZER):
            return found
        if _is_s3(model.name) or Path(model.name).is_dir():  # which are for machines with no hub
            raise ModelError(
                f"model {model.name} lacks {WAVTOKENIZER}, from {WAVTOKENIZER_NAME}; "
                "`speechmill models pull` puts it in a copy"
            )
        if not self.may_download:
            raise _NotHereError
        self.tell(f"Downloading {WAVTOKENIZER_NAME}")
        return sources.download(WAVTOKENIZER_NAME, [WAVTOKENIZER])

    def _find(
        self, name: str, find_missing: sources.MissingFiles, patterns: list[str]
    ) -> Checkpoint:
        if _is_s3(name):
            cache = BucketCache(
                name, [*patterns, "*.onnx"], find_missing, self.settings.home / "models"
            )
            found = cache.fetch(self.tell) if self.may_download else cache.last()
        elif not (found := sources.find_local(name, find_missing)) and self.may_download:
            self.tell(f"Downloading {name}")
            found = sources.download(name, patterns)
        if found is None:
            raise _NotHereError
        return found


def _is_s3(name: str) -> bool:
    return name.lower().startswith("s3://")
