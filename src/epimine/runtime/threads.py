"""Running kernels on all cores while the calling thread stays free for Ctrl-C."""

import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from epimine.errors import whole_number
from epimine.runtime.forks import refuse_if_forked

Item = TypeVar("Item")
Result = TypeVar("Result")

POLL_SECONDS = 0.1


class _OwnPool(threading.local):
    is_abandoned = threading.Event()  # never set, for a thread that belongs to no pool


_own_pool = _OwnPool()


class _Pool(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        self._is_abandoned = threading.Event()
        super().__init__(threads, "epimine", setattr, (_own_pool, "is_abandoned", self._is_abandoned))

    def abandon(self) -> None:
        self._is_abandoned.set()
        self.shutdown(wait=False, cancel_futures=True)


_idle_pools: defaultdict[tuple[int, int], list[_Pool]] = defaultdict(list)  # by process and number of threads


def thread_count(threads: int | None) -> int:
    """The user's limit, or the number of cores that this process may use."""
    refuse_if_forked()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if threads is None else min(whole_number(threads, "--threads"), 4 * cores)


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Leaving the block does not wait. It drops the tasks not yet begun, and ends any `run_all` within the others."""
    pool = _Pool(threads)
    try:
        yield pool
    finally:
        pool.abandon()


@contextmanager
def _reused_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """As `thread_pool`, for a block that waits for its tasks. Unless it fails, the threads are kept for the next.

    The C library gives each new thread another of its heaps, and each heap keeps tens of megabytes once it is freed.
    """
    idle = _idle_pools[os.getpid(), threads]
    try:
        pool = idle.pop()
    except IndexError:
        pool = _Pool(threads)
    try:
        yield pool
    except BaseException:
        pool.abandon()
        raise
    idle.append(pool)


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
    with _reused_pool(threads) as pool:
        futures = [pool.submit(task, item) for item in items]
        _wait_for(futures, waiting)
        return [future.result() for future in futures]


def _wait_for(futures: Iterable[Future], waiting: Callable[[int], None]) -> None:
    pending = set(futures)
    while pending:
        done, pending = wait(pending, POLL_SECONDS, FIRST_EXCEPTION)
        _raise_if_failed(done)
        waiting(len(done))


def _raise_if_failed(futures: Iterable[Future]) -> None:
    if _own_pool.is_abandoned.is_set():
        raise CancelledError
    for future in futures:
        if future.done():
            future.result()


def run_together(work: Callable[[], Iterator[None]], threads: int, between: Callable[[], None]) -> None:
    """Run `work` once on each thread. It must yield often, since an error or Ctrl-C stops it only there.

    The calling thread is one of them, and calls `between` at each yield. If it only woke the others and slept, two of
    them would often share a core for the first several milliseconds.
    """

    def work_until_abandoned() -> None:
        for _ in work():
            if _own_pool.is_abandoned.is_set():
                return

    with _reused_pool(max(threads - 1, 1)) as pool:
        futures = [pool.submit(work_until_abandoned) for _ in range(threads - 1)]
        for _ in work():
            _raise_if_failed(futures)
            between()
        _wait_for(futures, lambda finished: between())


def run_short(task: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """As `run_all`, for tasks that each end within a moment. The calling thread is one of those that work."""
    if threads == 1:
        return list(map(task, items))
    waiting, results = deque(enumerate(items)), {}

    def work() -> None:
        while not _own_pool.is_abandoned.is_set():
            try:
                number, item = waiting.popleft()
            except IndexError:
                return
            results[number] = task(item)

    count = len(waiting)
    with _reused_pool(threads - 1) as pool:
        helpers = [pool.submit(work) for _ in range(min(threads, count) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    _raise_if_failed(())
    return [results[number] for number in range(count)]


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
