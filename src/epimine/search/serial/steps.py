"""The steps of a level that has lanes: writing them, numbering them anew, and guessing how far they lead."""

from math import log2

from epimine.runtime.arrays import Positions, unsigned
from epimine.runtime.intrinsics import trailing_zeros
from epimine.runtime.jit import inline
from epimine.search.serial.state import Goal, Records, Row, Stack

# Work is counted in occurrences and events visited.
_WORK_PER_PIECE, WORK_BEFORE_SHARING = 10_000_000, 50_000


@inline
def is_piece_full(goal: Goal, records: int, work: int) -> bool:
    return records >= goal.enough or work > _WORK_PER_PIECE


@inline
def should_pause(goal: Goal, records: int, work: int, shares_from: int) -> bool:
    """An idle thread is heeded only once the work has passed `shares_from`."""
    return is_piece_full(goal, records, work) or (work > shares_from and goal.idle_threads[0] > 0)


@inline
def give_steps(stack: Stack, level: Row, lanes: int) -> None:
    """Give a level a step for each of these lanes. The caller sets their bounds and ends."""
    level.next_step = top = level.step_top
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        step = stack.steps[unsigned(top)]
        step.code, step.lane, step.begin = stack.steps[unsigned(level.type_table + lane)].code, lane, 0
        top += 1
    level.last_step = level.step_top = top


@inline
def _code_in_log(level: Row, step: Row) -> int:
    return step.lane + 1 if level.is_projected else step.code


@inline
def set_slots(level: Row, steps: Records, slots: Positions) -> None:
    """Until `clear_slots`, `slots` has for each code of the level's log one more than the place of its step."""
    for place in range(len(steps)):
        slots[_code_in_log(level, steps[place])] = place + 1


@inline
def clear_slots(level: Row, steps: Records, slots: Positions) -> None:
    for step in steps:
        slots[_code_in_log(level, step)] = 0


@inline
def take_steps_as_lanes(level: Row, method: int) -> None:
    level.method, level.type_table, level.lanes = method, level.next_step, 0
    for lane in range(level.last_step - level.next_step):
        level.lanes |= 1 << lane


@inline
def has_many_extensions(steps: Records, whole: float, support: int, least: int, steps_left: int, many: float) -> bool:
    """If further steps lose the same shares of the support as these do. A step that lost none would weigh `whole`.

    With shares r, there are about (support / least) ** x extensions, where the sum of r ** x is 1.
    """
    if steps_left * log2(len(steps)) < log2(many):
        return False
    power, total = log2(many) / log2((support + 1) / least), 0.0
    for step in steps:
        total += ((step.end - step.begin) / whole) ** power
    return total >= 1
