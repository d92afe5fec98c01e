"""Which nodes of a graph meet --starts-with, --ends-with and each --include."""

import numpy as np

from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import LEFT, OP, RIGHT, SERIAL
from epimine.runtime.arrays import Flags, Longs
from epimine.search.query import Query

STARTS, ENDS = range(2)


class Traits:
    """A column for each constraint: STARTS, ENDS, then the included types. One that is not set holds everywhere."""

    def __init__(self, graph: EpisodeGraph, query: Query) -> None:
        self._graph = graph
        names = (query.starts_with, query.ends_with, *query.include)
        self._is_constrained = bool(query.needed)
        self._held = np.zeros((len(graph), len(names)), np.bool_)
        for column, name in enumerate(names):
            self._held[slice(None) if name is None else graph.type_names.index(name), column] = True

    def of(self, nodes: Longs) -> Flags:
        if not self._is_constrained:
            return np.ones((len(nodes), self._held.shape[1]), np.bool_)
        while len(new := self._graph.nodes[len(self._held) :]):
            waits = new[:, LEFT : RIGHT + 1].max(axis=1) >= len(self._held)
            new = new[: waits.argmax()] if waits.any() else new
            lefts, rights, is_serial = self._held[new[:, LEFT]], self._held[new[:, RIGHT]], new[:, OP] == SERIAL
            rights[is_serial, STARTS] = lefts[is_serial, ENDS] = False
            self._held = np.concatenate([self._held, lefts | rights])
        return self._held[nodes]
