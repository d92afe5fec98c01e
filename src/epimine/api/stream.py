"""`stream`: the subsequence counts of files or a pipe, in one pass."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from epimine.episodes import Episode
from epimine.errors import EpimineError, whole_number
from epimine.log.clock import Duration
from epimine.log.options import ReadOptions
from epimine.runtime.messages import counted, note
from epimine.streams.counter import StreamCounter
from epimine.streams.feeding import Feed
from epimine.streams.plan import memory_option

Report = Callable[[StreamCounter], None]


def stream(
    source: Any = "-",
    *,
    max_size: int | None = None,
    max_gap: Duration | None = None,
    last: Duration | None = None,
    episode: str | Episode | Iterable[str | Episode] | None = None,
    top: int | None = None,
    approximate: bool = False,
    memory: str | int | None = None,
    every: int | None = None,
    report: Report | None = None,
    on_interrupt: Report | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    append: bool = False,
    threads: int | None = None,
    client: Any = None,
    scheduler: str | None = None,
    **reading: Any,
) -> pl.DataFrame:
    """Count the subsequences of anything that `read` takes, in the order of its rows, without loading it.

    The result and most options are those of `StreamCounter`; the remaining keywords are those of `read`.

    Parameters
    ----------
    every, report
        `report` is called with the counter after each `every` items.
    on_interrupt
        Called with the counter on Ctrl-C, before `KeyboardInterrupt` passes on.
    checkpoint
        A file that keeps the counter. A rerun on the same input goes on where the last one stopped.
    append
        The input comes after all that `checkpoint` has counted, unless it is the last run's files, begun alike.
    client, scheduler
        A Dask client, or a scheduler's address. Workers count pieces of the files, which they must be able to open.
    """
    counter = StreamCounter(
        max_size, max_gap, last, episode=episode, top=top, approximate=approximate, memory=memory, threads=threads
    )
    feed = Feed(counter, ReadOptions.of(**reading), checkpoint)
    if (every is None) != (report is None):
        raise EpimineError("every= and report= go together: report is called with the counter after so many items.")
    every = None if every is None else whole_number(every, "--every")
    if append and checkpoint is None:
        raise EpimineError("--append adds to a --checkpoint. Name one.")
    on_cluster = client is not None or scheduler is not None
    if on_cluster and (every or checkpoint):
        raise EpimineError("--scheduler counts pieces at once, so it takes neither --every nor --checkpoint.")
    feed.resume(source, append, memory_option(memory), threads)
    try:
        if on_cluster:
            from epimine.streams.spreading import count_on_cluster

            count_on_cluster(counter, source, feed.reading, client, scheduler)
        else:
            feed.run(source, every, report)
    except KeyboardInterrupt:
        if on_interrupt:
            on_interrupt(feed.counter)
        raise
    note(f"Counted {counted(feed.counter.items, 'item')}.")
    return feed.counter.to_frame()
