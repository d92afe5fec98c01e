"""The answer to a query: which search runs, at which thresholds, and what is kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from epimine.counting.scope import Scope, divisor_of
from epimine.graph.graph import EpisodeGraph
from epimine.log.eventlog import EventLog
from epimine.search.depth_first.search import DepthFirstSearch
from epimine.search.narrowing import narrowed, sample_of
from epimine.search.query import Query
from epimine.search.threshold import Found
from epimine.search.top_k import Search, ThresholdGuess, hint_from, top_k

_LEAST_TO_TRUST = 5  # a support in a sample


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
    sample = sample_of(log, scope) if is_narrow and wants_leaders(query) else None
    hint = hint_of(sample, scope, query, least * len(sample) // len(log), threads) if sample else None
    if not (is_narrow and _is_plain(query)):
        # Plain serial episodes are part of the answer. They are much the quickest way to learn a support that its
        # first rows reach, and to see that it is too large.
        if is_narrow and query.kind != "parallel" and query.top and query.keep == "all" and not hint:
            supports = top_k(DepthFirstSearch(log, scope, query, threads), query, least, query.top).supports
            least = int(supports.min()) if len(supports) >= query.top else least
        elif may_run_away(query):
            refuse_runaway(log, scope, query, least, threads)
    return answer(_search_of(log, scope, query, threads), query, scope, least, hint)


def _is_plain(query: Query) -> bool:
    return query.kind == "serial" and not query.simultaneous


def _search_of(log: EventLog, scope: Scope, query: Query, threads: int) -> Search:
    if _is_plain(query) and divisor_of(log, scope) < 2**62:
        return DepthFirstSearch(log, scope, query, threads)
    from epimine.counting.log_counter import LogCounter
    from epimine.search.levelwise.search import LevelwiseSearch

    return LevelwiseSearch(LogCounter(log, scope, threads), log.type_names, query, threads)


def wants_leaders(query: Query) -> bool:
    return query.top is not None and query.keep != "maximal"


def hint_of(sample: EventLog, scope: Scope, query: Query, least: int, threads: int) -> ThresholdGuess | None:
    """`least` is the threshold for a log of the sample's size."""
    query = replace(query, keep="all")
    return hint_from(_search_of(sample, scope, query, threads), query, max(least, _LEAST_TO_TRUST))


def may_run_away(query: Query) -> bool:
    """Whether the search must list every frequent serial episode, long ones included."""
    return query.kind != "parallel" and query.max_size > 4 and not wants_leaders(query)


def refuse_runaway(log: EventLog, scope: Scope, query: Query, least: int, threads: int) -> None:
    """Raise if the plain serial episodes of a log, or of a stretch of it, are already too many."""
    if least <= divisor_of(log, scope) < 2**62:
        top_k(DepthFirstSearch(log, scope, query, threads), query, least, None)


def nothing_found(type_names: Sequence[str]) -> Found:
    return Found(EpisodeGraph(type_names), np.empty(0, np.int64), np.empty(0, np.int64))


def answer(search: Search, query: Query, scope: Scope, least: int, hint: ThresholdGuess | None = None) -> Found:
    """Run a search as often as `top` and `keep` need."""
    if query.keep == "all":
        return top_k(search, query, least, query.top, hint)
    from epimine.search.keep import most_specific

    # A closed episode is judged among those of its own support, so the top_k are enough; a maximal one, among all.
    top = query.top if query.keep == "closed" else None
    while True:
        found = top_k(search, query, least, top, hint)
        kept = most_specific(found, query, scope)
        if top is None or len(found.nodes) < top or len(kept.nodes) >= (query.top or 0):
            return kept
        top = 3 * len(found.nodes)
