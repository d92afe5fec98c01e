"""The depth-first search for serial episodes, as a kernel that pauses and resumes.

All state is in arrays, so a search of any depth needs no recursion, and its waiting prefixes can move to
another thread.
"""

from typing import NamedTuple

from epimine.kernels.arrays import Flags, Ints, Longs, signed, unsigned
from epimine.kernels.extend import (
    BOUND,
    LENGTH,
    SEEN,
    Lookahead,
    list_deadlines,
    list_every_head,
    look_ahead,
    merge_equal_ends,
    search_ahead,
    sweep,
    sweep_length,
    windows_ahead,
)
from epimine.kernels.measures import LOW_BITS, support_of
from epimine.kernels.occurrences import end_of, pack, start_of
from epimine.kernels.planes import (
    BASE_SUPPORT,
    BLOCK_WORDS,
    HEADER,
    STARTS,
    base_words,
    build_planes,
    list_planes,
    state_words,
    step_planes,
    whole_blocks,
)
from epimine.kernels.timeline import HEAD, MINIMAL, WINDOWS, Timeline
from epimine.runtime.jit import helper, inline, lean_kernel

# A frame is a prefix that waits to be extended. Its list, and the types that may follow it, are spans of the arena.
# So is its base, if it has one: then its list is a state of `kernels.planes`.
NODE, TYPE, SIZE, SUPPORT, MISSING, LIST_BEGIN, LIST_END, NEXT_BEGIN, NEXT_END, BASE_BEGIN, BASE_END, ARENA_TOP = range(
    12
)
FRAME_FIELDS = 12
# A record is a frequent episode. It has the first five fields of a frame, but NODE is its prefix's.
RECORD_FIELDS = 5
ANY_TYPE = -1  # as NEXT_END
# The fields of `Stack.state`.
FRAMES, RECORDS, ARENA_WANTED = range(3)

_WORK_PER_CALL = 30_000_000
_WORK_BEFORE_SHARING = 100_000
# Costs, in steps of `look_ahead`.
_SWEPT_EVENT, _SWEPT_OCCURRENCE, _SEARCH_STEP, _PLANE_BLOCK, _BUILT_START, _LISTING = 6, 12, 12, 6, 16, 3
_FEWEST_STARTS, _MOST_PLANES = 64, 512
_SWEEP, _IN_TURN, _PLANES = range(3)


class Goal(NamedTuple):
    floor: int  # as in `Threshold`
    floor_size: int
    idle_threads: Longs  # one number, which other threads change at any time
    required: Flags  # for each type, whether --include names it
    last_types: Longs  # the type of --ends-with, if there is one
    max_size: int
    repeats: bool


class Stack(NamedTuple):
    """One thread's share of a search."""

    state: Longs
    frames: Longs
    arena: Longs
    path: Ints  # the types of the prefix in hand; each frame's own prefix is a prefix of it
    records: Longs
    steps: Longs  # rows (type, support, list begin, list end): the extensions of the prefix in hand
    tallies: Longs
    present: Ints
    hits: Longs
    plane_rows: Ints


@inline
def _least_support(goal: Goal, size: int) -> int:
    return goal.floor + (size > goal.floor_size)


@inline
def _lacks_end(goal: Goal, code: int) -> bool:
    return len(goal.last_types) > 0 and code != goal.last_types[0]


@helper
def _on_path(stack: Stack, size: int, code: int) -> bool:
    found = False
    for step in range(size):
        found |= stack.path[step] == code
    return found


@inline
def _add_step(stack: Stack, count: int, code: int, support: int, begin: int, end: int) -> None:
    stack.steps[count, 0], stack.steps[count, 1], stack.steps[count, 2], stack.steps[count, 3] = (
        code,
        support,
        begin,
        end,
    )


@inline
def _narrow_support(line: Timeline, occurrences: Longs) -> int:
    high, low, _ = support_of(line, occurrences, signed(0))
    return (high << LOW_BITS) + low


@helper
def _extend_by_sweep(
    line: Timeline, stack: Stack, prefix: Longs, least: int, top: int, listed: bool
) -> tuple[int, int]:
    """Fill `steps` with the types whose bound reaches `least`. Returns their number and the arena's new top."""
    tallies = stack.tallies
    found, types = sweep(line, prefix, tallies, stack.present, stack.hits)
    bound_is_exact = line.measure == WINDOWS or line.measure == HEAD
    count = 0
    for code in stack.present[:types]:
        tallies[code, SEEN] = 0
        if tallies[code, BOUND] >= least:
            # SEEN now serves as the place of the type's next occurrence. The other types' all land on place 0.
            tallies[code, SEEN] = top
            _add_step(stack, count, code, tallies[code, BOUND], top, top + tallies[code, LENGTH])
            top += tallies[code, LENGTH]
            count += 1
    if count and (listed or not bound_is_exact):
        for hit in stack.hits[:found]:
            code = line.types[end_of(hit)]
            place = tallies[code, SEEN]
            stack.arena[unsigned(place)] = pack(start_of(hit), line.after[end_of(hit)])
            tallies[code, SEEN] = place + (place > 0)
    for code in stack.present[:types]:
        tallies[code, SEEN] = tallies[code, BOUND] = tallies[code, LENGTH] = 0
    if not bound_is_exact:
        for step in range(count):
            stack.steps[step, 1] = _narrow_support(line, stack.arena[stack.steps[step, 2] : stack.steps[step, 3]])
    return count, top


