"""What a caller can do to one job."""

from collections.abc import Callable, Collection
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, select, update

from speechmill.errors import ErrorCode
from speechmill.places.storage import upload_key
from speechmill.schemas.responses import UNFINISHED, BatchState, JobState
from speechmill.store.batches.control import change_batch, lock_batch, lock_own_batch, reopen
from speechmill.store.batches.entries import Entry, job_row
from speechmill.store.batches.submission import Submission, insert_once
from speechmill.store.database import Database
from speechmill.store.errors import ConflictError, NotFoundError
from speechmill.store.jobs.transitions import FRESH_TRIES, NO_LEASE
from speechmill.store.results import trash
from speechmill.store.results.ledger import unsettle
from speechmill.store.results.sources import has_owner, source_key
from speechmill.store.tables import failures, jobs, ledger, results
from speechmill.transcript.options import digest


class JobControl:
    def __init__(self, database: Database) -> None:
        self._database = database

    def submit(self, job_id: str, submission: Submission, entry: Entry) -> str:
        """Returns `job_id`, or the id of the job that the same request made before."""
        row = {"id": job_id, "number": 0, "listing": 0, **job_row(entry)}
        with self._database.write() as connection:
            made = insert_once(self._database, connection, jobs, submission, row)
            if made == job_id:
                trash.keep(connection, upload_key(job_id))
            return made

    def free_request_key(self, request_key: str, seconds: float) -> None:
        """Let the key make a new job, if the one that has it ended longer ago than this."""
        old = jobs.c.request_key == request_key, jobs.c.finished_at < self._database.now - seconds
        with self._database.write() as connection:
            connection.execute(update(jobs).where(*old).values(request_key=None))

    def cancel(self, job_id: str) -> None:
        cancelled = {"state": JobState.CANCELLED, "finished_at": self._database.now, **NO_LEASE}
        with self._database.write() as connection:
            job, _ = _lock(connection, job_id)
            if job.state != JobState.CANCELLED:
                _require(job, UNFINISHED, "cancelled")
                connection.execute(update(jobs).where(jobs.c.id == job_id).values(cancelled))

    def retry(self, job_id: str, roots: list[str]) -> None:
        with self._database.write() as connection:
            job, batch = _lock(connection, job_id)
            if job.state in UNFINISHED:
                return
            _require(job, (JobState.FAILED, JobState.CANCELLED), "retried")
            if job.error_code == ErrorCode.INVALID_ROW:
                raise ConflictError("wrong_state", f"correct the manifest: {job.error_message}")
            if batch and batch.state in (BatchState.CANCELLED, BatchState.FAILED):
                raise ConflictError("wrong_state", f"its batch is {batch.state}: retry the batch")
            if batch:
                reopen(self._database, connection, batch, roots)
            fresh = FRESH_TRIES | {"roots": None if batch else roots}
            connection.execute(update(jobs).where(jobs.c.id == job_id).values(fresh))

    def delete(self, job_id: str) -> list[str]:
        """Its file becomes new to the next run. Returns the keys that it has put in the trash."""
        with self._database.write() as connection:
            job, _ = _lock(connection, job_id, lock_batch)
            # The jobs from before its recording moved here are no reason to keep the result.
            here = source_key(job.source, job.source_version)
            its = select(results.c.owner).where(results.c.result_key == job.result_key)
            owner = connection.scalar(its)
            before = (
                jobs.c.source_key == (here if job.source_key == here else ""),
                jobs.c.source != job.source,
                has_owner(owner),
            )
            keys = connection.scalars(select(jobs.c.result_key).where(*before)).all()
            released = dict.fromkeys(["result_key", "source_key", "document_id"])
            connection.execute(update(jobs).where(*before).values(released))
            unsettle(connection, ledger.c.destination_key == job.destination_key)
            connection.execute(delete(failures).where(failures.c.source_key == digest(job.source)))
            others = exists().where(jobs.c.result_key == results.c.result_key, jobs.c.id != job_id)
            trash.give_up(connection, results.c.result_key.in_([job.result_key, *keys]), ~others)
            dropped = trash.delete_jobs(self._database, connection, [job])
            return dropped + trash.drop_unused(self._database, connection, keys)


def _lock(
    connection: Connection,
    job_id: str,
    lock: Callable[[Connection, str], Row[Any]] = lock_own_batch,
) -> tuple[Row[Any], Row[Any] | None]:
    """The job and its batch. The batch is locked first, as everywhere."""
    query = select(jobs).where(jobs.c.id == job_id)
    batch = None
    if batch_id := connection.scalar(query.with_only_columns(jobs.c.batch_id)):
        batch = lock(connection, batch_id)
        change_batch(connection, batch_id, count_after=None if batch.command_key else 0.0)
    if (job := connection.execute(query.with_for_update()).first()) is None:
        raise NotFoundError("job", job_id)
    return job, batch


def _require(job: Row[Any], states: Collection[JobState], done: str) -> None:
    if job.state not in states:
        raise ConflictError("wrong_state", f"a {job.state} job cannot be {done}")
