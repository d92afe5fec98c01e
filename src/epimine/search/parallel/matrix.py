"""Baskets as bits: a row for each type, and a bit for each basket.

Types are ranked from the commonest, and a set is found under its rarest type. The commonest types share one matrix of
all baskets. For any other, a thread fills its own matrix with just the baskets that hold that type.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from epimine.runtime.arrays import Bytes, Ints, Longs, signed, unshared_zeros, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import helper, inline, kernel
from epimine.runtime.threads import equal_cuts, run_short
from epimine.runtime.vectors import VECTOR_BYTES
from epimine.search.parallel.baskets import BY_COUNT, BY_GROUP, BY_LENGTH, Baskets
from epimine.search.parallel.state import Labels

# Under BY_GROUP, what a word's planes hold: the last bit of each group in it, its first group, and its last.
GROUP_ENDS, FIRST_GROUP, LAST_GROUP, GROUP_PLANES = range(4)
_AHEAD = 6  # events of a type


class Ranking(NamedTuple):
    labels: Labels  # for each rank
    supports: Longs
    sizes: Longs  # how many baskets hold each rank
    total: int  # the support of all baskets
    shared: int  # so many ranks are in the shared matrix
    by_type: Ints  # the events of a rank that is not, in order, are by_type[type_starts[r]:type_starts[r + 1]]
    type_starts: Longs
    planes: int  # how many numbers a matrix has for each word


class Matrix(NamedTuple):
    bits: Longs  # the rows, each with a spare word at its end
    is_used: Bytes  # for each row; the others are zeros
    origins: Ints  # for each bit, its basket; empty where nothing asks
    values: Longs  # for each bit, its weight under BY_LENGTH, and its group under BY_GROUP
    # For each word. BY_LENGTH: a word for each bit of the weights. BY_GROUP: the numbers named above.
    planes: Longs

    @classmethod
    def of_zeros(cls, words: int, baskets: int, weighing: int, ranking: Ranking, has_origins: bool) -> "Matrix":
        bits = 64 * words_for(baskets)
        return cls(
            bits=np.zeros(words, np.int64),
            is_used=unshared_zeros(len(ranking.labels) + VECTOR_BYTES, np.uint8),
            origins=np.empty(bits if has_origins else 0, np.int32),
            values=np.empty(0 if weighing == BY_COUNT else bits, np.int64),
            planes=np.empty(bits // 64 * ranking.planes, np.int64),
        )


@inline
def words_for(baskets: Any) -> Any:
    """The length of a row."""
    return (baskets + 127) >> 6


@kernel
def rank_events(baskets: Baskets, first: int, stop: int, ranks: Ints, counts: Longs, sizes: Longs) -> None:
    """Turn some events' types from codes into ranks, and count the events and the baskets of each rank."""
    for event in range(unsigned(first), unsigned(stop)):
        rank = baskets.types[event] = ranks[unsigned(baskets.types[event])]
        counts[unsigned(rank)] += 1
        sizes[unsigned(rank)] += baskets.stops[event] - baskets.firsts[event]


@kernel
def index_events(types: Ints, first: int, stop: int, type_places: Longs, by_type: Ints) -> None:
    for event in range(unsigned(first), unsigned(stop)):
        rank = unsigned(types[event])
        by_type[unsigned(type_places[rank])] = event
        type_places[rank] += 1


@kernel
def order_by_rank(baskets: Baskets, ranking: Ranking, basket_places: Ints) -> None:
    """Give baskets that are groups their events in the order of rank, so that a scan can stop early."""
    for rank in range(len(ranking.labels)):
        for index in range(unsigned(ranking.type_starts[rank]), unsigned(ranking.type_starts[rank + 1])):
            basket = unsigned(baskets.firsts[unsigned(ranking.by_type[index])])
            event = ranking.by_type[index] = basket_places[basket]
            baskets.types[unsigned(event)], basket_places[basket] = rank, event + 1


@helper
def _add_range(baskets: Baskets, matrix: Matrix, stride: int, rows: int, first: int, stop: int, place: int) -> None:
    """Put the baskets `first` to `stop` in the bits from `place` on. The ranks from `rows` on all land in that row."""
    bits, shift = matrix.bits, place - first
    for event in range(unsigned(baskets.event_firsts[first]), unsigned(baskets.event_stops[stop - 1])):
        rank, begin = min(baskets.types[event], rows), min(max(baskets.firsts[event], first), stop - 1)
        length = max(min(baskets.stops[event], stop) - max(baskets.firsts[event], first), 0)
        word, offset = rank * stride + (begin + shift >> 6), unsigned(begin + shift & 63)
        matrix.is_used[unsigned(rank)] = 1
        while length > 63:
            bits[unsigned(word)] |= -1 << signed(offset)
            bits[unsigned(word + 1)] |= ~(-1 << signed(offset))
            word, length = word + 1, length - 64
        ones = unsigned((1 << length) - 1)
        bits[unsigned(word)] |= signed(ones << offset)
        bits[unsigned(word + 1)] |= signed(ones >> unsigned(1) >> unsigned(63) - offset)
    if len(matrix.origins):
        for basket in range(first, stop):
            matrix.origins[unsigned(basket + shift)] = basket


