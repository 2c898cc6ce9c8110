"""All that decides the result of transcribing or speaking a source, apart from the source."""

import hashlib
import json
import re
from collections.abc import Mapping
from operator import not_
from typing import Any, Literal
from unicodedata import normalize

from pydantic import BaseModel, ConfigDict, Field, field_validator

from speechmill import locations
from speechmill.transcript import languages

Kind = Literal["transcribe", "synthesize"]

_MAX_LANGUAGE_CHARACTERS = 1000
_CANONICAL = json.JSONEncoder(sort_keys=True)


def language_code(language: str | None) -> str | None:
    """EN, en-US and English all mean en. Raises ValueError."""
    given = (
        normalize("NFKC", language or "")
        .strip(" \t\r\n.")
        .lower()
        .replace("_", "-")
        .partition("-")[0]
    )
    if given in ("", "auto"):
        return None
    if (code := languages.CODES.get(given, given)) not in languages.NAMES:
        raise ValueError(f"unknown language {given!r}: give a two-letter code, such as en")
    return code


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    language: str | None = Field(
        default=None,
        max_length=_MAX_LANGUAGE_CHARACTERS,
        description="One, or candidates such as de,en.",
    )
    task: Literal["transcribe", "translate"] = "transcribe"
    prompt: str | None = Field(default=None, max_length=10_000)
    temperature: float = Field(default=0.0, ge=0, le=2)
    top_p: float = Field(default=1.0, gt=0, le=1)
    seed: int = Field(default=0, ge=0, lt=2**63)
    whole_padding: bool = False
    # Left out while they are off, so that older outputs can be rendered again byte for byte.
    words: bool = Field(default=False, exclude_if=not_, description="Time each word.")
    split_channels: bool = Field(default=False, exclude_if=not_, description="Read each apart.")
    instruction: str | None = Field(
        default=None,
        max_length=10_000,
        exclude_if=not_,
        description="What a chat model is to do, in place of transcribing.",
    )

    @property
    def languages(self) -> tuple[str, ...]:
        """Those that may be spoken. Empty for any."""
        return tuple(self.language.split(",")) if self.language else ()

    @property
    def sole_language(self) -> str | None:
        return self.language if len(self.languages) == 1 else None

    @field_validator("language", mode="before")
    @classmethod
    def _joined(cls, language: object) -> object:
        return ",".join(map(str, language)) if isinstance(language, list | tuple) else language

    @field_validator("language")
    @classmethod
    def _bare_codes(cls, language: str | None) -> str | None:
        parts = re.split(r"[,;/|+、]", normalize("NFKC", language or "").lower().strip(" \t\r\n."))
        names = [
            n
            for part in parts
            for n in ([part] if part.strip() in languages.CODES else part.split())
        ]
        codes = set(map(language_code, names))
        return None if None in codes else ",".join(sorted(map(str, codes))) or None

    @field_validator("prompt", "instruction")
    @classmethod
    def _trimmed(cls, prompt: str | None) -> str | None:
        return (prompt or "").strip() or None


class SpeechOptions(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    voice: str | None = Field(
        default=None,
        max_length=locations.MAX_CHARACTERS,
        description="A name, or where a speaker's profile or a recording to clone is.",
    )
    language: str | None = Field(default=None, max_length=_MAX_LANGUAGE_CHARACTERS)
    instruction: str | None = Field(default=None, max_length=4096, description="How to speak.")
    speed: float = Field(default=1.0, ge=0.25, le=4)
    seed: int = Field(default=0, ge=0, lt=2**63)
    temperature: float | None = Field(default=None, ge=0, le=2, description="Null: the model's.")
    top_k: int | None = Field(default=None, ge=0, le=10**6)
    top_p: float | None = Field(default=None, gt=0, le=1)
    verify: bool = Field(default=False, description="Transcribe each piece back, and compare.")

    @property
    def task(self) -> str:
        return "synthesize"

    @field_validator("language")
    @classmethod
    def _bare_code(cls, language: str | None) -> str | None:
        return language_code(language)

    @field_validator("voice", "instruction")
    @classmethod
    def _trimmed(cls, text: str | None) -> str | None:
        return (text or "").strip() or None

    @field_validator("speed", mode="before")
    @classmethod
    def _as_typed(cls, speed: object) -> object:
        return speed.replace(",", ".").rstrip("xX ") if isinstance(speed, str) else speed


AnyOptions = Options | SpeechOptions


def kind_of(options: AnyOptions) -> Kind:
    return "synthesize" if isinstance(options, SpeechOptions) else "transcribe"


def options_of(kind: str | None, given: dict[str, Any]) -> AnyOptions:
    return SpeechOptions(**given) if kind == "synthesize" else Options(**given)


def less_defaults(kind: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Of options that were checked before. One that this release does not know stays."""
    known = (SpeechOptions if kind == "synthesize" else Options).model_fields
    return {k: v for k, v in given.items() if k not in known or v != known[k].default}


def is_place(voice: str) -> bool:
    """Whether a voice is given as a file or a folder, and not by its name."""
    return bool(re.search(r"[/\\]|\.[A-Za-z]\w{1,4}(:|$)", voice))


class ResultOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str
    revision: str
    precision: str = "auto"  # as it was asked for, so that a result serves on any device
    options: AnyOptions = Options()
    listener: str = ""  # the recogniser that verifies speech

    def result_key(self, source: str, source_version: str) -> str:
        """Of a result that was stored without its recording's hash."""
        # Defaults are left out, so that adding an option does not orphan the stored results.
        return digest(source, source_version, self.model_dump(exclude_defaults=True))

    def with_words(self) -> "ResultOptions":
        return self.model_copy(update={"options": self.options.model_copy(update={"words": True})})

    def content_key(self, sha256: str) -> str:
        return self.result_key("", sha256)


def digest(*parts: object) -> str:
    """A key of fixed length: PostgreSQL cannot index a long path."""
    return hashlib.sha256(_CANONICAL.encode(parts).encode()).hexdigest()[:32]
