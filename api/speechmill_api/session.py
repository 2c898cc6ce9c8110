"""/v1/session: a cookie in place of the key, which an audio element or a link cannot send."""

import hmac
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.datastructures import Headers
from starlette.requests import cookie_parser

from speechmill import languages, locations
from speechmill.errors import ApiError
from speechmill_api.service import TheService

router = APIRouter(prefix="/v1/session", tags=["dashboard"])
COOKIE = "speechmill_session"
_LIFE_SECONDS = 14 * 86_400


class Session(BaseModel):
    needs_key: bool = Field(description="Whether the server has keys.")
    folders: list[str] = Field(description="The allowed roots that are folders or S3 prefixes.")
    languages: list[str] = Field(description="The codes that a job may name.")
    max_upload_bytes: int


def bearer_key(headers: Headers, keys: Sequence[str]) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    given = token.strip().encode("latin-1")
    if scheme.lower() != "bearer":
        return None
    return next((key for key in keys if hmac.compare_digest(given, key.encode())), None)


def ticket(key: str, expiry: int) -> str:
    """Needs nothing but the key to check, so every replica takes it, until that key is removed."""
    return (
        f"{expiry}." + hmac.new(key.encode(), f"{COOKIE} {expiry}".encode(), "sha256").hexdigest()
    )


def has_session(headers: Headers, keys: Sequence[str]) -> bool:
    given = cookie_parser(headers.get("cookie", "")).get(COOKIE, "")
    try:
        expiry = int(given.partition(".")[0])
    except ValueError:
        return False
    is_signed = any(hmac.compare_digest(given.encode(), ticket(k, expiry).encode()) for k in keys)
    return is_signed and time.time() < expiry


def is_same_origin(method: str, headers: Headers) -> bool:
    """SameSite is not enough: it takes other ports and sibling domains for the same site."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin" or (site == "none" and method == "GET")
    # Browsers send that header only over https and to localhost.
    try:
        page = urlsplit(headers.get("origin") or headers.get("referer", "")).netloc
    except ValueError:
        return False
    return bool(page) and page in (headers.get("host"), headers.get("x-forwarded-host"))


@router.get("")
async def get_session(service: TheService) -> Session:
    """What the dashboard's forms need to know. 401 unless the caller is let in."""
    settings = service.settings
    return Session(
        needs_key=bool(settings.api_keys),
        folders=[locations.display(r) for r in settings.allowed_roots if not locations.is_web(r)],
        languages=list(languages.NAMES),
        max_upload_bytes=settings.max_upload_bytes,
    )


@router.post("", status_code=204)
async def sign_in(service: TheService, request: Request, response: Response) -> None:
    """Trade the key for a cookie that stands for it in the requests of this server's own pages."""
    if not (keys := service.settings.api_keys):
        return
    if not (key := bearer_key(request.headers, keys)):  # or a cookie could renew itself for ever
        raise ApiError(401, "invalid_api_key", "send a valid key as Authorization: Bearer KEY")
    value = ticket(key, int(time.time()) + _LIFE_SECONDS)
    _set_cookie(request, response, value, _LIFE_SECONDS)


@router.delete("", status_code=204)
async def sign_out(request: Request, response: Response) -> None:
    _set_cookie(request, response, "", 0)


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    schemes = (request.headers.get(name, "") for name in ("origin", "x-forwarded-proto"))
    secure = any(scheme.startswith("https") for scheme in schemes)
    response.set_cookie(COOKIE, value, seconds, secure=secure, httponly=True, samesite="strict")
