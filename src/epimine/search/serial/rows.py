"""Extending a prefix that at most 32 types may follow, for all of them in one vector step an occurrence.

Each type has a *lane*, and each position a *row* with a byte for each lane: the number of events up to and with the
next one of that type, or FAR if it is that many or more. Under `windows` a second row has the time until then, in
units so coarse that a window fits a byte. Rows are up to 32 bytes wide, and a vector's further lanes mean nothing.

Under `windows` only one lane's distances are read at a time. So the whole log has a *column* of them for each lane,
which stays in the cache where its rows would not.

An occurrence's *room* is the length of its remainder. Where only the number of starts counts, a list is *packed* into
its ends: each holds the position, and below that the room.
"""

import numpy as np

from epimine.runtime.arrays import Bytes, Positions, signed, unsigned
from epimine.runtime.intrinsics import count_ones, prefetch
from epimine.runtime.jit import helper, inline, kernel
from epimine.runtime.vectors import (
    VECTOR_BYTES,
    all_bytes,
    all_like,
    as_ints,
    as_shorts,
    capped_difference,
    capped_sum,
    lesser,
    load,
    permute,
    store,
    tally_at_most,
)
from epimine.search.serial.lists import LONG_LOG, ahead_of, bits_of, order_of, prefetch_ahead, prefetch_if_long
from epimine.search.serial.state import NOWHERE, PACKED_ROWS, Projection, Records, Row

LANES, FAR = VECTOR_BYTES, 255
MOST_SUM = 2**32 - 1  # a greater sum stays at this
ROOM_BITS = 8
MOST_PACKED = 2 ** (32 - ROOM_BITS)  # positions
_ADVANCE = 2**ROOM_BITS - 1  # one position on, and so one less of room
_BLOCK = 64  # occurrences between two looks at whether any type can still be frequent
# Row n is 0 in lane n and FAR elsewhere. The last row is for types without a lane.
_ALL_BUT = (FAR - FAR * np.eye(LANES + 1, LANES, dtype=np.uint8)).ravel()
_COUNTDOWN = np.arange(LANES, 0, -1, dtype=np.uint8)


@inline
def width_for(lanes: int) -> int:
    return 8 if lanes <= 8 else 16 if lanes <= 16 else LANES


@helper
def fill_rows(log: Projection, slots: Positions, first: int, stop: int, rows: int, width: int, coarseness: int) -> None:
    """For the positions from `first` up to and with `stop`. `slots` has one more than each event's lane, or 0.

    A narrow row is written as the last lanes of a vector. The others spill over the rows before, which come next.
    """
    spill = LANES - width
    distances = delays = all_bytes(FAR)
    if len(log.distances):
        store(log.distances, rows + stop * width - spill, distances)
        for position in range(stop - 1, first - 1, -1):
            lane = min(unsigned(slots[unsigned(position - first)] - 1), unsigned(width))
            distances = capped_sum(distances & load(_ALL_BUT, (spill + lane) * LANES), all_bytes(1))
            store(log.distances, rows + position * width - spill, distances)
    if len(log.delays):
        store(log.delays, rows + stop * width - spill, delays)
        for position in range(stop - 1, first - 1, -1):
            lane = min(unsigned(slots[unsigned(position - first)] - 1), unsigned(width))
            passed = (log.clock[unsigned(position + 1)] >> coarseness) - (log.clock[unsigned(position)] >> coarseness)
            delays = capped_sum(delays, all_bytes(min(passed, FAR))) & load(_ALL_BUT, (spill + lane) * LANES)
            store(log.delays, rows + position * width - spill, delays)


@inline
def column_of(lane: int, events: int) -> int:
    """Where its first position is. Room for one vector comes before."""
    return lane * (events + 1 + LANES) + LANES


@kernel
def fill_columns(by_type: Positions, steps: Records, events: int, distances: Bytes) -> None:
    """For each lane's step, backwards from one of its events to the next. What a vector spills over is written next."""
    for lane in range(len(steps)):
        column, positions = column_of(lane, events), by_type[steps[lane].begin : steps[lane].end]
        stop, nearest = events + 1, all_bytes(FAR)
        for index in range(len(positions), -1, -1):
            first, some = signed(positions[index - 1]) + 1 if index else 0, nearest
            for end in range(stop, first, -LANES):
                store(distances, column + end - LANES, some)
                some = capped_sum(some, all_bytes(LANES))
            stop, nearest = first, load(_COUNTDOWN, 0)


