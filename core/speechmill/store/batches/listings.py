"""Listing a batch in the background: under a lease, and a chunk and its cursor at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Row, select

from speechmill.errors import ErrorCode, JobError, OutageError, WebOutageError
from speechmill.outputs.policy import Policy, Requirement
from speechmill.schemas.responses import OPEN, BatchState, JobState
from speechmill.store.batches.control import Origin, change_batch, lock_batch
from speechmill.store.batches.entries import Entry, append_jobs
from speechmill.store.batches.schedules import change_schedule
from speechmill.store.batches.views import skip_cause
from speechmill.store.database import Database
from speechmill.store.jobs.failures import Failure, remember, request_key
from speechmill.store.jobs.transitions import (
    NO_ERROR,
    NO_LEASE,
    LeaseLostError,
    change_jobs,
    pause_after,
)
from speechmill.store.tables import batches, jobs, schedules, skips
from speechmill.transcript.options import Kind

_LISTABLE = (BatchState.LISTING, BatchState.PAUSED)
_OUTAGE_SECONDS = 3
MAX_SKIPS = 1000  # that a run lists for each reason
_PASSED = {JobState.SUCCEEDED: "unchanged", JobState.FAILED: "unreadable"}


@dataclass(frozen=True)
class Listing:
    """One pass over the sources of a batch, of a schedule's run or of a command."""

    origin: Origin
    kind: Kind
    model: str
    options: dict[str, Any]
    policy: Policy
    asked_at: float
    is_command: bool
    batch_id: str = ""
    number: int = 0
    roots: list[str] | None = None
    cursor: Any = None
    schedule_id: str | None = None
    follows_a_run: bool = False  # of its schedule
    quiet_seconds: float = 0

    def requirement(self, options: dict[str, Any]) -> Requirement:
        """As far as it can be told without the model's files."""
        named = {"model": self.model} if self.policy.is_model_named else {}
        return Requirement(options, self.policy, self.asked_at, named)

    def request_key(self, own_options: dict[str, Any] | None) -> str:
        return request_key(self.kind, self.model, self.options, own_options)


def listing_of(connection: Connection, batch: Row[Any]) -> Listing:
    earlier = select(schedules.c.has_run).where(schedules.c.id == batch.schedule_id)
    return Listing(
        origin=Origin(batch.source, batch.manifest, batch.output, batch.formats, batch.patterns),
        kind=batch.kind or "transcribe",
        model=batch.model,
        options=batch.options,
        policy=Policy.model_construct(**batch.policy or {}),  # its jobs refuse what is unknown
        asked_at=batch.created_at,
        is_command=bool(batch.command_key),
        batch_id=batch.id,
        number=batch.listing,
        roots=batch.roots,
        cursor=batch.cursor,
        schedule_id=batch.schedule_id,
        follows_a_run=bool(batch.schedule_id and connection.scalar(earlier)),
        quiet_seconds=batch.quiet_seconds or 0,
    )


def remember_failures(
    database: Database, connection: Connection, listing: Listing, entries: Sequence[Entry]
) -> None:
    """Those that the listing itself has found. Two rows that clash are told each time."""
    failed = []
    for entry in entries:
        if not (error := entry.error) or entry.is_known:
            continue
        if not (entry.destination and error.code == ErrorCode.INVALID_ROW):
            source, request = (
                (entry.source, entry.source_version),
                listing.request_key(entry.options),
            )
            failed.append(Failure(listing.kind, *source, request, error.code, error.message))
    remember(database, connection, failed)


