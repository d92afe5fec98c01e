"""What the public functions share in taking a log: in memory or in partitions, the questions are the same."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from epimine.errors import EpimineError
from epimine.log.eventlog import EventLog
from epimine.reading.scanned import ScannedLog
from epimine.runtime.threads import thread_count
from epimine.search.backend import Backend, MemoryBackend

Folder = str | os.PathLike[str]
AnyLog = EventLog | ScannedLog | Backend


def require_log(log: Any) -> EventLog:
    """The log in memory, or a pointer to `read` for a caller who passed a path or a table."""
    if isinstance(log, ScannedLog):
        return log.loaded
    if not isinstance(log, EventLog):
        raise EpimineError(f"The first argument must be a log, not a {type(log).__name__}. Make one with epimine.read.")
    return log


@contextmanager
def opened(
    log: AnyLog,
    threads: int | None = None,
    memory: str | int | None = None,
    client: Any = None,
    scheduler: str | None = None,
    spill_dir: Folder | None = None,
) -> Iterator[Backend]:
    """The log in partitions if the options ask for them or it would not fit in memory."""
    if isinstance(log, Backend):
        yield log
        return
    log = log if isinstance(log, ScannedLog) else require_log(log)
    if memory is None and client is None and scheduler is None and (isinstance(log, EventLog) or log.fits):
        yield MemoryBackend(require_log(log), thread_count(threads))
    else:
        from epimine.partitions.backend import partitioned

        with partitioned(log, threads, memory, client, scheduler, spill_dir) as backend:
            yield backend
