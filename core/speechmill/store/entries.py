"""A listed file, and the row that it becomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, update

from speechmill.errors import JobError
from speechmill.recipe import digest
from speechmill.schemas import JobState
from speechmill.store.database import Database
from speechmill.store.tables import batches, jobs, new_id

if TYPE_CHECKING:
    from speechmill.store.results import StoredResult


@dataclass(frozen=True, slots=True)
class Entry:
    source: str
    destination_key: str
    state: JobState = JobState.QUEUED
    source_version: str = ""
    source_bytes: int = 0
    is_optional: bool = False
    destination: str | None = None
    options: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    result_key: str | None = None
    result: "StoredResult | None" = None
    error: JobError | None = None
    wait_seconds: float = 0
    text: str | None = None
    audio_format: str | None = None


def text_fields(text: str) -> dict[str, Any]:
    """Of an entry that holds its own text."""
    return {"text": text, "source_version": digest(text), "source_bytes": len(text.encode())}


def job_row(entry: Entry) -> dict[str, Any]:
    """All that a new job needs but its times, its batch and its model."""
    result = entry.result if entry.state == JobState.SUCCEEDED else None
    return {
        "source": entry.source,
        "source_version": entry.source_version,
        "source_bytes": entry.source_bytes,
        "is_optional": entry.is_optional,
        "text": entry.text,
        "audio_format": entry.audio_format,
        "destination": entry.destination,
        "destination_key": entry.destination_key,
        "options": entry.options,
        "metadata": entry.metadata,
        "result_key": entry.result_key,
        "state": entry.state.value,
        "attempt": 0,
        "num_failures": 0,
        "num_losses": 0,
        "not_before": 0.0,
        "progress": 1.0 if result else 0.0,
        "audio_seconds": result.audio_seconds if result else 0.0,
        "num_settled": 0,
        "warnings": result.warnings if result else None,
        "doubt": result.doubt if result else None,
        "error_code": entry.error.code.value if entry.error else None,
        "error_message": entry.error.message if entry.error else None,
    }


def append_jobs(
    database: Database,
    connection: Connection,
    batch_id: str,
    listing: int,
    entries: Sequence[Entry],
) -> dict[str, str]:
    """Returns the jobs' ids by their destination's key."""
    if not entries:
        return {}
    counted = (
        update(batches)
        .where(batches.c.id == batch_id)
        .values(num_listed=batches.c.num_listed + len(entries))
        .returning(batches.c.num_listed, *batches.c["kind", "model", "priority"])
    )
    shared = connection.execute(counted).one()._asdict()
    end = shared.pop("num_listed")
    now = database.time(connection)
    shared |= {"batch_id": batch_id, "listing": listing}
    rows = [
        {
            "id": new_id(),
            "number": number,
            "created_at": now,
            "finished_at": None if entry.state == JobState.QUEUED else now,
            **shared,
            **job_row(entry),
            "not_before": now + entry.wait_seconds if entry.wait_seconds else 0.0,
        }
        for number, entry in enumerate(entries, end - len(entries))
    ]
    database.insert_many(connection, jobs, rows)
    return {row["destination_key"]: row["id"] for row in rows}