class Listings:
    def __init__(self, database: Database, lease_seconds: float, max_tries: int) -> None:
        self._lease_seconds = lease_seconds
        self._database = database
        self._max_tries = max_tries

    def claim(self) -> Listing | None:
        query = select(batches).order_by(batches.c.priority.desc(), batches.c.id).limit(1)
        query = query.where(
            batches.c.state.in_(_LISTABLE),
            ~batches.c.is_listed,
            batches.c.command_key.is_(None),
            batches.c.list_after <= self._database.now,
        )
        with self._database.read() as connection:
            if connection.execute(query).first() is None:
                return None
        with self._database.write() as connection:
            batch = connection.execute(
                query.with_for_update(key_share=True, skip_locked=True)
            ).first()
            if batch is None:
                return None
            change_batch(connection, batch.id, listing=batch.listing + 1, list_after=self._expiry())
            return replace(listing_of(connection, batch), number=batch.listing + 1)

    def add(self, listing: Listing, entries: Sequence[Entry], cursor: Any) -> None:
        """Also renews the lease."""
        with self._holding(listing) as (connection, batch):
            changes: dict[str, Any] = {"num_failures": 0, **NO_ERROR} if entries else {}
            changes |= {"outage": None} if batch.probe_after is None else {}
            remember_failures(self._database, connection, listing, entries)
            if listing.schedule_id:
                passed: Counter[str] = Counter(batch.passed)
                entries, changes["passed"] = self._new(connection, listing, entries, passed), passed
            append_jobs(self._database, connection, listing.batch_id, listing.number, entries)
            change_batch(connection, batch.id, cursor=cursor, list_after=self._expiry(), **changes)

    def renew(self, listing: Listing) -> None:
        with self._holding(listing) as (connection, _):
            change_batch(connection, listing.batch_id, list_after=self._expiry())

    def finish(self, listing: Listing) -> None:
        with self._holding(listing) as (connection, batch):
            state = BatchState.RUNNING if batch.state == BatchState.LISTING else batch.state
            listed = {"is_listed": True, "cursor": None, "count_after": 0.0, **NO_ERROR}
            change_batch(connection, listing.batch_id, state=state, **listed)
            if listing.schedule_id:
                change_schedule(connection, listing.schedule_id, has_run=True)

    def fail(self, listing: Listing, error: JobError) -> None:
        with self._holding(listing) as (connection, batch):
            is_outage = isinstance(error, OutageError) and not isinstance(error, WebOutageError)
            count = batch.num_failures + (not is_outage)
            is_final = not is_outage and (not error.may_pass or count >= self._max_tries)
            change_batch(
                connection,
                listing.batch_id,
                state=BatchState.FAILED if is_final else batch.state,
                listing=listing.number + 1,
                num_failures=count,
                list_after=self._database.now
                + (_OUTAGE_SECONDS if is_outage else pause_after(count)),
                error_code=error.code,
                error_message=error.message,
                outage=error.message if is_outage else batch.outage,
            )

    @contextmanager
    def _holding(self, listing: Listing) -> Iterator[tuple[Connection, Row[Any]]]:
        with self._database.write() as connection:
            if listing.schedule_id:  # its runs take turns, so that only one of them takes a file
                query = select(schedules.c.id).where(schedules.c.id == listing.schedule_id)
                connection.execute(query.with_for_update(key_share=True))
            batch = lock_batch(connection, listing.batch_id)
            if batch.listing != listing.number or batch.state not in _LISTABLE:
                raise LeaseLostError(listing.batch_id)
            yield connection, batch

    def _expiry(self) -> Any:
        return self._database.now + self._lease_seconds

    def _new(
        self, connection: Connection, run: Listing, entries: Sequence[Entry], passed: Counter[str]
    ) -> list[Entry]:
        """What a run passes over gets no job, so a rescan of finished files writes nothing."""
        new, skipped = {}, []

        def pass_over(entry: Entry, reason: str, message: str) -> None:
            passed[reason] += 1
            if reason != "unchanged" and passed[reason] <= MAX_SKIPS:
                row = {"reason": reason, "number": passed[reason], "message": message}
                skipped.append(row | {"batch_id": run.batch_id, "source": entry.source})

        for entry in entries:
            if entry.is_known or entry.state == JobState.SKIPPED:
                cause = skip_cause(run.kind, entry.source, is_optional=entry.is_optional)
                message = entry.error.message if entry.error else cause
                pass_over(entry, _PASSED.get(entry.state, "other"), message)
            else:
                new[entry.destination_key] = entry
        others = select(batches.c.id, batches.c.options).where(
            batches.c.schedule_id == run.schedule_id,
            batches.c.id != run.batch_id,
            batches.c.state.in_(OPEN),
        )
        superseded = []
        for batch_id, options in connection.execute(others).all() if new else ():
            listed = self._database.among(jobs.c.destination_key, list(new))
            waiting = jobs.c.batch_id == batch_id, listed, jobs.c.finished_at.is_(None)
            for job in connection.execute(select(jobs).where(*waiting)).all():
                entry, theirs = (
                    new[job.destination_key],
                    (job.kind, job.model, options, job.options),
                )
                if (job.source, request_key(*theirs)) == (
                    entry.source,
                    run.request_key(entry.options),
                ):
                    pass_over(entry, "held", "an earlier run is still to do it")
                    del new[job.destination_key]
                else:
                    superseded.append(job.id)
        self._database.insert_many(connection, skips, skipped)
        if superseded:
            cancelled = {
                "state": JobState.CANCELLED,
                "finished_at": self._database.now,
                "error_code": ErrorCode.SUPERSEDED,
                "error_message": "a later run has taken this file, with another model or options",
                **NO_LEASE,
            }
            unfinished = jobs.c.id.in_(superseded), jobs.c.finished_at.is_(None)
            change_jobs(connection, unfinished, cancelled)
        return list(new.values())
