"""Tell at once that a worker on this machine has died, without waiting out its leases.

Each worker locks a file for as long as it lives. The system frees the lock however it ends.
A crash leaves its stack in a second file, which tells it from a kill.
"""

import faulthandler
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from filelock import FileLock, Timeout

from speechmill.logs import log

_MAX_LOGGED_CHARACTERS = 4000


class WorkerLock:
    held: ClassVar[set[str]] = set()  # the ids of this process's workers

    def __init__(self, folder: Path, worker_id: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._worker_id = folder, worker_id
        self.held.add(worker_id)
        self._own = FileLock(folder / f"{worker_id}.worker", thread_local=False)
        with self._roster():
            self._own.acquire()
        self._stack = (folder / f"{worker_id}.crash").open("w")
        faulthandler.enable(self._stack, all_threads=False)

    def touch(self) -> None:
        """The file's time tells a supervisor that the process has not frozen."""
        os.utime(self._own.lock_file)

    def sweep(self, release: Callable[[str, bool], object]) -> None:
        """Call `release` with the id of each worker that is gone, and whether it crashed."""
        with self._roster():
            gone = [path for path in self._folder.glob("*.worker") if _is_free(path)]
        for path in gone:  # not under the lock, since the database may keep this waiting
            crash, stack = path.with_suffix(".crash"), ""
            with suppress(FileNotFoundError):
                stack = crash.read_text(errors="replace")
            if stack:
                log("worker_crashed", logging.ERROR, stack=stack[:_MAX_LOGGED_CHARACTERS])
            release(path.stem, bool(stack))
            path.unlink(missing_ok=True)
            crash.unlink(missing_ok=True)

    def leave(self) -> None:
        self.held.discard(self._worker_id)
        faulthandler.disable()
        self._stack.close()
        with self._roster():
            Path(self._stack.name).unlink(missing_ok=True)
            Path(self._own.lock_file).unlink(missing_ok=True)
            self._own.release()

    def _roster(self) -> FileLock:
        """Without it, a sweep could take a file that is made but not yet locked for a dead one."""
        return FileLock(self._folder / "roster.lock")


def _is_free(path: Path) -> bool:
    with suppress(Timeout), FileLock(path, blocking=False):
        return True
    return False
