"""Giving some of a thread's waiting steps to another thread's stack."""

from epimine.runtime.intrinsics import copy_span, count_ones
from epimine.runtime.jit import inline, kernel
from epimine.runtime.vectors import all_ints, load, permute, store
from epimine.search.serial.automata import NARROW
from epimine.search.serial.lists import order_of
from epimine.search.serial.state import AUTOMATA, JOINED, PACKED_ROWS, ROWS, Row, Stack


@inline
def _staying(level: Row) -> int:
    """A step that was put last for its weight stays, so that only one thread needs room for the longest lists."""
    return int(level.moved_to > 0 and level.moved_to == level.last_step - 1)


@inline
def _first_given(stack: Stack, level: Row, stop: int, has_deeper_steps: bool) -> int:
    """Where to cut the level's steps, so that those from there up to `stop` are about half of its work."""
    steps, given, kept = stack.steps, 0, 0
    for index in range(level.next_step, level.last_step):
        given += (steps[index].end - steps[index].begin) * (index < stop)
        kept += (steps[index].end - steps[index].begin) * (index >= stop)
    # The step in hand is taken to be half done, so that a few light ones after a heavy one go all at once.
    if has_deeper_steps and level.method != AUTOMATA:
        kept += (steps[level.next_step - 1].end - steps[level.next_step - 1].begin) // 2
    for cut in range(level.next_step, stop - 1):
        weight = steps[cut].end - steps[cut].begin
        if kept and kept + weight >= given:
            return cut
        kept, given = kept + weight, given - weight
    return stop - 1


@inline
def _copy_followed(ours: Stack, theirs: Stack, level: Row) -> None:
    """Copy the list of their level, but only where one of its steps may follow."""
    lanes, place = 0, level.begin
    for index in range(level.next_step, level.last_step):
        lanes |= 1 << theirs.steps[index].lane
    for index in range(level.begin, level.end, 8):
        chosen = (load(ours.masks, index) & all_ints(lanes) >= all_ints(1)) & (1 << min(level.end - index, 8)) - 1
        store(theirs.starts, place, permute(load(ours.starts, index), order_of(chosen)))
        store(theirs.ends, place, permute(load(ours.ends, index), order_of(chosen)))
        store(theirs.masks, place, permute(load(ours.masks, index), order_of(chosen)))
        place += count_ones(chosen)
    level.end, level.next_probe = place, 0  # the other steps would seem too rare to a probe


@inline
def _copy_tables(ours: Stack, theirs: Stack, level: Row, events: int) -> None:
    """All that the level's steps need, but for its list and its planes."""
    if level.method == JOINED:
        copy_span(ours.tables, theirs.tables, level.table_top - events - 1, level.table_top)
    if level.method == AUTOMATA:
        entries = level.width * level.states
        copy_span(ours.automata.targets, theirs.automata.targets, 0, entries)
        copy_span(ours.automata.target_weights, theirs.automata.target_weights, 0, entries)
        copy_span(ours.automata.weights, theirs.automata.weights, 0, entries // NARROW)
    copy_span(ours.own.codes, theirs.own.codes, 0, level.event_top)
    copy_span(ours.own.follows, theirs.own.follows, 0, level.event_top)
    copy_span(ours.own.reach, theirs.own.reach, 0, level.event_top)
    copy_span(ours.own.clock, theirs.own.clock, 0, level.event_top)
    copy_span(ours.own.origin, theirs.own.origin, 0, level.event_top)
    copy_span(ours.own.distances, theirs.own.distances, 0, level.row_top)
    copy_span(ours.own.delays, theirs.own.delays, 0, level.row_top)


@kernel
def share(ours: Stack, theirs: Stack, events: int) -> bool:
    """Give away about half of the shortest prefix's waiting steps, if that leaves some work here.

    Their arrays must be long enough for our deepest level.
    """
    depth, waiting, deeper = -1, 0, 0
    for index in range(ours.status[0].depth, -1, -1):
        level = ours.levels[index]
        if level.last_step - level.next_step > _staying(level):
            depth, deeper = index, waiting
        waiting += level.last_step - level.next_step
    if depth < 0 or waiting < 2:
        return False
    level, given = ours.levels[depth], theirs.levels[depth]
    stop = level.last_step - _staying(level)
    cut = _first_given(ours, level, stop, deeper > 0)

    theirs.status[0].depth, theirs.status[0].in_planes = depth, ours.status[0].in_planes
    copy_span(ours.levels, theirs.levels, 0, depth + 1)
    copy_span(ours.path, theirs.path, 0, depth + 1)
    copy_span(ours.steps, theirs.steps, 0, level.step_top)
    for index in range(depth):
        theirs.levels[index].next_step = theirs.levels[index].last_step
    given.next_step, given.last_step = cut, stop
    if level.method in (ROWS, PACKED_ROWS):
        _copy_followed(ours, theirs, given)
    else:
        copy_span(ours.starts, theirs.starts, level.begin, level.list_top)
        copy_span(ours.ends, theirs.ends, level.begin, level.list_top)
    _copy_tables(ours, theirs, level, events)

    if _staying(level):
        ours.steps[cut], level.moved_to, level.last_step = ours.steps[stop], cut, cut + 1
    else:
        level.last_step = cut
    return True
