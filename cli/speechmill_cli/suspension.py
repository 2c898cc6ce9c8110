"""Ctrl-Z. A process that stops in the middle of a write would keep all others from writing."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from speechmill.store.database import OUTAGES, Database
from speechmill.store.jobs.transitions import Jobs
from speechmill_worker.runtime.worker_lock import WorkerLock


@contextmanager
def suspending_at_rest(database: Database) -> Iterator[None]:
    """Its running jobs are handed back first, so that no other command waits for them."""
    stopping = threading.Lock()

    def suspend() -> None:
        if stopping.acquire(blocking=False):
            with database.at_rest():
                with suppress(*OUTAGES):
                    for worker_id in list(WorkerLock.held):
                        (jobs := Jobs(database)).release(jobs.held_by(worker_id))
                signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)
            stopping.release()

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # On a thread, since the signal may come while the main one is writing.
    before = signal.signal(
        signal.SIGTSTP, lambda *_: threading.Thread(target=suspend, daemon=True).start()
    )
    try:
        yield
    finally:
        signal.signal(signal.SIGTSTP, before)