@inline
def measure_rooms(log: Projection, starts: Positions, ends: Positions, rooms: Positions) -> bool:
    """Set the lengths of the remainders, up to FAR, and return whether any is FAR."""
    longest = 0
    for index in range(len(starts)):
        prefetch_if_long(log.reach, starts, index)
        room = rooms[index] = min(signed(log.reach[starts[index]] - ends[index]), FAR)
        longest = max(longest, room)
    return longest == FAR


@inline
def pack(ends: Positions, rooms: Positions) -> None:
    for index in range(len(ends)):
        ends[index] = ends[index] << ROOM_BITS | rooms[index]


@inline
def remainder(log: Projection, starts: Positions, ends: Positions, index: int, is_packed: bool) -> tuple[int, int]:
    """An occurrence's end, and the first position beyond its reach."""
    end = signed(ends[unsigned(index)])
    if is_packed:
        return end >> ROOM_BITS, (end >> ROOM_BITS) + (end & FAR)
    return end, signed(log.reach[starts[unsigned(index)]])


@inline
def count_followers(
    log: Projection, level: Row, ends: Positions, masks: Positions, least: int, totals: Positions
) -> int:
    """Count for each lane the occurrences that it may follow. Returns a bit for each lane with `least` or more.

    Unless the list is packed, its rooms must be in `masks`.
    """
    rows, width, lanes = level.rows, level.width, level.lanes
    rooms, shift = (ends, ROOM_BITS) if level.method == PACKED_ROWS else (masks, 0)
    sums = as_ints(all_bytes(0))
    done = 0
    while done < len(ends) and lanes:
        # Until more than the spare occurrences have been seen, no lane can be ruled out.
        stop = min(done + min(max(len(ends) - least - done, _BLOCK), FAR), len(ends))
        tallies = all_bytes(0)
        for index in range(unsigned(done), unsigned(stop)):
            room, distances = all_bytes(rooms[index]), load(log.distances, rows + (ends[index] >> shift) * width)
            tallies = tally_at_most(tallies, distances, room)
            masks[index] = room >= distances
        sums, done = sums + as_ints(tallies), stop
        lanes &= sums >= all_like(sums, max(least - (len(ends) - done), 0))
    store(totals, 0, sums)
    return lanes


@inline
def count_disjoint_followers(
    log: Projection, level: Row, starts: Positions, ends: Positions, masks: Positions, least: int, totals: Positions
) -> int:
    """As `count_followers`, but each lane passes over the occurrences that begin before its last counted one ends.

    Ties, dropped events and FAR make an occurrence seem to end sooner than it does, which can only raise a count.
    """
    rows, width, last_position = level.rows, level.width, unsigned(len(log.origin) - 1)
    claimed = nothing = all_bytes(0)  # for each lane, how many events from the start in hand are taken
    sums, previous = as_ints(nothing), 0
    for done in range(0, len(ends), FAR):
        tallies = nothing
        for index in range(unsigned(done), unsigned(min(done + FAR, len(ends)))):
            start, end = signed(log.origin[starts[index]]), signed(log.origin[min(ends[index], last_position)])
            room, distances = all_bytes(masks[index]), load(log.distances, rows + ends[index] * width)
            claimed, previous = capped_difference(claimed, all_bytes(min(start - previous, FAR))), start
            counted = tally_at_most(nothing, distances, room) & tally_at_most(nothing, claimed, nothing)
            claimed = claimed | nothing - counted & capped_sum(distances, all_bytes(min(end - start, FAR)))
            tallies, masks[index] = tallies + counted, room >= distances
        sums = sums + as_ints(tallies)
    store(totals, 0, sums)
    return level.lanes & (sums >= all_like(sums, min(least, MOST_SUM)))


