"""Finding which flat serial episodes lie within others, however many events apart they are.

Episodes go into a trie, smallest first, and each walks only the paths that it contains.
"""

from typing import NamedTuple

from epimine.graph.nodes import NOTHING, SERIAL, SIMULTANEOUS, SIZE, slot_of, split_last
from epimine.runtime.arrays import Flags, Ints, Longs, signed
from epimine.runtime.jit import helper, inline, kernel

PARENT, ITEM, ENDS, NEAREST_END, VISITOR = range(5)
TRIE_FIELDS = 5
_WORK_PER_CALL = 10_000_000


class Trie(NamedTuple):
    """Branch c, for each class c, is a root. An item is twice a type, plus one if it joins the step before."""

    branches: Ints  # ENDS is one more than the number of the episode that ends there, or 0
    slots: Ints
    used: Longs
    items: Ints  # scratch: the episode in hand
    walk: Ints  # scratch: rows (branch, next item to try, whether later steps may be tried, whether still in its step)


@inline
def _slot(trie: Trie, parent: int, item: int) -> int:
    slot = slot_of(parent, item, len(trie.slots))
    branch = trie.slots[slot]
    while branch and not (trie.branches[branch, PARENT] == parent and trie.branches[branch, ITEM] == item):
        slot = slot + 1 & len(trie.slots) - 1
        branch = trie.slots[slot]
    return slot


@helper
def _spell(nodes: Ints, node: int, items: Ints) -> None:
    unfilled = len(items)
    while node != NOTHING:
        node, step = split_last(nodes, SERIAL, node)
        while step != NOTHING:
            step, code = split_last(nodes, SIMULTANEOUS, step)
            unfilled -= 1
            items[unfilled] = 2 * code + (step != NOTHING)


@helper
def _mark_contained(trie: Trie, root: int, items: Ints, visitor: int, contained: Flags) -> int:
    walk, branches = trie.walk, trie.branches
    walk[0, 0], walk[0, 1], walk[0, 2], walk[0, 3] = root, 0, 1, 0
    depth = work = 0
    while depth >= 0:
        branch, place = walk[depth, 0], walk[depth, 1]
        has_room = len(items) - place >= max(branches[branch, NEAREST_END], 1)
        in_step = has_room and walk[depth, 3] and items[place] & 1
        if not (in_step or (has_room and walk[depth, 2])):
            depth -= 1
            continue
        walk[depth, 1], walk[depth, 3] = place + 1, in_step
        child = trie.slots[_slot(trie, branch, (items[place] & ~1) + in_step)]
        work += 1
        if child:
            if branches[child, ENDS]:
                contained[branches[child, ENDS] - 1] = True
            depth += 1
            # The first visit ends in the earliest step, so it alone need try the later ones.
            walk[depth, 0], walk[depth, 1] = child, place + 1
            walk[depth, 2], walk[depth, 3] = branches[child, VISITOR] != visitor, 1
            branches[child, VISITOR] = visitor
    return work


@helper
def _insert(trie: Trie, branch: int, items: Ints, episode: int) -> None:
    branches = trie.branches
    for place in range(len(items)):
        slot = _slot(trie, branch, items[place])
        if trie.slots[slot] == 0:
            child = trie.slots[slot] = trie.used[0]
            trie.used[0] += 1
            # The first to pass is the smallest.
            branches[child, PARENT], branches[child, ITEM] = branch, items[place]
            branches[child, NEAREST_END] = len(items) - place - 1
        branch = trie.slots[slot]
    branches[branch, ENDS] = episode + 1


@kernel
def find_contained(nodes: Ints, episodes: Ints, classes: Ints, trie: Trie, contained: Flags, done: int) -> int:
    """Mark the `episodes`, sorted by size, that a larger one of their class contains. Returns how far it got."""
    work = 0
    while done < len(episodes) and work < _WORK_PER_CALL:
        items, root = trie.items[: nodes[episodes[done], SIZE]], signed(classes[done])
        _spell(nodes, signed(episodes[done]), items)
        work += _mark_contained(trie, root, items, done + 1, contained)
        _insert(trie, root, items, done)
        done += 1
    return done
