"""Episodes of any kind, level by level: the frequent ones of one size give the candidates of the next.

Each level takes one pass over the log, so this search also serves logs in partitions.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from operator import and_

import numpy as np

from epimine.counting.counter import Counter
from epimine.counting.measures import MINIMAL
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import EVENT, HIGHEST_TYPE, LEFT
from epimine.runtime.arrays import Flags, Ints, Supports
from epimine.runtime.messages import Progress, progress_of_steps
from epimine.search.levelwise.candidates import CandidateGenerator, Candidates, Constraints, likely_pairs
from epimine.search.levelwise.composites import CompositeCandidates
from epimine.search.levelwise.flat import FlatCandidates
from epimine.search.levelwise.support_cache import SupportCache
from epimine.search.query import Query
from epimine.search.threshold import Found, Threshold

_HARMLESS_CANDIDATES = 100_000
_WORK_PER_EVENT, _WORK_PER_EVENT_AND_ROW = 10_000, 10


class LevelwiseSearch:
    def __init__(self, counter: Counter, query: Query, threads: int) -> None:
        self._counter, self._query, self._threads = counter, query, threads
        type_names = counter.type_names
        self._cache = SupportCache(counter)
        self._candidates = self._work = 0  # over all runs
        self.type_supports = _type_supports(counter)
        self.type_supports[[code for code, name in enumerate(type_names) if name in query.exclude]] = 0
        # No answer is more frequent than a type that it must have, though the episodes that lack it may go on for long.
        bounding = query.needed if counter.scope.measure.monotone else ()
        self._bounds = self.type_supports[[type_names.index(name) for name in bounding]]

    def first_limits(self, top: int) -> tuple[int, int]:
        """Low, since every run costs passes over the log, and each level raises the threshold for the next."""
        present = np.sort(self.type_supports[self.type_supports > 0])
        return int(present[-min(top, len(present) // 2 + 1)]) if len(present) else 0, self._query.max_size

    def run(self, threshold: Threshold) -> Found:
        with progress_of_steps("Mining") as shown:
            return self._run(threshold, shown)

    def _run(self, threshold: Threshold, shown: Progress) -> Found:
        query, graph = self._query, EpisodeGraph(self._counter.type_names)
        constraints, counter = Constraints(graph, query), self._cache if threshold.top else self._counter
        level = origins = np.flatnonzero(self.type_supports >= threshold.floor)
        supports = self.type_supports[level]
        answers = [self._admit(Found(graph, level, supports), 1, constraints, threshold)]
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
            label = f"size {size}, after {threshold.visited:,} episodes"
            pieces = generator.after(level[alive], origins[alive])
            for candidates in _passes(pieces, self._counter.candidates_per_pass, partial(shown.advance, 0, label)):
                if threshold.top:
                    self._limit_work(graph, candidates.rows, threshold, threshold.top)
                counted = counter.count(graph, candidates.rows, label)
                is_frequent: Flags = counted >= threshold.least(size)
                frequent = candidates.where(is_frequent)
                found = Found(graph, graph.add(frequent.rows).astype(np.int64), counted.compress(is_frequent))
                answers.append(self._admit(found, size, constraints, threshold))
                parts.append((found.nodes, found.supports, frequent.origins))
            level, supports, origins = map(np.concatenate, zip(*parts, strict=True))
        all_supports: Supports = np.concatenate([part.supports for part in answers])
        found = Found(graph, np.concatenate([part.nodes for part in answers]), all_supports)
        return found.where(threshold.passed_by(found.supports, found.sizes)) if threshold.top else found

    @cached_property
    def _type_events(self) -> Supports:
        return _type_supports(self._counter.under(MINIMAL))

    def _limit_work(self, graph: EpisodeGraph, candidates: Ints, threshold: Threshold, top: int) -> None:
        self._candidates += len(candidates)
        if self._candidates < _HARMLESS_CANDIDATES:
            return
        # No list is longer than that of any of its types.
        events = self._type_events
        self._work += int(events[graph.nodes[candidates[:, LEFT:], HIGHEST_TYPE]].min(axis=1).sum())
        threshold.limit_work(self._work, (_WORK_PER_EVENT + _WORK_PER_EVENT_AND_ROW * top) * int(events.sum()))

    def _admit(self, found: Found, size: int, constraints: Constraints, threshold: Threshold) -> Found:
        sizes = np.full(len(found.nodes), size, np.int32)
        is_answer = reduce(and_, constraints.of(found.nodes).T, sizes >= self._query.min_size)
        threshold.admit(found.supports, sizes, is_answer)
        return found if is_answer.all() else found.where(is_answer)


def _type_supports(counter: Counter) -> Supports:
    codes = np.arange(len(counter.type_names))
    return counter.count(EpisodeGraph(counter.type_names), candidates_of(EVENT, codes, codes), "Counting types")


def _passes(pieces: Iterator[Candidates], rows: int, after_piece: Callable[[], None]) -> Iterator[Candidates]:
    """The pieces, joined into as few arrays as bounded memory allows."""
    held: list[Candidates] = []
    held_rows = 0
    for piece in pieces:
        after_piece()
        held.append(piece)
        held_rows += len(piece.rows)
        if held_rows >= rows:
            yield Candidates._make(map(np.concatenate, zip(*held, strict=True)))
            held, held_rows = [], 0
    if held_rows:
        yield Candidates._make(map(np.concatenate, zip(*held, strict=True)))
