"""Whose key, or whose cookie, a request has. Nothing is cached, so a revocation holds at once."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import cookie_parser

from speechmill.schemas.access import LOCAL, Key, Role
from speechmill.store.access.keys import Keys, hash_of
from speechmill.store.database import OUTAGES

COOKIE = "speechmill_session"
_KEYLESS_SECONDS = 1.0  # for which it is taken that there are still no keys


@dataclass(frozen=True)
class Caller:
    key_id: str | None = None
    name: str = LOCAL
    role: Role = "admin"

    @property
    def owner(self) -> str | None:
        """Its key, if it may see only what it has submitted."""
        return self.key_id if self.role == "submit" else None


def bearer_of(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    given = token.strip().encode("latin-1").decode(errors="replace")
    return given if scheme.lower() == "bearer" else ""


def cookie_of(headers: Headers) -> str:
    return cookie_parser(headers.get("cookie", "")).get(COOKIE, "")


class Callers:
    def __init__(self, keys: Keys, of_settings: Sequence[str]) -> None:
        self._keys = keys
        numbered = enumerate(map(_id_of, of_settings), 1)
        self._of_settings = {key_id: Caller(key_id, f"key {n}") for n, key_id in numbered}
        self._need_keys, self._keyless_until = bool(of_settings), 0.0

    def note_first_key(self) -> None:
        self._need_keys = True

    async def need_keys(self) -> bool:
        if not self._need_keys and time.monotonic() > self._keyless_until:
            # While the database is away its last answer stands, so that /metrics can say so.
            with suppress(*OUTAGES if self._keyless_until else ()):
                if await run_in_threadpool(self._keys.exist):
                    self.note_first_key()
            self._keyless_until = time.monotonic() + _KEYLESS_SECONDS
        return self._need_keys

    async def with_key(self, secret: str) -> Caller | None:
        if not secret:
            return None
        known = self._of_settings.get(_id_of(secret))
        return known or _caller(await run_in_threadpool(self._keys.with_secret, secret))

    async def with_cookie(self, secret: str) -> Caller | None:
        def find() -> Caller | None:
            if not (key_id := self._keys.signed_in(secret)):
                return None
            return self._of_settings.get(key_id) or _caller(self._keys.with_id(key_id))

        return await run_in_threadpool(find) if secret else None


def _id_of(secret: str) -> str:
    return hash_of(secret)[:32]


def _caller(key: Key | None) -> Caller | None:
    return Caller(key.id, key.name, key.role) if key else None


async def _the_caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


TheCaller = Annotated[Caller, Depends(_the_caller)]
