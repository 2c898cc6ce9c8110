"""The transcript, as it is stored and as users read it. Times are seconds on the source's clock."""

from operator import not_
from typing import Any, Self

from pydantic import BaseModel, Field, field_validator

from speechmill.transcript.languages import UNSPACED
from speechmill.transcript.options import Options


class Word(BaseModel):
    word: str
    start: float
    end: float
    probability: float
    speaker: str | None = None


class Segment(BaseModel):
    start: float
    end: float
    text: str
    language: str
    channel: int | None = None
    speaker: str | None = None
    confidence: float
    words: list[Word] = []
    model: str = Field(default="", exclude_if=not_, description="The model that read it.")
    track: int | None = Field(default=None, exclude_if=not_, description="From 1, if asked for.")

    @property
    def origin(self) -> tuple[int, int]:
        """Its track and its channel. Those of one origin never overlap in time."""
        return self.track or 0, -1 if self.channel is None else self.channel


def continuation(segment: Segment, *, translated: bool) -> str:
    """What a segment, with its text as the model gave it, adds to the text before it."""
    spaced = translated or segment.language not in UNSPACED or segment.text[:1].isspace()
    return " " * spaced + _collapsed(segment.text)


def tidy(segment: Segment) -> Segment:
    words = [word.model_copy(update={"word": _collapsed(word.word)}) for word in segment.words]
    return segment.model_copy(update={"text": _collapsed(segment.text), "words": words})


def _collapsed(text: str) -> str:
    return " ".join(text.split())


class Speaker(BaseModel):
    id: str = Field(description="A, B and so on, in the order of first speech.")
    name: str | None = None
    seconds: float


class Redaction(BaseModel):
    start: float
    end: float
    kind: str = Field(description="card or number.")


class Skipped(BaseModel):
    start: float
    end: float
    reason: str


class Coverage(BaseModel):
    declared_seconds: float | None
    transcribed_seconds: float
    skipped: list[Skipped]


class TranscriptWarning(BaseModel):
    code: str
    message: str
    start: float
    end: float
    channel: int | None = None
    track: int | None = Field(default=None, exclude_if=not_)


class Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prefill_seconds: float = 0.0
    decode_seconds: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: round(value + getattr(other, name), 4) for name, value in self})


class Provenance(BaseModel):
    source: str
    source_version: str
    model: str
    revision: str
    options: Options
    device: str
    precision: str
    software: str
    content_hash: str = Field(default="", exclude_if=not_, description="SHA-256 of the source.")
    listener: str = Field(default="", exclude_if=not_, description="The model that verified it.")

    @field_validator("options", mode="before")
    @classmethod
    def _known(cls, options: object) -> object:
        """A later release may have written more."""
        form: Any = cls.model_fields["options"].annotation
        if isinstance(options, dict):
            return {name: value for name, value in options.items() if name in form.model_fields}
        return options


class Transcript(BaseModel):
    version: int = Field(default=1, description="1 is the models' text; each correction adds one.")
    text: str
    language: str | None  # None if nothing was said and no language was given
    duration: float
    speakers: list[Speaker] = []
    segments: list[Segment]
    coverage: Coverage
    redactions: list[Redaction] = []
    warnings: list[TranscriptWarning]
    usage: Usage
    provenance: Provenance

    @property
    def names(self) -> dict[str, str | None]:
        """Of its speakers, by their ids."""
        return {speaker.id: speaker.name for speaker in self.speakers}

    def shown(self, *, words: bool, **provenance: str) -> Self:
        """As one job gives it. What is stored is shared by all sources with the same bytes."""
        made, segments = self.provenance.model_copy(update=provenance), self.segments
        if not words and made.options.words:
            made.options = made.options.model_copy(update={"words": False})
            segments = [segment.model_copy(update={"words": []}) for segment in segments]
        return self.model_copy(update={"provenance": made, "segments": segments})
