"""What the public functions share in taking a log: in memory or in partitions, the questions are the same."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import polars as pl

from epimine.counting.scope import Scope, divisor_of
from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.eventlog import EventLog, Ties
from epimine.reading.scanned import ScannedLog
from epimine.runtime.threads import thread_count

if TYPE_CHECKING:
    from epimine.counting.counter import Counter
    from epimine.search.query import Query
    from epimine.search.threshold import Found

Folder = str | os.PathLike[str]


def require_log(log: Any) -> EventLog:
    """The log in memory, or a pointer to `read` for a caller who passed a path or a table."""
    if isinstance(log, ScannedLog):
        return log.loaded
    if not isinstance(log, EventLog):
        raise EpimineError(f"The first argument must be a log, not a {type(log).__name__}. Make one with epimine.read.")
    return log


@runtime_checkable
class Site(Protocol):
    """A log that is ready to be searched."""

    clock: Clock
    ties: Ties
    threads: int  # that this process may use

    @property
    def type_names(self) -> Sequence[str]: ...
    def counter(self, scope: Scope) -> "Counter": ...
    def divisor(self, scope: Scope) -> int: ...
    def frequent(self, scope: Scope, query: "Query") -> "Found": ...
    def describe(self) -> str: ...


AnyLog = EventLog | ScannedLog | Site


class MemorySite:
    def __init__(self, log: EventLog, threads: int) -> None:
        self.log, self.threads = log, threads
        self.clock, self.ties, self.type_names, self.describe = log.clock, log.ties, log.type_names, log.describe

    def counter(self, scope: Scope) -> "Counter":
        from epimine.counting.log_counter import LogCounter

        return LogCounter(self.log, scope, self.threads)

    def divisor(self, scope: Scope) -> int:
        return divisor_of(self.log, scope)

    def frequent(self, scope: Scope, query: "Query") -> "Found":
        from epimine.search.strategy import frequent_episodes

        return frequent_episodes(self.log, scope, query, self.threads)

    def scores(self, scope: Scope, found: "Found") -> pl.DataFrame:
        from epimine.significance.score import scores

        return scores(self.log, scope, *found, self.threads)


@contextmanager
def opened(
    log: AnyLog,
    threads: int | None = None,
    memory: str | int | None = None,
    client: Any = None,
    scheduler: str | None = None,
    spill_dir: Folder | None = None,
) -> Iterator[Site]:
    """The log in partitions if the options ask for them or it would not fit in memory."""
    if isinstance(log, Site):
        yield log
        return
    log = log if isinstance(log, ScannedLog) else require_log(log)
    if memory is None and client is None and scheduler is None and (isinstance(log, EventLog) or log.fits):
        yield MemorySite(require_log(log), thread_count(threads))
    else:
        from epimine.partitions.backend import partitioned

        with partitioned(log, threads, memory, client, scheduler, spill_dir) as site:
            yield site
