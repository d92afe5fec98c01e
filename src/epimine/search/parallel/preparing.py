"""From a log and a query to what the parallel search works on: baskets, and the frequent types in order."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from epimine.counting.measures import WINDOWS
from epimine.counting.scope import Scope, divisor_of
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Longs
from epimine.runtime.threads import equal_cuts, run_short
from epimine.search.bursts import in_bursts
from epimine.search.parallel.baskets import (
    BY_GROUP,
    BY_LENGTH,
    MOST_EVENTS,
    WHOLE_GROUPS,
    Baskets,
    Pace,
    baskets_of,
    holding_all,
    type_supports,
)
from epimine.search.parallel.listing import NO_MEMBER
from epimine.search.parallel.matrix import GROUP_PLANES, Ranking, index_events, order_by_rank, rank_events, words_for
from epimine.search.parallel.state import Labels
from epimine.search.parallel.table import MOST_TYPES
from epimine.search.query import Query

# The shared matrix has the types of one table, and any that is in one basket of so many.
_ALWAYS_SHARED, _SHARED_FROM_ONE_IN = MOST_TYPES, 8
# The shared matrix may take this much, and so may the threads' own matrices together.
_BYTES_PER_EVENT, _BYTES_FOR_ANY_LOG = 24, 2**26
_PEAK_PER_EVENT, _PEAK_PER_BASKET, _PEAK_PER_BASKET_AND_THREAD = 36, 40, 6  # bytes, besides the matrices
_EVENTS_WORTH_A_THREAD, _WEIGHTS_AT_ONCE = 250_000, 2**17


class Prepared(NamedTuple):
    baskets: Baskets
    ranking: Ranking
    codes: Longs  # the type of each label
    required: Labels
    least: int  # a support that every row of the answer reaches
    own_words: int  # the most that a thread's own matrix needs
    most_threads: int


def threads_to_prepare(events: int, threads: int) -> int:
    return min(threads, events // _EVENTS_WORTH_A_THREAD + 1)


def peak_bytes(events: int, windows: int, types: int, threads: int) -> int:
    """About the most that the search takes, with its log and without its answer."""
    baskets = min(max(windows, events), 2 * events)
    matrix = min(types * baskets // 8, _allowed_bytes(events))
    return _PEAK_PER_EVENT * events + (_PEAK_PER_BASKET + _PEAK_PER_BASKET_AND_THREAD * threads) * baskets + 2 * matrix


def _allowed_bytes(events: int) -> int:
    return max(_BYTES_PER_EVENT * events, _BYTES_FOR_ANY_LOG)


def prepare(log: SortedEvents, scope: Scope, query: Query, least: int, threads: int) -> Prepared | None:
    """None if the measure is no sum over baskets, or the log is past a limit of this search."""
    if len(log) > MOST_EVENTS:
        return None
    by_group = not scope.measure.counts_windows
    excluded = [log.type_codes[name] for name in query.exclude if name in log.type_codes]
    if by_group and not scope.measure.once_per_group:
        # Occurrences that may not overlap are one to a burst, if no frequent type comes twice in any.
        log, events = in_bursts(log, scope.window), np.bincount(log.types, minlength=len(log.type_names))
        events[excluded] = 0
        if ((events >= least) & (events > type_supports(log, WHOLE_GROUPS))).any():
            return None
    pace = Pace.of(log, scope.window, by_group)
    if pace != WHOLE_GROUPS and divisor_of(log, scope.under(WINDOWS)) >= 2**62:
        return None
    supports = type_supports(log, WHOLE_GROUPS if by_group else pace)
    supports[excluded] = 0
    required = np.array([log.type_codes[name] for name in query.include], np.int64)
    single_types_are_rows = query.keep == "all" and query.min_size == 1 and not query.include
    if single_types_are_rows and query.top and query.top <= len(supports):
        least = max(least, int(np.partition(supports, -query.top)[-query.top]))
    baskets = baskets_of(log, pace, by_group, supports >= least, threads_to_prepare(len(log), threads))
    if query.include:
        baskets = holding_all(baskets, required)
        supports = _type_supports_in(baskets, len(supports))
    ranked = np.flatnonzero(supports >= (1 if query.include else least))
    codes = np.sort(np.concatenate([ranked, required]))
    if len(codes) > NO_MEMBER:
        return None
    allowed_words = _allowed_bytes(len(log)) // 8
    ranking = _rank(baskets, supports, ranked, codes, allowed_words, threads_to_prepare(len(baskets.types), threads))
    rows = np.arange(ranking.shared, len(ranked)) + 1
    own_words = int((rows * words_for(ranking.sizes[ranking.shared :])).max(initial=1))
    if own_words > allowed_words:
        return None
    labels = codes.searchsorted(required).astype(np.uint16)
    return Prepared(baskets, ranking, codes, labels, least, own_words, allowed_words // own_words)


def _type_supports_in(baskets: Baskets, types: int) -> Longs:
    supports = np.zeros(types, np.int64)
    if baskets.weighing == BY_GROUP:
        np.add.at(supports, np.unique(baskets.marks[baskets.firsts] * types + baskets.types) % types, 1)
    elif baskets.weighing == BY_LENGTH:
        np.add.at(supports, baskets.types, baskets.marks[baskets.stops] - baskets.marks[baskets.firsts])
    else:
        np.add.at(supports, baskets.types, (baskets.stops - baskets.firsts).astype(np.int64))
    return supports


def _rank(baskets: Baskets, supports: Longs, ranked: Longs, codes: Longs, allowed_words: int, threads: int) -> Ranking:
    """Order the `ranked` types by support. The baskets' types become ranks."""
    ranked = ranked[np.argsort(-supports[ranked], kind="stable")]
    ranks, count = np.empty(len(supports), np.int32), len(baskets.event_firsts)
    ranks[ranked] = np.arange(len(ranked))
    shares = list(pairwise(equal_cuts(len(baskets.types), threads)))

    def rank(share: tuple[int, int]) -> Longs:
        totals = np.zeros((2, len(ranked)), np.int64)
        rank_events(baskets, *share, ranks, *totals)
        return totals

    events_by_share, sizes_by_share = np.stack(run_short(rank, shares, threads), axis=1)
    events, sizes = events_by_share.sum(axis=0), sizes_by_share.sum(axis=0)
    shared = max(_ALWAYS_SHARED, int(np.count_nonzero(sizes >= count // _SHARED_FROM_ONE_IN)))
    shared = min(shared, len(ranked), allowed_words // words_for(count))
    total, planes = count, 1
    if baskets.weighing == BY_LENGTH:
        marks = baskets.marks
        pieces = [marks[first : first + _WEIGHTS_AT_ONCE + 1] for first in range(0, count, _WEIGHTS_AT_ONCE)]
        heaviest = max(run_short(lambda piece: np.diff(piece).max(), pieces, threads), default=1)
        total, planes = int(marks[-1]), int(heaviest).bit_length()
    elif baskets.weighing == BY_GROUP:
        total, planes = int(np.count_nonzero(np.diff(baskets.marks, prepend=-1))), GROUP_PLANES
    ranking = Ranking(
        labels=codes.searchsorted(ranked).astype(np.uint16),
        supports=supports[ranked],
        sizes=sizes,
        total=total,
        shared=shared,
        by_type=np.empty(len(baskets.types) if shared < len(ranked) else 0, np.int32),
        type_starts=np.concatenate([[0], np.cumsum(events)]),
        planes=planes,
    )
    if len(ranking.by_type):
        firsts = ranking.type_starts[:-1] + events_by_share.cumsum(axis=0) - events_by_share

        def index(number: int) -> None:
            index_events(baskets.types, *shares[number], firsts[number].copy(), ranking.by_type)

        run_short(index, range(threads), threads)
        if baskets.are_groups:
            order_by_rank(baskets, ranking, baskets.event_firsts.copy())
    return ranking
