"""Merging equal remainders for planes. A log in which a few alarms flap has very many.

All that matters of a window is its *sequence*: the lanes that follow the prefix in it, instant by instant. Each
distinct sequence gets an *entry*, with the weight of all the windows or starts that have it, and becomes one part.

An entry's *key* is a set bit, one more than the number of the entry that it continues, and a *symbol* for each further
instant. A symbol is a lane or, in a log with ties, a bit for each lane. So equal keys mean equal sequences. Where two
keys share a place in the index, a sequence may get several entries, which only costs time.
"""

from math import ceil, log2

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.jit import helper, inline
from epimine.search.serial.lists import full_weight, next_position
from epimine.search.serial.rows import remainder
from epimine.search.serial.shapes import runs_in, shape_of
from epimine.search.serial.state import MIXER, PACKED_ROWS, Projection, Row, Scratch, Stack, Words

WEIGHT, KEY = range(2)
ENTRY_WORDS = 2
EMPTY_KEY = 2**17  # and so there are fewer entries than this
_KEY_BITS = 63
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


@helper
def _enter_sequences(
    window: int, log: Projection, stack: Stack, scratch: Scratch, level: Row, entries: Words, stride: int
) -> int:
    """Of every so many occurrences. Returns the number of entries, or 0 if they do not fit or hardly any were equal."""
    starts, ends = stack.starts[level.begin : level.end], stack.ends[level.begin : level.end]
    bits, count, entered = symbol_bits(log, level.last_step - level.next_step), 0, 0
    for index in range(0, len(ends), stride):
        first, stop = remainder(log, starts, ends, index, level.method == PACKED_ROWS)
        if ENTRY_WORDS * (count + stop - first) > len(entries):
            return 0
        closing = weight = 1  # of the windows that have at least the sequence so far
        if len(log.clock):
            closing, weight = log.clock[starts[index]] + window, full_weight(log, starts, index, window)
        key, instants, instant_end = EMPTY_KEY, 0, 0
        for event in range(first, stop):
            lane = signed(scratch.slots[log.codes[unsigned(event)]]) - 1
            if lane < 0:
                continue
            if event >= instant_end:
                longer = min(closing - log.clock[unsigned(event)], weight) if len(log.clock) else weight
                is_full = key >> _KEY_BITS - bits > 0
                if instants and (longer < weight or is_full):
                    entry = _enter(entries, scratch, count, key, weight - longer, instants)
                    count, entered = max(count, entry + 1), entered + 1
                    key = EMPTY_KEY + entry + 1 if is_full else key
                key, weight, instants, instant_end = key << bits, longer, instants + 1, next_position(log, event)
            key |= 1 << lane if len(log.follows) else lane
        if instants:
            count, entered = max(count, _enter(entries, scratch, count, key, weight, instants) + 1), entered + 1
    return count if count < _MOST_DISTINCT * entered else 0


@inline
def merge(window: int, log: Projection, stack: Stack, scratch: Scratch, level: Row, entries: Words) -> int:
    """Returns the number of entries, or 0 if that would not be worth it. `slots` must have the lanes."""
    count = 0
    for stride in ((level.end - level.begin) // _SAMPLED + 1, 1):
        count = _enter_sequences(window, log, stack, scratch, level, entries, stride)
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
