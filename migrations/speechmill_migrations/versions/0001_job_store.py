"""Batches, jobs, results, deliveries and saved windows."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("command_key", sa.String(32), unique=True),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("recipe", sa.JSON, nullable=False),
        sa.Column("formats", sa.JSON, nullable=False),
        sa.Column("listing", sa.Integer, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column(
            "batch_id",
            sa.String(32),
            sa.ForeignKey("batches.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("listing", sa.Integer, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("source_version", sa.Text, nullable=False),
        sa.Column("source_bytes", sa.BigInteger, nullable=False),
        sa.Column("destination", sa.Text, nullable=False),
        sa.Column("destination_key", sa.String(32), nullable=False),
        sa.Column("result_key", sa.String(32), nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("num_failures", sa.Integer, nullable=False),
        sa.Column("num_losses", sa.Integer, nullable=False),
        sa.Column("not_before", sa.Double, nullable=False),
        sa.Column("worker_id", sa.String(32)),
        sa.Column("lease_expires_at", sa.Double),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("audio_seconds", sa.Double, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("error_code", sa.String(32)),
        sa.Column("error_message", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        sa.UniqueConstraint("batch_id", "destination_key"),
        sa.CheckConstraint(
            "(state IN ('queued', 'running')) = (finished_at IS NULL)", name="finish"
        ),
        sa.CheckConstraint("(state = 'running') = (lease_expires_at IS NOT NULL)", name="lease"),
    )
    op.create_index("ix_jobs_batch_id_state_id", "jobs", ["batch_id", "state", "id"])
    op.create_index("ix_jobs_state_lease_expires_at", "jobs", ["state", "lease_expires_at"])
    op.create_table(
        "results",
        sa.Column("result_key", sa.String(32), primary_key=True),
        sa.Column("storage_key", sa.Text, nullable=False),
        sa.Column("audio_seconds", sa.Double, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_table(
        "deliveries",
        sa.Column("destination_key", sa.String(32), primary_key=True),
        sa.Column("result_key", sa.String(32), nullable=False),
        sa.Column("formats", sa.JSON, nullable=False),
    )
    op.create_table(
        "windows",
        sa.Column("result_key", sa.String(32), primary_key=True),
        sa.Column("window_key", sa.String(64), primary_key=True),
        sa.Column(
            "job_id", sa.String(32), sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("reading", sa.JSON, nullable=False),
    )
    op.create_index("ix_windows_job_id", "windows", ["job_id"])
