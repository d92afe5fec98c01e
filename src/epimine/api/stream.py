"""`stream`: the subsequence counts of files or a pipe, in one pass."""

from contextlib import suppress
from typing import Any, Unpack

import polars as pl

from epimine.api.options import Episodes, Path, ReadKeywords, only, public
from epimine.errors import EpimineError
from epimine.log.clock import Duration
from epimine.log.options import ReadOptions
from epimine.runtime.memory import OutOfMemory
from epimine.runtime.messages import counted, note
from epimine.streams.checkpoint import CheckpointedFeed
from epimine.streams.feeding import CounterCallback, Reporting, StreamFeed
from epimine.streams.state import CounterFull
from epimine.streams.stream_counter import StreamCounter


@public
def stream(
    source: Any = "-",
    *,
    max_size: int | None = None,
    max_gap: Duration | None = None,
    last: Duration | None = None,
    episode: Episodes | None = None,
    top: int | None = None,
    approximate: bool = False,
    memory: str | int | None = None,
    every: int | None = None,
    report: CounterCallback | None = None,
    on_interrupt: CounterCallback | None = None,
    on_full: CounterCallback | None = None,
    checkpoint: Path | None = None,
    append: bool = False,
    threads: int | None = None,
    client: Any = None,
    scheduler: str | None = None,
    **reading: Unpack[ReadKeywords],
) -> pl.DataFrame:
    """Count the subsequences of anything that `read` takes, in the order of its rows, without loading it.

    The result is that of `StreamCounter.to_frame`.

    Parameters
    ----------
    source, **reading
        As in `read`.
    max_size, max_gap, last, episode, top, approximate, memory, threads
        As in `StreamCounter`.
    every, report
        `report` is called with the counter after each `every` items.
    on_interrupt
        Called with the counter on Ctrl-C, before `KeyboardInterrupt` passes on.
    on_full
        Called with the counter when it has reached its memory limit, before the error passes on.
    checkpoint
        A file that keeps the counter. A rerun on the same input goes on where the last one stopped.
    append
        The input comes after all that `checkpoint` has counted, apart from the files that it knows already.
    client, scheduler
        A Dask client, or a scheduler's address. Workers count pieces of the files, which they must be able to open.

    Examples
    --------
    >>> found = epimine.stream([b"abab"], tokens="chars", episode="a -> b")
    >>> found.select("episode", "support").rows()
    [('a -> b', 3)]
    """
    counter = StreamCounter(
        max_size, max_gap, last, episode=episode, top=top, approximate=approximate, memory=memory, threads=threads
    )
    options = ReadOptions(**only(ReadKeywords, reading))
    counter.plan.check_tokens(options.tokens)
    reporting = Reporting.of(every, report)
    if append and checkpoint is None:
        raise EpimineError("--append adds to a --checkpoint. Name one.")
    on_cluster = client is not None or scheduler is not None
    if on_cluster and (reporting or checkpoint):
        raise EpimineError("--scheduler counts pieces at once, so it takes neither --every nor --checkpoint.")
    if checkpoint is None:
        feed = StreamFeed(counter, options, reporting)
    else:
        feed = CheckpointedFeed(counter, options, reporting, checkpoint, append)
    try:
        if on_cluster:
            from epimine.streams.cluster import count_on_cluster

            count_on_cluster(counter, source, options, client, scheduler)
        else:
            feed.run(source)
    except KeyboardInterrupt:
        if on_interrupt:
            on_interrupt(feed.counter)
        raise
    except CounterFull:
        if on_full:
            with suppress(OutOfMemory):  # a window may have no room left to be counted
                on_full(feed.counter)
        raise
    note(f"Counted {counted(feed.counter.items, 'item')}.")
    return feed.counter.to_frame()
