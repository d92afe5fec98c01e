"""Kernels for a trie of the sequences that have occurred. Node 0 is the empty sequence."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.runtime.arrays import Ints, Longs, signed, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import inline, kernel
from epimine.streams.contents import Entries
from epimine.streams.items import ENDS, STARTS, Segment
from epimine.streams.wide import ADD, SUBTRACT, Wide, add_one, copy_one

TYPE_BITS = 32
TYPE_MASK = 2**TYPE_BITS - 1
# What `Sweep.cursors` holds.
ITEM, ACTIVE, HEAD, TAIL, LOADED = range(5)

_STEPS_PER_CALL = 2**22
_CACHED_NODES = 2**15
_PREFETCH_DISTANCE = 16
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class SequenceTrie(NamedTuple):
    keys: Longs  # parent << TYPE_BITS | last type
    sizes: NDArray[np.int16]
    slots: Ints  # in `Sweep.active`, or 0
    counts: Wide
    buckets: Ints  # a hash table of nodes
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
    earlier: Entries  # the prefixes with which the segment's groups begin
    cursors: Longs


@inline
def _first_bucket(trie: SequenceTrie, key: int) -> int:
    mixed = (unsigned(key) ^ unsigned(key) >> unsigned(29)) * _HASH_MULTIPLIER
    return signed((mixed >> unsigned(32)) * unsigned(len(trie.buckets)) >> unsigned(32))


@inline
def _child(trie: SequenceTrie, parent: int, last: int, create: bool) -> int:
    key = parent << TYPE_BITS | last
    bucket = _first_bucket(trie, key)
    while trie.buckets[unsigned(bucket)]:
        node = signed(trie.buckets[unsigned(bucket)])
        if trie.keys[unsigned(node)] == key:
            return node
        bucket = bucket + 1 if bucket + 1 < len(trie.buckets) else 0
    if not create:
        return -1
    node = trie.used[0]
    trie.used[0] += 1
    trie.buckets[bucket], trie.keys[node], trie.sizes[node] = node, key, trie.sizes[parent] + 1
    return node


@kernel
def index_nodes(trie: SequenceTrie, begin: int, end: int) -> None:
    for node in range(begin, end):
        prefetch(trie.buckets, _first_bucket(trie, trie.keys[min(node + _PREFETCH_DISTANCE, end - 1)]))
        bucket = _first_bucket(trie, trie.keys[node])
        while trie.buckets[bucket]:
            bucket = bucket + 1 if bucket + 1 < len(trie.buckets) else 0
        trie.buckets[bucket] = node


@kernel
def descend(trie: SequenceTrie, nodes: Longs, types: Ints, begin: int, create: bool) -> int:
    """Replace each node by its child of that type, or by -1. Returns where it stopped for want of room."""
    for index in range(begin, len(nodes)):
        if create and trie.used[0] == len(trie.keys):
            return index
        if nodes[index] >= 0:
            nodes[index] = _child(trie, nodes[index], signed(types[index]), create)
    return len(nodes)


@inline
def _prefetch_children(trie: SequenceTrie, sweep: Sweep, last: int) -> None:
    """Most of a look-up is waiting for memory, and these waits overlap."""
    for slot in range(sweep.cursors[ACTIVE]):
        prefetch(trie.buckets, _first_bucket(trie, sweep.active[slot] << TYPE_BITS | last))
    for slot in range(sweep.cursors[ACTIVE]):
        bucket = _first_bucket(trie, sweep.active[slot] << TYPE_BITS | last)
        prefetch(trie.keys, trie.buckets[bucket])
        prefetch(trie.counts, trie.buckets[bucket])
        prefetch(trie.keys, trie.buckets[min(bucket + 1, len(trie.buckets) - 1)])


@inline
def _change_weight(trie: SequenceTrie, sweep: Sweep, entries: Entries, entry: int, sign: int) -> None:
    node = entries.places[entry]
    slot = signed(trie.slots[node])
    if not slot:
        slot = sweep.cursors[ACTIVE]
        sweep.cursors[ACTIVE] += 1
        trie.slots[node], sweep.active[slot] = slot, node
        copy_one(sweep.weights, slot, entries.weights, entry)
    elif not add_one(sweep.weights, slot, entries.weights, entry, sign):
        sweep.cursors[ACTIVE] -= 1
        moved = sweep.active[sweep.cursors[ACTIVE]]
        trie.slots[moved], sweep.active[slot] = slot, moved
        copy_one(sweep.weights, slot, sweep.weights, sweep.cursors[ACTIVE])
        trie.slots[node] = 0


@inline
def _enqueue(sweep: Sweep, owner: int, node: int, slot: int) -> None:
    tail = sweep.cursors[TAIL]
    sweep.queue.owners[tail], sweep.queue.places[tail] = owner, node
    copy_one(sweep.queue.weights, tail, sweep.weights, slot)
    sweep.cursors[TAIL] += 1


@kernel
def advance(trie: SequenceTrie, tracked: Tracked, sweep: Sweep, segment: Segment, max_size: int, sign: int) -> None:
    """Extend the active prefixes by one item after another. Stops after a while, or before an item that may not fit."""
    cursors, queue, earlier = sweep.cursors, sweep.queue, sweep.earlier
    gapped, fixed, steps = len(segment.reach) > 0, len(tracked.starts) > 0, 0
    creates = not fixed and sign == ADD  # whatever is subtracted has its node
    while cursors[ITEM] < len(segment.types) and steps < _STEPS_PER_CALL:
        item = cursors[ITEM]
        last, group, role = signed(segment.types[item]), signed(segment.groups[item]), segment.roles[item]
        while gapped and cursors[HEAD] < cursors[TAIL] and queue.owners[cursors[HEAD]] < segment.reach[item]:
            _change_weight(trie, sweep, queue, cursors[HEAD], SUBTRACT)
            cursors[HEAD] += 1
        while cursors[LOADED] < len(earlier.owners) and earlier.owners[cursors[LOADED]] == group:
            _change_weight(trie, sweep, earlier, cursors[LOADED], ADD)
            cursors[LOADED] += 1

        begin, end = (tracked.starts[last], tracked.starts[last + 1]) if fixed else (0, cursors[ACTIVE])
        most = cursors[ACTIVE] + end - begin
        if most > len(sweep.active) or cursors[TAIL] + most > len(queue.owners):
            return
        if creates and trie.used[0] + cursors[ACTIVE] > len(trie.keys):
            return
        steps += (1 + end - begin) * len(trie.counts)

        if not fixed and trie.used[0] > _CACHED_NODES:
            _prefetch_children(trie, sweep, last)

        # The new occurrences wait in the queue, so that the item extends none of its own.
        first = cursors[TAIL]
        for index in range(begin, end):
            if fixed:
                node = tracked.nodes[index]
                parent = trie.keys[node] >> TYPE_BITS
                slot = signed(trie.slots[parent])
            else:
                node, parent, slot = -1, sweep.active[index], index
            extends = trie.sizes[parent] + 1 < max_size
            if (slot == 0 and (parent != 0 or not role & STARTS)) or not (extends or role & ENDS):
                continue
            if not fixed:
                node = _child(trie, parent, last, creates)
                if node < 0:
                    continue
            if role & ENDS:
                add_one(trie.counts, node, sweep.weights, slot, sign)
            if extends:
                _enqueue(sweep, item, node, slot)
        for entry in range(first, cursors[TAIL]):
            _change_weight(trie, sweep, queue, entry, ADD)

        cursors[ITEM] += 1
        if not gapped:
            cursors[TAIL] = first
            if item + 1 == len(segment.types) or segment.groups[item + 1] != group:
                for slot in range(1, cursors[ACTIVE]):
                    _enqueue(sweep, group, sweep.active[slot], slot)
                    trie.slots[sweep.active[slot]] = 0
                cursors[ACTIVE] = 1
