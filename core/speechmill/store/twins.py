"""Files with the same content share one reading: the first job does it, and the others copy it."""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import String, bindparam, exists, select
from sqlalchemy.exc import IntegrityError

from speechmill.store.database import Database
from speechmill.store.jobs import FENCED, HELD, Claim, LeaseLostError
from speechmill.store.tables import jobs, results

_KEY = bindparam("key", type_=String)
_OTHER = jobs.alias("other")
_IS_READING = _OTHER.c.content_key == _KEY, _OTHER.c.lease_expires_at.is_not(None)
_STORED = select(results.c.storage_key).where(results.c.content_key == _KEY)
_LATEST = _STORED.order_by(results.c.created_at.desc()).limit(1)
_RESERVE = FENCED.where(~exists().where(*_IS_READING), ~_STORED.exists()).values(content_key=_KEY)
_LOOK = select(
    _LATEST.scalar_subquery(), select(_OTHER.c.priority).where(*_IS_READING).scalar_subquery()
).where(*HELD)


@dataclass(frozen=True)
class Turn:
    must_wait: bool = False
    storage_key: str | None = None  # of a transcript to copy


class Twins:
    def __init__(self, database: Database) -> None:
        self._database = database

    def turn(self, claim: Claim, content_key: str) -> Turn:
        """Unless there is a twin, the content is reserved for as long as this attempt runs."""
        given = {"held_id": claim.job_id, "held_attempt": claim.attempt, "key": content_key}
        with suppress(IntegrityError), self._database.write_once() as connection:
            if connection.execute(_RESERVE, given).rowcount:
                return Turn()
        with self._database.read() as connection:
            if (found := connection.execute(_LOOK, given).first()) is None:
                raise LeaseLostError(claim.job_id)
        storage_key, priority = found
        # An urgent job does not wait for a slow lane.
        must_wait = priority is None or priority >= claim.priority
        return Turn(must_wait and not storage_key, storage_key)
