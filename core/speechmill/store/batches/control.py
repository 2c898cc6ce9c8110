"""What a caller can do to a batch. Every change begins by locking the batch's row."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select, update

from speechmill.errors import ErrorCode
from speechmill.schemas.responses import OPEN, UNFINISHED, BatchState, JobState
from speechmill.store.batches.submission import Submission, insert_once
from speechmill.store.database import Database
from speechmill.store.errors import ConflictError, NotFoundError
from speechmill.store.jobs.transitions import FRESH_TRIES, NO_ERROR, NO_LEASE, change_jobs
from speechmill.store.tables import batches, jobs, new_id

CHUNK_SIZE = 2000  # jobs that one transaction changes
NEW_BATCH = {
    "state": BatchState.LISTING,
    "listing": 1,
    "is_listed": False,
    "list_after": 0.0,
    "num_failures": 0,
    "num_listed": 0,
}


@dataclass(frozen=True)
class Origin:
    """Where a batch's files come from and where their outputs go."""

    source: str | None
    manifest: str | None
    output: str | None
    formats: Sequence[str]
    patterns: Sequence[Sequence[str]]  # include, exclude


def lock_batch(connection: Connection, batch_id: str) -> Row[Any]:
    query = select(batches).where(batches.c.id == batch_id).with_for_update(key_share=True)
    if (batch := connection.execute(query).first()) is None:
        raise NotFoundError("batch", batch_id)
    return batch


def lock_own_batch(connection: Connection, batch_id: str) -> Row[Any]:
    if (batch := lock_batch(connection, batch_id)).command_key:
        message = "this belongs to a command, which alone can stop or repeat it"
        raise ConflictError("owned_by_command", message)
    return batch


def change_batch(connection: Connection, batch_id: str, **values: Any) -> None:
    connection.execute(update(batches).where(batches.c.id == batch_id).values(values))


def some_jobs(
    connection: Connection, batch_id: str, state: JobState, limit: int, *more: ColumnElement[bool]
) -> Sequence[Row[Any, Any]]:
    query = select(jobs.c.id, jobs.c.number).where(
        jobs.c.batch_id == batch_id, jobs.c.state == state
    )
    return connection.execute(query.where(*more).order_by(jobs.c.number).limit(limit)).all()


def any_unfinished(connection: Connection, batch_id: str) -> bool:
    # One statement, so that a job which moves between the two states is not missed.
    first = [
        select(jobs.c.number)
        .where(jobs.c.batch_id == batch_id, jobs.c.state == state)
        .order_by(jobs.c.number)
        .limit(1)
        .scalar_subquery()
        for state in UNFINISHED
    ]
    return any(number is not None for number in connection.execute(select(*first)).one())


def cancel_some(database: Database, connection: Connection, batch_id: str) -> None:
    """Cancel the running jobs and one chunk of the queued ones."""
    cancelled = {
        "state": JobState.CANCELLED,
        "finished_at": database.now,
        "error_code": ErrorCode.BATCH_STOPPED,  # by which a retry of the batch knows them
        "error_message": "its batch was cancelled, or could not be listed to the end",
        **NO_LEASE,
    }
    ids = [
        job.id for state in UNFINISHED for job in some_jobs(connection, batch_id, state, CHUNK_SIZE)
    ]
    change_jobs(connection, (jobs.c.id.in_(ids), jobs.c.finished_at.is_(None)), cancelled)


def pause_batch(
    database: Database, connection: Connection, batch: Row[Any], *, is_stopped: bool
) -> None:
    """Running jobs are handed back with their finished windows. Listing goes on."""
    paused = {"paused_at": batch.paused_at or database.now, "is_stopped": is_stopped}
    change_batch(connection, batch.id, state=BatchState.PAUSED, count_after=0.0, **paused)
    running = jobs.c.batch_id == batch.id, jobs.c.state == JobState.RUNNING
    change_jobs(connection, running, {"state": JobState.QUEUED, **NO_LEASE})


