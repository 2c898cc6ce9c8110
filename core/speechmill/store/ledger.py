"""A schedule's ledger: the job that last took each of its files, so that a run takes only the rest.

A file that a run passes over gets no job and is only counted, so a rescan writes next to nothing.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, func, select, update

from speechmill import locations
from speechmill.errors import CONTENT_FAULTS, ErrorCode, JobError
from speechmill.recipe import digest, options_of
from speechmill.schemas import UNFINISHED, JobState
from speechmill.store.batches import change_batch
from speechmill.store.database import Database
from speechmill.store.entries import Entry, append_jobs
from speechmill.store.jobs import NO_LEASE, change_jobs
from speechmill.store.tables import batches, deliveries, jobs, ledger, new_id, schedules

_OUTCOME = ("state", "error_code", "source_version")
_OF_THE_RECIPE = {ErrorCode.INVALID_ROW, ErrorCode.WORKER_LOST, ErrorCode.UNSPEAKABLE}
_UNREADABLE = (CONTENT_FAULTS | {ErrorCode.TOO_LONG, ErrorCode.TOO_LARGE}) - _OF_THE_RECIPE
_CHUNK_SIZE = 2000


@dataclass(frozen=True)
class Run:
    batch_id: str
    schedule_id: str
    model: str
    options: dict[str, Any]
    formats: Sequence[str]
    quiet_seconds: float
    is_first: bool
    kind: str | None

    def recipe(self, entry: Entry) -> str:
        return _recipe(self.kind, entry.source, self.model, self.options, entry.options)


def lock_ledger(connection: Connection, schedule_id: str) -> None:
    """Two runs that list at once take turns, so that only one of them takes a file."""
    query = select(schedules.c.id).where(schedules.c.id == schedule_id)
    connection.execute(query.with_for_update(key_share=True))


def done_elsewhere(database: Database, run: Run, entries: Sequence[Entry]) -> dict[str, str]:
    """The jobs, of any batch, that have written just these entries' outputs; by destination."""
    wanted = {entry.destination_key: entry for entry in entries if entry.destination}
    query = (
        select(deliveries, *jobs.c["id", "state", "source", "source_version", "model", "options"])
        .add_columns(batches.c.kind, batches.c.options.label("batch_options"))
        .join_from(deliveries, jobs, jobs.c.result_key == deliveries.c.result_key)
        .join(batches)
        .where(database.among(deliveries.c.destination_key, list(wanted)))
    )
    with database.read() as connection:
        return {
            job.destination_key: job.id
            for job in connection.execute(query)
            if job.state == JobState.SUCCEEDED
            and job.source_version == (entry := wanted[job.destination_key]).source_version
            and set(run.formats) <= set(job.formats)
            and _recipe(job.kind, job.source, job.model, job.batch_options, job.options)
            == run.recipe(entry)
        }


def take_new(
    database: Database,
    connection: Connection,
    run: Run,
    batch: Row[Any],
    entries: Sequence[Entry],
    adopted: Mapping[str, str],
) -> None:
    """Make jobs of the entries that need one, and count the others. The ledger is locked."""
    known = _known(database, connection, run, [entry.destination_key for entry in entries])
    adopted = _lock_adopted(database, connection, adopted)
    passed: Counter[str] = Counter(batch.passed)
    listed = {key: row.recipe for key, row in known.items() if row.batch_id == run.batch_id}
    taken: list[Entry] = []
    holders: dict[str, str | None] = {}  # the ledger's new rows; None for a job still to be made
    for entry in entries:
        key, recipe = entry.destination_key, run.recipe(entry)
        if entry.state == JobState.SKIPPED or listed.get(key) == recipe:
            passed["other"] += 1
        elif key in listed:
            error = JobError(ErrorCode.INVALID_ROW, "it would overwrite an earlier row's outputs")
            failed = {"destination_key": digest(new_id()), "state": JobState.FAILED, "error": error}
            taken.append(replace(entry, **failed))  # type: ignore[arg-type]
        else:
            listed[key] = recipe
            if key in known and (reason := _reason_to_pass(known[key], entry, recipe, run)):
                passed[reason] += 1
            elif key in adopted and key not in known:
                passed["unchanged"] += 1
                holders[key] = adopted[key]
            else:
                taken.append(entry)
                holders[key] = None

    _cancel(database, connection, [known[key] for key in holders if key in known])
    made = append_jobs(database, connection, run.batch_id, batch.listing, taken)
    shared = {"schedule_id": run.schedule_id, "batch_id": run.batch_id, **dict.fromkeys(_OUTCOME)}
    shared["formats"] = " ".join(run.formats)
    rows = [
        {"destination_key": key, "recipe": listed[key], "job_id": job_id or made[key], **shared}
        for key, job_id in holders.items()
    ]
    if replaced := [key for key in holders if key in known]:
        connection.execute(delete(ledger).where(*_among(database, run, replaced)))
    database.insert_many(connection, ledger, rows)
    if batch.manifest:  # only its rows can repeat, which a later chunk must be able to tell
        seen = _among(database, run, [key for key in listed if key not in holders])
        connection.execute(update(ledger).where(*seen).values(batch_id=run.batch_id))
    change_batch(connection, run.batch_id, passed=passed)


