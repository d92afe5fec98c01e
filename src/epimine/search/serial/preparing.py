"""What the search works out once for a log: its positions, its clock, and the rows of its commonest types."""

import numpy as np

from epimine.counting.supports import windows_added
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Longs, Positions
from epimine.runtime.jit import kernel
from epimine.search.serial.lists import list_type, settle
from epimine.search.serial.rows import fill_rows
from epimine.search.serial.state import Projection, Setting, Table


@kernel
def fill_clock(line: Timeline, clock: Longs) -> None:
    now = 0
    for position in range(len(line.times)):
        now += windows_added(line, position - 1, position, position) if position else 0
        clock[position] = now
    clock[len(line.times)] = now + line.window


@kernel
def fill_shared_rows(whole: Projection, slots: Positions, rows: int, width: int, coarseness: int) -> None:
    fill_rows(whole, slots, np.int64(0), len(whole.reach), rows, width, coarseness)


@kernel
def measure_types(
    setting: Setting,
    by_type: Positions,
    whole: Projection,
    steps: Table,
    starts: Positions,
    ends: Positions,
    masks: Positions,
) -> None:
    """Set each step's bound to its support."""
    for step in steps:
        length = list_type(setting, by_type, whole, step, starts, ends, masks)
        step.bound = length if setting.counts_starts else settle(setting, whole, starts, ends, masks, length)[1]
