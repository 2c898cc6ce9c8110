"""A worker: Celery's threads, their leases, and the periodic tasks that feed them."""

import os
import socket
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Protocol

from speechmill.errors import JobError, OutageError
from speechmill.places.storage import Storage
from speechmill.queue.broker import Broker, queue_of
from speechmill.queue.dispatcher import Capacity, Dispatcher, spare_threads
from speechmill.schemas.responses import Worker as Peer
from speechmill.settings import Settings
from speechmill.store.database import OUTAGES, Database
from speechmill.store.identity import service_id
from speechmill.store.jobs.lanes import Lanes
from speechmill.store.jobs.transitions import MAX_WEB_OUTAGE_SECONDS, Jobs
from speechmill.store.results.stale_outputs import StaleOutputs
from speechmill.store.tables import new_id
from speechmill.store.workers import Workers
from speechmill_worker.catalog.served_model import ResultMaker
from speechmill_worker.periodic import Health, PeriodicTask, Reaper
from speechmill_worker.runtime.attempt import Attempts
from speechmill_worker.runtime.consumer import Consumer
from speechmill_worker.runtime.leases import Leases
from speechmill_worker.runtime.worker_lock import WorkerLock

_FEED_SECONDS = 0.1
_COMMAND_FEED_SECONDS = 0.3  # no newcomer waits, and each turn takes a core from the model
_RECONCILE_SECONDS = 0.25
_ANNOUNCE_SECONDS = 0.5
_MAX_SILENCE_SECONDS = 10
_STOP_SECONDS = 1.0
_COMMAND_PATIENCE_SECONDS = 300
_COMMAND_TRIES = 3


class WorkerError(Exception):
    """The worker cannot go on. Its jobs stay in the table."""


class Served(ResultMaker, Protocol):
    name: str

    @property
    def num_threads(self) -> int: ...

    @property
    def device(self) -> str: ...

    @property
    def failure(self) -> str | None: ...


