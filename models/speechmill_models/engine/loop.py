"""The engine's thread: take messages, run one step, hand out results."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Generic

from speechmill_models.engine.request import RequestT, ResultT, Runner, SequenceT
from speechmill_models.engine.scheduler import Scheduler
from speechmill_models.errors import EngineClosedError

logger = logging.getLogger(__name__)


class Engine(Generic[RequestT, SequenceT, ResultT]):
    """Runs the requests of any number of threads through one model, in one rolling batch.

    Every future resolves: with a result, with the error of the step that it was in, with
    EngineClosedError, or as cancelled. `Future.cancel()` works until the result is there, and
    frees the slot before the next step.
    """

    def __init__(self, load: Callable[[], Runner[RequestT, SequenceT, ResultT]]) -> None:
        """Load the model on the engine's thread, and wait until it is ready.

        Each thread that computes gets its own team of OpenMP threads. With more of those than
        cores they sleep between operations instead of spinning, which halves the speed.
        """
        self.num_steps = 0
        self.failure: Exception | None = None  # set if the device became unusable
        self._step_started: float | None = None
        self._requests: dict[SequenceT, RequestT] = {}
        self._futures: dict[SequenceT, Future[ResultT]] = {}
        self._inbox: SimpleQueue[tuple[RequestT, SequenceT, Future[ResultT]] | None] = SimpleQueue()
        self._closing = threading.Lock()  # held so that nothing enters the inbox once closed
        self._closed = False
        loaded: Future[None] = Future()
        self._thread = threading.Thread(
            target=self._run, args=(load, loaded), name="engine", daemon=True
        )
        self._thread.start()
        loaded.result()

    @property
    def step_seconds(self) -> float:
        """How long the current step has taken so far."""
        started = self._step_started
        return 0 if started is None else time.perf_counter() - started

    def submit(self, request: RequestT, priority: int = 0) -> Future[ResultT]:
        """A higher priority gets the next free slot first."""
        sequence = self._runner.open(request)
        sequence.priority = priority
        future: Future[ResultT] = Future()
        with self._closing:
            if self._closed:
                raise self._closed_error()
            self._inbox.put((request, sequence, future))
        return future

    def close(self) -> None:
        """Stop after the current step, and fail whatever is unfinished."""
        self._refuse_more()
        self._thread.join()

    def _closed_error(self) -> EngineClosedError:
        return EngineClosedError(f"the engine has stopped: {self.failure or 'it was closed'}")

    def _refuse_more(self) -> None:
        with self._closing:
            self._closed = True
            self._inbox.put(None)

    def _run(
        self, load: Callable[[], Runner[RequestT, SequenceT, ResultT]], loaded: Future[None]
    ) -> None:
        try:
            self._runner = load()
        except Exception as error:
            loaded.set_exception(error)
            return
        self.num_slots = self._runner.num_slots
        self._scheduler = Scheduler[SequenceT](self.num_slots, self._runner.prefill_size)
        loaded.set_result(None)
        self._serve()

    def _serve(self) -> None:
        try:
            while not self._closed:
                self._receive(block=not self._futures)
                for sequence in [s for s, future in self._futures.items() if future.cancelled()]:
                    self._end(sequence)
                if self._futures and not self._closed:
                    self._step()
        except Exception as error:  # a slot could not be cleared, so the device is unusable
            logger.exception("engine_died")
            self.failure = error
        self._refuse_more()
        self._receive(block=False)
        for future in self._futures.values():
            if future.set_running_or_notify_cancel():
                future.set_exception(self._closed_error())

    def _receive(self, *, block: bool) -> None:
        while block or not self._inbox.empty():
            block = False
            if message := self._inbox.get():
                self._add(*message)

    def _add(self, request: RequestT, sequence: SequenceT, future: Future[ResultT]) -> None:
        self._requests[sequence], self._futures[sequence] = request, future
        self._scheduler.add(sequence)

    def _step(self) -> None:
        admitted = self._scheduler.admit()
        batch = admitted or list(self._scheduler.running.values())
        started = self._step_started = time.perf_counter()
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
        finally:
            self._step_started = None
        share = (time.perf_counter() - started) / len(batch)
        self.num_steps += 1
        for sequence in batch:
            if admitted:
                sequence.usage.prefill_seconds += share
            else:
                sequence.usage.decode_seconds += share
            if sequence.finished:
                self._end(sequence)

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
