"""The log's time, for a consumer whose deadlines must fall due while their groups are silent.

A row moves it on at once, unless it leaps further than any deadline lies from its step. Such a row is a *suspect*
until the next one: if that goes back to the earlier time, the suspect was a stray, and has moved nothing.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.automata.layout import Records, elapsed
from epimine.automata.patterns.timers import FIRST_TICK, LAST_TICK
from epimine.log.batch import refine
from epimine.log.clock import Clock
from epimine.runtime.arrays import Longs
from epimine.runtime.jit import kernel

MOST_LATE_IN_A_ROW = 100
# A time that is not known yet is FIRST_TICK, or for `first` LAST_TICK.
WATERMARK = np.dtype([("first", "i8"), ("latest", "i8"), ("suspect", "i8"), ("late_rows", "i8")])


class Judged(NamedTuple):
    passed: Longs  # for each row, its time if the log has reached that, and else FIRST_TICK
    behind: NDArray[np.uint64]  # for each late row, how far it is behind the log's time; 0 for the others
    taken: int  # fewer than all rows if the last of them is the MOST_LATE_IN_A_ROW


class Passed(NamedTuple):
    """The deadlines before `until` are due, and so are those before `suspect_until` of steps from `suspect` on."""

    until: int
    suspect: int | None = None
    suspect_until: int = FIRST_TICK


class Watermark:
    def __init__(self, saved: Records | None = None) -> None:
        self.table = np.array([(LAST_TICK, FIRST_TICK, FIRST_TICK, 0)], WATERMARK) if saved is None else saved
        if saved is not None:  # a writer may send any number of rows again after a restart
            self.table["late_rows"] = FIRST_TICK

    @property
    def first(self) -> int:
        return int(self.table["first"][0])

    @property
    def is_out_of_order(self) -> bool:
        return bool(self.table["late_rows"][0] >= MOST_LATE_IN_A_ROW)

    def refine(self, clock: Clock, finer: Clock) -> None:
        for field in ("first", "latest", "suspect"):
            if FIRST_TICK < self.table[field][0] < LAST_TICK:
                self.table[field] = refine(self.table[field], clock, finer)

    def judge(self, times: Longs, leap: int, lateness: int) -> Judged:
        """Take the times of the next rows, in the order of their arrival."""
        passed, behind = np.full(len(times), FIRST_TICK), np.zeros(len(times), np.uint64)
        times = np.require(times, np.int64, ["C", "W"])
        count = _judge(self.table, times, np.uint64(leap), np.uint64(lateness), passed, behind)
        return Judged(passed, behind, count)

    def include(self, first: int, reached: int | None, leap: int, lateness: int) -> None:
        """Take the earliest and the latest time of rows that are no events. They are never late."""
        self.table["first"] = max(min(self.first, first), FIRST_TICK)
        if reached is not None and reached >= self.table["latest"][0]:
            self.judge(np.array([reached]), leap, lateness)

    def after(self, ticks: Fraction) -> Passed:
        """What is due when so many ticks, which may be negative, have gone by since the last row."""
        latest, suspect = int(self.table["latest"][0]), int(self.table["suspect"][0])
        until = FIRST_TICK if latest == FIRST_TICK else latest + math.ceil(ticks)
        return (
            Passed(until) if suspect == FIRST_TICK or ticks <= 0 else Passed(until, suspect, suspect + math.ceil(ticks))
        )

    def at_the_end(self) -> Passed:
        """No row can now show the last one to be a stray."""
        return Passed(max(int(self.table["latest"][0]), int(self.table["suspect"][0])) + 1)


@kernel
def _judge(
    table: Records, times: Longs, leap: np.uint64, lateness: np.uint64, passed: Longs, behind: NDArray[np.uint64]
) -> int:
    log = table[0]
    for i in range(len(times)):
        time = times[i]
        if log["suspect"] != FIRST_TICK:
            if time >= log["suspect"] or elapsed(time, log["suspect"]) <= lateness:
                log["latest"] = log["suspect"]
                if i:
                    passed[i - 1] = log["suspect"]
            log["suspect"] = FIRST_TICK
        if time < log["latest"] and elapsed(time, log["latest"]) > lateness:
            behind[i] = elapsed(time, log["latest"])
            log["late_rows"] += 1
            if log["late_rows"] == MOST_LATE_IN_A_ROW:
                return i + 1
            continue
        log["first"], log["late_rows"] = min(log["first"], time), 0
        if log["latest"] == FIRST_TICK or (time > log["latest"] and elapsed(log["latest"], time) > leap):
            log["suspect"] = time
        else:
            log["latest"], passed[i] = max(log["latest"], time), time
    return len(times)
