"""What callers read. No method keeps a connection while its caller works."""

import heapq
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import Any, Literal, NamedTuple, Self

from sqlalchemy import ColumnElement, Row, TextClause, func, select

from speechmill.locations import display
from speechmill.places.storage import Storage
from speechmill.schemas.requests import Order
from speechmill.schemas.responses import Batch, BatchState, JobState, ReportLine, SkippedFile
from speechmill.store.batches.counts import IS_CHECKED, has_warning
from speechmill.store.batches.views import batch_view, report_line, select_jobs
from speechmill.store.database import Database
from speechmill.store.errors import NotFoundError
from speechmill.store.results.versions import Versions
from speechmill.store.tables import batches, jobs, results, skips, windows
from speechmill.transcript.document import Transcript
from speechmill.transcript.doubt import DOUBT_STEPS, Ranks

_PAGE_SIZE = 1000
_JOB_STATES = [state for state in JobState if state != JobState.SKIPPED]
_NUMBER_BITS = 48


class Position(NamedTuple):
    """A job's place in its batch, when that is ordered by doubt."""

    doubt: float | None
    number: int

    @property
    def cursor(self) -> str:
        steps = 0 if self.doubt is None else 1 + round(self.doubt * DOUBT_STEPS)
        return f"{steps << _NUMBER_BITS | self.number:x}"

    @classmethod
    def of_cursor(cls, cursor: str) -> Self:
        steps, number = divmod(int(cursor, 16), 1 << _NUMBER_BITS)
        return cls((steps - 1) / DOUBT_STEPS if steps else None, number)


START = Position(1.0, -1)


def job_filters(
    *, only_single: bool, warning: str | None, checked: bool | None = None, owner: str | None = None
) -> list[ColumnElement[bool]]:
    """`warning` is a code, or `any`."""
    filters: list[ColumnElement[bool]] = [jobs.c.batch_id.is_(None)] if only_single else []
    filters += [jobs.c.key_id == owner] if owner else []
    filters += [] if checked is None else [IS_CHECKED if checked else ~IS_CHECKED]
    return [*filters, has_warning(None if warning == "any" else warning)] if warning else filters


