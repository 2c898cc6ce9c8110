"""What a caller can do to a schedule. Its row is locked before that of any of its runs."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, delete, select, update

from speechmill import timetable
from speechmill.schemas.requests import BatchOptions, BatchRequest, SpeechBatchOptions
from speechmill.schemas.schedules import Schedule, ScheduleRequest
from speechmill.store.batches.control import Origin
from speechmill.store.batches.submission import insert_keyed
from speechmill.store.batches.views import batch_view
from speechmill.store.database import Database
from speechmill.store.errors import NotFoundError
from speechmill.store.tables import batches, new_id, schedules


@dataclass(frozen=True)
class Definition:
    request: ScheduleRequest
    origin: Origin
    model: str | None  # None for whichever is the default when a run begins


def definition_of(row: Row[Any]) -> Definition:
    """Less what a later release has added."""
    batch = _known(row.request["batch"], BatchRequest.model_fields)
    batch["options"] = _known(batch.get("options", {}), _options_form(batch).model_fields)
    fields = _known(row.request, ScheduleRequest.model_fields)
    request = ScheduleRequest.model_validate(fields | {"batch": batch})
    return Definition(request, Origin(**_known(row.origin, Origin.__annotations__)), row.model)


def unknown_options(row: Row[Any]) -> dict[str, Any]:
    """They go to its runs all the same, so that each job is refused by a worker that lacks one."""
    batch = row.request["batch"]
    known = _options_form(batch).model_fields
    return {name: value for name, value in batch.get("options", {}).items() if name not in known}


def _known(fields: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name in names}


def _options_form(batch: dict[str, Any]) -> type[BaseModel]:
    return SpeechBatchOptions if batch.get("kind") == "synthesize" else BatchOptions


def find_schedule(connection: Connection, schedule_id: str, *, lock: bool) -> Row[Any]:
    query = select(schedules).where(schedules.c.id == schedule_id)
    found = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
    if found is None:
        raise NotFoundError("schedule", schedule_id)
    return found


def change_schedule(connection: Connection, schedule_id: str, **values: Any) -> None:
    connection.execute(update(schedules).where(schedules.c.id == schedule_id).values(values))


def next_run(request: ScheduleRequest, after: float) -> float | None:
    return None if request.paused else timetable.next_time(request.cron, request.timezone, after)


def next_stop(request: ScheduleRequest, after: float) -> float | None:
    if request.stop_at is None:
        return None
    return timetable.next_time(timetable.daily(request.stop_at), request.timezone, after)


class Schedules:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self, definition: Definition, request_key: str | None, request_digest: str | None
    ) -> str:
        with self._database.write() as connection:
            now = self._database.time(connection)
            row = _columns(definition) | {
                "id": new_id(),
                "request_key": request_key,
                "request_digest": request_digest,
                "next_run_at": next_run(definition.request, now),
                "next_stop_at": next_stop(definition.request, now),
                "created_at": now,
            }
            return insert_keyed(self._database, connection, schedules, row)

    def change(self, schedule_id: str, edit: Callable[[Definition], Definition]) -> None:
        """A time that is already due stays so, unless the change is to the times."""
        with self._database.write() as connection:
            before = definition_of(find_schedule(connection, schedule_id, lock=True))
            after, now = edit(before), self._database.time(connection)
            old, new, values = before.request, after.request, _columns(after)
            if (old.cron, old.timezone, old.paused) != (new.cron, new.timezone, new.paused):
                values["next_run_at"] = next_run(new, now)
            if (old.stop_at, old.timezone) != (new.stop_at, new.timezone):
                values["next_stop_at"] = next_stop(new, now)
            change_schedule(connection, schedule_id, **values)

    def delete(self, schedule_id: str) -> None:
        """Its runs stay as they are."""
        with self._database.write() as connection:
            find_schedule(connection, schedule_id, lock=True)
            connection.execute(delete(schedules).where(schedules.c.id == schedule_id))
            stopped = batches.c.schedule_id == schedule_id, batches.c.is_stopped
            connection.execute(update(batches).where(*stopped).values(is_stopped=False))

    def require(self, schedule_id: str) -> None:
        with self._database.read() as connection:
            find_schedule(connection, schedule_id, lock=False)

    def get(self, schedule_id: str, served: Collection[str]) -> Schedule:
        with self._database.read() as connection:
            return _view(connection, find_schedule(connection, schedule_id, lock=False), served)

    def newest(self, before: str | None, limit: int, served: Collection[str]) -> list[Schedule]:
        query = select(schedules).order_by(schedules.c.id.desc()).limit(limit)
        query = query.where(schedules.c.id < before) if before else query
        with self._database.read() as connection:
            return [_view(connection, row, served) for row in connection.execute(query).all()]


def _columns(definition: Definition) -> dict[str, Any]:
    return {
        "request": definition.request.model_dump(mode="json", exclude_defaults=True),
        "origin": vars(definition.origin),
        "model": definition.model,
    }


def _view(connection: Connection, row: Row[Any], served: Collection[str]) -> Schedule:
    request = definition_of(row).request
    latest = select(batches).where(batches.c.schedule_id == row.id).order_by(batches.c.id.desc())
    last = connection.execute(latest.limit(1)).first()
    times = []
    if row.next_run_at is not None:
        times = timetable.next_times(request.cron, request.timezone, row.next_run_at - 1)
    made = {
        "id": row.id,
        "batch": row.request["batch"],
        "next_runs": times,
        "last_run": last and batch_view(connection, last, served),
        "created_at": row.created_at,
    }
    return Schedule.model_validate(request.model_dump() | made)
