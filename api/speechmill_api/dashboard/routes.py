"""The dashboard's files. They hold no data: the page asks the API for that."""

import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response

from speechmill.errors import ApiError

router = APIRouter(include_in_schema=False)
STATIC_PREFIX = "/static/"
# Not left to the system's table, which on some machines calls a script plain text.
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    folder = Path(__file__).with_name("static")
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), _TYPES[path.suffix])
        for path in folder.rglob("*")
        if path.suffix in _TYPES
    }


def shell(status: int = 200) -> Response:
    body, media_type = _files()["index.html"]
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return Response(body, status, _HEADERS | challenge, media_type)


@router.get("/")
async def get_dashboard() -> Response:
    return shell()


@router.get(STATIC_PREFIX + "{name:path}")
async def get_static(request: Request, name: str) -> Response:
    if name not in _files():
        raise ApiError(404, "not_found", "the dashboard has no such file")
    body, media_type = _files()[name]
    tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
    if tag in request.headers.get("if-none-match", ""):
        return Response(None, 304, _HEADERS | {"ETag": tag})
    return Response(body, 200, _HEADERS | {"ETag": tag}, media_type)
