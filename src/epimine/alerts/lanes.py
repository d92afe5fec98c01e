"""Keeping a wrong time, far in the future, from making the rest of its group late.

A group has two lanes, which the machines take for two groups. An event so far on that nothing before it can matter
changes lanes, and the state that it leaves stays whole. Rows that go on from the earlier time find that state, so
none is lost or held back while it is open which time is right.
"""

from typing import Any

import numpy as np

from epimine.log.batch import refine
from epimine.log.clock import Clock
from epimine.machines.advance import Events
from epimine.machines.layout import NONE, Table, elapsed
from epimine.machines.running import Machines
from epimine.runtime.jit import inline, kernel

LANES = 2
_LEAST_RETURNS = 3  # rows in the lane behind, which outvote a shorter spell ahead
_MARK_EVERY = 8
_LEAST_LATE = 2 * _MARK_EVERY + 4  # more than lie past the floor, so rows that are merely sent again never add up to it

# What has become of a group's time. A group that has no events is all zeros.
COURSE = np.dtype(
    [
        ("ahead", "i8"),  # the latest time in the lane ahead
        ("since", "i8"),  # the time and row at which that lane's spell began
        ("row", "i8"),
        ("spell", "i8"),  # the rows in that spell
        ("behind", "i8"),  # the latest time in the other lane
        ("returns", "i8"),  # rows in a row that have gone there
        ("mark", "i8"),  # `ahead` as it was a few rows ago
        ("floor", "i8"),  # the mark before that
        ("late", "i8"),  # the time of the last late row
        ("lates", "i1"),  # late rows in a row, in order and past the floor
        ("unmarked", "i1"),
        ("marks", "i1"),  # how many of `mark` and `floor` are set
        ("lane", "i1"),  # the one ahead
        ("has_behind", "?"),
    ],
    align=True,
)
_TIMES = ("ahead", "since", "behind", "mark", "floor", "late")


class Lanes:
    """Chooses the lane of each event, for machines that have `LANES` places for each group."""

    def __init__(self, machines: Machines) -> None:
        self._machines, self._courses = machines, np.zeros(0, COURSE)

    @property
    def courses(self) -> Table:
        return self._courses[: len(self._machines.group_names)]

    def restore(self, courses: Table | None) -> None:
        """Go on from saved courses or, without any, from machines that have used only the first lanes."""
        if courses is None:
            groups = self._machines.groups[::LANES]
            courses = np.zeros(len(groups), COURSE)
            courses["ahead"], courses["since"] = groups["last"], groups["first"]
            courses["spell"] = groups["instant"] != NONE
        self._courses = courses

    def refine(self, clock: Clock, finer: Clock) -> None:
        for field in _TIMES:
            self._courses[field] = refine(self._courses[field], clock, finer)

    def route(self, events: Events, begin: int, lifetime: int) -> int:
        """Put the events from `begin` on in their lanes. Returns the first that shows its group's time to be wrong."""
        if (needed := len(self._machines.group_names)) > len(self._courses):
            self._courses = np.concatenate([self._courses, np.zeros(needed * 3 // 2 - len(self._courses), COURSE)])
        return _route(self._courses, events, begin, np.uint64(lifetime))

    def turn_back(self, place: int) -> tuple[int, int | None]:
        """Drop the wrong time of the group whose first lane is at `place`. All routed events must have been fed.

        Returns that time, and the row that brought it if the group has lost nothing else.
        """
        course, fresh = self._courses[place // LANES], np.zeros(1, COURSE)[0]
        found: tuple[int, int | None]
        if course["lates"] == _LEAST_LATE:
            found = int(course["ahead"]), None
            self._machines.clear(range(place, place + LANES))
        else:
            found = int(course["since"]), int(course["row"])
            self._machines.clear([place + int(course["lane"])])
            # With no room between `behind` and `since`, rows from before the time turned back to are late.
            fresh["ahead"] = fresh["since"] = fresh["behind"] = course["behind"]
            fresh["has_behind"] = True
            fresh["lane"], fresh["spell"] = 1 - course["lane"], course["returns"]
        self._courses[place // LANES] = fresh
        return found

    def keep(self, wanted: np.ndarray) -> None:
        self._courses = self._courses[: len(wanted)][wanted]


@kernel
def _route(courses: Table, events: Events, begin: int, lifetime: np.uint64) -> int:
    for i in range(begin, len(events.times)):
        time, course = events.times[i], courses[events.groups[i] // LANES]
        lane = np.int64(course["lane"])
        if not course["spell"] or time >= course["ahead"]:
            _go_on(course, time, events.rows[i], lifetime)
            lane = np.int64(course["lane"])
        elif _fits_behind(course, time, lifetime):
            if course["returns"] + 1 >= max(_LEAST_RETURNS, course["spell"] + 1):
                return i
            course["behind"], course["has_behind"], course["lates"] = time, True, 0
            course["returns"] += 1
            lane = 1 - lane
        elif course["marks"] < 2 or time > course["floor"]:
            course["lates"] = course["lates"] + 1 if time >= course["late"] else 1
            course["late"] = time
            if course["lates"] == _LEAST_LATE:
                return i
        events.groups[i] += lane
    return len(events.times)


@inline
def _go_on(course: Any, time: int, row: int, lifetime: np.uint64) -> None:
    is_leap = course["spell"] > 0 and elapsed(course["ahead"], time) > lifetime
    if is_leap and not course["returns"]:  # a lane that has just had a row is not given up
        course["behind"], course["has_behind"] = course["ahead"], True
        course["lane"], course["spell"] = 1 - course["lane"], 0
    if not course["spell"]:
        course["since"], course["row"] = time, row
    course["ahead"], course["returns"], course["lates"] = time, 0, 0
    course["spell"] += 1
    course["unmarked"] += 1
    if course["unmarked"] == _MARK_EVERY:
        course["floor"], course["mark"], course["unmarked"] = course["mark"], time, 0
        course["marks"] = min(course["marks"] + 1, 2)


@inline
def _fits_behind(course: Any, time: int, lifetime: np.uint64) -> Any:
    is_apart = time < course["since"] and elapsed(time, course["since"]) > lifetime
    return is_apart and (time >= course["behind"] or not course["has_behind"])
