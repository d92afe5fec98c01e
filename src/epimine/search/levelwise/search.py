"""Episodes of any kind, level by level: the frequent ones of one size give the candidates of the next.

Each level takes one pass over the log, so this search also serves logs in partitions.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_
from typing import Protocol

import numpy as np
from epimine.counting.counter import Counter

from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import EVENT
from epimine.runtime.arrays import Flags, Ints, Longs, Supports
from epimine.search.levelwise.candidates import Constraints, likely_pairs
from epimine.search.levelwise.composites import CompositeCandidates
from epimine.search.levelwise.flat import FlatCandidates
from epimine.search.levelwise.support_cache import SupportCache
from epimine.search.query import Query
from epimine.search.threshold import Found, Threshold


class Candidates(Protocol):
    def after(self, level: Longs, origins: Longs) -> Iterator[Longs]:
        """Rows (op, left, right, origin) for the episodes one larger than the frequent nodes `level`.

        The origins of those that prove frequent come back with the next level, in the same order.
        """


class LevelwiseSearch:
    def __init__(self, counter: Counter, type_names: Sequence[str], query: Query, threads: int = 1) -> None:
        self._threads = threads
        self._counter, self._type_names, self._query = counter, type_names, query
        self._remembered = SupportCache(counter, type_names)
        codes = np.arange(len(type_names))
        self.type_supports = counter.measure(EpisodeGraph(type_names), candidates_of(EVENT, codes, codes), "Level 1")
        self.type_supports[[code for code, name in enumerate(type_names) if name in query.exclude]] = 0
        # No answer is more frequent than a type that it must have, though the episodes that lack it may go on for long.
        is_bounded = counter.scope.measure not in ("head", "minimal")
        self._bounds = self.type_supports[[type_names.index(name) for name in query.needed if is_bounded]]

    def first_limits(self, top: int) -> tuple[int, int]:
        """Low, since every run costs passes over the log, and each level raises the threshold for the next."""
        present = np.sort(self.type_supports[self.type_supports > 0])
        return int(present[-min(top, len(present) // 2 + 1)]) if len(present) else 0, self._query.max_size

    def run(self, threshold: Threshold) -> Found:
        query, graph = self._query, EpisodeGraph(self._type_names)
        traits, counter = Constraints(graph, query), self._remembered if threshold.top else self._counter
        level = origins = np.flatnonzero(self.type_supports >= threshold.floor)
        supports = self.type_supports[level]
        answers = [self._admit(Found(graph, level, supports), traits, threshold)]
        candidates: Candidates | None = None
        for size in range(2, query.max_size + 1):
            alive = supports >= threshold.least(size)
            if not alive.any() or (self._bounds < threshold.least(size)).any():
                break
            if candidates is None:
                pairs = likely_pairs(self._counter, self.type_supports, threshold.least(size))
                candidates = (
                    CompositeCandidates(graph, query, pairs, self._threads)
                    if query.kind == "composite"
                    else FlatCandidates(graph, query, pairs, self._counter.scope, traits)
                )
            parts = [(level[:0], supports[:0], origins[:0])]
            for rows in _passes(candidates.after(level[alive], origins[alive]), self._counter.candidates_per_pass):
                asks: Ints = rows[:, :3].astype(np.int32)
                counted = counter.measure(graph, asks, f"Level {size}")
                frequent: Flags = counted >= threshold.least(size)
                found = Found(graph, graph.add(asks[frequent]).astype(np.int64), counted[frequent])
                answers.append(self._admit(found, traits, threshold))
                parts.append((found.nodes, found.supports, rows[frequent, 3]))
            level, supports, origins = map(np.concatenate, zip(*parts, strict=True))
        all_supports: Supports = np.concatenate([part.supports for part in answers])
        found = Found(graph, np.concatenate([part.nodes for part in answers]), all_supports)
        return found.where(threshold.passed_by(found.supports, found.sizes))

    def _admit(self, found: Found, traits: Constraints, threshold: Threshold) -> Found:
        sizes = found.sizes
        is_answer = reduce(and_, traits.of(found.nodes).T, sizes >= self._query.min_size)
        threshold.admit(found.supports, sizes, is_answer)
        return found.where(is_answer)


def _passes(pieces: Iterator[Longs], rows: int) -> Iterator[Longs]:
    """The pieces, joined into as few arrays as bounded memory allows."""
    held: list[Longs] = []
    for piece in pieces:
        held += [piece] if len(piece) else []
        if sum(map(len, held)) >= rows:
            yield np.concatenate(held)
            held = []
    if held:
        yield np.concatenate(held)
