"""Log every change, every reading of text or sound, and every refusal, before it is answered."""

import logging
import re
import time

from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speechmill.logs import log
from speechmill.store.access.audit import Audit
from speechmill.store.database import OUTAGES
from speechmill_api.guards.authentication import address_of
from speechmill_api.http.parameters import ID_PATTERN

_READINGS = {
    *("get_result", "get_events", "get_audio", "get_report", "search"),
    *("export_batch", "export_archive", "list_audit"),
}
_CHANGE_NOTHING = {"check_options"}
_REPEAT_SECONDS = 60  # in which a player's many requests for one recording are one entry


class Auditing:
    def __init__(self, app: ASGIApp, audit: Audit) -> None:
        self._app, self._audit = app, audit
        self._heard: set[tuple[object, ...]] = set()
        self._heard_since = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def audited(message: Message) -> None:
            if message["type"] == "http.response.start":
                await self._note(scope, message["status"], Headers(raw=message["headers"]))
            await send(message)

        await self._app(scope, receive, audited)

    async def _note(self, scope: Scope, status: int, answer: Headers) -> None:
        caller, route = scope.get("state", {}).get("caller"), scope.get("route")
        if not (caller and route):
            return
        is_change = scope["method"] != "GET" and route.name not in _CHANGE_NOTHING
        is_refused = status == 403 or (status == 404 and caller.owner)
        if not (is_refused or (status < 400 and (is_change or route.name in _READINGS))):
            return
        made = answer.get("location", "").rpartition("/")[2], answer.get("x-request-id", "")
        ids = (*scope["path_params"].values(), *made)
        target = next((each for each in ids if re.fullmatch(ID_PATTERN, each)), None)
        if route.name == "get_audio" and self._is_repeat(caller.name, target, is_refused):
            return
        entry = caller.name, route.name, target, status, address_of(scope)
        try:
            await run_in_threadpool(self._audit.add, *entry)
        except OUTAGES:
            log("audit_not_stored", logging.WARNING, entry=entry)

    def _is_repeat(self, *entry: object) -> bool:
        if time.monotonic() - self._heard_since > _REPEAT_SECONDS:
            self._heard, self._heard_since = set(), time.monotonic()
        is_known = entry in self._heard
        self._heard.add(entry)
        return is_known
