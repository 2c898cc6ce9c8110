"""Which role may use which route, by the route's name. One that is not named is for admins."""

import re
from typing import Literal

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from speechmill.errors import ApiError
from speechmill.schemas.access import Role
from speechmill_api.access.callers import Caller
from speechmill_api.dashboard.routes import STATIC_PREFIX
from speechmill_api.guards.authentication import OPEN_PATHS
from speechmill_api.http.parameters import ID_PATTERN
from speechmill_api.service import TheService

_HOLD_NO_DATA = {
    *("get_dashboard", "get_session", "sign_in", "sign_out", "check_options", "get_timetable"),
    *("list_models", "get_model", "list_voices"),
}
# A key to submit with sees its own in these.
_READ_WORK = {
    *("list_jobs", "get_job", "get_result", "get_events", "get_audio", "list_versions", "search"),
    *("list_batches", "get_batch", "list_skipped", "get_report", "get_summary", "export_batch"),
}
_READ_ALL = {
    *("export_archive", "list_schedules", "get_schedule", "list_runs"),
    *("list_workers", "get_throughput", "get_backlog", "get_metrics"),
}
_MAKE_WORK = {
    *("submit_job", "submit_batch"),
    *("create_transcription", "create_translation", "create_speech"),
}
_CONTROL_WORK = {
    *("cancel_job", "retry_job", "delete_job"),
    *("pause_batch", "resume_batch", "cancel_batch", "retry_batch"),
}
_CORRECT = {"correct_transcript", "mark_checked", "unmark_checked"}
_ROUTES: dict[Role, set[str]] = {
    "submit": _HOLD_NO_DATA | _READ_WORK | _MAKE_WORK | _CONTROL_WORK,
    "read": _HOLD_NO_DATA | _READ_WORK | _READ_ALL,
    "edit": _HOLD_NO_DATA | _READ_WORK | _READ_ALL | _CORRECT,
}


async def authorize(service: TheService, request: Request) -> None:
    route = request.scope["route"]
    if route.path in OPEN_PATHS or route.path.startswith(STATIC_PREFIX):
        return
    caller: Caller = request.state.caller
    if caller.role != "admin" and route.name not in _ROUTES[caller.role]:
        roles = [*(role for role, names in _ROUTES.items() if route.name in names), "admin"]
        message = f"this needs the role {' or '.join(roles)}, and the key has {caller.role}"
        raise ApiError(403, "wrong_role", message)
    named: dict[Literal["job", "batch"], str] = {
        "job": request.path_params.get("job_id", ""),
        "batch": request.path_params.get("batch_id") or request.query_params.get("batch", ""),
    }
    for kind, its_id in named.items():
        if caller.owner and re.match(ID_PATTERN, its_id):
            await run_in_threadpool(service.reader.require_own, kind, its_id, caller.owner)
    if caller.key_id and route.name in _MAKE_WORK:
        await run_in_threadpool(service.open_work.take, caller.key_id)
