"""The hour that comes twice when the clocks go back, as the order of the rows shows it."""

from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

_HOUR = 3600
_JITTER = 60  # seconds by which the rows of a log in order may be swapped, as when several threads write it
_MONTHS = (3, 4, 10, 11)  # of autumn, in the south and in the north
_SUNDAY = 6
_LAST_HOUR = 4
_CLEARLY_RISING = 1000  # steps


class Passes:
    """For --repeated-hour row-order: the first pass lasts until the times step back, from the oldest row on.

    A source that begins with its newest row is still read from the top, so a piece of it is judged before the rows
    that precede it in time. If those show that it was misjudged, `misjudged` is a time of that night.
    """

    def __init__(self, last: int | None, second: bool | None, met: bool) -> None:
        self.last, self.second, self.met = last, second, met
        self._source: int | None = None
        self._falls = 0  # how far the steps back of this source outweigh its steps forward
        self._judged: dict[bool, int] = {}  # a repeated time of this source, by whether it was taken as newest first
        self._misjudged: int | None = None

    @property
    def misjudged(self) -> int | None:
        return self._misjudged or self._judged.get(not self._is_newest_first)

    @property
    def _is_newest_first(self) -> bool:
        return self._falls > 1

    def are_second(self, local: NDArray[np.int64], repeated: NDArray[np.integer], source: int) -> NDArray[np.bool_]:
        """Which of the local times at the places `repeated` are in the second pass."""
        is_repeated = np.zeros(len(local), bool)
        is_repeated[repeated] = True
        self._weigh_steps(local, is_repeated, source)
        if len(repeated):
            self._judged.setdefault(self._is_newest_first, int(local[repeated[0]]))
        if self._is_newest_first:
            is_second = self._from_the_bottom(local, is_repeated)
        else:
            is_second = _from_the_top(local, is_repeated, self.last, self.second)
        self.last, self.met = int(local[-1]), self.met or len(repeated) > 0
        self.second = bool(is_second[-1]) if is_repeated[-1] else None
        return is_second[repeated]

    def _weigh_steps(self, local: NDArray[np.int64], is_repeated: NDArray[np.bool_], source: int) -> None:
        goes_on = source == self._source
        if not goes_on:
            self._misjudged, self._source, self._falls, self._judged = self.misjudged, source, 0, {}
        falls = -np.sign(np.diff(local, prepend=self.last if goes_on and self.last is not None else local[0]))
        # Within the repeated hour a step may be that of the clocks, so it counts for less.
        is_within = is_repeated & np.append(self.second is not None, is_repeated[:-1])
        self._falls += int(falls @ np.where(is_within, 1, 3))

    def _from_the_bottom(self, local: NDArray[np.int64], is_repeated: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The last row of the piece before is judged again, as a check."""
        times = np.append(local[0] if self.last is None else self.last, local)
        is_repeated = np.append(self.second is not None, is_repeated)
        is_second = _from_the_top(times[::-1], is_repeated[::-1], None, None)[::-1]
        outside = np.flatnonzero(~is_repeated)
        begin = outside[-1] + 1 if len(outside) else 0
        # The piece ends before the clocks' step has come. Rows that follow those after the hour are in the second pass.
        if begin < len(times) and not is_second[begin:].any():
            is_second[begin:] = times[begin - 1] > times[begin] if begin else self.second
        if self.second is not None and self.second != is_second[0]:
            self._misjudged = self._misjudged or int(times[0])
        return is_second[1:]


def _from_the_top(
    local: NDArray[np.int64], is_repeated: NDArray[np.bool_], last: int | None, second: bool | None
) -> NDArray[np.bool_]:
    """Which times are in the second pass. `last` and `second` are of the row before, as in `Passes`."""
    is_second, last_place = np.zeros(len(local), bool), -1
    for place in np.flatnonzero(is_repeated).tolist():
        before = int(local[place - 1]) if place else last
        back = 0 if before is None else before - int(local[place])
        if place == last_place + 1 and second is not None and abs(back) < _HOUR:
            second = second or back > _JITTER
        else:
            # A row from before the hour, or long after it, shows that another device's night begins.
            second = 0 < back <= _HOUR
        is_second[place], last_place = second, place
    return is_second


class _NewestFirst:
    """The same search as `UnmarkedChange`'s, in one source, in case it begins with its newest row."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._in_order, self._falls = True, 0  # how many more steps go back than forward
        self._step: tuple[int, int] | None = None

    @property
    def step(self) -> tuple[int, int] | None:
        return self._step if self._in_order and self._falls > 0 else None

    def look(self, local: NDArray[np.int64], weekdays_known: bool) -> None:
        if not self._in_order:
            return
        steps = np.diff(local, prepend=local[0] if self._last is None else self._last)
        self._last, self._falls = int(local[-1]), self._falls - int(np.sign(steps).sum())
        for place in np.flatnonzero(steps > _JITTER):
            before, after = int(local[place]), int(local[place] - steps[place])
            if not may_be_change(before, after, weekdays_known):
                self._in_order = False
                return
            self._step = self._step or (before, after)
        # A dense log that begins with its oldest row may have no long step forward.
        self._in_order = self._falls > -_CLEARLY_RISING


class UnmarkedChange:
    """Looks, in dates that name no zone, for a source that is in order except where the clocks may have gone back."""

    def __init__(self, ends: tuple[int, ...]) -> None:
        self.ends = ends  # the first and the last time read
        self._source: int | None = None
        self._in_order, self._rises = True, False
        self._steps: list[tuple[int, int]] = []  # in this source, or into it
        self._earlier_step: tuple[int, int] | None = None
        self._newest_first = _NewestFirst()

    @property
    def step(self) -> tuple[int, int] | None:
        """The times before and after the first such change. Several steps back and no other are a log newest first."""
        found = self._steps and (self._rises or len(self._steps) == 1)
        return self._earlier_step or (self._steps[0] if found else None) or self._newest_first.step

    def look(self, local: NDArray[np.int64], source: int, weekdays_known: bool) -> None:
        first = int(local[0])
        last = self.ends[-1] if self.ends else first
        self.ends = self.ends[0] if self.ends else first, int(local[-1])
        if source != self._source:
            # Files come in any order, but a log may also be rotated in that very hour.
            if not (self._in_order and may_be_change(last, first, weekdays_known)):
                last = first
            self._earlier_step, self._steps = self.step, []
            self._source, self._in_order, self._rises, self._newest_first = source, True, False, _NewestFirst()
        self._newest_first.look(local, weekdays_known)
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
