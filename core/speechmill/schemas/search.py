"""What narrows and orders a search. The route, the client and the command all take these."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from speechmill import locations
from speechmill.transcript.languages import language_code
from speechmill.transcript.speakers import speaker_name

SearchOrder = Literal["newest", "relevance"]


def _moment(given: object) -> object:
    """A day stays a day, so that `until` can take in all of it."""
    if not isinstance(given, str):
        return given
    try:
        text = given.strip()
        return (
            datetime.fromisoformat(text)
            if len(text) > 10
            else (text and date.fromisoformat(text)) or None
        )
    except ValueError:
        raise ValueError("give a day, such as 2026-03-01, or a time in ISO 8601") from None


Moment = Annotated[datetime | date | None, BeforeValidator(_moment)]


class Filters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    batch: str | None = Field(default=None, pattern="^[0-9a-f]{32}$|^$", description="An id.")
    language: str | None = Field(default=None, max_length=1000, description="That was spoken.")
    speaker: str | None = Field(default=None, description="An id, such as A, or a name.")
    folder: str | None = Field(default=None, description="A folder, an S3 prefix or one file.")
    since: Moment = Field(default=None, description="Transcribed on this day (UTC) or later.")
    until: Moment = Field(default=None, description="Transcribed on this day (UTC) or earlier.")
    order: SearchOrder = Field(default="newest", description="Which hits come first.")

    @property
    def times(self) -> tuple[float | None, float | None]:
        """The first second, and the one past the last."""
        return _seconds(self.since, timedelta()), _seconds(self.until, timedelta(days=1))

    @field_validator("batch")
    @classmethod
    def _given(cls, batch: str | None) -> str | None:
        return batch or None

    @field_validator("language")
    @classmethod
    def _code(cls, language: str | None) -> str | None:
        return language_code(language)

    @field_validator("speaker")
    @classmethod
    def _name(cls, speaker: str | None) -> str | None:
        return speaker_name(speaker or "") or None

    @field_validator("folder")
    @classmethod
    def _place(cls, folder: str | None) -> str | None:
        if not (folder := (folder or "").strip()):
            return None
        if not (folder.startswith("/") or locations.has_scheme(folder)):
            raise ValueError(f"{folder!r} is neither an absolute path nor a URL")
        locations.parse(folder)
        return folder


def _seconds(moment: datetime | date | None, length_of_day: timedelta) -> float | None:
    if isinstance(moment, datetime):
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if moment is None:
        return None
    return datetime.combine(moment, time(), UTC).timestamp() + length_of_day.total_seconds()
