"""The three ways to find the frequent extensions of a frame, and the lists or planes that each needs."""

from epimine.counting.measures import GROUPS_CODE, HEAD_CODE, MINIMAL_CODE, WINDOWS_CODE
from epimine.counting.occurrences import end_of, pack, start_of
from epimine.counting.supports import LOW_BITS, support_of
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Longs, signed, unsigned
from epimine.runtime.jit import helper, inline, kernel
from epimine.search.depth_first.extend import (
    BOUND,
    LENGTH,
    SEEN,
    Lookahead,
    drop_outrun,
    drop_zeros,
    list_every_head,
    look_ahead,
    merge_equal_ends,
    search_ahead,
    sweep,
    windows_ahead,
)
from epimine.search.depth_first.frames import (
    ARENA_TOP,
    BASE_BEGIN,
    BASE_END,
    HAS_DEADLINES,
    LIST_BEGIN,
    LIST_END,
    SIZE,
    SUPPORT,
    TYPE,
    Goal,
    Stack,
)
from epimine.search.depth_first.planes import (
    BASE_SUPPORT,
    HEADER,
    base_words,
    build_planes,
    list_planes,
    state_words,
    step_planes,
    whole_blocks,
)

_LONG_LIST = 50_000  # worth merging, to save memory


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


@inline
def extend_by_sweep(line: Timeline, stack: Stack, prefix: Longs, least: int, top: int, listed: bool) -> tuple[int, int]:
    """Fill `steps` with the types whose bound reaches `least`. Returns their number and the arena's new top."""
    tallies = stack.tallies
    found, types = sweep(line, prefix, tallies, stack.present, stack.hits)
    bound_is_exact = line.measure == WINDOWS_CODE or line.measure == HEAD_CODE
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


@inline
def extend_in_turn(
    line: Timeline, ahead: Lookahead, goal: Goal, stack: Stack, frame: Longs, codes: Longs, least: int
) -> tuple[int, int]:
    """As `extend_by_sweep`, trying only the given types."""
    prefix, count, top = stack.arena[frame[LIST_BEGIN] : frame[LIST_END]], 0, frame[ARENA_TOP]
    for code in codes:
        extended, row, support = stack.arena[top:], signed(ahead.row_of[code]), -1
        if frame[HAS_DEADLINES]:
            support = windows_ahead(ahead, row, prefix, stack.times, extended)
            length = drop_zeros(extended[: len(prefix) * (support >= least)])
        elif row >= 0:
            length = look_ahead(line, ahead.distances[row], prefix, extended)
        else:
            length = search_ahead(line, code, prefix, extended)
        bound = length
        if line.measure == HEAD_CODE:
            support = length
        elif support < 0 and (length >= least or line.measure == WINDOWS_CODE):
            length = merge_equal_ends(extended[:length])
            support = _narrow_support(line, extended[:length])
        # A type with too few minimal occurrences here may have more after another step.
        if (bound if line.measure == MINIMAL_CODE else support) >= least:
            if length > _LONG_LIST:
                length = merge_equal_ends(extended[:length])
            _add_step(stack, count, code, support, top, top + length)
            top += length
            count += 1
        elif len(goal.last_types) and code == goal.last_types[0]:
            return 0, top
    return count, top


@inline
def extend_planes(line: Timeline, stack: Stack, frame: Longs, codes: Longs, least: int) -> tuple[int, int]:
    """As `extend_in_turn`, for a frame whose list is a state of planes."""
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
def _list_type(line: Timeline, code: int, occurrences: Longs) -> int:
    events = line.by_type[line.type_starts[code] : line.type_starts[code + 1]]
    for index in range(len(events)):
        occurrences[index] = pack(events[index], line.after[events[index]])
    return len(events)


@kernel
def measure_types(line: Timeline, codes: Longs, scratch: Longs, supports: Longs) -> None:
    for code in codes:
        supports[code] = _narrow_support(line, scratch[: _list_type(line, code, scratch)])


@inline
def prepare_list(line: Timeline, ahead: Lookahead, stack: Stack, frame: Longs) -> None:
    """Give a frame a list, which under `head` has every start."""
    arena, top = stack.arena, frame[ARENA_TOP]
    listed = arena[frame[LIST_BEGIN] : frame[LIST_END]]
    length = 0
    if frame[LIST_END] == 0:  # a single type waits without a list
        length = _list_type(line, frame[TYPE], arena[top:])
    elif frame[BASE_END]:
        length = list_planes(line, arena[frame[BASE_BEGIN] :], frame[SIZE], listed, arena[top:])
    elif line.measure == HEAD_CODE and len(listed) < frame[SUPPORT]:
        length = frame[SUPPORT]
        list_every_head(line, ahead, listed, arena[top : top + length])
    if length:
        frame[LIST_BEGIN], frame[LIST_END], frame[BASE_END], frame[ARENA_TOP] = top, top + length, 0, top + length
    if line.measure == GROUPS_CODE and len(line.closes) == 0:
        frame[LIST_END] = frame[LIST_BEGIN] + drop_outrun(line, arena[frame[LIST_BEGIN] : frame[LIST_END]])


@helper
def enter_planes(line: Timeline, stack: Stack, frame: Longs, prefix: Longs, codes: Longs) -> None:
    frame[BASE_BEGIN] = whole_blocks(frame[ARENA_TOP])
    frame[BASE_END] = frame[LIST_BEGIN] = frame[BASE_BEGIN] + base_words(line, len(prefix), len(codes))
    frame[LIST_END] = frame[ARENA_TOP] = frame[LIST_BEGIN] + state_words(line, len(prefix))
    base = stack.arena[frame[BASE_BEGIN] : frame[BASE_END]]
    build_planes(line, prefix, codes, stack.plane_rows, base, stack.arena[frame[LIST_BEGIN] : frame[LIST_END]])
    base[BASE_SUPPORT] = frame[SUPPORT]
