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
from sqlalchemy.dialects.postgresql import TSVECTOR

# The full-text index of `segments.terms`, which only the migrations can describe: an FTS5 table
# that triggers keep on SQLite, and a GIN index on PostgreSQL.
FTS_TABLE = "segments_fts"
_NUMBER = BigInteger().with_variant(Integer, "sqlite")  # only this spelling is a row's own id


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
        Column("kind", String(16)),  # null is transcribe
        Column("model", Text, nullable=False),
        Column("priority", Integer, nullable=False),
        Column("options", JSON(none_as_null=True)),  # less defaults; a job's add to its batch's
        Column("policy", JSON(none_as_null=True)),  # less defaults; a batch's jobs have its
        Column("roots", JSON(none_as_null=True)),  # the places allowed; null for a command
        Column("metadata", JSON(none_as_null=True)),
        Column("request_key", String(32)),  # from Idempotency-Key
        Column("request_digest", String(32)),
        Column("webhook_url", Text),
        Column("owed_webhook", Text),  # the same URL, until the end is put in the outbox
        Column("key_id", String(32)),  # of the key that submitted it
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
    Column("counts", JSON(none_as_null=True)),
    Column("count_after", Double, index=True),  # null once the counts are final
    Column("error_code", String(32)),
    Column("error_message", Text),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("paused_at", Double),
    Column("idle_seconds", Double),  # spent paused, or ended and not yet retried
    Column("schedule_id", String(32)),  # this and the rest are a run's
    Column("due_at", Double),  # null if it was begun by hand
    Column("quiet_seconds", Double),
    Column("passed", JSON(none_as_null=True)),  # how many files got no job, by reason
    Column("is_stopped", Boolean),  # paused by the stop time, so the next run takes it up
    Column("outage", Text),  # why its work waits, while a place is down
    Column("probe_after", Double),  # when one job may then try again
    UniqueConstraint("request_key"),
    Index(None, "schedule_id", "id"),
    Index("ix_batches_due", "schedule_id", "due_at", unique=True),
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
    Column("source_key", String(32)),  # once it has succeeded: of where its recording is now
    Column("kept", JSON(none_as_null=True)),  # the formats whose outputs it left as they were
    Column("state", String(16), nullable=False),
    Column("attempt", Integer, nullable=False),  # only ever grows: it is the fencing token
    Column("num_failures", Integer, nullable=False),  # the retry budget
    Column("num_losses", Integer, nullable=False),  # workers that died since it last got further
    Column("num_crashes", Integer),  # of those, the ones that were seen to crash or to hang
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
    Column("content_key", String(32)),  # of what this attempt reads: others wait for it
    Column("is_reused", Boolean),  # it succeeded without the model
    Column("document_id", BigInteger),  # null once its source holds another recording
    Column("doubt", Double),  # once it has succeeded
    Column("text", Text),  # of a text:// source
    Column("audio_format", String(8)),  # in which its result is given by default
    Column("down_since", Double),  # of a place that it waits for
    UniqueConstraint("batch_id", "destination_key"),
    _partial("ix_jobs_key_id", "key_id", "state", "id", where="key_id IS NOT NULL"),
    Index(None, "batch_id", "state", "number"),
    Index(None, "state", "id"),
    _partial(
        "ix_jobs_single", "state", "model", "priority", "created_at", where="batch_id IS NULL"
    ),
    _partial("ix_jobs_single_id", "id", where="batch_id IS NULL"),
    _partial("ix_jobs_document", "batch_id", "document_id", where="document_id IS NOT NULL"),
    _partial(
        "ix_jobs_content_key",
        "content_key",
        where="content_key IS NOT NULL AND lease_expires_at IS NOT NULL",
        unique=True,
    ),
    _partial("ix_jobs_doubt", "batch_id", "doubt", "number", where="doubt IS NOT NULL"),
    _partial("ix_jobs_request_key", "request_key", where="request_key IS NOT NULL", unique=True),
    _partial("ix_jobs_result_key", "result_key", where="result_key IS NOT NULL"),
    _partial("ix_jobs_source_key", "source_key", where="source_key IS NOT NULL"),
    _partial("ix_jobs_owed_webhook", "finished_at", where="owed_webhook IS NOT NULL"),
    CheckConstraint("(state IN ('queued', 'running')) = (finished_at IS NULL)", name="finish"),
    CheckConstraint("(state = 'running') = (lease_expires_at IS NOT NULL)", name="lease"),
)

