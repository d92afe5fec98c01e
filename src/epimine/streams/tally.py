"""The counts of the items in scope, in whichever table suits them, in numbers wide enough never to overflow."""

import math
from collections import Counter
from itertools import chain

import numpy as np

from epimine.log.names import Names
from epimine.runtime.arrays import Integers, Ints, Longs
from epimine.runtime.memory import OutOfMemory
from epimine.streams.approximate import ApproximateTable, capacity
from epimine.streams.budget import MemoryBudget
from epimine.streams.contents import add_rows, prefix_rows, total_rows
from epimine.streams.dense import DenseTable, level_starts
from epimine.streams.expired import ExpiredGroups
from epimine.streams.items import ENDS, NO_ITEMS, STARTS, Items, Segment
from epimine.streams.per_group import group_prefix
from epimine.streams.plan import ANY_TYPE, Plan
from epimine.streams.sparse import SparseTable, node_bytes
from epimine.streams.wide import ADD, SUBTRACT, limbs_for

_DENSE_SPEEDUP = 32  # additions in a dense table that cost as much as one in a trie
_SMALL_TABLE = 32 * 2**20
_HUGE_BITS = 40  # no dense table has this many bits in its length


class Tally:
    def __init__(self, plan: Plan, budget: MemoryBudget, threads: int) -> None:
        self._plan, self._budget, self._threads = plan, budget, threads
        self.lengths: Longs = np.zeros(0, np.int64)  # the items in scope, of each group
        self.closed: Counter[int] = Counter()  # how many forgotten groups had each length
        self.expired = ExpiredGroups()
        self.types = 0  # that the table has room for
        self.most_in_gap = 0  # the most items that have been within the gap limit of one
        self.mean_in_gap = 0.0  # and their mean number in recent segments
        self._shape = 0, 0, 0
        self.table: DenseTable | SparseTable = self._new_table(dense=False)
        self._any_type_of = NO_ITEMS.types  # for each type that has been tracked, its group's `ANY_TYPE`

    def track(self, types: Names) -> None:
        """Give the table places for the given episodes: under `per_group`, in each group that has new types."""
        plan, known = self._plan, len(self._any_type_of)
        if not plan.episodes or len(types) == known:
            return
        assert isinstance(self.table, SparseTable)
        prefixes = list(dict.fromkeys(map(group_prefix, types.names[known:]))) if plan.per_group else [""]
        codes = {name: types.encode([prefix + name for prefix in prefixes]) for name in plan.tracked_types}
        self.table.track([np.array([codes[name] for name in sequence]) for sequence in plan.tracked], len(types))
        prefixes = list(map(group_prefix, types.names[known:])) if plan.per_group else [""] * len(types)
        self._any_type_of = np.append(self._any_type_of, types.encode([prefix + ANY_TYPE for prefix in prefixes]))

    def _count(self, segment: Segment, sign: int = ADD) -> None:
        if self._plan.has_totals:
            segment = segment.with_twins(self._any_type_of[segment.types])
        if segment.size:
            self.table.count(segment, sign)

    def _new_table(self, dense: bool) -> DenseTable | SparseTable:
        for part in ("table", "prefixes"):
            self._budget.hold(part, 0)
        if dense:
            return DenseTable(self._plan, self._budget, self._threads)
        return (ApproximateTable if self._plan.approximate_in else SparseTable)(self._plan, self._budget)

    def add(self, earlier: Items, items: Items, types: int, groups: int) -> None:
        """Count the occurrences that end at `items`. Under a gap limit, they may begin in the `earlier` ones.

        If the memory runs out, exact counts that are not a window's are left as they were.
        """
        segment = Segment.of(self._plan.max_gap, (earlier, STARTS), (items, STARTS | ENDS))
        if self._plan.max_gap and segment.size:
            distances = segment.distances()
            self.most_in_gap = max(self.most_in_gap, int(distances.max()))
            self.mean_in_gap = max(float(distances.mean()), self.mean_in_gap * 0.9)
        lengths = self.lengths
        self.lengthen(_per_group(items.without_blanks().groups, groups))
        try:
            self.fit(types)
            if isinstance(self.table, SparseTable) and not self._plan.max_gap and not self._plan.episodes:
                self._require_least_room(segment)
            self._count(segment)
        except OutOfMemory:
            self.lengths = lengths
            raise

    def _require_least_room(self, segment: Segment) -> None:
        """Refuse at once what cannot fit: any choice of one type from each part of a group is a sequence."""
        if not segment.size:
            return
        types = segment.types[segment.groups == np.bincount(segment.groups).argmax()]
        parts = np.array_split(types, min(self._plan.max_size, len(types)))
        least = math.prod(len(np.unique(part)) for part in parts) * node_bytes(1)
        if self._budget.room("table", min(least, 2**62)) < least:
            raise self._budget.exceeded()

    def remove(self, oldest: Items, later: Items) -> None:
        """Take back the occurrences that begin at `oldest`. `later` holds the items at which they may go on."""
        self.lengths -= _per_group(oldest.without_blanks().groups, len(self.lengths))
        table = self.table
        if self._plan.max_gap:
            self._count(Segment.of(self._plan.max_gap, (oldest, STARTS | ENDS), (later, ENDS)), SUBTRACT)
        elif isinstance(table, DenseTable):
            table.undo(oldest.without_blanks())
        else:
            table.take_prefixes(oldest.groups)
            self._count(Segment.of(None, (oldest, STARTS | ENDS), (later, ENDS)), SUBTRACT)
            table.take_prefixes(oldest.groups)
            self._count(Segment.of(None, (later, STARTS)))

    def lengthen(self, more: Longs) -> None:
        """Note more items for each group, new ones included."""
        more[: len(self.lengths)] += self.lengths
        self.lengths = more

    def keep_groups(self, groups: Integers) -> None:
        """No other group will go on. These, in rising order, are numbered from 0."""
        self.closed += _histogram(np.delete(self.lengths, groups))
        self.table.keep_groups(groups)
        self.lengths = self.lengths[groups]

    def divisors(self, sizes: list[int], groups: Names) -> dict[int, int]:
        """The sum over the groups of n (n - 1) ... (n - size + 1)."""
        lengths = self.lengths
        if self.expired.items:
            lengths = self.expired.joined_with(groups.names, lengths)["length"].to_numpy()
        histogram = self.closed + _histogram(lengths)
        return {size: sum(math.perm(length, size) * count for length, count in histogram.items()) for size in sizes}

    def fit(self, types: int, may_change: bool = True, coming: int = 0) -> None:
        """Make the table ready for all the items that `lengths` tells of, and choose it for `coming` more."""
        groups = len(self.lengths)
        items = int(self.lengths.sum()) + sum(length * count for length, count in self.closed.items())
        items += self.expired.items + coming
        shape = types, groups, items.bit_length()
        longest = max([int(self.lengths.max(initial=1)), self.expired.longest, *self.closed])
        limbs = max(limbs_for(items * self._most_ending_at_one(longest)), len(self.table.counts))
        changed = shape != self._shape or limbs > len(self.table.counts)
        if may_change and changed and self._wants_dense(types, items, limbs) != isinstance(self.table, DenseTable):
            with self._budget.restored_on_error():
                table = self._new_table(dense=not isinstance(self.table, DenseTable))
                table.fit(types, groups, limbs)
                for rows in chain(total_rows(self.table, self._plan.max_size), prefix_rows(self.table)):
                    add_rows(table, rows)
            self.table = table
        self.table.fit(types, groups, limbs)
        self._shape, self.types = shape, types

    def _most_ending_at_one(self, longest: int) -> int:
        steps = self._plan.max_size - 1
        unlimited = math.comb(longest, min(steps, longest // 2))
        return min(unlimited, max(self.most_in_gap, 1) ** steps) if self._plan.max_gap else unlimited

    def _wants_dense(self, types: int, items: int, limbs: int) -> bool:
        """Whether a dense table is faster, and neither too large nor much larger than a trie."""
        plan, groups, is_dense = self._plan, len(self.lengths), isinstance(self.table, DenseTable)
        if plan.episodes or not items or (isinstance(self.table, ApproximateTable) and any(self.table.floors)):
            return False
        if plan.max_size * math.log2(max(types, 2)) < _HUGE_BITS:
            starts, size = level_starts(types, plan.max_size), DenseTable.bytes_for(plan, types, groups, limbs)
            leeway = 2 if is_dense else 1  # so that a stream on the border does not go back and forth
            lengths = self.lengths.astype(np.float64)
            extended = self._prefixes_after(int(lengths @ lengths / max(lengths.sum(), 1)), types)
            nodes = min(self._possible_sequences(types), items * extended)
            nodes += 0 if plan.max_gap else groups * self._prefixes_after(int(lengths.sum()) // max(groups, 1), types)
            if (
                (plan.adjacent or starts[-2] <= leeway * _DENSE_SPEEDUP * extended)
                and size <= leeway * max(_SMALL_TABLE, 4 * nodes * node_bytes(limbs))
                and size <= self._budget.room("table", 2 * size) * 7 // 8
                and (not plan.approximate_in or 2 * starts[-1] <= capacity(plan, limbs + 1))
                and 8 * limbs * self.most_in_gap * starts[-3] <= self._budget.room("table", 2**40) - size
            ):
                return True
        return False

    def _possible_sequences(self, types: int) -> int:
        """About how many can occur. Under `per_group` none mixes two groups' types, as most of a dense table's do."""
        groups = max(len(self.lengths) + self.closed.total(), 1) if self._plan.per_group else 1
        return groups * int(level_starts(-(-types // groups), self._plan.max_size)[-1])

    def _prefixes_after(self, length: int, types: int) -> int:
        """About how many sequences an item can extend in a group of this length."""
        if self._plan.adjacent:
            return self._plan.max_size
        sizes = range(self._plan.max_size)
        choices = math.ceil(self.mean_in_gap) if self._plan.max_gap else types
        return sum(min(min(choices, types) ** size, math.comb(length, size)) for size in sizes)


def _per_group(codes: Ints, groups: int) -> Longs:
    return np.bincount(codes, minlength=groups) if groups > 1 else np.array([len(codes)])


def _histogram(lengths: Longs) -> Counter[int]:
    values, counts = np.unique(lengths[lengths > 0], return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
