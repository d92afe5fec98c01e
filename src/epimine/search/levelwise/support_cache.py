"""Supports kept from one levelwise run to the next, so that lowering a threshold counts only what is new."""

from collections.abc import Sequence

import numpy as np
from epimine.counting.counter import Counter

from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import LEFT, OP, RIGHT
from epimine.runtime.arrays import Ints, Supports

_UNKNOWN = -1


class Remembered:
    """Each run numbers its episodes anew, so these are kept in a graph of their own."""

    def __init__(self, counter: Counter, type_names: Sequence[str]) -> None:
        self._counter, self._graph = counter, EpisodeGraph(type_names)
        self._supports: Supports = np.empty(0, np.int64)
        self._run: EpisodeGraph | None = None
        self._own = np.empty(0, np.int64)  # for each node of the run's graph, the same episode here

    def measure(self, graph: EpisodeGraph, asks: Ints, label: str) -> Supports:
        """As `Counter.measure`. The operands of a graph's new nodes must have been in it at the call before."""
        if graph is not self._run:
            self._run, self._own = graph, np.arange(len(graph.type_names))
        self._own = np.concatenate([self._own, self._add(graph.nodes[len(self._own) :])])
        if len(self._graph) + len(asks) > self._counter.candidates_per_pass:  # the bound on memory
            return self._counter.measure(graph, asks, label)
        nodes = self._add(asks)
        self._supports = np.concatenate([self._supports, np.full(len(self._graph) - len(self._supports), _UNKNOWN)])
        is_new = self._supports[nodes] == _UNKNOWN
        counted = self._counter.measure(graph, asks[is_new], label)
        self._supports = self._supports.astype(np.result_type(self._supports, counted), copy=False)
        self._supports[nodes[is_new]] = counted
        return self._supports[nodes]

    def _add(self, rows: Ints) -> Ints:
        return self._graph.add(candidates_of(rows[:, OP], self._own[rows[:, LEFT]], self._own[rows[:, RIGHT]]))
