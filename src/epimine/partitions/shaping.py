"""Shaping a log on disk: its runs are read in sorted pieces, shaped as a log in memory is, and spilled again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from epimine.log.build import with_ties
from epimine.log.clock import Clock
from epimine.log.debounce import debounced
from epimine.log.eventlog import EventLog
from epimine.log.events import IS_END
from epimine.partitions.cutting import Bounds, bounds_of_pieces, position_of
from epimine.partitions.merging import events_between
from epimine.partitions.runs import SortedLog, Spill, joined
from epimine.partitions.workers import Workers
from epimine.reading.shaping import steps
from epimine.reading.shaping.options import Shaping, shaping_flags
from epimine.runtime.messages import warn


def shaped(log: SortedLog, folder: str, events: int, workers: Workers) -> SortedLog:
    """The log once every option has applied, in new runs; or as it is, if cutting it can do all that is left."""
    if log.account is None or not shaping_flags(log.account.options):
        return log
    # One task does it all, since a session's number or a position depends on every piece before.
    ((log, outside_limits),) = workers.map(partial(_shaped, folder, events), [log], "Shaping events")
    assert log.account is not None
    for text in log.account.limit_notes(outside_limits):
        warn(text)
    return log


def _shaped(folder: str, events: int, log: SortedLog) -> tuple[SortedLog, int]:
    assert log.account is not None
    shaping, last_time = Shaping(log.account.options, log.clock), log.account.last_tick(log.clock)
    outside_limits = repeats = 0

    def spilled(old: SortedLog, *spills: Spill) -> SortedLog:
        for run in old.runs:
            run.arrays.remove()
        new = joined(spills, old.ties)
        return replace(old, runs=new.runs, samples=new.samples, type_names=new.type_names, row_order=None)

    def spill_of(pieces: Iterable[EventLog]) -> Spill:
        return Spill(folder, events, log.clock).add_all(map(steps.without_unused_types, pieces))

    def pieces_of(source: SortedLog, backwards: bool = False, lookback: int = 0) -> Iterator[tuple[EventLog, Bounds]]:
        all_bounds = bounds_of_pieces(source, events)
        for first, stop in all_bounds[::-1] if backwards else all_bounds:
            if len(piece := events_between(source, first and (first[0], first[1] - lookback), stop)):
                yield replace(piece, end=source.end), (first, stop)

    def settled(source: SortedLog) -> Iterator[EventLog]:
        """Within the limits, merged and debounced. Debouncing judges a piece's first events by those before it."""
        nonlocal outside_limits, repeats
        for piece, (first, _) in pieces_of(source, lookback=shaping.debounce):
            limited = steps.within_limits(piece, shaping, last_time)
            read, offered = (len(each) - position_of(each, first) for each in (piece, limited))
            piece = debounced(with_ties(limited, source.ties), shaping.debounce)
            piece = piece.take(slice(position_of(piece, first), None))
            outside_limits += read - offered
            repeats += offered - len(piece)
            if len(piece):
                yield piece

    if shaping.options.state is not None:
        backwards = steps.paired(piece for piece, _ in pieces_of(log, backwards=True))
        log = spilled(log, spill_of(backwards))
    pieces: Iterable[EventLog] = settled(log)
    if shaping.options.with_ends:
        # Ties keep the order of their runs, and an end follows every start of its tick.
        starts, ends = spill_of([]), spill_of([])
        for piece in map(steps.with_ends, pieces):
            is_end = np.asarray(piece.ends == IS_END)
            for spill, is_wanted in ((starts, ~is_end), (ends, is_end)):
                spill.add(steps.without_unused_types(piece.where(is_wanted)))
        log = spilled(log, starts, ends)
        pieces = (with_ties(piece, log.ties) for piece, _ in pieces_of(log))
    log = spilled(
        log, spill_of(replace(piece, ends=None, clock=log.clock) for piece in steps.in_parts(pieces, shaping))
    )
    if shaping.options.in_order:
        runs = [replace(run, clock=Clock()) for run in log.runs]
        log = replace(log, runs=runs, clock=Clock(), start=None, end=None)
    return replace(log, debounce=0, repeats=repeats), outside_limits
