"""A job's transitions. Whatever a worker writes is fenced by the attempt that it holds."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, null, select, true, tuple_, update

from speechmill.errors import PASSING_FAULTS, ErrorCode, JobError
from speechmill.recipe import Recipe
from speechmill.store.database import Database
from speechmill.store.tables import JobState, batches, jobs

MAX_FAILURES = 3
_BACKOFF_SECONDS = 1.0  # times the square of the number of failures
# A crash takes all of a worker's jobs with it. One that is lost twice runs alone from then on.
SUSPECT_LOSSES, MAX_LOSSES = 2, 5
NO_LEASE = {"worker_id": None, "lease_expires_at": None}
FRESH_TRIES = {
    "state": JobState.QUEUED,
    "num_failures": 0,
    "num_losses": 0,
    "not_before": 0.0,
    "error_code": None,
    "error_message": None,
    "finished_at": None,
}


class LeaseLostError(Exception):
    """The job now belongs to a later attempt, or is gone."""


@dataclass(frozen=True)
class Claim:
    """One attempt at one job."""

    job_id: str
    attempt: int
    source: str
    source_version: str
    destination: str
    destination_key: str
    result_key: str
    recipe: Recipe
    formats: tuple[str, ...]
    is_suspect: bool


def fenced_update(connection: Connection, claim: Claim, **values: Any) -> None:
    """Change the job if the claim still holds. Its row then stays locked until the commit."""
    statement = update(jobs).where(_held(claim)).values(attempt=claim.attempt, **values)
    if connection.execute(statement).rowcount == 0:
        raise LeaseLostError(claim.job_id)


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def due(self, batch_id: str, limit: int) -> list[tuple[str, int]]:
        """The id and attempt of the batch's next jobs, oldest first."""
        query = select(jobs.c.id, jobs.c.attempt).where(jobs.c.batch_id == batch_id, self._is_due())
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(jobs.c.id).limit(limit))
            return [(row.id, row.attempt) for row in rows]

    def claim(self, job_id: str, worker_id: str, lease_seconds: float) -> Claim | None:
        statement = (
            update(jobs)
            .where(jobs.c.id == job_id, self._is_due())
            .values(
                state=JobState.RUNNING,
                attempt=jobs.c.attempt + 1,
                worker_id=worker_id,
                lease_expires_at=self._database.now + lease_seconds,
            )
            .returning(jobs)
        )
        with self._database.write() as connection:
            job = connection.execute(statement).first()
            if job is None:
                return None
            batch = connection.execute(select(batches).where(batches.c.id == job.batch_id)).one()
        return Claim(
            job_id=job.id,
            attempt=job.attempt,
            source=job.source,
            source_version=job.source_version,
            destination=job.destination,
            destination_key=job.destination_key,
            result_key=job.result_key,
            recipe=Recipe.model_validate(batch.recipe),
            formats=tuple(batch.formats),
            is_suspect=job.num_losses >= SUSPECT_LOSSES,
        )

    def renew(self, claims: Collection[Claim], lease_seconds: float) -> set[tuple[str, int]]:
        """Extend the leases. Returns the id and attempt of those that still hold."""
        statement = (
            update(jobs)
            .where(jobs.c.state == JobState.RUNNING, _among(claims))
            .values(lease_expires_at=self._database.now + lease_seconds)
            .returning(jobs.c.id, jobs.c.attempt)
        )
        with self._database.write() as connection:
            return {(row.id, row.attempt) for row in connection.execute(statement)}

    def fail(self, claim: Claim, error: JobError) -> None:
        """Queue the job again after a pause if the fault may pass and tries are left."""
        with self._database.write() as connection:
            fenced_update(connection, claim, **self._failure(error))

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

    def release(self, claims: Collection[Claim]) -> int:
        """Queue the jobs again, without using up a try."""
        return self._change_running(_among(claims), {"state": JobState.QUEUED, **NO_LEASE})

    def _change_running(self, which: ColumnElement[bool], values: dict[str, Any]) -> int:
        statement = update(jobs).where(jobs.c.state == JobState.RUNNING, which).values(values)
        with self._database.write() as connection:
            return connection.execute(statement).rowcount

    def _is_due(self) -> ColumnElement[bool]:
        return (jobs.c.state == JobState.QUEUED) & (jobs.c.not_before <= self._database.now)

    def _loss(self) -> dict[str, Any]:
        final = jobs.c.num_losses + 1 >= MAX_LOSSES
        message = (
            f"{MAX_LOSSES} workers died while they held this file, "
            f"the last {MAX_LOSSES - SUSPECT_LOSSES} with nothing else running"
        )
        return {
            "state": case((final, JobState.FAILED.value), else_=JobState.QUEUED.value),
            "finished_at": case((final, self._database.now), else_=null()),
            "num_losses": jobs.c.num_losses + 1,
            "error_code": case((final, ErrorCode.WORKER_LOST.value), else_=jobs.c.error_code),
            "error_message": case((final, message), else_=jobs.c.error_message),
            **NO_LEASE,
        }

    def _failure(self, error: JobError) -> dict[str, Any]:
        count, now = jobs.c.num_failures + 1, self._database.now
        final = count >= MAX_FAILURES if error.code in PASSING_FAULTS else true()
        return {
            "state": case((final, JobState.FAILED.value), else_=JobState.QUEUED.value),
            "finished_at": case((final, now), else_=null()),
            "num_failures": count,
            "not_before": now + _BACKOFF_SECONDS * count * count,
            "error_code": error.code,
            "error_message": error.message,
            **NO_LEASE,
        }


def _held(claim: Claim) -> ColumnElement[bool]:
    same = (jobs.c.id == claim.job_id) & (jobs.c.attempt == claim.attempt)
    return same & (jobs.c.state == JobState.RUNNING)


def _among(claims: Collection[Claim]) -> ColumnElement[bool]:
    return tuple_(jobs.c.id, jobs.c.attempt).in_([(c.job_id, c.attempt) for c in claims])
