"""How fast a key may call, and how much work it may have open. Each replica counts for itself."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable

from speechmill.errors import ApiError

_MAX_BUCKETS = 10_000
_RECOUNT_SECONDS = 2.0
_OPEN_RETRY_SECONDS = 10


class LimitError(ApiError):
    def __init__(self, code: str, message: str, seconds: float) -> None:
        super().__init__(429, code, message)
        self.headers = {"Retry-After": str(max(1, math.ceil(seconds)))}


class Rates:
    """Token buckets, each of which holds a minute's worth. For the event loop alone."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute, self._clock = per_minute, clock
        self._full_at: OrderedDict[str, float] = OrderedDict()

    def take(self, name: str) -> float:
        """Returns 0, or the seconds until there is a token."""
        now = self._clock()
        full_at = max(self._full_at.get(name, now), now) + 60 / self.per_minute
        if (wait := full_at - now - 60) > 1e-9:
            return wait
        self._full_at[name] = full_at
        self._full_at.move_to_end(name)
        if len(self._full_at) > _MAX_BUCKETS:
            self._full_at.popitem(last=False)
        return 0

    def share_used(self, name: str) -> float:
        return max(0, self._full_at.get(name, 0) - self._clock()) / 60


class OpenWork:
    """Counting for every request would make a long queue slow to add to."""

    def __init__(self, limit: int, count: Callable[[str], int]) -> None:
        self._limit, self._count = limit, count
        self._counted: dict[str, tuple[int, float]] = {}

    def take(self, key_id: str) -> None:
        num_open, counted_at = self._counted.get(key_id, (0, float("-inf")))
        if num_open >= self._limit or time.monotonic() - counted_at > _RECOUNT_SECONDS:
            num_open, counted_at = self._count(key_id), time.monotonic()
        if num_open >= self._limit:
            message = f"this key has {num_open:,} jobs and batches open (SPEECHMILL_KEY_OPEN_JOBS)"
            raise LimitError("too_many_jobs", message, _OPEN_RETRY_SECONDS)
        self._counted[key_id] = num_open + 1, counted_at
