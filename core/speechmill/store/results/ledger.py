"""The ledger: what each place for outputs holds. Commands, batches and schedules all ask here."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    String,
    Update,
    bindparam,
    exists,
    func,
    literal_column,
    select,
    update,
)

from speechmill.errors import ErrorCode, JobError
from speechmill.outputs.delivery import Delivery
from speechmill.schemas.responses import JobState
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import Claim, LeaseLostError
from speechmill.store.tables import jobs, ledger
from speechmill.transcript.options import digest

_FIELDS = tuple(field.name for field in fields(Delivery))
DELIVERY = ledger.c[_FIELDS]
IS_TAKEN = exists().where(
    jobs.c.id == literal_column("ledger.job_id"), jobs.c.state + "" == JobState.RUNNING
)
_HELD = update(ledger).where(
    ledger.c.destination_key == bindparam("place"), ledger.c.job_id == bindparam("job")
)
_HELD_UNCORRECTED = _HELD.where(ledger.c.made["version"].as_integer().is_(None))


def delivery_of(row: Sequence[Any]) -> Delivery | None:
    """The row begins with the columns of DELIVERY."""
    return None if row[0] is None else Delivery(*row[: len(_FIELDS)])


def enter(connection: Connection, claim: Claim, delivery: Delivery, *, is_forced: bool) -> None:
    """Unless `is_forced`, raises LeaseLostError if what the place holds has been corrected."""
    given = {name: getattr(delivery, name) for name in _FIELDS}
    given["destination"] = claim.destination and delivery.place(claim.destination)
    statement = _HELD if is_forced else _HELD_UNCORRECTED
    _change(connection, statement, claim, job_id=None, is_stale=None, owner=claim.owner, **given)


def mark_stale(connection: Connection, result_key: str, *, is_corrected: bool) -> None:
    """Of the places that have this result, which has just been changed."""
    unsettle(connection, places := ledger.c.result_key == result_key)
    marked = update(ledger).where(places).values(is_stale=True)
    for row in connection.execute(marked.returning(ledger.c.destination_key, ledger.c.made)).all():
        if is_corrected and "version" not in row.made:  # which is the one that its files show
            own = update(ledger).where(ledger.c.destination_key == row.destination_key)
            connection.execute(own.values(made=row.made | {"version": 1}))


def unsettle(connection: Connection, *which: ColumnElement[bool]) -> None:
    """Make the next run give these places a job. What is known of their files stays."""
    connection.execute(update(ledger).where(*which, ledger.c.drafts.is_(None)).values(drafts=[]))


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database
        job, take = bindparam("job", type_=String), database.upsert(ledger)
        is_free = ~IS_TAKEN.where(jobs.c.id != job) & (
            func.coalesce(ledger.c.held_until, 0) < database.now
        )
        self._take = (
            take.values(job_id=job)
            .on_conflict_do_update(
                index_elements=["destination_key"],
                set_={
                    "job_id": job,
                    "destination": func.coalesce(ledger.c.destination, take.excluded.destination),
                },
                where=is_free,
            )
            .returning(*DELIVERY, ledger.c.owner)
        )

    def find(self, destination_keys: Sequence[str]) -> dict[str, Delivery]:
        key = ledger.c.destination_key
        query = select(*DELIVERY, key).where(self._database.among(key, destination_keys))
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        return {row[-1]: delivery for row in rows if (delivery := delivery_of(row))}

    def take(self, claim: Claim) -> tuple[bool, Delivery | None]:
        """Whether the place is now this job's for as long as it runs, and what it holds."""
        given = {"destination_key": claim.destination_key, "destination": claim.destination}
        with self._database.write_once() as connection:
            row = connection.execute(self._take, given | {"job": claim.job_id}).first()
        is_others = row and delivery_of(row) and row.owner != claim.owner
        if is_others and (claim.owner or not claim.policy.overwrite):
            message = "the outputs in that place are another key's: give this job another output"
            raise JobError(ErrorCode.OUTPUT_CONFLICT, message)
        return (False, None) if row is None else (True, delivery_of(row))

    def lock(self, claim: Claim, destination: str) -> bool:
        """As `take`, for a place that a template has named, and that other sources may want."""
        given = {"destination_key": digest(destination), "destination": None, "job": claim.job_id}
        with self._database.write_once() as connection:
            return connection.execute(self._take, given).first() is not None

    def note_drafts(self, claim: Claim, hashes: Sequence[str]) -> None:
        """Call it before a file is replaced: a crash must not leave new bytes without an owner."""
        with self._database.write_once() as connection:
            _change(connection, _HELD, claim, drafts=hashes)


def _change(connection: Connection, statement: Update, claim: Claim, **values: Any) -> None:
    held = {"place": claim.destination_key, "job": claim.job_id}
    if connection.execute(statement, held | values).rowcount == 0:
        raise LeaseLostError(claim.job_id)