@inline
def weigh_followers(
    log: Projection,
    level: Row,
    starts: Positions,
    ends: Positions,
    masks: Positions,
    least: int,
    window: int,
    coarseness: int,
    totals: Positions,
) -> int:
    """As `count_followers`, but it counts the coarse units of time in which a window with an occurrence may begin."""
    rows, width, span = level.rows, level.width, (window - 2 >> coarseness) + 2
    previous, next_ended, last = -FAR, log.clock[ends[0]] >> coarseness, unsigned(len(ends) - 1)
    sums = as_ints(all_bytes(0))
    for done in range(0, len(starts), FAR):
        weights = as_shorts(all_bytes(0))
        for index in range(unsigned(done), unsigned(min(done + FAR, len(starts)))):
            later = ahead_of(ends, index)
            prefetch(log.delays, rows + later * width)
            prefetch(log.clock, later)
            prefetch_ahead(log.clock, starts, index)
            began = log.clock[starts[index]] >> coarseness
            ended, room = next_ended, max(began + span - next_ended, 0)
            next_ended = log.clock[ends[index + unsigned(1)]] >> coarseness if index < last else ended + FAR
            own_windows = all_bytes(min(began - previous, FAR))
            delays = load(log.delays, rows + ends[index] * width)
            weights = weights + as_shorts(lesser(capped_difference(all_bytes(room), delays), own_windows))
            # An event after the next occurrence's end serves that one instead.
            masks[index] = ~(delays >= all_bytes(min(room, next_ended - ended + 1)))
            previous = began
        sums = capped_sum(sums, as_ints(weights))
    store(totals, 0, sums)
    return level.lanes & (sums >= all_like(sums, min(((least - 1) >> coarseness) + 1, MOST_SUM)))


@inline
def extend_packed(log: Projection, level: Row, lane: int, packed: Positions, masks: Positions) -> int:
    """Write a lane's list at the level's top, and return its length."""
    place = level.list_top
    for index in range(level.begin, level.end, 32):
        chosen = bits_of(masks, index, level.end, lane)
        for part in range(0, 32, 8):
            store(packed, place, permute(load(packed, index + part), order_of(chosen >> part & 255)))
            place += count_ones(chosen >> part & 255)
    extended, column, width = packed[level.list_top : place], level.rows + lane, level.width
    if len(log.follows):
        for index in range(len(extended)):
            end = extended[index] >> ROOM_BITS
            distance = log.follows[unsigned(end + log.distances[unsigned(column + end * width)] - 1)] - end
            extended[index] += distance * _ADVANCE
    else:
        for index in range(len(extended)):
            extended[index] += log.distances[unsigned(column + (extended[index] >> ROOM_BITS) * width)] * _ADVANCE
    return len(extended)


@inline
def find_lasts(log: Projection, level: Row, step: Row, is_coarse: bool, starts: Positions, ends: Positions) -> None:
    """Replace each end by the step's next event, or by NOWHERE if that is out of reach."""
    column, width = level.rows + step.lane, level.width
    if len(log.delays) and not level.is_projected:
        column, width = column_of(step.lane, len(log.reach)), 1
    code = step.lane + 1 if level.is_projected else step.code
    if not level.has_far:
        for index in range(len(ends)):
            if len(log.reach) > LONG_LOG:
                prefetch(log.distances, column + ahead_of(ends, index) * width)
            ends[index] += log.distances[unsigned(column + ends[index] * width)] - 1
        if is_coarse:
            for index in range(len(ends)):
                prefetch_if_long(log.reach, starts, index)
                ends[index] |= NOWHERE * (ends[index] >= log.reach[starts[index]])
        return
    scanned = 0
    for index in range(len(ends)):
        prefetch(log.distances, column + ahead_of(ends, index) * width)
        prefetch_ahead(log.reach, starts, index)
        end, reach = signed(ends[index]), signed(log.reach[starts[index]])
        distance = log.distances[unsigned(column + end * width)]
        last = end + distance - 1
        if distance == FAR:
            last = max(last, scanned)
            while last < reach and log.codes[unsigned(last)] != code:
                last += 1
            scanned = last
        ends[index] = last if last < reach else NOWHERE
