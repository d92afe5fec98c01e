"""The search itself, as a kernel that pauses and resumes.

All state is in arrays, so a search of any depth needs no recursion, and its waiting steps can move to another thread.
"""

from epimine.counting.measures import MINIMAL_CODE, WINDOWS_CODE
from epimine.runtime.arrays import unsigned
from epimine.runtime.jit import inline, kernel
from epimine.search.serial.absorbed import is_absorbed
from epimine.search.serial.automata import follow_step, give_automata_steps
from epimine.search.serial.choosing import speed_up
from epimine.search.serial.extending import count_rows, list_step, sweep
from epimine.search.serial.joining import suits_a_table, tabulate
from epimine.search.serial.lists import occurs
from epimine.search.serial.planes import WORDS, count_planes, end_of_next_state
from epimine.search.serial.rows import extend_packed
from epimine.search.serial.state import (
    AUTOMATA,
    BY_TYPE,
    JOINED,
    PACKED_ROWS,
    PLANES,
    SLACK,
    Goal,
    Projection,
    Row,
    Scratch,
    Setting,
    Stack,
    Types,
)
from epimine.search.serial.steps import WORK_BEFORE_SHARING, is_piece_full, should_pause
from epimine.search.serial.subtrees import record_extensions
from epimine.search.threshold import least_support

_WORK_PER_STEP = 30


@inline
def _can_meet_goal(setting: Setting, types: Types, stack: Stack, level: Row, size: int) -> bool:
    """Whether every type that the episode still needs is among the steps that can follow."""
    can_end, missing = setting.last_type < 0, level.missing
    for step in stack.steps[level.next_step : level.last_step]:
        can_end |= step.code == setting.last_type
        missing -= types.required[step.code] and not occurs(stack.path[:size], step.code)
    return can_end and missing == 0


@inline
def _put_heaviest_last(stack: Stack, level: Row) -> None:
    """The last step's list or state can take the place of its prefix's. So few long ones are on the path."""
    steps = stack.steps[level.next_step : level.last_step + 1]  # with a spare one
    last = heaviest = len(steps) - 2
    for index in range(last):
        if steps[index].end - steps[index].begin > steps[heaviest].end - steps[heaviest].begin:
            heaviest = index
    steps[last + 1] = steps[heaviest]
    for index in range(heaviest, last + 1):
        steps[index] = steps[index + 1]
    level.moved_from, level.moved_to = level.next_step + heaviest, level.next_step + last


@inline
def _breaks_order(level: Row) -> bool:
    """Whether the level's next record might not follow the last one in dictionary order."""
    return level.moved_to > 0 and (level.next_step == level.moved_from or level.next_step >= level.moved_to)


@inline
def _push(stack: Stack, depth: int, length: int, missing: int, events: int) -> None:
    """Begin the level of the step whose list or state is at the top. It inherits its prefix's way of counting."""
    level, child = stack.levels[unsigned(depth)], stack.levels[unsigned(depth + 1)]
    stack.levels[unsigned(depth + 1)] = level
    begin = level.list_top
    if level.method == JOINED:
        if level.next_step == level.last_step:
            child.table_top -= events + 1
    elif level.moved_to and level.next_step == level.last_step:
        begin = level.begin
        for index in range(length):
            stack.starts[unsigned(begin + index)] = stack.starts[unsigned(level.list_top + index)]
            stack.ends[unsigned(begin + index)] = stack.ends[unsigned(level.list_top + index)]
    child.begin, child.end, child.list_top = begin, begin + length, begin + length + SLACK
    child.next_step = child.last_step = child.next_probe = child.moved_to = 0
    child.missing = missing
    if level.method == PLANES:
        child.first_plane += 1
        if level.next_step < level.last_step:  # the last step's state takes its prefix's place, which is in the cache
            child.state, child.plane_top = level.plane_top, end_of_next_state(level)


@inline
def _has_room(stack: Stack, scratch: Scratch, level: Row, depth: int) -> bool:
    """For one more level. Only a level without lanes has hits, and only one without planes may build a base."""
    status = stack.status[0]
    longest = level.end - level.begin if level.lanes and level.method != BY_TYPE else 2 * len(scratch.codes)
    status.lists_wanted = level.list_top + longest + 3 * SLACK
    status.steps_wanted = level.step_top + 2 * level.types + 2 * SLACK
    status.words_wanted = end_of_next_state(level)
    fits = status.lists_wanted <= len(stack.starts) and status.steps_wanted <= len(stack.steps)
    has_words = status.words_wanted <= len(stack.words) if level.method == PLANES else not status.base_is_fixed
    return fits and has_words and depth + 1 < len(stack.levels)


