"""The place of each row in the table: by support descending, then size, then text.

Records come in dictionary order, which as a rule is also that of their texts among episodes of one size. So only their
*classes*, the pairs of a support and a size, need sorting.
"""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from epimine.runtime.arrays import Flags, Longs, Positions, in_huge_pages, unsigned
from epimine.runtime.jit import inline, kernel
from epimine.runtime.sorting import sort_in_shares
from epimine.runtime.threads import equal_cuts, run_short
from epimine.search.serial.state import Piece, Records, Row

_FEW_CLASSES, _CLASSES_PER_ROW = 2**14, 2
_ROWS_WORTH_SORTERS = 120_000


class Classes(NamedTuple):
    """A class has the highest support less its own, and below that its size."""

    highest: int
    size_bits: int

    @property
    def number(self) -> int:
        return self.highest + 1 << self.size_bits


class Share(NamedTuple):
    """Pieces that follow each other, each with the numbers of its answers among all."""

    pieces: list[Piece]
    rows: list[slice]


class Order(NamedTuple):
    places: Positions  # for each answer, in the order of the records
    sizes: Longs  # this and the next in the order of the table
    supports: Longs
    unfinished: list[Callable[[], None]]  # tasks that fill those two in, for any thread to run


def shares_of(pieces: list[Piece], answers: list[int], count: int) -> list[Share]:
    """Up to `count` shares with about as many answers, given how many each piece has."""
    firsts = [0, *accumulate(answers)]
    rows = [slice(*ends) for ends in pairwise(firsts)]
    cuts = sorted({0, *np.searchsorted(firsts, equal_cuts(firsts[-1], count)[:-1]).tolist(), len(pieces)})
    return [Share(pieces[first:stop], rows[first:stop]) for first, stop in pairwise(cuts)]


def order_rows(
    pieces: list[Piece], answers: list[int], classes: Classes, text_ranks: Longs | None, threads: int
) -> Order:
    """`text_ranks` orders the answers' texts, where dictionary order does not. Keys must fit 63 bits."""
    rows = sum(answers)
    sorters = threads if rows > _ROWS_WORTH_SORTERS else 1
    counters = max(sorters // 2, 1)  # counting takes as long as measuring the texts, which the others do meanwhile
    if text_ranks is None and classes.number * counters <= max(_CLASSES_PER_ROW * rows, _FEW_CLASSES):
        return _by_counting(shares_of(pieces, answers, counters), classes, rows, counters)
    return _by_sorting(shares_of(pieces, answers, sorters), classes, rows, text_ranks, sorters)


def _by_counting(shares: list[Share], classes: Classes, rows: int, threads: int) -> Order:
    counts, places = np.zeros((len(shares), classes.number), np.uint32), in_huge_pages(rows, np.uint32)

    def count(number: int) -> None:
        for piece in shares[number].pieces:
            _count_classes(piece.records, piece.answers, classes, counts[number])

    def place(number: int) -> None:
        for piece, own in zip(*shares[number], strict=True):
            _take_places(piece.records, piece.answers, classes, counts[number], places[own])

    run_short(count, range(len(shares)), threads)
    most_present = min(rows, classes.number)
    present, totals = np.empty(most_present, np.int64), np.empty(most_present, np.int64)
    present = present[: _find_first_places(counts, present, totals)]
    run_short(place, range(len(shares)), threads)
    sizes, supports = in_huge_pages(rows, np.int64), in_huge_pages(rows, np.int64)
    fills: list[Callable[[], None]] = [
        partial(_repeat, present & (1 << classes.size_bits) - 1, totals, sizes),
        partial(_repeat, classes.highest - (present >> classes.size_bits), totals, supports),
    ]
    return Order(places, sizes, supports, fills)


def _by_sorting(shares: list[Share], classes: Classes, rows: int, text_ranks: Longs | None, threads: int) -> Order:
    """A key has a class, and below that a rank of the text."""
    ranks = rows if text_ranks is None else int(text_ranks.max()) + 1
    keys, sizes, places = in_huge_pages(rows, np.int64), in_huge_pages(rows, np.int64), in_huge_pages(ranks, np.uint32)
    rank_bits, cuts = ranks.bit_length(), equal_cuts(rows, threads)

    def write(share: Share) -> None:
        for piece, own in zip(*share, strict=True):
            keys[own] = np.arange(own.start, own.stop) if text_ranks is None else text_ranks[own]
            _add_classes(piece.records, piece.answers, classes, rank_bits, keys[own])

    run_short(write, shares, threads)
    sort_in_shares(keys, cuts, threads)
    run_short(lambda ends: _read_keys(keys, *ends, classes, rank_bits, places, sizes), pairwise(cuts), threads)
    return Order(places if text_ranks is None else places[text_ranks], sizes, keys, [])


@inline
def _class_of(record: Row, classes: Classes) -> int:
    return (classes.highest - record.support) << classes.size_bits | record.size


@kernel
def _count_classes(records: Records, answers: Flags, classes: Classes, counts: Positions) -> None:
    for index in range(len(records)):
        counts[unsigned(_class_of(records[index], classes))] += answers[index]


@kernel
def _find_first_places(counts: Positions, present: Longs, totals: Longs) -> int:
    """Each share's count gives way to its first place in the class. Lists the classes that have rows, which are few."""
    place = found = 0
    for own_class in range(counts.shape[1]):
        first = place
        for share in range(len(counts)):
            counts[share, own_class], place = place, place + counts[share, own_class]
        if place > first:
            present[unsigned(found)], totals[unsigned(found)] = own_class, place - first
            found += 1
    return found


@kernel
def _take_places(records: Records, answers: Flags, classes: Classes, next_places: Positions, places: Positions) -> None:
    row = 0
    for index in range(len(records)):
        if answers[index]:
            own = unsigned(_class_of(records[index], classes))
            places[unsigned(row)] = place = next_places[own]
            next_places[own], row = place + 1, row + 1


@kernel
def _repeat(values: Longs, counts: Longs, repeated: Longs) -> None:
    """NumPy's own keeps other threads waiting."""
    first = 0
    for index in range(len(values)):
        repeated[first : first + counts[index]] = values[index]
        first += counts[index]


@kernel
def _add_classes(records: Records, answers: Flags, classes: Classes, rank_bits: int, keys: Longs) -> None:
    row = 0
    for index in range(len(records)):
        if answers[index]:
            keys[unsigned(row)] |= _class_of(records[index], classes) << rank_bits
            row += 1


@kernel
def _read_keys(
    keys: Longs, first: int, stop: int, classes: Classes, rank_bits: int, places: Positions, sizes: Longs
) -> None:
    """Set the place of each rank and the size at each place. Each key gives way to its support."""
    for place in range(unsigned(first), unsigned(stop)):
        own_class = keys[place] >> rank_bits
        places[unsigned(keys[place] & (1 << rank_bits) - 1)] = place
        sizes[place] = own_class & (1 << classes.size_bits) - 1
        keys[place] = classes.highest - (own_class >> classes.size_bits)
