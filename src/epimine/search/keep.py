"""--keep closed and --keep maximal, without comparing all pairs."""

import numpy as np

from epimine.counting.scope import Scope
from epimine.graph.containment import are_contained
from epimine.graph.relatives import Deletions, tightenings
from epimine.search.query import Query
from epimine.search.threshold import Found


def most_specific(found: Found, query: Query, scope: Scope, is_pruned: bool) -> Found:
    """The episodes with no more specific one in their class: all of `found`, or those of equal support.

    If `found` is pruned, it lacks some episodes that would not be kept.
    """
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
    # That holds also where only deleting a first step can lower it, unless supports must be equal: what is between
    # may then have more.
    if is_pruned or not (scope.is_monotone if by_support else scope.is_monotone_after_first):
        kept[kept] = ~are_contained(graph, found.nodes[kept], classes[kept])
    return found.where(kept)
