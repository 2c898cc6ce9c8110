"""/v1/keys and /v1/audit"""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from speechmill.schemas.access import AuditEntry, Key, KeyRequest, NewKey
from speechmill.schemas.responses import Page
from speechmill_api.http import parameters as p
from speechmill_api.http.bodies import read_json
from speechmill_api.service import TheService

router = APIRouter(prefix="/v1", tags=["keys"])
_Name = Annotated[str | None, Query(max_length=100, pattern=r"^[^\x00]*$")]


@router.post("/keys", status_code=201, openapi_extra=p.body_of(json="KeyRequest"))
async def create_key(service: TheService, request: Request, response: Response) -> NewKey:
    """From the first key on, every request needs one, also from this machine."""
    made = await run_in_threadpool(service.keys.create, await read_json(request, KeyRequest))
    service.callers.note_first_key()
    response.headers.update({"Location": f"/v1/keys/{made.id}", "Cache-Control": "no-store"})
    return made


@router.get("/keys")
def list_keys(service: TheService) -> Page[Key]:
    """The oldest first. Those of SPEECHMILL_API_KEYS are not among them."""
    return Page(items=service.keys.all(), next_cursor=None)


@router.delete("/keys/{key_id}")
def revoke_key(service: TheService, key_id: p.Id) -> Key:
    """Its sessions and streams end too. Its jobs go on."""
    return service.keys.revoke(key_id)


@router.get("/audit")
def list_audit(
    service: TheService,
    key: _Name = None,
    action: _Name = None,
    target: Annotated[str | None, Query(pattern=p.ID_PATTERN)] = None,
    limit: p.Limit = 100,
    cursor: p.Cursor = None,
) -> Page[AuditEntry]:
    """Who read, changed or deleted what, newest first."""
    return service.audit.newest(cursor, limit, key=key, action=action, target=target)
