"""Whether storage answers. One thread asks, so a frozen server holds up nothing else."""

import threading
from concurrent.futures import Future

from speechmill.errors import JobError
from speechmill.places.storage import Storage

_PATIENCE_SECONDS = 2


class StorageProbe:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._asking: Future[str | None] | None = None
        self._lock = threading.Lock()

    def fault(self) -> str | None:
        with self._lock:
            if not self._asking or self._asking.done():
                self._asking = Future()
                threading.Thread(target=self._ask, args=[self._asking], daemon=True).start()
            asking = self._asking
        try:
            return asking.result(_PATIENCE_SECONDS)
        except TimeoutError:
            return f"it has not answered for {_PATIENCE_SECONDS} s"

    def _ask(self, asking: Future[str | None]) -> None:
        fault = None
        try:
            self._storage.is_marked("probe")
        except JobError as error:
            fault = error.message if error.may_pass else None  # a refusal is an answer too
        finally:
            asking.set_result(fault)
