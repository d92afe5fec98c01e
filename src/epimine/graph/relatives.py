"""An episode's nearest relatives: those with one event less, and those with the least order added."""

import numpy as np

from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import (
    EVENT,
    LEFT,
    NOTHING,
    OP,
    PARALLEL,
    RIGHT,
    SERIAL,
    UNKNOWN,
    NodeTable,
    combine,
    split_last,
)
from epimine.runtime.arrays import Flags, Ints, Longs, grown, signed, unshared_zeros
from epimine.runtime.jit import helper, inline, kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.threads import run_all

_FEWEST_NODES, _NODES_PER_CALL, _CALLS_PER_THREAD = 1000, 20_000, 16


class Deletions:
    """nodes[starts[n]:starts[n + 1]] is node n without each of its events; negative if that is not in the graph."""

    def __init__(self, graph: EpisodeGraph) -> None:
        self._graph = graph
        self.starts: Longs = np.zeros(1, np.int64)
        self.nodes: Ints = np.empty(0, np.int32)
        self.without_last: Ints = np.empty(0, np.int32)  # for each node

    def catch_up(self, threads: int = 1) -> "Deletions":
        """Cover the nodes that the graph has gained. With several threads, none may be an operand of another."""
        covered, table = len(self.starts) - 1, self._graph.table()
        ends = self.starts[-1] + np.cumsum(self._graph.sizes[covered:], dtype=np.int64)
        self.starts = np.concatenate([self.starts, ends])
        if self.starts[-1] > len(self.nodes):
            require_memory(int(self.starts[-1]) * 16)
            # A graph that has grown once will grow again.
            self.nodes = grown(self.nodes, self.starts[-1] * (4 if covered else 1), self.starts[covered])

        step = min(max(len(ends) // (_CALLS_PER_THREAD * threads), _FEWEST_NODES), _NODES_PER_CALL)

        def cover(first: int) -> None:
            stop = min(first + step, len(self._graph))
            _list_deletions(_for_this_thread(table), self.starts, self.nodes, first, stop)

        run_all(cover, range(covered, len(self._graph), step), threads if covered else 1)
        self.without_last = np.concatenate([self.without_last, self.nodes[ends - 1]])
        return self

    def are_all_known(self, table: NodeTable, candidates: Ints) -> Flags:
        """For each row (op, left, right) of covered nodes, whether deleting any one event leaves a node."""
        known = np.empty(len(candidates), np.bool_)
        _have_all_deletions(_for_this_thread(table), self.starts, self.nodes, candidates, known)
        return known


def _for_this_thread(table: NodeTable) -> NodeTable:
    return table._replace(parts=unshared_zeros(len(table.parts), np.int32))


def tightenings(graph: EpisodeGraph) -> tuple[Longs, Ints]:
    """As (starts, nodes): for each node, those that order the same events a little more."""
    table, starts, nodes = graph.table(), np.zeros(len(graph) + 1, np.int64), np.empty(len(graph), np.int32)
    done = 0
    while done < len(graph):
        stop = min(done + _NODES_PER_CALL, len(graph))
        done = _list_tightenings(table, starts, nodes, done, stop)
        if done < stop:
            nodes = grown(nodes, 2 * len(nodes), starts[done])
    return starts, nodes[: starts[-1]]


@inline
def _delete(table: NodeTable, starts: Longs, deletions: Ints, op: int, left: int, right: int, event: int) -> int:
    """The composition of two nodes without its event number `event`."""
    in_left = starts[left + 1] - starts[left]
    if event < in_left:
        return combine(table, op, deletions[starts[left] + event], right)
    return combine(table, op, left, deletions[starts[right] + event - in_left])


@kernel
def _list_deletions(table: NodeTable, starts: Longs, deletions: Ints, first: int, stop: int) -> None:
    """For the nodes `first` to `stop`, fill deletions[starts[node]:starts[node + 1]]: the node without each event."""
    nodes = table.nodes
    for node in range(first, stop):
        op, left, right = nodes[node, OP], nodes[node, LEFT], nodes[node, RIGHT]
        for event in range(starts[node + 1] - starts[node]):
            deletions[starts[node] + event] = (
                NOTHING if op == EVENT else _delete(table, starts, deletions, op, left, right, event)
            )


@kernel
def _have_all_deletions(table: NodeTable, starts: Longs, deletions: Ints, candidates: Ints, have: Flags) -> None:
    """For each row (op, left, right), whether deleting any one event leaves a node of the table."""
    for row in range(len(candidates)):
        op, left, right = candidates[row, OP], candidates[row, LEFT], candidates[row, RIGHT]
        event = starts[left + 1] - starts[left] + starts[right + 1] - starts[right]
        while event and _delete(table, starts, deletions, op, left, right, event - 1) != UNKNOWN:
            event -= 1
        have[row] = event == 0


@inline
def _note(found: Ints, count: int, node: int) -> int:
    if count < len(found):
        found[count] = node
    return count + (node >= 0)


@helper
def _interleave(table: NodeTable, one: int, other: int, rest: int, found: Ints, count: int) -> int:
    """Note `{{a, b} -> {c, d}, rest}` for each way to cut `one` into a -> c and `other` into b -> d."""
    a, c = one, signed(NOTHING)
    while True:
        b, d = other, signed(NOTHING)
        while True:
            first, second = combine(table, PARALLEL, a, b), combine(table, PARALLEL, c, d)
            if first != NOTHING and second != NOTHING:
                count = _note(found, count, combine(table, PARALLEL, rest, combine(table, SERIAL, first, second)))
            if b == NOTHING:
                break
            b, step = split_last(table.nodes, SERIAL, b)
            d = combine(table, SERIAL, step, d)
        if a == NOTHING:
            return count
        a, step = split_last(table.nodes, SERIAL, a)
        c = combine(table, SERIAL, step, c)


@kernel
def _list_tightenings(table: NodeTable, starts: Longs, found: Ints, first: int, stop: int) -> int:
    """For the nodes `first` to `stop`, list the nodes that order their events a little more. Returns how far it got.

    Every stricter order is reached by repeating one move: two parts of a `{}`, `a -> c` and `b -> d`, any piece
    of which may be empty, become `{a, b} -> {c, d}` (Gischer's interchange law for series-parallel orders).
    """
    nodes = table.nodes
    for node in range(first, stop):
        op, left, right = nodes[node, OP], signed(nodes[node, LEFT]), signed(nodes[node, RIGHT])
        count = starts[node]
        if op != EVENT:
            for tighter in found[starts[left] : starts[left + 1]]:
                count = _note(found, count, combine(table, op, tighter, right))
            for tighter in found[starts[right] : starts[right + 1]]:
                count = _note(found, count, combine(table, op, left, tighter))
        passed = signed(NOTHING)
        while op == PARALLEL and left != NOTHING:
            left, part = split_last(nodes, PARALLEL, left)
            count = _interleave(table, part, right, combine(table, PARALLEL, left, passed), found, count)
            passed = combine(table, PARALLEL, passed, part)
        if count > len(found):
            return node
        starts[node + 1] = count
    return stop
