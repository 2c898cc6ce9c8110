"""The options of a transcription and of a synthesis.

Each is declared here and nowhere else. The commands' flags, the API's schema, the client and the
dashboard's forms follow from its type, title, description and `Shown`.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from operator import not_
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from speechmill import locations
from speechmill.decoding import encoding_name
from speechmill.transcript.languages import language_code, language_codes, script_of
from speechmill.transcript.lexicon import entries_of
from speechmill.transcript.speakers import channel_names, counts_of
from speechmill.transcript.vocabulary import terms_of

Kind = Literal["transcribe", "synthesize"]

SPEAKER_OPTIONS = ("speakers", "speaker_count", "channel_names")
REDACTED_LANGUAGE = "en"
ALL = "all"  # of the tracks
_REDACTIONS = ("cards", "numbers")
_MAX_LANGUAGE_CHARACTERS = 1000
_CANONICAL = json.JSONEncoder(sort_keys=True)


@dataclass(frozen=True)
class Shown:
    """How people are offered an option."""

    form: Literal["main", "more"] | None = None  # its part of the dashboard's forms
    panel: str | None = None  # of --help
    metavar: str | None = None
    unset: str = ""  # what it means to leave it out
    is_long: bool = False  # it may have several lines


def shown(field: FieldInfo) -> Shown:
    return next((each for each in field.metadata if isinstance(each, Shown)), Shown())


_DECODING = Shown(panel="Decoding")
_PROSE = Shown("more", "Decoding", is_long=True)
_SAMPLING = Shown(panel="Sampling", unset="As the model's makers advise")
Encoding = Annotated[
    str | None,
    AfterValidator(encoding_name),
    Shown(metavar="NAME", unset="UTF-8"),
    Field(
        max_length=100,
        exclude_if=not_,
        description="Of texts and lists without a byte order mark, such as windows-1252.",
    ),
]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    language: Annotated[str | None, Shown("main", unset="Detected")] = Field(
        default=None,
        max_length=_MAX_LANGUAGE_CHARACTERS,
        description="ISO 639 code, such as en, or candidates, such as de,en.",
    )
    task: Annotated[Literal["transcribe", "translate"], Shown("more", "Decoding")] = Field(
        default="transcribe", description="A translation is into English."
    )
    prompt: Annotated[str | None, _PROSE] = Field(
        default=None, max_length=10_000, description="Text whose spelling and style to follow."
    )
    temperature: Annotated[float, _DECODING] = Field(
        default=0.0, ge=0, le=2, description="0 is greedy; at most 2."
    )
    top_p: Annotated[float, _DECODING] = Field(
        default=1.0, gt=0, le=1, description="Share of probability to sample from."
    )
    seed: Annotated[int, _DECODING] = Field(
        default=0, ge=0, lt=2**63, description="Seed for sampling."
    )
    whole_padding: Annotated[bool, _DECODING] = Field(
        default=False,
        description="Compute all of each window: Whisper's padding, Parakeet's silences. Slower.",
    )
    # Left out while they are off, so that older outputs can be rendered again byte for byte.
    words: Annotated[bool, Shown("more")] = Field(
        default=False, exclude_if=not_, title="Time each word"
    )
    split_channels: Annotated[bool, Shown("more")] = Field(
        default=False,
        exclude_if=not_,
        title="Split channels",
        description="Transcribe each channel apart, as in a call.",
    )
    tracks: Annotated[str | None, Shown("more", metavar="all|LANGUAGE|N", unset="The main one")] = (
        Field(
            default=None,
            max_length=100,
            exclude_if=not_,
            title="Sound tracks",
            description="Read all of a file's sound tracks, or the one with a language or number.",
        )
    )
    script: Annotated[Literal["simplified", "traditional"], _DECODING] = Field(
        default="simplified",
        exclude_if=lambda script: script == "simplified",
        description="Write Mandarin in traditional characters, as zh-TW and zh-Hant do.",
    )
    instruction: Annotated[str | None, _PROSE] = Field(
        default=None,
        max_length=10_000,
        exclude_if=not_,
        description="What a chat model is to do, in place of transcribing.",
    )
    vocabulary: Annotated[list[str], Shown("more", metavar="FILE", is_long=True)] = Field(
        default=[], exclude_if=not_, description="Names and terms to expect, one a line."
    )
    speakers: Annotated[bool, Shown("main", "Speakers")] = Field(
        default=False, exclude_if=not_, title="Say who is speaking"
    )
    speaker_count: Annotated[str | None, Shown("more", "Speakers", "N|MIN-MAX", "Found")] = Field(
        default=None,
        max_length=100,
        exclude_if=not_,
        title="Number of speakers",
        description="How many people speak, such as 2 or 2-4.",
    )
    channel_names: Annotated[list[str], Shown("more", "Speakers", "NAME,NAME")] = Field(
        default=[],
        exclude_if=not_,
        title="Channel names",
        description="Split the channels and name them as speakers, such as Agent,Caller.",
    )
    redact: Annotated[list[str], Shown("more", metavar="cards,numbers")] = Field(
        default=[],
        exclude_if=not_,
        description="Take cards, numbers of four digits or more, or both out of the text.",
    )

    @property
    def has_speakers(self) -> bool:
        return any(getattr(self, name) for name in SPEAKER_OPTIONS)

    @property
    def hears_voices(self) -> bool:
        """Whether the speaker model is to be expected. Split channels may well do without it."""
        is_split = self.split_channels or self.channel_names
        return self.has_speakers and not is_split and self.speaker_count != "1"

    @property
    def needs_words(self) -> bool:
        return self.words or self.has_speakers

    def of_reading(self) -> "Options":
        """As the recogniser sees them: speakers and redaction change its text afterwards."""
        reading = reading_options(self.model_dump(exclude_defaults=True))
        return Options.model_construct(**reading, words=self.needs_words)

    @property
    def languages(self) -> tuple[str, ...]:
        """Those that may be spoken. Empty for any."""
        return tuple(self.language.split(",")) if self.language else ()

    @property
    def sole_language(self) -> str | None:
        return self.language if len(self.languages) == 1 else None

    @model_validator(mode="before")
    @classmethod
    def _script_of_language(cls, given: Any) -> Any:
        script = isinstance(given, dict) and script_of(
            str(given.get("language"))[:_MAX_LANGUAGE_CHARACTERS]
        )
        return given | {"script": script} if script else given

    @field_validator("tracks", mode="before")
    @classmethod
    def _track_as_text(cls, tracks: object) -> object:
        return str(tracks) if type(tracks) is int else tracks

    @field_validator("tracks")
    @classmethod
    def _track(cls, given: str | None) -> str | None:
        tracks = (given or "").strip().lower()
        if tracks.isdecimal() and not int(tracks):
            raise ValueError("tracks are counted from 1")
        return (
            str(int(tracks))
            if tracks.isdecimal()
            else tracks
            if tracks == ALL
            else language_code(tracks)
        )

    @field_validator("speakers", "speaker_count", "channel_names")
    @classmethod
    def _of_one_track(cls, given: Any, info: ValidationInfo) -> Any:
        if given and info.data.get("tracks") == ALL:
            raise ValueError("speakers are told apart in one track: name that, in place of all")
        return given

    @field_validator("language", mode="before")
    @classmethod
    def _joined(cls, language: object) -> object:
        return ",".join(map(str, language)) if isinstance(language, list | tuple) else language

    @field_validator("language")
    @classmethod
    def _bare_codes(cls, language: str | None) -> str | None:
        return language_codes(language)

    @field_validator("vocabulary", "redact", mode="before")
    @classmethod
    def _listed(cls, terms: object) -> object:
        return [terms] if isinstance(terms, str) else [] if terms is None else terms

    @field_validator("vocabulary")
    @classmethod
    def _terms(cls, lines: list[str]) -> list[str]:
        return terms_of(lines)

    @field_validator("speaker_count", mode="before")
    @classmethod
    def _count_as_text(cls, count: object) -> object:
        if isinstance(count, list | tuple):
            return "-".join(map(str, count))
        return f"{count:g}" if type(count) in (int, float) else count

    @field_validator("speaker_count")
    @classmethod
    def _count(cls, count: str | None) -> str | None:
        if not (count and count.strip()):
            return None
        counts = counts_of(count)
        return "-".join(map(str, sorted({counts[0], counts[-1]})))

    @field_validator("channel_names", mode="before")
    @classmethod
    def _names_as_list(cls, names: object) -> object:
        return channel_names(names or "") if isinstance(names, str | None) else names

    @field_validator("channel_names")
    @classmethod
    def _names(cls, names: list[str], info: ValidationInfo) -> list[str]:
        if (names := channel_names(names)) and info.data.get("speaker_count"):
            raise ValueError("the channels are the speakers then, so give no speaker count")
        return names

    @field_validator("redact")
    @classmethod
    def _redactions(cls, given: list[str], info: ValidationInfo) -> list[str]:
        kinds = {
            f"{k.removesuffix('s')}s" for k in re.findall(r"[^\s,;]+", " ".join(given).lower())
        }
        if unknown := kinds - set(_REDACTIONS):
            raise ValueError(
                f"{min(unknown)[:40]!r} is unknown: give {', '.join(_REDACTIONS)} or both"
            )
        spoken = (info.data.get("language") or REDACTED_LANGUAGE).split(",")
        if kinds and REDACTED_LANGUAGE not in spoken and info.data.get("task") != "translate":
            raise ValueError("only English, or a translation into it, can be redacted")
        return sorted(kinds)

    @field_validator("prompt", "instruction")
    @classmethod
    def _trimmed(cls, prompt: str | None) -> str | None:
        return (prompt or "").strip() or None


class SpeechOptions(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    voice: Annotated[str | None, Shown("main", unset="The model's own")] = Field(
        default=None,
        max_length=locations.MAX_CHARACTERS,
        description="A name, such as af_heart or en_US-john-medium, a voice's file, or a "
        "recording to clone.",
    )
    language: Annotated[str | None, Shown("more", unset="The voice's own")] = Field(
        default=None, max_length=_MAX_LANGUAGE_CHARACTERS, description="ISO 639 code, such as en."
    )
    instruction: Annotated[str | None, Shown("more", is_long=True)] = Field(
        default=None, max_length=4096, description="How to speak, if the model can be told."
    )
    speed: Annotated[float, Shown("main")] = Field(
        default=1.0, ge=0.25, le=4, description="Of the speech, from 0.25 to 4."
    )
    seed: Annotated[int, Shown(panel="Sampling")] = Field(
        default=0, ge=0, lt=2**63, description="The same gives the same speech."
    )
    temperature: Annotated[float | None, _SAMPLING] = Field(default=None, ge=0, le=2)
    top_k: Annotated[int | None, _SAMPLING] = Field(default=None, ge=0, le=10**6)
    top_p: Annotated[float | None, _SAMPLING] = Field(default=None, gt=0, le=1)
    verify: Annotated[bool, Shown("main")] = Field(
        default=False, description="Transcribe each piece back, and remake one that differs."
    )
    encoding: Encoding = None
    lexicon: Annotated[dict[str, str], Shown("more", metavar="FILE", is_long=True)] = Field(
        default={},
        exclude_if=not_,
        description="How to say names: on each line a spelling, a comma and a respelling.",
    )

    task: ClassVar[str] = "synthesize"
    words: ClassVar[bool] = False
    needs_words: ClassVar[bool] = False
    redact: ClassVar[tuple[str, ...]] = ()
    split_channels: ClassVar[bool] = False
    has_speakers: ClassVar[bool] = False
    tracks: ClassVar[None] = None

    @field_validator("language")
    @classmethod
    def _bare_code(cls, language: str | None) -> str | None:
        return language_code(language)

    @field_validator("voice", "instruction")
    @classmethod
    def _trimmed(cls, text: str | None) -> str | None:
        return (text or "").strip() or None

    @field_validator("lexicon", mode="before")
    @classmethod
    def _entries(cls, given: object) -> dict[str, str]:
        return entries_of(given or {})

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


def speaker_options(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in SPEAKER_OPTIONS if given.get(name)}


def reading_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """Of options less their defaults, those that decide what the model says."""
    implied = {"split_channels": True} if given.get("channel_names") else {}
    return {
        k: v for k, v in given.items() if k not in ("words", "redact", *SPEAKER_OPTIONS)
    } | implied


def is_place(voice: str) -> bool:
    """Whether a voice is given as a file or a folder, and not by its name."""
    return bool(re.search(r"[/\\]|\.[A-Za-z]\w{1,4}(:|$)", voice))


def digest(*parts: object) -> str:
    """A key of fixed length: PostgreSQL cannot index a long path."""
    return hashlib.sha256(_CANONICAL.encode(parts).encode()).hexdigest()[:32]
