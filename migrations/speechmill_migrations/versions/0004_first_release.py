"""The schema of the first release."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import TSVECTOR

revision = "0004"
down_revision = None


def upgrade() -> None:
    _add_batches()
    _add_jobs()
    _add_results()
    _add_schedules()
    _add_search()
    _add_service()


def _partial(name: str, table: str, columns: list[str], where: str, **more: Any) -> None:
    condition = sa.text(where)
    op.create_index(
        name, table, columns, sqlite_where=condition, postgresql_where=condition, **more
    )


def _add_batches() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("command_key", sa.String(32)),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("options", sa.JSON),
        sa.Column("roots", sa.JSON),
        sa.Column("metadata", sa.JSON),
        sa.Column("request_key", sa.String(32)),
        sa.Column("request_digest", sa.String(32)),
        sa.Column("webhook_url", sa.Text),
        sa.Column("owed_webhook", sa.Text),
        sa.Column("source", sa.Text),
        sa.Column("manifest", sa.Text),
        sa.Column("output", sa.Text),
        sa.Column("formats", sa.JSON, nullable=False),
        sa.Column("patterns", sa.JSON),
        sa.Column("listing", sa.Integer, nullable=False),
        sa.Column("is_listed", sa.Boolean, nullable=False),
        sa.Column("list_after", sa.Double, nullable=False),
        sa.Column("cursor", sa.JSON),
        sa.Column("num_failures", sa.Integer, nullable=False),
        sa.Column("num_listed", sa.BigInteger, nullable=False),
        sa.Column("tally", sa.JSON),
        sa.Column("tally_after", sa.Double),
        sa.Column("error_code", sa.String(32)),
        sa.Column("error_message", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        sa.Column("schedule_id", sa.String(32)),
        sa.Column("due_at", sa.Double),
        sa.Column("quiet_seconds", sa.Double),
        sa.Column("passed", sa.JSON),
        sa.Column("is_stopped", sa.Boolean),
        sa.Column("paused_at", sa.Double),
        sa.Column("idle_seconds", sa.Double),
        sa.Column("kind", sa.String(16)),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("command_key"),
        sa.UniqueConstraint("request_key"),
    )
    op.create_index("ix_batches_state", "batches", ["state"])
    op.create_index("ix_batches_tally_after", "batches", ["tally_after"])
    op.create_index("ix_batches_schedule_id_id", "batches", ["schedule_id", "id"])
    op.create_index("ix_batches_due", "batches", ["schedule_id", "due_at"], unique=True)


def _add_jobs() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("batch_id", sa.String(32)),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("listing", sa.Integer, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("options", sa.JSON),
        sa.Column("roots", sa.JSON),
        sa.Column("metadata", sa.JSON),
        sa.Column("request_key", sa.String(32)),
        sa.Column("request_digest", sa.String(32)),
        sa.Column("webhook_url", sa.Text),
        sa.Column("owed_webhook", sa.Text),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("source_version", sa.Text, nullable=False),
        sa.Column("source_bytes", sa.BigInteger, nullable=False),
        sa.Column("is_optional", sa.Boolean, nullable=False),
        sa.Column("destination", sa.Text),
        sa.Column("destination_key", sa.String(32), nullable=False),
        sa.Column("result_key", sa.String(32)),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("num_failures", sa.Integer, nullable=False),
        sa.Column("num_losses", sa.Integer, nullable=False),
        sa.Column("not_before", sa.Double, nullable=False),
        sa.Column("worker_id", sa.String(32)),
        sa.Column("lease_expires_at", sa.Double),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("audio_seconds", sa.Double, nullable=False),
        sa.Column("num_settled", sa.Integer, nullable=False),
        sa.Column("warnings", sa.JSON),
        sa.Column("error_code", sa.String(32)),
        sa.Column("error_message", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("started_at", sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.Column("content_key", sa.String(32)),
        sa.Column("is_reused", sa.Boolean),
        sa.Column("document_id", sa.BigInteger),
        sa.Column("doubt", sa.Double),
        sa.Column("kind", sa.String(16)),
        sa.Column("text", sa.Text),
        sa.Column("audio_format", sa.String(8)),
        sa.CheckConstraint("(state = 'running') = (lease_expires_at IS NOT NULL)", name="lease"),
        sa.CheckConstraint(
            "(state IN ('queued', 'running')) = (finished_at IS NULL)", name="finish"
        ),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("batch_id", "destination_key"),
    )
    op.create_index("ix_jobs_batch_id_state_number", "jobs", ["batch_id", "state", "number"])
    _partial("ix_jobs_owed_webhook", "jobs", ["finished_at"], "owed_webhook IS NOT NULL")
    _partial("ix_jobs_request_key", "jobs", ["request_key"], "request_key IS NOT NULL", unique=True)
    _partial("ix_jobs_result_key", "jobs", ["result_key"], "result_key IS NOT NULL")
    single = "batch_id IS NULL"
    _partial("ix_jobs_single", "jobs", ["state", "model", "priority", "created_at"], single)
    op.create_index("ix_jobs_state_id", "jobs", ["state", "id"])
    reading = "content_key IS NOT NULL AND lease_expires_at IS NOT NULL"
    _partial("ix_jobs_content_key", "jobs", ["content_key"], reading, unique=True)
    _partial("ix_jobs_document", "jobs", ["batch_id", "document_id"], "document_id IS NOT NULL")
    _partial("ix_jobs_single_id", "jobs", ["id"], single)
    _partial("ix_jobs_doubt", "jobs", ["batch_id", "doubt", "number"], "doubt IS NOT NULL")
    unscored = "state = 'succeeded' AND doubt IS NULL"
    _partial("ix_jobs_unscored", "jobs", ["state", "doubt", "batch_id", "number"], unscored)


def _add_results() -> None:
    op.create_table(
        "results",
        sa.Column("result_key", sa.String(32), nullable=False),
        sa.Column("storage_key", sa.Text, nullable=False),
        sa.Column("audio_seconds", sa.Double, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("content_key", sa.String(32)),
        sa.Column("content_hash", sa.String(64)),
        sa.Column("is_indexed", sa.Boolean),
        sa.Column("doubt", sa.Double),
        sa.PrimaryKeyConstraint("result_key"),
    )
    op.create_index("ix_results_content_key", "results", ["content_key"])
    _partial("ix_results_unindexed", "results", ["created_at"], "is_indexed IS NULL")
    op.create_table(
        "deliveries",
        sa.Column("destination_key", sa.String(32), nullable=False),
        sa.Column("result_key", sa.String(32), nullable=False),
        sa.Column("formats", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("destination_key"),
    )
    op.create_table(
        "windows",
        sa.Column("result_key", sa.String(32), nullable=False),
        sa.Column("window_key", sa.String(64), nullable=False),
        sa.Column("job_id", sa.String(32), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("reading", sa.JSON, nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("result_key", "window_key"),
    )
    op.create_index("ix_windows_job_id", "windows", ["job_id"])


def _add_service() -> None:
    op.create_table(
        "service",
        sa.Column("number", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("id", sa.String(32), nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("status", sa.JSON, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("seen_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "activity",
        sa.Column("minute", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("audio_seconds", sa.Double, nullable=False),
        sa.Column("num_files", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("minute", name="pk_activity"),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("url", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("num_tries", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_outbox_due_at", "outbox", ["due_at"])
    op.create_table(
        "trash",
        sa.Column("storage_key", sa.String(128), nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("storage_key"),
    )
    op.create_index("ix_trash_due_at", "trash", ["due_at"])


def _add_schedules() -> None:
    op.create_table(
        "schedules",
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("origin", sa.JSON, nullable=False),
        sa.Column("model", sa.Text),
        sa.Column("request_key", sa.String(32)),
        sa.Column("request_digest", sa.String(32)),
        sa.Column("next_run_at", sa.Double),
        sa.Column("next_stop_at", sa.Double),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("deleted_at", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_schedules"),
        sa.UniqueConstraint("request_key", name="uq_schedules_request_key"),
    )
    op.create_table(
        "ledger",
        sa.Column("destination_key", sa.String(32), nullable=False),
        sa.Column("schedule_id", sa.String(32), nullable=False),
        sa.Column("batch_id", sa.String(32), nullable=False),
        sa.Column("job_id", sa.String(32)),
        sa.Column("recipe", sa.String(32), nullable=False),
        sa.Column("formats", sa.Text, nullable=False),
        sa.Column("state", sa.String(16)),
        sa.Column("error_code", sa.String(32)),
        sa.Column("source_version", sa.Text),
        sa.PrimaryKeyConstraint("destination_key", "schedule_id", name="pk_ledger"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_ledger_job_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_ledger_job_id", "ledger", ["job_id"])


def _add_search() -> None:
    number = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "documents",
        sa.Column("id", number, nullable=False),
        sa.Column("result_key", sa.String(32), nullable=False),
        sa.Column("source_key", sa.String(32), nullable=False),
        sa.Column("source_version", sa.Text, nullable=False),
        sa.Column("task", sa.String(16), nullable=False),
        sa.Column("used_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_documents"),
        sa.UniqueConstraint("result_key", name="uq_documents_result_key"),
        sa.ForeignKeyConstraint(
            ["result_key"],
            ["results.result_key"],
            name="fk_documents_result_key",
            ondelete="CASCADE",
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_documents_source_key", "documents", ["source_key"])
    op.create_table(
        "segments",
        sa.Column("id", number, autoincrement=False, nullable=False),
        sa.Column("document_id", number, nullable=False),
        sa.Column("start", sa.Double, nullable=False),
        sa.Column("end", sa.Double, nullable=False),
        sa.Column("language", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("runs_on", sa.Boolean, nullable=False),
        sa.Column("terms", sa.Text().with_variant(TSVECTOR, "postgresql"), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_segments"),
        sa.ForeignKeyConstraint(
            ["document_id"], ["documents.id"], name="fk_segments_document_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_segments_document_id", "segments", ["document_id"])
    if op.get_bind().dialect.name == "postgresql":
        # Every search reads all of the pending list, which may otherwise grow to 4 MB.
        op.execute(
            "CREATE INDEX segments_fts ON segments USING gin (terms) "
            "WITH (gin_pending_list_limit = 256)"
        )
        return
    op.execute(
        "CREATE VIRTUAL TABLE segments_fts USING fts5(terms, content=segments, content_rowid=id, "
        "tokenize=ascii, detail=none, columnsize=0)"
    )
    op.execute(
        "CREATE TRIGGER segments_added AFTER INSERT ON segments BEGIN "
        "INSERT INTO segments_fts (rowid, terms) VALUES (new.id, new.terms); END"
    )
    op.execute(
        "CREATE TRIGGER segments_deleted AFTER DELETE ON segments BEGIN "
        "INSERT INTO segments_fts (segments_fts, rowid, terms) "
        "VALUES ('delete', old.id, old.terms); END"
    )
