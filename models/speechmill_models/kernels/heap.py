"""Make glibc keep the memory that one layer frees for the next."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8


def keep_freed_memory() -> None:
    """Otherwise each large tensor is faulted in anew: a fifth of the time, in a virtual machine."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)  # the most that it takes
        mallopt(_TRIM_THRESHOLD, 256 << 20)
        mallopt(_TOP_PAD, 64 << 20)  # with less, a thread's empty heaps are given back
        mallopt(_ARENA_MAX, 2)  # or each job's thread would keep its own
