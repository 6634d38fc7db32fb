"""Keeps a worker's memory level. Only glibc has the two calls, and only glibc needs them."""

import ctypes

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, and each one keeps the most that its threads ever needed."""
    if hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_ARENA_MAX, 1)


def return_free_pages() -> None:
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
