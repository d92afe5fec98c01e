"""An episode's nearest relatives: those with one event less, and those with the least order added."""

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
from epimine.runtime.arrays import Flags, Ints, Longs, signed
from epimine.runtime.jit import helper, inline, kernel


@inline
def _delete(table: NodeTable, starts: Longs, deletions: Ints, op: int, left: int, right: int, event: int) -> int:
    """The composition of two nodes without its event number `event`."""
    in_left = starts[left + 1] - starts[left]
    if event < in_left:
        return combine(table, op, deletions[starts[left] + event], right)
    return combine(table, op, left, deletions[starts[right] + event - in_left])


@kernel
def list_deletions(table: NodeTable, starts: Longs, deletions: Ints, first: int, stop: int) -> None:
    """For the nodes `first` to `stop`, fill deletions[starts[node]:starts[node + 1]]: the node without each event."""
    nodes = table.nodes
    for node in range(first, stop):
        op, left, right = nodes[node, OP], nodes[node, LEFT], nodes[node, RIGHT]
        for event in range(starts[node + 1] - starts[node]):
            deletions[starts[node] + event] = (
                NOTHING if op == EVENT else _delete(table, starts, deletions, op, left, right, event)
            )


@kernel
def have_all_deletions(table: NodeTable, starts: Longs, deletions: Ints, asks: Ints, have: Flags) -> None:
    """For each row (op, left, right), whether deleting any one event leaves a node of the table."""
    for row in range(len(asks)):
        op, left, right = asks[row, OP], asks[row, LEFT], asks[row, RIGHT]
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
def list_tightenings(table: NodeTable, starts: Longs, found: Ints, first: int, stop: int) -> int:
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
