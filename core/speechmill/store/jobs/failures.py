"""Remember the sources that would fail again in the same way, for as long as they are unchanged."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, select

from speechmill import locations
from speechmill.errors import CONTENT_FAULTS, ErrorCode
from speechmill.store.database import Database
from speechmill.store.tables import batches, failures, jobs
from speechmill.transcript.options import digest, less_defaults

# Another model or other options may get past these.
OF_THE_REQUEST = {
    ErrorCode.INVALID_ROW,
    ErrorCode.WORKER_LOST,
    ErrorCode.NOT_TEXT,
    ErrorCode.NO_SUCH_TRACK,
    ErrorCode.UNSPEAKABLE,
    ErrorCode.NOT_REDACTABLE,
}
LASTING = CONTENT_FAULTS | OF_THE_REQUEST | {ErrorCode.TOO_LONG, ErrorCode.TOO_LARGE}
_RELEASE = version("speechmill")


class Failure(NamedTuple):
    kind: str | None
    source: str
    source_version: str
    request_key: str
    error_code: str
    error_message: str


def failure_key(kind: str | None, source: str, source_version: str) -> str:
    """Only a download would tell the version of what is on the web."""
    return digest(kind or "transcribe", source, "" if locations.is_web(source) else source_version)


def request_key(kind: str | None, model: str, *options: Mapping[str, Any] | None) -> str:
    merged = {name: value for given in options for name, value in (given or {}).items()}
    return digest(model, less_defaults(kind, merged))


def find(database: Database, keys: Sequence[str]) -> dict[str, Row[Any]]:
    query = select(failures).where(database.among(failures.c.failure_key, keys))
    with database.read() as connection:
        return {
            row.failure_key: row for row in connection.execute(query) if row.release == _RELEASE
        }


def remember(database: Database, connection: Connection, failed: Iterable[Failure]) -> None:
    """Those that last. A manifest's missing file does until it has a version."""
    rows = {
        (key := failure_key(*each[:3])): {
            "failure_key": key,
            "source_key": digest(each.source),
            "source": each.source,
            "request_key": each.request_key,
            "release": _RELEASE,
            "error_code": each.error_code,
            "error_message": each.error_message,
        }
        for each in failed
        if each.error_code in LASTING
        or (
            each.error_code == ErrorCode.NOT_FOUND
            and not (each.source_version or locations.is_web(each.source))
        )
    }
    if rows:
        insert = database.upsert(failures)
        latest = insert.on_conflict_do_update(
            index_elements=["failure_key"], set_=dict(insert.excluded)
        )
        connection.execute(latest, [rows[key] for key in sorted(rows)])


def remember_jobs(database: Database, connection: Connection, job_ids: Sequence[str]) -> None:
    """Those of them that have ended in an error."""
    query = (
        select(*jobs.c["kind", "source", "source_version", "model", "options"])
        .add_columns(batches.c.options.label("shared"), *jobs.c["error_code", "error_message"])
        .join_from(jobs, batches)
        .where(jobs.c.id.in_(job_ids), jobs.c.finished_at.is_not(None))
    )
    failed = [
        Failure(kind, source, source_version, request_key(kind, model, shared, own), code, message)
        for kind, source, source_version, model, own, shared, code, message in connection.execute(
            query
        )
    ]
    remember(database, connection, failed)
