"""Speak pieces in the order of their priority, one piece to a core."""

import itertools
import math
import threading
from abc import ABC, abstractmethod
from concurrent.futures import Future
from queue import PriorityQueue

from speechmill_models.errors import EngineClosedError, RequestError
from speechmill_models.synthesis import SynthesisRequest, SynthesisResult

_Work = tuple[SynthesisRequest, Future[SynthesisResult]]


class SpeakingThreads(ABC):
    def __init__(self, num_threads: int) -> None:
        self.num_slots = max(1, num_threads)
        self.num_steps = 0
        self._waiting: PriorityQueue[tuple[float, int, _Work | None]] = PriorityQueue()
        self._order = itertools.count()
        self._lock = threading.Lock()
        self._is_closed = False
        self._threads = [
            threading.Thread(target=self._serve, name=f"voice-{slot}", daemon=True)
            for slot in range(self.num_slots)
        ]
        for thread in self._threads:
            thread.start()

    @abstractmethod
    def _speak(self, request: SynthesisRequest) -> SynthesisResult: ...

    def submit(self, request: SynthesisRequest, priority: int = 0) -> Future[SynthesisResult]:
        if not 0 < request.speed < math.inf:
            raise RequestError(f"speed must be above 0, not {request.speed}")
        future: Future[SynthesisResult] = Future()
        with self._lock:
            if self._is_closed:
                raise EngineClosedError("the synthesiser has been closed")
            self._waiting.put((-priority, next(self._order), (request, future)))
        return future

    def close(self) -> None:
        """Waits for the pieces under way. Those that are waiting fail."""
        with self._lock:
            self._is_closed = True
            for _ in self._threads:
                self._waiting.put((math.inf, next(self._order), None))
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()

    def _serve(self) -> None:
        while work := self._waiting.get()[2]:
            self._finish(*work)
            del work  # or an idle thread would keep the audio alive

    def _finish(self, request: SynthesisRequest, future: Future[SynthesisResult]) -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            if self._is_closed:
                raise EngineClosedError("the synthesiser was closed before it spoke this piece")
            result = self._speak(request)
        except Exception as error:
            future.set_exception(error)
        else:
            with self._lock:
                self.num_steps += 1
            future.set_result(result)
