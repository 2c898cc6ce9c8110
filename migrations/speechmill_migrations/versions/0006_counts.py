"""Call a batch's counts by that name, and drop the marks of rows that lacked a doubt or terms."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    # In place: SQLite's other way drops the old table, and its foreign keys would cascade.
    op.drop_index("ix_batches_tally_after", "batches")
    op.execute("ALTER TABLE batches RENAME COLUMN tally TO counts")
    op.execute("ALTER TABLE batches RENAME COLUMN tally_after TO count_after")
    op.create_index("ix_batches_count_after", "batches", ["count_after"])
    op.drop_index("ix_jobs_unscored", "jobs")
    op.drop_index("ix_results_unindexed", "results")
    op.execute("ALTER TABLE results DROP COLUMN is_indexed")
