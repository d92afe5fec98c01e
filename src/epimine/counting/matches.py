"""The minimal occurrences of an episode, each with the events of one match."""

import numpy as np

from epimine.counting.evaluator import Evaluator
from epimine.counting.log_counter import LogCounter
from epimine.episodes import Episode
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import EVENT, LEFT, OP, RIGHT, SERIAL
from epimine.runtime.arrays import Longs


def minimal_matches(counter: LogCounter, episode: Episode) -> Longs:
    """A row for each minimal occurrence, in the log's order: the position of each event that the episode names."""
    graph, (root,) = EpisodeGraph.of(counter.log.type_names, [episode])
    line, nodes, evaluator = counter.line, graph.nodes, Evaluator(counter, graph)
    starts, ends = evaluator.occurrences(root)
    starts, firsts = np.unique(starts, return_index=True)  # under --max-gap a start may have several ends
    matches = np.empty((len(starts), episode.size), np.int64)
    # Each task matches a node so that it ends as late as it can, by the given ends. The last event is placed first.
    tasks = [(root, ends[firsts], episode.size)] if len(starts) else []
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
    starts, ends = evaluator.occurrences(node)
    chosen = np.searchsorted(ends, limits, side="right") - 1
    return starts[chosen], ends[chosen]
