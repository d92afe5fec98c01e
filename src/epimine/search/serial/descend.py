"""The search itself, as a kernel that pauses and resumes.

All state is in arrays, so a search of any depth needs no recursion, and its waiting steps can move to another thread.
"""

from epimine.kernels.arrays import Positions, signed, unsigned
from epimine.kernels.bits import trailing_zeros
from epimine.kernels.timeline import HEAD, WINDOWS
from epimine.runtime.jit import helper, inline, kernel
from epimine.search.serial.absorbed import is_absorbed
from epimine.search.serial.lists import list_hits, list_type, pass_lasts, select, settle
from epimine.search.serial.planes import FEWEST_STARTS, MOST_PLANES, are_quicker, build_base, count_starts, count_windows, has_many_extensions, planes_needed, step_state, words_needed
from epimine.search.serial.rows import (
    FAR,
    LANES,
    advance,
    count_followers,
    fill_rows,
    find_lasts,
    weigh_followers,
    width_for,
)
from epimine.search.serial.state import (
    BY_TYPE,
    HITS,
    NO_LANE,
    PLANES,
    ROWS,
    SLACK,
    Goal,
    Projection,
    Row,
    Scratch,
    Setting,
    Stack,
    Types,
)
from epimine.search.serial.sweep import drop_others, find_types, measure_remainders, project, scatter_hits

# Work is counted in occurrences and events visited.
_WORK_PER_CALL, _WORK_BEFORE_SHARING, _WORK_PER_STEP = 20_000_000, 50_000, 30
UNBOUNDED = 2**63 - 1


@inline
def _least_support(goal: Goal, size: int) -> int:
    return goal.floor + (size > goal.floor_size)


@inline
def _on_path(path: Positions, code: int) -> bool:
    found = False
    for other in path:
        found |= other == code
    return found


@inline
def _list_step(
    setting: Setting, types: Types, log: Projection, stack: Stack, level: Row, step: Row
) -> tuple[int, int]:
    """Write a step's list at the level's top, and return its length and its support."""
    top = level.list_top
    starts, ends, masks = stack.starts[top:], stack.ends[top:], stack.masks[top:]
    if level.method == ROWS:
        length = select(stack.starts, stack.ends, stack.masks, level.begin, level.end, step.lane, top)
        if level.is_exact:
            advance(log, level, step.lane, ends[:length])
            return length, length
        is_certain = not (level.has_far or setting.coarseness)
        find_lasts(log, level, step, is_certain, starts[:length], ends[:length])
    elif level.method == HITS:
        length = list_hits(log, stack, level, step, setting.has_max_gap)
    else:
        length = list_type(setting, types.by_type, log, step, starts, ends, masks)
    if setting.counts_starts and level.method != ROWS:
        pass_lasts(log, starts, ends[:length])
        return length, length
    return settle(setting, log, starts, ends, masks, length)


@inline
def _use_shared_rows(types: Types, root: Row, level: Row, codes: Positions) -> bool:
    if level.is_projected:
        return False
    lanes = 0
    for code in codes:
        if types.lane_of[code] == NO_LANE:
            return False
        lanes |= 1 << types.lane_of[code]
    level.lanes, level.has_far = lanes, root.has_far
    level.lane_table, level.rows, level.width = root.lane_table, root.rows, root.width
    return True


@helper
def _sweep(
    setting: Setting, types: Types, whole: Projection, stack: Stack, scratch: Scratch, level: Row, least: int, is_last: bool
) -> None:
    """Find the types that may follow a level's list. It gets either rows, or its steps and their hits."""
    log, own = stack.own if level.is_projected else whole, stack.own
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    overlaps = measure_remainders(setting, log, starts, ends, scratch)
    laid_out = signed(scratch.offsets[len(starts)])
    stack.status[0].work += laid_out
    count = find_types(setting, log, ends, scratch, ((least - 1) >> setting.coarseness) + 1)
    codes, steps = scratch.kept[:count], stack.steps[level.step_top : level.step_top + count]
    if not count or _use_shared_rows(types, stack.levels[0], level, codes):
        return
    for slot in range(count):
        steps[slot].code, steps[slot].bound = codes[slot], UNBOUNDED
    level.step_top += count
    events, width, top = drop_others(setting, log, ends, scratch, count), width_for(count), level.event_top
    first, row_top = top + len(starts), level.row_top + (events + 1) * width + LANES
    gets_rows = count <= LANES and row_top + LANES <= len(own.distances)
    is_worth_copying = gets_rows or 4 * events < 3 * laid_out or not level.is_projected
    if is_worth_copying and first + events + SLACK < len(own.codes) and not (is_last or setting.has_max_gap):
        longest = project(log, starts, ends, scratch, events, own, top)
        level.is_projected, level.event_top = True, first + events + 1
        if gets_rows:
            level.lanes, level.lane_table, level.has_far = (1 << count) - 1, level.next_step, longest >= FAR
            level.rows, level.width, level.row_top = level.row_top + LANES - first * width, width, row_top
            fill_rows(own, scratch.marks, first, first + events, level.rows, width, setting.coarseness)
            return
    scatter_hits(scratch, events, steps, stack.starts, stack.ends, level.list_top)
    level.method, level.is_exact, level.overlaps = HITS, False, overlaps and setting.measure == HEAD
    level.last_step, level.list_top = level.step_top, level.list_top + events + SLACK


