"""Take the unredacted text of a recording out of all that is stored of it."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Row, delete, exists, select, update

from speechmill.places.storage import Storage
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import Claim, LeaseLostError, change_jobs, fenced_update
from speechmill.store.results import trash
from speechmill.store.results.versions import Versions
from speechmill.store.search.indexing import Index
from speechmill.store.tables import documents, jobs, ledger, new_id, results, versions, windows
from speechmill.transcript.changes import change_between
from speechmill.transcript.options import digest
from speechmill.transcript.redaction.redactor import redacted


def redacted_key(content_key: str, kinds: Collection[str]) -> str:
    return digest(content_key, sorted(kinds)) if kinds else content_key


class Redacting:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database, self._storage = database, storage
        self._versions, self._index = Versions(database, storage), Index(database)
        self._trash = trash.Trash(database, storage)

    def run(self, claim: Claim, content_hash: str, kinds: Collection[str]) -> str:
        """Every result of these bytes, in every version. Returns the claim's own result's key.

        Each gets a new key, since the old one says that its text is whole.
        """
        own = claim.result_key
        theirs = (results.c.content_hash == content_hash) | (results.c.result_key == own)
        of_source = jobs.c.id == windows.c.job_id, jobs.c.source == claim.source
        with self._database.write() as connection:
            keys = connection.scalars(select(results.c.result_key).where(theirs)).all()
            left = delete(windows).where(exists().where(*of_source, jobs.c.id != claim.job_id))
            if connection.execute(left).rowcount:
                trash.discard(self._database, connection, [trash.DELETED_ROWS])
        for key in sorted(keys, key=lambda key: key == own):
            with self._database.read() as connection:
                row = connection.execute(select(results).where(results.c.result_key == key)).first()
            if row and (new_key := self._replace(claim, row, kinds)) and key == own:
                return new_key
        return own

    def _replace(self, claim: Claim, old: Row[Any], kinds: Collection[str]) -> str | None:
        whole = self._storage.find(old.storage_key)
        if not whole or set(kinds) <= set(whole.provenance.options.redact):
            return None
        history = (redacted(each, kinds) for each in self._versions.each(old.result_key))
        first = newest = next(history)
        changes = {}
        for later in history:
            changes[later.version], newest = change_between(newest, later), later
        new = old._asdict() | {
            "result_key": (key := new_id()),
            "storage_key": self._trash.save(newest),
            "first_key": old.first_key and self._trash.save(first),
            "content_key": old.content_key and redacted_key(old.content_key, kinds),
        }
        same = results.c.result_key == old.result_key, results.c.storage_key == old.storage_key
        with self._database.write() as connection:
            fenced_update(connection, claim)
            if not connection.execute(select(results).where(*same).with_for_update()).first():
                raise LeaseLostError(claim.job_id)  # corrected meanwhile: the next attempt sees it
            connection.execute(results.insert().values(new))
            for number, change in changes.items():
                row = versions.c.result_key == old.result_key, versions.c.number == number
                connection.execute(update(versions).where(*row).values(change=change))
            for column in (
                *(table.c.result_key for table in (versions, documents, ledger)),
                results.c.base_key,
            ):
                connection.execute(
                    update(column.table).where(column == old.result_key).values({column: key})
                )
            change_jobs(connection, [jobs.c.result_key == old.result_key], {"result_key": key})
            self._index.replace(connection, key, newest)
            connection.execute(delete(results).where(*same))
            for kept in filter(None, (new["storage_key"], new["first_key"])):
                trash.keep(connection, kept)
            gone = list(filter(None, (old.storage_key, old.first_key)))
            trash.discard(self._database, connection, [*gone, trash.DELETED_ROWS])
        self._trash.destroy_or_leave(gone)
        return key
