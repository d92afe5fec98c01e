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
from epimine.runtime.jit import kernel
from epimine.runtime.threads import run_short
from epimine.search.levelwise.candidates import ROWS_AT_ONCE, Candidates, key_pieces
from epimine.search.query import Query

_PIECES_PER_THREAD = 64  # their candidates are held at once


class CompositeCandidates:
    """Pairs are checked for --no-repeats and for parts that share a type. Larger episodes inherit both checks."""

    def __init__(self, graph: EpisodeGraph, query: Query, pairs: Longs, threads: int) -> None:
        self._threads = threads
        self._graph, self._pairs, self._repeats = graph, pairs, query.repeats
        self._deletions = Deletions(graph)
        self._frequent_pairs: Longs | None = None

    def after(self, level: Longs, origins: Longs) -> Iterator[Candidates]:
        if self._graph.nodes[level[0], OP] == EVENT:
            yield from map(_with_origins, self._of_size_two())
            return
        self._deletions.catch_up(self._threads)

        def pruned(table: NodeTable, join: Callable[[], Ints]) -> Candidates:
            rows = join()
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
            self._frequent_pairs = np.flatnonzero(nodes[:, SIZE] == 2)
        pairs = self._frequent_pairs
        yield from _joins(nodes, RIGHT, pairs, nodes[pairs, RIGHT], level, nodes[level, HIGHEST_TYPE])

    def _joins_to_several(self, level: Longs) -> Iterator[Callable[[], Ints]]:
        """The other compositions. Without the last event of its left operand, each is in the level."""
        nodes, without_last = self._graph.nodes, self._deletions.without_last
        known_lefts = nodes[level, LEFT]
        is_left = np.zeros(len(without_last) + 1, np.bool_)  # the last place is for NOTHING
        is_left[known_lefts] = True
        lefts = np.flatnonzero(is_left.take(without_last))
        yield from _joins(nodes, LEFT, level, known_lefts, lefts, without_last.take(lefts))


def _joins(
    nodes: Ints, side: int, known: Longs, keys: Ints, operands: Longs, wanted: Ints
) -> Iterator[Callable[[], Ints]]:
    """Each of the `operands` takes the place of the one that it wants, in the `known` nodes. `keys` has theirs."""
    known, (starts, pieces) = known.take(stable_order(keys)), key_pieces(wanted, keys)

    def join(piece: slice, most: int) -> Ints:
        rows = np.empty((most, RIGHT + 1), np.int32)
        return rows[: _replace_operands(nodes, side, known, starts, operands[piece], wanted[piece], rows)]

    return (partial(join, *piece) for piece in pieces)


@kernel
def _replace_operands(
    nodes: Ints, side: int, known: Longs, starts: Longs, operands: Longs, wanted: Ints, rows: Ints
) -> int:
    """Write the rows that are the canonical form of their episode, and return their number."""
    count = 0
    for index in range(len(operands)):
        for place in range(starts[wanted[index]], starts[wanted[index] + 1]):
            op = nodes[known[place], OP]
            left = operands[index] if side == LEFT else nodes[known[place], LEFT]
            right = operands[index] if side == RIGHT else nodes[known[place], RIGHT]
            rows[count, OP], rows[count, LEFT], rows[count, RIGHT] = op, left, right
            is_in_order = (op == SERIAL) | (nodes[left, HIGHEST_TYPE] < nodes[right, HIGHEST_TYPE])
            count += is_in_order & (nodes[right, OP] != op)
    return count


def _with_origins(rows: Ints) -> Candidates:
    return Candidates(rows, np.zeros(len(rows), np.int64))
