"""Deciding whether a list with rows should get planes, and making their base.

A block has as many planes as its longest remainder needs, so starts are sorted to bring like ones together. Those that
can lose the most for the least work come first: the heavy ones under `windows`, and otherwise the short ones.
"""

from math import sqrt

import numpy as np

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.jit import inline
from epimine.runtime.vectors import all_like, load_double
from epimine.search.serial.lists import full_weight, next_position
from epimine.search.serial.planes import (
    BEGIN,
    DIGITS,
    END,
    STARTS,
    WEIGHTED,
    WEIGHTS,
    WEIGHTS_END,
    WORDS,
    field,
    header_of,
)
from epimine.search.serial.rows import remainder
from epimine.search.serial.state import PLANES, Projection, Row, Scratch, Setting, Stack, Words
from epimine.search.serial.steps import clear_slots, has_many_extensions, renumber_lanes

FEWEST_STARTS = 200
_MOST_PLANES, _KEYS = 255, 256
_WORD_BITS = 64
_ALL_STARTS, _TOP_BIT = unsigned(2**64 - 1), unsigned(2**63)
# For each number of planes, one of 16 classes of about equal numbers. The greatest is class 0.
_CLASS_OF = np.maximum(15 - np.round(2 * np.log2(np.arange(_MOST_PLANES + 1) + 1)), 0).astype(np.uint8)
# How many extensions are worth a base, and how many more for each type. Each run of weights costs as much again.
_WORTH_A_BASE, _WORTH_A_TYPE = 20, 4
# Work, in planes of one type and one block: an occurrence of a list, without weights and with them, and a run.
_PLANES_PER_OCCURRENCE, _PLANES_PER_WEIGHTED_OCCURRENCE = 2.5, 4.0
_PLANES_PER_EXTENSION = 120  # that automata save on each
_PLANES_PER_WEIGHTED_PLANE, _PLANES_PER_RUN = 3, 8
_LONG_LIST = 2048  # whose rows leave the cache and take twice as long; with weights it also gets no automata
_WORTH_A_SORT = 6  # planes that it saves a block


@inline
def _planes_of(log: Projection, starts: Positions, ends: Positions, index: int) -> tuple[int, int]:
    """How many a start needs, and how many have weights. It has its full weight wherever the start before can reach."""
    first, stop = remainder(log, starts, ends, index, not len(log.clock))
    planes = stop - next_position(log, first) + 1 if first < stop else 0
    if not len(log.clock):
        return planes, 0
    return planes, min(planes, stop - signed(log.reach[starts[unsigned(index - 1)]]) + 1) if index else planes


@inline
def _runs_in(weight: int) -> int:
    runs = 0
    while weight:
        weight, runs = weight >> DIGITS, runs + 1
    return runs


@inline
def _survey(log: Projection, starts: Positions, ends: Positions, keys: Positions) -> tuple[int, int, int]:
    """Set the keys to sort by. Returns the most planes of a start, their sum, and the sum of those with weights."""
    most = total = weighted_total = 0
    for index in range(len(ends)):
        planes, weighted = _planes_of(log, starts, ends, index)
        most, total, weighted_total = max(most, planes), total + planes, weighted_total + weighted
        keys[index] = key = min(planes, _MOST_PLANES)
        if len(log.clock):
            keys[index] = 16 * _CLASS_OF[unsigned(min(weighted, key))] + _CLASS_OF[unsigned(key)]
    return most, total, weighted_total


@inline
def _sort(keys: Positions, places: Words, order: Positions) -> None:
    for key in range(_KEYS):
        places[key] = 0
    for key in keys:
        places[key] += unsigned(1)
    place = unsigned(0)
    for key in range(_KEYS):
        places[key], place = place, place + places[key]
    for index in range(len(keys)):
        order[places[keys[index]]] = index
        places[keys[index]] += unsigned(1)


@inline
def _lay_out(
    log: Projection, starts: Positions, ends: Positions, order: Positions, window: int, level: Row, words: Words
) -> int:
    """Write the headers and set the length of a row. Returns where the weights end."""
    row, weights = 0, header_of(level, level.blocks)
    for block in range(level.blocks):
        planes = weighted = heaviest = 0
        for index in order[block * STARTS : (block + 1) * STARTS]:
            own_planes, own_weighted = _planes_of(log, starts, ends, signed(index))
            planes, weighted = max(planes, own_planes), max(weighted, own_weighted)
            if own_weighted:
                heaviest = max(heaviest, full_weight(log, starts, signed(index), window))
        header = words[header_of(level, block) :]
        header[BEGIN], header[WEIGHTS] = row, weights
        row, weights = row + (planes + 1) * WORDS, weights + _runs_in(heaviest) * weighted * DIGITS * WORDS
        header[END], header[WEIGHTED], header[WEIGHTS_END] = row, row - weighted * WORDS, weights
    level.row_words = row
    return weights


