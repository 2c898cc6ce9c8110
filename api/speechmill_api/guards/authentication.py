"""Who may call. With keys, whoever has one. Without, only programs on this machine."""

import asyncio
import time
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speechmill.errors import ApiError
from speechmill.store.database import OUTAGES
from speechmill_api.access.callers import Caller, bearer_of, cookie_of
from speechmill_api.access.limits import LimitError, Rates
from speechmill_api.access.origins import check_local, check_site, is_same_origin
from speechmill_api.dashboard.routes import STATIC_PREFIX, shell
from speechmill_api.errors import as_api_error, error_response
from speechmill_api.service import Service

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/docs", "/openapi.json"})
_WRONG_KEYS_PER_MINUTE, _MAX_DELAY_SECONDS = 120, 2  # of one address
_RECHECK_SECONDS = 1.0


class _RevokedError(Exception):
    pass


def wrong_key() -> ApiError:
    return ApiError(401, "invalid_api_key", "send a valid key as Authorization: Bearer KEY")


def address_of(scope: Scope) -> str:
    return str((scope["client"] or [""])[0])


class Authentication:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._callers = app, service.callers
        self._rates = Rates(service.settings.key_requests_per_minute)
        self._wrong = Rates(_WRONG_KEYS_PER_MINUTE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if scope["type"] != "http" or path in OPEN_PATHS or path.startswith(STATIC_PREFIX):
            return await self._app(scope, receive, send)
        try:
            scope.setdefault("state", {})["caller"] = caller = await self._admit(scope)
        except (ApiError, *OUTAGES) as fault:
            error = as_api_error(fault)
            is_page = _is_shell(scope) and error.status in (401, 503)
            answer = shell(error.status) if is_page else error_response(error)
            return await answer(scope, receive, send)
        return await (self._while_valid if caller.key_id else self._app)(scope, receive, send)

    async def _admit(self, scope: Scope) -> Caller:
        headers = Headers(scope=scope)
        if not await self._callers.need_keys():
            if error := check_local(scope, headers) or (
                not _is_shell(scope) and check_site(headers)
            ):
                raise error
            return Caller()
        if not (caller := await self._identify(scope)):
            if bearer_of(headers):
                await self._slow_down(address_of(scope))
            raise wrong_key()
        if seconds := self._rates.take(caller.key_id or ""):
            limit = f"{self._rates.per_minute:,} requests a minute"
            message = f"a key may make {limit} (SPEECHMILL_KEY_REQUESTS_PER_MINUTE)"
            raise LimitError("rate_limit_exceeded", message, seconds)
        return caller

    async def _identify(self, scope: Scope) -> Caller | None:
        headers = Headers(scope=scope)
        if bearer := bearer_of(headers):
            return await self._callers.with_key(bearer)
        may_use_cookie = _is_shell(scope) or is_same_origin(scope["method"], headers)
        return await self._callers.with_cookie(cookie_of(headers) if may_use_cookie else "")

    async def _slow_down(self, address: str) -> None:
        """A right key from the same address is not held up: all may come through one proxy."""
        seconds = self._wrong.take(address)
        await asyncio.sleep(_MAX_DELAY_SECONDS * min(1, 4 * self._wrong.share_used(address)))
        if seconds:
            raise LimitError("rate_limit_exceeded", "too many wrong keys have been sent", seconds)

    async def _while_valid(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A stream or a long poll gets nothing more once its key or its session has ended."""
        checked_at, has_begun = time.monotonic(), False
        is_ending = scope["method"] == "DELETE"  # which may be of its own key or session

        async def checked(message: Message) -> None:
            nonlocal checked_at, has_begun
            if time.monotonic() - checked_at > _RECHECK_SECONDS and not is_ending:
                with suppress(*OUTAGES):
                    if not await self._identify(scope):
                        raise _RevokedError
                checked_at = time.monotonic()
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, checked)
        except* _RevokedError:
            if not has_begun:
                await error_response(wrong_key())(scope, receive, send)


def _is_shell(scope: Scope) -> bool:
    """The dashboard's page holds no data, so any site may link to it."""
    return (scope["method"], scope["path"]) == ("GET", "/")
