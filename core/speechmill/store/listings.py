"""Listing a batch in the background: under a lease, and a chunk and its cursor at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, exists, select
from sqlalchemy.exc import IntegrityError

from speechmill import locations
from speechmill.errors import PASSING_FAULTS, ErrorCode, JobError
from speechmill.recipe import Kind, digest
from speechmill.schemas import BatchState, JobState
from speechmill.store.batches import Origin, change_batch, lock_batch
from speechmill.store.database import Database
from speechmill.store.entries import Entry, append_jobs
from speechmill.store.jobs import NO_ERROR, LeaseLostError, pause_after
from speechmill.store.ledger import Run, done_elsewhere, lock_ledger, take_new
from speechmill.store.tables import batches, jobs, new_id, schedules

_LISTABLE = (BatchState.LISTING, BatchState.PAUSED)


@dataclass(frozen=True)
class ListingClaim:
    batch_id: str
    number: int
    origin: Origin
    roots: list[str]
    cursor: Any
    run: Run | None
    kind: Kind


class Listings:
    def __init__(self, database: Database, lease_seconds: float, max_tries: int) -> None:
        self._lease_seconds = lease_seconds
        self._database = database
        self._max_tries = max_tries

    def claim(self) -> ListingClaim | None:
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
            run = _run_of(connection, batch)
        origin = Origin(batch.source, batch.manifest, batch.output, batch.formats, batch.patterns)
        number = batch.listing + 1
        kind: Kind = batch.kind or "transcribe"
        return ListingClaim(batch.id, number, origin, batch.roots, batch.cursor, run, kind)

    def done_elsewhere(self, run: Run, entries: Sequence[Entry]) -> dict[str, str]:
        return done_elsewhere(self._database, run, entries)

    def add(
        self,
        claim: ListingClaim,
        entries: Sequence[Entry],
        cursor: Any,
        adopted: Mapping[str, str] | None = None,
    ) -> None:
        """Also renews the lease. `adopted` is what a run may take over of `done_elsewhere`."""
        with self._holding(claim) as (connection, batch):
            if claim.run:
                take_new(self._database, connection, claim.run, batch, entries, adopted or {})
            else:
                self._append(connection, claim, entries)
            moved = {"num_failures": 0, **NO_ERROR} if entries else {}
            change_batch(
                connection, claim.batch_id, cursor=cursor, list_after=self._expiry(), **moved
            )

    def renew(self, claim: ListingClaim) -> None:
        with self._holding(claim) as (connection, _):
            change_batch(connection, claim.batch_id, list_after=self._expiry())

    def finish(self, claim: ListingClaim) -> None:
        with self._holding(claim) as (connection, batch):
            state = BatchState.RUNNING if batch.state == BatchState.LISTING else batch.state
            listed = {"is_listed": True, "cursor": None, "tally_after": 0.0, **NO_ERROR}
            change_batch(connection, claim.batch_id, state=state, **listed)

    def fail(self, claim: ListingClaim, error: JobError) -> None:
        with self._holding(claim) as (connection, batch):
            count = batch.num_failures + 1
            is_final = error.code not in PASSING_FAULTS or count >= self._max_tries
            change_batch(
                connection,
                claim.batch_id,
                state=BatchState.FAILED if is_final else batch.state,
                listing=claim.number + 1,
                num_failures=count,
                list_after=self._database.now + pause_after(count),
                error_code=error.code,
                error_message=error.message,
            )

    @contextmanager
    def _holding(self, claim: ListingClaim) -> Iterator[tuple[Connection, Row[Any]]]:
        with self._database.write() as connection:
            if claim.run:
                lock_ledger(connection, claim.run.schedule_id)
            batch = lock_batch(connection, claim.batch_id)
            if batch.listing != claim.number or batch.state not in _LISTABLE:
                raise LeaseLostError(claim.batch_id)
            yield connection, batch

    def _expiry(self) -> Any:
        return self._database.now + self._lease_seconds

    def _append(
        self, connection: Connection, claim: ListingClaim, entries: Sequence[Entry]
    ) -> None:
        append = partial(append_jobs, self._database, connection, claim.batch_id, claim.number)
        try:
            with connection.begin_nested():
                append(entries)
        except IntegrityError:  # rare, and looking first would cost a third of the time
            append(list(self._without_clashes(connection, claim, entries)))

    def _without_clashes(
        self, connection: Connection, claim: ListingClaim, entries: Sequence[Entry]
    ) -> Iterator[Entry]:
        """A repeated row is skipped. A different one that would write the same outputs fails."""
        keys = [entry.destination_key for entry in entries]
        query = select(*jobs.c["destination_key", "source", "options"]).where(
            jobs.c.batch_id == claim.batch_id, self._database.among(jobs.c.destination_key, keys)
        )
        taken = {key: (source, options) for key, source, options in connection.execute(query)}
        for entry in entries:
            if (first := taken.get(entry.destination_key)) is None:
                taken[entry.destination_key] = entry.source, entry.options
                yield entry
            elif first == (entry.source, entry.options):
                yield replace(
                    entry, destination_key=digest(new_id()), state=JobState.SKIPPED, error=None
                )
            else:
                earlier = locations.display(first[0])
                message = f"it would overwrite the outputs of an earlier row, {earlier}"
                error = JobError(ErrorCode.INVALID_ROW, message)
                yield replace(
                    entry, destination_key=digest(new_id()), state=JobState.FAILED, error=error
                )


def _run_of(connection: Connection, batch: Row[Any]) -> Run | None:
    """None also if it is retried after its schedule was deleted: it is then a plain batch."""
    if not batch.schedule_id:
        return None
    earlier = exists().where(batches.c.schedule_id == batch.schedule_id, batches.c.is_listed)
    query = select(earlier).select_from(schedules).where(schedules.c.id == batch.schedule_id)
    if (has_earlier := connection.scalar(query)) is None:
        return None
    return Run(
        batch_id=batch.id,
        schedule_id=batch.schedule_id,
        model=batch.model,
        options=batch.options,
        formats=batch.formats,
        quiet_seconds=batch.quiet_seconds,
        is_first=not has_earlier,
        kind=batch.kind,
    )
