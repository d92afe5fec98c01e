"""Supports kept from one levelwise run to the next, so that lowering a threshold counts only what is new."""

import numpy as np

from epimine.counting.counter import Counter
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import LEFT, OP, RIGHT, UNKNOWN
from epimine.runtime.arrays import Ints, Supports

_NOT_COUNTED = -1


class SupportCache:
    """Each run numbers its episodes anew, so the cache has a graph of its own.

    That graph takes at most as many episodes as one pass may count. Once it is full, it answers for those it has.
    """

    def __init__(self, counter: Counter) -> None:
        self._counter, self._graph = counter, EpisodeGraph(counter.type_names)
        self._supports: Supports = np.empty(0, np.int64)
        self._run: EpisodeGraph | None = None
        self._own = np.empty(0, np.int64)  # for each node of the run's graph, the same episode here, or UNKNOWN

    def count(self, graph: EpisodeGraph, candidates: Ints, label: str) -> Supports:
        """As `Counter.count`. The operands of a graph's new nodes must have been in it at the call before."""
        if graph is not self._run:
            self._run, self._own = graph, np.arange(len(graph.type_names))
        self._own = np.concatenate([self._own, self._nodes_of(graph.nodes[len(self._own) :])])
        nodes = self._nodes_of(candidates)
        has_node = nodes != UNKNOWN
        self._supports = np.append(self._supports, np.full(len(self._graph) - len(self._supports), _NOT_COUNTED))
        supports = np.full(len(nodes), _NOT_COUNTED, self._supports.dtype)
        supports[has_node] = self._supports[nodes[has_node]]

        is_new = supports == _NOT_COUNTED
        counted = self._counter.count(graph, candidates[is_new], label)
        wide_enough = np.result_type(supports, counted)
        supports, self._supports = (each.astype(wide_enough, copy=False) for each in (supports, self._supports))
        supports[is_new] = counted
        self._supports[nodes[has_node]] = supports[has_node]
        return supports

    def _nodes_of(self, rows: Ints) -> Ints:
        own_rows = candidates_of(rows[:, OP], self._own[rows[:, LEFT]], self._own[rows[:, RIGHT]])
        has_room = len(self._graph) + len(rows) <= self._counter.candidates_per_pass
        return self._graph.add(own_rows) if has_room else self._graph.find(own_rows)
