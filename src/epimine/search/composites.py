"""Candidates for composite episodes: those that leave a frequent episode whichever event is deleted."""

from collections.abc import Iterator

import numpy as np

from epimine.kernels.arrays import Ints, Longs
from epimine.kernels.nodes import EVENT, LEFT, OP, PARALLEL, RIGHT, SERIAL, SIZE, TOP
from epimine.kernels.relatives import have_all_deletions
from epimine.search.graph import EpisodeGraph, asks_of
from epimine.search.pairs import matches
from epimine.search.query import Query
from epimine.search.relatives import Deletions


class CompositeCandidates:
    """Pairs are checked for --no-repeats and for parts that share a type. Larger episodes inherit both checks."""

    def __init__(self, graph: EpisodeGraph, query: Query, pairs: Longs) -> None:
        self._graph, self._pairs, self._repeats = graph, pairs, query.repeats
        self._deletions = Deletions(graph)

    def after(self, level: Longs, origins: Longs) -> Iterator[Longs]:
        if self._graph.nodes[level[0], OP] == EVENT:
            yield from map(_with_origins, self._of_size_two())
            return
        self._deletions.catch_up()
        starts, deletions = self._deletions.starts, self._deletions.nodes
        for asks in self._joins(level):
            nodes = self._graph.nodes
            op, left, right = asks.T
            is_canonical = (nodes[right, OP] != op) & ((op == SERIAL) | (nodes[left, TOP] < nodes[right, TOP]))
            asks = asks[is_canonical]
            passes = np.empty(len(asks), np.bool_)
            have_all_deletions(self._graph.table(), starts, deletions, asks, passes)
            yield _with_origins(asks[passes])

    def _of_size_two(self) -> Iterator[Ints]:
        first, second = self._pairs.T
        asks = np.stack([asks_of(SERIAL, first, second), asks_of(PARALLEL, first, second)], axis=1)
        yield asks[np.stack([(first != second) | self._repeats, first < second], axis=1)]

    def _joins(self, level: Longs) -> Iterator[Ints]:
        """Each composition, once, of which one chosen deletion is frequent."""
        nodes = self._graph.nodes
        # A left operand of several events: without its last one, the composition is in the level.
        known = nodes[level[np.argsort(nodes[level, LEFT], kind="stable")]]
        lefts = np.flatnonzero(nodes[:, SIZE] > 1)
        for owners, rows in matches(self._deletions.without_last(lefts), known[:, LEFT]):
            yield asks_of(known[rows, OP], lefts[owners], known[rows, RIGHT])
        # A single type on the left: with just the highest type of the right operand, it is a frequent pair.
        known = nodes[nodes[:, SIZE] == 2]
        known = known[np.argsort(known[:, RIGHT], kind="stable")]
        for owners, rows in matches(nodes[level, TOP], known[:, RIGHT]):
            yield asks_of(known[rows, OP], known[rows, LEFT], level[owners])


def _with_origins(asks: Ints) -> Longs:
    return np.column_stack([asks, np.zeros(len(asks), np.int64)])
