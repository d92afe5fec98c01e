"""The depth-first search for serial episodes, as a kernel that pauses and resumes.

All state is in arrays, so a search of any depth needs no recursion, and its waiting prefixes can move to
another thread.
"""

from typing import NamedTuple

from epimine.kernels.arrays import Flags, Ints, Longs, unsigned
from epimine.kernels.extend import (
    BOUND,
    LENGTH,
    SEEN,
    Lookahead,
    list_every_head,
    look_ahead,
    search_ahead,
    sweep,
    sweep_length,
)
from epimine.kernels.measures import LOW_BITS, support_of
from epimine.kernels.occurrences import end_of, pack, start_of
from epimine.kernels.timeline import HEAD, MINIMAL, WINDOWS, Timeline
from epimine.runtime.jit import helper, inline, lean_kernel

# A frame is a prefix that waits to be extended. Its list, and the types that may follow it, are spans of the arena.
NODE, TYPE, SIZE, SUPPORT, MISSING, LIST_BEGIN, LIST_END, NEXT_BEGIN, NEXT_END, ARENA_TOP = range(10)
FRAME_FIELDS = 10
# A record is a frequent episode. It has the first five fields of a frame, but NODE is its prefix's.
RECORD_FIELDS = 5
ANY_TYPE = -1  # as NEXT_END
# The fields of `Stack.state`.
FRAMES, RECORDS, ARENA_WANTED = range(3)

_WORK_PER_CALL = 30_000_000
_WORK_BEFORE_SHARING = 100_000
# Costs, in steps of `look_ahead`.
_SWEPT_EVENT, _SWEPT_OCCURRENCE, _SEARCH_STEP = 6, 12, 12


class Goal(NamedTuple):
    floor: int  # as in `Threshold`
    floor_size: int
    idle_threads: Longs  # one number, which other threads change at any time
    required: Flags  # for each type, whether --include names it
    last_type: int  # of --ends-with, or -1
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


@inline
def _least_support(goal: Goal, size: int) -> int:
    return goal.floor + (size > goal.floor_size)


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
    high, low = support_of(line, occurrences)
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
    count = 0
    for code in codes:
        extended = stack.arena[top:]
        if ahead.row_of[code] >= 0:
            length, followed = look_ahead(line, ahead.distances[ahead.row_of[code]], prefix, extended)
        else:
            length, followed = search_ahead(line, code, prefix, extended)
        support = followed if line.measure == HEAD else _narrow_support(line, extended[:length])
        # A type with too few minimal occurrences here may have more after another step.
        if (followed if line.measure == MINIMAL else support) >= least:
            _add_step(stack, count, code, support, top, top + length)
            top += length
            count += 1
    return count, top


@helper
def _can_meet_goal(goal: Goal, stack: Stack, count: int, size: int, missing: int) -> bool:
    """Whether every type that the episode still needs is among the steps that can follow."""
    can_end = goal.last_type < 0
    for step in range(count):
        code = stack.steps[step, 0]
        can_end |= code == goal.last_type
        if goal.required[code] and not _on_path(stack, size, code):
            missing -= 1
    return can_end and missing == 0


@helper
def _push_steps(line: Timeline, goal: Goal, stack: Stack, count: int, top: int, first_node: int) -> None:
    """Replace the top frame by its frequent extensions, and record them."""
    frames, state = stack.frames, stack.state
    state[FRAMES] -= 1
    node, size, missing = frames[state[FRAMES], NODE], frames[state[FRAMES], SIZE], frames[state[FRAMES], MISSING]
    # Without --max-gap, a type that cannot follow this prefix cannot follow a longer one either.
    prunes_types = len(line.closes) == 0
    if prunes_types and (missing or goal.last_type >= 0) and not _can_meet_goal(goal, stack, count, size, missing):
        return
    for step in range(count):
        stack.arena[top + step] = stack.steps[step, 0]
    for step in range(count - 1, -1, -1):
        code, support = stack.steps[step, 0], stack.steps[step, 1]
        is_repeat = (goal.required[code] or not goal.repeats) and _on_path(stack, size, code)
        still_missing = missing - (goal.required[code] and not is_repeat)
        if support < _least_support(goal, size + 1) or (is_repeat and not goal.repeats):
            continue
        if size + 1 + max(still_missing, goal.last_type >= 0 and code != goal.last_type) > goal.max_size:
            continue
        record, frame = stack.records[state[RECORDS]], frames[state[FRAMES]]
        record[NODE], frame[NODE] = node, first_node + state[RECORDS]
        record[TYPE] = frame[TYPE] = code
        record[SIZE] = frame[SIZE] = size + 1
        record[SUPPORT] = frame[SUPPORT] = support
        record[MISSING] = frame[MISSING] = still_missing
        frame[LIST_BEGIN], frame[LIST_END] = stack.steps[step, 2], stack.steps[step, 3]
        frame[NEXT_BEGIN], frame[NEXT_END] = top, top + count if prunes_types else ANY_TYPE
        frame[ARENA_TOP] = top + count
        state[RECORDS] += 1
        state[FRAMES] += size + 1 < goal.max_size


