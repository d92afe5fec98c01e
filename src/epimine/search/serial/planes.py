"""Extending a prefix for 512 starts at a time, where windows are short and types few.

Each start is one bit, and each of the last instants of its window is one *plane*; under `windows`, each tick. A type's
plane says which starts have that type there. A plane of a *state* says which have matched the prefix by then. A step is
a running OR of ANDs, and a support is a count of bits.

A *base* is what all extensions of one list share: the planes that say where a match counts, and then those of each
type, all block by block of 512 starts. Before the planes in use lie `_MARGIN` more, so that they can be taken four
at a time.
"""

from math import log2, sqrt

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.jit import helper, inline
from epimine.runtime.vectors import all_like, lane_sum, load_double, ones_by_lane, store
from epimine.search.serial.lists import next_position
from epimine.search.serial.rows import FAR, ROOM_BITS
from epimine.search.serial.state import Projection, Records, Row, Words

_WORDS, _STARTS = 8, 512  # in a block of one plane
_MARGIN = 4
_ALL_STARTS = unsigned(2**64 - 1)
MOST_PLANES = 128
FEWEST_STARTS = 200
_WORTH_A_BASE = 100  # extensions
# How many planes of one type and 512 starts take as long as the rows of one occurrence.
_PLANES_PER_OCCURRENCE = 2.5


@inline
def _remainder(log: Projection, starts: Positions, ends: Positions, index: int, window: int) -> tuple[int, int, int]:
    """Its first position, the first beyond it, and the number of its last plane. Without a clock, lists are packed."""
    if len(log.clock):
        return signed(ends[index]), signed(log.reach[starts[index]]), log.clock[starts[index]] + window - 1
    first = signed(ends[index] >> ROOM_BITS)
    stop = first + (ends[index] & FAR)
    return first, stop, stop


@inline
def _plane_of(log: Projection, event: int) -> int:
    return log.clock[unsigned(event)] if len(log.clock) else next_position(log, event)


@helper
def planes_needed(log: Projection, starts: Positions, ends: Positions, window: int) -> int:
    planes = 0
    for index in range(len(ends)):
        first, stop, last_plane = _remainder(log, starts, ends, index, window)
        if first < stop:
            planes = max(planes, last_plane - _plane_of(log, first) + 1)
    return planes


@helper
def has_many_extensions(steps: Records, unit: int, support: int, least: int, steps_left: int) -> bool:
    """Whether a base would be worth making, if further steps lose the same shares of the support as these do.

    With shares r, there are about (support / least) ** x extensions, where the sum of r ** x is 1.
    """
    if float(len(steps)) ** steps_left < _WORTH_A_BASE:
        return False
    power, total = log2(_WORTH_A_BASE) / log2((support + 1) / least), 0.0
    for step in steps:
        total += (float(step.end) * unit / support) ** power
    return total >= 1


