"""Speakers, versions of a transcript, a run's skipped files, and stems in the search index."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from speechmill.store.search.indexing import with_terms

revision = "0007"
down_revision = "0006"

_KEY = sa.String(32)


def upgrade() -> None:
    added: dict[str, dict[str, sa.types.TypeEngine[Any]]] = {
        "results": {
            "base_key": _KEY,
            "first_key": sa.Text(),
            "is_corrected": sa.Boolean(),
            "checked_at": sa.Double(),
            "redact": sa.JSON(),
        },
        "ledger": {"is_stale": sa.Boolean(), "held_until": sa.Double()},
        "segments": {"speaker": sa.String(4), "speaker_name": sa.Text()},
    }
    for table, columns in added.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    for table, name in ("results", "base_key"), ("results", "first_key"), ("ledger", "is_stale"):
        given = sa.text(f"{name} IS NOT NULL")
        op.create_index(
            f"ix_{table}_{name}", table, [name], sqlite_where=given, postgresql_where=given
        )
    op.create_index("ix_ledger_result_key", "ledger", ["result_key"])
    _add_tables()
    _index_again()


def _add_tables() -> None:
    op.create_table(
        "versions",
        sa.Column("result_key", _KEY, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("restored", sa.Integer),
        sa.Column("change", sa.JSON, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("result_key", "number", name="pk_versions"),
        sa.ForeignKeyConstraint(
            ["result_key"], ["results.result_key"], "fk_versions_result_key", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "skips",
        sa.Column("batch_id", _KEY, nullable=False),
        sa.Column("reason", sa.String(16), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("batch_id", "reason", "number", name="pk_skips"),
        sa.ForeignKeyConstraint(
            ["batch_id"], ["batches.id"], "fk_skips_batch_id", ondelete="CASCADE"
        ),
    )


def _index_again() -> None:
    """From the segments' own text, so that no stored transcript need be read."""
    connection = op.get_bind()
    is_sqlite = connection.dialect.name == "sqlite"
    if not is_sqlite:
        op.execute("DROP INDEX segments_fts")
    read = sa.text("SELECT * FROM segments WHERE document_id = :id ORDER BY id")
    terms = ":terms" if is_sqlite else "CAST(:terms AS tsvector)"
    write = sa.text(f"UPDATE segments SET terms = {terms} WHERE id = :id")
    for document in connection.execute(sa.text("SELECT id, task FROM documents")).all():
        if rows := [row._asdict() for row in connection.execute(read, {"id": document.id})]:
            connection.execute(write, with_terms(rows, document.task, is_sqlite=is_sqlite))
    if is_sqlite:
        op.execute("INSERT INTO segments_fts (segments_fts) VALUES ('rebuild')")
    else:
        op.execute(
            "CREATE INDEX segments_fts ON segments USING gin (terms) "
            "WITH (gin_pending_list_limit = 256)"
        )
