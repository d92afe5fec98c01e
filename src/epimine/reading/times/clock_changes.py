"""The hour that comes twice when the clocks go back, as the order of the rows shows it."""

from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

_HOUR = 3600
_JITTER = 60  # seconds by which the rows of a log in order may be swapped, as when several threads write it
_MONTHS = (3, 4, 10, 11)  # of autumn, in the south and in the north
_SUNDAY = 6
_LAST_HOUR = 4


class Passes:
    """For --repeated-hour row-order: the first pass lasts until the times step back."""

    def __init__(self, last: int | None, second: bool | None, met: bool) -> None:
        self.last, self.second, self.met = last, second, met

    def are_second(self, local: NDArray[np.int64], repeated: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Which of the local times at the places `repeated` are in the second pass."""
        seconds, last_place = [], -1
        for place in repeated.tolist():
            before = int(local[place - 1]) if place else self.last
            back = 0 if before is None else before - int(local[place])
            if place == last_place + 1 and self.second is not None and abs(back) < _HOUR:
                self.second = self.second or back > _JITTER
            else:
                # A row from before the hour, or long after it, shows that another device's night begins.
                self.second = 0 < back <= _HOUR
            seconds.append(self.second)
            last_place = place
        self.last, self.met = int(local[-1]), self.met or bool(seconds)
        if last_place != len(local) - 1:
            self.second = None
        return np.array(seconds, bool)


class UnmarkedChange:
    """Looks, in dates that name no zone, for a source that is in order except where the clocks may have gone back."""

    def __init__(self, ends: tuple[int, ...]) -> None:
        self.ends = ends  # the first and the last time read
        self._source: int | None = None
        self._in_order, self._rises = True, False
        self._steps: list[tuple[int, int]] = []  # in this source, or into it
        self._earlier_step: tuple[int, int] | None = None

    @property
    def step(self) -> tuple[int, int] | None:
        """The times before and after the first such change. Several steps back and no other are a log newest first."""
        found = self._steps and (self._rises or len(self._steps) == 1)
        return self._earlier_step or (self._steps[0] if found else None)

    def look(self, local: NDArray[np.int64], source: int, weekdays_known: bool) -> None:
        first = int(local[0])
        last = self.ends[-1] if self.ends else first
        self.ends = self.ends[0] if self.ends else first, int(local[-1])
        if source != self._source:
            # Files come in any order, but a log may also be rotated in that very hour.
            if not (self._in_order and may_be_change(last, first, weekdays_known)):
                last = first
            self._earlier_step, self._steps = self.step, []
            self._source, self._in_order, self._rises = source, True, False
        if not self._in_order:
            return
        if first >= last and (local[1:] >= local[:-1]).all():  # as nearly always
            self._rises = self._rises or int(local[-1]) > last
            return
        steps = np.diff(local, prepend=last)
        self._rises = self._rises or bool(steps.max() > 0)
        for place in np.flatnonzero(steps < -_JITTER):
            before, after = int(local[place] - steps[place]), int(local[place])
            if not may_be_change(before, after, weekdays_known):
                self._in_order, self._steps = False, []
                return
            self._steps.append((before, after))


def may_be_change(before: int, after: int, weekdays_known: bool = True) -> bool:
    """Whether a step between two local times is of the size, and on a night, at which clocks go back."""
    if not _HOUR // 2 <= before - after <= _HOUR:
        return False
    night = as_date(after)
    return night.month in _MONTHS and night.hour < _LAST_HOUR and (night.weekday() == _SUNDAY or not weekdays_known)


def as_date(local: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=local)
