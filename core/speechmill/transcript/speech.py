"""The record of a synthesis: a transcript of the audio that was made, with exact times."""

from base64 import b64encode
from operator import not_
from typing import Any, Literal

from pydantic import BaseModel, Field

from speechmill.transcript.document import Provenance, Segment, Transcript, TranscriptWarning, Usage
from speechmill.transcript.options import SpeechOptions

SAMPLE_RATE = 24_000  # of every voice and format, since raw PCM cannot state its own
BYTES_PER_SECOND = 2 * SAMPLE_RATE
MAX_CHARACTERS = 10_000_000


class Phrase(BaseModel):
    text: str
    start: float


class Sentence(Segment):
    """One piece of the text: a sentence, or a part of one that is too long for the model."""

    sentence: int
    subtitle: str = Field(
        default="", exclude_if=not_, description="The text without its marks, if it has any."
    )
    spoken: str = Field(
        default="", exclude_if=not_, description="The words that the voice was given."
    )
    heard: str | None = Field(default=None, description="By the recogniser, with `verify`.")
    takes: int = Field(default=1, description="How many times it was made.")
    phrases: list[Phrase] = Field(
        default=[], exclude_if=not_, description="From a model that writes as it speaks."
    )

    def moved(self, seconds: float) -> "Sentence":
        phrases = [Phrase(text=p.text, start=round(p.start + seconds, 3)) for p in self.phrases]
        times = {"start": round(self.start + seconds, 3), "end": round(self.end + seconds, 3)}
        return self.model_copy(update={**times, "phrases": phrases})


class Chapter(BaseModel):
    title: str
    start: float
    end: float


class Cover(BaseModel):
    media_type: Literal["image/jpeg", "image/png"]
    width: int
    height: int
    data: str = Field(description="The picture, in base64.")

    @classmethod
    def of(cls, picture: bytes, media_type: Any, width: int, height: int) -> "Cover":
        return cls(
            media_type=media_type, width=width, height=height, data=b64encode(picture).decode()
        )


class SpeechProvenance(Provenance):
    options: SpeechOptions  # type: ignore[assignment]


class Speech(Transcript):
    provenance: SpeechProvenance
    segments: list[Sentence]  # type: ignore[assignment]
    sample_rate: Literal[24_000] = 24_000
    title: str = Field(default="", exclude_if=not_)
    author: str = Field(default="", exclude_if=not_)
    chapters: list[Chapter] = Field(default=[], description="In order, and without gaps.")
    cover: Cover | None = Field(default=None, exclude_if=not_)


class SavedPiece(BaseModel):
    """It is kept as JSON until the whole text is done. Its times count from its own start."""

    number: int
    script: str  # a digest of what it was made from
    manner: str = ""  # a digest of the voice and the options
    key: str  # of its samples in storage, if it has any
    num_bytes: int
    checksum: int
    sentence: Sentence
    warnings: list[TranscriptWarning]
    usage: Usage


class Step(BaseModel):
    """A job's `text` and `audio` events of one step."""

    step: int
    start: float
    text: str
    audio: bytes = Field(description="16-bit little-endian mono at 24 kHz. May be empty.")


def byte_at(seconds: float) -> int:
    """All times are whole milliseconds, so this is exact."""
    return 2 * round(seconds * SAMPLE_RATE)
