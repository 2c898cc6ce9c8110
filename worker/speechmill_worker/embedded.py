"""The dispatcher, the worker and the chores of one batch, all in this process."""

from collections.abc import Callable

from speechmill.broker import Broker
from speechmill.dispatcher import Dispatcher
from speechmill.settings import Settings
from speechmill.storage import FolderStorage
from speechmill.store.database import Database
from speechmill.store.jobs import Jobs
from speechmill.store.results import Results
from speechmill.store.tables import new_id
from speechmill.transcript import Transcript
from speechmill_worker.attempt import Attempts
from speechmill_worker.chores import Chore, Health, Reaper
from speechmill_worker.consumer import Consumer
from speechmill_worker.leases import Lease, Leases
from speechmill_worker.presence import Presence

_FEED_SECONDS = 0.2
_SWEEP_SECONDS = 1.0
_STOP_SECONDS = 1.0
_PATIENCE_SECONDS = 300


class WorkerError(Exception):
    """The worker cannot go on. Its jobs stay in the table."""


class EmbeddedWorker:
    """Takes only its own batch's jobs, so it never picks up another command's work."""

    def __init__(
        self,
        settings: Settings,
        database: Database,
        batch_id: str,
        num_threads: int,
        transcribe: Callable[[Lease], Transcript],
    ) -> None:
        worker_id, jobs, lease_seconds = new_id(), Jobs(database), settings.lease_seconds
        storage = FolderStorage(settings.storage_folder)
        self._attempts = Attempts(jobs, Results(database), storage, transcribe)
        self._presence = Presence(settings.home / "workers", worker_id)
        self._presence.sweep(jobs.reap_worker)
        self._leases = Leases(jobs, worker_id, lease_seconds)
        self._num_threads = num_threads
        self._claiming = Health("claim")
        broker = Broker(queue=worker_id)
        self._consumer = Consumer(broker, num_threads, self._run_job)
        dispatcher = Dispatcher(jobs, broker, batch_id, max_depth=max(64, 2 * num_threads))
        self._chores = [
            Chore("dispatch", _FEED_SECONDS, dispatcher.feed),
            Chore("renew", lease_seconds / 6, lambda _now: self._leases.renew()),
            Chore("reap", lease_seconds / 6, Reaper(jobs, lease_seconds)),
            Chore("sweep", _SWEEP_SECONDS, lambda _now: self._presence.sweep(jobs.reap_worker)),
        ]

    def check(self) -> None:
        """Raise if waiting for the batch would be waiting for ever."""
        if not self._consumer.is_alive():
            raise WorkerError("the Celery worker has stopped")
        if 2 * self.num_stuck >= self._num_threads:
            raise WorkerError(f"{self.num_stuck} jobs have hung: the device or a disk is stuck")
        for health in (self._claiming, *(chore.health for chore in self._chores)):
            if health.failing_seconds > _PATIENCE_SECONDS:
                raise WorkerError(f"the job store keeps failing: {health.error}")

    @property
    def num_stuck(self) -> int:
        return len(self._leases.stuck)

    def stop(self) -> None:
        self._leases.close()
        for chore in self._chores:
            chore.stop(_STOP_SECONDS)
        self._consumer.stop(_STOP_SECONDS)
        self._presence.leave()

    def _run_job(self, job_id: str) -> None:
        with self._claiming.watch(), self._leases.hold(job_id) as lease:
            if lease:
                self._attempts.run(lease)