class Reader:
    def __init__(self, database: Database) -> None:
        self._database = database

    def job(self, job_id: str) -> Row[Any]:
        with self._database.read() as connection:
            row = connection.execute(select_jobs().where(jobs.c.id == job_id)).first()
        if row is None:
            raise NotFoundError("job", job_id)
        return row

    def jobs_by_id(self, job_ids: Sequence[str]) -> dict[str, Row[Any]]:
        found: dict[str, Row[Any]] = {}
        with self._database.read() as connection:
            for start in range(0, len(job_ids), _PAGE_SIZE):
                some = self._database.among(jobs.c.id, job_ids[start : start + _PAGE_SIZE])
                found |= {row.id: row for row in connection.execute(select_jobs().where(some))}
        return found

    def newest_jobs(
        self, state: JobState | None, before: str | None, limit: int, *more: ColumnElement[bool]
    ) -> list[Row[Any]]:
        query = select_jobs().where(*more).order_by(jobs.c.id.desc()).limit(limit)
        query = query.where(jobs.c.state == state if state else jobs.c.state != JobState.SKIPPED)
        with self._database.read() as connection:
            return list(connection.execute(query.where(jobs.c.id < before) if before else query))

    def batch_jobs(
        self,
        batch_id: str,
        states: Collection[JobState] | None,
        after: int,
        limit: int,
        *more: ColumnElement[bool],
    ) -> list[Row[Any]]:
        """In the order of listing."""
        kinds = [jobs.c.state == state for state in states or _JOB_STATES]
        return self._listed(batch_id, kinds, after, limit, more)

    def _listed(
        self,
        batch_id: str,
        kinds: Sequence[ColumnElement[bool] | TextClause],
        after: int,
        limit: int,
        more: Sequence[ColumnElement[bool]],
    ) -> list[Row[Any]]:
        pages = [
            select(jobs.c.id)
            .where(jobs.c.batch_id == batch_id, kind, jobs.c.number > after)
            .where(*more)
            .order_by(jobs.c.number)
            .limit(limit)
            .subquery()
            for kind in kinds
        ]
        # One statement, so that a job is seen once even as it changes state.
        first, *others = (select(page.c.id) for page in pages)
        query = select_jobs().where(jobs.c.id.in_(first.union_all(*others) if others else first))
        with self._database.read() as connection:
            return heapq.nsmallest(limit, connection.execute(query), key=lambda row: row.number)

    def worst_jobs(
        self,
        batch_id: str,
        states: Collection[JobState] | None,
        after: Position,
        limit: int,
        *more: ColumnElement[bool],
    ) -> list[Row[Any]]:
        """From the most doubt to the least, then those without. Equals in the order of listing."""
        states = states or _JOB_STATES
        parts = []  # asked for apart, so that each is one range of the index
        if JobState.SUCCEEDED in states and after.doubt is not None:
            parts.append([jobs.c.doubt == after.doubt, jobs.c.number > after.number])
            parts.append([jobs.c.doubt < after.doubt])
        query = select_jobs().where(jobs.c.batch_id == batch_id, *more)
        query = query.order_by(jobs.c.doubt.desc(), jobs.c.number)
        rows: list[Row[Any]] = []
        with self._database.read() as connection:
            for part in parts:
                rows += connection.execute(query.where(*part).limit(limit - len(rows)))
        if len(rows) == limit:
            return rows
        unranked = (jobs.c.state == JobState.SUCCEEDED) & jobs.c.doubt.is_(None)
        kinds = [unranked if s == JobState.SUCCEEDED else jobs.c.state == s for s in states]
        number = after.number if after.doubt is None else -1
        return rows + self._listed(batch_id, kinds, number, limit - len(rows), more)

    def report(self, batch_id: str, order: Order = "listing") -> Iterator[ReportLine]:
        scored = jobs.c.batch_id == batch_id, jobs.c.doubt.is_not(None)
        counts = select(jobs.c.doubt, func.count()).where(*scored).group_by(jobs.c.doubt)
        with self._database.read() as connection:
            ranks = Ranks(dict(connection.execute(counts).all()))
        after, states = START, list(JobState)
        while rows := (
            self.worst_jobs(batch_id, states, after, _PAGE_SIZE)
            if order == "doubt"
            else self.batch_jobs(batch_id, states, after.number, _PAGE_SIZE)
        ):
            yield from (report_line(row, ranks) for row in rows)
            after = Position(rows[-1].doubt, rows[-1].number)

    def require_own(self, kind: Literal["job", "batch"], its_id: str, owner: str) -> None:
        """Another key's is answered for as one that does not exist."""
        table = jobs if kind == "job" else batches
        query = select(table.c.id).where(table.c.id == its_id, table.c.key_id == owner)
        with self._database.read() as connection:
            if connection.scalar(query) is None:
                raise NotFoundError(kind, its_id)

    def require_batch(self, batch_id: str) -> None:
        with self._database.read() as connection:
            if connection.scalar(select(batches.c.id).where(batches.c.id == batch_id)) is None:
                raise NotFoundError("batch", batch_id)

    def batch(self, batch_id: str, served: Collection[str]) -> Batch:
        with self._database.read() as connection:
            row = connection.execute(select(batches).where(batches.c.id == batch_id)).first()
            if row is None:
                raise NotFoundError("batch", batch_id)
            return batch_view(connection, row, served)

    def newest_batches(
        self,
        state: BatchState | None,
        before: str | None,
        limit: int,
        served: Collection[str],
        schedule_id: str | None = None,
        owner: str | None = None,
    ) -> list[Batch]:
        query = select(batches).order_by(batches.c.id.desc()).limit(limit)
        query = query.where(batches.c.state == state) if state else query
        query = query.where(batches.c.schedule_id == schedule_id) if schedule_id else query
        query = query.where(batches.c.key_id == owner) if owner else query
        query = query.where(batches.c.id < before) if before else query
        with self._database.read() as connection:
            return [batch_view(connection, row, served) for row in connection.execute(query).all()]

    def storage_key(self, result_key: str) -> str | None:
        query = select(results.c.storage_key).where(results.c.result_key == result_key)
        with self._database.read() as connection:
            key: str | None = connection.scalar(query)
            return key

    def stored(self, storage: Storage, result_key: str | None) -> tuple[str, Transcript] | None:
        """Its newest version, with its key in storage. A correction may replace it meanwhile."""
        tried, versions = None, Versions(self._database, storage)
        while result_key and (key := self.storage_key(result_key)) and key != tried:
            if transcript := versions.newest(result_key, tried := key):
                return key, transcript
        return None

    def skips(self, batch_id: str) -> list[SkippedFile]:
        query = select(skips).where(skips.c.batch_id == batch_id)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(skips.c.reason.desc(), skips.c.number)).all()
        return [SkippedFile(**row._asdict() | {"source": display(row.source)}) for row in rows]

    def recording(self, job: Row[Any]) -> tuple[str, str, str | None]:
        """Where the job's recording was last seen, its version there, and its hash."""
        same = jobs.c.source_key == job.source_key, jobs.c.result_key == results.c.result_key
        its_hash = select(results.c.content_hash).where(results.c.result_key == job.result_key)
        with self._database.read() as connection:
            content_hash = connection.scalar(its_hash)
            query = select(jobs.c.source, jobs.c.source_version)
            query = query.where(*same, results.c.content_hash == content_hash)
            latest = query.order_by(jobs.c.started_at.desc().nulls_last()).limit(1)
            seen = (content_hash and connection.execute(latest).first()) or job
        return seen.source, seen.source_version, content_hash

    def windows(self, result_key: str, start: int, end: int) -> list[dict[str, Any]]:
        """The saved windows with these numbers, up to the first that is missing."""
        query = select(windows.c.number, windows.c.reading).where(
            windows.c.result_key == result_key, windows.c.number.between(start, end - 1)
        )
        with self._database.read() as connection:
            readings = {row.number: row.reading for row in connection.execute(query)}
        numbers = takewhile(readings.__contains__, range(start, end))
        return [readings[number] for number in numbers]
