"""Results with speakers, and speakers in the search index."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("results", sa.Column("base_key", sa.String(32)))
    derived = sa.text("base_key IS NOT NULL")
    op.create_index(
        "ix_results_base_key",
        "results",
        ["base_key"],
        sqlite_where=derived,
        postgresql_where=derived,
    )
    op.add_column("segments", sa.Column("speaker", sa.String(4)))
    op.add_column("segments", sa.Column("speaker_name", sa.Text))
