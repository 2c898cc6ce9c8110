"""Schedules with their ledgers, the search index, reuse by content, and throughput."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import TSVECTOR

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_columns()
    _add_schedules()
    _add_search()
    op.create_table(
        "activity",
        sa.Column("minute", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("audio_seconds", sa.Double, nullable=False),
        sa.Column("num_files", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("minute", name="pk_activity"),
    )
    # BatchCounts now count doubtful files, so the scheduler makes the final ones again.
    op.execute("UPDATE batches SET tally_after = 0 WHERE command_key IS NULL")


def _partial(name: str, table: str, columns: list[str], where: str, **more: Any) -> None:
    condition = sa.text(where)
    op.create_index(
        name, table, columns, sqlite_where=condition, postgresql_where=condition, **more
    )


def _add_columns() -> None:
    # In place: SQLite's other way drops the old table, and its foreign keys would cascade.
    added: dict[str, list[sa.Column[Any]]] = {
        "batches": [
            sa.Column("schedule_id", sa.String(32)),
            sa.Column("due_at", sa.Double),
            sa.Column("quiet_seconds", sa.Double),
            sa.Column("passed", sa.JSON),
            sa.Column("is_stopped", sa.Boolean),
            sa.Column("paused_at", sa.Double),
            sa.Column("idle_seconds", sa.Double),
        ],
        "jobs": [
            sa.Column("content_key", sa.String(32)),
            sa.Column("is_reused", sa.Boolean),
            sa.Column("document_id", sa.BigInteger),
        ],
        "results": [
            sa.Column("content_key", sa.String(32)),
            sa.Column("content_hash", sa.String(64)),
            sa.Column("is_indexed", sa.Boolean),
        ],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)
    op.create_index("ix_batches_schedule_id_id", "batches", ["schedule_id", "id"])
    op.create_index("ix_batches_due", "batches", ["schedule_id", "due_at"], unique=True)
    reading = "content_key IS NOT NULL AND lease_expires_at IS NOT NULL"
    _partial("ix_jobs_content_key", "jobs", ["content_key"], reading, unique=True)
    _partial("ix_jobs_document", "jobs", ["batch_id", "document_id"], "document_id IS NOT NULL")
    _partial("ix_jobs_single_id", "jobs", ["id"], "batch_id IS NULL")
    op.create_index("ix_results_content_key", "results", ["content_key"])
    _partial("ix_results_unindexed", "results", ["created_at"], "is_indexed IS NULL")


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
