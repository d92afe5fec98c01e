"""Candidates for composite episodes: those that leave a frequent episode whichever event is deleted."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import EVENT, HIGHEST_TYPE, LEFT, OP, PARALLEL, RIGHT, SERIAL, SIZE, NodeTable
from epimine.graph.relatives import Deletions
from epimine.log.build import stable_order
from epimine.runtime.arrays import Ints, Longs
from epimine.runtime.threads import run_all
from epimine.search.levelwise.candidates import ROWS_AT_ONCE, equal_keys
from epimine.search.query import Query


class CompositeCandidates:
    """Pairs are checked for --no-repeats and for parts that share a type. Larger episodes inherit both checks."""

    def __init__(self, graph: EpisodeGraph, query: Query, pairs: Longs, threads: int) -> None:
        self._threads = threads
        self._graph, self._pairs, self._repeats = graph, pairs, query.repeats
        self._deletions = Deletions(graph)

    def after(self, level: Longs, origins: Longs) -> Iterator[Longs]:
        if self._graph.nodes[level[0], OP] == EVENT:
            yield from map(_with_origins, self._of_size_two())
            return
        self._deletions.catch_up(self._threads)

        def pruned(table: NodeTable, join: Callable[[], Ints]) -> Longs:
            candidates = join()
            op, left, right = candidates.T
            nodes = table.nodes
            candidates = candidates[
                (nodes[right, OP] != op) & ((op == SERIAL) | (nodes[left, HIGHEST_TYPE] < nodes[right, HIGHEST_TYPE]))
            ]
            return _with_origins(candidates[self._deletions.are_all_known(table, candidates)])

        joins = self._joins(level)
        while pieces := list(islice(joins, 16 * self._threads)):
            yield from run_all(partial(pruned, self._graph.table()), pieces, self._threads)

    def _of_size_two(self) -> Iterator[Ints]:
        for begin in range(0, len(self._pairs), ROWS_AT_ONCE):
            first, second = self._pairs[begin : begin + ROWS_AT_ONCE].T
            candidates = np.stack(
                [candidates_of(SERIAL, first, second), candidates_of(PARALLEL, first, second)], axis=1
            )
            yield candidates[np.stack([(first != second) | self._repeats, first < second], axis=1)]

    def _joins(self, level: Longs) -> Iterator[Callable[[], Ints]]:
        """Each composition, once, of which one chosen deletion is frequent; in pieces that are made when called."""
        nodes = self._graph.nodes
        # A left operand of several events: without its last one, the composition is in the level.
        known = nodes[level[stable_order(nodes[level, LEFT])], : RIGHT + 1]
        is_left = np.zeros(len(nodes) + 1, np.bool_)  # the last place is for NOTHING
        is_left[known[:, LEFT]] = True
        lefts = np.flatnonzero(is_left[self._deletions.without_last])
        for piece in equal_keys(self._deletions.without_last[lefts], known[:, LEFT]):
            yield partial(_with_operand, known, LEFT, lefts, piece)
        # A single type on the left: with just the highest type of the right operand, it is a frequent pair.
        known = nodes[nodes[:, SIZE] == 2, : RIGHT + 1]
        known = known[stable_order(known[:, RIGHT])]
        for piece in equal_keys(nodes[level, HIGHEST_TYPE], known[:, RIGHT]):
            yield partial(_with_operand, known, RIGHT, level, piece)


def _with_operand(known: Ints, side: int, operands: Longs, piece: Callable[[], tuple[Longs, Longs]]) -> Ints:
    owners, rows = piece()
    candidates = known.take(rows, axis=0)
    candidates[:, side] = operands[owners]
    return candidates


def _with_origins(candidates: Ints) -> Longs:
    return np.column_stack([candidates, np.zeros(len(candidates), np.int64)])
