"""Who may call. With keys, whoever has one. Without, only programs on this machine."""

import hmac
from collections.abc import Sequence
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from speechmill.errors import ApiError
from speechmill_api.errors import error_response

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/docs", "/openapi.json"})
_NO_KEYS = "without SPEECHMILL_API_KEYS the server"


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Guard:
    def __init__(self, app: ASGIApp, keys: Sequence[str]) -> None:
        self._app = app
        self._keys = [key.encode() for key in keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS:
            headers = Headers(scope=scope)
            refusal = self._check_key(headers) if self._keys else _check_local(scope, headers)
        await (error_response(refusal) if refusal else self._app)(scope, receive, send)

    def _check_key(self, headers: Headers) -> ApiError | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = token.strip().encode("latin-1")
        if scheme.lower() == "bearer" and any(hmac.compare_digest(given, k) for k in self._keys):
            return None
        return ApiError(401, "invalid_api_key", "send a valid key as Authorization: Bearer KEY")


def _check_local(scope: Scope, headers: Headers) -> ApiError | None:
    host = headers.get("host", "")
    name = host if host.endswith("]") or ":" not in host else host.rpartition(":")[0]
    is_relayed = any(header in headers for header in ("forwarded", "x-forwarded-for", "x-real-ip"))
    # The name matters too: a web page can make its own resolve to this machine.
    if is_relayed or not is_loopback((scope["client"] or [""])[0]) or not is_loopback(name):
        return ApiError(403, "not_local", f"{_NO_KEYS} answers only localhost, with no proxy")
    is_own = headers.get("origin", f"http://{host}") == f"http://{host}"
    if not is_own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return ApiError(403, "cross_site", f"{_NO_KEYS} refuses requests from other web sites")
    return None
