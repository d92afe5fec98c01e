"""For every node of a graph, its relatives in that graph."""

import numpy as np

from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import NodeTable
from epimine.graph.relatives import have_all_deletions, list_deletions, list_tightenings
from epimine.runtime.arrays import Flags, Ints, Longs, grown
from epimine.runtime.memory import require_memory
from epimine.runtime.threads import run_all

_NODES_PER_CALL = 20_000


class Deletions:
    """nodes[starts[n]:starts[n + 1]] is node n without each of its events; negative if that is not in the graph."""

    def __init__(self, graph: EpisodeGraph) -> None:
        self._graph = graph
        self.starts: Longs = np.zeros(1, np.int64)
        self.nodes: Ints = np.empty(0, np.int32)
        self.without_last: Ints = np.empty(0, np.int32)  # for each node

    def catch_up(self, threads: int = 1) -> "Deletions":
        """Cover the nodes that the graph has gained. With several threads, none may be an operand of another."""
        covered, table = len(self.starts) - 1, self._graph.table()
        ends = self.starts[-1] + np.cumsum(self._graph.sizes[covered:], dtype=np.int64)
        self.starts = np.concatenate([self.starts, ends])
        if self.starts[-1] > len(self.nodes):
            require_memory(int(self.starts[-1]) * 16)
            self.nodes = grown(self.nodes, self.starts[-1] * (4 if covered else 1), self.starts[covered])

        def cover(first: int) -> None:
            stop = min(first + _NODES_PER_CALL, len(self._graph))
            list_deletions(table._replace(parts=table.parts.copy()), self.starts, self.nodes, first, stop)

        run_all(cover, range(covered, len(self._graph), _NODES_PER_CALL), threads if covered else 1)
        self.without_last = np.concatenate([self.without_last, self.nodes[ends - 1]])
        return self

    def are_all_known(self, table: NodeTable, asks: Ints) -> Flags:
        """For each row (op, left, right) of covered nodes, whether deleting any one event leaves a node."""
        known = np.empty(len(asks), np.bool_)
        have_all_deletions(table._replace(parts=table.parts.copy()), self.starts, self.nodes, asks, known)
        return known


def tightenings(graph: EpisodeGraph) -> tuple[Longs, Ints]:
    """As (starts, nodes): for each node, those that order the same events a little more."""
    table, starts, nodes = graph.table(), np.zeros(len(graph) + 1, np.int64), np.empty(len(graph), np.int32)
    done = 0
    while done < len(graph):
        stop = min(done + _NODES_PER_CALL, len(graph))
        done = list_tightenings(table, starts, nodes, done, stop)
        if done < stop:
            nodes = grown(nodes, 2 * len(nodes), starts[done])
    return starts, nodes[: starts[-1]]
