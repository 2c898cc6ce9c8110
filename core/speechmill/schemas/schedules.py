"""A schedule, as the API is sent it and as it answers."""

import re
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    create_model,
    model_validator,
)

from speechmill.schemas.requests import BatchRequest
from speechmill.schemas.responses import Batch
from speechmill.timetable import check_cron, check_timezone, daily


def _time_of_day(text: str) -> str:
    if not (match := re.fullmatch(r"([01]?[0-9]|2[0-3])[:.]([0-5][0-9])(:00)?", text.strip())):
        raise ValueError("give a time on the 24-hour clock, such as 07:00")
    return f"{int(match[1]):02}:{match[2]}"


def _one_line(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise ValueError("it must be one line of text")
    return text


Cron = Annotated[str, Field(max_length=500), AfterValidator(check_cron)]
Timezone = Annotated[str, Field(max_length=100), AfterValidator(check_timezone)]
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200),
    AfterValidator(_one_line),
]


class ScheduleRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: Name
    cron: Cron = Field(description="Minute, hour, day, month and weekday; or @daily and the like.")
    timezone: Timezone = Field(default="UTC", description="An IANA name.")
    batch: BatchRequest = Field(description="What each run is.")
    stop_at: Annotated[str, Field(max_length=20), AfterValidator(_time_of_day)] | None = Field(
        default=None, description="The time of day, such as 07:00, at which runs are paused."
    )
    quiet_seconds: float = Field(
        default=60, ge=0, le=86_400, description="How long a file must have been left unchanged."
    )
    paused: bool = False

    @model_validator(mode="after")
    def _has_time_to_run(self) -> Self:
        times = [field.lstrip("0") or "0" for field in self.cron.split()[:2]]
        if self.stop_at and times == daily(self.stop_at).split()[:2]:
            raise ValueError("stop_at is the time at which each run begins")
        return self

    @model_validator(mode="after")
    def _takes_only_what_is_new(self) -> Self:
        if self.batch.options.redo:
            raise ValueError("redo would do every file again in each run: submit a batch for it")
        return self


_ANY_FIELDS: dict[str, Any] = dict.fromkeys(ScheduleRequest.model_fields, (JsonValue, None))
ScheduleChange = create_model(
    "ScheduleChange",
    __doc__="Some of a schedule's fields. `batch` and its `options` are merged; null resets one.",
    __config__=ConfigDict(extra="forbid"),
    **_ANY_FIELDS,
)


class Schedule(BaseModel):
    id: str
    name: str
    cron: str
    timezone: str
    batch: dict[str, JsonValue] = Field(description="The fields that differ from their default.")
    stop_at: str | None
    quiet_seconds: float
    paused: bool
    next_runs: list[datetime] = Field(description="The next five; none while it is paused.")
    last_run: Batch | None
    created_at: datetime


class Timetable(BaseModel):
    next_runs: list[datetime]
