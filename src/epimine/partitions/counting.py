"""Exact supports over partitions, in one pass.

Where a measure adds across cuts, a partition gives what it holds with its overlap, less what the overlap holds alone.
Other measures depend on what was taken before a cut, so the partitions of a cut group are counted in order, each
passing on where the next may begin. Threads then share the episodes instead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from epimine.counting.chains.counting import count_rows
from epimine.counting.counter import BYTES_PER_PAIR, Counter, added, in_counting_order
from epimine.counting.cut_groups import count_in_order
from epimine.counting.evaluator import IndexedLog
from epimine.counting.log_counter import LogCounter
from epimine.counting.measures import Measure
from epimine.counting.neighbourhoods import EVENTS, HUB, NEIGHBOUR
from epimine.counting.patterns.matcher import PatternMatcher
from epimine.counting.patterns.table import PatternTable, table_of
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.graph.graph import EpisodeGraph
from epimine.log.events import SortedEvents
from epimine.partitions.context import Context
from epimine.partitions.cutting import Partition
from epimine.partitions.spill import Spilled
from epimine.partitions.workers import Workers
from epimine.runtime.arrays import Ints, Longs, Supports
from epimine.runtime.memory import require_memory
from epimine.search.narrowing import Need, near_needed

Task = tuple[list[Partition], slice]  # a chain, and the episodes to count in it
_NOT_KNOWN = -1


@dataclass
class PartitionedCounter(Counter):
    partitions: list[Partition]
    type_names: Sequence[str]
    scope: Scope
    bounds: tuple[int | None, int | None]
    folder: str
    workers: Workers
    candidates_per_pass: int
    needs: Sequence[Need] = ()  # with any, only episodes that have those types are sure to be counted in full

    def under(self, measure: Measure) -> "PartitionedCounter":
        return replace(self, scope=self.scope.under(measure))

    @property
    def events(self) -> int:
        return sum(partition.owned for partition in self.partitions)

    @property
    def groups(self) -> int:
        return sum(partition.groups - partition.went_on for partition in self.partitions)

    @property
    def span(self) -> tuple[int, int] | None:
        if not self.partitions:
            return None
        return min(part.earliest for part in self.partitions), max(part.latest for part in self.partitions)

    def divisor(self) -> int:
        firsts = sum(part.first_total - part.went_on * part.first_time for part in self.partitions)
        lasts = sum(part.last_total - part.goes_on * part.last_time for part in self.partitions)
        return self.scope.divisor(self.bounds, self.events, self.groups, firsts, lasts)

    def count(self, graph: EpisodeGraph, candidates: Ints, label: str | None = "Counting") -> Supports:
        return self._ask(label, nodes=graph.nodes, candidates=candidates)

    def completed_supports(self, graph: EpisodeGraph, nodes: Longs) -> Supports:
        """As `node_supports`, but each partition counts only those that are not among its `known`."""
        order, candidates = in_counting_order(graph, nodes)
        supports = self._ask("Counting", nodes=graph.nodes, candidates=candidates, asked=nodes[order])
        supports[order] = supports.copy()
        return supports

    def _ask(self, label: str | None, **arrays: np.ndarray) -> Supports:
        question = Spilled.write(self.folder, **arrays)
        count = partial(_count_chain, question, self.scope, self.needs)
        supports = self._in_chains(len(arrays["candidates"]), count, label)
        question.remove()
        return supports

    def pattern_supports(self, patterns: Sequence[Episode]) -> Supports:
        table = table_of(patterns, {name: code for code, name in enumerate(self.type_names)}, self.scope)
        context = Context.of(self.partitions, patterns, self.scope, table.absences["type"])
        return self._in_chains(len(patterns), partial(_count_patterns, table, self.scope, context), "Counting")

    def _in_chains(self, episodes: int, count: Callable[[Task], Supports], label: str | None) -> Supports:
        totals: Supports = np.zeros(episodes, np.int64)
        if not (episodes and self.partitions):
            return totals
        chains = self._chains()
        longest = max(map(len, chains))
        slices = -(-self.workers.count * longest // len(self.partitions))
        rows = [slice(*ends) for ends in zip(*_even_cuts(episodes, slices), strict=True)]
        tasks = [(chain, share) for chain in sorted(chains, key=len, reverse=True) for share in rows]
        counted = self.workers.map(count, tasks, f"{label}, partitions")
        for (_, share), supports in zip(tasks, counted, strict=True):
            sums = added(totals[share], supports)
            totals = totals.astype(sums.dtype, copy=False)
            totals[share] = sums
        return totals

    def _chains(self) -> list[list[Partition]]:
        """The partitions, in runs that must each be counted in order."""
        measure = self.scope.measure
        chains: list[list[Partition]] = []
        for part in self.partitions:
            # Without an overlap no occurrence spans the cut, and only a count of groups must know what came before.
            if part.went_on and not measure.adds_across_cuts and (measure.once_per_group or chains[-1][-1].has_overlap):
                chains[-1].append(part)
            else:
                chains.append([part])
        return chains

    def neighbours(self, hubs: Ints, least: int) -> Longs:
        found = [np.empty((0, 3), np.int64)]
        while len(hubs):
            rows, covered = self._first_neighbours(hubs)
            found.append(rows[rows[:, EVENTS] >= least])
            require_memory(sum(map(len, found)) * BYTES_PER_PAIR)
            hubs = hubs[covered:]
        return np.concatenate(found)

    def _first_neighbours(self, hubs: Ints) -> tuple[Longs, int]:
        """One pass. No pair can be dropped before its last partition, so it covers only the hubs whose pairs fit."""
        most, covered = self.candidates_per_pass, len(hubs)
        pairs = np.empty((0, 3), np.int64)
        find = partial(_neighbours, self.scope, self.needs, hubs, most)
        for rows, done in self.workers.map(find, self.partitions, "Pairing types, partitions"):
            pairs, covered = _summed(np.concatenate([pairs, rows])), min(covered, done)
            if len(pairs) > most:
                covered = min(covered, int(np.searchsorted(hubs, pairs[most, HUB])) + 1)
            pairs = pairs[pairs[:, HUB] <= hubs[covered - 1]]
        return pairs, covered


def _summed(rows: Longs) -> Longs:
    """The rows of `neighbours`, sorted and with one for each pair."""
    _, firsts, places = np.unique(rows[:, HUB] << 32 | rows[:, NEIGHBOUR], return_index=True, return_inverse=True)
    summed = rows[firsts]
    summed[:, EVENTS] = np.bincount(places, rows[:, EVENTS])
    return summed


def _even_cuts(length: int, parts: int) -> tuple[list[int], list[int]]:
    cuts = sorted({length * part // parts for part in range(parts + 1)})
    return cuts[:-1], cuts[1:]


def _events_of(partition: Partition, scope: Scope, needs: Sequence[Need]) -> SortedEvents:
    is_cut = partition.went_on or partition.has_overlap or partition.goes_on
    return partition.load() if is_cut else near_needed(partition.load(), scope, needs, 1)


def _count_alone(
    partition: Partition, scope: Scope, needs: Sequence[Need], graph: EpisodeGraph, candidates: Ints
) -> Supports:
    supports = LogCounter(_events_of(partition, scope, needs), scope, 1).count(graph, candidates, None)
    return supports - overlap_supports(partition, scope, graph, candidates) if partition.has_overlap else supports


def overlap_supports(partition: Partition, scope: Scope, graph: EpisodeGraph, candidates: Ints) -> Supports:
    """What a partition's overlap holds alone, and so the next partition counts."""
    return IndexedLog(partition.load(partition.owned), scope, 1).count(graph, candidates)


