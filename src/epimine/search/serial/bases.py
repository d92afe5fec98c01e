"""Deciding whether a list should get planes, and making their base."""

from math import sqrt

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import helper, inline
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
from epimine.search.serial.rows import ROOM_BITS
from epimine.search.serial.shapes import (
    KEYS,
    MOST_PLANES,
    Parts,
    Survey,
    find_shapes,
    planes_needed,
    runs_in,
    sizes_of,
    sort_parts,
    split_heavy,
    start_of,
)
from epimine.search.serial.state import HITS, PACKED_ROWS, PLANES, Projection, Row, Scratch, Setting, Stack, Words
from epimine.search.serial.steps import clear_slots, has_many_extensions, renumber_lanes

FEWEST_STARTS = 200
_AHEAD = 12  # starts, whose events are prefetched
_WORD_BITS = 64
_ALL_STARTS, _TOP_BIT = unsigned(2**64 - 1), unsigned(2**63)
# How many extensions are worth a base, and how many more for each type. Each run of weights costs as much again.
_WORTH_A_BASE, _WORTH_A_TYPE = 20, 4
_LONG_LIST = 4096  # whose rows leave the cache, and which gets no automata.
# Work, in planes of one type and one block. An occurrence is in a short list or a long one, then with weights.
_PLANES_PER_OCCURRENCE = (2.5, 5.0, 3.0, 20.0)
_PLANES_PER_EXTENSION = 120  # that automata save on each
_PLANES_PER_WEIGHTED_PLANE, _PLANES_PER_RUN = 3, 8
_WORTH_A_SORT = 6  # planes that it saves a block


@inline
def _lay_out(parts: Parts, level: Row, words: Words) -> int:
    """Write the headers and set the length of a row. Returns where the weights end."""
    row, weights = 0, header_of(level, level.blocks)
    for block in range(level.blocks):
        planes = weighted = runs = 0
        for part in parts.order[block * STARTS : (block + 1) * STARTS]:
            own_planes, own_weighted, own_runs = sizes_of(parts.shapes[part])
            planes, weighted, runs = max(planes, own_planes), max(weighted, own_weighted), max(runs, own_runs)
        header = words[header_of(level, block) :]
        header[BEGIN], header[WEIGHTS] = row, weights
        row, weights = row + (planes + 1) * WORDS, weights + runs * weighted * DIGITS * WORDS
        header[END], header[WEIGHTED], header[WEIGHTS_END] = row, row - weighted * WORDS, weights
    level.row_words = row
    return weights


@inline
def _remainder_of(log: Projection, ends: Positions, parts: Parts, place: int, room_bits: int) -> tuple[int, int]:
    """Of the part at a place in the order: its first position, and the first beyond it."""
    part = parts.order[unsigned(place)]
    first, (planes, _, _) = signed(ends[unsigned(start_of(parts, part))]) >> room_bits, sizes_of(parts.shapes[part])
    return first, next_position(log, first) + planes - 1 if planes else first


@inline
def _start_ahead(parts: Parts, place: int) -> int:
    return unsigned(start_of(parts, parts.order[unsigned(min(place + _AHEAD, len(parts.order) - 1))]))


@helper
def _write_types(
    log: Projection, ends: Positions, room_bits: int, parts: Parts, slots: Positions, level: Row, words: Words
) -> None:
    """The types that have no lane land in the row after those that do."""
    rows, row_words = level.type_rows, level.row_words
    for block in range(level.blocks):
        last_plane = rows + field(words, header_of(level, block), END) - WORDS
        for place in range(block * STARTS, min((block + 1) * STARTS, len(parts.order))):
            prefetch(log.codes, ends[_start_ahead(parts, place)] >> room_bits)
            first, stop = _remainder_of(log, ends, parts, place, room_bits)
            origin, bit = last_plane - stop * WORDS + (place >> 6 & 7), unsigned(1 << (place & 63))
            for event in range(first, stop):
                word = origin + next_position(log, event) * WORDS - slots[log.codes[unsigned(event)]] * row_words
                words[unsigned(word)] |= bit


