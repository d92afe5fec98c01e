"""The table for few types: a place for every sequence."""

import math
from bisect import bisect_left
from functools import cache
from itertools import accumulate, pairwise

import numpy as np

from epimine.reading.formats.dna_kernels import BLANK
from epimine.runtime.arrays import Integers, Ints, Longs
from epimine.runtime.threads import run_all
from epimine.streams import dense_kernels as kernels
from epimine.streams.adjacent import Stretches, add_adjacent, add_each_size
from epimine.streams.budget import MemoryBudget
from epimine.streams.contents import Entries
from epimine.streams.items import ENDS, STARTS, Items, Segment
from epimine.streams.plan import Plan
from epimine.streams.wide import ADD, BITS, Wide, add_at, resized

# In additions of one counter to another.
_PER_CALL = 2**28
_WORTH_A_PIECE = 2**18
_WORTH_THREADS = 2**24
_PER_LEVEL = 64  # what it costs to start a loop


def level_starts(types: int, max_size: int) -> list[int]:
    return [0, *accumulate(types**size for size in range(max_size + 1))]


@cache
def _block_length(max_size: int) -> int:
    """The most items whose counts are sure to fit one limb."""
    return bisect_left(range(2**BITS), 2**BITS, key=lambda items: math.comb(items, min(max_size, items // 2))) - 1


def _aligned_zeros(limbs: int, length: int, start: int) -> Wide:
    """Zeros in which number `start` begins a cache line: a vector that straddles two lines costs double."""
    room = np.zeros(limbs * length + 8, np.int64)
    skip = -(room.ctypes.data // 8 + start) % 8
    return room[skip : skip + limbs * length].reshape(limbs, length)


class DenseTable:
    def __init__(self, plan: Plan, budget: MemoryBudget, threads: int) -> None:
        self._plan, self._budget, self._threads = plan, budget, threads
        self._types, self._starts = 0, np.array(level_starts(0, plan.max_size))
        self.counts: Wide = np.zeros((1, 1), np.int64)
        self._prefixes: Wide = np.zeros((1, 0), np.int64)

    @staticmethod
    def bytes_for(plan: Plan, types: int, groups: int, limbs: int) -> int:
        """Three tables, because counting needs a piece and a block beside the counts."""
        starts = level_starts(types, plan.max_size)
        return 8 * limbs * (3 * starts[-1] + (0 if plan.max_gap else groups * starts[-2] * 3 // 2))

    def fit(self, types: int, groups: int, limbs: int) -> None:
        """Make room for this many types and groups, and for numbers this wide."""
        self._budget.hold("table", self.bytes_for(self._plan, types, groups, limbs))
        if types > self._types:
            self._add_types(types)
        held = self._prefixes.shape[1]
        needed = 0 if self._plan.max_gap else groups * self._width
        self.counts = resized(self.counts, limbs)
        self._prefixes = resized(self._prefixes, limbs, held if needed <= held else groups * 3 // 2 * self._width)

    @property
    def _width(self) -> int:
        """The number of sequences that an item can extend."""
        return int(self._starts[-2])

    @property
    def least_batch(self) -> int:
        """Roughly how many items it takes to repay the fixed cost of a segment."""
        return 0

    def _add_types(self, types: int) -> None:
        starts, numbers = np.array(level_starts(types, self._plan.max_size)), np.zeros(1, np.int64)
        limbs, groups = len(self.counts), self._prefixes.shape[1] // self._width
        counts, prefixes = np.zeros((limbs, starts[-1]), np.int64), np.zeros((limbs, groups, starts[-2]), np.int64)
        old_prefixes = self._prefixes.reshape(limbs, groups, self._width)
        for size, (begin, end) in enumerate(pairwise(self._starts)):
            counts[:, starts[size] + numbers] = self.counts[:, begin:end]
            if size < self._plan.max_size:
                prefixes[:, :, starts[size] + numbers] = old_prefixes[:, :, begin:end]
                numbers = (np.arange(self._types)[:, None] * types**size + numbers).ravel()
        self._types, self._starts, self.counts, self._prefixes = types, starts, counts, prefixes.reshape(limbs, -1)

    def _levels(self, counts: Wide, prefixes: Wide) -> kernels.Levels:
        return kernels.Levels(self._starts, counts, prefixes, np.zeros(self._width, np.int64))

    @property
    def _cost(self) -> int:
        return self._width + _PER_LEVEL * self._plan.max_size

    def _shares(self, items: int, scratch: int) -> list[tuple[int, int]]:
        """Stretches for as many threads as pay off, and as have room for `scratch` bytes each."""
        wanted = max(1, min(self._threads, items * self._cost // max(_WORTH_THREADS, 32 * self.counts.size)))
        threads = min(wanted, 1 + self._budget.room("scratch", (wanted - 1) * scratch) // scratch)
        return list(pairwise(items * share // threads for share in range(threads + 1)))

    def count(self, segment: Segment, sign: int = ADD) -> None:
        if self._plan.adjacent:
            bounds = np.append(np.flatnonzero(segment.distances() == 0), segment.size)
            context = np.where(segment.roles == STARTS | ENDS, np.int32(BLANK), segment.types)
            self.count_adjacent(Stretches(segment.types, bounds), Stretches(context, bounds), sign)
            return
        if self._plan.max_gap:
            self._count_with_gaps(segment, sign)
            return
        bounds = np.concatenate([[0], np.flatnonzero(segment.groups[1:] != segment.groups[:-1]) + 1, [segment.size]])
        least = max(8 * self._plan.max_size * self._types, _WORTH_A_PIECE // self._cost)
        levels, done = self._levels(self.counts, self._prefixes), 0
        for long in np.flatnonzero(np.diff(bounds) >= least):
            begin, end = bounds[long : long + 2].tolist()
            self._sweep(levels, segment, self.counts, done, begin, sign)
            step = max(4 * _PER_CALL * self._threads // self._cost, least)
            for start in range(begin, end, step):
                for piece in self._pieces(segment.types[start : min(start + step, end)]):
                    kernels.append_piece(levels, int(segment.groups[begin]), piece)
            done = end
        self._sweep(levels, segment, self.counts, done, segment.size, sign)

    def count_adjacent(self, items: Stretches, context: Stretches, sign: int = ADD) -> None:
        """Under `--max-gap 1`, the occurrences in `items` except those that lie wholly in their `context`."""
        (counts,) = self.counts  # one limb holds the number of items
        if sign == ADD:
            table_bytes = counts.nbytes // 2  # `bytes_for` has room for four
            more = self._budget.room("scratch", self._threads * table_bytes) // table_bytes
            add_adjacent(counts, self._starts, items, min(self._threads, 4 + max(more, 0)))
        else:
            add_each_size(counts, self._starts, items, -1)
        add_each_size(counts, self._starts, context, -1 if sign == ADD else 1)

    def _pieces(self, types: Ints) -> list[Wide]:
        def counted(share: tuple[int, int]) -> Wide:
            piece = self._levels(np.zeros_like(self.counts), self._prefixes)
            block = _aligned_zeros(len(self.counts), self.counts.shape[1], self._width)
            kernels.count_piece(piece, block, types[slice(*share)], _block_length(self._plan.max_size))
            return piece.counts

        shares = self._shares(len(types), 2 * self.counts.nbytes)
        return run_all(counted, shares, len(shares)) if len(shares) > 1 else [counted(shares[0])]

    def _count_with_gaps(self, segment: Segment, sign: int) -> None:
        limbs, added = len(self.counts), int(self._starts[-3])
        ring = added * (1 + int(min(segment.distances().max(), segment.reach[-1])))
        self._budget.hold("recent", 8 * limbs * ring)

        def sweep(part: Segment, counts: Wide, sign: int) -> Wide:
            levels = self._levels(counts, np.zeros((limbs, self._width), np.int64))
            self._sweep(levels, part, np.empty((limbs, ring), np.int64), 0, part.size, sign)
            return counts

        shares = self._shares(segment.size, self.counts.nbytes + 8 * limbs * ring)
        if sign != ADD or len(shares) == 1:
            sweep(segment, self.counts, sign)
        else:
            parts = [segment.ending_in(*share, self._plan.max_size) for share in shares]
            for counts in run_all(lambda part: sweep(part, np.zeros_like(self.counts), ADD), parts, len(parts)):
                add_at(self.counts, np.arange(counts.shape[1]), counts)
        self._budget.hold("recent", 0)

    def _sweep(self, levels: kernels.Levels, segment: Segment, recent: Wide, begin: int, end: int, sign: int) -> None:
        step = 1 + _PER_CALL // (self._cost * len(self.counts))
        for start in range(begin, end, step):
            kernels.sweep(levels, segment, recent, start, min(start + step, end), sign)

    def undo(self, oldest: Items) -> None:
        """Without a gap limit, take back the first items of their groups."""
        levels, step = self._levels(self.counts, self._prefixes), 1 + _PER_CALL // (8 * self._cost)
        for start in range(0, oldest.size, step):
            kernels.undo(levels, oldest.types[start : start + step], oldest.groups[start : start + step])

    def places(self, size: int) -> Longs:
        begin, end = self._starts[size : size + 2]
        return begin + np.flatnonzero(self.counts[:, begin:end].any(axis=0))

    def sizes(self, places: Integers) -> Integers:
        return np.searchsorted(self._starts, places, "right") - 1

    def sequences_at(self, places: Integers, size: int) -> Ints:
        numbers, sequences = places - self._starts[size], np.empty((size, len(places)), np.int32)
        for step in range(size):
            numbers, sequences[step] = np.divmod(numbers, self._types)
        return sequences

    def locate(self, sequences: Ints, create: bool) -> Longs:
        return self._starts[len(sequences)] + self._types ** np.arange(len(sequences)) @ sequences

    def prefixes(self) -> Entries:
        used = np.bitwise_or.reduce(self._prefixes)
        used[:: self._width] = False
        indexes = np.flatnonzero(used)
        return Entries(indexes // self._width, indexes % self._width, self._prefixes[:, indexes])

    def add_prefixes(self, entries: Entries) -> None:
        add_at(self._prefixes, entries.owners * self._width + entries.places, entries.weights)

    def keep_groups(self, groups: Integers) -> None:
        """Forget the prefixes of all other groups, and number these from 0."""
        if self._prefixes.size:
            limbs = len(self.counts)
            self._prefixes = self._prefixes.reshape(limbs, -1, self._width).take(groups, axis=1).reshape(limbs, -1)
