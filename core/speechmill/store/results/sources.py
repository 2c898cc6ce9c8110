"""Follow a recording from path to path, and let go of one that its source no longer holds."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, String, bindparam, exists, func, select, update

from speechmill import locations
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import Claim
from speechmill.store.results import trash
from speechmill.store.results.ledger import unsettle
from speechmill.store.tables import jobs, ledger, results
from speechmill.transcript.options import digest

_MAX_COPIES = 20  # that are looked at, to find the one that has moved

_SOURCE, _HASH = bindparam("source", type_=String), bindparam("hash", type_=String)
_WITH_RESULT = jobs.join(results, results.c.result_key == jobs.c.result_key)
_IS_OWN = func.coalesce(results.c.owner, "") == bindparam("owner", type_=String)
_KNOWN_HASH = (
    select(results.c.content_hash)
    .select_from(_WITH_RESULT)
    .where(jobs.c.source_key == _SOURCE, jobs.c.source == bindparam("path"))
    .where(jobs.c.source_version == bindparam("version"), results.c.content_hash.is_not(None))
    .limit(1)
)
_COPIES = (
    select(*jobs.c["source", "source_key", "source_version", "destination", "destination_key"])
    .select_from(_WITH_RESULT)
    .where(results.c.content_hash == _HASH, jobs.c.source_key + "" != _SOURCE, _IS_OWN)
    .distinct()
    .limit(_MAX_COPIES)
)
_IS_OTHER = func.coalesce(
    results.c.content_hash != _HASH, jobs.c.result_key != bindparam("result", type_=String)
)
_IS_HERE = jobs.c.destination_key == bindparam("place")
_IS_SET_FREE = _IS_HERE & jobs.c.batch_id.is_(None)  # by a command that listed the file again
_OWN = jobs.alias("own")
_STARTED = select(_OWN.c.started_at).where(_OWN.c.id == bindparam("job")).scalar_subquery()
_EARLIER = (
    select(*jobs.c["id", "kind", "attempt", "source", "result_key", "destination"])
    .add_columns(_IS_HERE.label("is_here"), _IS_SET_FREE.label("is_set_free"))
    .add_columns((_IS_OTHER & results.c.is_corrected).label("is_corrected"))
    .add_columns((_IS_OTHER & (jobs.c.started_at > _STARTED)).label("is_newer"))
    .select_from(jobs.outerjoin(results, results.c.result_key == jobs.c.result_key))
    .where(jobs.c.source_key == _SOURCE, jobs.c.id != bindparam("job"), _IS_OTHER | _IS_SET_FREE)
    .where(_IS_OWN)
)


class Copy(NamedTuple):
    source: str
    source_key: str
    source_version: str
    destination: str | None
    destination_key: str


def source_key(source: str, source_version: str) -> str:
    # An upload's name does not say that it replaces another of that name.
    return digest(source, source_version if locations.is_upload(source) else "")


def has_owner(owner: str | None) -> ColumnElement[bool]:
    """Of a job with a result."""
    return exists().where(results.c.result_key == jobs.c.result_key, results.c.owner == owner)


def known_hash(database: Database, source: str, version: str) -> str | None:
    """Of this version of the source, if a job has read it."""
    given = {"source": source_key(source, version), "path": source, "version": version}
    with database.read() as connection:
        content_hash: str | None = connection.scalar(_KNOWN_HASH, given)
        return content_hash


def copies(database: Database, claim: Claim, content_hash: str) -> list[Copy]:
    """Some of the other sources that were last seen with these bytes."""
    with database.read() as connection:
        given = {"source": _key(claim), "hash": content_hash, "owner": claim.owner or ""}
        rows = connection.execute(_COPIES, given)
        found = [Copy(*row) for row in rows]
    return [c for c in found if c.source_key == source_key(c.source, c.source_version)]


def follow(
    connection: Connection, claim: Claim, content_hash: str, moved: Collection[Copy]
) -> None:
    """The jobs that had these bytes under those paths now stand for this one."""
    same = select(results.c.result_key).where(results.c.content_hash == content_hash)
    same = same.where(results.c.owner == claim.owner)
    theirs = jobs.c.source_key.in_({copy.source_key for copy in moved})
    statement = update(jobs).where(theirs, jobs.c.result_key.in_(same))
    connection.execute(statement.values(source_key=_key(claim)))
    # If it moves back, it must be followed again.
    unsettle(connection, ledger.c.destination_key.in_({copy.destination_key for copy in moved}))


def retire(
    database: Database,
    connection: Connection,
    claim: Claim,
    content_hash: str,
    is_outdated: Callable[[], bool],
) -> list[str]:
    """What the source held before leaves the index. Where it had outputs, it leaves storage too.

    Returns the keys that went to the trash.
    """

    def clear(job_ids: Collection[str], *columns: str) -> None:
        connection.execute(
            update(jobs).where(jobs.c.id.in_(job_ids)).values(dict.fromkeys(columns))
        )

    given = {"source": _key(claim), "hash": content_hash, "result": claim.result_key}
    given["owner"] = claim.owner or ""
    given |= {"job": claim.job_id, "place": claim.destination_key if claim.has_place else ""}
    if not (rows := connection.execute(_EARLIER, given).all()):
        return []
    if any(job.is_newer for job in rows) and is_outdated():  # this job read the earlier one
        clear([claim.job_id], "document_id")
        return trash.drop_unused(database, connection, [claim.result_key])
    clear([job.id for job in rows], "document_id")
    lost, rows = rows, [job for job in rows if not job.is_corrected]  # a person's work stays
    replaced = [j.id for j in rows if j.is_here or (j.destination and j.source != claim.source)]
    clear(replaced, "result_key", "source_key")
    keys = trash.delete_jobs(database, connection, [job for job in rows if job.is_set_free])
    return keys + trash.drop_unused(database, connection, {job.result_key for job in lost})


def _key(claim: Claim) -> str:
    return source_key(claim.source, claim.source_version)
