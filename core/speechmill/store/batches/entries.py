"""A listed file, and the row that it becomes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, update

from speechmill.errors import JobError
from speechmill.outputs.delivery import Delivery
from speechmill.schemas.responses import OUTPUT_KEPT, JobState
from speechmill.store.database import Database
from speechmill.store.results.sources import source_key
from speechmill.store.tables import batches, jobs, new_id
from speechmill.transcript.options import digest


class Done(NamedTuple):
    """What an earlier job made of a file."""

    result_key: str
    kept: list[str]
    audio_seconds: float
    warnings: list[str]
    doubt: float | None
    document_id: int | None


class Entry(NamedTuple):
    source: str
    destination_key: str
    state: JobState = JobState.QUEUED
    source_version: str = ""
    source_bytes: int = 0
    is_optional: bool = False
    destination: str | None = None
    options: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    is_known: bool = False  # its state is what an earlier run came to
    delivery: Delivery | None = None  # what its place holds
    done: Done | None = None
    error: JobError | None = None
    wait_seconds: float = 0
    text: str | None = None
    audio_format: str | None = None


def text_fields(text: str) -> dict[str, Any]:
    """Of an entry that holds its own text."""
    return {"text": text, "source_version": digest(text), "source_bytes": len(text.encode())}


def job_row(entry: Entry) -> dict[str, Any]:
    """All that a new job needs but its times, its batch and its model."""
    done, error = entry.done, entry.error if entry.state == JobState.FAILED else None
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
        "result_key": done and done.result_key,
        "source_key": done and source_key(entry.source, entry.source_version),
        "document_id": done and done.document_id,
        "kept": (done and done.kept) or None,
        "state": entry.state.value,
        "attempt": 0,
        "num_failures": 0,
        "num_losses": 0,
        "not_before": 0.0,
        "progress": 1.0 if done else 0.0,
        "audio_seconds": done.audio_seconds if done else 0.0,
        "num_settled": 0,
        "warnings": done and done.warnings + [OUTPUT_KEPT] * bool(done.kept),
        "doubt": done and done.doubt,
        "error_code": error and error.code.value,
        "error_message": error and error.message,
    }


def append_jobs(
    database: Database,
    connection: Connection,
    batch_id: str,
    listing: int,
    entries: Sequence[Entry],
) -> None:
    if not entries:
        return
    counted = (
        update(batches)
        .where(batches.c.id == batch_id)
        .values(num_listed=batches.c.num_listed + len(entries))
        .returning(
            batches.c.num_listed, *batches.c["kind", "model", "priority", "key_id", "policy"]
        )
    )
    shared = connection.execute(counted).one()._asdict()
    end = shared.pop("num_listed")
    if not (shared.pop("policy") or {}).get("is_private"):  # only then are they looked up by it
        shared["key_id"] = None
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
