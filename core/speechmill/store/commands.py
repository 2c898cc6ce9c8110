"""The batch of a command, which each run brings in line with its sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from speechmill.errors import CONTENT_FAULTS
from speechmill.recipe import Recipe, kind_of
from speechmill.schemas import UNFINISHED, BatchState, JobState
from speechmill.store.batches import CHUNK_SIZE, NEW_BATCH, any_unfinished, lock_batch
from speechmill.store.database import Database
from speechmill.store.entries import Entry, append_jobs
from speechmill.store.jobs import FRESH_TRIES
from speechmill.store.tables import batches, documents, jobs, new_id
from speechmill.store.trash import delete_jobs


@dataclass(frozen=True)
class Listing:
    batch_id: str
    number: int


class Commands:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin_listing(
        self, command_key: str, recipe: Recipe, output: str, formats: Sequence[str]
    ) -> Listing:
        """Open the command's batch, or reopen it."""
        reopened = {"state": BatchState.LISTING, "is_listed": False, "finished_at": None}
        statement = (
            self._database.upsert(batches)
            .values(
                id=new_id(),
                command_key=command_key,
                kind=kind_of(recipe.options),
                model=recipe.model,
                options=recipe.options.model_dump(exclude_defaults=True),
                priority=0,
                output=output,
                formats=list(formats),
                created_at=self._database.now,
                **NEW_BATCH,
            )
            .on_conflict_do_update(
                index_elements=["command_key"], set_={"listing": batches.c.listing + 1, **reopened}
            )
            .returning(batches.c.id, batches.c.listing)
        )
        with self._database.write() as connection:
            return Listing(*connection.execute(statement).one())

    def add(self, listing: Listing, entries: Sequence[Entry]) -> list[Entry]:
        """Keep each job that still stands for its entry, and make a new job for every other.

        Returns the entries whose jobs are unfinished.
        """
        keys = [entry.destination_key for entry in entries]
        listed = jobs.c.batch_id == listing.batch_id, jobs.c.destination_key.in_(keys)
        with self._database.write() as connection:
            lock_batch(connection, listing.batch_id)  # two listings of one batch take turns
            found = {j.destination_key: j for j in connection.execute(select(jobs).where(*listed))}
            changed = [e for e in entries if not _stands(found.get(e.destination_key), e)]
            # A failed job keeps its row, and with that its finished windows.
            fresh = [e for e in changed if not _is_retry(found.get(e.destination_key), e)]
            retried = {e.destination_key for e in changed} - {e.destination_key for e in fresh}
            again = jobs.c.id.in_([found[key].id for key in retried])
            connection.execute(update(jobs).where(again).values(FRESH_TRIES))
            # A new job has a new id, so a worker that still holds the old one is fenced out.
            outdated = [found[e.destination_key].id for e in fresh if e.destination_key in found]
            replaced = [
                job
                for entry in fresh
                if (job := found.get(entry.destination_key)) and job.result_key != entry.result_key
            ]
            self._delete_speech(connection, replaced)
            connection.execute(delete(jobs).where(jobs.c.id.in_(outdated)))
            older = jobs.c.listing < listing.number
            connection.execute(update(jobs).where(*listed, older).values(listing=listing.number))
            append_jobs(self._database, connection, listing.batch_id, listing.number, fresh)
        states = {key: job.state for key, job in found.items()}
        states |= {entry.destination_key: entry.state for entry in changed}
        return [entry for entry in entries if states[entry.destination_key] in UNFINISHED]

    def end_listing(self, listing: Listing) -> None:
        """A job whose source is gone is dropped or, so that its text can be found, set free."""
        unseen = jobs.c.batch_id == listing.batch_id, jobs.c.listing < listing.number
        latest = batches.c.id == listing.batch_id, batches.c.listing == listing.number
        listed = {"state": BatchState.RUNNING, "is_listed": True}
        done_before = (
            jobs.c.batch_id == listing.batch_id,
            jobs.c.state == JobState.SUCCEEDED,
            jobs.c.document_id.is_(None),
        )
        indexed = select(documents.c.id).where(documents.c.result_key == jobs.c.result_key)
        document = indexed.scalar_subquery()
        with self._database.write() as connection:
            connection.execute(update(batches).where(*latest).values(listed))
            options = connection.scalar(select(batches.c.options).where(latest[0]))
            spoken = select(jobs).where(*unseen, jobs.c.kind == "synthesize")
            self._delete_speech(connection, connection.execute(spoken).all())
            succeeded = update(jobs).where(*unseen, jobs.c.state == JobState.SUCCEEDED)
            connection.execute(succeeded.values(batch_id=None, options=options))
            connection.execute(delete(jobs).where(*unseen))
            connection.execute(update(jobs).where(*done_before).values(document_id=document))

    def _delete_speech(self, connection: Connection, rows: Sequence[Row[Any]]) -> None:
        """Unlike a transcript, the audio of a text that is no more is too large to keep."""
        spoken = [job for job in rows if job.kind == "synthesize"]
        for start in range(0, len(spoken), CHUNK_SIZE):
            delete_jobs(self._database, connection, spoken[start : start + CHUNK_SIZE])

    def is_unfinished(self, batch_id: str) -> bool:
        with self._database.read() as connection:
            return any_unfinished(connection, batch_id)

    def close(self, batch_id: str) -> None:
        """Mark the batch finished, if it is listed to the end and no job is left."""
        finished = {"state": BatchState.FINISHED, "finished_at": self._database.now}
        with self._database.write() as connection:
            batch = lock_batch(connection, batch_id)
            if batch.state == BatchState.RUNNING and not any_unfinished(connection, batch_id):
                connection.execute(update(batches).where(batches.c.id == batch_id).values(finished))


def _stands(job: Row[Any] | None, entry: Entry) -> bool:
    if job is None or job.result_key != entry.result_key:
        return False
    if job.state == JobState.FAILED:
        return job.error_code in CONTENT_FAULTS
    if job.state == JobState.SKIPPED and entry.is_optional:
        return True
    return bool(job.state == entry.state or job.state in UNFINISHED)


def _is_retry(job: Row[Any] | None, entry: Entry) -> bool:
    if job is None or job.result_key != entry.result_key:
        return False
    return bool(job.state == JobState.FAILED and entry.state == JobState.QUEUED)
