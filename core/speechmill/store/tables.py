"""The schema. Times are seconds since 1970 on the database's clock; places are URIs."""

import secrets
import time
from enum import StrEnum

from sqlalchemy import (
    JSON,
    BigInteger,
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
)


class BatchState(StrEnum):
    LISTING = "listing"
    RUNNING = "running"
    FINISHED = "finished"


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    SKIPPED = "skipped"  # a listed file that is not media; it never runs


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)


def new_id() -> str:
    """Unguessable, and sorted by age."""
    return f"{time.time_ns():016x}{secrets.token_hex(8)}"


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
    Column("state", String(16), nullable=False),
    Column("recipe", JSON, nullable=False),
    Column("formats", JSON, nullable=False),
    Column("listing", Integer, nullable=False),  # how many times its sources have been listed
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("batch_id", ForeignKey("batches.id", ondelete="CASCADE"), nullable=False),
    Column("listing", Integer, nullable=False),  # the latest that saw the source
    Column("source", Text, nullable=False),
    Column("source_version", Text, nullable=False),
    Column("source_bytes", BigInteger, nullable=False),
    Column("destination", Text, nullable=False),  # the outputs' place, less their extension
    Column("destination_key", String(32), nullable=False),
    Column("result_key", String(32), nullable=False),
    Column("state", String(16), nullable=False),
    Column("attempt", Integer, nullable=False),  # only ever grows: it is the fencing token
    Column("num_failures", Integer, nullable=False),  # the retry budget
    Column("num_losses", Integer, nullable=False),  # workers that died holding it
    Column("not_before", Double, nullable=False),
    Column("worker_id", String(32)),
    Column("lease_expires_at", Double),
    Column("progress", Double, nullable=False),
    Column("audio_seconds", Double, nullable=False),  # done so far
    Column("warnings", JSON, nullable=False),
    Column("error_code", String(32)),
    Column("error_message", Text),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    UniqueConstraint("batch_id", "destination_key"),
    Index(None, "batch_id", "state", "id"),
    Index(None, "state", "lease_expires_at"),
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
    Column("reading", JSON, nullable=False),
)
