"""Figures for an operator: what waits, what has failed, and when each schedule last worked."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Column, ColumnElement, Row, func, select

from speechmill.schemas.responses import (
    ACTIVE,
    OPEN,
    UNFINISHED,
    Backlog,
    BatchState,
    JobState,
    Waiting,
)
from speechmill.store.database import Database
from speechmill.store.tables import batches, jobs, outbox, schedules

# A file's length is not known until it is read. These hold until its batch has finished some.
_BYTES_PER_SECOND, _SECONDS_PER_FILE = 16_000, 300


class Statistics:
    def __init__(self, database: Database) -> None:
        self._database = database

    def backlog(self, models: Iterable[str] = ()) -> Backlog:
        """Work that a worker could do now, so none that is paused or a command's."""
        now, size = self._database.now, jobs.c.source_bytes
        single = (
            select(jobs.c.model, func.count(), func.sum(size), func.count().filter(size == 0))
            .add_columns(now - func.min(jobs.c.created_at))
            .where(jobs.c.batch_id.is_(None), jobs.c.state.in_(UNFINISHED))
            .group_by(jobs.c.model)
        )
        age = now - batches.c.created_at - func.coalesce(batches.c.idle_seconds, 0)
        active = select(batches.c.model, batches.c.counts, age).where(
            batches.c.state.in_(ACTIVE), batches.c.command_key.is_(None)
        )
        parts: dict[str, list[tuple[int, float, float]]] = defaultdict(list)
        for model, count, num_bytes, num_unsized, oldest in self._rows(single):
            seconds = float(num_bytes) / _BYTES_PER_SECOND + num_unsized * _SECONDS_PER_FILE
            parts[model].append((count, seconds, oldest))
        for model, counted, oldest in self._rows(active):
            if count := counted and sum(counted["counts"][state] for state in UNFINISHED):
                parts[model].append((count, _seconds_left(counted, count), oldest))
        each = {model: _waiting(parts[model]) for model in {*models, *parts}}
        return Backlog(**dict(_waiting([p for own in parts.values() for p in own])), models=each)

    def count_by(self, column: Column[Any], *which: ColumnElement[bool]) -> dict[str, int]:
        rows = self._rows(select(column, func.count()).where(*which).group_by(column))
        return dict(rows)

    def failures(self) -> dict[str, int]:
        return self.count_by(jobs.c.error_code, jobs.c.state == JobState.FAILED)

    def num_webhooks(self) -> int:
        return int(self._rows(select(func.count()).select_from(outbox))[0][0])

    def num_in_outage(self) -> int:
        waiting = batches.c.outage.is_not(None), batches.c.state.in_(ACTIVE)
        return sum(self.count_by(batches.c.state, *waiting).values())

    def num_open(self, key_id: str) -> int:
        """A batch counts as one."""
        single = jobs.c.key_id == key_id, jobs.c.state.in_(UNFINISHED), jobs.c.batch_id.is_(None)
        whole = batches.c.key_id == key_id, batches.c.state.in_(OPEN)
        counts = self.count_by(jobs.c.state, *single), self.count_by(batches.c.state, *whole)
        return sum(count for each in counts for count in each.values())

    def schedules(self) -> list[Row[Any]]:
        """With `succeeded_at`, when a run last finished in which not every new file failed."""
        failed, succeeded = (
            batches.c.counts["counts", s].as_integer() for s in ("failed", "succeeded")
        )
        latest = select(func.max(batches.c.finished_at)).where(
            batches.c.schedule_id == schedules.c.id,
            batches.c.state == BatchState.FINISHED,
            (failed == 0) | (succeeded > 0),
        )
        return self._rows(select(schedules, latest.scalar_subquery().label("succeeded_at")))

    def _rows(self, query: Any) -> list[Any]:
        with self._database.read() as connection:
            return list(connection.execute(query))


def _seconds_left(counted: dict[str, Any], num_jobs: int) -> float:
    left: float = counted["bytes_left"]
    if counted["bytes_done"] and counted["audio_seconds"]:
        return float(left * counted["audio_seconds"] / counted["bytes_done"])
    return left / _BYTES_PER_SECOND if left > num_jobs else num_jobs * _SECONDS_PER_FILE


def _waiting(parts: list[tuple[int, float, float]]) -> Waiting:
    counts, seconds, ages = zip(*parts, (0, 0.0, 0.0), strict=True)
    return Waiting(
        jobs=sum(counts),
        audio_hours=round(sum(seconds) / 3600, 4),
        oldest_seconds=round(max(ages), 1),
    )
