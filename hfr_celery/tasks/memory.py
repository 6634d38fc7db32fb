"""Keeps a worker's memory level. Only glibc has `mallopt` and `malloc_trim`, and only glibc needs them."""

import ctypes
import gc
from typing import Any

_M_ARENA_MAX = -8
_RELEASE_INTERVAL = 20  # seconds
_libc = ctypes.CDLL(None)


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, and each one keeps the most that its threads ever needed."""
    if hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_ARENA_MAX, 1)


def release_regularly(timer: Any) -> None:
    """On the worker's timer. Python's own collector waits for more new objects than a quiet worker makes in weeks."""
    gc.freeze()  # the loaded code stays, and looking through it would hold up a hand-over
    timer.call_repeatedly(_RELEASE_INTERVAL, _release)


def _release() -> None:
    gc.collect()
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
