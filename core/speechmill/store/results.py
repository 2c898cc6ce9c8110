"""What work leaves behind: finished windows, stored transcripts, and where they were delivered."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, case, delete, select

from speechmill.schemas import JobState
from speechmill.store.database import Database
from speechmill.store.jobs import NO_ERROR, NO_LEASE, Claim, LeaseLostError, fenced_update
from speechmill.store.tables import deliveries, results, windows


@dataclass(frozen=True)
class StoredResult:
    storage_key: str
    audio_seconds: float
    warnings: list[str]


@dataclass(frozen=True)
class Delivery:
    result_key: str
    formats: list[str]


@dataclass(frozen=True)
class Reached:
    progress: float
    audio_seconds: float
    num_settled: int


class Results:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, result_keys: Collection[str]) -> dict[str, StoredResult]:
        query = select(results).where(results.c.result_key.in_(result_keys))
        with self._database.read() as connection:
            return {
                row.result_key: StoredResult(row.storage_key, row.audio_seconds, row.warnings)
                for row in connection.execute(query)
            }

    def deliveries(self, destination_keys: Collection[str]) -> dict[str, Delivery]:
        query = select(deliveries).where(deliveries.c.destination_key.in_(destination_keys))
        with self._database.read() as connection:
            rows = connection.execute(query)
            return {row.destination_key: Delivery(row.result_key, row.formats) for row in rows}

    def saved_windows(self, claim: Claim) -> dict[str, Any]:
        query = select(windows).where(windows.c.result_key == claim.result_key)
        with self._database.read() as connection:
            return {row.window_key: row.reading for row in connection.execute(query)}

    def save_windows(self, claim: Claim, readings: dict[str, Any], reached: Reached) -> None:
        owner = {"result_key": claim.result_key, "job_id": claim.job_id}
        rows = [
            {"window_key": key, "number": reading["number"], "reading": reading, **owner}
            for key, reading in readings.items()
        ]
        with self._database.write() as connection:
            # A job that gets further is not the one that keeps killing workers at one spot.
            fenced_update(connection, claim, num_losses=0, **vars(reached))
            connection.execute(self._database.upsert(windows).on_conflict_do_nothing(), rows)

    def record(self, claim: Claim, result: StoredResult) -> StoredResult:
        """Make this the source's transcript unless it has one. Returns the one that stands."""
        insert = self._database.upsert(results).values(
            result_key=claim.result_key, created_at=self._database.now, **vars(result)
        )
        with self._database.write() as connection:
            fenced_update(connection, claim, progress=1.0, audio_seconds=result.audio_seconds)
            won = connection.scalar(insert.on_conflict_do_nothing().returning(results.c.result_key))
            connection.execute(delete(windows).where(windows.c.result_key == claim.result_key))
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
        here = deliveries.c.destination_key == claim.destination_key
        with self._database.write() as connection:
            fenced_update(connection, claim)
            other = deliveries.c.result_key != claim.result_key
            connection.execute(delete(deliveries).where(here, other))
            return list(connection.scalar(select(deliveries.c.formats).where(here)) or [])

    def succeed(self, claim: Claim, result: StoredResult, formats: Collection[str]) -> None:
        """Raises LeaseLostError also if the transcript was deleted, with another job, meanwhile."""
        stored = select(results.c.result_key).where(results.c.result_key == claim.result_key)
        with self._database.write() as connection:
            fenced_update(
                connection,
                claim,
                state=JobState.SUCCEEDED,
                progress=1.0,
                audio_seconds=result.audio_seconds,
                warnings=result.warnings,
                finished_at=self._database.now,
                **NO_ERROR,
                **NO_LEASE,
            )
            if not connection.scalar(stored.with_for_update(read=True)):
                raise LeaseLostError(claim.job_id)
            if claim.destination:
                self._note_delivery(connection, claim, sorted(formats))

    def _note_delivery(self, connection: Connection, claim: Claim, formats: list[str]) -> None:
        insert = self._database.upsert(deliveries).values(
            destination_key=claim.destination_key, result_key=claim.result_key, formats=formats
        )
        # If another result was written here meanwhile, the files may come from either.
        same = deliveries.c.result_key == claim.result_key
        merged = {"result_key": case((same, claim.result_key), else_=""), "formats": formats}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["destination_key"], set_=merged)
        )
