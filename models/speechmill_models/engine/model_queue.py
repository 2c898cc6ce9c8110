"""One model's requests in an engine: which wait, which run, and the step that moves them on."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Generic, Protocol

from speechmill_models.engine.request import RequestT, ResultT, Runner, SequenceT
from speechmill_models.engine.scheduler import Scheduler

logger = logging.getLogger(__name__)


class Host(Protocol):
    """The engine, as its queues see it."""

    num_steps: int

    def call(self, function: Callable[[], None]) -> None:
        """Run it on the engine's thread. Raises EngineClosedError."""

    def fault(self, stall_seconds: float) -> str | None: ...


class ModelQueue(Generic[RequestT, SequenceT, ResultT]):
    """Runs the requests of any number of threads through one model, in one rolling batch.

    Every future resolves: with a result, with the error of the step that it was in, with
    EngineClosedError, or as cancelled. `Future.cancel()` works until the result is there, and
    frees the slot before the next step. The methods from `drop_cancelled` on are the engine's.
    """

    def __init__(self, runner: Runner[RequestT, SequenceT, ResultT], engine: Host) -> None:
        self.num_slots = runner.num_slots
        self.seconds = 0.0  # that its steps have taken
        self._runner = runner
        self._engine = engine
        self._scheduler = Scheduler[SequenceT](runner.num_slots, runner.prefill_size)
        self._requests: dict[SequenceT, RequestT] = {}
        self._futures: dict[SequenceT, Future[ResultT]] = {}

    @property
    def num_steps(self) -> int:
        """Of the whole engine, since waiting for another model's turn is no hang."""
        return self._engine.num_steps

    @property
    def has_work(self) -> bool:
        return bool(self._futures)

    def fault(self, stall_seconds: float) -> str | None:
        return self._engine.fault(stall_seconds)

    def submit(self, request: RequestT, priority: int = 0) -> Future[ResultT]:
        """A higher priority gets the next free slot first."""
        sequence = self._runner.open(request)
        sequence.priority = priority
        future: Future[ResultT] = Future()
        self._engine.call(partial(self._add, request, sequence, future))
        return future

    def drop_cancelled(self) -> None:
        for sequence in [s for s, future in self._futures.items() if future.cancelled()]:
            self._end(sequence)

    def fail_all(self, error: Exception) -> None:
        for future in self._futures.values():
            if future.set_running_or_notify_cancel():
                future.set_exception(error)

    def step(self) -> None:
        admitted = self._scheduler.admit()
        batch = admitted or list(self._scheduler.running.values())
        started = time.perf_counter()
        try:
            (self._runner.prefill if admitted else self._runner.decode)(batch)
        except Exception as error:
            if _is_out_of_memory(error) and self._scheduler.shrink(len(admitted)):
                logger.warning("out of memory with %d requests: shrinking the batch", len(batch))
                self._restart(batch)
            else:
                for sequence in batch:
                    self._end(sequence, error)
            return
        seconds = time.perf_counter() - started
        self.seconds += seconds
        for sequence in batch:
            if admitted:
                sequence.usage.prefill_seconds += seconds / len(batch)
            else:
                sequence.usage.decode_seconds += seconds / len(batch)
            if sequence.finished:
                self._end(sequence)

    def _add(self, request: RequestT, sequence: SequenceT, future: Future[ResultT]) -> None:
        self._requests[sequence], self._futures[sequence] = request, future
        self._scheduler.add(sequence)

    def _restart(self, batch: list[SequenceT]) -> None:
        """A step that broke off leaves its sequences in no known state."""
        for sequence in batch:
            request, future = self._remove(sequence)
            fresh = self._runner.open(request)
            fresh.priority = sequence.priority
            self._add(request, fresh, future)

    def _remove(self, sequence: SequenceT) -> tuple[RequestT, Future[ResultT]]:
        if sequence.slot >= 0:
            self._runner.clear(sequence.slot)
        self._scheduler.remove(sequence)
        return self._requests.pop(sequence), self._futures.pop(sequence)

    def _end(self, sequence: SequenceT, error: Exception | None = None) -> None:
        _, future = self._remove(sequence)
        # A future stays pending until this moment, which is what lets callers cancel it.
        if not future.set_running_or_notify_cancel():
            return
        if error is None:
            try:
                future.set_result(self._runner.result(sequence))
                return
            except Exception as failure:
                error = failure
        future.set_exception(error)


def _is_out_of_memory(error: Exception) -> bool:
    """torch raises a RuntimeError, in other words for each device."""
    words = ("out of memory", "can't allocate memory", "ALLOC_FAILED")
    return isinstance(error, MemoryError) or any(word in str(error) for word in words)
