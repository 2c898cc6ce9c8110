"""Keys, sessions and the audit log; work that waits for a place; throughput in shards."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_KEY = sa.String(32)


def upgrade() -> None:
    added: dict[str, dict[str, sa.types.TypeEngine[Any]]] = {
        "batches": {"key_id": _KEY, "outage": sa.Text(), "probe_after": sa.Double()},
        "jobs": {"key_id": _KEY, "down_since": sa.Double()},
        "results": {"owner": _KEY},
        "ledger": {"owner": _KEY},
    }
    for table, columns in added.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    op.create_index(
        "ix_jobs_key_id", "jobs", ["key_id", "state", "id"], **_if("key_id IS NOT NULL")
    )
    _shard_activity()
    _add_tables()


def _if(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def _shard_activity() -> None:
    rows = op.get_bind().execute(sa.text("SELECT * FROM activity")).all()
    op.drop_table("activity")
    table = op.create_table(
        "activity",
        sa.Column("minute", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("shard", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("audio_seconds", sa.Double, nullable=False),
        sa.Column("num_files", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("minute", "shard", name="pk_activity"),
    )
    op.bulk_insert(table, [row._asdict() | {"shard": 0} for row in rows])


def _add_tables() -> None:
    op.create_table(
        "keys",
        sa.Column("id", _KEY, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.String(16), nullable=False),
        sa.Column("secret_hash", sa.String(64), nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_keys"),
        sa.UniqueConstraint("secret_hash", name="uq_keys_secret_hash"),
    )
    op.create_index("ix_keys_name", "keys", ["name"], unique=True, **_if("revoked_at IS NULL"))
    op.create_table(
        "sessions",
        sa.Column("secret_hash", sa.String(64), nullable=False),
        sa.Column("key_id", _KEY, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("secret_hash", name="pk_sessions"),
    )
    op.create_index("ix_sessions_expires_at", "sessions", ["expires_at"])
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("action", _KEY, nullable=False),
        sa.Column("target", _KEY),
        sa.Column("status", sa.Integer, nullable=False),
        sa.Column("address", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
        sqlite_autoincrement=True,
    )
    for columns in ["time"], ["target", "id"], ["key", "id"]:
        op.create_index("_".join(["ix_audit", *columns]), "audit", columns)
