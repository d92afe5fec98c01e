"""Candidates for flat episodes. Each extends one frequent prefix by a new step, or by a higher type in its last step.

A parallel episode counts as a single step here.
"""

from collections.abc import Iterator

import numpy as np

from epimine.counting.scope import Scope
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import EVENT, LEFT, OP, PARALLEL, RIGHT, SERIAL, SIMULTANEOUS, UNKNOWN
from epimine.graph.relatives import Deletions
from epimine.runtime.arrays import Flags, Longs
from epimine.search.levelwise.candidates import STARTS, Candidates, Constraints, equal_keys
from epimine.search.query import Query


class FlatCandidates:
    """An origin is twice the node of the prefix, plus one if the new type joined its last step."""

    def __init__(self, graph: EpisodeGraph, query: Query, pairs: Longs, scope: Scope, constraints: Constraints) -> None:
        self._graph, self._query, self._pairs, self._constraints = graph, query, pairs, constraints
        self._join_op = PARALLEL if query.kind == "parallel" else SIMULTANEOUS
        # Otherwise a type can be frequent after a prefix although it was not after a shorter one.
        self._siblings_prune = scope.is_monotone_after_first
        # Otherwise an episode can be more frequent than its last step.
        self._steps_prune = not scope.measure.rare_types_may_follow
        # Where support is monotone and every frequent episode is listed, a candidate needs all its deletions.
        self._deletions = Deletions(graph) if scope.is_monotone and not query.needed else None

    def after(self, level: Longs, origins: Longs) -> Iterator[Candidates]:
        if self._deletions is None:
            yield from self._extensions(level, origins)
            return
        self._deletions.catch_up()
        for candidates in self._extensions(level, origins):
            yield candidates.where(self._deletions.are_all_known(self._graph.table(), candidates.rows))

    def _extensions(self, level: Longs, origins: Longs) -> Iterator[Candidates]:
        nodes = self._graph.nodes
        is_serial, is_type = nodes[level, OP] == SERIAL, nodes[level, OP] == EVENT
        last_steps = np.where(is_serial, nodes[level, RIGHT], level)
        last_types = nodes[last_steps, RIGHT].astype(np.int64)
        by_siblings = self._siblings_prune & (~is_type if self._query.kind == "parallel" else is_serial)
        may_extend = ~by_siblings | self._siblings_can_complete(level, origins, last_types)
        order = np.argsort(origins, kind="stable")

        def extensions(rows: Flags, from_siblings: Flags, sibling_origins: Longs) -> Iterator[tuple[Longs, Longs]]:
            """Rows of the level, each with a type that may extend it."""
            chosen = np.flatnonzero(rows & from_siblings)
            for owners, siblings in equal_keys(sibling_origins[chosen], origins[order]):
                yield self._allowed(level, chosen[owners], last_types[order[siblings]])
            chosen = np.flatnonzero(rows & ~from_siblings)
            # If rare types may follow, such rows have one step, and any of its types is a first type.
            for owners, pairs in equal_keys(last_types[chosen], self._pairs[:, 0]):
                yield self._allowed(level, chosen[owners], self._pairs[pairs, 1])

        if self._query.kind == "serial":
            for rows, codes in extensions(
                may_extend & self._constraints.of(level)[:, STARTS], by_siblings, origins & ~1
            ):
                yield Candidates(candidates_of(SERIAL, level[rows], codes), 2 * level[rows])
        if self._query.kind == "parallel" or self._query.simultaneous:
            for rows, codes in extensions(may_extend, ~is_type, origins):
                rows, codes = rows[codes > last_types[rows]], codes[codes > last_types[rows]]
                candidates, inner = candidates_of(self._join_op, last_steps[rows], codes), is_serial[rows]
                # A frequent step is in the graph already, since it was an episode of an earlier level.
                steps = (self._graph.find if self._steps_prune else self._graph.add)(candidates[inner])
                candidates[inner] = candidates_of(SERIAL, nodes[level[rows[inner]], LEFT], steps)
                yield Candidates(candidates, 2 * level[rows] + 1).where(candidates[:, RIGHT] != UNKNOWN)

    def _siblings_can_complete(self, level: Longs, origins: Longs, last_types: Longs) -> Flags:
        """Whether each type that an episode still needs extends its prefix too."""
        _, families = np.unique(origins >> 1, return_inverse=True)
        rows, columns = np.nonzero(self._constraints.of(last_types))
        held = self._constraints.of(level)
        offered = np.zeros_like(held)
        offered[families[rows], columns] = True
        return np.all((held | offered[families])[:, STARTS + 1 :], axis=1)

    def _allowed(self, level: Longs, rows: Longs, codes: Longs) -> tuple[Longs, Longs]:
        """The extensions that --no-repeats leaves."""
        if self._query.repeats:
            return rows, codes
        nodes, is_new = self._graph.nodes, np.ones(len(rows), np.bool_)
        rest = level[rows]
        while True:
            is_serial = nodes[rest, OP] == SERIAL
            step = np.where(is_serial, nodes[rest, RIGHT], rest)
            while True:
                is_new &= nodes[step, RIGHT] != codes
                if (nodes[step, OP] == EVENT).all():
                    break
                step = nodes[step, LEFT]
            if not is_serial.any():
                return rows[is_new], codes[is_new]
            rest = np.where(is_serial, nodes[rest, LEFT], rest)