@helper
def _weigh(baskets: Baskets, matrix: Matrix, first: int, count: int, planes: int) -> None:
    """Set the values and the planes of the first `count` bits. Without origins, those are the baskets from `first`."""
    if baskets.weighing == BY_COUNT:
        return
    values, words = matrix.values, (count + 63) >> 6
    for bit in range(unsigned(count)):
        basket = unsigned(matrix.origins[bit]) if len(matrix.origins) else unsigned(first) + bit
        mark = baskets.marks[basket]
        values[bit] = baskets.marks[basket + unsigned(1)] - mark if baskets.weighing == BY_LENGTH else mark
    for word in range(words):
        if baskets.weighing == BY_GROUP:
            ends = signed(-1 << 63)
            for bit in range(63):
                ends |= signed(values[unsigned(64 * word + bit)] != values[unsigned(64 * word + bit + 1)]) << bit
            own = matrix.planes[word * GROUP_PLANES :]
            own[GROUP_ENDS], own[FIRST_GROUP], own[LAST_GROUP] = ends, values[64 * word], values[64 * word + 63]
            continue
        for plane in range(planes):
            ones = 0
            for bit in range(64):
                ones |= (values[unsigned(64 * word + bit)] >> plane & 1) << bit
            matrix.planes[unsigned(word * planes + plane)] = ones


def fill_shared(baskets: Baskets, ranking: Ranking, matrix: Matrix, threads: int) -> None:
    count = len(baskets.event_firsts)

    def fill(words: tuple[int, int]) -> None:
        word, first, stop = words[0], 64 * words[0], min(64 * words[1], count)
        bits, planes = matrix.bits[word:], matrix.planes[word * ranking.planes :]
        # Threads would fight over one `is_used`, which nothing reads in this matrix.
        is_used = unshared_zeros(len(matrix.is_used), np.uint8)
        part = Matrix(bits, is_used, matrix.origins[first:], matrix.values[first:], planes)
        if first < stop:
            _fill_range(baskets, ranking, part, first, stop)

    # A range also writes to the word after its own, so no two neighbours are filled at once.
    ranges = list(pairwise(equal_cuts((count + 63) // 64, 2 * threads)))
    run_short(fill, ranges[::2], threads)
    run_short(fill, ranges[1::2], threads)


@kernel
def _fill_range(baskets: Baskets, ranking: Ranking, matrix: Matrix, first: int, stop: int) -> None:
    """`matrix` begins at the basket `first`."""
    _add_range(baskets, matrix, words_for(len(baskets.event_firsts)), ranking.shared, first, stop, signed(0))
    _weigh(baskets, matrix, first, stop - first, ranking.planes)


@inline
def _set_bit(matrix: Matrix, row: int, stride: int, word: int, bit: int) -> None:
    matrix.bits[unsigned(row * stride + word)] |= bit
    matrix.is_used[unsigned(row)] = 1


@inline
def _load_ahead(baskets: Baskets, events: Ints, index: int) -> None:
    """A rare type's events lie far apart, so each would wait for memory: first for its range, then for its baskets."""
    event = signed(events[unsigned(min(index + 2 * _AHEAD, len(events) - 1))])
    prefetch(baskets.types, event)
    prefetch(baskets.firsts, event)
    prefetch(baskets.stops, event)
    basket = signed(baskets.firsts[unsigned(events[unsigned(min(index + _AHEAD, len(events) - 1))])])
    prefetch(baskets.event_firsts, basket)
    prefetch(baskets.event_stops, basket)


@helper
def fill_for_type(baskets: Baskets, ranking: Ranking, matrix: Matrix, rank: int) -> None:
    """Fill a matrix of zeros with the baskets that hold a type, and the rows of the commoner types."""
    events = ranking.by_type[ranking.type_starts[rank] : ranking.type_starts[rank + 1]]
    types, stride, place = baskets.types, words_for(ranking.sizes[rank]), 0
    if baskets.are_groups:
        for event in events:
            basket = baskets.firsts[unsigned(event)]
            if len(matrix.origins):
                matrix.origins[place] = basket
            word, bit = place >> 6, 1 << (place & 63)
            # Four loads come before their stores, which some processors would otherwise make them wait for.
            for other in range(baskets.event_firsts[unsigned(basket)], event, 4):
                one, two = types[unsigned(other)], types[unsigned(other + 1)]
                three, four = types[unsigned(min(other + 2, event))], types[unsigned(min(other + 3, event))]
                _set_bit(matrix, one, stride, word, bit)
                _set_bit(matrix, two, stride, word, bit)
                _set_bit(matrix, three, stride, word, bit)
                _set_bit(matrix, four, stride, word, bit)
            place += 1
        return
    index = 0
    while index < len(events):
        first = stop = signed(baskets.firsts[unsigned(events[index])])
        while index < len(events) and baskets.firsts[unsigned(events[index])] == stop:
            _load_ahead(baskets, events, index)
            stop, index = signed(baskets.stops[unsigned(events[index])]), index + 1
        if stop > first:
            _add_range(baskets, matrix, stride, rank, first, stop, place)
            place += stop - first
    _weigh(baskets, matrix, signed(0), place, ranking.planes)
