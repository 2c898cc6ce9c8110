"""What the API is sent to make a job or a batch."""

import json
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from speechmill import locations
from speechmill.formats.table import (
    AUDIO_FORMATS,
    FORMATS,
    AudioFormatName,
    FormatName,
    TextFormatName,
)
from speechmill.naming import checked_template
from speechmill.transcript.options import Encoding, Kind, Options, Shown, SpeechOptions
from speechmill.transcript.vocabulary import whole

MAX_PRIORITY = 100
_MAX_METADATA_BYTES = 16_384
_MAX_METADATA_DEPTH = 16


def first_fault(error: ValidationError) -> tuple[str, str]:
    """The field at fault, which may be empty, and what is wrong with it."""
    first = error.errors()[0]
    depth = 3 if first["loc"][:1] == ("batch",) else 2
    return ".".join(map(str, first["loc"][:depth])), first["msg"].removeprefix("Value error, ")


def _is_deeper(value: JsonValue, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_is_deeper(item, depth - 1) for item in items)


def check_metadata(metadata: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if _is_deeper(metadata, _MAX_METADATA_DEPTH):
        raise ValueError(f"metadata is nested more than {_MAX_METADATA_DEPTH} deep")
    if (
        len(json.dumps(metadata, allow_nan=False, ensure_ascii=False).encode())
        > _MAX_METADATA_BYTES
    ):
        raise ValueError(f"metadata is larger than {_MAX_METADATA_BYTES:,} bytes as JSON")
    return metadata


Order = Literal["listing", "doubt"]
Metadata = Annotated[dict[str, JsonValue], AfterValidator(check_metadata)]
Place = Annotated[str, Field(min_length=1, max_length=locations.MAX_CHARACTERS)]
Patterns = Annotated[list[Annotated[str, Field(max_length=1000)]], Field(max_length=100)]


_AGAIN = Shown(panel="Finished files")


class _Choices(BaseModel):
    model: str | None = Field(default=None, description="One of /v1/models, or the default.")
    redo: Annotated[bool, _AGAIN] = Field(
        default=False,
        exclude_if=not_,
        description="Run the model again, on failed files too. Later runs keep the result.",
    )


class _BatchChoices(BaseModel):
    overwrite: Annotated[bool, _AGAIN] = Field(
        default=False,
        exclude_if=not_,
        description="Replace outputs that are edited, foreign, or of another recording.",
    )
    doubt_over: Annotated[float | None, Shown(panel="Finished files", metavar="X")] = Field(
        default=None,
        ge=0,
        le=1,
        exclude_if=lambda limit: limit is None,
        description="Redo only the files with more doubt than this, from 0 to 1.",
    )


class JobOptions(_Choices, Options):
    encoding: Encoding = None

    @field_validator("vocabulary")
    @classmethod
    def _whole(cls, terms: list[str]) -> list[str]:
        return whole(terms)

    def decoding(self) -> Options:
        return Options(**self.model_dump(include=set(Options.model_fields)))


class BatchOptions(_BatchChoices, JobOptions):
    formats: list[TextFormatName] = Field(
        default=["json", "txt"], description="JSON is always written."
    )
    name: Annotated[
        str | None, AfterValidator(checked_template), Shown(metavar="TEMPLATE", unset="{name}")
    ] = Field(
        default=None,
        max_length=100,
        exclude_if=not_,
        description="An output's name less its extension, from {name}, {stem} and {language}.",
    )


def check_text(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    text.encode()  # JSON can spell half a character
    return text.replace("\0", " ")  # which PostgreSQL cannot store


Spoken = Annotated[str, AfterValidator(check_text)]


class SpeechJobOptions(_Choices, SpeechOptions):
    format: AudioFormatName | None = Field(default=None, description="Of the audio; wav if null.")

    @field_validator("lexicon")
    @classmethod
    def _whole(cls, entries: dict[str, str]) -> dict[str, str]:
        return whole(entries)

    def decoding(self) -> SpeechOptions:
        return SpeechOptions(**self.model_dump(include=set(SpeechOptions.model_fields)))


class SpeechBatchOptions(_BatchChoices, SpeechJobOptions):
    formats: list[FormatName] = Field(default=[], description="JSON and audio are always written.")
    split_chapters: bool = Field(
        default=False,
        exclude_if=not_,
        description="Write a file for each chapter, and a playlist, in place of one audio file.",
    )


def output_formats(options: BatchOptions | SpeechBatchOptions) -> list[str]:
    wanted: set[str | None] = {"json", *options.formats}
    if isinstance(options, SpeechBatchOptions):
        wanted.add(options.format or ("wav" if wanted.isdisjoint(AUDIO_FORMATS) else None))
    return [name for name in FORMATS if name in wanted]


def _of_kind(given: Any, info: ValidationInfo, *forms: type[BaseModel]) -> BaseModel:
    """Left to itself, a union would take whichever form fits, and name the faults of both."""
    form = forms[info.data.get("kind") == "synthesize"]
    if isinstance(given, BaseModel) and not isinstance(given, form):
        given = given.model_dump(exclude_unset=True)
    return form.model_validate(given)


class _Submission(BaseModel):
    model_config = ConfigDict(extra="forbid")

    kind: Kind = "transcribe"
    priority: int = Field(default=0, ge=-MAX_PRIORITY, le=MAX_PRIORITY, description="Higher first.")
    metadata: Metadata = Field(default={}, description="Yours; given back unchanged.")
    webhook_url: Place | None = Field(default=None, description="Is told of the end.")


class UploadRequest(_Submission):
    options: JobOptions | SpeechJobOptions = Field(default=JobOptions(), validate_default=True)

    @field_validator("options", mode="before")
    @classmethod
    def _options(cls, given: Any, info: ValidationInfo) -> BaseModel:
        return _of_kind(given, info, JobOptions, SpeechJobOptions)


class JobRequest(UploadRequest):
    text: Spoken | None = Field(default=None, description="To synthesize, in place of a source.")
    source: Place | None = Field(
        default=None,
        validate_default=True,
        description="An absolute path, s3://bucket/key or an HTTP(S) URL.",
    )

    @field_validator("source")
    @classmethod
    def _one_input(cls, source: str | None, info: ValidationInfo) -> str | None:
        is_speech, has_text = info.data.get("kind") == "synthesize", bool(info.data.get("text"))
        if has_text and not is_speech:
            raise ValueError('a text needs "kind": "synthesize"')
        if has_text == bool(source):
            raise ValueError("give either text or source" if is_speech else "Field required")
        return source


class BatchRequest(_Submission):
    source: Place | None = Field(default=None, description="A folder or an S3 prefix.")
    manifest: Place | None = Field(default=None, description="Where a list of sources is.")
    output: Place | None = Field(default=None, description="A folder or an S3 prefix to write to.")
    include: Patterns = []
    exclude: Patterns = []
    options: BatchOptions | SpeechBatchOptions = Field(
        default=BatchOptions(), validate_default=True
    )

    @field_validator("options", mode="before")
    @classmethod
    def _options(cls, given: Any, info: ValidationInfo) -> BaseModel:
        return _of_kind(given, info, BatchOptions, SpeechBatchOptions)

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.source is None) == (self.manifest is None):
            raise ValueError("give either source or manifest")
        return self