@helper
def _extend_in_turn(
    line: Timeline, ahead: Lookahead, stack: Stack, prefix: Longs, codes: Longs, least: int, top: int
) -> tuple[int, int]:
    """As `_extend_by_sweep`, trying only the given types."""
    if len(ahead.clock):
        list_deadlines(line, ahead, prefix, stack.hits)
    count = 0
    for code in codes:
        extended, row, support = stack.arena[top:], ahead.row_of[code], -1
        if row < 0:
            length = search_ahead(line, code, prefix, extended)
        elif line.measure == WINDOWS:
            length, support = windows_ahead(ahead.clock, ahead.distances[row], prefix, stack.hits, extended)
        else:
            length = look_ahead(line, ahead.distances[row], prefix, extended)
        bound = length
        if line.measure == HEAD:
            support = length
        elif support < 0 and (length >= least or line.measure == WINDOWS):
            length = merge_equal_ends(extended[:length])
            support = _narrow_support(line, extended[:length])
        # A type with too few minimal occurrences here may have more after another step.
        if (bound if line.measure == MINIMAL else support) >= least:
            _add_step(stack, count, code, support, top, top + length)
            top += length
            count += 1
    return count, top


@helper
def _extend_planes(line: Timeline, stack: Stack, frame: Longs, codes: Longs, least: int) -> tuple[int, int]:
    """As `_extend_in_turn`, for a frame whose list is a state of planes."""
    base, state = stack.arena[frame[BASE_BEGIN] :], stack.arena[frame[LIST_BEGIN] : frame[LIST_END]]
    top, row = whole_blocks(frame[ARENA_TOP]), 0
    rows, supports = stack.present[: len(codes)], stack.hits
    for index in range(len(codes)):
        while base[HEADER + row] != codes[index]:
            row += 1
        rows[index] = row
    step_planes(line, base, rows, frame[SIZE], state, stack.arena[top:], supports)
    count = 0
    for index in range(len(codes)):
        _add_step(stack, count, codes[index], supports[index], top, top + len(state))
        count += supports[index] >= least
        top += len(state)
    return count, top


@helper
def _can_meet_goal(goal: Goal, stack: Stack, count: int, size: int, missing: int) -> bool:
    """Whether every type that the episode still needs is among the steps that can follow."""
    can_end = len(goal.last_types) == 0
    for step in range(count):
        code = stack.steps[step, 0]
        can_end |= not _lacks_end(goal, code)
        if goal.required[code] and not _on_path(stack, size, code):
            missing -= 1
    return can_end and missing == 0


@helper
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
    # Without --max-gap, a type that cannot follow this prefix cannot follow a longer one either.
    prunes_types = len(line.closes) == 0
    if prunes_types and (missing or len(goal.last_types)) and not _can_meet_goal(goal, stack, count, size, missing):
        return
    for step in range(count):
        stack.arena[top + step] = stack.steps[step, 0]
    for step in range(count - 1, -1, -1):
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
        state[RECORDS] += 1
        state[FRAMES] += size + 1 < goal.max_size


@helper
def _list_type(line: Timeline, code: int, occurrences: Longs) -> int:
    events = line.by_type[line.type_starts[code] : line.type_starts[code + 1]]
    for index in range(len(events)):
        occurrences[index] = pack(events[index], line.after[events[index]])
    return len(events)


@lean_kernel
def measure_types(line: Timeline, codes: Longs, scratch: Longs, supports: Longs) -> None:
    for code in codes:
        supports[code] = _narrow_support(line, scratch[: _list_type(line, code, scratch)])


@helper
def _prepare_list(line: Timeline, ahead: Lookahead, stack: Stack, frame: Longs) -> None:
    """Give a frame a list, which under `head` has every start."""
    arena, top = stack.arena, frame[ARENA_TOP]
    listed = arena[frame[LIST_BEGIN] : frame[LIST_END]]
    length = 0
    if frame[LIST_END] == 0:  # a single type waits without a list
        length = _list_type(line, frame[TYPE], arena[top:])
    elif frame[BASE_END]:
        length = list_planes(line, arena[frame[BASE_BEGIN] :], frame[SIZE], listed, arena[top:])
    elif line.measure == HEAD and len(listed) < frame[SUPPORT]:
        length = frame[SUPPORT]
        list_every_head(line, ahead, listed, arena[top : top + length])
    if length:
        frame[LIST_BEGIN], frame[LIST_END], frame[BASE_END], frame[ARENA_TOP] = top, top + length, 0, top + length


