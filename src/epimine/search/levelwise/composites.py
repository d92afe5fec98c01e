"""Candidates for composite episodes: those that leave a frequent episode whichever event is deleted."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

import numpy as np

from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import EVENT, HIGHEST_TYPE, LEFT, OP, PARALLEL, RIGHT, SERIAL, SIZE, NodeTable
from epimine.graph.relatives import Deletions
from epimine.log.build import stable_order
from epimine.runtime.arrays import Ints, Longs
from epimine.runtime.threads import run_short
from epimine.search.levelwise.candidates import ROWS_AT_ONCE, Candidates, equal_keys
from epimine.search.query import Query

_PIECES_PER_THREAD = 48  # their candidates are held at once


class CompositeCandidates:
    """Pairs are checked for --no-repeats and for parts that share a type. Larger episodes inherit both checks."""

    def __init__(self, graph: EpisodeGraph, query: Query, pairs: Longs, threads: int) -> None:
        self._threads = threads
        self._graph, self._pairs, self._repeats = graph, pairs, query.repeats
        self._deletions = Deletions(graph)
        self._frequent_pairs: Ints | None = None  # as rows, by their right operands

    def after(self, level: Longs, origins: Longs) -> Iterator[Candidates]:
        if self._graph.nodes[level[0], OP] == EVENT:
            yield from map(_with_origins, self._of_size_two())
            return
        self._deletions.catch_up(self._threads)

        def pruned(table: NodeTable, join: Callable[[], Ints]) -> Candidates:
            rows = join()
            lefts, rights = (table.nodes.take(rows[:, side], axis=0) for side in (LEFT, RIGHT))
            is_in_order = (rows[:, OP] == SERIAL) | (lefts[:, HIGHEST_TYPE] < rights[:, HIGHEST_TYPE])
            rows = rows.compress(is_in_order & (rights[:, OP] != rows[:, OP]), axis=0)
            return _with_origins(rows.compress(self._deletions.are_all_known(table, rows), axis=0))

        # Threads work on the pieces of the first join while the second, which takes longer to set up, makes its own.
        joins = chain(self._joins_to_a_type(level), self._joins_to_several(level))
        while pieces := run_short(
            partial(pruned, self._graph.table()), islice(joins, _PIECES_PER_THREAD * self._threads), self._threads
        ):
            yield from pieces

    def _of_size_two(self) -> Iterator[Ints]:
        for begin in range(0, len(self._pairs), ROWS_AT_ONCE):
            first, second = self._pairs[begin : begin + ROWS_AT_ONCE].T
            candidates = np.stack(
                [candidates_of(SERIAL, first, second), candidates_of(PARALLEL, first, second)], axis=1
            )
            yield candidates[np.stack([(first != second) | self._repeats, first < second], axis=1)]

    def _joins_to_a_type(self, level: Longs) -> Iterator[Callable[[], Ints]]:
        """The compositions whose left operand is one type, in pieces that are made when called.

        With just the highest type of its right operand, each is a frequent pair.
        """
        nodes = self._graph.nodes
        if self._frequent_pairs is None:
            self._frequent_pairs = _sorted_rows(nodes, np.flatnonzero(nodes[:, SIZE] == 2), RIGHT)
        for piece in equal_keys(nodes[level, HIGHEST_TYPE], self._frequent_pairs[:, RIGHT]):
            yield partial(_with_operand, self._frequent_pairs, RIGHT, level, piece)

    def _joins_to_several(self, level: Longs) -> Iterator[Callable[[], Ints]]:
        """The other compositions. Without the last event of its left operand, each is in the level."""
        known, without_last = _sorted_rows(self._graph.nodes, level, LEFT), self._deletions.without_last
        is_left = np.zeros(len(without_last) + 1, np.bool_)  # the last place is for NOTHING
        is_left[known[:, LEFT]] = True
        lefts = np.flatnonzero(is_left.take(without_last))
        for piece in equal_keys(without_last.take(lefts), known[:, LEFT]):
            yield partial(_with_operand, known, LEFT, lefts, piece)


def _sorted_rows(nodes: Ints, chosen: Longs, side: int) -> Ints:
    """The rows (op, left, right) of some nodes, by one of their operands."""
    return nodes[chosen[stable_order(nodes[chosen, side])], : RIGHT + 1]


def _with_operand(known: Ints, side: int, operands: Longs, piece: Callable[[], tuple[Longs, Longs]]) -> Ints:
    owners, rows = piece()
    candidates = known.take(rows, axis=0)
    candidates[:, side] = operands[owners]
    return candidates


def _with_origins(rows: Ints) -> Candidates:
    return Candidates(rows, np.zeros(len(rows), np.int64))
