"""Give a doubt to the jobs that succeeded under a release without one."""

import logging

from sqlalchemy import select, update

from speechmill.logs import log
from speechmill.places.storage import Storage
from speechmill.store.database import Database
from speechmill.store.tables import IS_UNSCORED, jobs, results
from speechmill.transcript.doubt import doubt_of, doubt_of_warnings

_CHUNK_SIZE = 100


def score_earlier(database: Database, storage: Storage, batch_id: str | None = None) -> bool:
    """Score some, of this batch or of any. Returns whether there were any."""
    query = (
        select(jobs.c.id, jobs.c.result_key, jobs.c.warnings, *results.c["storage_key", "doubt"])
        .outerjoin(results, results.c.result_key == jobs.c.result_key)
        .where(IS_UNSCORED)
        .limit(_CHUNK_SIZE)
    )
    with database.read() as connection:
        rows = connection.execute(
            query.where(jobs.c.batch_id == batch_id) if batch_id else query
        ).all()
    for row in rows:
        doubt = row.doubt
        if doubt is None and row.storage_key:
            if transcript := storage.find(row.storage_key):
                doubt = doubt_of(transcript)
                same = results.c.result_key == row.result_key, results.c.doubt.is_(None)
                with database.write_once() as connection:
                    connection.execute(update(results).where(*same).values(doubt=doubt))
            else:
                log("transcript_unreadable", logging.WARNING, key=row.storage_key)
        if doubt is None:
            doubt = doubt_of_warnings(row.warnings or [])
        # One row at a time, so that it holds no lock while it waits for another.
        with database.write_once() as connection:
            connection.execute(update(jobs).where(jobs.c.id == row.id).values(doubt=doubt))
    return bool(rows)
