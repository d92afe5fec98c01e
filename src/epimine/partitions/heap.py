"""Letting a task on a Dask worker use its freed memory again.

Dask starts workers with MALLOC_TRIM_THRESHOLD_, so that the GNU C library gives freed memory back at once. Each array
of a task then has to be paged in anew, which takes a quarter of its time. So while tasks run, the library gets the
limits that it would have reached on its own. After the last, the memory goes back and the worker's limits return.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Callable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as mallopt(3) numbers them
_DEFAULT_BYTES, _MOST_MMAP_BYTES = 2**17, 2**25

_lock = threading.Lock()
_running: list[object] = []


def run_with_heap(task: Callable[[Item], Result], item: Item) -> Result:
    trim, mmap = (os.environ.get(f"MALLOC_{name}_THRESHOLD_", "") for name in ("TRIM", "MMAP"))
    if not trim.isdecimal() or mmap or platform.libc_ver()[0] != "glibc":  # then the limits are not Dask's
        return task(item)
    with _lock:
        _running.append(task)
        _set_limits(2 * _MOST_MMAP_BYTES, _MOST_MMAP_BYTES)
    try:
        return task(item)
    finally:
        with _lock:
            _running.pop()
            if not _running:
                _set_limits(int(trim), _DEFAULT_BYTES)
                ctypes.CDLL(None).malloc_trim(0)


def _set_limits(trim_bytes: int, mmap_bytes: int) -> None:
    library = ctypes.CDLL(None)
    library.mallopt(_TRIM_THRESHOLD, trim_bytes)
    library.mallopt(_MMAP_THRESHOLD, mmap_bytes)
