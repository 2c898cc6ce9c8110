"""Batches, jobs, their results, the workers, and what is still to be sent or deleted."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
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
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("command_key"),
        sa.UniqueConstraint("request_key"),
    )
    op.create_index("ix_batches_state", "batches", ["state"])
    op.create_index("ix_batches_tally_after", "batches", ["tally_after"])
    op.create_table(
        "deliveries",
        sa.Column("destination_key", sa.String(32), nullable=False),
        sa.Column("result_key", sa.String(32), nullable=False),
        sa.Column("formats", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("destination_key"),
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
        "results",
        sa.Column("result_key", sa.String(32), nullable=False),
        sa.Column("storage_key", sa.Text, nullable=False),
        sa.Column("audio_seconds", sa.Double, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("result_key"),
    )
    op.create_table(
        "service",
        sa.Column("number", sa.Integer, autoincrement=False, nullable=False),
        sa.Column("id", sa.String(32), nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_table(
        "trash",
        sa.Column("storage_key", sa.String(128), nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("storage_key"),
    )
    op.create_index("ix_trash_due_at", "trash", ["due_at"])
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
        sa.CheckConstraint("(state = 'running') = (lease_expires_at IS NOT NULL)", name="lease"),
        sa.CheckConstraint(
            "(state IN ('queued', 'running')) = (finished_at IS NULL)", name="finish"
        ),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("batch_id", "destination_key"),
    )
    op.create_index("ix_jobs_batch_id_state_number", "jobs", ["batch_id", "state", "number"])
    op.create_index(
        "ix_jobs_owed_webhook", "jobs", ["finished_at"], **_where("owed_webhook IS NOT NULL")
    )
    op.create_index(
        "ix_jobs_request_key",
        "jobs",
        ["request_key"],
        unique=True,
        **_where("request_key IS NOT NULL"),
    )
    op.create_index(
        "ix_jobs_result_key", "jobs", ["result_key"], **_where("result_key IS NOT NULL")
    )
    op.create_index(
        "ix_jobs_single",
        "jobs",
        ["state", "model", "priority", "created_at"],
        **_where("batch_id IS NULL"),
    )
    op.create_index("ix_jobs_state_id", "jobs", ["state", "id"])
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