@inline
def _write_types(
    log: Projection, starts: Positions, ends: Positions, order: Positions, slots: Positions, level: Row, words: Words
) -> None:
    """The types that have no lane land in the row after those that do."""
    rows, row_words = level.type_rows, level.row_words
    for place in range(len(order)):
        first, stop = remainder(log, starts, ends, signed(order[place]), not len(log.clock))
        last_plane = field(words, header_of(level, place // STARTS), END) - WORDS
        origin, bit = rows + last_plane - stop * WORDS + (place >> 6 & 7), unsigned(1 << (place & 63))
        for event in range(first, stop):
            word = origin + next_position(log, event) * WORDS - slots[log.codes[unsigned(event)]] * row_words
            words[unsigned(word)] |= bit


@inline
def _write_weights(log: Projection, starts: Positions, order: Positions, window: int, level: Row, words: Words) -> None:
    """One word's starts at a time, by way of a table above the level's top that has their numbers in each plane."""
    table = level.plane_top
    for first in range(0, len(order), _WORD_BITS):
        header = header_of(level, first // STARTS)
        planes = (field(words, header, END) - field(words, header, WEIGHTED)) // WORDS
        for place in range(min(_WORD_BITS, len(order) - first)):
            index = signed(order[unsigned(first + place)])
            start, full, later = starts[unsigned(index)], full_weight(log, starts, index, window), 0
            closing, before_planes = log.clock[start] + window, signed(log.reach[start]) - planes
            for plane in range(planes - 1, -1, -1):
                weight = min(closing - log.clock[unsigned(max(before_planes + plane, 0))], full)
                words[unsigned(table + plane * _WORD_BITS + place)], later = weight ^ later, weight
        target, digit = field(words, header, WEIGHTS_END) + (first >> 6 & 7), 0
        while target >= field(words, header, WEIGHTS) + WORDS:
            for plane in range(planes - 1, -1, -1):
                for place in range(DIGITS):
                    target -= WORDS
                    words[unsigned(target)] = _digits(words, table + plane * _WORD_BITS, digit + place)
            digit += DIGITS


@inline
def _digits(words: Words, first: int, digit: int) -> int:
    """One binary digit of each of the 64 numbers from `first` on."""
    digits = 0
    for part in range(0, _WORD_BITS, WORDS):
        numbers = load_double(words, first + part)
        digits |= (numbers << all_like(numbers, _WORD_BITS - 1 - digit) >= all_like(numbers, _TOP_BIT)) << part
    return digits


@inline
def try_planes(
    setting: Setting,
    log: Projection,
    stack: Stack,
    scratch: Scratch,
    level: Row,
    support: int,
    least: int,
    steps_left: int,
) -> None:
    """Give a level that has rows and steps a base and a state, if that promises to be quicker.

    Its steps become the base's lanes.
    """
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    steps, words, is_weighted = stack.steps[level.next_step : level.last_step], stack.words, len(log.clock) > 0
    window = setting.window
    runs = _runs_in(window) if is_weighted else 1
    many = (_WORTH_A_BASE + _WORTH_A_TYPE * len(steps)) * runs
    if not has_many_extensions(steps, 1 << setting.coarseness, support, least, steps_left, many):
        return
    keys, order = scratch.offsets[: len(starts)], scratch.weights[: len(starts)]
    most, total, weighted_total = _survey(log, starts, ends, keys)
    level.base, level.blocks = level.plane_top, (len(starts) + STARTS - 1) // STARTS
    cost = planes = total // STARTS + most - total // len(starts) // 2
    if is_weighted:
        weighted = weighted_total // STARTS + most
        cost += runs * (_PLANES_PER_WEIGHTED_PLANE * weighted + _PLANES_PER_RUN * level.blocks)
    # They are compared halfway down to the threshold, where lists have shrunk and planes have not.
    rate = _PLANES_PER_WEIGHTED_OCCURRENCE if is_weighted else _PLANES_PER_OCCURRENCE
    if len(starts) > _LONG_LIST:
        rate *= 5 if is_weighted else 2
    if most > _MOST_PLANES or len(steps) * cost + _PLANES_PER_EXTENSION >= rate * len(starts) * sqrt(least / support):
        return
    states, room = 1 + min(most, steps_left), len(words) - max(_KEYS, most * _WORD_BITS)
    if header_of(level, level.blocks) + (len(steps) + states) * planes * WORDS > room:
        return

    if level.blocks > 1 and (is_weighted or most - total // len(starts) >= _WORTH_A_SORT):
        _sort(keys, words[level.base :], order)
    else:
        for index in range(len(order)):
            order[index] = index
    weights_end = _lay_out(log, starts, ends, order, window, level, words)
    level.type_rows = weights_end + len(steps) * level.row_words
    state_words = level.row_words + (len(steps) * level.blocks + WORDS - 1 & -WORDS)
    if level.type_rows + states * state_words > room:
        return
    level.state, level.plane_top, level.first_plane = level.type_rows, level.type_rows + state_words, 1
    level.method = PLANES
    renumber_lanes(level, steps, scratch.slots)
    words[weights_end : level.state] = 0
    _write_types(log, starts, ends, order, scratch.slots, level, words)
    words[level.state : level.plane_top] = _ALL_STARTS
    if is_weighted:
        _write_weights(log, starts, order, window, level, words)
    clear_slots(steps, scratch.slots)