@helper
def _list_type(line: Timeline, code: int, occurrences: Longs) -> int:
    events = line.by_type[line.type_starts[code] : line.type_starts[code + 1]]
    for index in range(len(events)):
        occurrences[index] = pack(events[index], line.after[events[index]])
    return len(events)


@lean_kernel
def measure_types(line: Timeline, scratch: Longs, supports: Longs) -> None:
    for code in range(len(supports)):
        length = _list_type(line, code, scratch)
        supports[code] = length if line.measure == HEAD else _narrow_support(line, scratch[:length])


@lean_kernel
def descend(line: Timeline, ahead: Lookahead, goal: Goal, stack: Stack, first_node: int, enough: int) -> None:
    """Extend the stack's frames, numbering the records from `first_node`.

    Pauses after `enough` records or a moment's work, when another thread is idle, and when `frames`, `path` or
    `arena` may be too short. `records` must have room for `enough` and a row for each type.
    """
    state, types = stack.state, len(stack.tallies)
    work = 0
    while state[FRAMES] and state[RECORDS] < enough and work < _WORK_PER_CALL:
        if work > _WORK_BEFORE_SHARING and goal.idle_threads[0] and state[FRAMES] > 1:
            return
        frame = stack.frames[state[FRAMES] - 1]
        size, top = frame[SIZE], frame[ARENA_TOP]
        least = _least_support(goal, size + 1)
        if frame[SUPPORT] < least:
            state[FRAMES] -= 1
            continue
        if state[FRAMES] + types > len(stack.frames) or size > len(stack.path):
            return
        stack.path[size - 1] = frame[TYPE]
        if frame[LIST_END] == 0:  # a single type waits without a list; the arena always has room for one
            frame[LIST_BEGIN] = top
            top += _list_type(line, frame[TYPE], stack.arena[top:])
            frame[LIST_END] = frame[ARENA_TOP] = top

        prefix = stack.arena[frame[LIST_BEGIN] : frame[LIST_END]]
        length = frame[SUPPORT] if line.measure == HEAD else len(prefix)
        cost = _SWEPT_EVENT * sweep_length(line, prefix) + _SWEPT_OCCURRENCE * length
        codes = stack.arena[frame[NEXT_BEGIN] : max(frame[NEXT_BEGIN], frame[NEXT_END])]
        cost_in_turn = 0
        for code in codes:
            cost_in_turn += length * (1 if ahead.row_of[code] >= 0 else _SEARCH_STEP)
            if cost_in_turn > cost:
                break
        in_turn = frame[NEXT_END] != ANY_TYPE and cost_in_turn <= cost
        state[ARENA_WANTED] = top + length + types + 1 + (len(codes) * length if in_turn else len(line.times))
        if state[ARENA_WANTED] > len(stack.arena):
            return

        if length > len(prefix):
            list_every_head(line, ahead, prefix, stack.arena[top : top + length])
            prefix = stack.arena[top : top + length]
            top += length
        if in_turn:
            count, top = _extend_in_turn(line, ahead, stack, prefix, codes, least, top)
        else:
            count, top = _extend_by_sweep(line, stack, prefix, least, top, size + 1 < goal.max_size)
        _push_steps(line, goal, stack, count, top, first_node)
        work += (cost_in_turn if in_turn else cost) + 50
