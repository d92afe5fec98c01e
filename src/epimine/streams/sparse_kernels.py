"""Kernels for a trie of the sequences that have occurred. Node 0 is the empty sequence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.kernels.arrays import Ints, Longs, signed, unsigned
from epimine.kernels.prefetch import prefetch
from epimine.runtime.jit import inline, kernel
from epimine.streams.items import ENDS, STARTS, Run
from epimine.streams.rows import Entries
from epimine.streams.wide import ADD, SUBTRACT, Wide, add_one, copy_one

TYPE_BITS = 32
TYPE_MASK = 2**TYPE_BITS - 1
# What `Sweep.marks` holds.
ITEM, ACTIVE, HEAD, TAIL, LOADED = range(5)

_STEPS_PER_CALL = 2**22
_CACHED_NODES = 2**15
_AHEAD = 16
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class Trie(NamedTuple):
    keys: Longs  # parent << TYPE_BITS | last type
    sizes: NDArray[np.int16]
    seats: Ints  # in `Sweep.active`, or 0
    counts: Wide
    slots: Ints  # a hash table of nodes
    used: Longs  # one number: of nodes


class Tracked(NamedTuple):
    """The nodes of a trie that may not grow, by their last type. Both are empty for one that may."""

    starts: Longs
    nodes: Longs


class Sweep(NamedTuple):
    """All that a sweep needs to go on where it stopped."""

    active: Longs  # the nodes that the next item may extend; the first is the root
    weights: Wide  # and in how many ways
    queue: Entries  # under a gap limit what each item added to those; else the finished groups' prefixes
    earlier: Entries  # the prefixes with which the run's groups begin
    marks: Longs


@inline
def _first_slot(trie: Trie, key: int) -> int:
    mixed = (unsigned(key) ^ unsigned(key) >> unsigned(29)) * _SPREAD
    return signed((mixed >> unsigned(32)) * unsigned(len(trie.slots)) >> unsigned(32))


@inline
def _child(trie: Trie, parent: int, last: int, create: bool) -> int:
    key = parent << TYPE_BITS | last
    slot = _first_slot(trie, key)
    while trie.slots[unsigned(slot)]:
        node = signed(trie.slots[unsigned(slot)])
        if trie.keys[unsigned(node)] == key:
            return node
        slot = slot + 1 if slot + 1 < len(trie.slots) else 0
    if not create:
        return -1
    node = trie.used[0]
    trie.used[0] += 1
    trie.slots[slot], trie.keys[node], trie.sizes[node] = node, key, trie.sizes[parent] + 1
    return node


@kernel
def index_nodes(trie: Trie, begin: int, end: int) -> None:
    for node in range(begin, end):
        prefetch(trie.slots, _first_slot(trie, trie.keys[min(node + _AHEAD, end - 1)]))
        slot = _first_slot(trie, trie.keys[node])
        while trie.slots[slot]:
            slot = slot + 1 if slot + 1 < len(trie.slots) else 0
        trie.slots[slot] = node


@kernel
def descend(trie: Trie, nodes: Longs, types: Ints, begin: int, create: bool) -> int:
    """Replace each node by its child of that type, or by -1. Returns where it stopped for want of room."""
    for index in range(begin, len(nodes)):
        if create and trie.used[0] == len(trie.keys):
            return index
        if nodes[index] >= 0:
            nodes[index] = _child(trie, nodes[index], signed(types[index]), create)
    return len(nodes)


@inline
def _prefetch_children(trie: Trie, sweep: Sweep, last: int) -> None:
    """Most of a look-up is waiting for memory, and these waits overlap."""
    for seat in range(sweep.marks[ACTIVE]):
        prefetch(trie.slots, _first_slot(trie, sweep.active[seat] << TYPE_BITS | last))
    for seat in range(sweep.marks[ACTIVE]):
        slot = _first_slot(trie, sweep.active[seat] << TYPE_BITS | last)
        prefetch(trie.keys, trie.slots[slot])
        prefetch(trie.counts, trie.slots[slot])
        prefetch(trie.keys, trie.slots[min(slot + 1, len(trie.slots) - 1)])


@inline
def _change_weight(trie: Trie, sweep: Sweep, entries: Entries, entry: int, sign: int) -> None:
    node = entries.places[entry]
    seat = signed(trie.seats[node])
    if not seat:
        seat = sweep.marks[ACTIVE]
        sweep.marks[ACTIVE] += 1
        trie.seats[node], sweep.active[seat] = seat, node
        copy_one(sweep.weights, seat, entries.weights, entry)
    elif not add_one(sweep.weights, seat, entries.weights, entry, sign):
        sweep.marks[ACTIVE] -= 1
        moved = sweep.active[sweep.marks[ACTIVE]]
        trie.seats[moved], sweep.active[seat] = seat, moved
        copy_one(sweep.weights, seat, sweep.weights, sweep.marks[ACTIVE])
        trie.seats[node] = 0


@inline
def _enqueue(sweep: Sweep, owner: int, node: int, seat: int) -> None:
    tail = sweep.marks[TAIL]
    sweep.queue.owners[tail], sweep.queue.places[tail] = owner, node
    copy_one(sweep.queue.weights, tail, sweep.weights, seat)
    sweep.marks[TAIL] += 1


@kernel
def advance(trie: Trie, tracked: Tracked, sweep: Sweep, run: Run, max_size: int, sign: int) -> None:
    """Extend the active prefixes by one item after another. Stops after a while, or before an item that may not fit."""
    marks, queue, earlier = sweep.marks, sweep.queue, sweep.earlier
    gapped, fixed, steps = len(run.reach) > 0, len(tracked.starts) > 0, 0
    creates = not fixed and sign == ADD  # whatever is subtracted has its node
    while marks[ITEM] < len(run.types) and steps < _STEPS_PER_CALL:
        item = marks[ITEM]
        last, group, role = signed(run.types[item]), signed(run.groups[item]), run.roles[item]
        while gapped and marks[HEAD] < marks[TAIL] and queue.owners[marks[HEAD]] < run.reach[item]:
            _change_weight(trie, sweep, queue, marks[HEAD], SUBTRACT)
            marks[HEAD] += 1
        while marks[LOADED] < len(earlier.owners) and earlier.owners[marks[LOADED]] == group:
            _change_weight(trie, sweep, earlier, marks[LOADED], ADD)
            marks[LOADED] += 1

        begin, end = (tracked.starts[last], tracked.starts[last + 1]) if fixed else (0, marks[ACTIVE])
        most = marks[ACTIVE] + end - begin
        if most > len(sweep.active) or marks[TAIL] + most > len(queue.owners):
            return
        if creates and trie.used[0] + marks[ACTIVE] > len(trie.keys):
            return
        steps += (1 + end - begin) * len(trie.counts)

        if not fixed and trie.used[0] > _CACHED_NODES:
            _prefetch_children(trie, sweep, last)

        # The new occurrences wait in the queue, so that the item extends none of its own.
        first = marks[TAIL]
        for index in range(begin, end):
            if fixed:
                node = tracked.nodes[index]
                parent = trie.keys[node] >> TYPE_BITS
                seat = signed(trie.seats[parent])
            else:
                node, parent, seat = -1, sweep.active[index], index
            extends = trie.sizes[parent] + 1 < max_size
            if (seat == 0 and (parent != 0 or not role & STARTS)) or not (extends or role & ENDS):
                continue
            if not fixed:
                node = _child(trie, parent, last, creates)
                if node < 0:
                    continue
            if role & ENDS:
                add_one(trie.counts, node, sweep.weights, seat, sign)
            if extends:
                _enqueue(sweep, item, node, seat)
        for entry in range(first, marks[TAIL]):
            _change_weight(trie, sweep, queue, entry, ADD)

        marks[ITEM] += 1
        if not gapped:
            marks[TAIL] = first
            if item + 1 == len(run.types) or run.groups[item + 1] != group:
                for seat in range(1, marks[ACTIVE]):
                    _enqueue(sweep, group, sweep.active[seat], seat)
                    trie.seats[sweep.active[seat]] = 0
                marks[ACTIVE] = 1