@inline
def are_quicker(starts: int, types: int, planes: int, support: int, least: int) -> bool:
    """Than rows, halfway down to the threshold, where lists have shrunk and planes have not."""
    return types * planes * (starts // _STARTS + 1) < _PLANES_PER_OCCURRENCE * starts * sqrt(least / support)


@inline
def words_needed(starts: int, types: int, planes: int, steps_left: int) -> int:
    return (starts // _STARTS + 1) * (planes + _MARGIN) * _WORDS * (types + 2 + min(planes, steps_left))


@helper
def build_base(
    log: Projection,
    starts: Positions,
    ends: Positions,
    window: int,
    level: Row,
    steps: Records,
    slots: Positions,
    words: Words,
) -> None:
    """Give a level a base and a state. Its `planes` must be set. Its steps become the base's lanes."""
    level.planes, level.blocks = level.planes + _MARGIN, (len(starts) + _STARTS - 1) // _STARTS
    row = level.planes * _WORDS
    whole_row = level.blocks * row
    level.base, level.first_plane = level.plane_top, _MARGIN
    level.state = level.base + (len(steps) + 1) * whole_row
    level.plane_top = level.state + whole_row
    words[level.base : level.state], words[level.state : level.plane_top] = 0, _ALL_STARTS
    for lane in range(len(steps)):
        steps[lane].lane = steps[lane].lane + 1 if level.is_projected else steps[lane].code  # its code in the log
        slots[steps[lane].lane] = lane + 1
    previous = -window
    for block in range(level.blocks):
        last_word = level.base + (block + 1) * row - _WORDS
        first, stop = block * _STARTS, min((block + 1) * _STARTS, len(starts))
        for index in range(first, stop):
            event, stop_event, last_plane = _remainder(log, starts, ends, index, window)
            word, bit = last_word - last_plane * _WORDS + (index >> 6 & 7), unsigned(1 << (index & 63))
            for position in range(event, stop_event):
                # The types that are not wanted land in row 0, which is set next.
                place = word + slots[log.codes[unsigned(position)]] * whole_row + _plane_of(log, position) * _WORDS
                words[unsigned(place)] |= bit
        if len(log.clock):
            counted = words[last_word + _WORDS - row : last_word + _WORDS]
            counted[:] = 0
            for index in range(first, stop):
                began = log.clock[starts[index]]
                plane = max(level.planes - min(began - previous, window), 0)
                counted[plane * _WORDS + (index >> 6 & 7)] |= unsigned(1 << (index & 63))
                previous = began
            for word in range(_WORDS, row):
                counted[word] |= counted[word - _WORDS]
    for step in steps:
        slots[step.lane] = 0


@inline
def step_state(words: Words, level: Row, lane: int, block: int, counts_windows: bool) -> None:
    """Write one block of a step's state at the level's top. Each step leaves one more plane empty, and then unset."""
    row, first = level.planes * _WORDS, level.first_plane * _WORDS
    state, target = level.state + block * row - _WORDS, level.plane_top + block * row
    steps = level.base + ((lane + 1) * level.blocks + block) * row
    matched = all_like(load_double(words, steps), 0)
    if counts_windows:
        for word in range(first - 3 * _WORDS, first, _WORDS):
            store(words, target + word, matched)
    for word in range(first, row, _WORDS):
        matched = matched | load_double(words, state + word) & load_double(words, steps + word)
        store(words, target + word, matched)


@inline
def starts_in_state(level: Row, support: int) -> int:
    """A base's own state has every bit."""
    return level.blocks * _STARTS if level.first_plane == _MARGIN else support


@inline
def count_lost_starts(words: Words, level: Row, lane: int, block: int) -> int:
    """Those of one block of the state that a step does not follow."""
    row, first = level.planes * _WORDS, level.first_plane * _WORDS
    state, steps = level.state + block * row - _WORDS, level.base + ((lane + 1) * level.blocks + block) * row
    matched = all_like(load_double(words, steps), 0)
    for word in range(first, row, _WORDS):
        matched = matched | load_double(words, state + word) & load_double(words, steps + word)
    return lane_sum(ones_by_lane(matched ^ load_double(words, state + row)))


@inline
def count_windows(words: Words, level: Row, lane: int, block: int) -> int:
    """A start of the block adds one for each plane in which it has matched and counts.

    Those are its last few planes. So of their number, the lowest bit is the XOR of all planes, the next is that of
    every other one, and the rest is the sum of every fourth.
    """
    row = level.planes * _WORDS
    first = row - ((level.planes - level.first_plane + 3) & -4) * _WORDS
    state, counted = level.state + block * row - _WORDS, level.base + block * row
    steps = counted + (lane + 1) * level.blocks * row
    matched = odd = half_odd = fours = all_like(load_double(words, steps), 0)
    for four in range(first, row, 4 * _WORDS):
        for place in range(4):
            word = four + place * _WORDS
            matched = matched | load_double(words, state + word) & load_double(words, steps + word)
            adds = matched & load_double(words, counted + word)
            odd = odd ^ adds
            if place & 1 == 0:
                half_odd = half_odd ^ adds
            if place == 0:
                fours = fours + ones_by_lane(adds)
    twos = fours + fours + ones_by_lane(half_odd)
    return lane_sum(twos + twos + ones_by_lane(odd))
