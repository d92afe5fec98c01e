"""The one tail probability that every test here uses, and pseudo-random draws.

A draw is fixed by a key and a seed, so that it depends on nothing but what it is for.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from epimine.runtime.arrays import Floats, Longs, signed, unsigned
from epimine.runtime.jit import helper, inline, kernel

_GOLDEN, _FIRST_MIX, _SECOND_MIX = map(unsigned, (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xCA5A826395121157))
_HALF = unsigned(32)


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
def _fill_surprises(hits: Floats, trials: Floats, chances: Floats, surprises: Floats) -> None:
    for row in range(len(hits)):
        surprises[row] = surprise_of(hits[row], trials[row], chances[row])


def surprises_of(hits: ArrayLike, trials: ArrayLike, chance: ArrayLike) -> Floats:
    """`surprise_of` for each element of a one-dimensional array."""
    all_hits, all_trials, chances = np.array(np.broadcast_arrays(hits, trials, chance), np.float64)
    surprises = np.empty(len(chances))
    _fill_surprises(all_hits, all_trials, chances, surprises)
    return surprises


@inline
def scrambled(key: int, seed: int) -> int:
    mixed = unsigned(key) + unsigned(seed + 1) * _GOLDEN
    mixed = (mixed ^ mixed >> _HALF) * _FIRST_MIX
    mixed = (mixed ^ mixed >> _HALF) * _SECOND_MIX
    return mixed ^ mixed >> _HALF


@inline
def draw(key: int, seed: int, limit: int) -> int:
    return signed(scrambled(key, seed) % unsigned(limit))


def draws(keys: np.ndarray, seed: int, limit: int) -> Longs:
    drawn = keys.astype(np.int64)
    _draw_all(drawn, seed, limit)
    return drawn


@kernel
def _draw_all(keys: Longs, seed: int, limit: int) -> None:
    for index in range(len(keys)):
        keys[index] = draw(keys[index], seed, limit)
