"""Top-k search: the first rows of an answer, without mining the rest.

A run raises its own threshold as it finds episodes. But from far too low a start, or with no limit on size, a
depth-first run would first spend its time on long, rare episodes. So runs begin high and shallow, and widen.
"""

import math
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np

from epimine.errors import EpimineError
from epimine.runtime.arrays import Supports
from epimine.runtime.memory import OutOfMemory
from epimine.search.query import Query
from epimine.search.threshold import Answer, Threshold

_ENOUGH_TO_EXTRAPOLATE, _MOST_GROWTH = 8, 40
_FEW_AT_LIMIT = 0.2  # of a run's episodes


class ThresholdGuess(NamedTuple):
    """What a sample of the log says of its first rows. A wrong guess costs time, and changes no answer."""

    share: float  # the support of the last, against the sum of the types' supports
    largest: int  # the size of the largest


class Search(Protocol):
    @property
    def type_supports(self) -> Supports: ...

    def first_limits(self, top: int) -> tuple[int, int]:
        """The floor and the largest size with which to begin looking for the first `top` episodes."""

    def run(self, threshold: Threshold) -> Answer:
        """Every episode that meets the query's constraints and the threshold, as it stands at the end."""


def top_k(search: Search, query: Query, least: int, top: int | None, guess: ThresholdGuess | None = None) -> Answer:
    """At least the first `top` episodes with a support of `least` or more; all of them if there is no `top`."""
    if top is None:
        return _run(search, Threshold(query, least, query.max_size))
    floor, max_size = search.first_limits(top)
    if guess:
        floor = min(int(guess.share * _total(search)), int(search.type_supports.max(initial=0)))
        max_size = max(max_size, _with_headroom(guess.largest))
    threshold, lowerings = Threshold(query, max(floor, least), max_size, top), count()
    while True:
        found = _run(search, threshold)
        may_lower = len(found.supports) < top and threshold.floor > least
        if threshold.size_held_back() and not (may_lower and _has_few_at_limit(found, threshold)):
            threshold = threshold.deeper()
        elif not may_lower:
            return found
        else:
            floor = _lower(
                threshold.floor, threshold.seen_supports(), top / max(len(found.supports), 1), next(lowerings)
            )
            threshold = Threshold(
                query, max(floor, least), max(threshold.max_size, _with_headroom(threshold.largest)), top
            )


def guess_from(sample: Search, query: Query, least: int) -> ThresholdGuess | None:
    """From a search of a sample, for a query with a `top`."""
    assert query.top
    top = query.top + query.top // 2 + 3 * math.isqrt(query.top)  # a floor too high costs another run
    try:
        found = top_k(sample, query, least, top)
    except EpimineError:
        return None
    support = found.supports.min() if len(found.supports) >= top else least
    return ThresholdGuess(int(support) / max(_total(sample), 1), int(found.sizes.max(initial=0)))


def _has_few_at_limit(found: Answer, threshold: Threshold) -> bool:
    """Whether so few episodes reach the limit on size that a run with only a higher limit would add little."""
    return bool(np.count_nonzero(found.sizes == threshold.max_size) < _FEW_AT_LIMIT * len(found.sizes))


def _total(search: Search) -> int:
    return int(search.type_supports.sum(dtype=np.float64))


def _with_headroom(size: int) -> int:
    """A limit that the next run will likely stay under, so that it need not be repeated with a higher one."""
    return size + size // 4 + 3


def _run(search: Search, threshold: Threshold) -> Answer:
    try:
        return search.run(threshold)
    except (OutOfMemory, MemoryError) as error:
        threshold.give_up(str(error) if isinstance(error, OutOfMemory) else "Memory ran out.")


def _lower(floor: int, supports: Supports, shortfall: float, attempt: int) -> int:
    """A floor that should let in `shortfall` times as many episodes, if supports go on falling as they have."""
    share = 1 - min(4.0 ** min(attempt, 9) / 32, 0.5)
    if len(supports) >= _ENOUGH_TO_EXTRAPOLATE:
        half = len(supports) // 2
        # Supports are whole numbers. Where most tie with the floor, they would otherwise seem not to fall at all.
        per_doubling = (floor - 0.5) / np.partition(supports, half)[half]
        share = max(per_doubling ** math.log2(min(1.3 * shortfall, _MOST_GROWTH)), 0.25)
        share = min(share, 1 - 2.0 ** min(attempt - 12, -1))  # so that ties cannot stall it
    return min(floor - 1, int(floor * share))
