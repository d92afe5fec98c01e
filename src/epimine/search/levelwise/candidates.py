"""Which types can be in a frequent episode together, and matching rows by a key in bounded memory."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from epimine.counting.counter import Counter

from epimine.runtime.arrays import Integers, Longs, Supports, spread

_PAIRS_CHEAPER_TO_COUNT = 4096
MATCHES_AT_ONCE = 100_000


def likely_pairs(counter: Counter, type_supports: Supports, least: int) -> Longs:
    """Sorted rows (a, b) that cover the types of any frequent episode, where under `head` a is the first."""
    scope = counter.scope
    firsts = np.flatnonzero(type_supports >= least)
    seconds = np.flatnonzero(type_supports >= (1 if scope.measure == "head" else least))
    if len(firsts) * len(seconds) <= _PAIRS_CHEAPER_TO_COUNT:
        return np.stack([np.repeat(firsts, len(seconds)), np.tile(seconds, len(firsts))], axis=1)
    events_needed = -(-least // (scope.window or 1)) if scope.measure == "windows" else least
    pairs = counter.neighbours(seconds.astype(np.int32), events_needed)[:, 1::-1]
    keys = pairs[:, 0] << 32 | pairs[:, 1]
    keys = np.sort(keys[(type_supports >= least)[pairs[:, 0]]])  # much quicker than `argsort`, which holds up Ctrl-C
    return np.stack([keys >> 32, keys & 2**32 - 1], axis=1)


def matches(wanted: Integers, sorted_keys: Integers) -> Iterator[Callable[[], tuple[Longs, Longs]]]:
    """The index pairs (i, j) with wanted[i] == sorted_keys[j], in order, in pieces that are made when called."""
    counts = np.bincount(sorted_keys, minlength=wanted.max(initial=0) + 1)
    ends = np.cumsum(counts)[wanted]
    begins = ends - counts[wanted]

    def piece(first: int, stop: int) -> tuple[Longs, Longs]:
        owners, indexes = spread(begins[first:stop], ends[first:stop])
        return owners + first, indexes

    totals, first = np.cumsum(ends - begins), 0
    while first < len(totals):
        stop = int(np.searchsorted(totals, totals[first] + MATCHES_AT_ONCE, side="right"))
        yield partial(piece, first, stop)
        first = stop
