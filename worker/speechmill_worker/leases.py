"""A worker's leases. Each is renewed only while its job makes progress."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from speechmill.store.jobs import Claim, Jobs, LeaseLostError

STALL_SECONDS = 600  # longer than any one step of the largest model on a slow processor


class Lease:
    def __init__(self, claim: Claim, clock: Callable[[], float]) -> None:
        self.claim = claim
        self.revoked = False
        self.progress_at = clock()
        self._clock = clock
        self._mark: int | None = None

    def note_progress(self, mark: int | None = None) -> None:
        """Raise if the job is no longer ours. A mark counts as progress only if it has changed."""
        if self.revoked:
            raise LeaseLostError(self.claim.job_id)
        if mark is None or mark != self._mark:
            self._mark, self.progress_at = mark, self._clock()


class Leases:
    def __init__(
        self,
        jobs: Jobs,
        worker_id: str,
        lease_seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._jobs = jobs
        self._worker_id = worker_id
        self._lease_seconds = lease_seconds
        self._clock = clock
        self._held: set[Lease] = set()
        self._closed = False
        self._lock = threading.Lock()  # held while claiming, so that `close` misses no job

    @contextmanager
    def hold(self, job_id: str) -> Iterator[Lease | None]:
        """Claim the job. Gives None if it is not there to be claimed."""
        lease = None
        with self._lock:
            if not self._closed and (
                claim := self._jobs.claim(job_id, self._worker_id, self._lease_seconds)
            ):
                lease = Lease(claim, self._clock)
                self._held.add(lease)
        try:
            yield lease
        finally:
            if lease:
                with self._lock:
                    self._held.remove(lease)

    def renew(self) -> None:
        with self._lock:
            since = self._clock() - STALL_SECONDS
            active = [lease for lease in self._held if lease.progress_at > since]
        if active:
            held = self._jobs.renew([lease.claim for lease in active], self._lease_seconds)
            for lease in active:
                lease.revoked |= (lease.claim.job_id, lease.claim.attempt) not in held

    def close(self) -> None:
        """Claim no more, and hand back every job without using up one of its tries."""
        with self._lock:
            self._closed = True
            for lease in self._held:
                lease.revoked = True
        self._jobs.release(self._worker_id)
