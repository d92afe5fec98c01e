"""Names for the array types that kernels take, and small helpers for arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Integers = NDArray[Any]  # of any width
Positions = NDArray[np.uint32]  # unsigned, so that indexing by them needs no test for negative indexes
Supports = NDArray[Any]  # int64, or Python integers where those would overflow

# Casts for kernels. An unsigned index needs no test for being negative; a signed argument needs no second compilation.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]

_CACHE_LINES = 128  # bytes; processors fetch lines in pairs
_HUGE_PAGE = 2**21


def spread(begins: Integers, ends: Integers) -> tuple[Longs, Longs]:
    """Every index of every range [begin, end): the number of its range, and the index."""
    lengths = ends - begins
    ranges = np.repeat(np.arange(len(lengths)), lengths)
    return ranges, np.arange(len(ranges)) + (begins - (np.cumsum(lengths) - lengths))[ranges]


def grown(array: NDArray[Any], length: int, used: int) -> NDArray[Any]:
    """An array of `length` rows that begins with the `used` rows of `array`."""
    larger = np.empty((length, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def aligned(length: int, dtype: DTypeLike, unit: int = _CACHE_LINES) -> NDArray[Any]:
    """An empty array with cache lines of its own. No row of it then straddles two, and no other thread's shares one."""
    size = length * np.dtype(dtype).itemsize
    memory = np.empty(size + -size % unit + unit, np.uint8)
    return np.ndarray(length, dtype, memory, -memory.__array_interface__["data"][0] % unit)


def in_huge_pages(length: int, dtype: DTypeLike) -> NDArray[Any]:
    """An empty array that will be filled. Memory takes several times as long to be given in small pages.

    NumPy asks Linux for huge pages for an array as long as two, but gets only those that lie wholly within it.
    """
    is_large = length * np.dtype(dtype).itemsize > _HUGE_PAGE
    return aligned(length, dtype, _HUGE_PAGE) if is_large else np.empty(length, dtype)


def unshared_zeros(length: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros for one thread to write to often. A small array could share a cache line with another thread's."""
    margin = _CACHE_LINES // np.dtype(dtype).itemsize + 1
    return np.zeros(length + 2 * margin, dtype)[margin : margin + length]


def later_by(times: Longs, lengths: int | NDArray[np.uint64]) -> Longs:
    """Each time plus a length that may pass 63 bits, and at most the last time that 64 bits hold."""
    wanted = np.uint64(min(lengths, 2**64 - 1)) if isinstance(lengths, int) else lengths
    bits = times.view(np.uint64)
    return (bits + np.minimum(wanted, np.uint64(2**63 - 1) - bits)).view(np.int64)
