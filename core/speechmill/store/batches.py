"""A batch: opening it, bringing its jobs in line with a listing, and reading how it stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Row, delete, exists, func, insert, select, update

from speechmill.errors import CONTENT_FAULTS, JobError
from speechmill.recipe import Recipe
from speechmill.store.database import Database
from speechmill.store.jobs import FRESH_TRIES
from speechmill.store.results import StoredResult
from speechmill.store.tables import UNFINISHED, BatchState, JobState, batches, jobs, new_id


@dataclass(frozen=True)
class Listing:
    batch_id: str
    number: int


@dataclass(frozen=True)
class Entry:
    """A listed file, and the state that its job should start in."""

    source: str
    source_version: str
    source_bytes: int
    destination: str
    destination_key: str
    result_key: str
    state: JobState
    result: StoredResult | None = None
    error: JobError | None = None


@dataclass(frozen=True)
class Progress:
    counts: dict[JobState, int]
    audio_seconds: float
    bytes_done: float
    bytes_left: float


@dataclass(frozen=True)
class Outcome:
    source: str
    state: JobState
    error_code: str | None
    error_message: str | None
    warnings: list[str]


class Batches:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin_listing(self, command_key: str, recipe: Recipe, formats: Sequence[str]) -> Listing:
        """Open the command's batch, or reopen it."""
        statement = (
            self._database.upsert(batches)
            .values(
                id=new_id(),
                command_key=command_key,
                state=BatchState.LISTING,
                recipe=recipe.model_dump(),
                formats=list(formats),
                listing=1,
                created_at=self._database.now,
            )
            .on_conflict_do_update(
                index_elements=["command_key"],
                set_={
                    "state": BatchState.LISTING,
                    "listing": batches.c.listing + 1,
                    "finished_at": None,
                },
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
        lock = select(batches.c.id).where(batches.c.id == listing.batch_id).with_for_update()
        with self._database.write() as connection:
            connection.execute(lock)  # two listings of one batch take turns
            found = {j.destination_key: j for j in connection.execute(select(jobs).where(*listed))}
            changed = [e for e in entries if not _stands(found.get(e.destination_key), e)]
            # A failed job keeps its row, and with that its finished windows.
            fresh = [e for e in changed if not _is_retry(found.get(e.destination_key), e)]
            retried = {e.destination_key for e in changed} - {e.destination_key for e in fresh}
            again = jobs.c.id.in_([found[key].id for key in retried])
            connection.execute(update(jobs).where(again).values(FRESH_TRIES))
            # A new job has a new id, so a worker that still holds the old one is fenced out.
            outdated = [found[e.destination_key].id for e in fresh if e.destination_key in found]
            connection.execute(delete(jobs).where(jobs.c.id.in_(outdated)))
            older = jobs.c.listing < listing.number
            connection.execute(update(jobs).where(*listed, older).values(listing=listing.number))
            if fresh:
                now = connection.execute(select(self._database.now)).scalar_one()
                connection.execute(insert(jobs), [_new_job(listing, e, now) for e in fresh])
        states = {key: job.state for key, job in found.items()}
        states |= {entry.destination_key: entry.state for entry in changed}
        return [entry for entry in entries if states[entry.destination_key] in UNFINISHED]

    def end_listing(self, listing: Listing) -> None:
        """Drop the jobs whose source is gone. Their results and outputs stay."""
        unseen = jobs.c.batch_id == listing.batch_id, jobs.c.listing < listing.number
        latest = batches.c.id == listing.batch_id, batches.c.listing == listing.number
        with self._database.write() as connection:
            connection.execute(update(batches).where(*latest).values(state=BatchState.RUNNING))
            connection.execute(delete(jobs).where(*unseen))

    def is_unfinished(self, batch_id: str) -> bool:
        with self._database.read() as connection:
            return bool(connection.scalar(select(_any_unfinished(batch_id))))

    def close(self, batch_id: str) -> None:
        """Mark the batch finished, if it is listed to the end and no job is left."""
        statement = (
            update(batches)
            .where(batches.c.id == batch_id, batches.c.state == BatchState.RUNNING)
            .where(~_any_unfinished(batch_id))
            .values(state=BatchState.FINISHED, finished_at=self._database.now)
        )
        with self._database.write() as connection:
            connection.execute(statement)

    def progress(self, batch_id: str) -> Progress:
        query = (
            select(
                jobs.c.state,
                func.count().label("num_jobs"),
                func.sum(jobs.c.audio_seconds).label("seconds"),
                func.sum(jobs.c.source_bytes * jobs.c.progress).label("done"),
                func.sum(jobs.c.source_bytes * (1.0 - jobs.c.progress)).label("left"),
            )
            .where(jobs.c.batch_id == batch_id)
            .group_by(jobs.c.state)
        )
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return Progress(
            counts=dict.fromkeys(JobState, 0) | {JobState(r.state): r.num_jobs for r in rows},
            audio_seconds=sum(row.seconds for row in rows),
            bytes_done=sum(float(row.done) for row in rows),
            bytes_left=sum(float(row.left) for row in rows if row.state in UNFINISHED),
        )

    def outcomes(self, batch_id: str) -> Iterator[Outcome]:
        columns = jobs.c["source", "state", "error_code", "error_message", "warnings"]
        query = select(*columns).where(jobs.c.batch_id == batch_id).order_by(jobs.c.source)
        with self._database.read() as connection:
            for source, state, *rest in connection.execute(query.execution_options(yield_per=1000)):
                yield Outcome(source, JobState(state), *rest)


def _any_unfinished(batch_id: str) -> ColumnElement[bool]:
    return exists().where(jobs.c.batch_id == batch_id, jobs.c.state.in_(UNFINISHED))


def _stands(job: Row[Any] | None, entry: Entry) -> bool:
    if job is None or job.result_key != entry.result_key:
        return False
    if job.state == JobState.FAILED:
        return job.error_code in CONTENT_FAULTS
    return bool(job.state == entry.state or job.state in UNFINISHED)


def _is_retry(job: Row[Any] | None, entry: Entry) -> bool:
    if job is None or job.result_key != entry.result_key:
        return False
    return bool(job.state == JobState.FAILED and entry.state == JobState.QUEUED)


def _new_job(listing: Listing, entry: Entry, now: float) -> dict[str, Any]:
    result = entry.result if entry.state == JobState.SUCCEEDED else None
    return {
        "id": new_id(),
        "batch_id": listing.batch_id,
        "listing": listing.number,
        "source": entry.source,
        "source_version": entry.source_version,
        "source_bytes": entry.source_bytes,
        "destination": entry.destination,
        "destination_key": entry.destination_key,
        "result_key": entry.result_key,
        "state": entry.state,
        "attempt": 0,
        "num_failures": 0,
        "num_losses": 0,
        "not_before": 0.0,
        "progress": 1.0 if result else 0.0,
        "audio_seconds": result.audio_seconds if result else 0.0,
        "warnings": result.warnings if result else [],
        "error_code": entry.error.code if entry.error else None,
        "error_message": entry.error.message if entry.error else None,
        "created_at": now,
        "finished_at": None if entry.state == JobState.QUEUED else now,
    }
