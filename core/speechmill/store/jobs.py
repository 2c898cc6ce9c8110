"""A job's transitions on a worker's side. Whatever a worker writes is fenced by its attempt."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Label,
    Update,
    bindparam,
    case,
    exists,
    literal_column,
    null,
    select,
    tuple_,
    update,
)

from speechmill.errors import NOT_MEDIA, PASSING_FAULTS, ErrorCode, JobError
from speechmill.recipe import AnyOptions, Kind, kind_of, options_of
from speechmill.schemas import ACTIVE, JobState
from speechmill.store.database import Database
from speechmill.store.tables import batches, jobs

# A crash takes all of a worker's jobs with it. One that is lost twice at one spot runs alone.
SUSPECT_LOSSES, MAX_LOSSES = 2, 5
_MAX_PAUSE_SECONDS = 3600
NO_LEASE = {"worker_id": None, "lease_expires_at": None}
NO_ERROR = {"error_code": None, "error_message": None}
FRESH_TRIES = {
    "state": JobState.QUEUED,
    "num_failures": 0,
    "num_losses": 0,
    "not_before": 0.0,
    "finished_at": None,
    "owed_webhook": jobs.c.webhook_url,
    **NO_ERROR,
}


class LeaseLostError(Exception):
    """The work now belongs to a later attempt, or is cancelled or gone."""


class Ticket(NamedTuple):
    """A job as it stands between two claims."""

    job_id: str
    attempt: int


@dataclass(frozen=True)
class Claim:
    """One attempt at one job."""

    job_id: str
    attempt: int
    batch_id: str | None
    num_failures: int
    is_suspect: bool
    is_optional: bool
    priority: int
    model: str
    options: AnyOptions
    roots: list[str] | None
    source: str
    source_version: str
    result_key: str  # empty until a worker, which knows its model's revision, has set it
    destination: str | None
    destination_key: str
    formats: tuple[str, ...]
    audio_seconds: float  # that earlier attempts have done
    quiet_seconds: float  # a run leaves a file that was written less long ago
    text: str | None  # of a text:// source

    @property
    def kind(self) -> Kind:
        return kind_of(self.options)

    @property
    def ticket(self) -> Ticket:
        return Ticket(self.job_id, self.attempt)


def pause_after(num_failures: int) -> float:
    return min(4.0 ** (num_failures - 1), _MAX_PAUSE_SECONDS)


# The statements that every job runs are built once: building one costs more than running it.
HELD = (
    jobs.c.id == bindparam("held_id"),
    jobs.c.attempt == bindparam("held_attempt"),
    jobs.c.state == JobState.RUNNING,
)
FENCED = update(jobs).where(*HELD)


def fenced_update(
    connection: Connection, claim: Claim, statement: Update = FENCED, /, **values: Any
) -> None:
    """Change the job if the claim still holds. Its row then stays locked until the commit."""
    held = {"held_id": claim.job_id, "held_attempt": claim.attempt}
    known = {"source_version": claim.source_version, "result_key": claim.result_key or None}
    if connection.execute(statement, held | known | values).rowcount == 0:
        raise LeaseLostError(claim.job_id)


class Jobs:
    def __init__(self, database: Database, max_tries: int = 3) -> None:
        self._database = database
        self._max_tries = max_tries
        now = database.now
        halted = exists().where(batches.c.id == jobs.c.batch_id, batches.c.state.not_in(ACTIVE))
        self._claim = (
            update(jobs)
            .where(jobs.c.id == bindparam("job"), jobs.c.state == JobState.QUEUED)
            .where(jobs.c.not_before <= now, ~halted)
            .values(
                state=JobState.RUNNING,
                attempt=jobs.c.attempt + 1,
                worker_id=bindparam("worker"),
                lease_expires_at=now + bindparam("seconds", type_=Double),
                started_at=now,
                content_key=None,
            )
            .returning(jobs, *map(_of_batch, ("options", "roots", "formats", "quiet_seconds")))
        )

    def claim(self, job_id: str, worker_id: str, lease_seconds: float) -> Claim | None:
        given = {"job": job_id, "worker": worker_id, "seconds": lease_seconds}
        with self._database.write_once() as connection:
            if (job := connection.execute(self._claim, given).first()) is None:
                return None
        return Claim(
            job_id=job.id,
            attempt=job.attempt,
            batch_id=job.batch_id,
            num_failures=job.num_failures,
            is_suspect=job.num_losses >= SUSPECT_LOSSES,
            is_optional=job.is_optional,
            priority=job.priority,
            model=job.model,
            options=options_of(job.kind, (job.batch_options or {}) | (job.options or {})),
            roots=job.batch_roots if job.batch_id else job.roots,
            source=job.source,
            source_version=job.source_version,
            result_key=job.result_key or "",
            destination=job.destination,
            destination_key=job.destination_key,
            formats=tuple(job.batch_formats or ()),
            audio_seconds=job.audio_seconds,
            quiet_seconds=job.batch_quiet_seconds or 0,
            text=job.text,
        )

    def held_by(self, worker_id: str) -> set[Ticket]:
        query = select(jobs.c.id, jobs.c.attempt).where(
            _is_running(), jobs.c.worker_id == worker_id
        )
        with self._database.read() as connection:
            return {Ticket(*row) for row in connection.execute(query)}

    def renew(self, tickets: Collection[Ticket], lease_seconds: float) -> int:
        expiry = self._database.now + lease_seconds
        return self._change_running(_among(tickets), {"lease_expires_at": expiry})

    def fail(self, claim: Claim, error: JobError) -> JobState:
        """Queue the job again after a pause if the fault may pass and tries are left."""
        count, now = claim.num_failures + 1, self._database.now
        values: dict[str, Any] = {"error_code": error.code, "error_message": error.message}
        if error.code in PASSING_FAULTS and count < self._max_tries:
            values |= {"state": JobState.QUEUED, "not_before": now + pause_after(count)}
        elif error.code == ErrorCode.BEING_WRITTEN:
            values |= {"state": JobState.SKIPPED, "finished_at": now}
        elif claim.is_optional and error.code in NOT_MEDIA:
            values |= {"state": JobState.SKIPPED, "finished_at": now, **NO_ERROR}
        else:
            values |= {"state": JobState.FAILED, "finished_at": now}
        with self._database.write() as connection:
            fenced_update(connection, claim, FENCED.values(values), num_failures=count, **NO_LEASE)
        return JobState(values["state"])

    def ping(self) -> None:
        """Raise unless a lease could be written now."""
        with self._database.write() as connection:
            connection.execute(select(self._database.now))

    def reap(self) -> int:
        """Take back the jobs whose lease has run out."""
        return self._change_running(jobs.c.lease_expires_at < self._database.now, self._loss())

    def reap_worker(self, worker_id: str) -> int:
        """Take back the jobs of a worker that is known to be dead."""
        return self._change_running(jobs.c.worker_id == worker_id, self._loss())

    def give_up(self, tickets: Collection[Ticket], seconds: float) -> int:
        """Take back jobs that hang. One may have hung the others, so it counts as a crash does."""
        cause = f"no progress was made on this file for {seconds:g} s"
        return self._change_running(_among(tickets), self._loss(ErrorCode.STALLED, cause))

    def release(self, tickets: Collection[Ticket]) -> int:
        """Queue the jobs again, without using up a try."""
        return self._change_running(_among(tickets), {"state": JobState.QUEUED, **NO_LEASE})

    def _change_running(self, which: ColumnElement[bool], values: dict[str, Any]) -> int:
        with self._database.write() as connection:
            return change_jobs(connection, (_is_running(), which), values)

    def _loss(
        self,
        code: ErrorCode = ErrorCode.WORKER_LOST,
        cause: str = "the worker died while it held this file",
    ) -> dict[str, Any]:
        final = jobs.c.num_losses + 1 >= MAX_LOSSES
        message = (
            f"{cause}; it was lost {MAX_LOSSES} times at one spot, "
            f"the last {MAX_LOSSES - SUSPECT_LOSSES} with nothing else running"
        )
        return {
            "state": case((final, JobState.FAILED.value), else_=JobState.QUEUED.value),
            "finished_at": case((final, self._database.now), else_=null()),
            "num_losses": jobs.c.num_losses + 1,
            "error_code": case((final, code.value), else_=jobs.c.error_code),
            "error_message": case((final, message), else_=jobs.c.error_message),
            **NO_LEASE,
        }


def change_jobs(
    connection: Connection, which: Collection[ColumnElement[bool]], values: dict[str, Any]
) -> int:
    """Rows are locked in one order, so two changes of many jobs cannot deadlock."""
    locked = select(jobs.c.id).where(*which).order_by(jobs.c.id).with_for_update(key_share=True)
    if not (ids := connection.scalars(locked).all()):
        return 0
    return connection.execute(update(jobs).where(jobs.c.id.in_(ids)).values(values)).rowcount


def _of_batch(name: str) -> Label[Any]:
    # Spelled out, since SQLAlchemy drops the tables' names in SQLite's RETURNING.
    query = f"(SELECT batches.{name} FROM batches WHERE batches.id = jobs.batch_id)"
    return literal_column(query, batches.c[name].type).label(f"batch_{name}")


def _is_running() -> ColumnElement[bool]:
    return jobs.c.state == JobState.RUNNING


def _among(tickets: Collection[Ticket]) -> ColumnElement[bool]:
    return tuple_(jobs.c.id, jobs.c.attempt).in_(list(map(tuple, tickets)))
