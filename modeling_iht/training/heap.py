"""How the allocators of glibc and Arrow treat memory that has been freed."""

import ctypes
import sys

import pyarrow as pa

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


def keep_free_memory() -> None:
    """glibc would hand a step's tensors back, and the next step would fault every page in again."""
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(M_MMAP_THRESHOLD, 32 << 20)
        set_option(M_TRIM_THRESHOLD, 2**31 - 1)


def release_free_memory() -> None:
    """Batches differ in size, which fragments glibc's heap. Untrimmed, it keeps growing in a long run.

    Arrow would keep all that a graph's text once took, which can be gigabytes.
    """
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