def _count_chain(question: Spilled, scope: Scope, needs: Sequence[Need], task: Task) -> Supports:
    (chain, rows), arrays = task, question.read()
    graph, candidates = EpisodeGraph.of_nodes(arrays["nodes"]), arrays["candidates"][rows]
    if len(chain) == 1:
        (partition,) = chain
        if partition.known is None:
            return _count_alone(partition, scope, needs, graph, candidates)
        known, of_nodes = partition.known.read(), np.full(len(graph), _NOT_KNOWN)
        of_nodes[known["nodes"]] = known["supports"]
        supports = of_nodes[arrays["asked"][rows]]
        if len(missing := np.flatnonzero(supports == _NOT_KNOWN)):
            supports[missing] = _count_alone(partition, scope, needs, graph, candidates[missing])
        return supports
    return _count_in_order(
        chain,
        scope,
        len(candidates),
        lambda partition: (_events_of(partition, scope, needs), 0),
        lambda prepared, _, free_from: count_rows(prepared, graph, candidates, free_from=free_from),
    )


def _count_patterns(table: PatternTable, scope: Scope, context: Context, task: Task) -> Supports:
    chain, rows = task
    table = table._replace(link_starts=table.link_starts[rows.start : rows.stop + 1])
    return _count_in_order(
        chain,
        scope,
        rows.stop - rows.start,
        context.around,
        lambda prepared, owned, free_from: PatternMatcher(prepared, table).supports(owned, free_from),
    )


def _count_in_order(
    chain: list[Partition],
    scope: Scope,
    episodes: int,
    load: Callable[[Partition], tuple[SortedEvents, int]],
    count: Callable[[IndexedLog, range, Longs], Supports],
) -> Supports:
    """`load` gives a partition's events and the first that it owns, and `count` takes the positions that it owns."""
    loaded = zip(chain, map(load, chain), strict=True)
    parts = ((log, range(first, first + partition.owned)) for partition, (log, first) in loaded)
    return count_in_order(parts, scope, episodes, count, threads=1)


def _neighbours(scope: Scope, needs: Sequence[Need], hubs: Ints, most: int, partition: Partition) -> tuple[Longs, int]:
    return IndexedLog(_events_of(partition, scope, needs), scope, 1).first_neighbours(hubs, 1, most)
