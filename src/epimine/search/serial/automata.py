"""Extending a prefix with many extensions and few events in its remainders, by table lookups alone.

Each remainder becomes a *subsequence automaton*, with a state for each of its positions. A state's row has, for each
lane, the state after that type's next event. If there is none that is state 0, which leads only to itself. A list holds
states, and zeros fill it to a multiple of four.

Without weights, an event after which nothing is left leads to the one state ENDED. It counts for its step, and is then
dropped like a zero. A sum of rows counts it apart from the others, and so shows which steps need not be taken at all.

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
    capped_difference,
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
# All other states have names of at least 2**_COUNT_BITS. The rows before those are zeros.
ENDED, _COUNT_BITS = 1, 8
UNUSED_LANES = LANES_PER_UNIT << _COUNT_BITS


@inline
def row_lanes(lanes: int) -> int:
    return NARROW if lanes <= NARROW else WIDE if lanes <= WIDE else 2 * WIDE


@inline
def weight_place(state: int) -> int:
    """Wide rows leave gaps between the weights."""
    return unsigned(state) >> unsigned(2)


@inline
def _count_bits(length: int) -> int:
    """In the sums for a list, so many low bits count ENDED and the rest other states. A long list has one count."""
    return _COUNT_BITS if length < 1 << _COUNT_BITS else 0


@inline
def _add_row(automata: Automata, sums: Any, state: int, first_lane: int, bits: int, is_weighted: bool) -> Any:
    row = state * LANES_PER_UNIT + first_lane
    if is_weighted:
        return capped_sum(sums, load_like(sums, automata.target_weights, row))
    return sums + lesser(load_like(sums, automata.targets, row), all_like(sums, 1 << bits))


@inline
def _drop_ended(states: Positions, begin: int, end: int) -> int:
    """Drop the zeros and ENDED from a list, and return its new end."""
    store(states, end, all_ints(0))
    place = begin
    for index in range(begin, end, 8):
        some = load(states, index)
        chosen = some >= all_ints(ENDED + 1)
        store(states, place, permute(some, order_of(chosen)))
        place += count_ones(chosen)
    store(states, place, all_ints(0))
    return place + (begin - place & AT_ONCE - 1)


@inline
def _take_step(
    automata: Automata, states: Positions, begin: int, end: int, lane: int, top: int, nothing: Any, is_weighted: bool
) -> tuple[int, Any]:
    """Write each state's target from `top` on. Returns their support, and the sum of their rows' first lanes."""
    support, sums, bits = 0, nothing, _count_bits(end - begin)
    while begin < end:
        some = nothing  # so that only one sum of each pass waits for the pass before
        for offset in range(AT_ONCE):
            state = automata.targets[unsigned(states[unsigned(begin + offset)] * LANES_PER_UNIT + lane)]
            states[unsigned(top + offset)] = state
            support += automata.weights[weight_place(state)] if is_weighted else signed(state > 0)
            some = _add_row(automata, some, signed(state), 0, bits, is_weighted)
        begin, top, sums = begin + AT_ONCE, top + AT_ONCE, capped_sum(sums, some)
    return support, sums


@inline
def _keep_sums(automata: Automata, sums: Any, length: int, totals: int, needed: int, is_weighted: bool) -> int:
    """Of a list of that length. Returns a bit for each lane whose sum is as high as needed. See `step_total`."""
    least, bits = all_like(sums, needed), _count_bits(length)
    if is_weighted:
        return sums >= least
    going_on = sums >> all_like(sums, bits)
    supports = going_on + (sums & all_like(sums, (1 << bits) - 1))
    store(automata.totals, totals, supports + supports + lesser(capped_difference(least, going_on), all_like(sums, 1)))
    return supports >= least


@inline
def step_total(automata: Automata, totals: int, lane: int) -> tuple[int, int]:
    """Without weights: a step's support, and whether too few of its occurrences go on for any extension."""
    total = signed(automata.totals[unsigned(totals + lane)])
    return total >> 1, total & 1


@inline
def sum_rows(
    automata: Automata, states: Positions, begin: int, end: int, lanes: int, totals: int, needed: int, is_weighted: bool
) -> int:
    """Keep the sums of a list's rows from `totals` on. Returns a bit for each that is as high as needed."""
    low = high = nothing = doubled(all_shorts(0))
    second, length = WIDE if lanes >> WIDE else 0, end - begin
    while begin < end:
        some_low = some_high = nothing
        for offset in range(AT_ONCE):
            state = signed(states[unsigned(begin + offset)])
            some_low = _add_row(automata, some_low, state, 0, _count_bits(length), is_weighted)
            some_high = _add_row(automata, some_high, state, second, _count_bits(length), is_weighted)
        begin, low, high = begin + AT_ONCE, capped_sum(low, some_low), capped_sum(high, some_high)
    high_lanes = _keep_sums(automata, high, length, totals + WIDE, needed, is_weighted)
    return high_lanes << WIDE | _keep_sums(automata, low, length, totals, needed, is_weighted)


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
        lanes &= _keep_sums(automata, wide_sums, end - begin, totals, needed, is_weighted)
    else:
        support, sums = _take_step(automata, states, begin, end, lane, top, narrow, is_weighted)
        lanes &= _keep_sums(automata, sums, end - begin, totals, needed, is_weighted)
    return _drop_ended(states, top, stop) if lanes else stop, support, lanes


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