class Worker:
    """Serves the service's jobs of its models or, given `only_batch`, one command's and no others.

    Of the workers that share a Redis queue, the oldest that is in good order feeds it.
    """

    def __init__(
        self,
        settings: Settings,
        database: Database,
        storage: Storage,
        models: Mapping[str, Served],
        only_batch: str | None = None,
    ) -> None:
        self.id = new_id()
        owner = only_batch or service_id(database, storage, is_api=False)
        self._models, self._only_batch = models, only_batch
        self._threads = {name: model.num_threads for name, model in models.items()}
        self._silence_seconds = max(3, min(settings.lease_seconds, _MAX_SILENCE_SECONDS))
        patience = (
            (_COMMAND_TRIES, 0) if only_batch else (settings.max_tries, MAX_WEB_OUTAGE_SECONDS)
        )
        self._jobs = Jobs(database, *patience)
        self._attempts = Attempts(database, storage, self._jobs, settings.max_audio_hours * 3600)
        self._leases = Leases(
            self._jobs,
            self.id,
            settings.lease_seconds,
            settings.stall_seconds,
        )
        self._workers = Workers(database)
        self._peers: list[Peer] = []
        self._totals: Counter[str] = Counter(num_succeeded=0, num_failed=0, audio_milliseconds=0)
        self._counting = threading.Lock()
        self._claiming, self._reaching = Health("attempt"), Health("broker")
        self._at_work = database.at_work
        with self._at_work():
            self._lock = WorkerLock(settings.home / "workers", self.id)
        self._sweep()

        self._broker = Broker(None if only_batch else settings.broker_url)
        self._queues = {name: queue_of(owner, name) for name in models}
        self._num_threads = sum(count + spare_threads(count) for count in self._threads.values())
        queues = list(self._queues.values())
        self._consumer = Consumer(self._broker, queues, self._num_threads, self._run_job)
        renew_seconds = min(settings.lease_seconds, settings.stall_seconds) / 6
        self._tasks = [
            PeriodicTask("renew", renew_seconds, lambda _now: self._leases.renew()),
            PeriodicTask("reconcile", _RECONCILE_SECONDS, lambda _now: self._leases.reconcile()),
            PeriodicTask(
                "reap", settings.lease_seconds / 6, Reaper(self._jobs, settings.lease_seconds)
            ),
            PeriodicTask("sweep", 1, lambda _now: self._sweep()),
        ]
        if not only_batch:
            self._announce()
            self._tasks.append(
                PeriodicTask("announce", _ANNOUNCE_SECONDS, lambda _now: self._announce())
            )
            stale = StaleOutputs(database, storage, is_worker=True)
            self._tasks.append(PeriodicTask("outputs", 2, lambda _now: stale.refresh()))
            self._tasks.append(PeriodicTask("touch", 1, lambda _now: self._lock.touch()))
            self._tasks.append(PeriodicTask("probe", 1, lambda _now: self._probe()))
        for name, queue in self._queues.items():
            lanes = Lanes(database, name, only_batch)
            feed = partial(self._feed, name, Dispatcher(lanes, self._jobs, self._broker, queue))
            period = _COMMAND_FEED_SECONDS if only_batch else _FEED_SECONDS
            self._tasks.append(PeriodicTask("dispatch", period, feed))

    @property
    def has_jobs(self) -> bool:
        return self._leases.num_held > len(self._leases.stuck)

    def check(self) -> None:
        """Raise if this process will do no more work. A service outlasts any outage."""
        if not self._consumer.is_alive():
            raise WorkerError("the Celery worker has stopped")
        for model in self._models.values():
            if model.failure:
                raise WorkerError(model.failure)
        if 2 * (num_stuck := len(self._leases.stuck)) > self._num_threads + 1:
            raise WorkerError(f"{num_stuck} jobs have hung: a disk or a decoder is stuck")
        for health in (self._claiming, *(task.health for task in self._tasks)):
            if self._only_batch and health.failing_seconds > _COMMAND_PATIENCE_SECONDS:
                raise WorkerError(f"the job store keeps failing: {health.error}")

    def stop(self) -> None:
        """Hand every job back. If the database is out of reach, their leases will run out."""
        for task in self._tasks:
            task.stop(0)
        with suppress(*OUTAGES):
            self._leases.close(is_crash=any(model.failure for model in self._models.values()))
            for task in self._tasks:
                task.stop(_STOP_SECONDS)
            self._workers.remove(self.id)
            self._lock.leave()
        self._consumer.stop(_STOP_SECONDS)

    def _run_job(self, job_id: str, queue: str) -> None:
        if not self._leases.is_accepting and not self._broker.is_private:
            time.sleep(_FEED_SECONDS)
            with self._reaching.watch():
                self._broker.send(queue, job_id)  # for another worker
            return
        with self._claiming.watch(), self._leases.hold(job_id) as job:
            if job is None:
                return
            outcome = self._attempts.run(job, self._models[job.claim.model])
            with self._counting:
                if isinstance(outcome, JobError):
                    self._totals["num_failed"] += not isinstance(outcome, OutageError)
                elif outcome:
                    self._totals["num_succeeded"] += 1
                    self._totals["audio_milliseconds"] += round(outcome.duration * 1000)

    def _usable_threads(self) -> dict[str, int]:
        stuck = Counter(job.claim.model for job in list(self._leases.stuck))
        return {name: max(1, count - stuck[name]) for name, count in self._threads.items()}

    def _feed(self, model: str, dispatcher: Dispatcher, now: float) -> None:
        if self._broker.is_private:
            threads = {self.id: self._usable_threads()[model]}
        else:
            ready = (p for p in self._peers if p.is_accepting and p.broker == "redis")
            threads = {peer.id: peer.models[model] for peer in ready if model in peer.models}
        if next(iter(threads), None) == self.id:
            spare = sum(map(spare_threads, threads.values()))
            dispatcher.feed(now, Capacity(frozenset(threads), sum(threads.values()), spare))

    def _probe(self) -> None:
        with self._reaching.watch():
            self._broker.depth(next(iter(self._queues.values())))

    def _announce(self) -> None:
        status = {
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "device": next(iter(self._models.values())).device,
            "broker": "memory" if self._broker.is_private else "redis",
            "models": self._usable_threads(),
            "is_accepting": self._leases.is_accepting and not self._reaching.failing_seconds,
            "num_running": self._leases.num_held,
            "num_succeeded": self._totals["num_succeeded"],
            "num_failed": self._totals["num_failed"],
            "audio_seconds": self._totals["audio_milliseconds"] / 1000,
        }
        self._workers.announce(self.id, status, self._silence_seconds)
        self._peers = self._workers.live()

    def _sweep(self) -> None:
        with self._at_work():
            self._lock.sweep(self._bury)

    def _bury(self, worker_id: str, has_crashed: bool) -> None:
        self._jobs.reap_worker(worker_id, is_crash=has_crashed)
        self._workers.remove(worker_id)
