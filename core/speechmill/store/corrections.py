"""What a person does to a finished transcript: correct it, restore it, and mark it as checked."""

from contextlib import suppress

from sqlalchemy import select, update

from speechmill.errors import ApiError, ErrorCode, JobError
from speechmill.places.storage import Storage
from speechmill.schemas.responses import Version
from speechmill.store.database import OUTAGES, Database
from speechmill.store.results.redacting import Redacting
from speechmill.store.results.stale_outputs import StaleOutputs
from speechmill.store.results.versions import MACHINE, Versions, changes_of, stale_version
from speechmill.store.tables import batches, jobs, results
from speechmill.transcript.changes import num_segments_in
from speechmill.transcript.correction import Correction, corrected
from speechmill.transcript.document import Transcript
from speechmill.transcript.redaction.redactor import redacted


class Corrections:
    def __init__(self, database: Database, storage: Storage) -> None:
        self._database, self._versions = database, Versions(database, storage)
        self._outputs = StaleOutputs(database, storage, is_worker=False)
        self._redacting = Redacting(database, storage)

    def apply(
        self, result_key: str, key: str, newest: Transcript, correction: Correction, author: str
    ) -> Transcript:
        """`key` is that of `newest` in storage. A change that changes nothing makes no version."""
        if correction.version != newest.version:
            raise stale_version(newest.version)
        try:
            if correction.restore:
                after = self.version(result_key, correction.restore, "restore")
            elif (after := corrected(newest, correction)) is not newest:
                after = redacted(after, ())  # what a person types must not bring a card back
        except ValueError as error:
            raise ApiError(
                400, "invalid_request", str(error), str(error).partition(":")[0]
            ) from None
        if (after.segments, after.speakers) == (newest.segments, newest.speakers):
            return newest
        after = self._versions.add(result_key, key, newest, after, author, correction.restore)
        if after.redactions != newest.redactions:
            self._redacting.spread(result_key)
        with suppress(*OUTAGES):  # it is saved, and a worker will write them
            self._outputs.refresh(result_key)
        return after

    def version(self, result_key: str, number: int, param: str = "version") -> Transcript:
        for transcript in self._versions.each(result_key):
            if transcript.version == number:
                return transcript
        raise ApiError(404, ErrorCode.NOT_FOUND, f"{param}: there is no version {number}", param)

    def versions(self, result_key: str, newest: int) -> list[Version]:
        """The oldest first."""
        made = select(results.c.created_at).where(results.c.result_key == result_key)
        with self._database.read() as connection:
            made_at, rows = connection.scalar(made), changes_of(connection, result_key)
        if made_at is None:
            raise JobError(ErrorCode.NOT_FOUND, "the result is gone")
        first = rows[0].number - 1 if rows else newest
        return [Version(version=first, author=MACHINE, created_at=made_at)] + [
            Version(**row._asdict(), version=row.number, segments=num_segments_in(row.change))
            for row in rows
        ]

    def mark(self, result_key: str, *, is_checked: bool) -> None:
        time = self._database.now if is_checked else None
        owners = select(jobs.c.batch_id).where(jobs.c.result_key == result_key)
        counted = update(batches).where(batches.c.id.in_(owners), batches.c.command_key.is_(None))
        with self._database.write() as connection:
            connection.execute(counted.values(count_after=0.0))
            own = results.c.result_key == result_key
            connection.execute(update(results).where(own).values(checked_at=time))
