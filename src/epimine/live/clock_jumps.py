"""Keeping a wrong time, far in the future, from making the rest of its group late.

A group has two lanes, which a consumer takes for two groups. An event so far on that nothing before it can matter
changes lanes, and the state that it leaves stays whole. Rows that go on from the earlier time find that state, so
none is lost or held back while it is open which time is right.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.automata.advance import EncodedEvents
from epimine.automata.layout import Records, elapsed
from epimine.log.batch import refine
from epimine.log.clock import Clock
from epimine.runtime.jit import inline, kernel

LANES = 2
_LEAST_RETURNS = 3  # rows in the lane behind, which outvote fewer rows ahead
_MARK_EVERY = 8
_LEAST_LATE = 2 * _MARK_EVERY + 4  # more than lie past the floor, so rows that are merely sent again never add up to it

# What has become of a group's time. A group that has no events is all zeros.
TIME_HISTORY = np.dtype(
    [
        ("ahead", "i8"),  # the latest time in the lane ahead
        ("since", "i8"),  # the time and row at which that lane took over
        ("row", "i8"),
        ("rows_ahead", "i8"),  # the rows in that lane since then
        ("behind", "i8"),  # the latest time in the other lane
        ("rows_behind", "i8"),  # rows in a row that have gone there
        ("mark", "i8"),  # `ahead` as it was a few rows ago
        ("floor", "i8"),  # the mark before that
        ("late", "i8"),  # the time of the last late row
        ("late_rows", "i1"),  # late rows in a row, in order and past the floor
        ("unmarked", "i1"),
        ("marks", "i1"),  # how many of `mark` and `floor` are set
        ("lane", "i1"),  # the one ahead
        ("has_behind", "?"),
    ],
    align=True,
)
_TIMES = ("ahead", "since", "behind", "mark", "floor", "late")


class WrongTime(NamedTuple):
    """A time that later rows of its group showed to be wrong."""

    time: int
    row: int | None  # that brought it; None if the group has lost its earlier state too
    places: Sequence[int]  # the lanes whose state must be dropped


class ClockJumpGuard:
    """Chooses the lane of each event. The lanes of group g are the `LANES` places from g * LANES on."""

    def __init__(self, histories: Records | None = None) -> None:
        self._histories = np.zeros(0, TIME_HISTORY) if histories is None else histories
        self._groups = len(self._histories)

    @property
    def histories(self) -> Records:
        return self._histories[: self._groups]

    def refine(self, clock: Clock, finer: Clock) -> None:
        for field in _TIMES:
            self._histories[field] = refine(self._histories[field], clock, finer)

    def route(self, events: EncodedEvents, begin: int, lifetime: int) -> int:
        """Put the events from `begin` on in their lanes. Returns the first that shows its group's time to be wrong."""
        if not begin:
            self._groups = max(self._groups, int(events.groups.max()) // LANES + 1)
        if (held := len(self._histories)) < self._groups:
            self._histories = np.concatenate([self._histories, np.zeros(self._groups * 3 // 2 - held, TIME_HISTORY)])
        return _route(self._histories, events, begin, np.uint64(lifetime))

    def turn_back(self, place: int) -> WrongTime:
        """Drop the wrong time of the group whose first lane is at `place`. All routed events must have been taken."""
        history, fresh = self._histories[place // LANES], np.zeros(1, TIME_HISTORY)[0]
        if history["late_rows"] == _LEAST_LATE:
            found = WrongTime(int(history["ahead"]), None, range(place, place + LANES))
        else:
            found = WrongTime(int(history["since"]), int(history["row"]), [place + int(history["lane"])])
            # With no room between `behind` and `since`, rows from before the time turned back to are late.
            fresh["ahead"] = fresh["since"] = fresh["behind"] = history["behind"]
            fresh["has_behind"] = True
            fresh["lane"], fresh["rows_ahead"] = 1 - history["lane"], history["rows_behind"]
        self._histories[place // LANES] = fresh
        return found

    def keep(self, wanted: NDArray[np.bool_]) -> None:
        self._histories = self.histories[wanted]
        self._groups = len(self._histories)


@kernel
def _route(histories: Records, events: EncodedEvents, begin: int, lifetime: np.uint64) -> int:
    for i in range(begin, len(events.times)):
        time, history = events.times[i], histories[events.groups[i] // LANES]
        lane = np.int64(history["lane"])
        if not history["rows_ahead"] or time >= history["ahead"]:
            _go_on(history, time, events.rows[i], lifetime)
            lane = np.int64(history["lane"])
        elif _fits_behind(history, time, lifetime):
            if history["rows_behind"] + 1 >= max(_LEAST_RETURNS, history["rows_ahead"] + 1):
                return i
            history["behind"], history["has_behind"], history["late_rows"] = time, True, 0
            history["rows_behind"] += 1
            lane = 1 - lane
        elif history["marks"] < 2 or time > history["floor"]:
            history["late_rows"] = history["late_rows"] + 1 if time >= history["late"] else 1
            history["late"] = time
            if history["late_rows"] == _LEAST_LATE:
                return i
        events.groups[i] += lane
    return len(events.times)


@inline
def _go_on(history: Any, time: int, row: int, lifetime: np.uint64) -> None:
    is_leap = history["rows_ahead"] > 0 and elapsed(history["ahead"], time) > lifetime
    if is_leap and not history["rows_behind"]:  # a lane that has just had a row is not given up
        history["behind"], history["has_behind"] = history["ahead"], True
        history["lane"], history["rows_ahead"] = 1 - history["lane"], 0
    if not history["rows_ahead"]:
        history["since"], history["row"] = time, row
    history["ahead"], history["rows_behind"], history["late_rows"] = time, 0, 0
    history["rows_ahead"] += 1
    history["unmarked"] += 1
    if history["unmarked"] == _MARK_EVERY:
        history["floor"], history["mark"], history["unmarked"] = history["mark"], time, 0
        history["marks"] = min(history["marks"] + 1, 2)


@inline
def _fits_behind(history: Any, time: int, lifetime: np.uint64) -> Any:
    is_apart = time < history["since"] and elapsed(time, history["since"]) > lifetime
    return is_apart and (time >= history["behind"] or not history["has_behind"])