@kernel
def descend(setting: Setting, types: Types, whole: Projection, goal: Goal, stack: Stack, scratch: Scratch) -> bool:
    """Take the stack's steps, and add the frequent ones to a piece of records in dictionary order.

    It ends the piece after enough records or a moment's work, and when an array may be too short. It also pauses when
    another thread is idle, and returns True if that was the only reason.
    """
    status = stack.status[0]
    status.shares_from = status.work + WORK_BEFORE_SHARING
    is_constrained = setting.last_type >= 0 or stack.levels[0].missing > 0
    # Without --max-gap, a type that cannot follow a prefix cannot follow a longer one either. Bounds show most of
    # those; the supports of the needed types are then probed first, unless more steps can raise them.
    prunes_by_needs = is_constrained and not setting.has_max_gap
    probes = prunes_by_needs and setting.measure != MINIMAL_CODE
    is_weighted = setting.measure == WINDOWS_CODE
    log, is_projected = whole, 0  # choosing anew for every step would copy all its fields
    while status.depth >= 0 and not should_pause(goal, status.records, status.work, status.shares_from):
        depth = status.depth
        level, size = stack.levels[unsigned(depth)], depth + 1
        if _breaks_order(level) and status.records:
            return False
        if level.next_step == level.last_step:
            status.depth -= 1
            continue
        if level.is_projected != is_projected:
            log, is_projected = stack.own if level.is_projected else whole, level.is_projected
        if not _has_room(stack, scratch, level, depth):
            return False
        is_probe = 0 < level.next_probe < level.last_step
        step = stack.steps[unsigned(level.next_probe if is_probe else level.next_step)]
        level.next_probe += is_probe
        level.next_step += not is_probe
        code, least, missing = step.code, least_support(goal, size), level.missing
        lacks_end = setting.last_type >= 0 and code != setting.last_type
        if is_constrained or not setting.repeats:
            is_repeat = occurs(stack.path[:depth], code)
            missing -= types.required[code] and not is_repeat
            if is_probe and missing == level.missing and code != setting.last_type:
                continue
            if (is_repeat and not setting.repeats) or size + max(missing, lacks_end) > goal.max_size:
                continue
        stack.path[unsigned(depth)] = code

        length, support, lanes = 0, step.bound, 0
        if level.method == AUTOMATA:
            length, support, lanes = follow_step(stack, level, step, least_support(goal, size + 1), is_weighted)
        elif level.method < PACKED_ROWS and support >= least:
            length, support = list_step(setting, types, log, stack, level, step)
        status.work += length + _WORK_PER_STEP
        if is_probe and support < least:
            level.next_step = level.last_step
        if is_probe or support < least:
            continue
        if setting.prunes_absorbed:
            starts = stack.starts[level.list_top : level.list_top + length]
            if is_absorbed(whole, setting, stack.path[:size], log.origin, starts, scratch.gaps):
                status.absorbed += 1
                continue
        record = stack.records[unsigned(status.records)]
        record.support, record.code, record.size = support, code, size
        stack.answers[unsigned(status.records)] = size >= setting.min_size and not (missing or lacks_end)
        status.records += 1
        stack.methods[unsigned(level.method)] += 1

        least = least_support(goal, size + 1)
        if size == goal.max_size or support < least:
            continue
        if level.method == PACKED_ROWS:
            length = extend_packed(log, level, step.lane, stack.ends, stack.masks)
            status.work += length
        _push(stack, depth, length, missing, len(whole.reach))
        child = stack.levels[unsigned(size)]
        needs_automata = False
        if not child.lanes and suits_a_table(setting, whole, stack, child):
            tabulate(setting, types, whole, stack, child)
        elif not child.lanes:
            needs_automata = sweep(setting, types, log, stack, scratch, child, least, size + 1 == goal.max_size)
            if child.is_projected != is_projected:
                log, is_projected = stack.own, child.is_projected
        if level.method == AUTOMATA:
            child.lanes = lanes
        elif level.method != PLANES:
            if child.lanes:
                count_rows(setting, log, stack, scratch.totals, child, support, least)
            speed_up(setting, log, stack, scratch, child, support, goal, size, needs_automata)
        if child.method == PLANES:
            count_planes(stack, level, step.lane, child, support, least)
        elif child.method == AUTOMATA and child.lanes:
            if not missing and setting.last_type < 0 and setting.repeats:
                status.depth = record_extensions(goal, stack, setting.min_size, size, is_weighted)
                continue
            give_automata_steps(stack, child, child.lanes)
        if prunes_by_needs and not _can_meet_goal(setting, types, stack, child, size):
            continue
        if child.next_step < child.last_step:
            status.depth = size
            if probes and child.method < PACKED_ROWS:
                child.next_probe = child.next_step
            if (child.row_words // WORDS if child.method == PLANES else length) > goal.long_list:
                _put_heaviest_last(stack, child)
    return status.depth >= 0 and not is_piece_full(goal, status.records, status.work)
