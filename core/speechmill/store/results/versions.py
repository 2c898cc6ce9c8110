"""A result's versions. The first and the newest are in storage, and each change is a row."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from sqlalchemy import Connection, Row, select, update

from speechmill.errors import ErrorCode, JobError
from speechmill.places.storage import Storage
from speechmill.store.database import Database
from speechmill.store.errors import ConflictError
from speechmill.store.results import trash
from speechmill.store.results.ledger import mark_stale
from speechmill.store.search.indexing import Index
from speechmill.store.tables import results, versions
from speechmill.transcript.changes import change_between, changed
from speechmill.transcript.document import Transcript

MACHINE = "speechmill"  # the author of what no person wrote


def stale_version(newest: int | None = None) -> ConflictError:
    since = f": the newest is version {newest}" if newest else ""
    return ConflictError("stale_version", f"the transcript has been changed meanwhile{since}")


def changes_of(connection: Connection, result_key: str) -> list[Row[Any]]:
    query = select(versions).where(versions.c.result_key == result_key)
    return list(connection.execute(query.order_by(versions.c.number)))


class Versions:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database, self._storage = database, storage
        self._index, self._trash = Index(database), trash.Trash(database, storage)

    def each(self, result_key: str) -> Iterator[Transcript]:
        """From the first."""
        oldest = select(results.c.first_key, results.c.storage_key)
        with self._database.read() as connection:
            keys = connection.execute(oldest.where(results.c.result_key == result_key)).first()
            rows = changes_of(connection, result_key)
        if not keys:
            raise JobError(ErrorCode.NOT_FOUND, "the result is gone")
        yield (transcript := self._storage.load(keys.first_key or keys.storage_key))
        for row in rows if keys.first_key else ():
            yield (transcript := changed(transcript, row.change))

    def newest(self, result_key: str, storage_key: str) -> Transcript | None:
        """A backup may lack that object, if it was replaced meanwhile. The changes tell it."""
        if transcript := self._storage.find(storage_key):
            return transcript
        still = results.c.result_key == result_key, results.c.storage_key == storage_key
        with self._database.read() as connection:
            first_key = connection.scalar(select(results.c.first_key).where(*still))
            rows = changes_of(connection, result_key) if first_key else []
        if first_key and (first := self._storage.find(first_key)):
            return reduce(changed, (row.change for row in rows), first)
        return None

    def add(
        self,
        result_key: str,
        storage_key: str,
        before: Transcript,
        after: Transcript,
        author: str,
        restored: int | None = None,
    ) -> Transcript:
        """Raises ConflictError unless `before`, which has that key in storage, is the newest."""
        after = after.model_copy(update={"version": before.version + 1})
        change, key = change_between(before, after), self._trash.save(after)
        newest = results.c.result_key == result_key, results.c.storage_key == storage_key
        with self._database.write() as connection:
            if found := connection.execute(
                select(results).where(*newest).with_for_update()
            ).first():
                first_key = found.first_key or storage_key
                now = {"storage_key": key, "first_key": first_key, "is_corrected": True}
                connection.execute(update(results).where(*newest).values(now))
                row = {"author": author, "restored": restored, "change": change}
                row |= {"result_key": result_key, "number": after.version}
                connection.execute(versions.insert().values(created_at=self._database.now, **row))
                mark_stale(connection, result_key, is_corrected=True)
                self._index.replace(connection, result_key, after)
                trash.keep(connection, key)
                trash.discard(self._database, connection, {storage_key} - {first_key})
        self._trash.destroy_or_leave({storage_key} - {first_key} if found else [key])
        if not found:
            raise stale_version()
        return after
