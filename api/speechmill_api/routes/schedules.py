"""/v1/schedules"""

import time
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError

from speechmill import timetable
from speechmill.logs import log
from speechmill.schemas.responses import Batch, Page
from speechmill.schemas.schedules import (
    Cron,
    Schedule,
    ScheduleChange,
    ScheduleRequest,
    Timetable,
    Timezone,
)
from speechmill.store.batches.schedules import Definition
from speechmill.transcript.options import digest
from speechmill_api.access.admission import check_places
from speechmill_api.errors import invalid
from speechmill_api.http import parameters as p
from speechmill_api.http.bodies import read_json
from speechmill_api.service import Service, TheService

router = APIRouter(prefix="/v1", tags=["schedules"])
_MERGED = ("batch", "options")


@router.post("/schedules", status_code=201, openapi_extra=p.body_of(json="ScheduleRequest"))
async def create_schedule(
    service: TheService,
    request: Request,
    response: Response,
    key: p.IdempotencyKey = None,
    check: p.Check = False,
) -> Schedule:
    given = await read_json(request, ScheduleRequest)

    def create() -> Schedule:
        keys = (digest(key), digest(given.model_dump(mode="json"))) if key else (None, None)
        schedule_id = service.schedules.create(_admitted(service, given, check), *keys)
        return service.schedules.get(schedule_id, service.served())

    schedule = await run_in_threadpool(create)
    log("schedule_created", schedule_id=schedule.id)
    response.headers["Location"] = f"/v1/schedules/{schedule.id}"
    return schedule


@router.get("/schedules")
def list_schedules(
    service: TheService, limit: p.Limit = 100, cursor: p.Cursor = None
) -> Page[Schedule]:
    """Newest first."""
    return p.page_of(service.schedules.newest(cursor, limit + 1, service.served()), limit)


@router.get("/schedules/{schedule_id}")
def get_schedule(service: TheService, schedule_id: p.Id) -> Schedule:
    return service.schedules.get(schedule_id, service.served())


@router.patch("/schedules/{schedule_id}", openapi_extra=p.body_of(json="ScheduleChange"))
async def change_schedule(
    service: TheService, request: Request, schedule_id: p.Id, check: p.Check = False
) -> Schedule:
    """Runs that have begun stay as they are."""
    change = (await read_json(request, ScheduleChange)).model_dump(exclude_unset=True)
    return await run_in_threadpool(_change, service, schedule_id, change, check)


@router.delete("/schedules/{schedule_id}", status_code=204)
def delete_schedule(service: TheService, schedule_id: p.Id) -> None:
    """Its runs stay, as batches, and those that are under way go on."""
    service.schedules.delete(schedule_id)
    log("schedule_deleted", schedule_id=schedule_id)


@router.post("/schedules/{schedule_id}/pause")
def pause_schedule(service: TheService, schedule_id: p.Id) -> Schedule:
    """No run begins by itself. One that is under way goes on."""
    return _change(service, schedule_id, {"paused": True})


@router.post("/schedules/{schedule_id}/resume")
def resume_schedule(service: TheService, schedule_id: p.Id) -> Schedule:
    """Times that passed while it was paused are not made up for."""
    return _change(service, schedule_id, {"paused": False})


@router.post("/schedules/{schedule_id}/run", status_code=202)
def run_schedule(
    service: TheService, response: Response, schedule_id: p.Id, key: p.IdempotencyKey = None
) -> Batch:
    """Begin a run now, also of a paused schedule, and take up those that the stop time paused."""
    batch_id = service.runs.run_now(schedule_id, key)
    log("run_begun", schedule_id=schedule_id, batch_id=batch_id)
    response.headers["Location"] = f"/v1/batches/{batch_id}"
    return service.reader.batch(batch_id, service.served())


@router.get("/schedules/{schedule_id}/runs")
def list_runs(
    service: TheService, schedule_id: p.Id, limit: p.Limit = 100, cursor: p.Cursor = None
) -> Page[Batch]:
    """Newest first."""
    service.schedules.require(schedule_id)
    runs = service.reader.newest_batches(None, cursor, limit + 1, service.served(), schedule_id)
    return p.page_of(runs, limit)


@router.get("/timetable")
def get_timetable(
    cron: Annotated[Cron, Query()], timezone: Annotated[Timezone, Query()] = "UTC"
) -> Timetable:
    """When a schedule with this expression would run next."""
    times = timetable.next_times(cron, timezone, time.time())
    return Timetable.model_validate({"next_runs": times})


def _change(
    service: Service, schedule_id: str, change: dict[str, Any], check: bool = False
) -> Schedule:
    def edit(before: Definition) -> Definition:
        try:
            given = ScheduleRequest.model_validate(_merged(before.request.model_dump(), change))
        except ValidationError as error:
            raise invalid(error) from error
        if given.batch == before.request.batch:  # it can be paused even if it is no longer allowed
            return replace(before, request=given)
        return _admitted(service, given, check)

    service.schedules.change(schedule_id, edit)
    return service.schedules.get(schedule_id, service.served())


def _admitted(service: Service, given: ScheduleRequest, check: bool) -> Definition:
    definition = service.admission.schedule(given)
    if check:
        check_places(service.storage.places, definition.origin, "batch.")
    return definition


def _merged(old: dict[str, Any], change: dict[str, Any]) -> dict[str, Any]:
    new = dict(old)
    for name, value in change.items():
        if value is None and name in new:  # one that is not known stays, to be refused
            new.pop(name, None)
        elif name in _MERGED and isinstance(value, dict) and isinstance(old.get(name), dict):
            new[name] = _merged(old[name], value)
        else:
            new[name] = value
    return new
