"""--keep closed and --keep maximal, without comparing all pairs."""

import numpy as np

from epimine.counting.scope import Scope
from epimine.graph.containment import TRIE_FIELDS, Trie, find_contained
from epimine.graph.relatives import Deletions, tightenings
from epimine.runtime.arrays import Flags, Longs
from epimine.search.query import Query
from epimine.search.threshold import Found


def most_specific(found: Found, query: Query, scope: Scope) -> Found:
    """The episodes with no more specific one in their class: all of `found`, or those of equal support."""
    graph = found.graph
    by_support = query.keep == "closed"
    classes = np.unique(found.supports, return_inverse=True)[1] if by_support else np.zeros(len(found.nodes), np.int64)
    # Two spare places at the end stand for the negative numbers of episodes that are not in the graph.
    class_of = np.full(len(graph) + 2, -1, np.int32)
    class_of[found.nodes] = classes
    covered = np.zeros(len(class_of), np.bool_)

    deletions = Deletions(graph).catch_up()
    covered[deletions.nodes[class_of[deletions.nodes] == np.repeat(class_of[:-2], graph.sizes)]] = True
    if query.kind == "composite":
        starts, tighter = tightenings(graph)
        looser = np.repeat(np.arange(len(graph)), np.diff(starts))
        covered[looser[class_of[looser] == class_of[tighter]]] = True

    kept = ~covered[found.nodes]
    # Where support is monotone, the episodes between two of a class are of that class, so single moves reach all.
    # That holds for `head` too, unless supports must be equal: what is between may then have more.
    if scope.max_gap is not None or scope.measure == "minimal" or (scope.measure == "head" and by_support):
        kept[kept] = ~_contained(found.where(kept), classes[kept])
    return found.where(kept)


def _contained(found: Found, classes: Longs) -> Flags:
    order = np.argsort(found.sizes)
    roots, longest = int(classes.max(initial=0)) + 1, int(found.sizes.max(initial=0))
    branches = roots + int(found.sizes.sum())
    trie = Trie(
        branches=np.zeros((branches, TRIE_FIELDS), np.int32),
        slots=np.zeros(1 << branches.bit_length(), np.int32),
        used=np.array([roots]),
        items=np.empty(longest, np.int32),
        walk=np.empty((longest + 1, 4), np.int32),
    )
    episodes, classes32 = found.nodes[order].astype(np.int32), classes[order].astype(np.int32)
    contained, done = np.zeros(len(order), np.bool_), 0
    while done < len(order):
        done = find_contained(found.graph.nodes, episodes, classes32, trie, contained, done)
    contained[order] = contained.copy()
    return contained