def outlive(connection: Connection, job_ids: Sequence[str]) -> None:
    """Keep the outcome of jobs that have expired. A job that is deleted takes its row with it."""
    copied = {
        name: select(jobs.c[name]).where(jobs.c.id == ledger.c.job_id).scalar_subquery()
        for name in _OUTCOME
    }
    theirs = ledger.c.job_id.in_(job_ids)
    connection.execute(update(ledger).where(theirs).values(job_id=None, **copied))


def drop_deleted(database: Database) -> None:
    """Remove the deleted schedules that no run could still list for, with their ledgers."""
    unlisted = exists().where(
        batches.c.schedule_id == schedules.c.id,
        ~batches.c.is_listed,
        batches.c.finished_at.is_(None),
    )
    deleted = select(schedules.c.id).where(schedules.c.deleted_at.is_not(None), ~unlisted)
    with database.read() as connection:
        schedule_ids = connection.scalars(deleted).all()
    for schedule_id in schedule_ids:
        theirs, key, keys = ledger.c.schedule_id == schedule_id, ledger.c.destination_key, [""]
        while keys:
            with database.write() as connection:
                some = select(key).where(theirs, key > keys[-1]).order_by(key).limit(_CHUNK_SIZE)
                keys = list(connection.scalars(some))
                connection.execute(delete(ledger).where(theirs, key.in_(keys)))
        with database.write() as connection:
            connection.execute(delete(schedules).where(schedules.c.id == schedule_id))


def _reason_to_pass(known: Row[Any], entry: Entry, recipe: str, run: Run) -> str | None:
    if known.state in UNFINISHED:
        return "held" if known.recipe == recipe else None
    is_web = locations.is_web(entry.source)  # only a download would tell its version
    if known.source_version != entry.source_version and not is_web:
        return None
    if known.state == JobState.SKIPPED:
        return None if known.error_code else "other"
    if known.state == JobState.SUCCEEDED:
        is_done = known.recipe == recipe and set(run.formats) <= set(known.formats.split())
        return "unchanged" if is_done and not known.is_overwritten else None
    is_absent = known.error_code == ErrorCode.NOT_FOUND and not (entry.source_version or is_web)
    is_misasked = known.error_code in _OF_THE_RECIPE
    is_hopeless = known.error_code in _UNREADABLE or is_absent
    if known.state == JobState.FAILED and (is_hopeless or (is_misasked and known.recipe == recipe)):
        return "unreadable"
    return None


def _recipe(
    kind: str | None, source: str, model: str, options: dict[str, Any], own: dict[str, Any] | None
) -> str:
    merged = options_of(kind, options | own).model_dump(exclude_defaults=True) if own else options
    return digest(source, model, merged)


def _among(database: Database, run: Run, keys: Sequence[str]) -> tuple[Any, ...]:
    return ledger.c.schedule_id == run.schedule_id, database.among(ledger.c.destination_key, keys)


def _known(
    database: Database, connection: Connection, run: Run, keys: Sequence[str]
) -> dict[str, Row[Any]]:
    outcome = (func.coalesce(jobs.c[name], ledger.c[name]).label(name) for name in _OUTCOME)
    # By a retry of an older run, or by another batch.
    is_overwritten = (deliveries.c.result_key != jobs.c.result_key).label("is_overwritten")
    own = ledger.c["destination_key", "batch_id", "job_id", "recipe", "formats"]
    query = (
        select(*own, *outcome, is_overwritten)
        .select_from(ledger.outerjoin(jobs))
        .outerjoin(deliveries, deliveries.c.destination_key == ledger.c.destination_key)
        .where(*_among(database, run, keys))
    )
    return {row.destination_key: row for row in connection.execute(query).all()}


def _lock_adopted(
    database: Database, connection: Connection, adopted: Mapping[str, str]
) -> dict[str, str]:
    if not adopted:
        return {}
    query = select(jobs.c.id).where(database.among(jobs.c.id, list(adopted.values())))
    kept = set(connection.scalars(query.with_for_update(read=True, key_share=True)))
    return {key: job_id for key, job_id in adopted.items() if job_id in kept}


def _cancel(database: Database, connection: Connection, replaced: Sequence[Row[Any]]) -> None:
    if job_ids := [row.job_id for row in replaced if row.state in UNFINISHED]:
        cancelled = {
            "state": JobState.CANCELLED,
            "finished_at": database.now,
            "error_code": ErrorCode.SUPERSEDED,
            "error_message": "a later run has taken this file, with another model or other options",
            **NO_LEASE,
        }
        change_jobs(connection, (jobs.c.id.in_(job_ids), jobs.c.finished_at.is_(None)), cancelled)
