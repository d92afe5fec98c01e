"""What chance must respect in a log: each group's extent, the calendar, and each type's own stream."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from epimine.errors import EpimineError
from epimine.log.build import stable_order
from epimine.log.clock import SECONDS_PER_UNIT
from epimine.log.eventlog import EventLog
from epimine.runtime.arrays import Flags, Integers, Longs
from epimine.significance.group_times import TimeIndex, landmarks_of

# A group's period is the longest of these that it spans often enough.
_CYCLES_NEEDED = {"m": 3, "h": 3, "d": 3, "w": 6}
# So that a time within a group plus a few windows fits 63 bits.
_WIDEST_SPAN, _WIDEST_WINDOW = 2**62, 2**60


class Terrain:
    """A log, which must have events, and a window."""

    def __init__(self, log: EventLog, window: int | None) -> None:
        self.log = log
        firsts, lasts = log.times[log.group_starts[:-1]], log.times[log.group_starts[1:] - 1]
        if (lasts - firsts).view(np.uint64).max() >= _WIDEST_SPAN:
            raise EpimineError(
                "The times span more than 2^62 ticks, too many to move about. Set a coarser --resolution."
            )
        self.spans: Longs = lasts - firsts + 1
        self.groups = np.repeat(np.arange(log.group_count, dtype=np.int32), np.diff(log.group_starts))
        self.ages: Longs = log.times - firsts[self.groups]  # ticks since the group's first event
        self.window = min(window or _WIDEST_WINDOW, int(self.spans.max()), _WIDEST_WINDOW)
        # Text has exactly one event at each tick.
        self.is_text = bool((self.ages == np.arange(len(log)) - log.group_starts[self.groups]).all())
        self.periods = self._periods()
        self.by_type = stable_order(log.types)
        self.type_starts = np.append(0, np.cumsum(np.bincount(log.types, minlength=len(log.type_names))))

    @cached_property
    def landmarks(self) -> TimeIndex:
        return landmarks_of(self.ages, self.log.group_starts, self.spans)

    def _periods(self) -> Longs:
        """For each group, the calendar's period in ticks, or 0. Plain numbers count as seconds: at worst, in vain."""
        periods = np.zeros(len(self.spans), np.int64)
        for unit, cycles in _CYCLES_NEEDED.items():
            ticks = SECONDS_PER_UNIT[unit] / self.log.clock.tick
            if ticks.denominator == 1 and self.window <= ticks:
                periods[self.spans >= cycles * int(ticks)] = int(ticks)
        return periods

    def events_of(self, code: int) -> Longs:
        return self.by_type[self.type_starts[code] : self.type_starts[code + 1]]

    def stream_starts(self, events: Longs) -> Flags:
        """Which of the events, sorted by type and group in either order, are the first of their type and group."""
        starts = np.ones(len(events), np.bool_)
        starts[1:] = (np.diff(self.log.types[events]) != 0) | (np.diff(self.groups[events]) != 0)
        return starts

    def part(self, events: Longs) -> EventLog:
        """A log of some events, given in order, whose `rows` are their positions in the whole."""
        return self.log_of(self.ages[events], self.log.types[events], self.groups[events], events)

    def log_of(self, ages: Longs, types: Integers, groups: Integers, events: Longs) -> EventLog:
        """Good for counting only: the names of groups are not carried along."""
        starts = np.flatnonzero(np.concatenate([[True], groups[1:] != groups[:-1], [True]]))[: len(events) + 1]
        return replace(self.log, times=ages, types=types, rows=events, group_starts=starts, start=None, end=None)
