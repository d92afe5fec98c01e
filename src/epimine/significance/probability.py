"""The one tail probability that every test here uses."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epimine.runtime.jit import helper, kernel

Floats = NDArray[np.float64]


@helper
def surprise_of(hits: float, trials: float, chance: float) -> float:
    """-log10 of an upper bound on P(Binomial(trials, chance) >= hits). Counts may be fractional.

    Each term of the tail is at most `ratio` times the one before, so a geometric series bounds it, closely
    wherever the tail is small. Nothing underflows.
    """
    if hits <= trials * chance:
        return 0.0
    misses = max(trials - hits, 0.0)
    ways = math.lgamma(trials + 1) - math.lgamma(hits + 1) - math.lgamma(misses + 1)
    first_term = ways + hits * math.log(chance) + misses * math.log1p(-chance)
    ratio = misses / (hits + 1) * chance / (1 - chance)
    return max(0.0, (math.log1p(-ratio) - first_term) / math.log(10))


@kernel
def _fill_surprises(tests: Floats, surprises: Floats) -> None:
    for row in range(len(tests)):
        surprises[row] = surprise_of(tests[row, 0], tests[row, 1], tests[row, 2])


def surprises_of(hits: ArrayLike, trials: ArrayLike, chance: ArrayLike) -> Floats:
    """`surprise_of` for each element of a one-dimensional array."""
    tests = np.stack(np.broadcast_arrays(hits, trials, chance), axis=1).astype(np.float64, order="C")
    surprises = np.empty(len(tests))
    _fill_surprises(tests, surprises)
    return surprises
