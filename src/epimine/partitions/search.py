"""Mining each partition with the search for logs in memory, at its share of the threshold.

An episode that misses its share in every partition cannot be frequent, so the union of their answers holds the whole
answer. One more pass then counts each episode where its support is not yet
known. If a share is so small that a partition's answer explodes, the search goes level by level instead.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from epimine.counting.scope import Scope
from epimine.errors import EpimineError
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import RIGHT
from epimine.partitions.counting import PartitionedCounter, overlap_supports
from epimine.partitions.cutting import Partition
from epimine.partitions.spill import Spilled
from epimine.runtime.arrays import Ints, Longs, Supports
from epimine.runtime.memory import OutOfMemory
from epimine.runtime.messages import silenced
from epimine.search.backend import MemoryBackend
from epimine.search.levelwise.search import LevelwiseSearch
from epimine.search.query import Query
from epimine.search.strategy import frequent_episodes
from epimine.search.threshold import Found, Threshold

# Counting a given episode costs many times what finding it does. So partitions are mined a little below their shares,
# which leaves few supports unknown, and shows that most episodes near the threshold cannot reach it.
_OF_SHARE = Fraction(7, 8)
_FEWEST_EVENTS = 4  # a share that fewer events can reach would let in nearly everything
_ROWS_PER_CANDIDATE = 2  # a row of an answer takes less memory than a candidate that is counted
_ROWS_PER_TOP, _HARMLESS_ROWS = 10, 20_000


class _Mined(NamedTuple):
    """A partition's answer."""

    graph_nodes: Ints
    nodes: Longs
    supports: Longs  # exact, unless the partition must be counted in a chain of several; then they are upper bounds


class PartitionedSearch:
    """For plain serial and parallel episodes, with supports that fit 62 bits."""

    def __init__(self, counter: PartitionedCounter, query: Query, before_levels: Callable[[], object]) -> None:
        self._counter, self._query, self._has_exploded = counter, query, False
        self._before_levels = before_levels

    @cached_property
    def _levelwise(self) -> LevelwiseSearch:
        return LevelwiseSearch(self._counter, self._query, 1)

    @property
    def type_supports(self) -> Supports:
        return self._levelwise.type_supports

    def first_limits(self, top: int) -> tuple[int, int]:
        return self._levelwise.first_limits(top)

    def run(self, threshold: Threshold) -> Found:
        counter = self._counter
        is_large = threshold.floor >= _FEWEST_EVENTS * counter.scope.most_per_event * len(counter.partitions)
        if is_large and not self._has_exploded:
            most, found = _ROWS_PER_CANDIDATE * counter.candidates_per_pass, None
            if threshold.top:
                most = min(most, _ROWS_PER_TOP * threshold.top + _HARMLESS_ROWS)
            with suppress(OutOfMemory):  # levels may yet fit, since they hold only what is frequent
                found = self._by_shares(threshold.floor, most)
            if found is not None:
                threshold.admit(found.supports, found.sizes, np.ones(len(found.nodes), np.bool_))
                return found.where(threshold.passed_by(found.supports, found.sizes))
            self._has_exploded = True
        self._before_levels()
        return self._levelwise.run(threshold)

    def _by_shares(self, least: int, most: int) -> Found | None:
        """Every episode that meets the query and has a support of `least`. None if more than `most` might."""
        counter, graph = self._counter, EpisodeGraph(self._counter.type_names)
        query = replace(self._query, min_frequency=Fraction(0), top=None, keep="all", max_results=most)
        misses = self._highest_misses(least)
        tasks = list(zip(counter.partitions, misses, strict=True))
        # For each node, how far its supports exceed the most that they could be had it not been found.
        excess, partitions = np.zeros(len(graph), np.int64), []
        answers = counter.workers.map(
            partial(_mine, counter.type_names, counter.scope, query), tasks, "Mining partitions"
        )
        for (partition, miss), mined in zip(tasks, answers, strict=True):
            if mined is None:
                return None
            nodes = graph.add_graph(mined.graph_nodes)[mined.nodes]
            if len(graph) > len(counter.type_names) + most + most // 2:
                return None
            excess = np.pad(excess, (0, len(graph) - len(excess)))
            excess[nodes] += mined.supports - miss
            partitions.append(
                replace(partition, known=Spilled.write(counter.folder, nodes=nodes, supports=mined.supports))
            )
        possible = np.flatnonzero(excess >= least - sum(misses))
        supports = replace(counter, partitions=partitions).completed_supports(graph, possible)
        return Found(graph, possible, supports).where(supports >= least)

    def _highest_misses(self, least: int) -> list[int]:
        """For each partition, the highest support that its search leaves out. They sum to less than `least`."""
        by_groups = self._counter.scope.measure.once_per_group
        sizes = [partition.groups if by_groups else partition.owned for partition in self._counter.partitions]
        per_unit = least * _OF_SHARE / sum(sizes)
        return [int(per_unit * size) for size in sizes]


def _mine(type_names: Sequence[str], scope: Scope, query: Query, task: tuple[Partition, int]) -> _Mined | None:
    """None if the answer is too large."""
    partition, miss = task
    log = replace(partition.load(), type_names=type_names)
    try:
        with silenced():
            found = frequent_episodes(MemoryBackend(log, 1), scope, replace(query, min_support=miss + 1)).found()
    except EpimineError:
        return None
    supports = found.supports
    if partition.has_overlap and scope.measure.adds_across_cuts:
        supports = supports - overlap_supports(
            partition, scope, found.graph, found.graph.nodes[found.nodes, : RIGHT + 1]
        )
    return _Mined(found.graph.nodes, found.nodes, supports)
