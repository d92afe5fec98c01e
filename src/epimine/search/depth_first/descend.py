"""The depth-first search for serial episodes, as a kernel that pauses and resumes.

All state is in arrays, so a search of any depth needs no recursion, and its waiting prefixes can move to
another thread.
"""

from epimine.counting.occurrences import end_of, start_of
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Longs
from epimine.runtime.jit import inline, kernel
from epimine.search.depth_first.extend import Lookahead, put_deadlines, sweep_length
from epimine.search.depth_first.frames import (
    ANY_TYPE,
    ARENA_TOP,
    ARENA_WANTED,
    BASE_BEGIN,
    BASE_END,
    FRAMES,
    HAS_DEADLINES,
    LIST_BEGIN,
    LIST_END,
    LOST,
    MISSING,
    NEXT_BEGIN,
    NEXT_END,
    NODE,
    RECORDS,
    SIZE,
    SUPPORT,
    TIDY_ABOVE,
    TYPE,
    Goal,
    Stack,
)
from epimine.search.depth_first.planes import BASE_SUPPORT, BLOCK_WORDS, STARTS, base_words
from epimine.search.depth_first.steps import enter_planes, extend_by_sweep, extend_in_turn, extend_planes, prepare_list

_WORK_PER_CALL = 30_000_000
_WORK_BEFORE_SHARING = 100_000
# Costs, in steps of `look_ahead`.
_SWEPT_EVENT, _SWEPT_OCCURRENCE, _SEARCH_STEP, _PLANE_BLOCK, _BUILT_START, _LISTING = 6, 12, 12, 6, 16, 12
_FEWEST_STARTS, _MOST_PLANES = 64, 512
_FREE_WORDS = 2**22  # a base may always take this much, however short the log
_SWEEP, _IN_TURN, _PLANES = range(3)


@inline
def _least_support(goal: Goal, size: int) -> int:
    return goal.floor + (size > goal.floor_size)


@inline
def _lacks_end(goal: Goal, code: int) -> bool:
    return len(goal.last_types) > 0 and code != goal.last_types[0]


@inline
def _on_path(stack: Stack, size: int, code: int) -> bool:
    found = False
    for step in range(size):
        found |= stack.path[step] == code
    return found


@inline
def _can_meet_goal(goal: Goal, stack: Stack, count: int, size: int, missing: int) -> bool:
    """Whether every type that the episode still needs is among the steps that can follow."""
    can_end = len(goal.last_types) == 0
    for step in range(count):
        code = stack.steps[step, 0]
        can_end |= not _lacks_end(goal, code)
        if goal.required[code] and not _on_path(stack, size, code):
            missing -= 1
    return can_end and missing == 0


@inline
def _push_steps(line: Timeline, goal: Goal, stack: Stack, count: int, top: int, first_node: int) -> None:
    """Replace the top frame by its frequent extensions, and record them."""
    frames, state = stack.frames, stack.state
    state[FRAMES] -= 1
    frame = frames[state[FRAMES]]
    node, size, missing, base_begin, base_end = (
        frame[NODE],
        frame[SIZE],
        frame[MISSING],
        frame[BASE_BEGIN],
        frame[BASE_END],
    )
    has_deadlines, own_support = frame[HAS_DEADLINES], frame[SUPPORT]
    # Without --max-gap, a type that cannot follow this prefix cannot follow a longer one either.
    prunes_types = len(line.closes) == 0
    if prunes_types and (missing or len(goal.last_types)) and not _can_meet_goal(goal, stack, count, size, missing):
        return
    for step in range(count):
        code = stack.arena[top + step] = stack.steps[step, 0]
        if len(goal.last_types) and code == goal.last_types[0]:  # so that `extend_in_turn` tries it first
            stack.arena[top], stack.arena[top + step] = code, stack.arena[top]
    # The commonest type comes first and so is extended last, when the lists of all the others can be dropped.
    for step in range(count):
        code, support = stack.steps[step, 0], stack.steps[step, 1]
        is_repeat = (goal.required[code] or not goal.repeats) and _on_path(stack, size, code)
        still_missing = missing - (goal.required[code] and not is_repeat)
        if support < _least_support(goal, size + 1) or (is_repeat and not goal.repeats):
            continue
        if size + 1 + max(still_missing, _lacks_end(goal, code)) > goal.max_size:
            continue
        record, frame = stack.records[state[RECORDS]], frames[state[FRAMES]]
        record[NODE], frame[NODE] = node, first_node + state[RECORDS]
        record[TYPE] = frame[TYPE] = code
        record[SIZE] = frame[SIZE] = size + 1
        record[SUPPORT] = frame[SUPPORT] = support
        record[MISSING] = frame[MISSING] = still_missing
        frame[LIST_BEGIN], frame[LIST_END] = stack.steps[step, 2], stack.steps[step, 3]
        frame[NEXT_BEGIN], frame[NEXT_END] = top, top + count if prunes_types else ANY_TYPE
        frame[BASE_BEGIN], frame[BASE_END], frame[ARENA_TOP] = base_begin, base_end, top + count
        frame[HAS_DEADLINES], frame[LOST] = has_deadlines, own_support - support
        state[RECORDS] += 1
        state[FRAMES] += size + 1 < goal.max_size


