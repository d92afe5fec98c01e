"""Extending a prefix with many extensions and few events in its remainders, by table lookups alone.

Each remainder becomes a *subsequence automaton*, with a state for each of its positions. A state's row has, for each
lane, the state after that type's next event. If there is none that is state 0, which leads only to itself. A list holds
states, and zeros fill it to a multiple of four.

Under `windows` a state has a *weight*: what its occurrence adds to the support of a step that arrives there. A second
row has the weight of each lane's target, rounded up to a unit in which their sums fit 16 bits.

A row has 16, 32 or 64 lanes. Lists and rows name a state by the place of its row, in units of eight bytes, which is
the most that a processor multiplies an index by at no cost.
"""

from typing import Any

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.intrinsics import count_ones
from epimine.runtime.jit import inline
from epimine.runtime.vectors import (
    all_ints,
    all_like,
    all_shorts,
    capped_sum,
    doubled,
    lesser,
    load,
    load_like,
    permute,
    store,
)
from epimine.search.serial.lists import order_of
from epimine.search.serial.state import UNBOUNDED, Automata, Row, Stack
from epimine.search.serial.steps import give_steps

NARROW, WIDE = 16, 32  # lanes, that are summed at once
LANES_PER_UNIT = 4
MOST_SHORT = 2**16 - 1
AT_ONCE = 4  # states of a list


@inline
def row_lanes(lanes: int) -> int:
    return NARROW if lanes <= NARROW else WIDE if lanes <= WIDE else 2 * WIDE


@inline
def weight_place(state: int) -> int:
    """Wide rows leave gaps between the weights."""
    return unsigned(state) >> unsigned(2)


@inline
def _add_row(automata: Automata, sums: Any, state: int, first_lane: int, is_weighted: bool) -> Any:
    row = state * LANES_PER_UNIT + first_lane
    if is_weighted:
        return capped_sum(sums, load_like(sums, automata.target_weights, row))
    ones = all_like(sums, len(automata.targets) > 0)  # if LLVM knew them, it would make three steps of `lesser`
    return capped_sum(sums, lesser(load_like(sums, automata.targets, row), ones))


@inline
def _drop_ended(states: Positions, begin: int, end: int) -> int:
    """Drop the zeros from a list, and return its new end."""
    store(states, end, all_ints(0))
    place = begin
    for index in range(begin, end, 8):
        some = load(states, index)
        chosen = some >= all_ints(1)
        store(states, place, permute(some, order_of(chosen)))
        place += count_ones(chosen)
    store(states, place, all_ints(0))
    return place + (begin - place & AT_ONCE - 1)


@inline
def _take_step(
    automata: Automata, states: Positions, begin: int, end: int, lane: int, top: int, nothing: Any, is_weighted: bool
) -> tuple[int, Any]:
    """Write each state's target from `top` on. Returns their support, and the sum of their rows' first lanes."""
    support, sums = 0, nothing
    while begin < end:
        some = nothing  # so that only one sum of each pass waits for the pass before
        for offset in range(AT_ONCE):
            state = automata.targets[unsigned(states[unsigned(begin + offset)] * LANES_PER_UNIT + lane)]
            states[unsigned(top + offset)] = state
            support += automata.weights[weight_place(state)] if is_weighted else signed(state > 0)
            some = _add_row(automata, some, signed(state), 0, is_weighted)
        begin, top, sums = begin + AT_ONCE, top + AT_ONCE, capped_sum(sums, some)
    return support, sums


@inline
def _keep_sums(automata: Automata, sums: Any, totals: int, needed: int) -> int:
    """Returns a bit for each that is as high as needed."""
    store(automata.totals, totals, sums)
    return sums >= all_like(sums, needed)


@inline
def sum_rows(
    automata: Automata, states: Positions, begin: int, end: int, lanes: int, totals: int, needed: int, is_weighted: bool
) -> int:
    """Keep the sums of a list's rows from `totals` on. Returns a bit for each that is as high as needed."""
    low = high = nothing = doubled(all_shorts(0))
    second = WIDE if lanes >> WIDE else 0
    while begin < end:
        some_low = some_high = nothing
        for offset in range(AT_ONCE):
            state = signed(states[unsigned(begin + offset)])
            some_low = _add_row(automata, some_low, state, 0, is_weighted)
            some_high = _add_row(automata, some_high, state, second, is_weighted)
        begin, low, high = begin + AT_ONCE, capped_sum(low, some_low), capped_sum(high, some_high)
    return _keep_sums(automata, low, totals, needed) | _keep_sums(automata, high, totals + WIDE, needed) << WIDE


@inline
def follow(
    automata: Automata,
    states: Positions,
    begin: int,
    end: int,
    lanes: int,
    lane: int,
    top: int,
    totals: int,
    needed: int,
    is_weighted: bool,
) -> tuple[int, int, int]:
    """Write at `top` the list of a lane's step after the list from `begin` to `end`, and sum its rows at `totals`.

    Returns where it ends, its support, and those of `lanes` whose sums are as high as needed. Most lists have none, so
    their zeros are never dropped. But among very many types few states go on, and only their rows are summed.
    """
    stop, narrow = top + end - begin, all_shorts(0)
    if lanes >> WIDE:
        support, _ = _take_step(automata, states, begin, end, lane, top, narrow, is_weighted)
        stop = _drop_ended(states, top, stop)
        return stop, support, lanes & sum_rows(automata, states, top, stop, lanes, totals, needed, is_weighted)
    if lanes >> NARROW:
        support, wide_sums = _take_step(automata, states, begin, end, lane, top, doubled(narrow), is_weighted)
        lanes &= _keep_sums(automata, wide_sums, totals, needed)
    else:
        support, sums = _take_step(automata, states, begin, end, lane, top, narrow, is_weighted)
        lanes &= _keep_sums(automata, sums, totals, needed)
    return _drop_ended(states, top, stop) if lanes and end - begin > AT_ONCE else stop, support, lanes


@inline
def sum_needed(level: Row, least: int) -> int:
    """For a support of `least`."""
    return min(((least - 1) >> level.unit_bits) + 1, MOST_SHORT)


@inline
def follow_step(stack: Stack, level: Row, step: Row, least: int, is_weighted: bool) -> tuple[int, int, int]:
    """As `follow`, to the level's top, and with the list's length in place of its end."""
    begin, end, top, needed = level.begin, level.end, level.list_top, sum_needed(level, least)
    stop, support, lanes = follow(
        stack.automata, stack.ends, begin, end, level.lanes, step.lane, top, 0, needed, is_weighted
    )
    return stop - top, support, lanes


@inline
def give_automata_steps(stack: Stack, level: Row, lanes: int) -> None:
    give_steps(stack, level, lanes)
    for step in stack.steps[level.next_step : level.last_step]:
        step.bound, step.end = UNBOUNDED, 1