@inline
def _count_lanes(setting: Setting, log: Projection, stack: Stack, scratch: Scratch, level: Row, least: int) -> None:
    """Give a level that has rows its steps."""
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    masks, totals = stack.masks[level.begin :], scratch.totals
    if setting.measure == WINDOWS:
        lanes = weigh_followers(log, level, starts, ends, masks, least, setting.window, setting.coarseness, totals)
    else:
        lanes = count_followers(log, level, starts, ends, masks, least, totals)
    level.method, level.lanes, level.is_exact = ROWS, lanes, setting.counts_starts and not level.has_far
    level.next_step = top = level.step_top
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        step = stack.steps[unsigned(top)]
        step.code, step.lane = stack.steps[unsigned(level.lane_table + lane)].code, lane
        step.bound = UNBOUNDED if setting.measure == WINDOWS else totals[unsigned(lane)]
        step.begin, step.end = 0, totals[unsigned(lane)]
        top += 1
    level.last_step = level.step_top = top


@helper
def _try_planes(
    setting: Setting, log: Projection, stack: Stack, scratch: Scratch, level: Row, support: int, least: int, steps_left: int
) -> None:
    """Give a level that has rows and steps a base, if that promises to be quicker."""
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    steps = stack.steps[level.next_step : level.last_step]
    if not has_many_extensions(steps, 1 << setting.coarseness, support, least, steps_left):
        return
    level.planes = planes = planes_needed(log, starts, ends, setting.window)
    if planes > MOST_PLANES or not are_quicker(len(starts), len(steps), planes, support, least):
        return
    if level.plane_top + words_needed(len(starts), len(steps), planes, steps_left) <= len(stack.words):
        build_base(log, starts, ends, setting.window, level, steps, scratch.slots, stack.words)
        level.method, level.is_exact, level.lanes, level.lane_table = PLANES, True, (1 << len(steps)) - 1, level.next_step
        # The steps become the table of lanes.


@inline
def _count_planes(setting: Setting, stack: Stack, level: Row, least: int) -> None:
    """Give a level that has a state its steps."""
    level.next_step = top = level.step_top
    lanes = level.lanes
    while lanes:
        lane = trailing_zeros(lanes)
        lanes &= lanes - 1
        step = stack.steps[unsigned(top)]
        support = count_windows(stack.words, level, lane) if setting.measure == WINDOWS else count_starts(stack.words, level, lane)
        step.code, step.lane = stack.steps[unsigned(level.lane_table + lane)].code, lane
        step.bound, step.begin, step.end = support, 0, support
        stack.status[0].work += level.blocks * level.planes
        top += support >= least
        level.lanes ^= (support < least) << lane
    level.last_step = level.step_top = top


@inline
def _can_meet_goal(setting: Setting, types: Types, stack: Stack, level: Row, size: int) -> bool:
    """Whether every type that the episode still needs is among the steps that can follow."""
    can_end, missing = setting.last_type < 0, level.missing
    for step in stack.steps[level.next_step : level.last_step]:
        can_end |= step.code == setting.last_type
        missing -= types.required[step.code] and not _on_path(stack.path[:size], step.code)
    return can_end and missing == 0


@inline
def _put_heaviest_last(stack: Stack, level: Row) -> None:
    """The last step's list can take the place of its prefix's. So the lists on the path shrink quickly."""
    steps = stack.steps[level.next_step : level.last_step]
    heaviest = 0
    for index in range(len(steps)):
        if steps[index].end - steps[index].begin >= steps[heaviest].end - steps[heaviest].begin:
            heaviest = index
    spare = stack.steps[level.step_top : level.step_top + 1]
    spare[0] = steps[heaviest]
    for index in range(heaviest, len(steps) - 1):
        steps[index] = steps[index + 1]
    steps[-1] = spare[0]
    level.moved_from, level.moved_to = level.next_step + heaviest, level.last_step - 1


@inline
def _breaks_order(level: Row) -> bool:
    """Whether the level's next record would not follow the last one in dictionary order."""
    return level.moved_to > 0 and (level.next_step == level.moved_from or level.next_step >= level.moved_to)


