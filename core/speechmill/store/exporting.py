"""Go through the transcripts of a batch, or of the whole archive, one at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Row, select

from speechmill import locations
from speechmill.formats import rows
from speechmill.places.storage import Storage
from speechmill.schemas.responses import JobState
from speechmill.store.database import Database
from speechmill.store.reader import Reader
from speechmill.store.search.scope import Scope, owners
from speechmill.store.tables import documents

_PAGE_SIZE = 200


def exported_rows(database: Database, storage: Storage, batch_id: str | None) -> Iterator[rows.Row]:
    """The archive has each recording once, as a search finds it."""
    reader = Reader(database)
    for page in _of_batch(reader, batch_id) if batch_id else _of_archive(database, reader):
        for job in page:
            facts = {"job_id": job.id, "batch_id": job.batch_id, "metadata": job.metadata or {}}
            _, transcript = reader.stored(storage, job.result_key) or ("", None)
            yield from rows.rows_of(facts | {"source": locations.display(job.source)}, transcript)


def _of_batch(reader: Reader, batch_id: str) -> Iterator[Sequence[Row[Any]]]:
    after = -1
    while page := reader.batch_jobs(batch_id, [JobState.SUCCEEDED], after, _PAGE_SIZE):
        yield page
        after = page[-1].number


def _of_archive(database: Database, reader: Reader) -> Iterator[Sequence[Row[Any]]]:
    query, after = select(documents.c.id).order_by(documents.c.id).limit(_PAGE_SIZE), -1
    while True:
        with database.read() as connection:
            ids = connection.scalars(query.where(documents.c.id > after)).all()
            job_ids = [job.id for _, job in sorted(owners(connection, set(ids), Scope()).items())]
        if not ids:
            return
        found = reader.jobs_by_id(job_ids)
        yield [found[job_id] for job_id in job_ids if job_id in found]
        after = ids[-1]
