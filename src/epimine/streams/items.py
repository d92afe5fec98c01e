"""Items as arrays of codes: the backlog that a counter keeps, and the segments in which tables count them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.reading.formats.dna_kernels import BLANK
from epimine.runtime.arrays import Flags, Integers, Ints, Longs, grown, unsigned
from epimine.runtime.jit import kernel
from epimine.streams.plan import LATEST, Limit

# An item's role in a segment: whether the occurrences that start at it, and those that end at it, are counted.
STARTS, ENDS = 1, 2


class Items(NamedTuple):
    types: Ints  # or `BLANK`, for one that takes up a position and is no event
    groups: Ints
    times: Longs  # nanoseconds; empty where no limit is in time

    @classmethod
    def joined(cls, parts: "list[Items]") -> "Items":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.types)

    def pick(self, which: slice | Integers) -> "Items":
        return Items(self.types[which], self.groups[which], self.times[which] if len(self.times) else self.times)

    @property
    def has_blanks(self) -> bool:
        return bool(self.types.min(initial=0) == BLANK)

    def without_blanks(self) -> "Items":
        return self.pick(self.types != BLANK) if self.has_blanks else self


NO_ITEMS = Items(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64))


class Segment(NamedTuple):
    """Items that a table counts in one call: sorted by group, and in order within each."""

    types: Ints
    groups: Ints
    roles: NDArray[np.int8]
    reach: Longs  # the first item that may be the step before this one; empty without a gap limit

    @classmethod
    def of(cls, max_gap: Limit | None, *parts: tuple[Items, int]) -> "Segment":
        """The segment of consecutive parts of the stream, each with the role of its items."""
        items = Items.joined([part for part, _ in parts])
        roles = np.concatenate([np.full(part.size, role, np.int8) for part, role in parts])
        if (items.groups[1:] < items.groups[:-1]).any():
            order = stable_order(items.groups)
            items, roles = items.pick(order), roles[order]
        positions = None
        if items.has_blanks:
            positions = np.flatnonzero(items.types != BLANK)
            items, roles = items.pick(positions), roles[positions]
        reach = np.empty(items.size if max_gap else 0, np.int64)
        if max_gap:
            clock = items.times if max_gap.timed else np.arange(items.size) if positions is None else positions
            _find_reach(items.groups, clock, max_gap.length, reach)
        return cls(items.types, items.groups, roles, reach)

    @property
    def size(self) -> int:
        return len(self.types)

    def distances(self) -> Longs:
        """How many items may be the step before each, under a gap limit."""
        return np.arange(len(self.reach)) - self.reach

    def with_twins(self, types: Ints) -> "Segment":
        """After each item comes one of the given type, in the same position."""
        both = np.stack([self.types, types], axis=1).ravel()
        return Segment(both, np.repeat(self.groups, 2), np.repeat(self.roles, 2), np.repeat(2 * self.reach, 2))

    def first(self, count: int) -> "Segment":
        return Segment._make(column[:count] for column in self)

    def ending_in(self, begin: int, end: int, max_size: int) -> "Segment":
        """Under a gap limit, the shortest segment that counts just the occurrences which end at these items."""
        first = begin
        for _ in range(max_size - 1):
            first = int(self.reach[first])
        roles = self.roles[first:end].copy()
        roles[: begin - first] &= STARTS
        return Segment(
            self.types[first:end], self.groups[first:end], roles, np.maximum(self.reach[first:end] - first, 0)
        )


@kernel
def _find_reach(groups: Ints, clock: Longs, max_gap: int, reach: Longs) -> None:
    first = 0
    for item in range(len(groups)):
        while groups[first] != groups[item] or unsigned(clock[item] - clock[first]) > unsigned(max_gap):
            first += 1
        reach[item] = first


def stable_order(keys: Integers) -> Longs:
    """The stable sorting order of keys that are not negative. A plain sort of packed pairs is much the fastest."""
    if len(keys) > 2**32 or keys.max(initial=0) >= 2**31:
        return np.argsort(keys, kind="stable")
    pairs = keys.astype(np.int64) << 32 | np.arange(len(keys))
    pairs.sort()
    return pairs & (2**32 - 1)


def before(items: Items, later: Items, span: Limit, groups: int) -> Items:
    """Those of `items` that lie within `span` before the `later` ones of their group."""
    if span.timed:
        return of_groups(items.pick(slice(_first_from(items, int(later.times[0]) - span.length), None)), later, groups)
    items = of_groups(items, later, groups)
    return items.pick(
        _newest(items.groups, span.length) if groups > 1 else slice(max(items.size - span.length, 0), None)
    )


def after(items: Items, earlier: Items, span: Limit, groups: int) -> Items:
    """Those of `items` that lie within `span` after the `earlier` ones of their group."""
    if span.timed:
        return of_groups(
            items.pick(slice(_first_from(items, int(earlier.times[-1]) + span.length + 1))), earlier, groups
        )
    items = of_groups(items, earlier, groups)
    return items.pick(_newest(items.groups[::-1], span.length)[::-1] if groups > 1 else slice(span.length))


def of_groups(items: Items, others: Items, groups: int) -> Items:
    """Those of `items` that share a group with any of the `others`."""
    return items.pick(np.flatnonzero(marked(others.groups, groups)[items.groups])) if groups > 1 else items


def marked(codes: Integers, count: int) -> Flags:
    """For each of `count` codes, whether it is among `codes`."""
    marks = np.zeros(count + 1, np.bool_)  # the last is for blanks
    _mark(codes, marks)
    return marks[:count]


@kernel
def _mark(codes: Integers, marks: Flags) -> None:
    """Indexing in NumPy would first widen every code, and take four times as long."""
    for code in codes:
        marks[code] = True


def renumbered(types: Integers, codes: Integers) -> Ints:
    """The new code of each type. Blanks stay."""
    return np.append(codes, BLANK).astype(np.int32).take(types)


def _first_from(items: Items, time: int) -> int:
    return items.size if time > LATEST else int(np.searchsorted(items.times, max(time, -LATEST)))


def _newest(groups: Ints, count: int) -> Flags:
    """Whether each item is among the last `count` of its group."""
    order, newest = stable_order(groups), np.ones(len(groups), np.bool_)
    ordered, older = groups[order], max(len(groups) - count, 0)
    newest[order[:older]] = ordered[:older] != ordered[len(groups) - older :]
    return newest


class Backlog:
    """Items in the order of their arrival. Adding new ones, or dropping the oldest, does not move the others."""

    def __init__(self, items: Items = NO_ITEMS) -> None:
        self._room, self.size = items, items.size

    @property
    def items(self) -> Items:
        return self._room.pick(slice(self.size))

    @property
    def bytes(self) -> int:
        return sum(column.nbytes for column in self.items)

    def append(self, items: Items) -> None:
        if not self.size:
            self._room = items
        else:
            stop = self.size + items.size
            if stop > self._room.size:
                self._room = Items._make(
                    grown(old, stop * 3 // 2, self.size) if len(old) else old for old in self._room
                )
            types, groups, times = self._room.pick(slice(self.size, stop))
            types[:], groups[:], times[:] = items
        self.size += items.size

    def keep_newest(self, limit: Limit, groups: int) -> Items:
        """Drop and return what is older than `limit`: in time, at most its length before the latest item stays."""
        items = self.items
        if not self.size:
            return items
        if not limit.timed and groups > 1:
            stays = _newest(items.groups, limit.length)
            self._room, self.size = items.pick(stays), int(np.count_nonzero(stays))
            return items.pick(~stays)
        first = _first_from(items, int(items.times[-1]) - limit.length) if limit.timed else self.size - limit.length
        first = max(first, 0)
        self._room, self.size = self._room.pick(slice(first, None)), self.size - first
        return items.pick(slice(first))
