"""The kernels that move machines with patterns on, event by event and as time passes.

Where ties are unordered, a forbidden event may yet come in the tick of a step. So events wait until their tick is
over, and then fill their steps.
"""

from epimine.automata.advance import EncodedEvents, State, Wiring, advance, enter
from epimine.automata.layout import EVENTS_AHEAD, NONE, Records, prefetch_cell, slot_of
from epimine.automata.patterns.network import MARKER, PatternWiring
from epimine.automata.patterns.steps import (
    add_event,
    cell_for,
    complete,
    count_event,
    enqueue,
    fill_steps,
    is_clear_after,
)
from epimine.automata.patterns.timers import Waiting, drop_first_timer
from epimine.runtime.arrays import Flags, Longs, signed
from epimine.runtime.jit import inline, kernel

_VISITS_PER_CALL = 2_000_000


@kernel
def advance_patterns(
    wiring: Wiring,
    patterns: PatternWiring,
    state: State,
    waiting: Waiting,
    events: EncodedEvents,
    passed: Longs,
    begin: int,
    room: int,
) -> int:
    """As `advance`. Before event i, the deadlines before passed[i] fall due."""
    counts, reach = waiting.counts[0], wiring.settings[0]["reach"]
    work = 0
    for i in range(begin, len(events.times)):
        time, code, group = events.times[i], signed(events.types[i]), signed(events.groups[i])
        ends_ticks = counts["opened"] > 0 and time != counts["tick"]
        is_due = counts["timers"] > 0 and waiting.timers[0]["due"] < passed[i]
        if (ends_ticks or is_due) and not pass_time(wiring, patterns, state, waiting, ends_ticks, passed[i], room):
            return i
        if is_full(state, waiting, room) or work > _VISITS_PER_CALL:
            return i
        if 0 <= code < len(patterns.leaves):
            work += wiring.starts[code + 1] - wiring.starts[code] + patterns.starts[code + 1] - patterns.starts[code]
        if i + EVENTS_AHEAD < len(events.times):
            _prefetch_cells(patterns, state.cells, events.groups[i + EVENTS_AHEAD], events.types[i + EVENTS_AHEAD])
        counts["tick"] = time
        if patterns.open_tick != NONE and not patterns.shares_time and time > state.groups[group]["last"]:
            _end_tick(wiring, patterns, state, waiting, group)
        if 0 <= code < len(patterns.leaves) and wiring.starts[code] < wiring.starts[code + 1]:
            until_here = EncodedEvents(events.times[: i + 1], events.types, events.groups, events.rows, events.behind)
            advance(wiring, state, until_here, i, signed(0))
        else:
            enter(wiring, state, events, i)
        leaf = signed(patterns.leaves[code] if 0 <= code < len(patterns.leaves) else NONE)
        if events.behind[i] or leaf == MARKER:
            continue
        event = signed(NONE) if leaf == NONE else add_event(state, group, leaf, events.rows[i])
        if patterns.any_leaf != NONE and (leaf == NONE or event != NONE):
            count_event(state, group, patterns.any_leaf)
        if event == NONE or patterns.starts[code] == patterns.starts[code + 1]:
            continue
        if patterns.open_tick == NONE:
            fill_steps(patterns, state, waiting, reach, event, code)
            continue
        cell = state.cells[cell_for(state, group, patterns.open_tick)]
        if cell["previous"] == NONE and patterns.shares_time:
            waiting.open_groups[counts["opened"]] = group
            counts["opened"] += 1
        enqueue(cell, state.matches, event)
    return len(events.times)


@kernel
def pass_time(
    wiring: Wiring, patterns: PatternWiring, state: State, waiting: Waiting, ends_ticks: bool, until: int, room: int
) -> bool:
    """End the open ticks if asked, and judge the deadlines before `until`. It is false if it needs more room first."""
    counts = waiting.counts[0]
    if ends_ticks:
        while counts["closed"] < counts["opened"]:
            if is_full(state, waiting, room):
                return False
            _end_tick(wiring, patterns, state, waiting, signed(waiting.open_groups[counts["closed"]]))
            counts["closed"] += 1
        counts["closed"] = counts["opened"] = 0
    while counts["timers"] and waiting.timers[0]["due"] < until:
        if is_full(state, waiting, room):
            return False
        timer = waiting.timers[0]
        if is_clear_after(patterns, state, timer):
            complete(patterns, state, wiring.settings[0]["reach"], signed(timer["root"]), signed(timer["match"]))
        drop_first_timer(waiting)
    return True


@kernel
def is_full(state: State, waiting: Waiting, room: int) -> bool:
    held, counts = state.counters[0], waiting.counts[0]
    if held["matches"] + room > len(state.matches) or 2 * (held["cells"] + room) > len(state.cells):
        return True
    return counts["timers"] + room > len(waiting.timers) or counts["opened"] == len(waiting.open_groups)


@inline
def _prefetch_cells(patterns: PatternWiring, cells: Records, group: int, code: int) -> None:
    """Those that an event is sure to look up. With many groups, few are in the cache."""
    if 0 <= code < len(patterns.leaves):
        for key in (signed(patterns.leaves[code]), patterns.any_leaf, patterns.open_tick):
            prefetch_cell(cells, group, key)
        for node in patterns.visits[patterns.starts[code] : patterns.starts[code + 1]]:
            prefix = patterns.nodes[node]["prefix"]
            prefetch_cell(cells, group, node if prefix == NONE else prefix)


@inline
def _end_tick(wiring: Wiring, patterns: PatternWiring, state: State, waiting: Waiting, group: int) -> None:
    cell = state.cells[slot_of(state.cells, group, patterns.open_tick)]
    event = signed(cell["previous"])
    cell["previous"] = cell["latest"] = NONE
    while event != NONE:
        code = signed(wiring.nodes[state.matches[event]["node"]]["right"])
        fill_steps(patterns, state, waiting, wiring.settings[0]["reach"], event, code)
        event = signed(state.matches[event]["next"])


@kernel
def mark_waiting(
    patterns: PatternWiring, state: State, cells: Records, timers: Records, is_clear: Flags, needed: Flags
) -> None:
    """Mark the timers that nothing has blocked yet, and the matches that those and the queues of `cells` need."""
    for index in range(len(timers)):
        is_clear[index] = is_clear_after(patterns, state, timers[index])
        needed[timers[index]["match"]] |= is_clear[index]
    for cell in cells:
        if 0 <= cell["key"] < len(patterns.nodes) and patterns.nodes[cell["key"]]["is_queued"]:
            match = cell["previous"]
            while match != NONE:
                needed[match] = True
                match = state.matches[match]["next"]
