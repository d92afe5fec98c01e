"""Counting on a log in memory: the supports, occurrences and matches of given episodes."""

import threading
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from epimine.counting.by_group import GroupSupports, supports_by_group
from epimine.counting.counter import BYTES_PER_PAIR, Counter, added
from epimine.counting.evaluator import PIECES_PER_THREAD, Evaluator, PreparedLog
from epimine.counting.matches import latest_matches
from epimine.counting.measures import Measure
from epimine.counting.occurrences import unpack
from epimine.counting.scope import Scope, divisor_of
from epimine.counting.timeline import Timeline
from epimine.episodes import Episode
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import RIGHT
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Ints, Longs, Supports
from epimine.runtime.memory import require_memory
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all

_CACHED_EVENTS = 100_000  # the arrays of a stretch of this many stay in the processor's cache
_EVENTS_PER_CANDIDATE, _EVENTS_PER_TYPE = 2, 20  # so that going through those again for each stretch costs little


class Occurrences(NamedTuple):
    """An episode's minimal occurrences, in the log's order. Each has a position in its first and its last instant."""

    firsts: Longs
    lasts: Longs


class LogCounter(Counter):
    """The one way for a feature to count on a log in memory. Several threads may use it at once.

    `supports`, `supports_by_group`, `occurrences` and `matches` are the only places where a user's episodes become
    the nodes of a graph. A matcher for episodes that have no node belongs behind these four.
    """

    candidates_per_pass = 500_000

    def __init__(self, log: SortedEvents, scope: Scope, threads: int) -> None:
        self.log, self.type_names, self.scope, self._threads = log, log.type_names, scope, threads
        self._preparing = threading.Lock()
        self._prepared: PreparedLog | None = None

    def supports_by_group(self, episodes: Sequence[Episode]) -> GroupSupports:
        """The support of each episode in each group where it occurs. They sum to its support in the log."""
        graph, nodes = EpisodeGraph.of(self.type_names, episodes)
        return supports_by_group(self._whole(), self.log.group_numbers(), graph, nodes, self._threads)

    def occurrences(self, episodes: Sequence[Episode]) -> Iterator[Occurrences]:
        """The minimal occurrences of each episode in turn. Episodes that share a prefix are best given in a row."""
        graph, nodes = EpisodeGraph.of(self.type_names, episodes)
        for listing in Evaluator(self._whole(), graph).lists(graph.nodes[nodes, : RIGHT + 1]):
            for begin, end in pairwise([0, *listing.ends.tolist()]):
                yield self._minimal(listing.occurrences[begin:end])

    def matches(self, episode: Episode) -> Longs:
        """A row for each minimal occurrence: the position of each event of one match, in the order of the text."""
        graph, (root,) = EpisodeGraph.of(self.type_names, [episode])
        evaluator = Evaluator(self._whole(), graph)
        ends = self._minimal(evaluator.list_of(root)).lasts + 1
        return latest_matches(self.timeline, evaluator, graph, root, ends)

    def _minimal(self, occurrences: Longs) -> Occurrences:
        starts, ends = unpack(occurrences)
        if self.scope.max_gap is not None:  # then a start may have several ends, and the first is minimal
            is_first = np.diff(starts, prepend=-1) > 0
            starts, ends = starts[is_first], ends[is_first]
        return Occurrences(starts, ends - 1)

    @property
    def timeline(self) -> Timeline:
        return self._whole().line

    def _whole(self) -> PreparedLog:
        """It is made on first use, since supports alone are counted without it."""
        with self._preparing:
            if self._prepared is None:
                self._prepared = PreparedLog(self.log, self.scope, self._threads)
            return self._prepared

    def count(self, graph: EpisodeGraph, candidates: Ints, label: str | None = "Counting") -> Supports:
        """A long log is counted stretch by stretch. No occurrence spans two, so their supports add up."""
        log, threads = self.log, self._threads
        if not len(candidates):
            return np.zeros(0, np.int64)
        fewest_events = _EVENTS_PER_CANDIDATE * len(candidates) + _EVENTS_PER_TYPE * len(log.type_names)
        cuts = self._cuts(max(_CACHED_EVENTS, fewest_events))
        if len(cuts) <= 2:
            return self._whole().count(graph, candidates, label)
        # Threads share the stretches if those are small, and otherwise the episodes of each.
        at_once, threads_each = (threads, 1) if 2 * threads * np.diff(cuts).max() <= len(log) else (1, threads)
        stretches, abandoned = list(pairwise(cuts)), threading.Event()

        def count_stretch(bounds: tuple[int, int]) -> Supports:
            first, stop = bounds
            inner_starts = log.group_starts[slice(*np.searchsorted(log.group_starts, bounds))]
            stretch = log.regrouped(slice(first, stop), np.concatenate([[first], inner_starts, [stop]]) - first)
            return PreparedLog(stretch, self.scope, threads_each).count(graph, candidates, abandoned=abandoned)

        try:
            with progress(label, len(stretches)) as shown:
                counted = run_all(count_stretch, stretches, at_once, shown.advance)
        finally:
            abandoned.set()
        return reduce(added, counted)

    def _cuts(self, events: int) -> list[int]:
        """The bounds of stretches of about so many events. They end between groups, or at pauses of a whole window."""
        log, cuts = self.log, [0]
        while (place := cuts[-1] + events) + events // 2 < len(log):
            cut = int(log.group_starts[np.searchsorted(log.group_starts, place)])
            if not self.scope.measure.once_per_group and (window := self.scope.window or 2**64) < 2**64:
                for first in range(place, cut, events):
                    is_pause = np.diff(log.times[first - 1 : min(first + events, cut)]).view(np.uint64) >= window
                    if is_pause.any():
                        cut = first + int(is_pause.argmax())
                        break
            cuts.append(cut)
        return sorted({*cuts, len(log)})

    def under(self, measure: Measure) -> "LogCounter":
        return self if measure == self.scope.measure else LogCounter(self.log, self.scope.under(measure), self._threads)

    def divisor(self) -> int:
        return divisor_of(self.log, self.scope)

    def neighbours(self, hubs: Ints, least: int) -> Longs:
        whole, found = self._whole(), [np.empty((0, 3), np.int64)]

        def pair(share: Ints) -> None:
            while len(share):
                rows, covered = whole.first_neighbours(share, least, self.candidates_per_pass)
                found.append(rows)
                require_memory(sum(map(len, found)) * BYTES_PER_PAIR)
                share = share[covered:]

        shares = min(len(hubs), self._threads * PIECES_PER_THREAD)
        with progress("Pairing types", shares) as shown:
            run_all(pair, [hubs[first::shares].copy() for first in range(shares)], self._threads, shown.advance)
        return np.concatenate(found)
