"""Extending a prefix with many extensions and few events in its remainders, by table lookups alone.

Each remainder becomes a *subsequence automaton*, with a state for each of its positions. A state's row has, for each
lane, the state after that type's next event. If there is none that is state 0, which leads only to itself. A list holds
states, and zeros fill it to a multiple of four.

Under `windows` a state has a *weight*: what its occurrence adds to the support of a step that arrives there. A second
row has the weight of each lane's target, rounded up to a unit in which their sums fit 16 bits.

A row is one vector. More lanes take more tables, one after another.
"""

from typing import Any

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.intrinsics import count_ones, trailing_zeros
from epimine.runtime.jit import inline
from epimine.runtime.vectors import all_ints, all_shorts, lesser, load, permute, store
from epimine.search.serial.lists import order_of
from epimine.search.serial.state import UNBOUNDED, Automata, Row, Stack
from epimine.search.serial.steps import give_steps

ROW_LANES = 16
MOST_SHORT = 2**16 - 1
AT_ONCE = 4  # states of a list
_FEW_STATES = 12  # whose rows are quicker to add up than their zeros are to drop


@inline
def _target_weights(automata: Automata, row: int, is_weighted: bool) -> Any:
    if is_weighted:
        return load(automata.target_weights, row)
    return lesser(load(automata.targets, row), all_shorts(1))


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
def follow(
    automata: Automata,
    base: Row,
    states: Positions,
    begin: int,
    end: int,
    lanes: int,
    lane: int,
    top: int,
    least: int,
    is_weighted: bool,
) -> tuple[int, int, int]:
    """Write at `top` the list of a lane's step after the list from `begin` to `end`. `base` has the same automata.

    Returns where it ends, its support, and those of `lanes` that may follow it with a support of `least`.
    """
    column = (lane & -ROW_LANES) * base.states + (lane & ROW_LANES - 1)
    stop = top
    while begin < end:
        for offset in range(AT_ONCE):
            row = states[unsigned(begin + offset)] * ROW_LANES
            states[unsigned(stop + offset)] = automata.targets[unsigned(column + row)]
        begin, stop = begin + AT_ONCE, stop + AT_ONCE
    is_short = stop - top <= _FEW_STATES
    if not is_short:
        stop = _drop_ended(states, top, stop)
    needed = all_shorts(min(((least - 1) >> base.unit_bits) + 1, MOST_SHORT))
    support = followers = 0
    while lanes:
        first_lane, support, sums, index = trailing_zeros(lanes) & -ROW_LANES, 0, all_shorts(0), top
        while index < stop:
            for offset in range(AT_ONCE):
                state = states[unsigned(index + offset)]
                support += automata.weights[state] if is_weighted else signed(state > 0)
                sums = sums + _target_weights(automata, first_lane * base.states + state * ROW_LANES, is_weighted)
            index += AT_ONCE
        followers |= lanes & (sums >= needed) << first_lane
        lanes &= ~(MOST_SHORT << first_lane)
    if followers and is_short and stop - top > AT_ONCE:
        stop = _drop_ended(states, top, stop)
    return stop, support, followers


@inline
def follow_step(stack: Stack, level: Row, step: Row, least: int, is_weighted: bool) -> tuple[int, int, int]:
    """As `follow`, to the level's top, and with the list's length in place of its end."""
    begin, end, top = level.begin, level.end, level.list_top
    stop, support, lanes = follow(
        stack.automata, level, stack.ends, begin, end, level.lanes, step.lane, top, least, is_weighted
    )
    return stop - top, support, lanes


@inline
def give_automata_steps(stack: Stack, level: Row, lanes: int) -> None:
    give_steps(stack, level, lanes)
    for step in stack.steps[level.next_step : level.last_step]:
        step.bound, step.end = UNBOUNDED, 1
