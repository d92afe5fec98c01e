"""The answer to a query: which search runs, at which thresholds, and what is kept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from epimine.kernels.arrays import Supports
from epimine.log.eventlog import EventLog
from epimine.log.scope import Scope, divisor_of
from epimine.runtime.memory import OutOfMemory
from epimine.search.depth_first import DepthFirstSearch
from epimine.search.graph import EpisodeGraph
from epimine.search.narrowing import narrowed
from epimine.search.query import Query
from epimine.search.threshold import Found, Threshold


class Search(Protocol):
    type_supports: Supports

    def run(self, threshold: Threshold) -> Found:
        """Every episode that meets the query's constraints and the threshold, as it stands at the end."""


def frequent_episodes(log: EventLog, scope: Scope, query: Query, threads: int) -> Found:
    """The answer, and perhaps more episodes that tie with the last of a `top`."""
    divisor = divisor_of(log, scope)
    least = query.least_support(divisor)
    if least > divisor or not set(query.needed) <= log.type_codes.keys():
        return nothing_found(log.type_names)
    log = narrowed(log, scope, query, least, threads)
    if query.simultaneous and not (log.times[1:] == log.times[:-1]).any():
        query = replace(query, simultaneous=False)

    is_narrow = divisor < 2**62
    if is_narrow and query.kind == "serial" and not query.simultaneous:
        return answer(DepthFirstSearch(log, scope, query, threads), query, scope, least)
    if is_narrow and query.kind != "parallel" and query.top is None and query.max_size > 4:
        # Plain serial episodes are part of the answer, and much the quickest way to see that it is too large.
        DepthFirstSearch(log, scope, query, threads).run(Threshold(query, least))
    from epimine.search.counter import LogCounter
    from epimine.search.levelwise import LevelwiseSearch

    return answer(LevelwiseSearch(LogCounter(log, scope, threads), log.type_names, query), query, scope, least)


def nothing_found(type_names: Sequence[str]) -> Found:
    return Found(EpisodeGraph(type_names), np.empty(0, np.int64), np.empty(0, np.int64))


def answer(search: Search, query: Query, scope: Scope, least: int) -> Found:
    """Run a search as often as `top` and `keep` need."""
    if query.keep == "all":
        return _leaders(search, query, least, query.top)
    from epimine.search.keep import most_specific

    # A closed episode is judged among those of its own support, so the leaders are enough; a maximal one, among all.
    top = query.top if query.keep == "closed" else None
    while True:
        found = _leaders(search, query, least, top)
        kept = most_specific(found, query, scope)
        if top is None or len(found.nodes) < top or len(kept.nodes) >= (query.top or 0):
            return kept
        top = 3 * len(found.nodes)


def _leaders(search: Search, query: Query, least: int, top: int | None) -> Found:
    """Each run raises its own threshold, but from too low a start it would first wander among rare episodes.

    So the start is a guess from above, lowered until a run finds enough.
    """
    floor = least
    if top is not None and len(present := np.sort(search.type_supports[search.type_supports > 0])):
        floor = max(least, int(present[-min(top, len(present) // 2 + 1)]))
    answers, drop = 0, 2
    while True:
        threshold = Threshold(query, floor, top)
        try:
            found = search.run(threshold)
        except (OutOfMemory, MemoryError) as error:
            threshold.give_up(str(error) if isinstance(error, OutOfMemory) else "Memory ran out.")
        if top is None or len(found.nodes) >= top or floor == least:
            return found
        drop = drop * 2 if len(found.nodes) == answers else 2
        floor, answers = max(least, floor // drop), len(found.nodes)
