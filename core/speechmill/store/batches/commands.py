"""The batch of a command, which each run brings in line with its sources."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, case, exists, select, update

from speechmill.errors import ErrorCode, storable
from speechmill.schemas.responses import OPEN, UNFINISHED, BatchState, JobState
from speechmill.store.batches.control import (
    CHUNK_SIZE,
    NEW_BATCH,
    Origin,
    any_unfinished,
    lock_batch,
)
from speechmill.store.batches.entries import Entry, append_jobs
from speechmill.store.batches.listings import Listing, listing_of, remember_failures
from speechmill.store.batches.submission import Submission
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import FRESH_TRIES, NO_ERROR
from speechmill.store.results.trash import delete_jobs
from speechmill.store.tables import batches, jobs, new_id


class Commands:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin_listing(self, command_key: str, submission: Submission, origin: Origin) -> Listing:
        """Open the command's batch, or reopen it. A redo that was cut short goes on as it began."""
        now = self._database.now
        goes_on = batches.c.finished_at.is_(None) & submission.policy.is_redo
        reopened = {
            "listing": batches.c.listing + 1,
            "state": BatchState.LISTING,
            "is_listed": False,
            "created_at": case((goes_on, batches.c.created_at), else_=now),
            "finished_at": None,
            "outage": None,
            "probe_after": None,
            **NO_ERROR,
        }
        statement = (
            self._database.upsert(batches)
            .values(id=new_id(), command_key=command_key, created_at=now, **NEW_BATCH)
            .values(submission.columns | vars(origin))
            .on_conflict_do_update(index_elements=["command_key"], set_=reopened)
            .returning(batches)
        )
        with self._database.write() as connection:
            return listing_of(connection, connection.execute(statement).one())

    def add(self, listing: Listing, entries: Sequence[Entry]) -> None:
        """A job that still says what its entry does stays."""
        keys = [entry.destination_key for entry in entries]
        listed = (
            jobs.c.batch_id == listing.batch_id,
            self._database.among(jobs.c.destination_key, keys),
        )
        with self._database.write() as connection:
            lock_batch(connection, listing.batch_id)  # two listings of one batch take turns
            found = {j.destination_key: j for j in connection.execute(select(jobs).where(*listed))}
            fresh, retried, replaced, outdated = [], [], list[Row[Any]](), list[Row[Any]]()
            for entry in entries:
                if (job := found.get(entry.destination_key)) is None:
                    fresh.append(entry)
                elif _is_retry(job, entry):  # it keeps its row, and with that its finished windows
                    retried.append(job.id)
                elif not _stands(job, entry):
                    fresh.append(entry)
                    is_replaced = job.state == JobState.SUCCEEDED and entry.state == JobState.QUEUED
                    (replaced if is_replaced and job.text is None else outdated).append(job)
            connection.execute(update(jobs).where(jobs.c.id.in_(retried)).values(FRESH_TRIES))
            # A replaced job holds its result until the next one at its place has succeeded.
            self._set_free(connection, listing, [*replaced, *outdated])
            older = jobs.c.listing < listing.number
            connection.execute(update(jobs).where(*listed, older).values(listing=listing.number))
            append_jobs(self._database, connection, listing.batch_id, listing.number, fresh)
            delete_jobs(self._database, connection, outdated)
            remember_failures(self._database, connection, listing, entries)

    def end_listing(self, listing: Listing) -> None:
        """A job whose source is gone is deleted or, so that its text can be found, set free.

        Unlike a transcript, the audio of a text that is no more is too large to keep.
        """
        unseen = jobs.c.batch_id == listing.batch_id, jobs.c.listing < listing.number
        latest = batches.c.id == listing.batch_id, batches.c.listing == listing.number
        listed = {"state": BatchState.RUNNING, "is_listed": True}
        with self._database.write() as connection:
            connection.execute(update(batches).where(*latest).values(listed))
            while gone := connection.execute(select(jobs).where(*unseen).limit(CHUNK_SIZE)).all():
                self._set_free(connection, listing, gone)
                delete_jobs(
                    self._database, connection, [job for job in gone if not job.document_id]
                )

    def _set_free(self, connection: Connection, listing: Listing, rows: Sequence[Row[Any]]) -> None:
        """Each takes its batch's options along. Only a manifest's rows have their own."""

        def free(job_ids: list[str], own: dict[str, Any]) -> None:
            statement = update(jobs).where(jobs.c.id.in_(job_ids))
            connection.execute(statement.values(batch_id=None, options=listing.options | own))

        if plain := [job.id for job in rows if not job.options]:
            free(plain, {})
        for job in rows:
            if job.options:
                free([job.id], job.options)

    def is_unfinished(self, batch_id: str) -> bool:
        with self._database.read() as connection:
            return any_unfinished(connection, batch_id)

    def outage(self, batch_id: str) -> str | None:
        with self._database.read() as connection:
            return connection.execute(
                select(batches.c.outage).where(batches.c.id == batch_id)
            ).scalar()

    def fail(self, command_key: str, message: str) -> None:
        """Its jobs stay as they are, for the same command to take up."""
        fault = {"error_code": ErrorCode.INVALID_OPTIONS, "error_message": storable(message)}
        unfinished = batches.c.command_key == command_key, batches.c.state.in_(OPEN)
        working = exists().where(jobs.c.batch_id == batches.c.id, jobs.c.state == JobState.RUNNING)
        statement = update(batches).where(*unfinished, ~working)
        with self._database.write() as connection:
            connection.execute(statement.values(state=BatchState.FAILED, **fault))

    def close(self, batch_id: str) -> None:
        """Mark the batch finished, if it is listed to the end and no job is left."""
        finished = {"state": BatchState.FINISHED, "finished_at": self._database.now, **NO_ERROR}
        with self._database.write() as connection:
            batch = lock_batch(connection, batch_id)
            is_open = batch.state in (BatchState.RUNNING, BatchState.FAILED)
            if is_open and not any_unfinished(connection, batch_id):
                connection.execute(update(batches).where(batches.c.id == batch_id).values(finished))


def _is_same_work(job: Row[Any], entry: Entry) -> bool:
    return bool(job.source == entry.source and job.options == entry.options)


def _is_retry(job: Row[Any], entry: Entry) -> bool:
    is_wanted = job.state == JobState.FAILED and entry.state == JobState.QUEUED
    return is_wanted and _is_same_work(job, entry) and job.source_version == entry.source_version


def _stands(job: Row[Any], entry: Entry) -> bool:
    if not _is_same_work(job, entry):
        return False
    if job.state in UNFINISHED:  # its worker looks at the source, and at the ledger, for itself
        return entry.state in (JobState.QUEUED, JobState.SUCCEEDED)
    if entry.done:
        return bool(
            (job.result_key, job.kept or []) == (entry.done.result_key, entry.done.kept)
        ) and (job.state == JobState.SUCCEEDED)
    message = entry.error.message if entry.error and entry.state == JobState.FAILED else None
    return bool((job.state, job.error_message) == (entry.state, message))
