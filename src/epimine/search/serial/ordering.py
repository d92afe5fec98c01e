"""The place of each row in the table: by support descending, then size, then text.

Records come in dictionary order, which as a rule is also that of their texts among episodes of one size. So only their
*classes*, the pairs of a support and a size, need sorting.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from epimine.runtime.arrays import Flags, Longs, Positions, in_huge_pages, unsigned
from epimine.runtime.intrinsics import trailing_zeros
from epimine.runtime.jit import inline, kernel
from epimine.runtime.sorting import sort_in_shares
from epimine.runtime.threads import equal_cuts, run_short
from epimine.runtime.vectors import all_ints, load
from epimine.search.serial.state import Piece, Records, Row

_FEW_CLASSES, _CLASSES_PER_ROW = 2**14, 2
_AT_ONCE = 8  # classes, in one vector
_ROWS_WORTH_SORTERS = 120_000
_SHARES_PER_THREAD = 4  # texts differ too much in length for equal shares to end together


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
    shares: list[Share]
    places: Callable[[int], Iterator[Positions]]  # for each piece of a share in turn, those of its answers
    sizes: Longs  # this and the next in the order of the table
    supports: Longs
    unfinished: list[Callable[[], None]]  # tasks that fill those two in, for any thread to run


def _shares_of(pieces: list[Piece], answers: list[int], count: int) -> list[Share]:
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
    wanted = _SHARES_PER_THREAD * threads if threads > 1 else 1
    affordable = max(_CLASSES_PER_ROW * rows, _FEW_CLASSES) // classes.number  # each share counts every class
    if text_ranks is None and affordable >= threads:
        return _by_counting(_shares_of(pieces, answers, min(wanted, affordable)), classes, rows, sorters)
    return _by_sorting(_shares_of(pieces, answers, wanted), classes, rows, text_ranks, sorters)


def _by_counting(shares: list[Share], classes: Classes, rows: int, threads: int) -> Order:
    counts = np.zeros((len(shares), classes.number + -classes.number % _AT_ONCE), np.uint32)

    def count(number: int) -> None:
        for piece in shares[number].pieces:
            _count_classes(piece.records, piece.answers, classes, counts[number])

    def places(number: int) -> Iterator[Positions]:
        for piece, own in zip(*shares[number], strict=True):
            taken = np.empty(own.stop - own.start, np.uint32)
            _take_places(piece.records, piece.answers, classes, counts[number], taken)
            yield taken

    run_short(count, range(len(shares)), threads)
    most_present = min(rows, classes.number)
    present, totals = np.empty(most_present, np.int64), np.empty(most_present, np.int64)
    present = present[: _find_first_places(counts, present, totals)]
    sizes, supports = in_huge_pages(rows, np.int64), in_huge_pages(rows, np.int64)
    fills: list[Callable[[], None]] = [
        partial(_repeat, present & (1 << classes.size_bits) - 1, totals, sizes),
        partial(_repeat, classes.highest - (present >> classes.size_bits), totals, supports),
    ]
    return Order(shares, places, sizes, supports, fills)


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
    if text_ranks is not None:
        places = places[text_ranks]
    return Order(shares, lambda number: (places[own] for own in shares[number].rows), sizes, keys, [])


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
    for first_class in range(0, counts.shape[1], _AT_ONCE):
        any_rows = all_ints(0)
        for share in range(len(counts)):
            any_rows = any_rows | load(counts[share], first_class)
        with_rows = any_rows >= all_ints(1)
        while with_rows:
            own_class, first = first_class + trailing_zeros(with_rows), place
            for share in range(len(counts)):
                counts[share, own_class], place = place, place + counts[share, own_class]
            present[unsigned(found)], totals[unsigned(found)] = own_class, place - first
            found, with_rows = found + 1, with_rows & with_rows - 1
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
