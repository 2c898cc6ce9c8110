"""The schema. Times are seconds since 1970 on the database's clock; places are URIs."""

import secrets
import time
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
    text,
)


def new_id() -> str:
    """Unguessable, and sorted by age."""
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """An index that the million plain jobs of a batch stay out of."""
    condition = text(where)
    return Index(name, *columns, unique=unique, sqlite_where=condition, postgresql_where=condition)


def _submitted() -> list[Column[Any]]:
    """What a caller's request leaves on a batch, or on a job."""
    return [
        Column("model", Text, nullable=False),
        Column("priority", Integer, nullable=False),
        Column("options", JSON(none_as_null=True)),  # less defaults; a job's add to its batch's
        Column("roots", JSON(none_as_null=True)),  # the places allowed; null for a command
        Column("metadata", JSON(none_as_null=True)),
        Column("request_key", String(32)),  # from Idempotency-Key
        Column("request_digest", String(32)),
        Column("webhook_url", Text),
        Column("owed_webhook", Text),  # the same URL, until the end is put in the outbox
    ]


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

batches = Table(
    "batches",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("command_key", String(32), unique=True),  # the same command reopens the same batch
    Column("state", String(16), nullable=False, index=True),
    *_submitted(),
    Column("source", Text),
    Column("manifest", Text),
    Column("output", Text),
    Column("formats", JSON, nullable=False),
    Column("patterns", JSON(none_as_null=True)),  # [include, exclude]
    Column("listing", Integer, nullable=False),  # only ever grows: it fences the listers
    Column("is_listed", Boolean, nullable=False),
    Column("list_after", Double, nullable=False),  # a lister's lease, or a pause after a fault
    Column("cursor", JSON(none_as_null=True)),  # where the listing goes on
    Column("num_failures", Integer, nullable=False),  # of the listing, in a row
    Column("num_listed", BigInteger, nullable=False),
    Column("tally", JSON(none_as_null=True)),
    Column("tally_after", Double, index=True),  # null once the tally is final
    Column("error_code", String(32)),
    Column("error_message", Text),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    UniqueConstraint("request_key"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("batch_id", ForeignKey("batches.id", ondelete="CASCADE")),
    # Its place in the batch. Ordering by id would tempt PostgreSQL to scan other batches' jobs.
    Column("number", BigInteger, nullable=False),
    Column("listing", Integer, nullable=False),  # the latest that saw the source
    *_submitted(),
    Column("source", Text, nullable=False),
    Column("source_version", Text, nullable=False),  # empty until it is known
    Column("source_bytes", BigInteger, nullable=False),
    Column("is_optional", Boolean, nullable=False),  # skipped, not failed, if it is not media
    Column("destination", Text),  # the outputs' place, less their extension
    Column("destination_key", String(32), nullable=False),
    Column("result_key", String(32)),
    Column("state", String(16), nullable=False),
    Column("attempt", Integer, nullable=False),  # only ever grows: it is the fencing token
    Column("num_failures", Integer, nullable=False),  # the retry budget
    Column("num_losses", Integer, nullable=False),  # workers that died since it last got further
    Column("not_before", Double, nullable=False),
    Column("worker_id", String(32)),
    Column("lease_expires_at", Double),
    Column("progress", Double, nullable=False),
    Column("audio_seconds", Double, nullable=False),  # done so far
    Column("num_settled", Integer, nullable=False),  # its first windows, whose text is final
    Column("warnings", JSON(none_as_null=True)),
    Column("error_code", String(32)),
    Column("error_message", Text),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),  # of the latest attempt
    Column("finished_at", Double),
    UniqueConstraint("batch_id", "destination_key"),
    Index(None, "batch_id", "state", "number"),
    Index(None, "state", "id"),
    _partial(
        "ix_jobs_single", "state", "model", "priority", "created_at", where="batch_id IS NULL"
    ),
    _partial("ix_jobs_request_key", "request_key", where="request_key IS NOT NULL", unique=True),
    _partial("ix_jobs_result_key", "result_key", where="result_key IS NOT NULL"),
    _partial("ix_jobs_owed_webhook", "finished_at", where="owed_webhook IS NOT NULL"),
    CheckConstraint("(state IN ('queued', 'running')) = (finished_at IS NULL)", name="finish"),
    CheckConstraint("(state = 'running') = (lease_expires_at IS NOT NULL)", name="lease"),
)

# One stored transcript for each source version and recipe. The first to be recorded stays.
results = Table(
    "results",
    metadata,
    Column("result_key", String(32), primary_key=True),
    Column("storage_key", Text, nullable=False),
    Column("audio_seconds", Double, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
)

# Which result the files at a destination were last rendered from.
deliveries = Table(
    "deliveries",
    metadata,
    Column("destination_key", String(32), primary_key=True),
    Column("result_key", String(32), nullable=False),
    Column("formats", JSON, nullable=False),
)

# The finished windows of files that have no result yet.
windows = Table(
    "windows",
    metadata,
    Column("result_key", String(32), primary_key=True),
    Column("window_key", String(64), primary_key=True),
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("number", Integer, nullable=False),  # its place in the file
    Column("reading", JSON, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("status", JSON, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
)

# Webhooks that are still to be delivered.
outbox = Table(
    "outbox",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("url", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("num_tries", Integer, nullable=False),
    Column("due_at", Double, nullable=False, index=True),
)

# Keys in storage that are to be deleted, so that no crash leaves an object without an owner.
trash = Table(
    "trash",
    metadata,
    Column("storage_key", String(128), primary_key=True),
    Column("due_at", Double, nullable=False, index=True),
)

# One row, made by the first API or worker.
service = Table(
    "service",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("id", String(32), nullable=False),
)
