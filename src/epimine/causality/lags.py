"""Counting, for each event of one type, the events around it by type and lag."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.causality.regression import DesignMatrix, Floats
from epimine.errors import EpimineError
from epimine.runtime.arrays import Integers, Ints, Longs, Positions
from epimine.runtime.jit import inline, kernel
from epimine.runtime.memory import require_memory

NO_COLUMN = -1
MOST_TICKS = 2**61  # in a span or a window, so that their sums fit 64 bits

_ROWS_AT_ONCE = 1 << 15
_LEAST_STRIDE = 16
_GAPS_IN_A_RUN, _SHARE_IN_STEP = 8, 0.9


class _Arrays(NamedTuple):
    types: Ints
    counts_before: Ints  # [block, type], so that a long range costs no more than two blocks
    stride: int  # the events in a block


class LagIndex:
    """The events that can act on each group: its own, or those of its neighbours. They are sorted by group and time."""

    def __init__(self, times: Longs, types: Ints, group_starts: Longs, type_count: int) -> None:
        self.times, self.types, self._group_starts = times, types, group_starts
        counts = np.bincount(types, minlength=type_count)
        self._by_type = np.argsort(types.astype(np.uint16), kind="stable").astype(np.int32)
        self._type_starts = np.append(0, np.cumsum(counts))
        stride = max(type_count, _LEAST_STRIDE)
        blocks = len(times) // stride + 1
        in_blocks = np.bincount(np.arange(len(times)) // stride * type_count + types, minlength=blocks * type_count)
        counts_before = np.zeros((blocks + 1, type_count), np.int32)
        np.cumsum(in_blocks.reshape(blocks, type_count), axis=0, out=counts_before[1:])
        self._arrays = _Arrays(types, counts_before, stride)

    def positions_of(self, code: int) -> Ints:
        return self._by_type[self._type_starts[code] : self._type_starts[code + 1]]

    def ranks(self, code: int, bounds: Ints) -> Ints:
        """[bound, event]: how many events of one type come before each position in bounds[event, bound]."""
        ranks = np.empty(bounds.shape[::-1], np.int32)
        _rank(self.positions_of(code), np.ascontiguousarray(bounds), ranks)
        return ranks

    def bounds(self, times: Longs, groups: Ints, offsets: Longs) -> Ints:
        """`find_bounds` for events of the given times and groups."""
        return find_bounds(self.times, self._group_starts[groups], self._group_starts[groups + 1], times, offsets)

    def columns(self, bounds: Ints, column_of: Ints, exposures: Floats) -> DesignMatrix:
        """The counts of events between each bound and the next, added up in the columns `column_of[type, range]`."""
        is_wanted = column_of != NO_COLUMN
        summed = np.bincount(column_of[is_wanted], exposures[is_wanted]).astype(float)
        ends = np.zeros(len(summed), np.int64)
        self._count(bounds, column_of, ends, np.empty(0, np.uint32), np.empty(0, np.float32))
        starts = np.append(0, np.cumsum(ends))
        require_memory(8 * int(starts[-1]))
        matrix = DesignMatrix(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32), summed)
        self._count(bounds, column_of, starts[:-1].copy(), matrix.rows, matrix.values)
        return matrix

    def _count(self, bounds: Ints, column_of: Ints, ends: Longs, rows: Positions, values: NDArray[np.float32]) -> None:
        entries = _Entries(np.zeros(len(column_of), np.int64), np.full(len(ends), -1, np.int64), ends, rows, values)
        for begin in range(0, len(bounds), _ROWS_AT_ONCE):
            _count_ranges(self._arrays, bounds, begin, min(begin + _ROWS_AT_ONCE, len(bounds)), column_of, entries)


def find_bounds(among: Longs, begins: Longs, ends: Longs, times: Longs, offsets: Longs) -> Ints:
    """[event, offset]: the first position of the event's range of `among` that is at least its time plus the offset.

    The events are sorted by group and time, and the offsets rise.
    """
    bounds = np.empty((len(times), len(offsets)), np.int32)
    _find_bounds(among, begins, ends, times, offsets, bounds)
    return bounds


def exposures_of(times: Longs, types: Ints, type_count: int, offsets: Longs, span: int) -> Floats:
    """[type, range]: the pairs of an event and a tick from 0 up to `span`, where the event is so far from the tick."""
    exposures, inner = np.zeros((type_count, len(offsets) - 1)), np.zeros(type_count)
    _expose(times, types, offsets, span, exposures, inner)
    return exposures + np.outer(inner, np.diff(offsets))


def without_lulls(sorted_times: Longs, longest: int) -> Longs:
    """The times from 0, with every longer gap shortened to `longest`."""
    gaps = np.minimum(np.diff(sorted_times, prepend=sorted_times[:1]).view(np.uint64), min(longest, MOST_TICKS))
    if gaps.sum(dtype=float) >= MOST_TICKS:
        raise EpimineError("The log spans too many ticks. Give a coarser --resolution.")
    return np.cumsum(gaps.view(np.int64))


def clock_step(times: Longs) -> int:
    """The ticks between the times that a log really uses, such as 60 where nearly all fall on whole minutes.

    In a finer unit, unrelated events would share a tick far more often than their rates allow.
    """
    gaps = np.diff(np.sort(times)).view(np.uint64)
    gaps = gaps[gaps > 0]
    if len(gaps) < _GAPS_IN_A_RUN:
        return 1
    divisors, runs = np.unique(np.gcd.reduceat(gaps, np.arange(0, len(gaps), _GAPS_IN_A_RUN)), return_counts=True)
    step = min(int(divisors[runs.argmax()]), MOST_TICKS)
    return step if (gaps % step == 0).mean() >= _SHARE_IN_STEP else 1


class _Entries(NamedTuple):
    counts: Longs  # of each type, in the range at hand
    last_rows: Longs  # of each column
    ends: Longs
    rows: Positions  # empty while the entries are only being counted
    values: NDArray[np.float32]


@inline
def first_at_least(times: Integers, begin: Any, end: Any, time: Any) -> Any:
    """The first position from `begin` on whose time is at least `time`, or `end`. It is quick if that is near."""
    if begin == end or times[begin] >= time:
        return begin
    step = 1
    while begin + step < end and times[begin + step] < time:
        begin, step = begin + step, 2 * step
    end = min(begin + step, end)
    while end - begin > 1:
        middle = (begin + end) >> 1
        if times[middle] < time:
            begin = middle
        else:
            end = middle
    return end


@kernel
def _find_bounds(among: Longs, begins: Longs, ends: Longs, times: Longs, offsets: Longs, bounds: Ints) -> None:
    for row in range(len(times)):
        position = max(begins[row], np.int64(bounds[row - 1, 0])) if row else begins[row]
        for place in range(len(offsets)):
            position = first_at_least(among, position, ends[row], times[row] + offsets[place])
            bounds[row, place] = position


@kernel
def _rank(positions: Ints, bounds: Ints, ranks: Ints) -> None:
    for row in range(len(bounds)):
        rank = np.int64(ranks[0, row - 1] if row else 0)
        for place in range(len(ranks)):
            rank = first_at_least(positions, rank, len(positions), bounds[row, place])
            ranks[place, row] = rank


@kernel
def _expose(times: Longs, types: Ints, offsets: Longs, span: int, exposures: Floats, inner: Floats) -> None:
    """Events far from both ends of the log have whole ranges, and are only counted in `inner`."""
    for event in range(len(times)):
        time = times[event]
        if offsets[-1] <= time < span + offsets[0]:
            inner[types[event]] += 1
            continue
        for place in range(len(offsets) - 1):
            first, last = max(time - offsets[place + 1] + 1, 0), min(time - offsets[place] + 1, span)
            exposures[types[event], place] += max(last - first, 0)


@kernel
def _count_ranges(index: _Arrays, bounds: Ints, begin: int, end: int, column_of: Ints, entries: _Entries) -> None:
    stride, counts = index.stride, entries.counts
    for row in range(begin, end):
        for place in range(column_of.shape[1]):
            low, high = np.int64(bounds[row, place]), np.int64(bounds[row, place + 1])
            if high - low < stride:
                for position in range(low, high):
                    _enter(entries, row, column_of[index.types[position], place], 1)
                continue
            first, last = low // stride, high // stride
            for code in range(len(counts)):
                counts[code] = index.counts_before[last, code] - index.counts_before[first, code]
            for position in range(first * stride, low):
                counts[index.types[position]] -= 1
            for position in range(last * stride, high):
                counts[index.types[position]] += 1
            for code in range(len(counts)):
                if counts[code]:
                    _enter(entries, row, column_of[code, place], counts[code])


@inline
def _enter(entries: _Entries, row: int, column: int, count: int) -> None:
    if column == NO_COLUMN:
        return
    if entries.last_rows[column] != row:
        entries.last_rows[column] = row
        entries.ends[column] += 1
        if len(entries.rows):
            entries.rows[entries.ends[column] - 1], entries.values[entries.ends[column] - 1] = row, count
    elif len(entries.rows):
        entries.values[entries.ends[column] - 1] += count