@inline
def _planes_cost(line: Timeline, starts: int, size: int) -> int:
    """For one type."""
    return (starts // 512 + 1) * (line.window - size + _PLANE_BLOCK)


@helper
def _choose_method(
    line: Timeline, ahead: Lookahead, goal: Goal, frame: Longs, prefix: Longs, codes: Longs
) -> tuple[int, int]:
    """The cheapest way to extend a frame's list, and its cost."""
    method, cost = _SWEEP, _SWEPT_EVENT * sweep_length(line, prefix) + _SWEPT_OCCURRENCE * len(prefix)
    if frame[NEXT_END] == ANY_TYPE:
        return method, cost
    in_turn = 0
    for code in codes:
        in_turn += len(prefix) * (1 if ahead.row_of[code] >= 0 else _SEARCH_STEP)
        if in_turn > cost:
            break
    if in_turn <= cost:
        method, cost = _IN_TURN, in_turn
    if ahead.has_planes and len(prefix) >= _FEWEST_STARTS and len(codes) * line.window <= _MOST_PLANES:
        # The further a prefix is above the threshold, the more extensions will share its base.
        margin = min(frame[SUPPORT] // goal.floor, 16) if frame[SIZE] + 1 < goal.max_size else 1
        building = len(prefix) * (_BUILT_START + 2 * (line.reach[start_of(prefix[0])] - end_of(prefix[0])))
        if building // (margin * margin) + len(codes) * _planes_cost(line, len(prefix), frame[SIZE]) < cost:
            method = _PLANES
    return method, cost


@helper
def _enter_planes(line: Timeline, stack: Stack, frame: Longs, prefix: Longs, codes: Longs) -> None:
    frame[BASE_BEGIN] = whole_blocks(frame[ARENA_TOP])
    frame[BASE_END] = frame[LIST_BEGIN] = frame[BASE_BEGIN] + base_words(line, len(prefix), len(codes))
    frame[LIST_END] = frame[ARENA_TOP] = frame[LIST_BEGIN] + state_words(line, len(prefix))
    base = stack.arena[frame[BASE_BEGIN] : frame[BASE_END]]
    build_planes(line, prefix, codes, stack.plane_rows, base, stack.arena[frame[LIST_BEGIN] : frame[LIST_END]])
    base[BASE_SUPPORT] = frame[SUPPORT]


@inline
def _has_room(stack: Stack, frame: Longs, words: int) -> bool:
    stack.state[ARENA_WANTED] = frame[ARENA_TOP] + words + len(stack.steps) + 4 * BLOCK_WORDS
    return stack.state[ARENA_WANTED] <= len(stack.arena)


@lean_kernel
def descend(line: Timeline, ahead: Lookahead, goal: Goal, stack: Stack, first_node: int, enough: int) -> None:
    """Extend the stack's frames, numbering the records from `first_node`.

    Pauses after `enough` records or a moment's work, when another thread is idle, and when `frames`, `path` or
    `arena` may be too short. `records` must have room for `enough` and a row for each type.
    """
    state, events = stack.state, len(line.times)
    work = 0
    while state[FRAMES] and state[RECORDS] < enough and work < _WORK_PER_CALL:
        if work > _WORK_BEFORE_SHARING and goal.idle_threads[0] and state[FRAMES] > 1:
            return
        frame = stack.frames[state[FRAMES] - 1]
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
            _prepare_list(line, ahead, stack, frame)
            prefix = stack.arena[frame[LIST_BEGIN] : frame[LIST_END]]
            # Most prefixes cannot reach the last type, and one look for it saves trying all the others.
            if len(goal.last_types) and frame[NEXT_END] != ANY_TYPE:
                if not _has_room(stack, frame, len(prefix)):
                    return
                work += len(prefix)
                if _extend_in_turn(line, ahead, stack, prefix, goal.last_types, least, frame[ARENA_TOP])[0] == 0:
                    state[FRAMES] -= 1
                    continue
            method, cost = _choose_method(line, ahead, goal, frame, prefix, codes)
            if method == _PLANES:
                if not _has_room(stack, frame, base_words(line, len(prefix), len(codes) + 1)):
                    return
                _enter_planes(line, stack, frame, prefix, codes)

        prefix = stack.arena[frame[LIST_BEGIN] : frame[LIST_END]]
        if not _has_room(stack, frame, events if method == _SWEEP else len(codes) * len(prefix)):
            return
        if method == _PLANES:
            count, top = _extend_planes(line, stack, frame, codes, least)
        elif method == _IN_TURN:
            count, top = _extend_in_turn(line, ahead, stack, prefix, codes, least, frame[ARENA_TOP])
        else:
            count, top = _extend_by_sweep(line, stack, prefix, least, frame[ARENA_TOP], size + 1 < goal.max_size)
        _push_steps(line, goal, stack, count, top, first_node)
        work += cost + 50
