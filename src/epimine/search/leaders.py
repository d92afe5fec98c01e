"""The first rows of an answer, without mining the rest.

A run raises its own threshold as it finds episodes. But from far too low a start, or with no limit on size, a
depth-first run would first wander among long, rare episodes. So runs begin high and shallow, and widen.
"""

import math
from itertools import count
from typing import Protocol

import numpy as np

from epimine.kernels.arrays import Supports
from epimine.runtime.memory import OutOfMemory
from epimine.search.query import Query
from epimine.search.threshold import Found, Threshold

_ENOUGH_TO_EXTRAPOLATE, _MOST_GROWTH = 8, 40


class Search(Protocol):
    def first_limits(self, top: int) -> tuple[int, int]:
        """The floor and the largest size with which to begin looking for the first `top` episodes."""

    def run(self, threshold: Threshold) -> Found:
        """Every episode that meets the query's constraints and the threshold, as it stands at the end."""


def leaders(search: Search, query: Query, least: int, top: int | None) -> Found:
    """At least the first `top` episodes with a support of `least` or more; all of them if there is no `top`."""
    if top is None:
        return _run(search, Threshold(query, least, query.max_size))
    floor, max_size = search.first_limits(top)
    threshold, lowerings = Threshold(query, max(floor, least), max_size, top), count()
    while True:
        found = _run(search, threshold)
        if threshold.size_held_back():
            threshold = threshold.deeper()
        elif len(found.nodes) >= top or threshold.floor == least:
            return found
        else:
            floor = _lower(threshold.floor, threshold.seen_supports(), top / max(len(found.nodes), 1), next(lowerings))
            threshold = Threshold(query, max(floor, least), threshold.max_size, top)


def _run(search: Search, threshold: Threshold) -> Found:
    try:
        return search.run(threshold)
    except (OutOfMemory, MemoryError) as error:
        threshold.give_up(str(error) if isinstance(error, OutOfMemory) else "Memory ran out.")


def _lower(floor: int, supports: Supports, shortfall: float, attempt: int) -> int:
    """A floor that should let in `shortfall` times as many episodes, if supports go on falling as they have."""
    share = 1 - min(4.0 ** min(attempt, 9) / 32, 0.5)
    if len(supports) >= _ENOUGH_TO_EXTRAPOLATE:
        half = len(supports) // 2
        per_doubling = floor / np.partition(supports, half)[half]
        share = max(per_doubling ** math.log2(min(1.3 * shortfall, _MOST_GROWTH)), 0.25)
        share = min(share, 1 - 2.0 ** min(attempt - 12, -1))  # so that ties cannot stall it
    return min(floor - 1, int(floor * share))
