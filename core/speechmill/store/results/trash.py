"""Deleting jobs and what was stored for them. A key stays in the trash until its object is gone."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, select, update

from speechmill import locations
from speechmill.errors import JobError
from speechmill.places.storage import Storage, pieces_key, transcript_key, upload_key
from speechmill.store.database import Database
from speechmill.store.tables import batches, documents, jobs, new_id, results, trash
from speechmill.transcript.document import Transcript

DELETED_ROWS = "deleted rows"  # in place of a key: what they have left in the database's own files
_CHUNK_SIZE = 500
_MAX_UPLOAD_SECONDS, _MAX_SAVE_SECONDS = 86_400, 3600
_IS_CORRECTED = exists().where(results.c.result_key == jobs.c.result_key, results.c.is_corrected)


def keep(connection: Connection, key: str) -> None:
    """Of an object that was expected."""
    connection.execute(delete(trash).where(trash.c.storage_key == key))


def delete_jobs(database: Database, connection: Connection, rows: Sequence[Row[Any]]) -> list[str]:
    """A result that another job shares stays. Returns the keys that went to the trash."""
    if not rows:
        return []
    connection.execute(delete(jobs).where(jobs.c.id.in_([job.id for job in rows])))
    keys = {transcript_key(job.id, n + 1, job.kind) for job in rows for n in range(job.attempt)}
    keys |= {upload_key(job.id) for job in rows if locations.is_upload(job.source)}
    keys |= {pieces_key(job.id) for job in rows if job.kind == "synthesize" and job.attempt}
    return drop_unused(database, connection, {job.result_key for job in rows}, keys)


def give_up(connection: Connection, *which: ColumnElement[bool]) -> None:
    """Let corrected results go like any other, once no job has them."""
    corrected = update(results).where(*which, results.c.is_corrected)
    connection.execute(corrected.values(is_corrected=None))


def drop_unused(
    database: Database,
    connection: Connection,
    result_keys: Collection[str | None],
    storage_keys: Collection[str] = (),
) -> list[str]:
    """Of these results, their documents and these objects, what nothing refers to any more."""
    keys = sorted(filter(None, result_keys))
    theirs = results.c.result_key.in_(keys)
    # The lock waits for a job that is taking one of these results as its own.
    locked = select(results.c.result_key).where(theirs).order_by(results.c.result_key)
    connection.execute(locked.with_for_update())
    is_shown = exists().where(
        jobs.c.result_key == documents.c.result_key, jobs.c.document_id + 0 == documents.c.id
    )
    connection.execute(delete(documents).where(documents.c.result_key.in_(keys), ~is_shown))
    derived = results.alias()
    unused = (
        ~exists().where(jobs.c.result_key == results.c.result_key),
        ~exists().where(derived.c.base_key == results.c.result_key),
        results.c.is_corrected.is_not(True),
    )
    facts = results.c["storage_key", "first_key", "base_key"]
    dropped = connection.execute(delete(results).where(theirs, *unused).returning(*facts)).all()
    free = {*storage_keys, *(key for row in dropped for key in row[:2] if key)}
    for column in facts[:2]:
        free -= set(connection.scalars(select(column).where(database.among(column, [*free]))))
    unowned = sorted(free)
    discard(database, connection, unowned)
    bases = {row.base_key for row in dropped} - {None}
    return unowned + (drop_unused(database, connection, bases) if bases else [])


def discard(database: Database, connection: Connection, keys: Collection[str]) -> None:
    if keys:
        statement = database.upsert(trash).on_conflict_do_update(
            index_elements=["storage_key"], set_={"due_at": 0.0}
        )
        connection.execute(statement, [{"storage_key": key, "due_at": 0.0} for key in sorted(keys)])


class Trash:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database = database
        self._storage = storage

    def expect(self, key: str, seconds: float = _MAX_UPLOAD_SECONDS) -> None:
        """The object that is about to be written will be deleted, unless it is kept in time."""
        due_at = self._database.now + seconds
        with self._database.write() as connection:
            connection.execute(trash.insert().values(storage_key=key, due_at=due_at))

    def save(self, transcript: Transcript) -> str:
        """Returns its key, which the commit that refers to it must `keep`."""
        self.expect(key := transcript_key(new_id(), 0), _MAX_SAVE_SECONDS)
        self._storage.save(key, transcript)
        return key

    def destroy(self, keys: Collection[str]) -> None:
        for key in keys:
            self._storage.delete(key)
        with self._database.write() as connection:
            connection.execute(delete(trash).where(trash.c.storage_key.in_(keys)))

    def destroy_or_leave(self, keys: Collection[str]) -> None:
        """If storage is out of reach, they stay in the trash."""
        if keys:
            with suppress(JobError):
                self.destroy(keys)

    def scrub(self) -> None:
        """If redacted text was deleted. It takes as long as copying the database does."""
        asked = trash.c.storage_key == DELETED_ROWS
        with self._database.write() as connection:
            # Marked, so that one who asks meanwhile is not taken to have been served.
            is_asked = connection.execute(update(trash).where(asked).values(due_at=1.0)).rowcount
        if is_asked:
            self._database.scrub()
            with self._database.write() as connection:
                connection.execute(delete(trash).where(asked, trash.c.due_at == 1.0))

    def empty(self) -> None:
        query = select(trash.c.storage_key).where(trash.c.due_at <= self._database.now)
        query = query.where(trash.c.storage_key != DELETED_ROWS)
        while True:
            with self._database.read() as connection:
                keys = connection.scalars(query.limit(_CHUNK_SIZE)).all()
            if not keys:
                return
            self.destroy(keys)

    def expire(self, seconds: float) -> None:
        """Delete the service's batches and single jobs that ended longer ago than this.

        A job whose transcript was corrected stays, as a single job.
        """
        limit = self._database.now - seconds
        while self._delete_some(
            jobs.c.batch_id.is_(None), jobs.c.finished_at < limit, ~_IS_CORRECTED
        ):
            pass
        old = select(batches).where(
            batches.c.finished_at < limit,
            batches.c.command_key.is_(None),
            batches.c.owed_webhook.is_(None),
        )
        while True:
            with self._database.write() as connection:
                if not (batch := connection.execute(old.limit(1).with_for_update()).first()):
                    return
                if not self._delete_in(connection, jobs.c.batch_id == batch.id, ~_IS_CORRECTED):
                    left = select(jobs.c.id, jobs.c.options).where(jobs.c.batch_id == batch.id)
                    for job in connection.execute(left).all():
                        options = batch.options | (job.options or {})
                        free = {"batch_id": None, "options": options, "roots": batch.roots}
                        connection.execute(update(jobs).where(jobs.c.id == job.id).values(free))
                    connection.execute(delete(batches).where(batches.c.id == batch.id))

    def _delete_some(self, *which: ColumnElement[bool]) -> bool:
        with self._database.write() as connection:
            return self._delete_in(connection, *which)

    def _delete_in(self, connection: Connection, *which: ColumnElement[bool]) -> bool:
        query = select(jobs).where(*which, jobs.c.owed_webhook.is_(None)).limit(_CHUNK_SIZE)
        rows = connection.execute(query.with_for_update()).all()
        delete_jobs(self._database, connection, rows)
        return bool(rows)
