"""Find the speech that a source had before its text changed."""

from typing import Any

from sqlalchemy import select

from speechmill import locations
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import Claim
from speechmill.store.results.sources import source_key
from speechmill.store.tables import jobs, results, windows

_NUM_RECENT_JOBS = 2000  # among which an upload's name is looked for, since no index has it
_MAX_RESULTS = 3


def earlier_speech(
    database: Database, claim: Claim, replaced_key: str
) -> tuple[list[str], list[Any]]:
    """Results' keys in storage, and the pieces that this job saved of another text.

    `replaced_key` is of the result that its outputs show now, if any.
    """
    made = select(*jobs.c["id", "source", "result_key"])
    if locations.is_upload(claim.source):
        made = made.where(jobs.c.batch_id.is_(None)).order_by(jobs.c.id.desc())
        made = made.limit(_NUM_RECENT_JOBS)
    else:
        made = made.where(jobs.c.source_key == source_key(claim.source, ""))
    same = made.subquery()
    newest = select(same.c.result_key).where(
        same.c.source == claim.source, same.c.id != claim.job_id
    )
    with database.read() as connection:
        keys = [
            replaced_key,
            *connection.scalars(newest.order_by(same.c.id.desc()).limit(_MAX_RESULTS)),
        ]
        own = results.c.result_key.in_(keys), results.c.owner == claim.owner
        stopped = windows.c.job_id == claim.job_id, windows.c.result_key != claim.result_key
        return (
            list(connection.scalars(select(results.c.storage_key).where(*own))),
            list(connection.scalars(select(windows.c.reading).where(*stopped))),
        )
