"""Begin a schedule's runs and stop them. A run is a batch.

The run is made and the schedule moved on in one transaction, so each due time fires once however
many schedulers there are.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, select

from speechmill import timetable
from speechmill.logs import log
from speechmill.outputs.policy import Policy
from speechmill.schemas.responses import ACTIVE, OPEN, BatchState
from speechmill.settings import Settings
from speechmill.store.batches.control import NEW_BATCH, lock_batch, pause_batch, resume_batch
from speechmill.store.batches.outbox import enter
from speechmill.store.batches.schedules import (
    change_schedule,
    definition_of,
    find_schedule,
    next_run,
    next_stop,
    unknown_options,
)
from speechmill.store.batches.submission import Submission, insert_keyed
from speechmill.store.batches.views import batch_view
from speechmill.store.database import Database
from speechmill.store.tables import batches, new_id, schedules
from speechmill.transcript.options import digest

_MAX_QUIET_SECONDS_BY_HAND = 2  # someone is waiting, and has probably just put the files there

IS_LISTING = exists().where(
    batches.c.schedule_id == schedules.c.id, batches.c.state.in_(OPEN), ~batches.c.is_listed
)


@dataclass(frozen=True)
class Runs:
    database: Database
    settings: Settings
    default_model: str

    def run_now(self, schedule_id: str, idempotency_key: str | None = None) -> str:
        request_key = digest(schedule_id, idempotency_key) if idempotency_key else None
        with self.database.write() as connection:
            schedule = find_schedule(connection, schedule_id, lock=True)
            self._carry_on(connection, schedule_id)
            return self._begin(connection, schedule, None, request_key)

    def keep_time(self, now: float | None = None) -> None:
        """Begin and stop what is due. `now` is by default the database's."""
        with self.database.read() as connection:
            now = self.database.time(connection) if now is None else now
            # Waiting for a slow listing keeps runs from piling up behind it.
            is_due = (schedules.c.next_run_at <= now) & ~IS_LISTING
            query = select(schedules.c.id).where(is_due | (schedules.c.next_stop_at <= now))
            due = connection.scalars(query).all()
        for schedule_id in due:
            same = schedules.c.id == schedule_id
            with self.database.write() as connection:
                locked = select(schedules).where(same).with_for_update(key_share=True)
                if schedule := connection.execute(locked).first():
                    begins = bool(connection.scalar(select(schedules.c.id).where(same, is_due)))
                    self._advance(connection, schedule, now, begins)

    def _advance(
        self, connection: Connection, schedule: Row[Any], now: float, begins: bool
    ) -> None:
        request, stop_at = definition_of(schedule).request, schedule.next_stop_at
        if begins:
            due_at = timetable.last_due(request.cron, request.timezone, schedule.next_run_at, now)
            if not self._runs(
                connection, schedule.id, batches.c.due_at == due_at
            ):  # a clock's leap
                batch_id = self._begin(connection, schedule, due_at, None)
                log("run_begun", schedule_id=schedule.id, batch_id=batch_id)
            change_schedule(connection, schedule.id, next_run_at=next_run(request, now))
            stop_at = next_stop(request, due_at - 1)  # it may be now, or have passed in downtime
        if stop_at is not None and stop_at <= now:
            self._stop(connection, schedule.id)
        elif begins:
            self._carry_on(connection, schedule.id)
        else:
            return
        change_schedule(connection, schedule.id, next_stop_at=next_stop(request, now))

    def _begin(
        self, connection: Connection, schedule: Row[Any], due_at: float | None, key: str | None
    ) -> str:
        definition = definition_of(schedule)
        batch, quiet_seconds = definition.request.batch, definition.request.quiet_seconds
        default = (
            self.settings.synthesizers[0] if batch.kind == "synthesize" else self.default_model
        )
        submission = Submission(
            model=definition.model or default,
            options=batch.options.decoding(),
            priority=batch.priority,
            roots=self.settings.allowed_roots,
            metadata=batch.metadata or None,
            webhook_url=batch.webhook_url,
            request_key=key,
            request_digest=key,
            policy=Policy.of(batch.options, self.settings.named_kinds),
        )
        if due_at is None:
            quiet_seconds = min(quiet_seconds, _MAX_QUIET_SECONDS_BY_HAND)
        run = {"schedule_id": schedule.id, "due_at": due_at, "quiet_seconds": quiet_seconds}
        row = {"id": new_id(), "count_after": 0.0, **NEW_BATCH, **vars(definition.origin), **run}
        row |= submission.columns | {"created_at": self.database.now}
        row["options"] |= unknown_options(schedule)
        return insert_keyed(self.database, connection, batches, row)

    def _stop(self, connection: Connection, schedule_id: str) -> None:
        for run in self._runs(connection, schedule_id, batches.c.state.in_(ACTIVE)):
            pause_batch(self.database, connection, run, is_stopped=True)
            log("run_stopped", schedule_id=schedule_id, batch_id=run.id)
            if run.webhook_url:
                view = batch_view(connection, lock_batch(connection, run.id), ())
                enter(connection, view, run.webhook_url, self.database.time(connection))

    def _carry_on(self, connection: Connection, schedule_id: str) -> None:
        stopped = (batches.c.state == BatchState.PAUSED) & batches.c.is_stopped
        for run in self._runs(connection, schedule_id, stopped):
            resume_batch(self.database, connection, run)

    def _runs(
        self, connection: Connection, schedule_id: str, which: ColumnElement[bool]
    ) -> list[Row[Any]]:
        query = select(batches).where(batches.c.schedule_id == schedule_id, which)
        locked = query.order_by(batches.c.id).with_for_update(key_share=True)
        return list(connection.execute(locked))