@inline
def _planes_cost(line: Timeline, starts: int, size: int) -> int:
    """For one type."""
    return (starts // 512 + 1) * (line.window - size + _PLANE_BLOCK)


@inline
def _choose_method(
    line: Timeline, ahead: Lookahead, goal: Goal, frame: Longs, prefix: Longs, codes: Longs
) -> tuple[int, int]:
    """The cheapest way to extend a frame's list, and its cost. A list that gets deadlines stays with its method."""
    if frame[HAS_DEADLINES]:
        return _IN_TURN, len(codes) * len(prefix)
    method, cost = _SWEEP, _SWEPT_EVENT * sweep_length(line, prefix) + _SWEPT_OCCURRENCE * len(prefix)
    if frame[NEXT_END] == ANY_TYPE:
        return method, cost
    cost *= 1 + 3 * len(goal.last_types)  # most prefixes cannot reach the last type, and in turn that is soon seen
    in_turn, all_have_rows = 0, True
    for code in codes:
        all_have_rows &= ahead.row_of[code] >= 0
        in_turn += len(prefix) * (1 if ahead.row_of[code] >= 0 else _SEARCH_STEP)
        if in_turn > cost:
            break
    if in_turn <= cost:
        method, cost = _IN_TURN, in_turn
    suits_planes = ahead.has_planes and len(prefix) >= _FEWEST_STARTS and len(codes) * line.window <= _MOST_PLANES
    if suits_planes:
        # The more steps it would take to fall to the threshold, the more extensions will share the base.
        levels = max(frame[SUPPORT] // goal.floor, 1 + (frame[SUPPORT] - goal.floor) // (frame[LOST] + 1))
        steps_left = min(goal.max_size - frame[SIZE], 4)
        margin = min(levels, steps_left * steps_left)
        building = len(prefix) * (_BUILT_START + 2 * (line.reach[start_of(prefix[0])] - end_of(prefix[0])))
        fits = base_words(line, len(prefix), len(codes)) <= max(_FREE_WORDS, 2 * len(line.times))
        if fits and building // (margin * margin) + len(codes) * _planes_cost(line, len(prefix), frame[SIZE]) < cost:
            method = _PLANES
    # Deadlines rule out planes, and a single type does not yet show how fast support falls.
    if method == _IN_TURN and all_have_rows and len(ahead.clock) and not (suits_planes and frame[SIZE] == 1):
        put_deadlines(line, ahead.clock, prefix)
        frame[HAS_DEADLINES] = 1
    return method, cost


@inline
def _has_room(stack: Stack, frame: Longs, words: int) -> bool:
    stack.state[ARENA_WANTED] = frame[ARENA_TOP] + words + len(stack.steps) + 4 * BLOCK_WORDS
    return stack.state[ARENA_WANTED] <= len(stack.arena)


@kernel
def descend(line: Timeline, ahead: Lookahead, goal: Goal, stack: Stack, first_node: int, enough: int) -> None:
    """Extend the stack's frames, numbering the records from `first_node`.

    Pauses after `enough` records or a moment's work, when another thread is idle, when the arena is used past
    TIDY_ABOVE, and when `frames`, `path` or `arena` may be too short. `records` must have room for `enough` and a
    row for each type.
    """
    state, events = stack.state, len(line.times)
    work = 0
    while state[FRAMES] and state[RECORDS] < enough and work < _WORK_PER_CALL:
        if work > _WORK_BEFORE_SHARING and goal.idle_threads[0] and state[FRAMES] > 1:
            return
        frame = stack.frames[state[FRAMES] - 1]
        if frame[ARENA_TOP] > state[TIDY_ABOVE]:
            return
        size = frame[SIZE]
        least = _least_support(goal, size + 1)
        if frame[SUPPORT] < least:
            state[FRAMES] -= 1
            continue
        if (
            state[FRAMES] + len(stack.steps) > len(stack.frames)
            or size > len(stack.path)
            or not _has_room(stack, frame, events)
        ):
            return
        stack.path[size - 1] = frame[TYPE]
        codes = stack.arena[frame[NEXT_BEGIN] : max(frame[NEXT_BEGIN], frame[NEXT_END])]

        method, cost = _PLANES, 0
        if frame[BASE_END]:
            base = stack.arena[frame[BASE_BEGIN] :]
            cost = _planes_cost(line, base[STARTS], size)
            # Once few of a base's starts are left, a list of them is quicker.
            method = _PLANES if cost * base[BASE_SUPPORT] < _LISTING * frame[SUPPORT] * base[STARTS] else _SWEEP
            cost *= len(codes)
        if method != _PLANES or not frame[BASE_END]:
            prepare_list(line, ahead, stack, frame)
            prefix = stack.arena[frame[LIST_BEGIN] : frame[LIST_END]]
            method, cost = _choose_method(line, ahead, goal, frame, prefix, codes)
            if method == _PLANES:
                if not _has_room(stack, frame, base_words(line, len(prefix), len(codes) + 1)):
                    return
                enter_planes(line, stack, frame, prefix, codes)

        prefix = stack.arena[frame[LIST_BEGIN] : frame[LIST_END]]
        if not _has_room(stack, frame, events if method == _SWEEP else len(codes) * len(prefix)):
            return
        if method == _PLANES:
            count, top = extend_planes(line, stack, frame, codes, least)
        elif method == _IN_TURN:
            count, top = extend_in_turn(line, ahead, goal, stack, frame, codes, least)
        else:
            count, top = extend_by_sweep(line, stack, prefix, least, frame[ARENA_TOP], size + 1 < goal.max_size)
        _push_steps(line, goal, stack, count, top, first_node)
        work += cost + 50
