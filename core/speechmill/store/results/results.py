"""What work leaves behind: finished windows, and stored transcripts."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    Connection,
    Label,
    Row,
    String,
    bindparam,
    delete,
    exists,
    literal_column,
    select,
)

from speechmill.errors import ErrorCode
from speechmill.outputs.delivery import UNRECORDED, Delivery
from speechmill.outputs.rendering import Rendering
from speechmill.places.storage import Storage, pieces_key, transcript_key
from speechmill.schemas.responses import OUTPUT_KEPT, JobState
from speechmill.store.activity import Activity
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import (
    FENCED,
    HELD,
    NO_ERROR,
    NO_LEASE,
    NO_LOSSES,
    Claim,
    LeaseLostError,
    fenced_update,
    held_values,
)
from speechmill.store.results import ledger, sources, trash
from speechmill.store.results.earlier import earlier_speech
from speechmill.store.search.indexing import Document, Index
from speechmill.store.tables import documents, failures, jobs, results, windows
from speechmill.transcript.document import Transcript
from speechmill.transcript.options import digest


@dataclass(frozen=True)
class StoredResult:
    result_key: str
    storage_key: str
    audio_seconds: float
    warnings: list[str]
    doubt: float | None = None
    content_hash: str | None = None
    content_key: str | None = None
    base_key: str | None = None
    first_key: str | None = None
    is_corrected: bool | None = None
    checked_at: float | None = None
    redact: list[str] | None = None
    owner: str | None = None


@dataclass(frozen=True)
class Reached:
    progress: float
    audio_seconds: float
    num_settled: int


@dataclass(frozen=True)
class Success:
    result: StoredResult
    transcript: Transcript
    delivery: Delivery
    is_reused: bool = False
    moved: Collection[sources.Copy] = ()  # where the recording was before
    given_up: Collection[str] = ()  # results, corrected or not, that it was asked to replace
    knows_corrections: bool = False  # that the place has some, or that they do not count
    earlier_key: str = ""  # of what an earlier attempt may have stored
    is_outdated: Callable[[], bool] = bool  # asked only if a later job has read other bytes


_KEY = bindparam("key", type_=String)
_STORED = results.c[tuple(StoredResult.__annotations__)]
_FIND = select(*_STORED).where(results.c.result_key == _KEY)
_IS_CURRENT = results.c.result_key == _KEY, results.c.storage_key == bindparam("stored")
_SHARE = select(results.c.result_key).where(*_IS_CURRENT).with_for_update(read=True)
_CORRECTED_FROM = select(results.c.result_key).where(
    results.c.base_key == _KEY, results.c.is_corrected
)
_REDACTED = select(results.c.redact, results.c.owner).where(
    results.c.content_hash == _KEY, results.c.redact.is_not(None)
)
_WINDOWS = select(windows).where(windows.c.result_key == _KEY)
_DROP_WINDOWS = delete(windows).where(windows.c.result_key == _KEY)
# The statement that ends a job also tells what is left to clear away. Spelled out, since
# SQLAlchemy drops the tables' names in SQLite's RETURNING.
_LOOSE_ENDS: tuple[Label[bool], ...] = (
    literal_column(
        "EXISTS (SELECT 1 FROM jobs AS other "
        "WHERE other.source_key = jobs.source_key AND other.id != jobs.id)"
    ).label("has_earlier_jobs"),
    _SHARE.exists().label("has_result"),  # which is then locked against being dropped
    exists().where(failures.c.source_key == bindparam("failed_key")).label("has_failed"),
    literal_column(
        "EXISTS (SELECT 1 FROM windows "
        "WHERE windows.result_key = jobs.result_key OR windows.job_id = jobs.id)"
    ).label("has_windows"),
)
_PARDON = delete(failures).where(
    failures.c.source_key == _KEY, failures.c.error_code != ErrorCode.INVALID_ROW
)


class Results:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._index, self._activity = Index(database), Activity(database)
        self._finish = FENCED.values(finished_at=database.now).returning(*_LOOSE_ENDS)
        self._save = database.upsert(windows).on_conflict_do_nothing()
        # One statement, since every job runs it. Its lock keeps the job from being deleted.
        facts = (bindparam(column.name, type_=column.type) for column in _STORED)
        if_held = (
            select(*facts, database.now).where(*HELD).with_for_update(read=True, key_share=True)
        )
        record = database.upsert(results).from_select([*_STORED, "created_at"], if_held)
        self._record = record.on_conflict_do_nothing().returning(results.c.result_key)

    def get(self, result_key: str) -> StoredResult | None:
        with self._database.read() as connection:
            row = connection.execute(_FIND, {"key": result_key}).first()
        return None if row is None else StoredResult(*row)

    def corrected_from(self, result_key: str) -> str | None:
        """The key of a result with speakers added to this one, if a person has corrected that."""
        with self._database.read() as connection:
            return connection.execute(_CORRECTED_FROM, {"key": result_key}).scalar()

    def redacted_kinds(self, content_hash: str, owner: str | None) -> set[str]:
        """That were taken out of any transcript of this recording."""
        with self._database.read() as connection:
            rows = connection.execute(_REDACTED, {"key": content_hash})
            return {kind for row in rows if row.owner == owner for kind in row.redact}

    def find(self, result_keys: Sequence[str]) -> dict[str, Row[Any]]:
        """With the id of each one's document in the search index."""
        query = select(*_STORED, documents.c.id.label("document_id")).outerjoin(documents)
        query = query.where(self._database.among(results.c.result_key, result_keys))
        with self._database.read() as connection:
            return {row.result_key: row for row in connection.execute(query)}

    def has_any(self, content_keys: Sequence[str] | None = None) -> bool:
        """With one of these keys, or at all."""
        query = select(results.c.result_key).limit(1)
        query = query.where(results.c.content_key.in_(content_keys)) if content_keys else query
        with self._database.read() as connection:
            return connection.scalar(query) is not None

    def unrecorded(self, storage: Storage, delivery: Delivery | None) -> Rendering | None:
        """The stored result of a delivery whose files' hashes can be had in no other way."""
        if not (delivery and UNRECORDED in delivery.files.values()):
            return None
        result = self.get(delivery.result_key)
        if not (result and (transcript := storage.find(result.first_key or result.storage_key))):
            return None
        return Rendering.stored(storage, result.storage_key, transcript)

    def earlier_speech(self, claim: Claim, replaced_key: str) -> tuple[list[str], list[Any]]:
        return earlier_speech(self._database, claim, replaced_key)

    def saved_windows(self, claim: Claim) -> dict[str, Any]:
        with self._database.read() as connection:
            rows = connection.execute(_WINDOWS, {"key": claim.result_key})
            return {row.window_key: row.reading for row in rows}

    def save_windows(
        self, claim: Claim, readings: dict[str, Any], reached: Reached | None = None
    ) -> None:
        owner = {"result_key": claim.result_key, "job_id": claim.job_id}
        rows = [
            {"window_key": key, "number": reading["number"], "reading": reading, **owner}
            for key, reading in readings.items()
        ]
        with self._database.write() as connection:
            if reached:
                self._activity.add(connection, claim, reached.audio_seconds)
            # A job that gets further is not the one that keeps killing workers at one spot.
            fenced_update(connection, claim, **NO_LOSSES, **(vars(reached) if reached else {}))
            if rows:
                connection.execute(self._save, rows)

    def drop_windows(self, claim: Claim, keys: Sequence[str]) -> None:
        some = _DROP_WINDOWS.where(self._database.among(windows.c.window_key, keys))
        with self._database.write() as connection:
            fenced_update(connection, claim)
            connection.execute(some, {"key": claim.result_key})

    def bind(self, claim: Claim) -> None:
        """Call it before `record`: a result must have a job from its first moment."""
        with self._database.write_once() as connection:
            fenced_update(connection, claim)

    def record(self, claim: Claim, result: StoredResult) -> StoredResult:
        """Make this the claim's result unless it has one. Returns the one that stands."""
        with self._database.write_once() as connection:
            if connection.scalar(self._record, held_values(claim) | vars(result)):
                return result
        self.bind(claim)
        if not (first := self.get(claim.result_key)):
            raise LeaseLostError(claim.job_id)
        return first

    def record_derived(self, claim: Claim, result: StoredResult) -> StoredResult:
        """As `record`, for a job that lets go of the result's base in the same moment."""
        with self._database.write() as connection:
            fenced_update(connection, claim)
            if connection.scalar(self._record, held_values(claim) | vars(result)):
                trash.keep(connection, result.storage_key)
            return StoredResult(*connection.execute(_FIND, {"key": claim.result_key}).one())

    def drop_lost(self, claim: Claim, result: StoredResult) -> None:
        """Drop a result that is gone from storage, so that it can be made again."""
        same = (
            results.c.result_key == result.result_key,
            results.c.storage_key == result.storage_key,
        )
        with self._database.write() as connection:
            fenced_update(connection, claim)
            connection.execute(delete(results).where(*same))

    def succeed(self, claim: Claim, success: Success) -> list[str]:
        """Returns the keys in storage that it has put in the trash.

        Raises LeaseLostError also if the result was corrected or deleted meanwhile.
        """
        database, result, delivery = self._database, success.result, success.delivery
        with database.write() as connection:
            seconds = 0 if success.is_reused else result.audio_seconds
            self._activity.add(connection, claim, seconds, num_files=1)
            finished = fenced_update(
                connection,
                claim,
                self._finish,
                key=claim.result_key,
                stored=result.storage_key,
                failed_key=digest(claim.source),
                state=JobState.SUCCEEDED,
                source_key=sources.source_key(claim.source, claim.source_version),
                progress=1.0,
                audio_seconds=result.audio_seconds,
                warnings=result.warnings + [OUTPUT_KEPT] * bool(delivery.kept),
                kept=delivery.kept or None,
                doubt=delivery.doubt,
                is_reused=success.is_reused,
                down_since=None,
                destination=claim.destination and delivery.place(claim.destination),
                **NO_ERROR,
                **NO_LEASE,
            ).first()
            if not (finished and finished.has_result):
                raise LeaseLostError(claim.job_id)
            keys: list[str] = []
            if success.given_up:
                own = sources.source_key(claim.source, claim.source_version)
                theirs = jobs.c.result_key == results.c.result_key, jobs.c.source_key != own
                given_up = results.c.result_key.in_(success.given_up)
                trash.give_up(connection, given_up, ~exists().where(*theirs))
            if success.moved:
                sources.follow(connection, claim, delivery.content_hash, success.moved)
            if claim.has_place:
                ledger.enter(connection, claim, delivery, is_forced=success.knows_corrections)
            if claim.kind == "transcribe":
                made = Document(
                    claim.result_key, claim.own(delivery.content_hash), success.transcript
                )
                self._index.add(connection, claim.job_id, made)
            if finished.has_earlier_jobs or success.moved:
                content_hash, is_outdated = delivery.content_hash, success.is_outdated
                keys += sources.retire(database, connection, claim, content_hash, is_outdated)
            if finished.has_failed:
                connection.execute(_PARDON, {"key": digest(claim.source)})
            if finished.has_windows:
                keys += self._drop_windows(connection, claim)
            if claim.attempt > 1:  # what the attempts before it left
                left = [
                    transcript_key(claim.job_id, n, claim.kind) for n in range(1, claim.attempt)
                ]
                keys += trash.drop_unused(database, connection, [success.earlier_key], left)
        return keys

    def _drop_windows(self, connection: Connection, claim: Claim) -> list[str]:
        """Returns the folders of spoken pieces that it has put in the trash."""
        done = (windows.c.result_key == claim.result_key) | (windows.c.job_id == claim.job_id)
        makers = set(connection.scalars(delete(windows).where(done).returning(windows.c.job_id)))
        folders = [pieces_key(job_id) for job_id in makers if claim.kind == "synthesize"]
        trash.discard(self._database, connection, folders)
        return folders