@inline
def _push(stack: Stack, level: Row, child: Row, length: int, missing: int) -> None:
    """Begin the level of the step whose list is at the top."""
    begin = level.list_top
    if level.moved_to and level.next_step == level.last_step:
        begin = level.begin
        for index in range(unsigned(length)):
            stack.starts[unsigned(begin + index)] = stack.starts[unsigned(level.list_top + index)]
            stack.ends[unsigned(begin + index)] = stack.ends[unsigned(level.list_top + index)]
    child.begin, child.end, child.list_top = begin, begin + length, begin + length + SLACK
    child.next_step = child.last_step = child.step_top = level.step_top
    child.moved_to, child.missing, child.is_projected = 0, missing, level.is_projected
    child.lanes, child.lane_table, child.has_far = level.lanes, level.lane_table, level.has_far
    child.method, child.plane_top = level.method, level.plane_top
    if level.method == PLANES:
        child.base, child.blocks, child.planes, child.is_exact = level.base, level.blocks, level.planes, True
        child.state, child.first_plane = level.plane_top, level.first_plane + 1
        child.plane_top += level.plane_top - level.state
    child.rows, child.width, child.event_top, child.row_top = level.rows, level.width, level.event_top, level.row_top


@inline
def _has_room(stack: Stack, scratch: Scratch, level: Row, depth: int) -> bool:
    """For one more level. Only a level without rows has hits."""
    status = stack.status[0]
    longest = level.end - level.begin if level.lanes and level.method != BY_TYPE else 2 * len(scratch.codes)
    status.lists_wanted = level.list_top + longest + 3 * SLACK
    status.steps_wanted = level.step_top + len(scratch.kept) + 1 + LANES
    return (
        status.lists_wanted <= len(stack.starts)
        and status.steps_wanted <= len(stack.steps)
        and depth + 1 < len(stack.levels)
    )


@kernel
def descend(setting: Setting, types: Types, whole: Projection, goal: Goal, stack: Stack, scratch: Scratch) -> None:
    """Take the stack's steps, and record the frequent ones. The records of one call are in dictionary order.

    It pauses after enough records or a moment's work, when another thread is idle, and when an array may be too short.
    """
    status = stack.status[0]
    status.records = status.work = 0
    is_constrained = setting.last_type >= 0 or stack.levels[0].missing > 0
    while status.depth >= 0 and status.records < goal.enough and status.work < _WORK_PER_CALL:
        depth = status.depth
        level, size = stack.levels[unsigned(depth)], depth + 1
        if (_breaks_order(level) and status.records) or (status.work > _WORK_BEFORE_SHARING and goal.idle_threads[0]):
            return
        if level.next_step == level.last_step:
            status.depth -= 1
            continue
        if not _has_room(stack, scratch, level, depth):
            return
        step = stack.steps[unsigned(level.next_step)]
        level.next_step += 1
        code, least, missing = step.code, _least_support(goal, size), level.missing
        if step.bound < least:
            continue
        lacks_end = setting.last_type >= 0 and code != setting.last_type
        if is_constrained or not setting.repeats:
            is_repeat = _on_path(stack.path[:depth], code)
            missing -= types.required[code] and not is_repeat
            if (is_repeat and not setting.repeats) or size + max(missing, lacks_end) > goal.max_size:
                continue
        stack.path[unsigned(depth)] = code

        log = stack.own if level.is_projected else whole
        length, support = 0, step.bound
        if level.method != PLANES and (size < goal.max_size or not level.is_exact):
            length, support = _list_step(setting, types, log, stack, level, step)
        status.work += length + _WORK_PER_STEP
        if support < least:
            continue
        if setting.prunes_absorbed and length:
            starts = stack.starts[level.list_top : level.list_top + length]
            if is_absorbed(whole, setting, stack.path[:size], log.origin, starts, scratch.gaps):
                continue
        record = stack.records[unsigned(status.records)]
        record.support, record.code, record.size = support, code, size
        stack.answers[unsigned(status.records)] = size >= setting.min_size and not (missing or lacks_end)
        status.records += 1

        least = _least_support(goal, size + 1)
        if size == goal.max_size or support < least:
            continue
        child = stack.levels[unsigned(size)]
        _push(stack, level, child, length, missing)
        if level.method == PLANES:
            step_state(stack.words, level, step.lane, setting.measure == WINDOWS)
        else:
            if not child.lanes:
                _sweep(setting, types, whole, stack, scratch, child, least, size + 1 == goal.max_size)
            if child.lanes:
                log = stack.own if child.is_projected else whole
                _count_lanes(setting, log, stack, scratch, child, least)
                if setting.has_planes and length >= FEWEST_STARTS and child.last_step > child.next_step + 1:
                    _try_planes(setting, log, stack, scratch, child, support, least, goal.max_size - size)
        if child.method == PLANES:
            _count_planes(setting, stack, child, least)
        # Without --max-gap, a type that cannot follow this prefix cannot follow a longer one either.
        if is_constrained and not setting.has_max_gap and not _can_meet_goal(setting, types, stack, child, size):
            continue
        if child.next_step < child.last_step:
            status.depth = size
            if length > goal.long_list:
                _put_heaviest_last(stack, child)
