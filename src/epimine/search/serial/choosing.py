"""Choosing between planes, automata and neither. Both take time to build, which only many extensions repay."""

from epimine.counting.measures import WINDOWS_CODE
from epimine.runtime.jit import inline
from epimine.search.serial.bases import FEWEST_STARTS, try_planes
from epimine.search.serial.state import (
    HITS,
    MOST_LANES,
    PACKED_ROWS,
    ROWS,
    Goal,
    Projection,
    Row,
    Scratch,
    Setting,
    Stack,
)
from epimine.search.serial.transitions import build_automata, is_worth_automata
from epimine.search.threshold import least_support

_FEW_TYPES = 8


@inline
def speed_up(
    setting: Setting,
    log: Projection,
    stack: Stack,
    scratch: Scratch,
    level: Row,
    support: int,
    goal: Goal,
    size: int,
    needs_automata: bool,
) -> None:
    """Give a level that has steps planes or automata, if either promises to be quicker than its rows or hits."""
    steps, is_weighted = level.last_step - level.next_step, setting.measure == WINDOWS_CODE
    least, steps_left = least_support(goal, size + 1), goal.max_size - size
    # Among few types, a single one has far more minimal occurrences than its extensions.
    will_shrink = is_weighted and size == 1 and steps <= _FEW_TYPES
    if setting.adds_starts and 1 < steps <= MOST_LANES and not (will_shrink or needs_automata):
        # Without weights, a list with rows stays unpacked only if a remainder is too long for planes.
        suits_planes = level.method in (HITS, PACKED_ROWS) or (level.method == ROWS and is_weighted)
        if suits_planes and level.end - level.begin >= FEWEST_STARTS:
            try_planes(setting, log, stack, scratch, level, support, least, steps_left)
        if level.method in (ROWS, PACKED_ROWS):
            needs_automata = is_worth_automata(setting, log, stack, level, support, least, steps_left)
    if needs_automata:
        build_automata(setting.window, log, stack, scratch.slots, level, support)
