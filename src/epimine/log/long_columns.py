"""Kernels that code and sort long columns. Short ones do without them, and so without loading Numba."""

import nanoarrow
import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.runtime.arrays import Ints, Longs, Positions, unsigned
from epimine.runtime.jit import kernel

_SLOT_BITS = 16
_MOST_VIEWS = 2 ** (_SLOT_BITS - 1)
_TOO_MANY = -1
_SHORT_CHUNK = 2**14
_SCRAMBLERS = 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F


def cast_by_views(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Texts without nulls as a Categorical. Only one text of each of Arrow's string views is hashed.

    A view holds a short text itself, and the place of a longer one. Equal texts from a dictionary, as in Parquet,
    have one place, so a column often has few distinct views.
    """
    if texts.n_chunks() * _SHORT_CHUNK > len(texts):
        texts = texts.rechunk()
    numbers, all_firsts = np.empty(len(texts), np.uint32), []
    row = count = 0
    for chunk in nanoarrow.c_array_stream(texts):  # each numbers the buffers of its long texts anew
        views = np.frombuffer(chunk.view().buffer(1), np.uint64).reshape(-1, 2)[chunk.offset :][: len(chunk)]
        firsts, own_numbers = np.empty(_MOST_VIEWS, np.uint32), numbers[row : row + len(chunk)]
        distinct = _number_views(views, np.zeros(2**_SLOT_BITS, np.uint16), firsts, own_numbers)
        if distinct == _TOO_MANY:
            return texts.cast(dtype)
        own_numbers += count
        all_firsts.append(firsts[:distinct] + row)
        row, count = row + len(chunk), count + distinct
    return texts[np.concatenate(all_firsts)].cast(dtype)[numbers]  # indexing is several times quicker than `gather`


@kernel
def _number_views(views: NDArray[np.uint64], slots: NDArray[np.uint16], firsts: Positions, numbers: Positions) -> int:
    """Number the distinct views, and note the first row of each. Returns their count, or `_TOO_MANY`."""
    count = 0
    for row in range(unsigned(len(views))):
        low, high = views[row, 0], views[row, 1]
        mixed = low * unsigned(_SCRAMBLERS[0]) + high
        slot = (mixed ^ mixed >> unsigned(32)) * unsigned(_SCRAMBLERS[1]) >> unsigned(64 - _SLOT_BITS)
        while slots[slot]:  # a number plus one
            first = firsts[unsigned(slots[slot] - 1)]
            if views[first, 0] == low and views[first, 1] == high:
                break
            slot = slot + unsigned(1) & unsigned(len(slots) - 1)
        if not slots[slot]:
            if count == len(firsts):
                return _TOO_MANY
            firsts[count], count = row, count + 1
            slots[slot] = count
        numbers[row] = slots[slot] - 1
    return count


def order_by_counting(keys: Ints) -> Longs:
    """The stable order of keys that count from 0."""
    counts, order = np.bincount(keys), np.empty(len(keys), np.int64)
    _place_rows(keys, np.cumsum(counts) - counts, order)
    return order


@kernel
def _place_rows(keys: Ints, next_places: Longs, order: Longs) -> None:
    for row in range(unsigned(len(keys))):
        key = unsigned(keys[row])
        order[unsigned(next_places[key])] = row
        next_places[key] += 1
