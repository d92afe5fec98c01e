"""Writing texts as Arrow's string views, which Polars takes without a copy.

A view is four 32-bit numbers that name a stretch of a buffer. So texts can share bytes, and sorting moves none.
"""

import nanoarrow
import numpy as np
import polars as pl

from epimine.runtime.arrays import Bytes, Ints, unsigned
from epimine.runtime.jit import inline
from epimine.runtime.vectors import VECTOR_BYTES, load, store

_BUFFER_BITS = 30  # a view has 31 bits for its place, so a buffer begins every 2**_BUFFER_BITS bytes
_STRING_VIEW = nanoarrow.c_schema(nanoarrow.string_view())
_MOST_INLINE = 12  # so short a text lies in its view


def from_views(views: Ints, text: Bytes) -> pl.Series:
    """The series shares the memory of both."""
    step = 2**_BUFFER_BITS
    return from_views_of_buffers(views, [text[first : first + 2 * step - 1] for first in range(0, len(text), step)])


def from_views_of_buffers(views: Ints, buffers: list[Bytes]) -> pl.Series:
    parts = [None, views.ravel(), *buffers, np.array([len(buffer) for buffer in buffers], np.int64)]
    return pl.Series(nanoarrow.c_array_from_buffers(_STRING_VIEW, len(views), parts, validation_level="none"))


@inline
def copy_bytes(source: Bytes, begin: int, end: int, target: Bytes, place: int) -> None:
    """It may read and write up to VECTOR_BYTES too many."""
    while begin < end:
        store(target, place, load(source, begin))
        begin, place = begin + VECTOR_BYTES, place + VECTOR_BYTES


@inline
def write_view(text: Bytes, place: int, length: int, view: Ints) -> None:
    """`text` must go on for 12 bytes from `place`."""
    write_view_from(text, place, place >> _BUFFER_BITS, place & (1 << _BUFFER_BITS) - 1, length, view)


@inline
def write_view_from(copy: Bytes, begin: int, buffer: int, place: int, length: int, view: Ints) -> None:
    """Of a text at a place in one of several buffers. Its first bytes are read in a copy."""
    view[0], view[1] = length, _four_bytes(copy, begin, length)
    if length > _MOST_INLINE:
        view[2], view[3] = buffer, place
    else:
        view[2], view[3] = _four_bytes(copy, begin + 4, length - 4), _four_bytes(copy, begin + 8, length - 8)


@inline
def _four_bytes(text: Bytes, place: int, length: int) -> int:
    """As a little-endian number, with zeros after `length` bytes."""
    number = 0
    for index in range(4):
        number |= text[unsigned(place + index)] << 8 * index
    return number & (1 << 8 * min(max(length, 0), 4)) - 1
