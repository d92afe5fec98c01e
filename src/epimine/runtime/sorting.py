"""Sorting numbers on several threads."""

from itertools import pairwise

import numpy as np

from epimine.runtime.arrays import Longs
from epimine.runtime.threads import run_short


def sort_in_shares(keys: Longs, cuts: list[int], threads: int) -> None:
    """In place. The keys that end between two `cuts` are sorted by one thread."""
    _partition(keys, cuts)
    run_short(np.ndarray.sort, [keys[first:stop] for first, stop in pairwise(cuts)], threads)


def _partition(keys: Longs, cuts: list[int]) -> None:
    """NumPy uses vectors only for one cut at a time."""
    if len(cuts) > 2:
        middle = len(cuts) // 2
        keys[cuts[0] : cuts[-1]].partition(cuts[middle] - cuts[0])
        _partition(keys, cuts[: middle + 1])
        _partition(keys, cuts[middle:])