# One stored transcript for each recording and set of options. It stays while a job has it, or a
# result that was made from it.
results = Table(
    "results",
    metadata,
    Column("result_key", String(32), primary_key=True),
    Column("storage_key", Text, nullable=False, index=True),
    Column("audio_seconds", Double, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("content_key", String(32), index=True),  # null if it was read from an output
    Column("content_hash", String(64), index=True),  # SHA-256 of the bytes alone
    Column("doubt", Double),
    Column("base_key", String(32)),  # of the model's own text, if this has speakers added to it
    Column("first_key", Text),  # in storage, of its first version if `storage_key` is a later one's
    Column("is_corrected", Boolean),  # then it stays without a job, until a person gives it up
    Column("checked_at", Double),
    Column("owner", String(32)),  # the key that alone may reuse it, if that is one to submit with
    Column("redact", JSON(none_as_null=True)),  # the kinds that were taken out of it
    _partial("ix_results_base_key", "base_key", where="base_key IS NOT NULL"),
    _partial("ix_results_first_key", "first_key", where="first_key IS NOT NULL"),
)

# Each version of a result after its first.
versions = Table(
    "versions",
    metadata,
    Column("result_key", ForeignKey("results.result_key", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("author", Text, nullable=False),
    Column("restored", Integer),  # the version that it brought back
    Column("change", JSON, nullable=False),  # from the one before
    Column("created_at", Double, nullable=False),
)

# The transcripts that can be searched, and their segments.
documents = Table(
    "documents",
    metadata,
    Column("id", _NUMBER, primary_key=True),
    Column(
        "result_key",
        ForeignKey("results.result_key", ondelete="CASCADE"),
        nullable=False,
        unique=True,
    ),
    Column("recording_key", String(32), nullable=False, index=True),  # from its content's hash
    Column("task", String(16), nullable=False),
    Column("used_at", Double, nullable=False),  # when the latest job with it began to read
    sqlite_autoincrement=True,
)

segments = Table(
    "segments",
    metadata,
    Column("id", _NUMBER, primary_key=True, autoincrement=False),
    Column(
        "document_id", ForeignKey("documents.id", ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("start", Double, nullable=False),
    Column("end", Double, nullable=False),
    Column("language", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("speaker", String(4)),
    Column("speaker_name", Text),
    Column("runs_on", Boolean, nullable=False),  # a phrase may go on in the next
    Column("terms", Text().with_variant(TSVECTOR, "postgresql"), nullable=False),
)

schedules = Table(
    "schedules",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("request", JSON, nullable=False),  # as the caller gave it, less defaults
    Column("origin", JSON, nullable=False),
    Column("model", Text),  # null for the default
    Column("request_key", String(32), unique=True),
    Column("request_digest", String(32)),
    Column("next_run_at", Double),  # null while it is paused
    Column("next_stop_at", Double),
    Column("has_run", Boolean),  # to the end of a listing, though that run may have expired
    Column("created_at", Double, nullable=False),
)

# What each place for outputs holds: the fields of a Delivery. A schedule without an output has a
# place of its own for each source.
ledger = Table(
    "ledger",
    metadata,
    Column("destination_key", String(32), primary_key=True),
    Column("destination", Text),
    Column("job_id", String(32)),  # while it runs, no other job may write here
    Column("source", Text),  # this and the rest are null until a job has succeeded here
    Column("source_version", Text),
    Column("content_hash", String(64)),
    Column("manifest", Text),
    Column("result_key", String(32), index=True),  # the result itself may have expired
    Column("made", JSON(none_as_null=True)),
    Column("doubt", Double),
    Column("is_redone", Boolean),
    Column("asked_at", Double),
    Column("files", JSON(none_as_null=True)),
    Column("kept", JSON(none_as_null=True)),
    Column("drafts", JSON(none_as_null=True)),
    Column("owner", String(32)),  # as of a result
    Column("is_stale", Boolean),  # its result has a newer version than its files
    Column("held_until", Double),  # by one who writes that version, and is no job
    _partial("ix_ledger_is_stale", "is_stale", where="is_stale IS NOT NULL"),
)

# The first files that a run gave no job, for each reason but that they are unchanged.
skips = Table(
    "skips",
    metadata,
    Column("batch_id", ForeignKey("batches.id", ondelete="CASCADE"), primary_key=True),
    Column("reason", String(16), primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("source", Text, nullable=False),
    Column("message", Text, nullable=False),
)

# Sources that would fail again in the same way, so that runs pass over them.
failures = Table(
    "failures",
    metadata,
    Column("failure_key", String(32), primary_key=True),  # of the kind, the source and its version
    Column("source_key", String(32), nullable=False, index=True),
    Column("source", Text, nullable=False),
    Column("request_key", String(32), nullable=False),  # of the model and the options
    Column("release", Text, nullable=False),  # the next may read what this one could not
    Column("error_code", String(32), nullable=False),
    Column("error_message", Text, nullable=False),
)

# The finished windows, or spoken pieces, of files that have no result yet.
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

activity = Table(
    "activity",
    metadata,
    Column("minute", Integer, primary_key=True, autoincrement=False),
    Column("shard", Integer, primary_key=True, autoincrement=False),  # so that jobs do not queue
    Column("audio_seconds", Double, nullable=False),
    Column("num_files", Integer, nullable=False),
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

keys = Table(
    "keys",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", String(16), nullable=False),
    Column("secret_hash", String(64), nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
    _partial("ix_keys_name", "name", where="revoked_at IS NULL", unique=True),
)

# The browsers that are signed in. The key may be one of the settings', which have no row.
sessions = Table(
    "sessions",
    metadata,
    Column("secret_hash", String(64), primary_key=True),
    Column("key_id", String(32), nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
)

audit = Table(
    "audit",
    metadata,
    Column("id", _NUMBER, primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("key", Text, nullable=False),  # its name
    Column("action", String(32), nullable=False),
    Column("target", String(32)),
    Column("status", Integer, nullable=False),
    Column("address", Text),
    Index(None, "target", "id"),
    Index(None, "key", "id"),
    sqlite_autoincrement=True,
)

# One row, made by the first API or worker.
service = Table(
    "service",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("id", String(32), nullable=False),
)
