"""Let OpenMP's idle threads spin only while no other process wants their cores.

Spinning makes a model alone 15% faster, and two on the same cores crawl: each spins through the
time that the other needs. libgomp reads its setting only once, but it stops spinning for as long as
it has more threads than there are cores. So a team that does nothing is kept while cores are short.
"""

import ctypes
import os
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

_LOOK_SECONDS = 1
_SHORT_CORES, _FREE_CORES = 0.5, 0.25  # by which the demand exceeds the supply


@cache
def share_with_others(num_threads: int) -> None:
    is_chosen = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys()
    if num_threads > 1 and not is_chosen and hasattr(ctypes.CDLL(None), "GOMP_parallel"):
        threading.Thread(target=_watch, args=[num_threads], name="spinning", daemon=True).start()


def _watch(num_threads: int) -> None:
    is_free = threading.Event()
    is_free.set()
    with suppress(OSError):  # without /proc
        cores = os.sched_getaffinity(0)
        before = time.monotonic(), _others_seconds(cores)
        while True:
            time.sleep(_LOOK_SECONDS)
            now = time.monotonic(), _others_seconds(cores)
            lack = (now[1] - before[1]) / (now[0] - before[0]) + num_threads - len(cores)
            if lack > _SHORT_CORES and is_free.is_set():
                team = len(cores) + 1, (is_free := threading.Event())
                threading.Thread(target=_keep_team, args=team, daemon=True).start()
            elif lack < _FREE_CORES:
                is_free.set()
            before = now


def _others_seconds(cores: set[int]) -> float:
    """For which these cores have been busy, less this process's own time."""
    names = {f"cpu{core}" for core in cores}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(cell) for row in rows if row[0] in names for cell in row[1:4])
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()


def _keep_team(size: int, is_free: threading.Event) -> None:
    """A team lives as long as the thread that began it."""
    library = ctypes.CDLL(None)
    library.GOMP_parallel(library.getpid, None, size, 0)
    is_free.wait()
