"""A loaded model, whose requests the threads of all jobs share out."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Protocol

from speechmill_models.engine.model_queue import ModelQueue


class AnyEngine(Protocol):
    @property
    def num_slots(self) -> int: ...

    @property
    def num_steps(self) -> int: ...

    def submit(self, request: Any, priority: int = 0) -> Future[Any]: ...


class LoadedModel:
    device: str
    precision: str

    def __init__(self, engine: AnyEngine) -> None:
        self.engine = engine
        # Enough to fill every slot, and a few to take over those that come free.
        self.max_requests = engine.num_slots + max(4, engine.num_slots // 4)
        self._num_jobs = 0
        self._counting = threading.Lock()

    @contextmanager
    def sharing(self) -> Iterator[None]:
        with self._counting:
            self._num_jobs += 1
        try:
            yield
        finally:
            with self._counting:
                self._num_jobs -= 1

    @property
    def requests_per_job(self) -> int:
        """How many windows or pieces a job may hold. This is what bounds the audio in memory."""
        return -(-self.max_requests // max(1, self._num_jobs))

    def failure(self, stall_seconds: float) -> str | None:
        """Why it can do no more work."""
        return self.engine.fault(stall_seconds) if isinstance(self.engine, ModelQueue) else None