def resume_batch(database: Database, connection: Connection, batch: Row[Any]) -> None:
    awake = _awake(database, batch)
    change_batch(connection, batch.id, state=_active_state(batch), count_after=0.0, **awake)


def reopen(database: Database, connection: Connection, batch: Row[Any], roots: list[str]) -> None:
    """Let a batch run again. One that is paused stays so."""
    state = batch.state if batch.state in OPEN else _active_state(batch)
    again = {"finished_at": None, "owed_webhook": batch.webhook_url, "count_after": 0.0}
    if batch.state not in OPEN:
        again |= {"num_failures": 0, "list_after": 0.0, "listing": batch.listing + 1, **NO_ERROR}
        again |= _awake(database, batch)
    change_batch(connection, batch.id, state=state, roots=roots, **again)


class Batches:
    def __init__(self, database: Database) -> None:
        self._database = database

    def submit(self, submission: Submission, origin: Origin) -> str:
        row = {"id": new_id(), "count_after": 0.0, **NEW_BATCH, **vars(origin)}
        with self._database.write() as connection:
            return insert_once(self._database, connection, batches, submission, row)

    def pause(self, batch_id: str) -> None:
        with self._database.write() as connection:
            _require(batch := lock_own_batch(connection, batch_id), OPEN, "paused")
            pause_batch(self._database, connection, batch, is_stopped=False)

    def resume(self, batch_id: str) -> None:
        with self._database.write() as connection:
            _require(batch := lock_own_batch(connection, batch_id), OPEN, "resumed")
            resume_batch(self._database, connection, batch)

    def cancel(self, batch_id: str) -> None:
        """No job starts after this. The scheduler marks those beyond the first chunk."""
        with self._database.write() as connection:
            batch = lock_own_batch(connection, batch_id)
            _require(batch, (*OPEN, BatchState.CANCELLED), "cancelled")
            change_batch(connection, batch_id, state=BatchState.CANCELLED, count_after=0.0)
            cancel_some(self._database, connection, batch_id)

    def retry(self, batch_id: str, roots: list[str]) -> None:
        """Queue again the jobs that failed or were stopped with the batch. Safe to repeat."""
        wanted = {
            JobState.FAILED: jobs.c.error_code != ErrorCode.INVALID_ROW,
            JobState.CANCELLED: jobs.c.error_code == ErrorCode.BATCH_STOPPED,
        }
        after = dict.fromkeys(wanted, -1)
        for turn in count():
            with self._database.write() as connection:
                batch = lock_own_batch(connection, batch_id)
                is_halted = batch.state in (BatchState.CANCELLED, BatchState.FAILED)
                if is_halted and turn:  # again, meanwhile
                    return
                ids = []
                for state, condition in wanted.items():
                    ahead = jobs.c.number > after[state]
                    for job in some_jobs(connection, batch_id, state, CHUNK_SIZE, condition, ahead):
                        ids.append(job.id)
                        after[state] = job.number
                if ids or is_halted:
                    reopen(self._database, connection, batch, roots)
                if not ids:
                    return
                change_jobs(connection, (jobs.c.id.in_(ids),), FRESH_TRIES)


def _awake(database: Database, batch: Row[Any]) -> dict[str, Any]:
    if (since := batch.paused_at or batch.finished_at) is None:
        return {}
    idle_seconds = database.now - since + (batch.idle_seconds or 0)
    return {"idle_seconds": idle_seconds, "paused_at": None, "is_stopped": None}


def _active_state(batch: Row[Any]) -> BatchState:
    return BatchState.RUNNING if batch.is_listed else BatchState.LISTING


def _require(batch: Row[Any], states: Sequence[BatchState], done: str) -> None:
    if batch.state not in states:
        raise ConflictError("wrong_state", f"a {batch.state} batch cannot be {done}")
