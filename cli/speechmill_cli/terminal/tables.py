"""A client, and how its answers are shown."""

import json
import os
import sys
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from speechmill import locations
from speechmill.client.client import Client
from speechmill.errors import UsageError
from speechmill.formats.table import TEXT_FORMATS
from speechmill.schemas.responses import (
    KEPT_REMEDY,
    OUTPUT_KEPT,
    Batch,
    BatchState,
    Job,
    JobState,
    Problem,
    Worker,
)
from speechmill.schemas.schedules import Schedule
from speechmill_cli.flags import values
from speechmill_cli.server import connect
from speechmill_cli.terminal.text import length, note, say

_NOTE_SECONDS = 10


def follow_batch(client: Client, batch: Batch) -> Batch:
    while not batch.is_finished:
        note(_batch_progress(batch))
        try:
            return client.wait_batch(batch.id, timeout=_NOTE_SECONDS)
        except TimeoutError:
            batch = client.batch(batch.id)
    return batch


class ServerConsole:
    def __init__(self, url: str | None, as_json: bool) -> None:
        self.client = connect(values.settings(), url)
        self._as_json = as_json

    def place(self, text: str | None) -> str | None:
        """A relative path is taken from here, which serves when the server shares this disk."""
        if not text or locations.has_scheme(text):
            return text
        return os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111

    def upload(self, path: str, options: dict[str, Any], **more: Any) -> Job:
        try:
            return self.client.upload(path, options, **more)
        except OSError as error:
            raise UsageError(f"source {path}: {error.strerror}") from error

    def show_job(self, job: Job, wait: bool) -> bool:
        """Returns False if it was waited for and did not succeed."""
        if wait and job.notice:
            note(job.notice.message)
        self.show(job := self.client.wait(job.id) if wait else job)
        return not wait or job.state == JobState.SUCCEEDED

    def show_batch(self, batch: Batch, wait: bool) -> bool:
        self.show(batch := follow_batch(self.client, batch) if wait else batch)
        has_gaps = batch.counts.failed or batch.counts.cancelled or batch.notice
        return not wait or (batch.state == BatchState.FINISHED and not has_gaps)

    def show(self, view: Job | Batch) -> None:
        if self._as_json:
            return self.table([view])
        return _say_fields(view.model_dump(mode="json"))

    def show_schedule(self, schedule: Schedule) -> None:
        if self._as_json:
            return self.table([schedule])
        zone = ZoneInfo(schedule.timezone)
        times = ", ".join(_clock(time, zone) for time in schedule.next_runs)
        readable = {
            "next_runs": times or None,
            "last_run": schedule.last_run and _line(schedule.last_run),
        }
        return _say_fields(schedule.model_dump(mode="json") | readable)

    def table(self, views: Iterable[Job | Batch | Schedule | Worker]) -> None:
        for view in views:
            say(json.dumps(view.model_dump(mode="json")) if self._as_json else _line(view))

    def write_result(self, job_id: str, name: Any, version: int | None = None) -> None:
        if not name and self.client.job(job_id).kind == "transcribe":
            name = "txt"
        if sys.stdout.isatty() and (name == "docx" or name not in TEXT_FORMATS):
            raise UsageError(f"this is {name or 'audio'}, not text: send it to a file with > FILE")
        if name in TEXT_FORMATS:
            sys.stdout.buffer.write(self.client.download(job_id, name, version))
        else:
            sys.stdout.buffer.writelines(self.client.audio(job_id, name))
        sys.stdout.buffer.flush()

    def write(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            sys.stdout.buffer.write(piece.encode())
        sys.stdout.buffer.flush()


def _say_fields(fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        if value not in (None, [], {}):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            say(f"{name:<14} {text}")


def _clock(time: datetime, zone: ZoneInfo | None = None) -> str:
    return f"{time.astimezone(zone):%a %Y-%m-%d %H:%M %Z}"


def _line(view: Job | Batch | Schedule | Worker) -> str:
    if isinstance(view, Schedule):
        times = [f"next {_clock(time, ZoneInfo(view.timezone))}" for time in view.next_runs]
        last = f"last run {_batch_progress(view.last_run)}" if view.last_run else "no run yet"
        return f"{view.id}  {view.name}  {view.cron}  {times[0] if times else 'paused'}  {last}"
    if isinstance(view, Worker):
        work = f"{view.num_running} running, {view.num_succeeded:,} done"
        work += "" if view.is_accepting else ", taking no new jobs"
        return f"{view.id}  {view.host}  {view.device}  {', '.join(view.models)}  {work}"
    if isinstance(view, Batch):
        began = f"{_clock(view.created_at)}  " if view.schedule_id else ""
        return f"{view.id}  {began}{view.source or view.manifest}  {_batch_progress(view)}"
    why = _why(view.error or view.notice)
    why += "" if view.doubt is None else f" | doubt {view.doubt:.2f}"
    return f"{view.id}  {view.state:<9}  {view.progress:>4.0%}  {view.source}{why}"


def _batch_progress(batch: Batch) -> str:
    counts = ", ".join(f"{number:,} {state}" for state, number in batch.counts if number)
    if batch.summary.doubtful:
        counts += f", {batch.summary.doubtful:,} doubtful"
    nothing = "no files yet" if batch.state == "listing" else "no files"
    parts = [batch.state, counts or nothing, f"{length(batch.audio_seconds)} of audio"]
    if batch.eta_seconds is not None:
        parts.append(f"{timedelta(seconds=round(batch.eta_seconds))} left")
    if batch.summary.output_kept:
        parts.append(f"{batch.summary.output_kept:,} {OUTPUT_KEPT}: {KEPT_REMEDY}")
    return " | ".join(parts) + _why(batch.error or batch.notice)


def _why(problem: Problem | None) -> str:
    return f" | {problem.message} ({problem.code})" if problem else ""
