"""Where tasks run: on this machine's threads, or on a Dask cluster."""

import pkgutil
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from epimine import __version__
from epimine.errors import EpimineError
from epimine.runtime.messages import progress
from epimine.runtime.threads import thread_count, thread_pool

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 5
SECONDS_WITHOUT_WORKERS = 60
_POLL_SECONDS = 0.2
# A function of the standard library, so that a process without epimine can answer too.
_ASK_VERSION = pkgutil.resolve_name, "epimine:__version__"


@dataclass(frozen=True)
class Workers:
    count: int  # how many tasks run at once
    is_cluster: bool
    submit: Callable[..., Any]
    result: Callable[[Any], Any]  # raises TimeoutError after a moment

    def even_share(self, total: int, most: int) -> int:
        """The size, up to `most`, of tasks that keep every worker busy to the end."""
        rounds = -(-total // (most * self.count))
        return max(1, -(-total // max(rounds * self.count, 1)))

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], label: str) -> Iterator[Result]:
        """`function` of each item, in order. Only a few results wait at a time, so the caller can sum them.

        A cluster runs a task again if its worker dies, so a task must be safe to repeat.
        """
        futures = (self.submit(function, item) for item in items)
        running = deque(islice(futures, 2 * self.count))
        try:
            with progress(label, len(items)) as shown:
                while running:
                    try:
                        result = self.result(running[0])
                    except TimeoutError:
                        shown.advance(0)
                        continue
                    running.popleft()
                    running.extend(islice(futures, 1))
                    shown.advance()
                    yield result
        finally:
            for future in running:
                future.cancel()


@contextmanager
def workers(client: Any = None, scheduler: str | None = None, threads: int | None = None) -> Iterator[Workers]:
    """The caller's `dask.distributed.Client`, a new one for a scheduler's address, or else local threads."""
    if client is not None:
        if scheduler is not None or not hasattr(client, "nthreads"):
            raise EpimineError("Give either client=, a dask.distributed.Client, or scheduler=, an address.")
        yield _on_cluster(client)
    elif scheduler is not None:
        with _connect(scheduler) as client:
            yield _on_cluster(client)
    else:
        count = thread_count(threads)
        with thread_pool(count) as pool:
            yield Workers(count, False, pool.submit, lambda future: future.result(_POLL_SECONDS))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise EpimineError("--scheduler needs Dask. Install epimine with its extra: epimine[cluster].") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EpimineError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start `dask scheduler`, or mend --scheduler."
        ) from error


def _check_version(process: str, answer: str | Exception) -> None:
    if answer == __version__:
        return
    if isinstance(answer, str):
        found = f"has epimine {answer}"
    else:
        found = "has an older epimine" if isinstance(answer, AttributeError) else "cannot import epimine"
    raise EpimineError(f"The Dask {process} {found}. Install epimine {__version__} there, and start it again.")


def _on_cluster(client: Any) -> Workers:
    import asyncio

    from dask.utils import funcname
    from distributed import KilledWorker

    from epimine.partitions.cluster_task import ClusterTask
    from epimine.partitions.heap import run_with_heap

    last_staffed = time.monotonic()
    checked: set[str] = set()

    def check_scheduler() -> None:
        try:
            version = client.run_on_scheduler(*_ASK_VERSION)
        except (ImportError, AttributeError) as error:
            version = error
        _check_version(f"scheduler {client.scheduler.address}", version)

    def thread_total() -> int:
        nonlocal last_staffed
        threads = client.nthreads()
        if newcomers := sorted(threads.keys() - checked):
            versions = client.run(*_ASK_VERSION, workers=newcomers, on_error="return")
            for address, version in versions.items():
                # A worker that has just left answers with a connection's error, and is no longer of concern.
                if not isinstance(version, OSError):
                    _check_version(f"worker {address}", version)
            checked.update(newcomers)
        if total := sum(threads.values()):
            last_staffed = time.monotonic()
        elif time.monotonic() - last_staffed > SECONDS_WITHOUT_WORKERS:
            raise EpimineError(f"The cluster has had no worker for {SECONDS_WITHOUT_WORKERS} s. Start `dask worker`.")
        return total

    def result(task: ClusterTask) -> Any:
        try:
            return task.result(_POLL_SECONDS)
        except TimeoutError:
            thread_total()
            raise

    def explained(step: Callable[..., Any]) -> Callable[..., Any]:
        def explaining(*arguments: Any) -> Any:
            try:
                if client.status != "running":
                    raise ConnectionError(f"the client is {client.status}")
                return step(*arguments)
            except TimeoutError:
                raise
            except KilledWorker as error:
                raise EpimineError("One task killed several workers, probably for memory. Lower --memory.") from error
            except (OSError, CancelledError, asyncio.CancelledError) as error:
                raise EpimineError(f"The Dask cluster was lost before the work was done: {error}") from error

        return explaining

    def submit(function: Callable[[Any], Any], item: Any) -> ClusterTask:
        key = f"{funcname(function)}-{uuid.uuid4()}"  # which names it on the dashboard
        return ClusterTask(client.submit(run_with_heap, function, item, key=key))

    explained(check_scheduler)()
    return Workers(max(explained(thread_total)(), 2), True, explained(submit), explained(result))
