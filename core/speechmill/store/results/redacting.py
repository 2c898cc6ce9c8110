"""Take the unredacted text of a recording out of all that is stored of it."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, select, update

from speechmill.errors import ErrorCode, JobError
from speechmill.locations import is_upload
from speechmill.places.storage import Storage
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import Claim, LeaseLostError, change_jobs, fenced_update
from speechmill.store.results import sources, trash
from speechmill.store.results.ledger import mark_stale
from speechmill.store.results.stale_outputs import StaleOutputs
from speechmill.store.results.versions import Versions
from speechmill.store.search.indexing import Index
from speechmill.store.tables import documents, jobs, ledger, new_id, results, versions, windows
from speechmill.transcript.changes import change_between
from speechmill.transcript.document import Redaction
from speechmill.transcript.options import digest
from speechmill.transcript.redaction.redactor import redacted, union


def redacted_key(content_key: str, kinds: Collection[str]) -> str:
    return digest(content_key, sorted(kinds)) if kinds else content_key


class Redacting:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database, self._storage = database, storage
        self._versions, self._index = Versions(database, storage), Index(database)
        self._trash = trash.Trash(database, storage)
        self._outputs = StaleOutputs(database, storage, is_worker=False)

    def run(self, claim: Claim, content_hash: str, kinds: Collection[str]) -> str:
        """Every result of these bytes or this source. Returns the claim's own result's key.

        Each gets a new key, since the old one says that its text is whole.
        """
        own, source = claim.result_key, sources.source_key(claim.source, claim.source_version)
        theirs = select(results.c.result_key).where(results.c.content_hash == content_hash)
        earlier = select(jobs.c.result_key).where(jobs.c.source_key == source)
        of_source = [jobs.c.id == windows.c.job_id, jobs.c.source == claim.source]
        of_source += [jobs.c.source_version == claim.source_version] * is_upload(claim.source)
        if claim.owner:
            theirs = theirs.where(results.c.owner == claim.owner)
            earlier = earlier.where(jobs.c.key_id == claim.owner)
            of_source.append(jobs.c.key_id == claim.owner)
        with self._database.write() as connection:
            keys = {*connection.scalars(theirs), *connection.scalars(earlier)} - {own, None}
            left = delete(windows).where(exists().where(*of_source, jobs.c.id != claim.job_id))
            if connection.execute(left).rowcount:
                trash.discard(self._database, connection, [trash.DELETED_ROWS])
        for key in sorted(keys):
            if (row := self._row(key)) and not set(kinds) <= set(row.redact or ()):
                try:
                    self._replace(claim, row, kinds)
                except JobError as error:
                    if error.code != ErrorCode.NOT_REDACTABLE:
                        raise
                    self._delete(claim, row)
        row = self._row(own)
        is_done = not row or set(kinds) <= set(row.redact or ())
        return (row and not is_done and self._replace(claim, row, kinds)) or own

    def spread(self, result_key: str) -> None:
        """Take what any version of a redacted result lacks out of the others too."""
        while row := self._row(result_key):
            with suppress(LeaseLostError):
                self._replace(None, row, ())
                return

    def _row(self, result_key: str) -> Row[Any] | None:
        query = select(results).where(results.c.result_key == result_key)
        with self._database.read() as connection:
            return connection.execute(query).first()

    def _delete(self, claim: Claim, old: Row[Any]) -> None:
        """A transcript that cannot be redacted gives way to the one that has been."""
        whole = delete(results).where(results.c.result_key == old.result_key)
        with self._database.write() as connection:
            fenced_update(connection, claim)
            if connection.scalar(whole.returning(results.c.is_corrected)):
                raise JobError(
                    ErrorCode.NOT_REDACTABLE,
                    "a corrected transcript of it is not all English, and cannot be redacted. "
                    "Remove that with `speechmill forget`, and run this again",
                )
            gone = self._discard(connection, old)
        self._trash.destroy_or_leave(gone)

    def _discard(self, connection: Connection, old: Row[Any]) -> list[str]:
        gone = list(filter(None, (old.storage_key, old.first_key)))
        trash.discard(self._database, connection, [*gone, trash.DELETED_ROWS])
        return gone

    def _replace(self, claim: Claim | None, old: Row[Any], kinds: Collection[str]) -> str | None:
        """None if it is lost from storage."""
        if not self._versions.newest(old.result_key, old.storage_key):
            return None
        spans: list[Redaction] = []
        for each in self._versions.each(old.result_key) if old.first_key else ():
            spans = union(spans, redacted(each, kinds).redactions)
        history = (redacted(each, kinds, spans) for each in self._versions.each(old.result_key))
        first = newest = next(history)
        changes = {}
        for later in history:
            changes[later.version], newest = change_between(newest, later), later
        new: dict[str, Any] = old._asdict() | {
            "result_key": (key := new_id()),
            "storage_key": self._trash.save(newest),
            "first_key": old.first_key and self._trash.save(first),
            "content_key": old.content_key and redacted_key(old.content_key, kinds),
            "redact": newest.provenance.options.redact,
        }
        same = results.c.result_key == old.result_key, results.c.storage_key == old.storage_key
        with self._database.write() as connection:
            if claim:
                fenced_update(connection, claim)
            if not connection.execute(select(results).where(*same).with_for_update()).first():
                raise LeaseLostError  # corrected meanwhile: the next attempt sees it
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
            mark_stale(connection, key, is_corrected=False)
            gone = self._discard(connection, old)
        self._trash.destroy_or_leave(gone)
        self._outputs.refresh(key)
        return key
