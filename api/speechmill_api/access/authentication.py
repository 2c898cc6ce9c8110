"""Who may call. With keys, whoever has one. Without, only programs on this machine."""

from collections.abc import Sequence
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from speechmill.errors import ApiError
from speechmill_api.access.session import bearer_key, is_same_origin, session_key
from speechmill_api.dashboard.routes import STATIC_PREFIX, shell
from speechmill_api.errors import error_response

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/docs", "/openapi.json"})
_NO_KEYS = "without SPEECHMILL_API_KEYS the server"


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


class Authentication:
    def __init__(self, app: ASGIApp, keys: Sequence[str]) -> None:
        self._app = app
        self._keys = keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._refusal(scope) or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        path = scope.get("path", "")
        if scope["type"] != "http" or path in OPEN_PATHS or path.startswith(STATIC_PREFIX):
            return None
        headers, method = Headers(scope=scope), scope["method"]
        is_shell = (method, path) == ("GET", "/")  # it holds no data, so any site may link to it
        if not self._keys:
            scope.setdefault("state", {})["caller"] = "local"
            error = _check_local(scope, headers) or (None if is_shell else _check_site(headers))
            return error_response(error) if error else None
        may_use_cookie = is_shell or is_same_origin(method, headers)
        key = bearer_key(headers, self._keys)
        if key := key or (session_key(headers, self._keys) if may_use_cookie else None):
            scope.setdefault("state", {})["caller"] = f"key {self._keys.index(key) + 1}"
            return None
        message = "send a valid key as Authorization: Bearer KEY"
        return shell(401) if is_shell else error_response(ApiError(401, "invalid_api_key", message))


def _check_local(scope: Scope, headers: Headers) -> ApiError | None:
    host = headers.get("host", "")
    name = host if host.endswith("]") or ":" not in host else host.rpartition(":")[0]
    is_relayed = any(header in headers for header in ("forwarded", "x-forwarded-for", "x-real-ip"))
    # The name matters too: a web page can make its own resolve to this machine.
    if is_relayed or not is_loopback((scope["client"] or [""])[0]) or not is_loopback(name):
        return ApiError(403, "not_local", f"{_NO_KEYS} answers only localhost, with no proxy")
    return None


def _check_site(headers: Headers) -> ApiError | None:
    host = headers.get("host", "")
    is_own = headers.get("origin", f"http://{host}") == f"http://{host}"
    if not is_own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
        return ApiError(403, "cross_site", f"{_NO_KEYS} refuses requests from other web sites")
    return None
