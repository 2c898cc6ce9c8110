"""Feeds Celery from SQL, keeping only a short run of the next jobs in the queue."""

from speechmill.broker import Broker
from speechmill.store.jobs import Jobs

_RESEND_SECONDS = 5.0


class Dispatcher:
    def __init__(self, jobs: Jobs, broker: Broker, batch_id: str, max_depth: int) -> None:
        self._jobs = jobs
        self._broker = broker
        self._batch_id = batch_id
        self._max_depth = max_depth
        self._sent_at: dict[tuple[str, int], float] = {}  # by job and attempt

    def feed(self, now: float) -> None:
        due = self._jobs.due(self._batch_id, self._max_depth)
        depth = self._broker.depth()
        # A job that was sent long ago may only be waiting its turn. It is taken for lost when
        # the queue is empty too, so absent workers cannot make the queue grow.
        self._sent_at = {
            job: sent
            for job in due
            if (sent := self._sent_at.get(job)) is not None
            and (depth > 0 or now - sent < _RESEND_SECONDS)
        }
        unsent = [job for job in due if job not in self._sent_at]
        for job in unsent[: max(0, self._max_depth - depth)]:
            self._broker.send(job[0])
            self._sent_at[job] = now
