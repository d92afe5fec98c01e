"""Episodes of any kind, level by level: the frequent ones of one size give the candidates of the next.

Each level takes one pass over the log, so this search also serves logs in partitions.
"""

from collections.abc import Iterator
from functools import reduce
from operator import and_

import numpy as np

from epimine.counting.counter import Counter
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import EVENT
from epimine.runtime.arrays import Flags, Ints, Longs, Supports
from epimine.search.levelwise.candidates import ORIGIN, CandidateGenerator, Constraints, likely_pairs
from epimine.search.levelwise.composites import CompositeCandidates
from epimine.search.levelwise.flat import FlatCandidates
from epimine.search.levelwise.support_cache import SupportCache
from epimine.search.query import Query
from epimine.search.threshold import Found, Threshold


class LevelwiseSearch:
    def __init__(self, counter: Counter, query: Query, threads: int) -> None:
        self._counter, self._query, self._threads = counter, query, threads
        type_names = counter.type_names
        self._cache = SupportCache(counter)
        codes = np.arange(len(type_names))
        self.type_supports = counter.count(EpisodeGraph(type_names), candidates_of(EVENT, codes, codes), "Level 1")
        self.type_supports[[code for code, name in enumerate(type_names) if name in query.exclude]] = 0
        # No answer is more frequent than a type that it must have, though the episodes that lack it may go on for long.
        bounding = query.needed if counter.scope.measure.monotone else ()
        self._bounds = self.type_supports[[type_names.index(name) for name in bounding]]

    def first_limits(self, top: int) -> tuple[int, int]:
        """Low, since every run costs passes over the log, and each level raises the threshold for the next."""
        present = np.sort(self.type_supports[self.type_supports > 0])
        return int(present[-min(top, len(present) // 2 + 1)]) if len(present) else 0, self._query.max_size

    def run(self, threshold: Threshold) -> Found:
        query, graph = self._query, EpisodeGraph(self._counter.type_names)
        constraints, counter = Constraints(graph, query), self._cache if threshold.top else self._counter
        level = origins = np.flatnonzero(self.type_supports >= threshold.floor)
        supports = self.type_supports[level]
        answers = [self._admit(Found(graph, level, supports), constraints, threshold)]
        generator: CandidateGenerator | None = None
        for size in range(2, query.max_size + 1):
            alive = supports >= threshold.least(size)
            if not alive.any() or (self._bounds < threshold.least(size)).any():
                break
            if generator is None:
                pairs = likely_pairs(self._counter, self.type_supports, threshold.least(size))
                generator = (
                    CompositeCandidates(graph, query, pairs, self._threads)
                    if query.kind == "composite"
                    else FlatCandidates(graph, query, pairs, self._counter.scope, constraints)
                )
            parts = [(level[:0], supports[:0], origins[:0])]
            for rows in _passes(generator.after(level[alive], origins[alive]), self._counter.candidates_per_pass):
                candidates: Ints = rows[:, :ORIGIN].astype(np.int32)
                counted = counter.count(graph, candidates, f"Level {size}")
                frequent: Flags = counted >= threshold.least(size)
                found = Found(graph, graph.add(candidates[frequent]).astype(np.int64), counted[frequent])
                answers.append(self._admit(found, constraints, threshold))
                parts.append((found.nodes, found.supports, rows[frequent, ORIGIN]))
            level, supports, origins = map(np.concatenate, zip(*parts, strict=True))
        all_supports: Supports = np.concatenate([part.supports for part in answers])
        found = Found(graph, np.concatenate([part.nodes for part in answers]), all_supports)
        return found.where(threshold.passed_by(found.supports, found.sizes))

    def _admit(self, found: Found, constraints: Constraints, threshold: Threshold) -> Found:
        sizes = found.sizes
        is_answer = reduce(and_, constraints.of(found.nodes).T, sizes >= self._query.min_size)
        threshold.admit(found.supports, sizes, is_answer)
        return found.where(is_answer)


def _passes(pieces: Iterator[Longs], rows: int) -> Iterator[Longs]:
    """The pieces, joined into as few arrays as bounded memory allows."""
    held: list[Longs] = []
    for piece in pieces:
        if len(piece):
            held.append(piece)
        if sum(map(len, held)) >= rows:
            yield np.concatenate(held)
            held = []
    if held:
        yield np.concatenate(held)
