"""The engine's thread: take messages, and let its models run their steps in turn."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from speechmill_models.engine.model_queue import ModelQueue
from speechmill_models.engine.request import RequestT, ResultT, Runner, SequenceT
from speechmill_models.errors import EngineClosedError

logger = logging.getLogger(__name__)


class Engine:
    """One thread owns the device, for all the models on it.

    Each thread that computes gets its own team of OpenMP threads. With more of those than cores
    they sleep between operations instead of spinning, which halves the speed.
    """

    def __init__(self) -> None:
        self.num_steps = 0
        self.failure: Exception | None = None  # set if the device became unusable
        self._queues: list[ModelQueue[Any, Any, Any]] = []
        self._step_started: float | None = None
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._closing = threading.Lock()  # held so that nothing enters the inbox once closed
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="engine", daemon=True)
        self._thread.start()

    def load(
        self, load: Callable[[], Runner[RequestT, SequenceT, ResultT]]
    ) -> ModelQueue[RequestT, SequenceT, ResultT]:
        """Load a model on the engine's thread, and wait until it is ready."""
        loaded: Future[ModelQueue[RequestT, SequenceT, ResultT]] = Future()

        def add() -> None:
            try:
                self._queues.append(ModelQueue(load(), self))
                loaded.set_result(self._queues[-1])
            except Exception as error:
                loaded.set_exception(error)
            self.num_steps += 1

        self.call(add)
        return loaded.result()

    def call(self, function: Callable[[], None]) -> None:
        with self._closing:
            if self._closed:
                raise self._closed_error()
            self._inbox.put(function)

    def fault(self, stall_seconds: float) -> str | None:
        """Why it can do no more work."""
        if self.failure:
            return f"the device failed: {self.failure}"
        if (started := self._step_started) and time.perf_counter() - started > stall_seconds:
            return f"the device has not finished a step for {stall_seconds:g} s"
        return None

    def close(self) -> None:
        """Stop after the current step, and fail whatever is unfinished."""
        self._refuse_more()
        self._thread.join()

    def _closed_error(self) -> EngineClosedError:
        return EngineClosedError(f"the engine has stopped: {self.failure or 'it was closed'}")

    def _refuse_more(self) -> None:
        with self._closing:
            self._closed = True
            self._inbox.put(lambda: None)

    def _serve(self) -> None:
        try:
            while not self._closed:
                self._receive(block=not any(queue.has_work for queue in self._queues))
                for queue in self._queues:
                    queue.drop_cancelled()
                if (busy := [q for q in self._queues if q.has_work]) and not self._closed:
                    self._step(min(busy, key=lambda queue: queue.seconds))
        except Exception as error:  # a slot could not be cleared, so the device is unusable
            logger.exception("engine_died")
            self.failure = error
        self._refuse_more()
        self._receive(block=False)
        for queue in self._queues:
            queue.fail_all(self._closed_error())

    def _receive(self, *, block: bool) -> None:
        while block or not self._inbox.empty():
            block = False
            self._inbox.get()()

    def _step(self, chosen: ModelQueue[Any, Any, Any]) -> None:
        """The model that has had least time goes next, so a cheap one feeds a costly one."""
        for queue in self._queues:
            if not queue.has_work:  # a rest earns no credit
                queue.seconds = max(queue.seconds, chosen.seconds)
        self._step_started = time.perf_counter()
        chosen.step()
        self._step_started = None
        self.num_steps += 1
