"""Tell at once that a worker on this machine has died, without waiting out its leases.

Each worker locks a file for as long as it lives. The system frees the lock however it ends.
"""

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout


class Presence:
    def __init__(self, folder: Path, worker_id: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._own = FileLock(folder / f"{worker_id}.worker", thread_local=False)
        with self._roster():
            self._own.acquire()

    def sweep(self, release: Callable[[str], object]) -> None:
        """Call `release` with the id of each worker that is gone."""
        with self._roster():
            for path in self._folder.glob("*.worker"):
                lock = FileLock(path, blocking=False)
                try:
                    lock.acquire()
                except Timeout:
                    continue
                try:
                    release(path.stem)
                    path.unlink(missing_ok=True)
                finally:
                    lock.release()

    def leave(self) -> None:
        with self._roster():
            Path(self._own.lock_file).unlink(missing_ok=True)
            self._own.release()

    def _roster(self) -> FileLock:
        """Without it, a sweep could take a file that is made but not yet locked for a dead one."""
        return FileLock(self._folder / "roster.lock")
