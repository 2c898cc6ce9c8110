"""A worker's leases. Each is renewed only while its job makes progress."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from speechmill.errors import ErrorCode, JobError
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
        self.stuck: set[Lease] = set()  # given up, but a thread cannot be killed
        self._jobs = jobs
        self._worker_id = worker_id
        self._lease_seconds = lease_seconds
        self._clock = clock
        self._held: set[Lease] = set()
        self._closed = False
        self._changed = threading.Condition()  # held while claiming, so `close` misses no job

    @contextmanager
    def hold(self, job_id: str) -> Iterator[Lease | None]:
        """Claim the job. Gives None if it is not there to be claimed."""
        lease = None
        try:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or not self._has_suspect())
                if not self._closed and (
                    claim := self._jobs.claim(job_id, self._worker_id, self._lease_seconds)
                ):
                    lease = Lease(claim, self._clock)
                    self._held.add(lease)
                    if claim.is_suspect:
                        self._clear_for(lease)
            yield lease
        finally:
            if lease:
                with self._changed:
                    self._held.discard(lease)
                    self.stuck.discard(lease)
                    self._changed.notify_all()

    def renew(self) -> None:
        with self._changed:
            since = self._clock() - STALL_SECONDS
            stalled = {lease for lease in self._held if lease.progress_at < since}
            self._held -= stalled
            self.stuck |= stalled
            active = list(self._held)
            self._changed.notify_all()
        for lease in stalled:
            lease.revoked = True
            message = f"no progress was made on this file for {STALL_SECONDS:g} s"
            with suppress(LeaseLostError):
                self._jobs.fail(lease.claim, JobError(ErrorCode.STALLED, message))
        if active:
            held = self._jobs.renew([lease.claim for lease in active], self._lease_seconds)
            for lease in active:
                lease.revoked |= (lease.claim.job_id, lease.claim.attempt) not in held

    def close(self) -> None:
        """Claim no more, and hand back every job without using up one of its tries."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._hand_back(self._held)

    def _has_suspect(self) -> bool:
        return any(lease.claim.is_suspect for lease in self._held)

    def _clear_for(self, suspect: Lease) -> None:
        """Let a job that may crash the process run alone, so that it takes only its own blame."""
        self._hand_back(self._held - {suspect})
        while not self._changed.wait_for(lambda: self._held <= {suspect}, timeout=1):
            suspect.progress_at = self._clock()

    def _hand_back(self, leases: set[Lease]) -> None:
        for lease in leases:
            lease.revoked = True
        self._jobs.release([lease.claim for lease in leases])
