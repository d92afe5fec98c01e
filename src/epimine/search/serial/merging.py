"""Merging equal remainders for planes. A log in which a few alarms flap has very many.

All that matters of a window is its *sequence*: the lanes that follow the prefix in it, instant by instant. Each
distinct sequence gets an *entry*, with the weight of all the windows or starts that have it, and becomes one part.

An entry's *key* is a set bit, one more than the number of the entry that it continues, and a *symbol* for each further
instant. A symbol is a lane or, in a log with ties, a bit for each lane. So equal keys mean equal sequences. Where two
keys share a place in the index, a sequence may get several entries, which only costs time.
"""

from math import ceil, log2

import numpy as np

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.jit import helper, inline
from epimine.search.serial.lists import full_weight
from epimine.search.serial.rows import remainder
from epimine.search.serial.shapes import MOST_PLANES, runs_in, shape_of
from epimine.search.serial.state import MIXER, PACKED_ROWS, Projection, Row, Scratch, Stack, Words

WEIGHT, KEY = range(2)
ENTRY_WORDS = 2
EMPTY_KEY = 2**17  # and so there are fewer entries than this
_SYMBOLS_PER_KEY = (63 - EMPTY_KEY.bit_length()) // np.arange(64).clip(1)  # by the bits of a symbol
# The latest instants are kept above the level's top, each with its position and the symbols that end with its own.
_POSITION, _SYMBOLS = range(2)
_INSTANT_WORDS, _INSTANTS = 2, MOST_PLANES + 1
_PLACES_PER_ENTRY = 8  # in the index
_SAMPLED, _MOST_DISTINCT = 100, 0.9  # remainders, and the share of their sequences


@inline
def symbol_bits(log: Projection, lanes: int) -> int:
    return lanes if len(log.follows) else ceil(log2(lanes))


@inline
def _enter(entries: Words, scratch: Scratch, count: int, key: int, weight: int, instants: int) -> int:
    """Add a weight to a key's entry, and return its number. That is `count` if it is new.

    The index is never cleared, since what it says is checked. `ranks` gets the length of the sequence.
    """
    index = scratch.codes[: _PLACES_PER_ENTRY * len(entries) // ENTRY_WORDS]
    place = unsigned((key * MIXER >> 32 & 2**32 - 1) * len(index) >> 32)
    entries[unsigned(ENTRY_WORDS * count + WEIGHT)] = 0
    entry = min(signed(index[place]), count)
    entry = entry if signed(entries[unsigned(ENTRY_WORDS * entry + KEY)]) == key else count
    index[place], scratch.ranks[unsigned(entry)] = entry, instants
    entries[unsigned(ENTRY_WORDS * entry + KEY)] = key
    entries[unsigned(ENTRY_WORDS * entry + WEIGHT)] += unsigned(weight)
    return entry


@inline
def _slot_of(instant: int) -> int:
    return unsigned(_INSTANT_WORDS * (instant & _INSTANTS - 1))


@inline
def _enter_sequence(
    entries: Words, scratch: Scratch, count: int, recent: Words, first: int, stop: int, bits: int, weight: int
) -> int:
    """Add a weight to the sequence of the instants from `first` up to `stop`. Returns the new number of entries."""
    entry, last, per_key = -1, first, _SYMBOLS_PER_KEY[unsigned(bits)]
    while last < stop:
        length = min(stop - last, per_key)
        last += length
        symbols = signed(recent[_slot_of(last - 1) + unsigned(_SYMBOLS)]) & (1 << length * bits) - 1
        key = EMPTY_KEY + entry + 1 << length * bits | symbols
        entry = _enter(entries, scratch, count, key, weight * (last == stop), last - first)
        count = max(count, entry + 1)
    return count


@inline
def _read_instant(log: Projection, slots: Positions, event: int, has_ties: bool) -> tuple[int, int]:
    """Returns one more than the symbol of the instant that begins there, or 0 if it has no lane; and its end."""
    if not has_ties:
        return signed(slots[log.codes[unsigned(event)]]), event + 1
    present, end = 0, signed(log.follows[unsigned(event)])
    while event < end:
        present, event = present | 1 << slots[log.codes[unsigned(event)]] >> 1, event + 1
    return present + (present > 0), end


@inline
def _enter_sequences(
    window: int,
    log: Projection,
    stack: Stack,
    scratch: Scratch,
    level: Row,
    entries: Words,
    stride: int,
    has_ties: bool,
    is_weighted: bool,
) -> int:
    """Of every so many occurrences. Returns the number of entries, or 0 if they do not fit or hardly any were equal.

    Remainders only move forward, so each event is read once, however many of them have it.
    """
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    bits, recent = symbol_bits(log, level.last_step - level.next_step), stack.words[level.plane_top :]
    count = distinct = entered = event = passed = instants = symbols = 0
    for index in range(0, len(ends), stride):
        first, stop = remainder(log, starts, ends, index, level.method == PACKED_ROWS)
        if event <= first:
            event, passed = first, instants
        while passed < instants and signed(recent[_slot_of(passed) + unsigned(_POSITION)]) < first:
            passed += 1
        closing = weight = 1  # of the windows that have at least the sequence so far
        if is_weighted:
            closing, weight = log.clock[starts[index]] + window, full_weight(log, starts, index, window)
        while weight:
            position, present, longer = event, 0, 0
            if event < stop:
                present, event = _read_instant(log, scratch.slots, event, has_ties)
                if not present:
                    continue
                longer = min(closing - log.clock[unsigned(position)], weight) if is_weighted else weight
            if longer < weight and passed < instants:
                if ENTRY_WORDS * (count + instants - passed) > len(entries):
                    return 0
                before = count
                count = _enter_sequence(entries, scratch, count, recent, passed, instants, bits, weight - longer)
                distinct, entered = distinct + (count > before), entered + 1
            if present:
                symbols = symbols << bits | present - 1
                slot, instants = _slot_of(instants), instants + 1
                recent[slot + unsigned(_POSITION)], recent[slot + unsigned(_SYMBOLS)] = position, symbols
            weight = longer
    return count if distinct < _MOST_DISTINCT * entered else 0


@helper
def merge(window: int, log: Projection, stack: Stack, scratch: Scratch, level: Row, entries: Words) -> int:
    """Returns the number of entries, or 0 if that would not be worth it. `slots` must have the lanes."""
    count = 0
    if level.plane_top + _INSTANT_WORDS * _INSTANTS + len(entries) > len(stack.words):
        return count
    for stride in ((level.end - level.begin) // _SAMPLED + 1, 1):
        # Each of these is compiled for its own values, and tests them nowhere.
        if len(log.follows):
            count = _enter_sequences(window, log, stack, scratch, level, entries, stride, True, len(log.clock) > 0)
        elif len(log.clock):
            count = _enter_sequences(window, log, stack, scratch, level, entries, stride, False, True)
        else:
            count = _enter_sequences(window, log, stack, scratch, level, entries, stride, False, False)
        if not count:
            break
    return count


@inline
def find_merged_shapes(entries: Words, count: int, support: int, scratch: Scratch, shapes: Positions) -> int:
    """Returns their number, and puts their entries in `owners`. An entry that others only continue has no weight."""
    parts = 0
    for entry in range(count):
        weight = signed(entries[ENTRY_WORDS * entry + WEIGHT])
        shapes[parts], scratch.owners[parts] = shape_of(scratch.ranks[entry], 1, runs_in(weight, support)), entry
        parts += weight > 0
    return parts
