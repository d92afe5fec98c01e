"""Counts over time, in bins that every chart of the page shares."""

import math
from typing import NamedTuple

import numpy as np

from epimine.log.eventlog import EventLog
from epimine.page.wording import moments
from epimine.runtime.arrays import Integers, Longs

MOST_TYPES = 100
_MOST_BINS = 170
_DAY = 86_400
# Bins that divide a day, or are whole days, do not beat against the daily rhythm.
_ROUND_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 14_400, 21_600, 43_200, _DAY, 2 * _DAY)


class Bars(NamedTuple):
    """A bar chart, as a path in a box that is `bins` wide and 100 high."""

    path: str
    bins: int
    peak: int

    @classmethod
    def of(cls, counts: Integers, bar_width: float = 1) -> "Bars":
        peak = int(counts.max(initial=0))
        heights = np.maximum(100 * counts // max(peak, 1), 6)  # so that a lone event shows beside a flood
        bars = (f"M{at} 100v-{heights[at]}h{bar_width:g}V100" for at in np.flatnonzero(counts))
        return cls("".join(bars), len(counts), peak)


class Activity(NamedTuple):
    code: int | None  # None for several types
    name: str
    events: int
    bars: Bars


class TimeAxis:
    def __init__(self, log: EventLog, first: int, last: int) -> None:
        self._log, clock = log, log.clock
        least = (last - first) / _MOST_BINS
        widths = [digit * 10**power for power in range(19) for digit in (1, 2, 5)]
        if clock.dated and least * clock.tick > 0.5:
            seconds = [*_ROUND_SECONDS, 7 * _DAY * math.ceil(least * clock.tick / (7 * _DAY))]
            widths = [math.ceil(length / clock.tick) for length in seconds]
        self.width = next(width for width in widths if width >= least)
        self._first_bin = first // self.width
        self.count = last // self.width - self._first_bin + 1
        span = (last - first) * clock.tick
        form = "%Y-%m-%d" if span > 6 * _DAY else "%Y-%m-%d %H:%M" if span > 600 else "%H:%M:%S%.f"
        self.labels = moments(clock, [first, (first + last) // 2, last], form)

    def bars(self, times: Longs) -> Bars:
        return Bars.of(np.bincount(times // self.width - self._first_bin, minlength=self.count))

    def by_type(self, wanted: set[int]) -> list[Activity]:
        """All events, then the commonest types and the `wanted` ones, then the rest together."""
        log = self._log
        totals = np.bincount(log.types, minlength=len(log.type_names))
        ranked = np.argsort(-totals, kind="stable").tolist()
        shown = [code for rank, code in enumerate(ranked) if rank < MOST_TYPES or code in wanted]
        rows = np.full(len(totals), len(shown))
        rows[shown] = np.arange(len(shown))
        cells = rows[log.types] * self.count + (log.times // self.width - self._first_bin)
        counts = np.bincount(cells, minlength=(len(shown) + 1) * self.count).reshape(-1, self.count)
        activity = [Activity(None, "All events", len(log), Bars.of(counts.sum(axis=0)))]
        for code, row in zip(shown, counts, strict=False):
            activity.append(Activity(code, log.type_names[code], int(totals[code]), Bars.of(row)))
        if others := len(totals) - len(shown):
            activity.append(Activity(None, f"Other types ({others:,})", int(counts[-1].sum()), Bars.of(counts[-1])))
        return activity
