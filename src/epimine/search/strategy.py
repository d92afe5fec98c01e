"""The answer to a query, on any backend: which search runs, at which thresholds, and what is kept."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from epimine.counting.scope import Scope, divisor_of
from epimine.errors import EpimineError
from epimine.graph.graph import EpisodeGraph
from epimine.log.events import SortedEvents
from epimine.search.backend import Backend, MemoryBackend
from epimine.search.bursts import has_fixed_order
from epimine.search.narrowing import narrowed, needs_of, sample_of
from epimine.search.options import DEFAULT_MAX_RESULTS
from epimine.search.query import Query
from epimine.search.serial.listing import Listing
from epimine.search.serial.search import SerialSearch
from epimine.search.threshold import Answer, Found
from epimine.search.top_k import Search, ThresholdGuess, guess_from, top_k

_LEAST_TO_TRUST = 5  # a support in a sample
_LONGEST_HARMLESS = 4  # episodes of up to this size are not worth a test for being too many


class _Preview(NamedTuple):
    """What quick searches tell before the real one."""

    least: int  # a support that every row of the answer reaches
    guess: ThresholdGuess | None = None


def frequent_episodes(backend: Backend, scope: Scope, query: Query) -> Answer:
    """The answer, and perhaps more episodes that tie with the last of a `top`."""
    divisor, threads = backend.divisor(scope), backend.threads
    least = query.least_support(divisor)
    if least > divisor or not all(name in backend.type_names for name in query.needed):
        return _nothing_found(backend.type_names)
    if (log := backend.whole_log(scope)) is not None:
        backend = MemoryBackend(log, threads)
    if query.kind == "parallel" and (sets := _search_baskets(backend, scope, query, least)):
        if query.keep != "all":
            _check_rows_kept(len(sets.supports), query)
        return sets
    if log is not None:
        log = narrowed(log, scope, query, least, threads)
        backend = MemoryBackend(log, threads)
        if query.simultaneous and not (log.times[1:] == log.times[:-1]).any():
            query = replace(query, simultaneous=False)
        if query.kind == "composite" and query.keep != "all" and has_fixed_order(log, scope.window):
            query = replace(query, kind="serial")
    try_a_part = partial(backend.on_a_part, scope, partial(_preview, scope, query, least, threads, log is not None))
    preview = try_a_part() if query.uses_top_k else _Preview(least)
    search = _search_of(backend, scope, query, least, try_a_part if _may_run_away(query) else lambda: None)
    return answer(search, query, scope, preview.least, preview.guess)


def _search_baskets(backend: Backend, scope: Scope, query: Query, least: int) -> Answer | None:
    """None where the parallel search does not apply, or does not fit in memory."""
    from epimine.search.parallel import preparing, search  # their kernels would slow the start of the others

    def search_all(log: SortedEvents) -> Answer | None:
        if not (prepared := preparing.prepare(log, scope, query, least, backend.threads)):
            return None
        top = query.top if query.uses_top_k else None
        baskets = search.ParallelSearch(log.type_names, prepared, query, backend.threads)
        return top_k(baskets, query, prepared.least, top)

    peak_bytes = partial(preparing.peak_bytes, types=len(backend.type_names), threads=backend.threads)
    return backend.on_all_events(scope, search_all, peak_bytes)


def _search_of(
    backend: Backend, scope: Scope, query: Query, least: int, before_levels: Callable[[], object] = lambda: None
) -> Search:
    """`before_levels` may refuse an answer that a levelwise search would take many passes to find too large."""
    if isinstance(backend, MemoryBackend) and _is_plain(query) and _suits_depth_first(backend.divisor(scope), least):
        return SerialSearch(backend.log, scope, query, backend.threads)
    suits_parts = (_is_plain(query) or query.kind == "parallel") and backend.divisor(scope) < 2**62
    if suits_parts and (by_parts := backend.search_by_parts(scope, query, before_levels)):
        return by_parts
    before_levels()
    from epimine.search.levelwise.search import LevelwiseSearch  # its kernels would slow the start of the other

    # Each thread that makes candidates holds its own, for which a limit on memory leaves no room.
    threads = backend.threads if isinstance(backend, MemoryBackend) else 1
    return LevelwiseSearch(backend.counter(scope, needs_of(query, backend.type_names)), query, threads)


def _is_plain(query: Query) -> bool:
    return query.kind == "serial" and not query.simultaneous


def _suits_depth_first(divisor: int, least: int) -> bool:
    """Its kernels hold a support in one word."""
    return max(least, divisor) < 2**62


def _may_run_away(query: Query) -> bool:
    """Whether the search must list every frequent serial episode, long ones included."""
    return query.kind != "parallel" and query.max_size > _LONGEST_HARMLESS and not query.uses_top_k


def _preview(
    scope: Scope, query: Query, least: int, threads: int, is_whole: bool, log: SortedEvents, share: float
) -> _Preview:
    """Learn early what levels would show only after many passes: where a `top` ends, or that the answer is too large.

    `log` is the whole log, already narrowed, or else a part with that `share` of its events.
    """
    least_here = int(least * share) if query.uses_top_k and not is_whole else least
    if not is_whole:
        log = narrowed(log, scope, query, least_here, threads)
    if query.uses_top_k:
        sample = sample_of(log, scope)
        if sample is None and not is_whole:
            sample = log
        if sample is not None:
            least_in_sample = max(least_here * len(sample) // max(len(log), 1), _LEAST_TO_TRUST)
            everything = replace(query, keep="all")
            search = _search_of(MemoryBackend(sample, threads), scope, everything, least_in_sample)
            if (guess := guess_from(search, everything, least_in_sample)) or not is_whole:
                return _Preview(least, guess)
    # Plain serial episodes are part of any other answer but a parallel one, and much the quickest part to find.
    if (
        (is_whole and _is_plain(query))
        or query.kind == "parallel"
        or not _suits_depth_first(divisor_of(log, scope), least)
    ):
        return _Preview(least)
    if _may_run_away(query):
        if query.keep != "all":  # the levels list them all, however few are kept
            query = replace(query, keep="all", max_results=max(query.max_results, DEFAULT_MAX_RESULTS))
        top_k(SerialSearch(log, scope, query, threads), query, least, None)  # it raises if they are too many
    elif query.top and query.keep == "all":
        supports = top_k(SerialSearch(log, scope, query, threads), query, least, query.top).supports
        if len(supports) >= query.top:
            return _Preview(int(supports.min()))
    return _Preview(least)


def _nothing_found(type_names: Sequence[str]) -> Found:
    return Found(EpisodeGraph(type_names), np.empty(0, np.int64), np.empty(0, np.int64))


def answer(search: Search, query: Query, scope: Scope, least: int, guess: ThresholdGuess | None = None) -> Answer:
    """Run a search as often as `top` and `keep` need."""
    if query.keep == "all":
        return top_k(search, query, least, query.top, guess)
    from epimine.search.keep import most_specific

    # A closed episode is judged among those of its own support, so the first rows are enough.
    top = query.top if query.uses_top_k else None
    while True:
        found = top_k(search, query, least, top, guess)
        kept = most_specific(found.found(), query, scope, is_pruned=isinstance(found, Listing) and found.is_pruned)
        if top is None or len(found.supports) < top or len(kept.nodes) >= (query.top or 0):
            break
        top = 3 * len(found.supports)
    _check_rows_kept(len(kept.nodes), query)
    return kept


def _check_rows_kept(rows: int, query: Query) -> None:
    if min(rows, query.top or rows) > query.max_results:
        raise EpimineError(
            f"--keep {query.keep} leaves {rows:,} episodes, which is more than --max-results "
            f"{query.max_results:,}. Raise --min-support or --min-frequency, set a --max-size, or shorten --window."
        )
