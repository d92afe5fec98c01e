"""Deciding whether a list should get automata, and writing their tables."""

from math import sqrt
from typing import Any

import numpy as np

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.jit import inline
from epimine.runtime.vectors import all_ints, all_like, all_shorts, doubled, load_like, store
from epimine.search.serial.automata import (
    AT_ONCE,
    ENDED,
    LANES_PER_UNIT,
    MOST_SHORT,
    NARROW,
    UNUSED_LANES,
    WIDE,
    row_lanes,
    weight_place,
)
from epimine.search.serial.lists import full_weight, next_position
from epimine.search.serial.rows import remainder
from epimine.search.serial.state import (
    AUTOMATA,
    MOST_LANES,
    PACKED_ROWS,
    SLACK,
    Automata,
    Projection,
    Row,
    Setting,
    Stack,
)
from epimine.search.serial.steps import clear_slots, has_many_extensions, set_slots, take_steps_as_lanes

_LAST_STATE = MOST_LANES + 1  # as a slot
# For each slot, the lanes in which a state's row differs from the next state's: none, its event's, or all.
_REPLACED = MOST_SHORT * np.vstack([np.eye(_LAST_STATE, MOST_LANES, -1), np.ones(MOST_LANES)]).astype(np.uint16).ravel()
_SHORT_LIST = 128  # occurrences
_FEW_EVENTS, _FEW_STEPS = 4, 4  # in a remainder, and after a prefix
# Time, in nanoseconds. Automata cost some for each event and occurrence, twice as much with weights, and each of the
# first steps goes through the whole list. Against rows they save some on each extension, and on each occurrence.
_COST_PER_EVENT, _COST_PER_OCCURRENCE, _COST_PER_FIRST_VISIT = 3, 18, 1
_SAVING_PER_EXTENSION, _SAVING_PER_OCCURRENCE, _SAVING_PER_WEIGHTED_OCCURRENCE = 40, 0.3, 5.0


@inline
def automata_fit(automata: Automata, occurrences: int, events: int, lanes: int) -> bool:
    """For remainders with so many events in all."""
    entries = UNUSED_LANES + (occurrences + events) * row_lanes(lanes)
    return lanes <= MOST_LANES and entries <= len(automata.slots) * NARROW


@inline
def is_worth_automata(
    setting: Setting, log: Projection, stack: Stack, level: Row, support: int, least: int, steps_left: int
) -> bool:
    """For a level with rows and steps. Most lists are turned down before their remainders are measured."""
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    steps, is_weighted, unit = (
        stack.steps[level.next_step : level.last_step],
        len(log.clock) > 0,
        1 << setting.coarseness,
    )
    heaviest = 0
    for step in steps:
        heaviest = max(heaviest, step.end)
    leads_far = support * (float(heaviest) * unit / support) ** _FEW_STEPS >= least
    # Where lists stay long, planes for some of the extensions are quicker.
    stays_long = least > _SHORT_LIST and not is_weighted
    if stays_long or not (leads_far and automata_fit(stack.automata, len(ends), _FEW_EVENTS * len(ends), len(steps))):
        return False
    events = 0
    for index in range(len(ends)):
        first, stop = remainder(log, starts, ends, index, level.method == PACKED_ROWS)
        events += stop - first
    if not automata_fit(stack.automata, len(ends), events, len(steps)):
        return False
    cost = (_COST_PER_EVENT * events + _COST_PER_OCCURRENCE * len(ends)) * (1 + is_weighted)
    cost += _COST_PER_FIRST_VISIT * len(steps) * len(ends)
    # As for planes, lists are taken halfway down to the threshold.
    rate = _SAVING_PER_WEIGHTED_OCCURRENCE if is_weighted else _SAVING_PER_OCCURRENCE
    many = cost / (_SAVING_PER_EXTENSION + rate * len(ends) * sqrt(least / support))
    return len(steps) >= many or has_many_extensions(steps, support / unit, support, least, steps_left, many)


@inline
def _lay_out(
    window: int, log: Projection, automata: Automata, slots: Positions, starts: Positions, ends: Positions, level: Row
) -> int:
    """Note each state's next event, and replace each end by its first state. Returns the number of states."""
    number = UNUSED_LANES // level.width
    units, is_packed = level.width // LANES_PER_UNIT, level.method == PACKED_ROWS
    for index in range(len(ends)):
        first, stop = remainder(log, starts, ends, index, is_packed)
        while first < stop and not slots[log.codes[unsigned(stop - 1)]]:
            stop -= 1
        ends[index], shift = number * units, number - first
        last_state = (stop + shift) * units if len(log.clock) else ENDED
        for event in range(first, stop):
            automata.slots[unsigned(event + shift)] = slots[log.codes[unsigned(event)]]
            following = next_position(log, event)
            automata.nexts[unsigned(event + shift)] = (following + shift) * units if following < stop else last_state
        if len(log.clock):
            closing, full = log.clock[starts[index]] + window, full_weight(log, starts, index, window)
            for event in range(first, stop):
                weight = min(closing - log.clock[unsigned(event)], full)
                automata.weights[weight_place((event + shift + 1) * units)] = weight
        automata.slots[unsigned(stop + shift)], automata.nexts[unsigned(stop + shift)] = _LAST_STATE, 0
        number = stop + shift + 1
    return number


@inline
def _fill_rows(automata: Automata, level: Row, first_lane: int, nothing: Any) -> None:
    """As many lanes of each as the vector has."""
    targets = weights = nothing
    width, unit_bits = level.width, level.unit_bits
    for number in range(level.states - 1, UNUSED_LANES // width - 1, -1):
        replaced = load_like(nothing, _REPLACED, automata.slots[unsigned(number)] * MOST_LANES + first_lane)
        target, row = automata.nexts[unsigned(number)], number * width + first_lane
        targets = targets ^ (targets ^ all_like(nothing, target)) & replaced
        store(automata.targets, row, targets)
        if len(automata.target_weights):
            weight = automata.weights[weight_place(signed(target))] + (1 << unit_bits) - 1 >> unit_bits
            weights = weights ^ (weights ^ all_like(nothing, weight)) & replaced
            store(automata.target_weights, row, weights)


@inline
def build_automata(window: int, log: Projection, stack: Stack, slots: Positions, level: Row, support: int) -> None:
    """Give a level automata, and its list their first states. Its steps become their lanes."""
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    steps, automata = stack.steps[level.next_step : level.last_step], stack.automata
    set_slots(level, steps, slots)
    level.width = row_lanes(len(steps))
    level.states = _lay_out(window, log, automata, slots, starts, ends, level)
    clear_slots(level, steps, slots)
    take_steps_as_lanes(level, AUTOMATA)
    level.unit_bits = 0
    while (support >> level.unit_bits) + len(ends) >= MOST_SHORT:
        level.unit_bits += 1
    if level.width == NARROW:
        _fill_rows(automata, level, 0, all_shorts(0))
    for first_lane in range(0, level.width & -WIDE, WIDE):
        _fill_rows(automata, level, first_lane, doubled(all_shorts(0)))
    store(stack.ends, level.end, all_ints(0))
    level.end += -len(ends) & AT_ONCE - 1
    level.list_top = level.end + SLACK
    stack.status[0].work += level.states - UNUSED_LANES // level.width
