"""Writing the types and weights of a base, once its parts are sorted and its blocks laid out."""

import numpy as np

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import helper, inline
from epimine.runtime.vectors import all_like, load_double, store
from epimine.search.serial.lists import full_weight, next_position
from epimine.search.serial.merging import EMPTY_KEY, ENTRY_WORDS, KEY, WEIGHT, symbol_bits
from epimine.search.serial.planes import DIGITS, END, STARTS, WEIGHTED, WEIGHTS, WEIGHTS_END, WORDS, field, header_of
from epimine.search.serial.shapes import Parts, sizes_of, start_of
from epimine.search.serial.state import Projection, Row, Words

WORD_BITS = 64
_PARTS_AHEAD, _LINES_AHEAD, _LINE_BYTES = 12, 4, 64
_TOP_BIT = unsigned(2**63)


@inline
def _word_and_bit(place: int) -> tuple[int, int]:
    """In each plane, of the part at a place in the order."""
    return place >> 6 & WORDS - 1, unsigned(1 << (place & WORD_BITS - 1))


@inline
def _remainder_of(log: Projection, ends: Positions, parts: Parts, place: int, room_bits: int) -> tuple[int, int]:
    """Of the part at a place in the order: its first position, and the first beyond it."""
    part = parts.order[unsigned(place)]
    first, (planes, _, _) = signed(ends[unsigned(start_of(parts, part))]) >> room_bits, sizes_of(parts.shapes[part])
    return first, next_position(log, first) + planes - 1 if planes else first


@inline
def _part_ahead(parts: Parts, place: int, distance: int) -> int:
    return parts.order[unsigned(min(place + distance, len(parts.order) - 1))]


@inline
def _prefetch_remainder(column: np.ndarray, ends: Positions, room_bits: int, parts: Parts, place: int) -> None:
    """Sorted parts lie far apart, both in the list and in the log. So each is sought in two stages."""
    later, part = _part_ahead(parts, place, 2 * _PARTS_AHEAD), _part_ahead(parts, place, _PARTS_AHEAD)
    prefetch(parts.shapes, later)
    prefetch(ends, start_of(parts, later))
    first, per_line = ends[unsigned(start_of(parts, part))] >> room_bits, _LINE_BYTES // column.itemsize
    for line in range(_LINES_AHEAD):
        prefetch(column, first + min(line * per_line, sizes_of(parts.shapes[part])[0]))


@inline
def _prefetch_times(log: Projection, starts: Positions, ends: Positions, parts: Parts, place: int) -> None:
    """As `_prefetch_remainder`, for the times of a start and of its remainder's last events."""
    later, part = _part_ahead(parts, place, 2 * _PARTS_AHEAD), _part_ahead(parts, place, _PARTS_AHEAD)
    prefetch(parts.shapes, later)
    prefetch(starts, start_of(parts, later))
    prefetch(ends, start_of(parts, later))
    index = start_of(parts, part)
    stop = ends[unsigned(index)] + sizes_of(parts.shapes[part])[0]
    for position in (signed(starts[unsigned(index)]), signed(starts[unsigned(max(index - 1, 0))]), stop - WORDS, stop):
        prefetch(log.clock, position)


@helper
def write_types(
    log: Projection, ends: Positions, room_bits: int, parts: Parts, slots: Positions, level: Row, words: Words
) -> None:
    """The types that have no lane land in the row after those that do."""
    rows, row_words = level.type_rows, level.row_words
    for block in range(level.blocks):
        last_plane = rows + field(words, header_of(level, block), END) - WORDS
        for place in range(block * STARTS, min((block + 1) * STARTS, len(parts.order))):
            _prefetch_remainder(log.codes, ends, room_bits, parts, place)
            if len(log.follows):
                _prefetch_remainder(log.follows, ends, room_bits, parts, place)
            (first, stop), (word, bit) = _remainder_of(log, ends, parts, place, room_bits), _word_and_bit(place)
            origin = last_plane - stop * WORDS + word
            for event in range(first, stop):
                word = origin + next_position(log, event) * WORDS - slots[log.codes[unsigned(event)]] * row_words
                words[unsigned(word)] |= bit


