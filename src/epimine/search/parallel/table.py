"""The supports of all combinations of a few extensions at once.

Each basket adds its weight to the cell whose bits name the extensions that it holds. Summing each cell's supersets into
it (Yates's method) then leaves the support of that combination.
"""

import math

import numpy as np
from numpy.typing import NDArray

from epimine.runtime.arrays import Longs, unsigned
from epimine.runtime.intrinsics import trailing_zeros
from epimine.runtime.jit import helper, inline
from epimine.runtime.vectors import all_shorts, append_bits, load, store
from epimine.search.parallel.matrix import Matrix
from epimine.search.parallel.state import Records

MOST_TYPES = 16
_FEWEST_TYPES = 4
# _UP_TO[n, k] is the number of ways to choose from 2 to k of n types.
_UP_TO = np.array(
    [[sum(math.comb(n, j) for j in range(2, k + 1)) for k in range(MOST_TYPES + 1)] for n in range(MOST_TYPES + 1)]
)
# Costs, in processor cycles.
_PER_COUNT, _PER_COUNTED_WORD, _PER_WORD, _PER_WORD_AND_TYPE = 60, 2, 100, 6


@helper
def types_for_table(extensions: Records, support: int, least: int, room: int, words: int, planes: int) -> int:
    """How many of a set's commonest extensions are quicker in a table than by counting. `room` limits the sizes."""
    best = most_saved = 0
    for types in range(_FEWEST_TYPES, min(len(extensions), MOST_TYPES) + 1):
        # The combinations would be counted up to the first size that is not frequent, guessed from the middle type.
        share = extensions[types // 2].support / support
        size, left = 2, support * share * share
        while size < min(types, room) and left >= least:
            size, left = size + 1, left * share
        counting = _UP_TO[types, size] * (_PER_COUNT + _PER_COUNTED_WORD * words * planes)
        saved = counting - words * (_PER_WORD + _PER_WORD_AND_TYPE * types) - (types << types >> 2)
        if saved > most_saved:
            best, most_saved = types, saved
    return best


@inline
def _find_keys(bits: Longs, stride: int, place: int, extensions: Records, keys: NDArray[np.uint16]) -> None:
    """The cell of each of a word's 64 baskets."""
    a = b = c = d = all_shorts(0)
    for index in range(len(extensions) - 1, -1, -1):
        held = bits[unsigned(extensions[unsigned(index)].rank * stride + place)]
        a, b = append_bits(a, held), append_bits(b, held >> 16)
        c, d = append_bits(c, held >> 32), append_bits(d, held >> 48)
    store(keys, 0, a)
    store(keys, 16, b)
    store(keys, 32, c)
    store(keys, 48, d)


@inline
def _sum_supersets(cells: Longs) -> None:
    """There are at least 16 cells. The two lowest bits lie within a vector, and the others are taken two at a time."""
    for first in range(unsigned(0), unsigned(len(cells)), unsigned(4)):
        one, two, both = cells[first + unsigned(1)], cells[first + unsigned(2)], cells[first + unsigned(3)]
        cells[first] += one + two + both
        cells[first + unsigned(1)], cells[first + unsigned(2)] = one + both, two + both
    step = 4
    while 4 * step <= len(cells):
        for block in range(0, len(cells), 4 * step):
            for cell in range(block, block + step, 4):
                all_bits = load(cells, cell + 3 * step)
                low, high = load(cells, cell + step) + all_bits, load(cells, cell + 2 * step)
                store(cells, cell, load(cells, cell) + low + high)
                store(cells, cell + step, low)
                store(cells, cell + 2 * step, high + all_bits)
        step *= 4
    for cell in range(0, step if step < len(cells) else 0, 4):
        store(cells, cell, load(cells, cell) + load(cells, cell + step))


@helper
def fill_table(
    matrix: Matrix, stride: int, words: Records, extensions: Records, keys: NDArray[np.uint16], cells: Longs
) -> None:
    """`cells` has 2 ** len(extensions) numbers."""
    for cell in range(unsigned(len(cells))):
        cells[cell] = 0
    for word in words:
        _find_keys(matrix.bits, stride, word.place, extensions, keys)
        held = word.bits
        while held:
            bit = trailing_zeros(held)
            held &= held - 1
            cells[keys[unsigned(bit)]] += matrix.values[unsigned(64 * word.place + bit)] if len(matrix.values) else 1
    _sum_supersets(cells)
