"""What work leaves behind: finished windows, stored transcripts, and where they were delivered."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, String, bindparam, case, delete, select

from speechmill.doubt import doubt_of
from speechmill.schemas import JobState
from speechmill.storage import pieces_key
from speechmill.store import trash
from speechmill.store.database import Database
from speechmill.store.indexing import Document, Index
from speechmill.store.jobs import FENCED, NO_ERROR, NO_LEASE, Claim, LeaseLostError, fenced_update
from speechmill.store.tables import deliveries, jobs, results, windows
from speechmill.transcript import Transcript


@dataclass(frozen=True)
class StoredResult:
    storage_key: str
    audio_seconds: float
    warnings: list[str]
    doubt: float | None = None


@dataclass(frozen=True)
class Content:
    content_hash: str
    content_key: str


@dataclass(frozen=True)
class Delivery:
    result_key: str
    formats: list[str]


@dataclass(frozen=True)
class Reached:
    progress: float
    audio_seconds: float
    num_settled: int


_KEY, _PLACE = bindparam("key", type_=String), bindparam("place", type_=String)
_FIND = select(results).where(results.c.result_key == _KEY)
_SHARE = _FIND.with_for_update(read=True)
_WINDOWS = select(windows).where(windows.c.result_key == _KEY)
_MAKERS = _WINDOWS.with_only_columns(windows.c.job_id).distinct()
_DROP_WINDOWS = delete(windows).where(windows.c.result_key == _KEY)
_DELIVERY = (
    select(deliveries)
    .select_from(jobs.outerjoin(deliveries, deliveries.c.destination_key == _PLACE))
    .where(jobs.c.id == bindparam("job"), jobs.c.attempt == bindparam("attempt"))
    .where(jobs.c.state == JobState.RUNNING)
)


class Results:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._index = Index(database)
        self._finish = FENCED.values(finished_at=database.now)
        self._save = database.upsert(windows).on_conflict_do_nothing()
        record = database.upsert(results).values(created_at=database.now, is_indexed=True)
        self._record = record.on_conflict_do_nothing().returning(results.c.result_key)
        note = database.upsert(deliveries)
        # If another result was written here meanwhile, the files may come from either.
        same = deliveries.c.result_key == note.excluded.result_key
        merged = {
            "result_key": case((same, deliveries.c.result_key), else_=""),
            "formats": note.excluded.formats,
        }
        self._note = note.on_conflict_do_update(index_elements=["destination_key"], set_=merged)

    def get(self, result_key: str) -> StoredResult | None:
        with self._database.read() as connection:
            row = connection.execute(_FIND, {"key": result_key}).first()
        return None if row is None else _stored(row)

    def find(self, result_keys: Collection[str]) -> dict[str, StoredResult]:
        query = select(results).where(results.c.result_key.in_(result_keys))
        with self._database.read() as connection:
            return {row.result_key: _stored(row) for row in connection.execute(query)}

    def deliveries(self, destination_keys: Collection[str]) -> dict[str, Delivery]:
        query = select(deliveries).where(deliveries.c.destination_key.in_(destination_keys))
        with self._database.read() as connection:
            rows = connection.execute(query)
            return {row.destination_key: Delivery(row.result_key, row.formats) for row in rows}

    def saved_windows(self, claim: Claim) -> dict[str, Any]:
        with self._database.read() as connection:
            rows = connection.execute(_WINDOWS, {"key": claim.result_key})
            return {row.window_key: row.reading for row in rows}

    def save_windows(self, claim: Claim, readings: dict[str, Any], reached: Reached) -> None:
        owner = {"result_key": claim.result_key, "job_id": claim.job_id}
        rows = [
            {"window_key": key, "number": reading["number"], "reading": reading, **owner}
            for key, reading in readings.items()
        ]
        with self._database.write() as connection:
            # A job that gets further is not the one that keeps killing workers at one spot.
            fenced_update(connection, claim, num_losses=0, **vars(reached))
            connection.execute(self._save, rows)

    def drop_windows(self, claim: Claim, keys: Sequence[str]) -> None:
        some = _DROP_WINDOWS.where(self._database.among(windows.c.window_key, keys))
        with self._database.write() as connection:
            fenced_update(connection, claim)
            connection.execute(some, {"key": claim.result_key})

    def record(
        self, claim: Claim, result: StoredResult, content: Content | None = None
    ) -> StoredResult:
        """Make this the source's transcript unless it has one. Returns the one that stands."""
        with self._database.write() as connection:
            fenced_update(connection, claim, progress=1.0, audio_seconds=result.audio_seconds)
            keys = {"result_key": claim.result_key, **(vars(content) if content else {})}
            won = connection.scalar(self._record, keys | vars(result))
            if claim.kind == "synthesize":
                makers = connection.scalars(_MAKERS, {"key": claim.result_key})
                folders = map(pieces_key, {claim.job_id, *makers})
                trash.discard(self._database, connection, list(folders))
            connection.execute(_DROP_WINDOWS, {"key": claim.result_key})
        return result if won else self.find([claim.result_key])[claim.result_key]

    def forget(self, claim: Claim, result: StoredResult) -> None:
        """Drop a transcript that is gone from storage, so that it can be made again."""
        same = results.c.result_key == claim.result_key, results.c.storage_key == result.storage_key
        with self._database.write() as connection:
            fenced_update(connection, claim)
            connection.execute(delete(results).where(*same))

    def begin_delivery(self, claim: Claim) -> list[str]:
        """Return the formats that were already rendered from this result at the destination.

        Another result's record goes first: a crash must not leave it standing over new files.
        """
        given = {"place": claim.destination_key, "job": claim.job_id, "attempt": claim.attempt}
        with self._database.read() as connection:
            if (found := connection.execute(_DELIVERY, given).first()) is None:
                raise LeaseLostError(claim.job_id)
        if found.result_key in (None, claim.result_key):
            return list(found.formats or [])
        with self._database.write() as connection:
            fenced_update(connection, claim)
            here = deliveries.c.destination_key == claim.destination_key
            connection.execute(delete(deliveries).where(here))
        return []

    def succeed(
        self,
        claim: Claim,
        result: StoredResult,
        transcript: Transcript,
        formats: Collection[str],
        *,
        is_reused: bool = False,
    ) -> None:
        """Raises LeaseLostError also if the transcript was deleted, with another job, meanwhile."""
        doubt = doubt_of(transcript) if result.doubt is None else result.doubt
        with self._database.write() as connection:
            fenced_update(
                connection,
                claim,
                self._finish,
                state=JobState.SUCCEEDED,
                progress=1.0,
                audio_seconds=result.audio_seconds,
                warnings=result.warnings,
                doubt=doubt,
                is_reused=is_reused,
                **NO_ERROR,
                **NO_LEASE,
            )
            if not connection.scalar(_SHARE, {"key": claim.result_key}):
                raise LeaseLostError(claim.job_id)
            if claim.kind == "transcribe":
                made = Document(claim.result_key, claim.source, claim.source_version, transcript)
                self._index.add(connection, claim.job_id, made)
            if claim.destination:
                keys = {"destination_key": claim.destination_key, "result_key": claim.result_key}
                connection.execute(self._note, {**keys, "formats": sorted(formats)})


def _stored(row: Row[Any]) -> StoredResult:
    return StoredResult(row.storage_key, row.audio_seconds, row.warnings, row.doubt)
