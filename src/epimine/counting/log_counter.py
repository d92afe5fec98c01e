"""Counting a long log stretch by stretch. A stretch's arrays stay in the processor's cache, and its supports add up."""

import threading
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise

import numpy as np

from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope, divisor_of
from epimine.graph.graph import EpisodeGraph
from epimine.log.eventlog import EventLog
from epimine.runtime.arrays import Ints, Longs, Supports
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all

_CACHED_EVENTS = 100_000
_EVENTS_PER_ASK, _EVENTS_PER_TYPE = 2, 20  # so that going through those again for each stretch costs little


def added(totals: Supports, supports: Supports) -> Supports:
    """The sums, exact at any size."""
    is_wide = int(totals.max(initial=0)) + int(supports.max(initial=0)) >= 2**62
    return (totals.astype(object) if is_wide else totals) + supports


class StretchCounter:
    """A `Counter` for a log in memory. It cuts between groups, and at lulls that no occurrence can span."""

    def __init__(self, log: EventLog, scope: Scope, threads: int) -> None:
        self._log, self.scope, self._threads = log, scope, threads
        self.candidates_per_pass = LogCounter.candidates_per_pass
        self._whole: LogCounter | None = None

    def measure(self, graph: EpisodeGraph, asks: Ints, label: str | None = "Counting") -> Supports:
        log, threads = self._log, self._threads
        cuts = self._cuts(max(_CACHED_EVENTS, _EVENTS_PER_ASK * len(asks) + _EVENTS_PER_TYPE * len(log.type_names)))
        if len(cuts) <= 2:
            self._whole = self._whole or LogCounter(log, self.scope, threads)
            return self._whole.measure(graph, asks, label)
        if not len(asks):
            return np.zeros(0, np.int64)
        # Threads share the stretches if those are small, and otherwise the episodes of each.
        at_once, threads_each = (threads, 1) if 2 * threads * np.diff(cuts).max() <= len(log) else (1, threads)
        stretches, abandoned = list(pairwise(cuts)), threading.Event()
        measure = partial(self._measure, graph, asks, threads_each, abandoned)
        try:
            with progress(label, len(stretches)) as shown:
                counted = run_all(measure, stretches, at_once, shown.advance)
        finally:
            abandoned.set()
        return reduce(added, counted, np.zeros(len(asks), np.int64))

    def _measure(
        self, graph: EpisodeGraph, asks: Ints, threads: int, abandoned: threading.Event, ends: tuple[int, int]
    ) -> Supports:
        starts, (first, stop) = self._log.group_starts, ends
        starts = np.concatenate([[first], starts[slice(*np.searchsorted(starts, ends))], [stop]])
        stretch = self._log.regrouped(slice(first, stop), starts - first)
        return LogCounter(stretch, self.scope, threads).measure(graph, asks, None, abandoned=abandoned)

    def _cuts(self, events: int) -> list[int]:
        log, cuts = self._log, [0]
        while (place := cuts[-1] + events) + events // 2 < len(log):
            cut = int(log.group_starts[np.searchsorted(log.group_starts, place)])
            if self.scope.measure != "groups" and (window := self.scope.window or 2**64) < 2**64:
                for first in range(place, cut, events):
                    is_lull = np.diff(log.times[first - 1 : min(first + events, cut)]).view(np.uint64) >= window
                    if is_lull.any():
                        cut = first + int(is_lull.argmax())
                        break
            cuts.append(cut)
        return sorted({*cuts, len(log)})

    def measuring(self, measure: str) -> "StretchCounter":
        if measure == self.scope.measure:
            return self
        return StretchCounter(self._log, replace(self.scope, measure=measure), self._threads)

    def divisor(self) -> int:
        return divisor_of(self._log, self.scope)

    def neighbours(self, hubs: Ints, least: int) -> Longs:
        return (self._whole or LogCounter(self._log, self.scope, self._threads)).neighbours(hubs, least)
