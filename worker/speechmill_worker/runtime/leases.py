"""A worker's leases. Each is renewed only while its job makes progress."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from speechmill.logs import log
from speechmill.store.jobs.transitions import Jobs
from speechmill_worker.context import JobContext

_WARY_SECONDS = 3  # long enough for a worker to find that its device hangs


class Leases:
    def __init__(
        self,
        jobs: Jobs,
        worker_id: str,
        lease_seconds: float,
        stall_seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.stuck: set[JobContext] = set()  # given up, but a thread cannot be killed
        self._jobs = jobs
        self._worker_id = worker_id
        self._lease_seconds = lease_seconds
        self._stall_seconds = stall_seconds
        self._clock = clock
        self._held: frozenset[JobContext] = (
            frozenset()
        )  # replaced whole, so it is read without a lock
        self._closed = False
        self._wary_until = float("-inf")
        self._changed = threading.Condition()
        self._claiming: list[str] = []  # may be ours in the table, and not yet held

    @property
    def num_held(self) -> int:
        return len(self._held)

    @property
    def is_accepting(self) -> bool:
        is_open = not self._closed and self._clock() >= self._wary_until
        return is_open and not any(job.is_suspect for job in self._held)

    @contextmanager
    def hold(self, job_id: str) -> Iterator[JobContext | None]:
        """Claim the job. Gives None if it is not there to be claimed."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self.is_accepting)
            if is_open := not self._closed:
                self._claiming.append(job_id)
        job = self._claim(job_id) if is_open else None
        try:
            if job and job.is_suspect:
                self._clear_for(job)
            yield job
        finally:
            if job:
                with self._changed:
                    self._held -= {job}
                    self.stuck.discard(job)
                    self._changed.notify_all()

    def renew(self) -> None:
        since = self._clock() - self._stall_seconds
        if stalled := {job for job in self._held if job.progress_at < since}:
            self._jobs.give_up([job.claim.ticket for job in stalled], self._stall_seconds)
            with self._changed:
                if any(job.is_suspect for job in stalled):  # or the next would share its blame
                    self._wary_until = self._clock() + _WARY_SECONDS
                self.stuck |= stalled & self._held
                self._held -= stalled
                self._changed.notify_all()
        for job in stalled:
            log("job_stalled", logging.WARNING, job_id=job.claim.job_id)
            job.revoked.set()
        if held := self._held:
            self._jobs.renew([job.claim.ticket for job in held], self._lease_seconds)

    def reconcile(self) -> None:
        """Stop the jobs that were cancelled or taken away, and hand back those that no thread has.

        The second kind is left when a claim's answer, or an attempt's last write, is lost.
        """
        before = self._held
        recorded = self._jobs.held_by(self._worker_id)
        for job in before:
            if job.claim.ticket not in recorded:
                job.revoked.set()
        with self._changed:
            known = {job.claim.ticket for job in before | self._held}
            dropped = [t for t in recorded - known if t.job_id not in self._claiming]
            self._changed.notify_all()
        if dropped:
            self._jobs.release(dropped)

    def close(self, *, is_crash: bool = False) -> None:
        """Claim no more, and give up every job. Only after a crash does that count against them."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._claiming)
            if is_crash:
                self._jobs.reap_worker(self._worker_id, is_crash=True)
            self._hand_back(self._held)

    def _claim(self, job_id: str) -> JobContext | None:
        try:
            if claim := self._jobs.claim(job_id, self._worker_id, self._lease_seconds):
                with self._changed:
                    if self.is_accepting:
                        self._held |= {job := JobContext(claim, self._clock)}
                        return job
                self._jobs.release([claim.ticket])  # it closed, or took a suspect, meanwhile
            return None
        finally:
            with self._changed:
                self._claiming.remove(job_id)
                self._changed.notify_all()

    def _clear_for(self, suspect: JobContext) -> None:
        """Let a job that may crash the process run alone, so that it takes only its own blame."""
        with self._changed:
            self._changed.wait_for(lambda: not self._claiming)
            self._hand_back(self._held - {suspect})
            while not self._changed.wait_for(lambda: self._held <= {suspect}, timeout=0.5):
                suspect.progress_at = self._clock()

    def _hand_back(self, leases: frozenset[JobContext]) -> None:
        for job in leases:
            job.revoked.set()
        self._jobs.release([job.claim.ticket for job in leases])
