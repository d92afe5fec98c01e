"""Counting on a log in memory: the supports, occurrences and matches of given episodes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from epimine.counting.by_group import Column, GroupSupports, count_by_group, supports_by_group
from epimine.counting.chains.counting import count_rows
from epimine.counting.counter import BYTES_PER_PAIR, Counter, added, plain_and_patterns
from epimine.counting.cut_groups import count_across_cuts, cuts_within_groups
from epimine.counting.evaluator import PIECES_PER_THREAD, Evaluator, IndexedLog, stretch_of
from epimine.counting.matches import latest_matches
from epimine.counting.measures import Measure
from epimine.counting.occurrences import unpack
from epimine.counting.patterns.matcher import FirstMatches, PatternMatcher
from epimine.counting.patterns.table import table_of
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
    the nodes of a graph. Patterns have no nodes, and go to their own matcher.
    """

    candidates_per_pass = 500_000

    def __init__(self, log: SortedEvents, scope: Scope, threads: int) -> None:
        self.log, self.type_names, self.scope, self._threads = log, log.type_names, scope, threads
        self._preparing = threading.Lock()
        self._prepared: IndexedLog | None = None

    def supports_by_group(self, episodes: Sequence[Episode]) -> GroupSupports:
        """The support of each episode in each group where it occurs. They sum to its support in the log."""
        return GroupSupports.of(self.columns_by_group(episodes))

    def columns_by_group(self, episodes: Sequence[Episode]) -> list[Column]:
        """As `supports_by_group`, without the copy that joins the episodes' columns."""
        plain, patterns, places = plain_and_patterns(episodes)
        whole, groups = self._whole(), self.log.group_numbers()
        columns = supports_by_group(whole, groups, *EpisodeGraph.of(self.type_names, plain), self._threads)
        if patterns:
            matcher = self._matcher(patterns)
            columns += count_by_group(whole, groups, len(patterns), matcher.lists, matcher.first_steps(), self._threads)
        return [columns[place] for place in places.tolist()]

    def occurrences(self, episodes: Sequence[Episode]) -> Iterator[Occurrences]:
        """The minimal occurrences of each episode in turn. Episodes that share a prefix are best given in a row."""
        for are_patterns, alike in groupby(episodes, lambda episode: episode.is_pattern):
            if are_patterns:
                listings = self._matcher(list(alike)).lists()
            else:
                graph, nodes = EpisodeGraph.of(self.type_names, list(alike))
                listings = Evaluator(self._whole(), graph).lists(graph.nodes[nodes, : RIGHT + 1])
            for listing in listings:
                for begin, end in pairwise([0, *listing.ends.tolist()]):
                    yield self._minimal(listing.occurrences[begin:end])

    def matches(self, episode: Episode) -> Longs:
        """A row for each minimal occurrence: the position of each event of one match, in the order of the text."""
        if episode.is_pattern:
            return self._matcher([episode]).matches()
        graph, (root,) = EpisodeGraph.of(self.type_names, [episode])
        evaluator = Evaluator(self._whole(), graph)
        ends = self._minimal(evaluator.list_of(root)).lasts + 1
        return latest_matches(self.timeline, evaluator, graph, root, ends)

    def first_matches(self, episode: Episode) -> list[FirstMatches]:
        """Those of each prefix of a flat serial episode, and then of the whole with any absence at its end."""
        table = table_of([episode], self.log.type_codes, self.scope)

        def in_stretch(bounds: tuple[int, int]) -> list[FirstMatches]:
            return PatternMatcher(IndexedLog(stretch_of(self.log, *bounds), self.scope, 1), table).first_matches()

        if len(cuts := self._cuts(1, pause=None)) <= 2:
            return PatternMatcher(self._whole(), table).first_matches()
        return [
            FirstMatches(sum(part.groups for part in parts), np.concatenate([part.delays for part in parts]))
            for parts in zip(*run_all(in_stretch, pairwise(cuts), self._threads), strict=True)
        ]

    def _matcher(self, patterns: Sequence[Episode]) -> PatternMatcher:
        return PatternMatcher(self._whole(), table_of(patterns, self.log.type_codes, self.scope))

    def _minimal(self, occurrences: Longs) -> Occurrences:
        starts, ends = unpack(occurrences)
        if self.scope.max_gap is not None:  # then a start may have several ends, and the first is minimal
            is_first = np.diff(starts, prepend=-1) > 0
            starts, ends = starts[is_first], ends[is_first]
        return Occurrences(starts, ends - 1)

    @property
    def timeline(self) -> Timeline:
        return self._whole().line

    def _whole(self) -> IndexedLog:
        """It is made on first use, since supports alone are counted without it."""
        with self._preparing:
            if self._prepared is None:
                self._prepared = IndexedLog(self.log, self.scope, self._threads)
            return self._prepared

    def count(self, graph: EpisodeGraph, candidates: Ints, label: str | None = "Counting") -> Supports:
        if not len(candidates):
            return np.zeros(0, np.int64)
        scope, cuts = self.scope, self._cuts(len(candidates), self.scope.window)

        def count_stretch(log: SortedEvents, threads: int, abandoned: threading.Event | None) -> Supports:
            is_whole = log is self.log
            shown = label if is_whole else None
            if inner_cuts := cuts_within_groups(log, scope.window):
                return count_across_cuts(log, scope, inner_cuts, graph, candidates, threads, shown, abandoned)
            prepared = self._whole() if is_whole else IndexedLog(log, scope, threads)
            return count_rows(prepared, graph, candidates, shown, abandoned=abandoned)

        if len(cuts) <= 2:
            return count_stretch(self.log, self._threads, None)
        return self._in_stretches(cuts, count_stretch, label)

    def pattern_supports(self, patterns: Sequence[Episode]) -> Supports:
        table, window = table_of(patterns, self.log.type_codes, self.scope), self.scope.window
        lengths = [length or 0 for pattern in patterns for length in self.scope.absence_lengths(pattern)]
        cuts = self._cuts(len(patterns), window and max(window, max(lengths) + 1))
        if len(cuts) <= 2:
            return PatternMatcher(self._whole(), table).supports()

        def count_stretch(log: SortedEvents, threads: int, abandoned: threading.Event) -> Supports:
            return PatternMatcher(IndexedLog(log, self.scope, threads), table).supports(abandoned=abandoned)

        return self._in_stretches(cuts, count_stretch)

    def _in_stretches(
        self,
        cuts: list[int],
        count: Callable[[SortedEvents, int, threading.Event], Supports],
        label: str | None = "Counting",
    ) -> Supports:
        """A long log is counted stretch by stretch. No occurrence spans two, so their supports add up."""
        log, threads = self.log, self._threads
        # Threads share the stretches if those are small, and otherwise the episodes of each.
        at_once, threads_each = (threads, 1) if 2 * threads * np.diff(cuts).max() <= len(log) else (1, threads)
        stretches, abandoned = list(pairwise(cuts)), threading.Event()

        def count_stretch(bounds: tuple[int, int]) -> Supports:
            return count(stretch_of(log, *bounds), threads_each, abandoned)

        try:
            with progress(label, len(stretches)) as shown:
                counted = run_all(count_stretch, stretches, at_once, shown.advance)
        finally:
            abandoned.set()
        return reduce(added, counted)

    def _cuts(self, episodes: int, pause: int | None) -> list[int]:
        """The bounds of stretches for so many episodes. They end between groups, or at pauses of at least so long."""
        log, cuts = self.log, [0]
        events = max(_CACHED_EVENTS, _EVENTS_PER_CANDIDATE * episodes + _EVENTS_PER_TYPE * len(log.type_names))
        while (place := cuts[-1] + events) + events // 2 < len(log):
            cut = int(log.group_starts[np.searchsorted(log.group_starts, place)])
            if not self.scope.measure.once_per_group and pause is not None and pause < 2**64:
                for first in range(place, cut, events):
                    is_pause = np.diff(log.times[first - 1 : min(first + events, cut)]).view(np.uint64) >= pause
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
