"""Pseudo-random numbers that are fixed by a key and a seed, so that a draw depends on nothing but what it is for."""

import numpy as np

from epimine.runtime.arrays import Longs, signed, unsigned
from epimine.runtime.jit import inline, kernel

_GOLDEN, _FIRST_MIX, _SECOND_MIX = map(unsigned, (0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93, 0xCA5A826395121157))
_HALF = unsigned(32)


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