@helper
def write_ticks(log: Projection, ends: Positions, parts: Parts, slots: Positions, level: Row, words: Words) -> None:
    """As `write_types`, and the caps too. A start is put in its first cap, and each cap then passes on to the next."""
    rows, row_words = level.type_rows, level.row_words
    for block in range(level.blocks):
        header = header_of(level, block)
        end, caps_end = rows + field(words, header, END), field(words, header, WEIGHTS_END)
        for place in range(block * STARTS, min((block + 1) * STARTS, len(parts.order))):
            _prefetch_remainder(log.codes, ends, 0, parts, place)
            _prefetch_remainder(log.clock, ends, 0, parts, place)
            part, (word, bit) = parts.order[unsigned(place)], _word_and_bit(place)
            event, (planes, weighted, _) = unsigned(ends[part]), sizes_of(parts.shapes[part])
            if weighted:
                words[unsigned(caps_end - weighted * WORDS + word)] |= bit
            closing = log.clock[event] + planes
            while log.clock[event] < closing:
                ticks_left = closing - log.clock[event]
                words[unsigned(end + word - ticks_left * WORDS - slots[log.codes[event]] * row_words)] |= bit
                event += unsigned(1)
        for cap in range(field(words, header, WEIGHTS) + WORDS, caps_end, WORDS):
            store(words, cap, load_double(words, cap) | load_double(words, cap - WORDS))


@helper
def write_weights(
    log: Projection, starts: Positions, ends: Positions, parts: Parts, window: int, level: Row, words: Words
) -> None:
    """One word's parts at a time, by way of a table above the level's top that has their numbers in each plane."""
    table = level.plane_top
    for first in range(0, len(parts.order), WORD_BITS):
        header = header_of(level, first // STARTS)
        planes = (field(words, header, END) - field(words, header, WEIGHTED)) // WORDS
        for place in range(first, min(first + WORD_BITS, len(parts.order))):
            _prefetch_times(log, starts, ends, parts, place)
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
                words[unsigned(table + plane * WORD_BITS + place - first)], later = weight ^ later, weight
        _write_digits(words, header, table, planes, _word_and_bit(first)[0])


@helper
def write_sequences(log: Projection, entries: Words, lanes: int, parts: Parts, level: Row, words: Words) -> None:
    """The types and weights of merged parts. Each has one plane for each instant, and one weight, in the last."""
    bits, rows, row_words, table = symbol_bits(log, lanes), level.type_rows, level.row_words, level.plane_top
    for first in range(0, len(parts.order), WORD_BITS):
        header = header_of(level, first // STARTS)
        for place in range(first, min(first + WORD_BITS, len(parts.order))):
            entry, (word, bit) = signed(parts.owners[parts.order[place]]), _word_and_bit(place)
            words[table + place - first] = entries[ENTRY_WORDS * entry + WEIGHT]
            word += rows - row_words + field(words, header, END)
            while entry >= 0:
                key = signed(entries[unsigned(ENTRY_WORDS * entry + KEY)])
                while key >= 2 * EMPTY_KEY:
                    symbol, key, word = key & (1 << bits) - 1, key >> bits, word - WORDS
                    present = symbol if len(log.follows) else 1 << symbol
                    for lane in range(lanes):
                        words[unsigned(word - lane * row_words)] |= bit * unsigned(present >> lane & 1)
                entry = key - EMPTY_KEY - 1
        _write_digits(words, header, table, 1, _word_and_bit(first)[0])


@helper
def _write_digits(words: Words, header: int, table: int, planes: int, word: int) -> None:
    target, digit = field(words, header, WEIGHTS_END) + word, 0
    while target >= field(words, header, WEIGHTS) + WORDS:
        for plane in range(planes - 1, -1, -1):
            for place in range(DIGITS):
                target -= WORDS
                words[unsigned(target)] = _digits(words, table + plane * WORD_BITS, digit + place)
        digit += DIGITS


@inline
def _digits(words: Words, first: int, digit: int) -> int:
    """One binary digit of each of the 64 numbers from `first` on."""
    digits = 0
    for part in range(0, WORD_BITS, WORDS):
        numbers = load_double(words, first + part)
        digits |= (numbers << all_like(numbers, WORD_BITS - 1 - digit) >= all_like(numbers, _TOP_BIT)) << part
    return digits
