"""Arrays of integers of any width.

Column i of a `Wide` array is one number, in limbs of 62 bits with the least first. The spare bits take
carries and borrows, so that a loop along one limb needs no flags and vectorises.
"""

import numpy as np
from numpy.typing import NDArray

from epimine.runtime.arrays import Longs, Supports, unsigned
from epimine.runtime.jit import inline, kernel

Wide = NDArray[np.int64]

BITS = 62
ADD, SUBTRACT = 0, -1  # (value ^ sign) - sign is the value or its negative
_MASK = 2**BITS - 1
_HALF = BITS // 2
_HALF_MASK = 2**_HALF - 1


def limbs_for(largest: int) -> int:
    return max(1, -(-largest.bit_length() // BITS))


def resized(numbers: Wide, limbs: int, length: int | None = None) -> Wide:
    """The same numbers in `limbs` limbs, followed by zeros up to `length`."""
    shape = limbs, numbers.shape[1] if length is None else length
    if numbers.shape == shape:
        return np.ascontiguousarray(numbers)
    result = np.zeros(shape, np.int64)
    result[: len(numbers), : numbers.shape[1]] = numbers[:limbs]
    return result


def trimmed(numbers: Wide) -> Wide:
    """Without the highest limbs that are zero throughout."""
    while len(numbers) > 1 and not numbers[-1].any():
        numbers = numbers[:-1]
    return numbers


def to_integers(numbers: Wide) -> Supports:
    numbers = trimmed(numbers)
    values = numbers[-1]
    for limb in numbers[-2::-1]:
        values = (values.astype(object) << BITS) + limb
    return values


def from_integers(values: Supports) -> Wide:
    limbs = range(limbs_for(int(values.max(initial=0))))
    return np.array([(values >> (BITS * limb)) & _MASK for limb in limbs], np.int64)


@inline
def add_one(target: Wide, at: int, source: Wide, start: int, sign: int) -> bool:
    """Add or subtract one number, and tell whether anything is left."""
    carry = left = 0
    for limb in range(len(target)):
        carry += target[limb, unsigned(at)] + (source[limb, unsigned(start)] ^ sign) - sign
        target[limb, unsigned(at)] = carry & _MASK
        left |= carry & _MASK
        carry >>= BITS
    return left != 0


@inline
def copy_one(target: Wide, at: int, source: Wide, start: int) -> None:
    for limb in range(len(target)):
        target[limb, unsigned(at)] = source[limb, unsigned(start)]


@inline
def add_span(target: Wide, at: int, source: Wide, start: int, length: int, sign: int, carries: Longs) -> None:
    """`add_one` for `length` consecutive numbers. `carries` is all zeros before and after."""
    to, of = unsigned(at), unsigned(start)
    if len(target) == 1:
        for index in range(unsigned(length)):
            target[0, to + index] += (source[0, of + index] ^ sign) - sign
    else:
        _add_limbs(target, to, source, of, length, sign, carries)


@inline
def _add_limbs(target: Wide, to: int, source: Wide, of: int, length: int, sign: int, carries: Longs) -> None:
    for limb in range(len(target)):
        for index in range(unsigned(length)):
            total = target[limb, to + index] + (source[limb, of + index] ^ sign) - sign + carries[index]
            target[limb, to + index], carries[index] = total & _MASK, total >> BITS


@inline
def add_multiple(
    target: Wide, at: int, source: Wide, start: int, length: int, factor: int, shift: int, carries: Longs
) -> None:
    """Add `length` consecutive numbers times the one-limb `factor`, moved up by `shift` limbs. The sums must fit."""
    to, of = unsigned(at), unsigned(start)
    low, high = factor & _HALF_MASK, (factor >> _HALF) & _HALF_MASK
    for limb in range(shift, len(target)):
        for index in range(unsigned(length)):
            value = source[limb - shift, of + index]
            small, large = value & _HALF_MASK, (value >> _HALF) & _HALF_MASK
            middle = small * high + large * low
            first = small * low + ((middle & _HALF_MASK) << _HALF)
            second = (first & _MASK) + target[limb, to + index]
            third = (second & _MASK) + carries[index]
            target[limb, to + index] = third & _MASK
            carries[index] = large * high + (middle >> _HALF) + (first >> BITS) + (second >> BITS) + (third >> BITS)


@kernel
def add_at(target: Wide, places: Longs, source: Wide) -> None:
    """Add each number of `source` at its place. Places may repeat."""
    for index in range(len(places)):
        add_one(target, places[index], source, index, ADD)
