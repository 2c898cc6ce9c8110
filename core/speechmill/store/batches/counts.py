"""Count a batch's jobs, estimate its time left, and close it when nothing is left.

A counter that every job updated would make the workers queue for one row, and counting a million
jobs for each poll would be slow. So the scheduler counts now and then, and keeps the counts.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, case, cast, exists, func, select

from speechmill.errors import ErrorCode
from speechmill.schemas.responses import ACTIVE, UNFINISHED, BatchState, JobState
from speechmill.store.batches.control import any_unfinished, cancel_some, change_batch, lock_batch
from speechmill.store.database import Database
from speechmill.store.tables import batches, jobs, results

_MAX_SHARE_OF_TIME = 0.05
_MARK_SECONDS = 10
_NUM_MARKS = 30
IS_CHECKED = exists().where(
    results.c.result_key == jobs.c.result_key, results.c.checked_at.is_not(None)
)


@dataclass(frozen=True)
class Progress:
    counts: dict[JobState, int]
    audio_seconds: float
    bytes_done: float
    bytes_left: float
    num_doubtful: int = 0
    num_reused: int = 0
    reused_seconds: float = 0
    num_being_written: int = 0
    num_kept: int = 0
    num_checked: int = 0


def has_warning(code: str | None = None) -> ColumnElement[bool]:
    codes = cast(jobs.c.warnings, Text)
    return codes.contains(f'"{code}"', autoescape=True) if code else codes != "[]"


def count(connection: Connection, batch_id: str) -> Progress:
    weight = case(
        (jobs.c.source_bytes > 0, jobs.c.source_bytes), else_=1
    )  # a manifest has no sizes
    query = (
        select(
            jobs.c.state,
            func.count().label("num_jobs"),
            func.sum(jobs.c.audio_seconds).label("seconds"),
            func.sum(weight * jobs.c.progress).label("done"),
            func.sum(weight * (1.0 - jobs.c.progress)).label("left"),
            func.count().filter(has_warning()).label("doubtful"),
            func.count().filter(jobs.c.is_reused).label("reused"),
            func.sum(jobs.c.audio_seconds).filter(jobs.c.is_reused).label("reused_seconds"),
            func.count().filter(jobs.c.error_code == ErrorCode.BEING_WRITTEN).label("unwritten"),
            func.count(jobs.c.kept).label("kept"),
            func.count().filter(has_warning(), IS_CHECKED).label("checked"),
        )
        .where(jobs.c.batch_id == batch_id)
        .group_by(jobs.c.state)
    )
    rows = connection.execute(query).all()
    return Progress(
        counts=dict.fromkeys(JobState, 0) | {JobState(r.state): r.num_jobs for r in rows},
        audio_seconds=sum(row.seconds for row in rows),
        bytes_done=sum(float(row.done) for row in rows),
        bytes_left=sum(float(row.left) for row in rows if row.state in UNFINISHED),
        num_doubtful=sum(row.doubtful for row in rows),
        num_reused=sum(row.reused for row in rows),
        reused_seconds=sum(row.reused_seconds or 0 for row in rows),
        num_being_written=sum(row.unwritten for row in rows),
        num_kept=sum(row.kept for row in rows),
        num_checked=sum(row.checked for row in rows),
    )


def pace(marks: Sequence[Sequence[float]], now: float, done: float) -> tuple[list[Any], float]:
    """Add to the marks of time and bytes done. Returns them, and the bytes a second they show."""
    if not marks or done <= marks[0][1]:  # time spent waiting for a worker is not pace
        return [[now, done]], 0.0
    rate = (done - marks[0][1]) / max(now - marks[0][0], 1e-3)
    added = [[now, done]] if now - marks[-1][0] >= _MARK_SECONDS else []
    return [*marks, *added][-_NUM_MARKS:], rate


class BatchCounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def progress(self, batch_id: str) -> Progress:
        with self._database.read() as connection:
            return count(connection, batch_id)

    def settle_due(self) -> None:
        query = select(batches.c.id).where(batches.c.count_after <= self._database.now)
        with self._database.read() as connection:
            due = connection.scalars(query.order_by(batches.c.count_after)).all()
        for batch_id in due:
            if not self._close(batch_id):
                self._refresh(batch_id, len(due))

    def _close(self, batch_id: str) -> bool:
        """Returns whether the batch was seen to."""
        with self._database.write() as connection:
            batch = lock_batch(connection, batch_id)
            is_halted = batch.state in (BatchState.CANCELLED, BatchState.FAILED)
            if is_halted:
                cancel_some(self._database, connection, batch_id)
            elif not batch.is_listed:
                return False
            if any_unfinished(connection, batch_id):
                return is_halted
            change_batch(
                connection,
                batch_id,
                state=batch.state if is_halted else BatchState.FINISHED,
                counts=vars(count(connection, batch_id)),
                count_after=None,
                finished_at=batch.finished_at or self._database.now,
            )
            return True

    def _refresh(self, batch_id: str, num_due: int) -> None:
        started = time.monotonic()
        progress = self.progress(batch_id)
        pause = (time.monotonic() - started) * num_due / _MAX_SHARE_OF_TIME
        with self._database.write() as connection:
            batch = lock_batch(connection, batch_id)
            if batch.count_after is None:  # another scheduler has closed it
                return
            now = self._database.time(connection)
            earlier = (batch.counts or {}).get("marks", []) if batch.state in ACTIVE else []
            marks, rate = pace(earlier, now, progress.bytes_done)
            eta = round(progress.bytes_left / rate, 1) if rate and batch.is_listed else None
            counts = vars(progress) | {"marks": marks, "eta_seconds": eta}
            change_batch(connection, batch_id, counts=counts, count_after=now + pause)