@helper
def _write_weights(
    log: Projection, starts: Positions, ends: Positions, parts: Parts, window: int, level: Row, words: Words
) -> None:
    """One word's parts at a time, by way of a table above the level's top that has their numbers in each plane."""
    table = level.plane_top
    for first in range(0, len(parts.order), _WORD_BITS):
        header = header_of(level, first // STARTS)
        planes = (field(words, header, END) - field(words, header, WEIGHTED)) // WORDS
        for place in range(first, min(first + _WORD_BITS, len(parts.order))):
            prefetch(log.clock, starts[_start_ahead(parts, place)])
            prefetch(log.clock, ends[_start_ahead(parts, place)] + WORDS)
            part, (_, stop) = parts.order[unsigned(place)], _remainder_of(log, ends, parts, place, 0)
            # Its windows close after the earliest of these times, and no later than the latest.
            index = start_of(parts, part)
            latest = log.clock[starts[unsigned(index)]] + window
            if part < parts.starts:
                earliest = latest - full_weight(log, starts, index, window)
            else:
                earliest = log.clock[unsigned(stop - sizes_of(parts.shapes[part])[1] + 1)]
            latest, later = min(latest, log.clock[unsigned(stop)]), 0
            for plane in range(planes - 1, -1, -1):
                weight = latest - max(log.clock[unsigned(max(stop - planes + plane, 0))], earliest)
                words[unsigned(table + plane * _WORD_BITS + place - first)], later = weight ^ later, weight
        _write_digits(words, header, table, planes, first >> 6 & 7)


@inline
def _write_digits(words: Words, header: int, table: int, planes: int, word: int) -> None:
    target, digit = field(words, header, WEIGHTS_END) + word, 0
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
def _are_quicker(survey: Survey, starts: int, steps: int, runs: int, shrinking: float) -> bool:
    """Than lists, halfway down to the threshold, where those have shrunk by so much and planes have not.

    `runs` is 0 without weights.
    """
    cost, blocks = planes_needed(survey), (starts + STARTS - 1) // STARTS
    weighted = survey.weighted_total // STARTS + min(survey.most, survey.many_weighted)
    cost += runs * (_PLANES_PER_WEIGHTED_PLANE * weighted + _PLANES_PER_RUN * blocks)
    rate = _PLANES_PER_OCCURRENCE[2 * (runs > 0) + (starts > _LONG_LIST)]
    return survey.most <= MOST_PLANES and steps * cost + _PLANES_PER_EXTENSION < rate * starts * shrinking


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
    """Give a level that has steps, from rows or hits, a base and a state, if that promises to be quicker.

    Its steps become the base's lanes.
    """
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    steps, words, is_weighted = stack.steps[level.next_step : level.last_step], stack.words, len(log.clock) > 0
    window, shapes, is_packed = setting.window, scratch.offsets, level.method == PACKED_ROWS
    runs = runs_in(window, window) if is_weighted else 0
    many = (_WORTH_A_BASE + _WORTH_A_TYPE * len(steps)) * max(runs, 1.0)
    if is_weighted and len(starts) > _LONG_LIST:
        many /= 2
    whole = len(starts) if level.method == HITS else support / (1 << setting.coarseness)
    if not has_many_extensions(steps, whole, support, least, steps_left, many):
        return
    survey = find_shapes(log, starts, ends, is_packed, window, shapes)
    if not _are_quicker(survey, len(starts), len(steps), runs, sqrt(least / support)):
        return
    count = split_heavy(log, ends, survey.many_weighted, shapes, scratch.owners) if is_weighted else len(starts)
    parts = Parts(len(starts), shapes[:count], scratch.owners, scratch.weights[:count])
    level.base, level.blocks = level.plane_top, (count + STARTS - 1) // STARTS
    states, room = 1 + min(survey.most, steps_left), len(words) - max(KEYS, survey.most * _WORD_BITS)
    if header_of(level, level.blocks) + (len(steps) + states) * planes_needed(survey) * WORDS > room:
        return

    if level.blocks > 1 and (is_weighted or survey.most - survey.mean >= _WORTH_A_SORT):
        sort_parts(parts, survey.mean, runs, words[level.base :])
    else:
        for index in range(count):
            parts.order[index] = index
    weights_end = _lay_out(parts, level, words)
    level.type_rows = weights_end + len(steps) * level.row_words
    state_words = level.row_words + (len(steps) * level.blocks + WORDS - 1 & -WORDS)
    if level.type_rows + states * state_words > room:
        return
    level.state, level.plane_top, level.first_plane = level.type_rows, level.type_rows + state_words, 1
    level.method = PLANES
    renumber_lanes(level, steps, scratch.slots)
    words[weights_end : level.state] = 0
    _write_types(log, ends, ROOM_BITS * is_packed, parts, scratch.slots, level, words)
    if is_weighted:
        _write_weights(log, starts, ends, parts, window, level, words)
    words[level.state : level.plane_top] = _ALL_STARTS
    clear_slots(steps, scratch.slots)
