"""What travels with a job through a worker: its claim, its lease and its progress."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import replace
from typing import Any, TypeVar

from speechmill.store.jobs.transitions import Claim, LeaseLostError

_FIRST_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 0.05, 0.5

ResultT = TypeVar("ResultT")


class JobContext:
    """Every step of an attempt is handed this, and reports its progress to it.

    The lease is renewed only while progress is reported, and a report raises once it is lost.
    """

    def __init__(self, claim: Claim, clock: Callable[[], float]) -> None:
        self.claim = claim
        self.is_suspect = claim.is_suspect  # until it gets past the spot where workers died
        self.replaced_key = ""  # of the result whose outputs it is to replace
        self.revoked = threading.Event()
        self.progress_at = clock()
        self._clock = clock
        self._mark: int | None = None

    def bind(self, **found: Any) -> None:
        """Say which version of the source, or which result, the job is about."""
        self.claim = replace(self.claim, **found)

    def turns(self) -> Iterator[None]:
        """For trying again and again, with ever longer pauses, while the job is ours."""
        pause = _FIRST_PAUSE_SECONDS
        while True:
            yield
            self.revoked.wait(pause)
            self.note_progress()
            pause = min(2 * pause, _MAX_PAUSE_SECONDS)

    def wait_for(self, future: "Future[ResultT]") -> ResultT:
        """For work that may take longer than a job is allowed to stand still."""
        while not wait([future], _MAX_PAUSE_SECONDS).done:
            self.note_progress()
        return future.result()

    def note_progress(self, mark: int | None = None) -> None:
        """Raise if the job is no longer ours. A mark counts as progress only if it has changed."""
        if self.revoked.is_set():
            raise LeaseLostError(self.claim.job_id)
        if mark is None or mark != self._mark:
            self._mark, self.progress_at = mark, self._clock()

    def watched(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.note_progress()
            yield chunk

    def wait_until_revoked(self) -> None:
        self.revoked.wait()
