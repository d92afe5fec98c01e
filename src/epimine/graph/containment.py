"""Finding which flat serial episodes lie within others, however many events apart they are.

Episodes go into a trie, smallest first, and each walks only the paths that it contains.
"""

from typing import NamedTuple

import numpy as np

from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import NOTHING, SERIAL, SIMULTANEOUS, SIZE, slot_of, split_last
from epimine.runtime.arrays import Flags, Ints, Longs, signed
from epimine.runtime.jit import helper, inline, kernel

# The columns of a trie's branches. _EPISODE is one more than the number of the episode that ends there, or 0.
# _NEAREST_END is the fewest items from there to any episode's end, and _VISITOR the last episode to walk through it.
_PARENT, _ITEM, _EPISODE, _NEAREST_END, _VISITOR = _BRANCH_COLUMNS = range(5)
# The columns of a walk: its branch, the next item to try, whether later steps may be tried, and whether that item is
# still in the branch's own step.
_BRANCH, _NEXT_ITEM, _MAY_SKIP, _IN_STEP = _WALK_COLUMNS = range(4)
_WORK_PER_CALL = 10_000_000


class _Trie(NamedTuple):
    """Branch c, for each class c, is a root. An item is twice a type, plus one if it joins the step before."""

    branches: Ints
    slots: Ints  # a hash table of the branches
    used: Longs  # one number: how many branches there are
    items: Ints  # scratch: the episode in hand
    walk: Ints  # scratch: a row for each depth


def are_contained(graph: EpisodeGraph, nodes: Longs, classes: Longs) -> Flags:
    """For each of the nodes, whether a larger one of the same class contains it. Classes are numbered from 0."""
    sizes = graph.sizes[nodes]
    order = np.argsort(sizes)
    roots, longest = int(classes.max(initial=0)) + 1, int(sizes.max(initial=0))
    branches = roots + int(sizes.sum())
    trie = _Trie(
        branches=np.zeros((branches, len(_BRANCH_COLUMNS)), np.int32),
        slots=np.zeros(1 << branches.bit_length(), np.int32),
        used=np.array([roots]),
        items=np.empty(longest, np.int32),
        walk=np.empty((longest + 1, len(_WALK_COLUMNS)), np.int32),
    )
    episodes, their_classes = nodes[order].astype(np.int32), classes[order].astype(np.int32)
    contained, done = np.zeros(len(order), np.bool_), 0
    while done < len(order):
        done = _find_contained(graph.nodes, episodes, their_classes, trie, contained, done)
    contained[order] = contained.copy()
    return contained


@inline
def _slot(trie: _Trie, parent: int, item: int) -> int:
    slot = slot_of(parent, item, len(trie.slots))
    branch = trie.slots[slot]
    while branch and not (trie.branches[branch, _PARENT] == parent and trie.branches[branch, _ITEM] == item):
        slot = slot + 1 & len(trie.slots) - 1
        branch = trie.slots[slot]
    return slot


@helper
def _write_items(nodes: Ints, node: int, items: Ints) -> None:
    unfilled = len(items)
    while node != NOTHING:
        node, step = split_last(nodes, SERIAL, node)
        while step != NOTHING:
            step, code = split_last(nodes, SIMULTANEOUS, step)
            unfilled -= 1
            items[unfilled] = 2 * code + (step != NOTHING)


@helper
def _mark_contained(trie: _Trie, root: int, items: Ints, visitor: int, contained: Flags) -> int:
    walk, branches = trie.walk, trie.branches
    walk[0, _BRANCH], walk[0, _NEXT_ITEM], walk[0, _MAY_SKIP], walk[0, _IN_STEP] = root, 0, 1, 0
    depth = work = 0
    while depth >= 0:
        branch, place = walk[depth, _BRANCH], walk[depth, _NEXT_ITEM]
        has_room = len(items) - place >= max(branches[branch, _NEAREST_END], 1)
        in_step = has_room and walk[depth, _IN_STEP] and items[place] & 1
        if not (in_step or (has_room and walk[depth, _MAY_SKIP])):
            depth -= 1
            continue
        walk[depth, _NEXT_ITEM], walk[depth, _IN_STEP] = place + 1, in_step
        child = trie.slots[_slot(trie, branch, (items[place] & ~1) + in_step)]
        work += 1
        if child:
            if branches[child, _EPISODE]:
                contained[branches[child, _EPISODE] - 1] = True
            depth += 1
            # The first visit ends in the earliest step, so it alone need try the later ones.
            walk[depth, _BRANCH], walk[depth, _NEXT_ITEM] = child, place + 1
            walk[depth, _MAY_SKIP], walk[depth, _IN_STEP] = branches[child, _VISITOR] != visitor, 1
            branches[child, _VISITOR] = visitor
    return work


@helper
def _insert(trie: _Trie, branch: int, items: Ints, episode: int) -> None:
    branches = trie.branches
    for place in range(len(items)):
        slot = _slot(trie, branch, items[place])
        if trie.slots[slot] == 0:
            child = trie.slots[slot] = trie.used[0]
            trie.used[0] += 1
            # The first to pass is the smallest.
            branches[child, _PARENT], branches[child, _ITEM] = branch, items[place]
            branches[child, _NEAREST_END] = len(items) - place - 1
        branch = trie.slots[slot]
    branches[branch, _EPISODE] = episode + 1


@kernel
def _find_contained(nodes: Ints, episodes: Ints, classes: Ints, trie: _Trie, contained: Flags, done: int) -> int:
    """Mark the `episodes`, sorted by size, that a larger one of their class contains. Returns how far it got."""
    work = 0
    while done < len(episodes) and work < _WORK_PER_CALL:
        items, root = trie.items[: nodes[episodes[done], SIZE]], signed(classes[done])
        _write_items(nodes, signed(episodes[done]), items)
        work += _mark_contained(trie, root, items, done + 1, contained)
        _insert(trie, root, items, done)
        done += 1
    return done
