"""Wait for jobs and batches to change. One query serves all who wait, and none holds a thread."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from sqlalchemy import Row

from speechmill.errors import ApiError
from speechmill.schemas.responses import Batch
from speechmill.store.database import OUTAGES

_POLL_SECONDS = 0.05
_BEAT_SECONDS = 0.5
_MAX_SHARE_OF_TIME = 0.1


class Watcher:
    def __init__(self, read: Callable[[Sequence[str]], dict[str, Row[Any]]]) -> None:
        self._read = read
        self._waiting: dict[asyncio.Future[Row[Any] | None], Row[Any]] = {}
        self._task: asyncio.Task[None] | None = None

    async def changed(self, seen: Row[Any], seconds: float) -> Row[Any]:
        """The job's row once it differs from this one, or this one when the time is up."""
        future: asyncio.Future[Row[Any] | None] = asyncio.get_running_loop().create_future()
        self._waiting[future] = seen
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._poll())
        try:
            await asyncio.wait([future], timeout=seconds)
        finally:
            del self._waiting[future]
        if (row := future.result() if future.done() else seen) is None:
            raise ApiError(404, "not_found", f"the job {seen.id} has been deleted")
        return row

    async def _poll(self) -> None:
        clock = asyncio.get_running_loop().time
        while self._waiting:
            asked, started = dict(self._waiting), clock()
            with suppress(*OUTAGES):
                rows = await asyncio.to_thread(self._read, list({r.id for r in asked.values()}))
                for future, seen in asked.items():
                    if not future.done() and (row := rows.get(seen.id)) != seen:
                        future.set_result(row)
            await asyncio.sleep(
                min(1, max(_POLL_SECONDS, (clock() - started) / _MAX_SHARE_OF_TIME))
            )


class SharedReads:
    """All who ask for one batch at about the same time get one count, begun after they asked."""

    def __init__(self, read: Callable[[str], Batch]) -> None:
        self._read = read
        self._next: dict[str, asyncio.Task[Batch]] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def current(self, batch_id: str) -> Batch:
        if batch_id not in self._next:
            self._next[batch_id] = asyncio.create_task(self._in_turn(batch_id))
        return await asyncio.shield(self._next[batch_id])

    async def later(self, batch_id: str, seconds: float) -> Batch:
        """All wake on the same beat."""
        await asyncio.sleep(min(seconds, _BEAT_SECONDS - time.monotonic() % _BEAT_SECONDS))
        return await self.current(batch_id)

    async def _in_turn(self, batch_id: str) -> Batch:
        async with self._turns.setdefault(batch_id, asyncio.Lock()):
            del self._next[batch_id]
            return await asyncio.to_thread(self._read, batch_id)
