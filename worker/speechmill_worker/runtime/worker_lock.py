"""Tell at once that a worker on this machine has died, without waiting out its leases.

Each worker locks a file for as long as it lives. The system frees the lock however it ends.
A crash leaves its stack in a second file, which tells it from a kill.
"""

import faulthandler
import logging
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from speechmill.logs import log

_MAX_LOGGED_CHARACTERS = 4000


class WorkerLock:
    def __init__(self, folder: Path, worker_id: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._own = FileLock(folder / f"{worker_id}.worker", thread_local=False)
        with self._roster():
            self._own.acquire()
        self._stack = (folder / f"{worker_id}.crash").open("w")
        faulthandler.enable(self._stack, all_threads=False)

    def sweep(self, release: Callable[[str, bool], object]) -> None:
        """Call `release` with the id of each worker that is gone, and whether it crashed."""
        with self._roster():
            for path in self._folder.glob("*.worker"):
                lock = FileLock(path, blocking=False)
                try:
                    lock.acquire()
                except Timeout:
                    continue
                try:
                    crash = path.with_suffix(".crash")
                    if stack := crash.exists() and crash.read_text(errors="replace"):
                        log("worker_crashed", logging.ERROR, stack=stack[:_MAX_LOGGED_CHARACTERS])
                    release(path.stem, bool(stack))
                    crash.unlink(missing_ok=True)
                    path.unlink(missing_ok=True)
                finally:
                    lock.release()

    def leave(self) -> None:
        faulthandler.disable()
        self._stack.close()
        with self._roster():
            Path(self._stack.name).unlink(missing_ok=True)
            Path(self._own.lock_file).unlink(missing_ok=True)
            self._own.release()

    def _roster(self) -> FileLock:
        """Without it, a sweep could take a file that is made but not yet locked for a dead one."""
        return FileLock(self._folder / "roster.lock")
