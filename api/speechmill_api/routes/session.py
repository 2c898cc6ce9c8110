"""/v1/session"""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from speechmill import locations
from speechmill.schemas.access import Role
from speechmill.schemas.requests import JobOptions
from speechmill.store.access.keys import SESSION_SECONDS
from speechmill.transcript import languages
from speechmill_api.access.callers import COOKIE, TheCaller, bearer_of, cookie_of
from speechmill_api.dashboard.forms import Forms, forms
from speechmill_api.guards.authentication import wrong_key
from speechmill_api.http import parameters as p
from speechmill_api.http.bodies import read_json
from speechmill_api.service import TheService

router = APIRouter(prefix="/v1/session", tags=["dashboard"])


class Session(BaseModel):
    needs_key: bool = Field(description="Whether the server has keys.")
    name: str = Field(description="Of the caller's key.")
    role: Role
    folders: list[str] = Field(description="The allowed roots that are folders or S3 prefixes.")
    languages: list[str] = Field(description="The codes that a job may name.")
    max_upload_bytes: int
    forms: Forms


@router.get("")
async def get_session(service: TheService, caller: TheCaller) -> Session:
    """What the dashboard's forms need to know. 401 unless the caller is let in."""
    settings = service.settings
    return Session(
        needs_key=bool(caller.key_id),
        name=caller.name,
        role=caller.role,
        folders=[locations.display(r) for r in settings.allowed_roots if not locations.is_web(r)],
        languages=list(languages.NAMES),
        max_upload_bytes=settings.max_upload_bytes,
        forms=forms(),
    )


@router.post("", status_code=204)
def sign_in(service: TheService, caller: TheCaller, request: Request, response: Response) -> None:
    """Trade the key for a cookie that stands for it in the requests of this server's own pages."""
    if not caller.key_id:
        return
    if not bearer_of(request.headers):  # or a cookie could renew itself for ever
        raise wrong_key()
    service.keys.sign_out(cookie_of(request.headers))
    _set_cookie(request, response, service.keys.sign_in(caller.key_id), SESSION_SECONDS)


@router.post("/options", status_code=204, openapi_extra=p.body_of(json="JobOptions"))
async def check_options(request: Request) -> None:
    """Refuse a transcription's options as a job would, so that a form can ask before it uploads."""
    await read_json(request, JobOptions)


@router.delete("", status_code=204)
def sign_out(service: TheService, request: Request, response: Response) -> None:
    """No copy of the cookie is taken after this, by any replica."""
    service.keys.sign_out(cookie_of(request.headers))
    _set_cookie(request, response, "", 0)


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    schemes = (request.headers.get(name, "") for name in ("origin", "x-forwarded-proto"))
    secure = any(scheme.startswith("https") for scheme in schemes)
    response.set_cookie(COOKIE, value, seconds, secure=secure, httponly=True, samesite="strict")
