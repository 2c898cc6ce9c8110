"""How much each transcript needs a listen. Earlier ones are scored later, from storage."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("jobs", "results"):
        op.add_column(table, sa.Column("doubt", sa.Double))
    _partial("ix_jobs_doubt", "doubt IS NOT NULL", "batch_id", "doubt", "number")
    unscored = "state = 'succeeded' AND doubt IS NULL"
    _partial("ix_jobs_unscored", unscored, "state", "doubt", "batch_id", "number")


def _partial(name: str, where: str, *columns: str) -> None:
    condition = sa.text(where)
    op.create_index(name, "jobs", columns, sqlite_where=condition, postgresql_where=condition)
