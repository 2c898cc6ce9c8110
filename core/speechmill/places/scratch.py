"""Room in the temporary folder, for the copies of what is not local."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from speechmill.places.base import Tick

_SHARE_OF_FREE = 0.5
_SMALL_BYTES = 1 << 24  # which never wait, since a job reads its outputs while it holds its source
_TICK_SECONDS = 0.5


class Scratch:
    """The folder may be memory, so all copies together take half of what was free, or one more."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._taken: dict[int, int] = {}  # bytes, by thread
        self._limit = 0.0

    @contextmanager
    def room(self, tick: Tick) -> Iterator[Callable[[int], None]]:
        """Gives a function that waits until there is room for so many bytes."""
        thread, taken = threading.get_ident(), 0

        def take(num_bytes: int) -> None:
            nonlocal taken
            if num_bytes <= _SMALL_BYTES:
                return
            with self._changed:
                while not self._changed.wait_for(lambda: self._fits(num_bytes), _TICK_SECONDS):
                    tick()
                self._taken[thread] = self._taken.get(thread, 0) + num_bytes
                taken += num_bytes

        try:
            yield take
        finally:
            if taken:
                with self._changed:
                    if left := self._taken.pop(thread) - taken:
                        self._taken[thread] = left
                    self._changed.notify_all()

    def _fits(self, num_bytes: int) -> bool:
        if not self._taken:
            self._limit = _SHARE_OF_FREE * shutil.disk_usage(tempfile.gettempdir()).free
        is_holder = threading.get_ident() in self._taken  # two of which would wait for each other
        return not self._taken or is_holder or sum(self._taken.values()) + num_bytes <= self._limit
