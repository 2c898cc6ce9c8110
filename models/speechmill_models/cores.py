"""How many cores this process may use. Imports nothing large."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    """The fewest that the affinity, a container's quota and OMP_NUM_THREADS allow."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(_visible_cores(), int(asked) if asked.isdecimal() and int(asked) else _quota_cores())


def keep_to_quota() -> None:
    """Call it before NumPy or torch is imported."""
    if (count := _quota_cores()) < _visible_cores():
        os.environ.setdefault("OMP_NUM_THREADS", str(count))


def quotas(membership: str, root: Path) -> Iterator[float]:
    """In cores, of the control groups in this text of /proc/self/cgroup and of those above them."""
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(path.lstrip("/"))
        for folder in (root / controllers / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):  # also if it says "max"
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                if quota > 0:
                    yield quota / period


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _quota_cores() -> int:
    found: list[float] = []
    with suppress(OSError):
        found += quotas(Path("/proc/self/cgroup").read_text(), Path("/sys/fs/cgroup"))
    return math.ceil(min(found, default=_visible_cores()))
