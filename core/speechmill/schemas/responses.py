"""What the API answers, and what webhooks and reports carry."""

from datetime import datetime
from enum import StrEnum
from operator import not_
from typing import Generic, TypeVar

from pydantic import (
    BaseModel,
    Field,
    JsonValue,
)

OUTPUT_KEPT = "output_kept"
KEPT_REMEDY = (
    "an output that was edited, or that speechmill cannot tell to be its own, is left as it is. "
    "To get speechmill's, move the file away and run again, or give --overwrite"
)


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"  # a listed file that is not media or is being written, or a repeated row


class BatchState(StrEnum):
    LISTING = "listing"
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"
    CANCELLED = "cancelled"
    FAILED = "failed"  # its source could not be listed


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)
ACTIVE = (BatchState.LISTING, BatchState.RUNNING)
OPEN = (*ACTIVE, BatchState.PAUSED)


class Problem(BaseModel):
    code: str
    message: str


class Job(BaseModel):
    id: str
    kind: str
    state: JobState
    batch_id: str | None
    source: str
    model: str
    options: dict[str, JsonValue] = Field(description="Those that differ from their default.")
    priority: int
    progress: float = Field(description="From 0 to 1.")
    audio_seconds: float = Field(description="Done so far.")
    attempt: int
    error: Problem | None = Field(description="Why it failed, or why it is being tried again.")
    notice: Problem | None = Field(description="What needs doing: no_worker, paused, output_kept.")
    warnings: list[str]
    metadata: dict[str, JsonValue]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    doubt: float | None = Field(
        default=None, description="How much it needs a listen, from 0 to 1, once it has succeeded."
    )
    checked_at: datetime | None = Field(default=None, description="When a person marked it so.")

    @property
    def is_finished(self) -> bool:
        return self.state not in UNFINISHED


class Counts(BaseModel):
    queued: int
    running: int
    succeeded: int
    failed: int
    cancelled: int
    skipped: int


class SkipReasons(BaseModel):
    unchanged: int = Field(default=0, description="An earlier run has done them.")
    unreadable: int = Field(default=0, description="They failed for good, and have not changed.")
    held: int = Field(default=0, description="An earlier run is still to do them.")
    being_written: int = Field(default=0, description="They are left for the next run.")
    other: int = Field(default=0, description="Files that are not media, and repeated rows.")


class Summary(BaseModel):
    new: int = Field(description="The files that it took on: all but the skipped.")
    succeeded: int
    failed: int
    doubtful: int = Field(description="Of the succeeded, those with a warning.")
    reused: int = Field(description="Of the succeeded, those that needed no model.")
    unfinished: int = Field(description="Queued, running or cancelled.")
    skipped: int
    skipped_because: SkipReasons
    audio_hours: float
    speed: float | None = Field(
        description="Seconds of audio that the model took for each second that the batch was "
        "open and not paused. Given once it has ended or is paused."
    )
    output_kept: int = Field(default=0, description="Of the succeeded, those with that warning.")
    checked: int = Field(default=0, description="Of the doubtful, those that a person has checked.")


class Batch(BaseModel):
    id: str
    kind: str
    state: BatchState
    source: str | None
    manifest: str | None
    output: str | None
    model: str
    options: dict[str, JsonValue]
    priority: int
    counts: Counts
    audio_seconds: float
    eta_seconds: float | None = Field(description="At the pace of the last five minutes.")
    error: Problem | None
    notice: Problem | None
    metadata: dict[str, JsonValue]
    created_at: datetime
    finished_at: datetime | None
    schedule_id: str | None = Field(default=None, description="Whose run it is.")
    due_at: datetime | None = Field(default=None, description="Null for a run begun by hand.")
    summary: Summary

    @property
    def is_finished(self) -> bool:
        return self.finished_at is not None


class ReportLine(BaseModel):
    source: str
    state: JobState
    error: Problem | None
    warnings: list[str]
    job_id: str
    metadata: dict[str, JsonValue]
    doubt: float | None = None
    rank: int | None = Field(default=None, description="1 for the file with the most doubt.")
    notice: Problem | None = Field(
        default=None, exclude_if=not_, description="Which outputs were kept, and what to do."
    )
    output: str | None = Field(
        default=None, exclude_if=not_, description="Where its outputs are, if under another name."
    )


class SkippedFile(BaseModel):
    source: str
    reason: str = Field(description="One of the summary's `skipped_because`.")
    message: str


class Version(BaseModel):
    version: int
    author: str = Field(description="speechmill, or the caller that made the change.")
    created_at: datetime
    segments: int = Field(default=0, description="How many it changed.")
    restored: int | None = Field(default=None, description="The version that it brought back.")


class Voice(BaseModel):
    id: str
    model: str
    language: str | None = Field(description="Null for a voice that speaks several.")
    region: str | None = Field(default=None, description="Of its accent, such as GB.")

    @classmethod
    def of(cls, name: str, model: str, locale: str | None) -> "Voice":
        language, _, region = (locale or "").replace("_", "-").partition("-")
        return cls(id=name, model=model, language=language or None, region=region or None)


class Worker(BaseModel):
    id: str
    host: str
    pid: int
    device: str
    broker: str = Field(description="redis, or memory for a worker that feeds only itself.")
    models: dict[str, int] = Field(description="How many jobs of each model it runs at once.")
    is_accepting: bool
    num_running: int
    num_succeeded: int
    num_failed: int = Field(description="Attempts that ended in an error.")
    audio_seconds: float
    started_at: datetime
    seen_at: datetime


class Interval(BaseModel):
    start: datetime
    audio_seconds: float = Field(description="What all workers together did in it.")
    files: int = Field(description="The jobs that succeeded in it.")


class Waiting(BaseModel):
    jobs: int = Field(description="Queued or running.")
    audio_hours: float = Field(description="An estimate from the files' sizes.")
    oldest_seconds: float = Field(description="Since the oldest, or its batch, was submitted.")


class Backlog(Waiting):
    models: dict[str, Waiting]


class Throughput(BaseModel):
    step_seconds: int
    items: list[Interval] = Field(description="Oldest first; the last is still under way.")


class Hit(BaseModel):
    job_id: str
    batch_id: str | None
    source: str
    transcribed_at: datetime | None = None
    start: float
    end: float
    text: str = Field(description="The segment, or the few that a phrase runs through.")
    language: str = Field(description="That was spoken.")
    speaker: str | None = Field(default=None, description="An id, if it has speakers.")
    speaker_name: str | None = None
    highlights: list[tuple[int, int]] = Field(description="Spans of `text`, in code points.")


ItemT = TypeVar("ItemT")


class Page(BaseModel, Generic[ItemT]):
    items: list[ItemT]
    next_cursor: str | None


class Hits(Page[Hit]):
    """A page of a search."""


class ErrorDetail(Problem):
    type: str
    param: str | None


class ErrorBody(BaseModel):
    error: ErrorDetail
