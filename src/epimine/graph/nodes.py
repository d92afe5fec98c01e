"""Episodes as numbered nodes, each the composition of two earlier ones.

A node is a row (op, left, right, size, highest type). Node t is type t. The right operand is the last part: the last
step of a serial episode, or the part with the highest type otherwise. So each episode has one form, and a hash table
finds it. A *candidate* is a row (op, left, right): an episode that is made of two nodes and need not be one itself.
"""

from typing import NamedTuple

from epimine.runtime.arrays import Flags, Ints, Longs, signed
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import inline, kernel

OP, LEFT, RIGHT, SIZE, HIGHEST_TYPE = range(5)
EVENT, SERIAL, PARALLEL, SIMULTANEOUS = range(4)

NOTHING = -1  # the episode with no events
UNKNOWN = -2  # an episode that the table lacks
_AHEAD = 12  # how many candidates ahead the hash table is prefetched


class NodeTable(NamedTuple):
    nodes: Ints
    slots: Ints  # open addressing; 0 is free, since node 0 is a type. The length is a power of two.
    used: Longs  # one number: how many rows of `nodes` are filled
    parts: Ints  # scratch, as long as the largest episode
    may_add: bool  # then `nodes` must have room


@inline
def slot_of(first: int, second: int, slots: int) -> int:
    return (first * 0x2545F4914F6CDD1D + second) * 0x5851F42D4C957F2D >> 31 & slots - 1


@inline
def _find_slot(table: NodeTable, op: int, left: int, right: int) -> int:
    slot = slot_of(left, right * 4 + op, len(table.slots))
    node = table.slots[slot]
    while node and not (
        table.nodes[node, LEFT] == left and table.nodes[node, RIGHT] == right and table.nodes[node, OP] == op
    ):
        slot = slot + 1 & len(table.slots) - 1
        node = table.slots[slot]
    return slot


@inline
def _node_of(table: NodeTable, op: int, left: int, right: int) -> int:
    slot = _find_slot(table, op, left, right)
    if table.slots[slot] == 0 and table.may_add:
        nodes, node = table.nodes, table.used[0]
        nodes[node, OP], nodes[node, LEFT], nodes[node, RIGHT] = op, left, right
        nodes[node, SIZE] = nodes[left, SIZE] + nodes[right, SIZE]
        nodes[node, HIGHEST_TYPE] = max(nodes[left, HIGHEST_TYPE], nodes[right, HIGHEST_TYPE])
        table.slots[slot] = node
        table.used[0] += 1
    return table.slots[slot] if table.slots[slot] else UNKNOWN


@inline
def _combine(table: NodeTable, op: int, first: int, second: int) -> int:
    if min(first, second) == UNKNOWN:
        return UNKNOWN
    if min(first, second) == NOTHING:
        return max(first, second)
    peeled = 0
    while second != NOTHING:
        if op != SERIAL and table.nodes[first, HIGHEST_TYPE] > table.nodes[second, HIGHEST_TYPE]:
            first, second = second, first
        second, table.parts[peeled] = split_last(table.nodes, op, second)
        peeled += 1
    while peeled and first != UNKNOWN:
        peeled -= 1
        first = _node_of(table, op, first, signed(table.parts[peeled]))
    return first


@inline
def combine(table: NodeTable, op: int, first: int, second: int) -> int:
    """The node of any two episodes' composition. Unless it is serial, they must share no type."""
    return _combine(table, signed(op), signed(first), signed(second))


@inline
def split_last(nodes: Ints, op: int, node: int) -> tuple[int, int]:
    """A node, seen as a composition by `op`, without its last part; and that part."""
    if nodes[node, OP] == op:
        return signed(nodes[node, LEFT]), signed(nodes[node, RIGHT])
    return signed(NOTHING), signed(node)


@kernel
def want_operands(nodes: Ints, wanted: Flags) -> None:
    """Mark the nodes that the marked ones are made from."""
    for node in range(len(wanted) - 1, -1, -1):
        if wanted[node]:
            wanted[nodes[node, LEFT]] = wanted[nodes[node, RIGHT]] = True


@kernel
def index_nodes(table: NodeTable) -> None:
    for node in range(table.used[0]):
        if table.nodes[node, OP] != EVENT:
            slot = _find_slot(table, table.nodes[node, OP], table.nodes[node, LEFT], table.nodes[node, RIGHT])
            table.slots[slot] = node


@kernel
def combine_all(table: NodeTable, candidates: Ints, combined: Ints, done: int) -> int:
    """Combine each row (op, first, second) from `done` on, and return how far there was room."""
    while done < len(candidates) and (has_room(table) or not table.may_add):
        later = candidates[min(done + _AHEAD, len(candidates) - 1)]
        prefetch(table.slots, slot_of(later[LEFT], later[RIGHT] * 4 + later[OP], len(table.slots)))
        combined[done] = combine(table, candidates[done, OP], candidates[done, LEFT], candidates[done, RIGHT])
        done += 1
    return done


@inline
def has_room(table: NodeTable) -> bool:
    """Whether the table can take what two calls of `combine` add."""
    return table.used[0] + len(table.parts) <= len(table.nodes)
