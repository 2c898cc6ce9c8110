"""The work that is done by the clock."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from speechmill.logs import log
from speechmill.store.jobs.transitions import Jobs


class Health:
    """Since when something has failed each time that it was tried."""

    def __init__(self, name: str) -> None:
        self.error: Exception | None = None
        self._name = name
        self._failing_since: float | None = None

    @property
    def failing_seconds(self) -> float:
        since = self._failing_since
        return 0 if since is None else time.monotonic() - since

    @contextmanager
    def watch(self) -> Iterator[None]:
        """Swallow an error, and log it if it is the first of a row."""
        try:
            yield
            self._failing_since = None
        except Exception as error:
            self.error = error
            if self._failing_since is None:
                log("periodic_task_failed", logging.WARNING, task=self._name, error=repr(error))
                self._failing_since = time.monotonic()


class PeriodicTask:
    """Calls a function with the time, again and again, on a thread of its own."""

    def __init__(self, name: str, period_seconds: float, work: Callable[[float], object]) -> None:
        self.health = Health(name)
        self._period_seconds = period_seconds
        self._work = work
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def stop(self, timeout_seconds: float) -> None:
        self._stopping.set()
        self._thread.join(timeout_seconds)

    def _run(self) -> None:
        while not self._stopping.is_set():
            with self.health.watch():
                self._work(time.time())
            self._stopping.wait(self._period_seconds)


class Reaper:
    """Takes back expired leases, once their holders have had a fair chance to renew them.

    After a laptop's sleep or an outage of the database every lease looks expired, so reaping
    waits for one lease period of unbroken contact.
    """

    def __init__(self, jobs: Jobs, lease_seconds: float) -> None:
        self._jobs = jobs
        self._lease_seconds = lease_seconds
        self._last_contact = self._contact_since = float("-inf")

    def __call__(self, now: float) -> None:
        if now - self._last_contact > self._lease_seconds / 2:
            self._contact_since = now
        if now - self._contact_since < self._lease_seconds:
            self._jobs.ping()
        elif count := self._jobs.reap():
            log("leases_expired", logging.WARNING, count=count)
        self._last_contact = now
