"""What chance must respect in a log: each group's extent, the calendar, and each type's own stream."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from epimine.counting.occurrences import first_at_least
from epimine.errors import EpimineError
from epimine.log.build import stable_order
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Flags, Longs, Positions, signed, unsigned
from epimine.runtime.durations import SECONDS_PER_UNIT
from epimine.runtime.jit import inline, kernel

# A group's period is the longest of these that it spans often enough.
_CYCLES_NEEDED = {"m": 3, "h": 3, "d": 3, "w": 6}
_UNBROKEN_IN_TEXT = 0.9  # the share of events that follow another at the next tick
# So that a time within a group plus a few windows fits 63 bits.
_WIDEST_SPAN, _WIDEST_WINDOW = 2**62, 2**60


class GroupTimes:
    """The times of a log, which must have events, as ages within their groups; and a window that fits them."""

    def __init__(self, log: SortedEvents, window: int | None) -> None:
        self.log = log
        firsts, lasts = log.first_and_last_times()
        if (lasts - firsts).view(np.uint64).max() >= _WIDEST_SPAN:
            raise EpimineError(
                "The times span more than 2^62 ticks, too many to move about. Set a coarser --resolution."
            )
        self.spans: Longs = lasts - firsts + 1
        self.groups = log.group_numbers()
        self.ages: Longs = log.times - firsts[self.groups]  # ticks since the group's first event
        self.window = min(window or _WIDEST_WINDOW, int(self.spans.max()), _WIDEST_WINDOW)
        # Text has one event at each tick, apart from a few holes such as the unknown bases of DNA.
        steps = np.diff(self.ages)[self.groups[1:] == self.groups[:-1]]
        self.is_text = bool(steps.all() and np.count_nonzero(steps == 1) >= _UNBROKEN_IN_TEXT * len(steps))
        self.by_type = stable_order(log.types)
        self.type_starts = np.append(0, np.cumsum(np.bincount(log.types, minlength=len(log.type_names))))

    @cached_property
    def index(self) -> "TimeIndex":
        return _time_index_of(self.ages, self.log.group_starts, self.spans)

    @cached_property
    def periods(self) -> Longs:
        """For each group, the calendar's period in ticks, or 0. Plain numbers are harmlessly taken as seconds.

        A period does not hold for windows that are longer than it.
        """
        periods = np.zeros(len(self.spans), np.int64)
        for unit, cycles in _CYCLES_NEEDED.items():
            ticks = SECONDS_PER_UNIT[unit] / self.log.clock.tick
            if ticks.denominator == 1:
                periods[self.spans >= cycles * int(ticks)] = int(ticks)
        return periods

    def events_of(self, code: int) -> Longs:
        return self.by_type[self.type_starts[code] : self.type_starts[code + 1]]

    def stream_starts(self, events: Longs) -> Flags:
        """Which of the events, sorted by type and group in either order, are the first of their type and group."""
        starts = np.ones(len(events), np.bool_)
        starts[1:] = (np.diff(self.log.types[events]) != 0) | (np.diff(self.groups[events]) != 0)
        return starts


class TimeIndex(NamedTuple):
    """Finds the event at any time of a group in about one step.

    A group's time is cut into equal stretches, about as many as it has events.
    """

    firsts: Positions  # for each stretch, the first event of it or of a later one
    starts: Longs  # for each group, where its stretches begin
    shifts: Longs  # for each group, log2 of the length of a stretch


def _time_index_of(ages: Longs, group_starts: Longs, spans: Longs) -> TimeIndex:
    shifts = np.frexp(spans // np.diff(group_starts))[1].astype(np.int64)
    starts = np.append(0, np.cumsum((spans >> shifts) + 1))
    index = TimeIndex(np.empty(starts[-1], np.uint32), starts, shifts)
    _fill(ages, group_starts, index)
    return index


@kernel
def _fill(ages: Longs, group_starts: Longs, index: TimeIndex) -> None:
    for group in range(len(group_starts) - 1):
        event, begin = group_starts[group], index.starts[group]
        for stretch in range(index.starts[group + 1] - begin):
            while event < group_starts[group + 1] and ages[event] >> index.shifts[group] < stretch:
                event += 1
            index.firsts[begin + stretch] = event


@inline
def _stretch_of(index: TimeIndex, group: int, age: int) -> int:
    stretch = index.starts[unsigned(group)] + (max(age, 0) >> index.shifts[unsigned(group)])
    return min(stretch, index.starts[unsigned(group + 1)] - 1)


@inline
def first_from(index: TimeIndex, group: int, ages: Longs, age: int) -> int:
    """The first position of a group that is at least `age` old, or its end, which is also that of `ages`."""
    return first_at_least(ages, signed(index.firsts[unsigned(_stretch_of(index, group, age))]), -1, age)
