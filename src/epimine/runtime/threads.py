"""Running kernels on all cores while the calling thread stays free for Ctrl-C."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from epimine.errors import whole_number
from epimine.runtime.forks import refuse_if_forked

Item = TypeVar("Item")
Result = TypeVar("Result")

_POLL_SECONDS = 0.1


class _OwnPool(threading.local):
    is_abandoned = threading.Event()  # never set, for a thread that belongs to no pool


_own_pool = _OwnPool()


def thread_count(threads: int | None) -> int:
    """The user's limit, or the number of cores that this process may use."""
    refuse_if_forked()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if threads is None else min(whole_number(threads, "--threads"), 4 * cores)


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Leaving the block does not wait. It drops the tasks not yet begun, and ends any `run_all` within the others."""
    is_abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads, "epimine", setattr, (_own_pool, "is_abandoned", is_abandoned))
    try:
        yield pool
    finally:
        is_abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


def run_all(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    waiting: Callable[[int], None] = lambda finished: None,
) -> list[Result]:
    """`task` of each item, in order. `waiting` is told ten times a second how many more have finished.

    An error or Ctrl-C returns at once and drops the tasks not yet begun. A running kernel cannot be
    interrupted, so each must be short or watch a flag of its own.
    """
    with thread_pool(threads) as pool:
        futures = [pool.submit(task, item) for item in items]
        pending = set(futures)
        while pending:
            if _own_pool.is_abandoned.is_set():
                raise CancelledError
            done, pending = wait(pending, _POLL_SECONDS, FIRST_EXCEPTION)
            for future in done:
                future.result()
            waiting(len(done))
        return [future.result() for future in futures]


def run_short(task: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """As `run_all`, for tasks that each end within a moment. The calling thread is one of those that work."""
    if threads == 1:
        return list(map(task, items))
    with thread_pool(threads - 1) as pool:
        submitted = [(item, pool.submit(task, item)) for item in items]
        own = {future: task(item) for item, future in submitted if future.cancel()}
        return [own[future] if future in own else future.result() for _, future in submitted]


def equal_cuts(count: int, shares: int) -> list[int]:
    """The bounds of so many equal shares of `count` things."""
    return [count * share // shares for share in range(shares + 1)]


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The items, from the third on each made on another thread while the caller works on the one before."""
    yield from islice(items, 1)
    with ThreadPoolExecutor(1, thread_name_prefix="epimine") as pool:
        ready = list(islice(items, 1))
        while ready:
            coming = pool.submit(list, islice(items, 1))
            yield from ready
            ready = coming.result()
