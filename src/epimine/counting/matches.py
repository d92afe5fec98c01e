"""The events of one match for each occurrence of an episode."""

import numpy as np

from epimine.counting.evaluator import Evaluator
from epimine.counting.occurrences import unpack
from epimine.counting.timeline import Timeline
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import EVENT, LEFT, OP, RIGHT, SERIAL
from epimine.runtime.arrays import Longs


def latest_matches(line: Timeline, evaluator: Evaluator, graph: EpisodeGraph, root: int, ends: Longs) -> Longs:
    """A row for each end of an occurrence of the node `root`: the position of each of its events, as late as can be."""
    nodes, size = graph.nodes, graph.sizes[root]
    matches = np.empty((len(ends), size), np.int64)
    # Each task matches a node so that it ends as late as it can, by the given ends. The last event is placed first.
    tasks = [(root, ends, size)] if len(ends) else []
    while tasks:
        node, limits, columns_end = tasks.pop()
        op, left, right = nodes[node, OP], nodes[node, LEFT], nodes[node, RIGHT]
        left_limits = right_limits = _latest(evaluator, node, limits)[1]
        if op == EVENT:
            events = line.by_type[line.type_starts[node] : line.type_starts[node + 1]]
            matches[:, columns_end - 1] = events[np.searchsorted(events, right_limits) - 1]
            continue
        if op == SERIAL:
            left_limits = _latest(evaluator, right, right_limits)[0]
            if len(line.opens):
                left_limits = np.searchsorted(line.opens, left_limits, side="right") - 1
        tasks += [(left, left_limits, columns_end - graph.sizes[right]), (right, right_limits, columns_end)]
    return matches


def _latest(evaluator: Evaluator, node: int, limits: Longs) -> tuple[Longs, Longs]:
    """The start and end of the node's last listed occurrence that ends by each limit."""
    starts, ends = unpack(evaluator.list_of(node))
    chosen = np.searchsorted(ends, limits, side="right") - 1
    return starts[chosen], ends[chosen]
