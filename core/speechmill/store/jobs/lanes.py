"""What the dispatcher reads. Each query walks a short stretch of one index."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, select

from speechmill.schemas.requests import MAX_PRIORITY
from speechmill.schemas.responses import ACTIVE, JobState
from speechmill.store.database import Database
from speechmill.store.jobs.transitions import Ticket
from speechmill.store.tables import batches, jobs


@dataclass(frozen=True)
class Lane:
    batch_id: str | None  # None for the single jobs of this priority
    priority: int


@dataclass(frozen=True)
class Running:
    ticket: Ticket
    lane: Lane
    age_seconds: float
    audio_seconds: float


class Lanes:
    """The service's lanes of one model or, given `only_batch`, the one lane of a command."""

    def __init__(self, database: Database, model: str, only_batch: str | None = None) -> None:
        self._database = database
        self._model = model
        self._only_batch = only_batch
        self._room: dict[str | None, int] = {}  # of the batches that wait for a place

    def active(self) -> list[Lane]:
        is_due = (batches.c.probe_after <= self._database.now).label("is_due")
        query = select(batches.c.id, batches.c.priority, is_due).order_by(batches.c.id)
        if self._only_batch:
            query = query.where(batches.c.id == self._only_batch)
        else:
            query = query.where(batches.c.state.in_(ACTIVE), batches.c.model == self._model)
            query = query.where(batches.c.command_key.is_(None))
        highest = select(func.max(jobs.c.priority)).where(*self._control())
        with self._database.read() as connection:
            rows = connection.execute(query).all()
            self._room = {row.id: int(row.is_due) for row in rows if row.is_due is not None}
            lanes = [Lane(row.id, row.priority) for row in rows]
            if self._only_batch:
                return lanes
            below = MAX_PRIORITY + 1
            while (found := connection.scalar(highest.where(jobs.c.priority < below))) is not None:
                lanes.append(Lane(None, below := found))
        return lanes

    def due(self, lane: Lane, limit: int) -> list[Ticket]:
        """The lane's next jobs, oldest first."""
        query = select(jobs.c.id, jobs.c.attempt).where(jobs.c.not_before <= self._database.now)
        if lane.batch_id is None:
            query = query.where(*self._control(), jobs.c.priority == lane.priority)
            query = query.order_by(jobs.c.created_at)
        else:
            query = query.where(jobs.c.batch_id == lane.batch_id, jobs.c.state == JobState.QUEUED)
            query = query.order_by(jobs.c.number)
        query = query.limit(self._room.get(lane.batch_id, limit))
        with self._database.read() as connection:
            # In an outage those go first that have not met it: they may need another place.
            untried = query.where(jobs.c.down_since.is_(None))
            rows = connection.execute(untried).all() if self._room.get(lane.batch_id) else []
            return [Ticket(*row) for row in rows or connection.execute(query)]

    def still_queued(self, tickets: Collection[Ticket]) -> set[Ticket]:
        if not tickets:
            return set()
        ids = [ticket.job_id for ticket in tickets]
        query = select(jobs.c.id, jobs.c.attempt, jobs.c.state).where(jobs.c.id.in_(ids))
        with self._database.read() as connection:
            rows = connection.execute(query)
            return {Ticket(row.id, row.attempt) for row in rows if row.state == JobState.QUEUED}

    def running(self, worker_ids: Collection[str]) -> list[Running]:
        columns = jobs.c["id", "attempt", "batch_id", "priority", "audio_seconds"]
        query = select(*columns, (self._database.now - jobs.c.started_at).label("age")).where(
            jobs.c.state == JobState.RUNNING,
            jobs.c.model == self._model,
            jobs.c.worker_id.in_(worker_ids),
        )
        with self._database.read() as connection:
            return [
                Running(
                    Ticket(r.id, r.attempt), Lane(r.batch_id, r.priority), r.age, r.audio_seconds
                )
                for r in connection.execute(query)
            ]

    def _control(self) -> list[ColumnElement[bool]]:
        queued = jobs.c.state == JobState.QUEUED
        return [jobs.c.batch_id.is_(None), queued, jobs.c.model == self._model]
