"""Jobs and batches that synthesise. Those with no kind transcribe."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for table in ("jobs", "batches"):
        op.add_column(table, sa.Column("kind", sa.String(16)))
    op.add_column("jobs", sa.Column("text", sa.Text))
    op.add_column("jobs", sa.Column("audio_format", sa.String(8)))
