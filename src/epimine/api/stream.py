"""`stream`: the subsequence counts of files or a pipe, in one pass."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from epimine.api.options import Episodes, Path, ReadKeywords, only, public
from epimine.errors import EpimineError
from epimine.log.clock import Duration
from epimine.log.options import ReadOptions
from epimine.reading.sources import list_sources
from epimine.runtime.files import check_target, require_other_file
from epimine.runtime.memory import OutOfMemory
from epimine.runtime.messages import counted, note
from epimine.streams.bases import check_dna_options
from epimine.streams.checkpoint import CheckpointedFeed
from epimine.streams.feeding import StreamFeed
from epimine.streams.loading import loaded, require_own_options
from epimine.streams.reporting import CounterCallback, Reporter
from epimine.streams.state import CounterFull
from epimine.streams.stream_counter import Baseline, StreamCounter


@public
def stream(
    source: Any = "-",
    *,
    max_size: int | None = None,
    max_gap: Duration | None = None,
    last: Duration | None = None,
    episode: Episodes | None = None,
    top: int | None = None,
    score: bool = False,
    against: Baseline | None = None,
    per_group: bool = False,
    both_strands: bool = False,
    approximate: bool = False,
    memory: str | int | None = None,
    every: Duration | None = None,
    snapshots: Path | None = None,
    report: CounterCallback | None = None,
    on_interrupt: CounterCallback | None = None,
    on_full: CounterCallback | None = None,
    checkpoint: Path | None = None,
    append: bool = False,
    load: Path | Iterable[Path] | None = None,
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
    max_size, max_gap, last, episode, top, score, against, per_group, both_strands, approximate, memory, threads
        As in `StreamCounter`.
    every, report
        `report` is called with the counter after each `every` items, or after each such duration of the stream's time.
    snapshots
        A file, or "-" for standard output, that gets each of those results and the last one as JSON Lines.
    on_interrupt
        Called with the counter on Ctrl-C, before `KeyboardInterrupt` passes on.
    on_full
        Called with the counter when it has reached its memory limit, before the error passes on.
    checkpoint
        A file that keeps the counter. A rerun on the same input goes on where the last one stopped.
    append
        The input comes after all that `checkpoint` has counted, apart from the files that it knows already.
    load
        Checkpoints whose counters are merged and give the result, in place of any input.
    client, scheduler
        A Dask client, or a scheduler's address. Workers count pieces of the files, which they must be able to open.

    Examples
    --------
    >>> found = epimine.stream([b"abab"], tokens="chars", episode="a -> b")
    >>> found.select("episode", "support").rows()
    [('a -> b', 3)]
    """
    options, reporter = ReadOptions(**only(ReadKeywords, reading)), Reporter(every, report, snapshots)
    on_cluster = client is not None or scheduler is not None
    counter = StreamCounter(
        max_size,
        max_gap,
        last,
        episode=episode,
        top=top,
        score=score,
        against=against if load is None else None,
        per_group=per_group,
        both_strands=both_strands,
        approximate=approximate,
        memory=memory,
        threads=threads,
    )
    if append and checkpoint is None:
        raise EpimineError("--append adds to a --checkpoint. Name one.")
    if load is not None:
        if not (isinstance(source, str) and source == "-") or every is not None or checkpoint or on_cluster:
            raise EpimineError(
                "--load reads no input, so it takes no file, --every, --checkpoint or --scheduler. "
                "To go on from a counter, give --checkpoint and --append."
            )
        saved = loaded([load] if isinstance(load, str | os.PathLike) else list(load), memory, threads)
        require_own_options(saved, counter.plan, max_size is not None, options)
        saved.set_defaults(top, score, against)
        note(f"Loaded the counts of {counted(saved.items, 'item')}.")
        return saved.to_frame()
    counter.plan.check_tokens(options.tokens)
    if options.tokens == "dna":
        check_dna_options(options, reporter.timed)
    if on_cluster and (every is not None or checkpoint):
        raise EpimineError("--scheduler counts pieces at once, so it takes neither --every nor --checkpoint.")
    baseline = None if isinstance(against, StreamCounter) else against
    require_other_file(checkpoint, "--checkpoint", {"--against": baseline})
    if snapshots is not None and snapshots != "-":
        check_target(snapshots, "--snapshots", (each.path or "/dev/stdin" for each in list_sources(source)))
        require_other_file(snapshots, "--snapshots", {"--checkpoint": checkpoint, "--against": baseline})
    if counter.against and options.mask_version is None and not (checkpoint and os.path.exists(checkpoint)):
        # Types compare only if the same masks have named them.
        options = replace(options, mask_version=(counter.against.read_with or {}).get("mask_version"))
    if checkpoint is None:
        feed = StreamFeed(counter, options, reporter)
    else:
        feed = CheckpointedFeed(counter, options, reporter, checkpoint, append)
    try:
        if on_cluster:
            from epimine.streams.cluster import count_on_cluster

            count_on_cluster(counter, source, options, client, scheduler)
        else:
            feed.run(source)
    except KeyboardInterrupt:
        reporter.write_snapshot(feed.counter)
        if on_interrupt:
            on_interrupt(feed.counter)
        raise
    except CounterFull:
        with suppress(OutOfMemory):  # a window may have no room left to be counted
            reporter.write_snapshot(feed.counter)
            if on_full:
                on_full(feed.counter)
        raise
    note(f"Counted {counted(feed.counter.items, 'item')}.")
    frame = feed.counter.to_frame()
    reporter.write_snapshot(feed.counter, frame)
    return frame
