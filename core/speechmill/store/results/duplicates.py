"""Files with the same content share one result: the first job makes it, and the others wait."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import String, bindparam, exists, or_, select
from sqlalchemy.exc import IntegrityError

from speechmill.store.database import Database
from speechmill.store.jobs.transitions import FENCED, HELD, Claim, LeaseLostError, held_values
from speechmill.store.tables import jobs, results

_KEY = bindparam("key", type_=String)
_ALIKE = [bindparam(f"alike_{number}", type_=String) for number in range(4)]
_OTHER = jobs.alias("other")
_IS_READING = (
    _OTHER.c.content_key == _KEY,
    _OTHER.c.lease_expires_at.is_not(None),
    _OTHER.c.id != bindparam("held_id"),
)
_STORED = select(results.c.result_key).where(
    or_(results.c.result_key == _KEY, results.c.content_key.in_(_ALIKE))
)
_LATEST = _STORED.order_by(results.c.is_corrected.nulls_last(), results.c.created_at.desc()).limit(
    1
)
_IS_FREE = ~exists().where(*_IS_READING), ~_STORED.exists()
_RESERVE = FENCED.where(*_IS_FREE).values(content_key=_KEY, result_key=_KEY)
_LOOK = select(
    _LATEST.scalar_subquery(), select(_OTHER.c.priority).where(*_IS_READING).scalar_subquery()
).where(*HELD)


@dataclass(frozen=True)
class Turn:
    must_wait: bool = False
    result_key: str | None = None  # of a result that serves
    is_reserved: bool = False


class Duplicates:
    def __init__(self, database: Database) -> None:
        self._database = database

    def turn(self, claim: Claim, content_keys: Sequence[str]) -> Turn:
        """Unless a result has one of these keys, it is this attempt's turn to make the claim's."""
        given = held_values(claim) | {"key": claim.result_key}
        padded = [*content_keys, *[""] * (len(_ALIKE) - len(content_keys))]
        given |= {each.key: key for each, key in zip(_ALIKE, padded, strict=True)}
        with suppress(IntegrityError), self._database.write_once() as connection:
            if connection.execute(_RESERVE, given).rowcount:
                return Turn(is_reserved=True)
        with self._database.read() as connection:
            if (found := connection.execute(_LOOK, given).first()) is None:
                raise LeaseLostError(claim.job_id)
        result_key, priority = found
        # An urgent job does not wait for a slow lane.
        must_wait = priority is None or priority >= claim.priority
        return Turn(must_wait and not result_key, result_key)
