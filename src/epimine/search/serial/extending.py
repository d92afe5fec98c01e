"""Giving a prefix its steps, in whichever way suits it, and giving a step its list."""

from epimine.counting.measures import DISJOINT_CODE, HEAD_CODE, WINDOWS_CODE
from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.jit import inline
from epimine.search.serial.joining import join
from epimine.search.serial.lists import list_hits, list_type, pass_lasts, select, settle
from epimine.search.serial.rows import (
    FAR,
    LANES,
    MOST_PACKED,
    MOST_SUM,
    count_disjoint_followers,
    count_followers,
    fill_rows,
    find_lasts,
    measure_rooms,
    pack,
    weigh_followers,
    width_for,
)
from epimine.search.serial.state import (
    BY_TYPE,
    HITS,
    JOINED,
    MOST_LANES,
    NO_LANE,
    PACKED_ROWS,
    ROWS,
    SLACK,
    UNBOUNDED,
    Projection,
    Row,
    Scratch,
    Setting,
    Stack,
    Types,
)
from epimine.search.serial.steps import give_steps
from epimine.search.serial.sweep import (
    count_kept_apart,
    drop_others,
    find_types,
    locate_kept,
    measure_remainders,
    project,
    scatter_hits,
)
from epimine.search.serial.transitions import automata_fit

_SHORT_LIST = 512  # each first step of automata goes through the whole list, where hits serve only their own


@inline
def list_step(setting: Setting, types: Types, log: Projection, stack: Stack, level: Row, step: Row) -> tuple[int, int]:
    """Write a step's list at the level's top, and return its length and its support. The level must not be packed."""
    top = level.list_top
    starts, ends, masks = stack.starts[top:], stack.ends[top:], stack.masks[top:]
    if level.method == ROWS:
        length = select(stack.starts, stack.ends, stack.masks, level.begin, level.end, step.lane, top)
        find_lasts(log, level, step, setting.coarseness > 0, starts[:length], ends[:length])
    elif level.method == HITS:
        length = list_hits(log, stack, level, step, setting.has_max_gap)
    else:
        length = list_type(setting, types.by_type, log, step, starts, ends, masks)
        if level.method == JOINED:
            join(stack.tables[level.table_top - len(log.reach) - 1 :], starts, ends[:length], setting.has_max_gap)
    if setting.counts_starts and level.method != ROWS:
        pass_lasts(setting, log, starts, ends[:length])
        return length, length
    # Where time is counted in ticks, the bounds from types and from rows are the supports.
    is_exact = level.method == BY_TYPE or (level.method == ROWS and not setting.coarseness)
    known = step.bound if is_exact and setting.measure == WINDOWS_CODE else UNBOUNDED
    return settle(setting, log, starts, ends, masks, length, known)


@inline
def _use_shared_rows(types: Types, level: Row, codes: Positions) -> bool:
    if level.is_projected:
        return False
    lanes = 0
    for code in codes:
        if types.lane_of[code] == NO_LANE:
            return False
        lanes |= 1 << types.lane_of[code]
    level.lanes = lanes
    return True


@inline
def sweep(
    setting: Setting,
    types: Types,
    log: Projection,
    stack: Stack,
    scratch: Scratch,
    level: Row,
    least: int,
    is_last: bool,
) -> bool:
    """Find the types that may follow a level's list. It gets either lanes, or its steps and their hits.

    Or, with too many types for rows, it gets steps for automata to be built. Returns whether it did.
    """
    own, starts, ends = stack.own, stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    overlaps = measure_remainders(setting, log, starts, ends, scratch)
    laid_out = signed(scratch.offsets[unsigned(len(starts))])
    stack.status[0].work += laid_out
    count = find_types(setting, log, starts, ends, scratch, level.types, ((least - 1) >> setting.coarseness) + 1)
    if not count or _use_shared_rows(types, level, scratch.kept[:count]):
        return False
    table = level.step_top
    for slot in range(count):
        code = signed(scratch.kept[slot])
        stack.steps[table + slot].code = stack.steps[level.type_table + code - 1].code if level.is_projected else code
    level.step_top += count

    events, width = drop_others(scratch, laid_out, count), width_for(count)
    first, row_top = level.event_top + len(starts), level.row_top + (events + 1) * width + LANES
    may_project = first + events + SLACK < len(own.codes) and not (is_last or setting.has_max_gap)
    gets_rows = may_project and count <= LANES and row_top + LANES <= len(own.distances)
    gets_automata = may_project and setting.adds_starts and LANES < count <= MOST_LANES and len(starts) < _SHORT_LIST
    if gets_automata:
        gets_automata = automata_fit(stack.automata, len(starts), count_kept_apart(log, starts, ends, scratch), count)
    if not (gets_rows or gets_automata) or len(log.follows) or len(log.clock) or len(log.origin):
        locate_kept(setting, log, ends, scratch)
    if gets_rows or gets_automata or (may_project and (4 * events < 3 * laid_out or not level.is_projected)):
        level.has_far = project(log, starts, ends, scratch, events, own, level.event_top) >= FAR
        level.is_projected, level.event_top, level.types, level.type_table = True, first + events + 1, count + 1, table
    if gets_automata:
        level.next_step, level.last_step = table, table + count
        for slot in range(count):
            stack.steps[table + slot].lane = slot
        return True
    if gets_rows:
        level.lanes, level.rows, level.width = (1 << count) - 1, level.row_top + LANES - first * width, width
        level.row_top = row_top
        fill_rows(own, scratch.marks, first, first + events, level.rows, width, setting.coarseness)
        return False
    level.next_step = level.step_top
    level.last_step = level.step_top = level.next_step + count
    steps = stack.steps[level.next_step : level.last_step]
    scatter_hits(scratch, events, steps, stack.starts, stack.ends, level.list_top)
    for slot in range(count):
        steps[slot].code, steps[slot].bound = stack.steps[table + slot].code, UNBOUNDED
        steps[slot].lane = slot if level.type_table == table else scratch.kept[slot] - 1  # in case it gets planes
    level.method, level.overlaps = HITS, overlaps and setting.measure == HEAD_CODE
    level.list_top += events + SLACK
    return False


@inline
def count_rows(
    setting: Setting, log: Projection, stack: Stack, totals: Positions, level: Row, support: int, least: int
) -> None:
    """Give a level that has rows its steps."""
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    masks = stack.masks[level.begin :]
    if setting.measure == WINDOWS_CODE:
        level.method = ROWS
        lanes = weigh_followers(log, level, starts, ends, masks, least, setting.window, setting.coarseness, totals)
    else:
        if level.method != PACKED_ROWS:
            level.method, level.has_far = ROWS, measure_rooms(log, starts, ends, masks)
            needs_starts = setting.prunes_absorbed or not setting.counts_starts
            if not (needs_starts or level.has_far) and len(log.reach) <= MOST_PACKED - 1:
                level.method = PACKED_ROWS
                pack(ends, masks)
        # The tighter bound costs more, and pays only where many occurrences overlap.
        if setting.measure == DISJOINT_CODE and 4 * support < 3 * len(starts):
            lanes = count_disjoint_followers(log, level, starts, ends, masks, least, totals)
        else:
            lanes = count_followers(log, level, ends, masks, least, totals)
    level.lanes, most = lanes, min(MOST_SUM, UNBOUNDED >> setting.coarseness)
    give_steps(stack, level, lanes)
    for step in stack.steps[level.next_step : level.last_step]:
        step.end = totals[unsigned(step.lane)]
        step.bound = step.end << setting.coarseness if step.end < most else UNBOUNDED
