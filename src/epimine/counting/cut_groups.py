"""Counting a group in parts, where it has no pause to cut at.

A cut lies between two ticks, and the part before it also holds the next window of that group, its *overlap*. So every
occurrence lies whole in the part that owns its start.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from epimine.counting.chains.counting import count_rows
from epimine.counting.counter import added
from epimine.counting.evaluator import IndexedLog, stretch_of
from epimine.counting.scope import Scope
from epimine.graph.graph import EpisodeGraph
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Ints, Longs, Supports, later_by
from epimine.runtime.messages import progress

Cut = tuple[int, int]  # the first position of a part, and the end of the overlap that begins there

_EVENTS_PER_PART = 2**18  # each thread's lists take some tens of bytes for each event of a part
_PARTS_PER_OVERLAP = 8  # a longer overlap is not worth its cut


def cuts_within_groups(log: SortedEvents, window: int | None) -> list[Cut]:
    """There are none in a short log, or where windows hold too many events."""
    parts, cuts = round(len(log) / _EVENTS_PER_PART) if window is not None else 0, set()
    for part in range(1, parts):
        place = len(log) * part // parts
        times = log.times[place : log.group_starts[log.group_starts.searchsorted(place, side="right")]]
        lasts = np.append(times[:1], later_by(times[:1], window or 0))
        first, stop = times.searchsorted(lasts, side="right").tolist()
        if first < len(times) and stop <= _EVENTS_PER_PART // _PARTS_PER_OVERLAP:
            cuts.add((place + first, place + stop))
    return sorted(cuts)


def count_across_cuts(
    log: SortedEvents,
    scope: Scope,
    cuts: list[Cut],
    graph: EpisodeGraph,
    candidates: Ints,
    threads: int,
    label: str | None,
    abandoned: threading.Event | None = None,
) -> Supports:
    """As `Counter.count`. The parts take turns, and threads share the candidates."""

    def count(prepared: IndexedLog, owned: range, free_from: Longs) -> Supports:
        shown.advance()
        if not scope.measure.adds_across_cuts:
            return count_rows(prepared, graph, candidates, None, free_from, abandoned)
        supports = count_rows(prepared, graph, candidates, abandoned=abandoned)
        if len(overlap := stretch_of(prepared.log, owned.stop, len(prepared.log))):
            return supports - count_rows(IndexedLog(overlap, scope, threads), graph, candidates, abandoned=abandoned)
        return supports

    def parts() -> Iterator[tuple[SortedEvents, range]]:
        for (first, _), (cut, stop) in pairwise([(0, 0), *cuts, (len(log), len(log))]):
            if not (abandoned and abandoned.is_set()):
                yield stretch_of(log, first, stop), range(cut - first)

    with progress(label, len(cuts) + 1) as shown:
        return count_in_order(parts(), scope, len(candidates), count, threads)


def count_in_order(
    parts: Iterable[tuple[SortedEvents, range]],
    scope: Scope,
    episodes: int,
    count: Callable[[IndexedLog, range, Longs], Supports],
    threads: int,
) -> Supports:
    """The sum over parts, of which each goes on with the last group of the one before.

    A part is its events and the positions that it owns. `count` is given both, and `free_from` for each episode.
    """
    # Between parts, `free_from` is whether the cut group has been counted, or else a position in the next part.
    supports, free_from = np.zeros(episodes, np.int64), np.zeros(episodes, np.int64)
    for log, owned in parts:
        if scope.measure.once_per_group and len(log):
            free_from *= log.group_starts[1]
        else:
            free_from += owned.start
        supports = added(supports, count(IndexedLog(log, scope, threads), owned, free_from))
        if scope.measure.once_per_group:
            free_from = (free_from == len(log)).astype(np.int64)
        else:
            free_from = np.maximum(free_from - owned.stop, 0)
    return supports
