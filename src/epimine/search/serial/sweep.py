"""Extending a prefix that many types may follow, in flat passes over the events of its remainders.

The passes lay the events out, bound each type's support, and drop the types that fall short. What is left becomes a
projection, or at least a list of hits for each type. Where remainders overlap, an event is laid out once, and its
*owner* is the last occurrence that it can follow.

The passes have hardly a branch to mispredict. Where a store's address has to be loaded, eight are loaded at once: many
virtual machines let no load begin until the addresses of all earlier stores are known.
"""

import numpy as np

from epimine.counting.measures import HEAD_CODE, MINIMAL_CODE
from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.intrinsics import count_ones, prefetch
from epimine.runtime.jit import helper, inline
from epimine.runtime.vectors import all_ints, all_like, as_ints, lane_of, load, load_double, permute, store
from epimine.search.serial.lists import ahead_of, gather, next_position, order_of, prefetch_if_long
from epimine.search.serial.state import SLACK, Projection, Records, Scratch, Setting

_LONG_REMAINDER = 32  # events
_COUNTING = np.arange(8, dtype=np.uint32)
# Row n has, for each bit of the byte n, how many lower bits are set.
_RANKS_OF = np.bitwise_count(np.arange(256)[:, None] & (1 << np.arange(8)) - 1).astype(np.uint32).ravel()


@inline
def first_position(setting: Setting, log: Projection, end: int) -> int:
    return next_position(log, end) if setting.has_max_gap else signed(end)


@inline
def _serves_earlier_starts(setting: Setting) -> bool:
    """Whether an event may add to a support for other starts than its owner's."""
    return (setting.measure == HEAD_CODE or setting.measure == MINIMAL_CODE) and not setting.has_max_gap


@helper
def measure_remainders(setting: Setting, log: Projection, starts: Positions, ends: Positions, scratch: Scratch) -> bool:
    """Set the occurrences' offsets, and their weights: the most that an event which they own adds to a support.

    Under `head` remainders are laid out in full if that is not much longer. Returns whether they are left to overlap.
    After the last weight comes the sum of the remainders' lengths.
    """
    offsets, weights, last = scratch.offsets, scratch.weights, len(starts) - 1
    apart = shared = 0
    for index in range(len(starts)):
        prefetch_if_long(log.reach, starts, index)
        first, stop = first_position(setting, log, ends[index]), signed(log.reach[starts[index]])
        if setting.has_max_gap:
            stop = max(first, min(stop, signed(log.closes[ends[index]])))
        offsets[index], weights[index] = shared, apart
        apart += stop - first
        shared += (min(stop, first_position(setting, log, ends[index + 1])) if index < last else stop) - first
    offsets[len(starts)], weights[len(starts)] = shared, apart
    overlaps = apart > shared
    if overlaps and setting.measure == HEAD_CODE and apart <= min(2 * shared, len(scratch.codes) - SLACK):
        overlaps = False
        for index in range(len(starts) + 1):
            offsets[index] = weights[index]

    if overlaps and _serves_earlier_starts(setting):
        oldest = 0
        for index in range(len(starts)):
            while oldest < index and log.reach[starts[unsigned(oldest)]] <= ends[index]:
                oldest += 1
            weights[index] = index + 1 - oldest
    else:
        for index in range(len(starts)):
            weights[index] = 1
    return overlaps


@inline
def _weigh_by_time(setting: Setting, log: Projection, start: int, first: int, weights: Positions, place: int) -> None:
    """Under `windows`, an event adds at most the windows that hold it and its owner's start. This weighs 16."""
    closing = log.clock[start] + setting.window + (1 << setting.coarseness) - 1
    for part in range(0, 16, 8):
        times = load_double(log.clock, first + part)
        store(weights, place + part, as_ints(all_like(times, closing) - times >> all_like(times, setting.coarseness)))


@inline
def _tally_firsts(scratch: Scratch, owners: int, types: int, is_timed: bool) -> None:
    """An event serves only the occurrences after the last that owned its type. `slots` has the first of those."""
    for owner in range(owners):
        for event in range(scratch.offsets[owner], scratch.offsets[owner + 1]):
            code = scratch.codes[event]
            weight, unserved = signed(scratch.marks[event]), owner + 1 - scratch.slots[code]
            scratch.tallies[code] += weight * (unserved > 0) if is_timed else min(weight, unserved)
            scratch.slots[code] = owner + 1
    for code in range(types):
        scratch.slots[code] = 0


@helper
def find_types(
    setting: Setting, log: Projection, starts: Positions, ends: Positions, scratch: Scratch, types: int, least: int
) -> int:
    """Put in `kept`, in order, the codes whose events weigh `least`. Returns their number.

    Repeats are quicker to count than to tell apart, but in long remainders they would keep far too many types.
    """
    codes, weights, tallies = scratch.codes, scratch.marks, scratch.tallies
    events = 0
    for index in range(len(ends)):
        ahead = ahead_of(ends, index)
        prefetch(log.codes, ahead)
        prefetch(log.codes, ahead + 15)
        if len(log.clock):
            for line in range(-1, 23, 8):
                prefetch(log.clock, ahead + line)
        place, events = events, signed(scratch.offsets[index + 1])
        shift, weight = first_position(setting, log, ends[index]) - place, all_ints(scratch.weights[index])
        while True:
            store(codes, place, load_double(log.codes, place + shift))
            if len(log.clock):
                _weigh_by_time(setting, log, starts[index], place + shift, weights, place)
            else:
                store(weights, place, weight)
                store(weights, place + 8, weight)
            place += 16
            if place >= events:
                break
    store(codes, events, all_ints(0))
    store(weights, events, all_ints(0))
    served = signed(scratch.weights[len(ends)]) if _serves_earlier_starts(setting) else events
    if served >= _LONG_REMAINDER * len(ends) and events >= types and not setting.has_max_gap:
        _tally_firsts(scratch, len(ends), types, len(log.clock) > 0)
    else:
        for first in range(0, events, 8):
            some = load(codes, first)
            for lane in range(8):
                tallies[lane_of(some, lane)] += weights[unsigned(first + lane)]

    count = 0
    if events < types // 4:
        for first in range(0, events, 8):
            some = load(codes, first)
            for lane in range(8):
                code = lane_of(some, lane)
                if tallies[code] >= unsigned(least):
                    scratch.kept[unsigned(count)] = code
                    count += 1
                tallies[code] = 0
        _shell_sort(scratch.kept[:count])
        return count
    for first in range(0, types, 8):
        some_tallies = load_double(tallies, first)
        store(tallies, first, all_like(some_tallies, 0))
        bits = some_tallies >= all_like(some_tallies, least)
        store(scratch.kept, count, all_ints(first) + order_of(bits))
        count += count_ones(bits)
    return count


@inline
def _shell_sort(numbers: Positions) -> None:
    gap = len(numbers)
    while gap > 1:
        gap = gap // 3 | 1
        for index in range(gap, len(numbers)):
            number, place = numbers[index], index
            while place >= gap and numbers[unsigned(place - gap)] > number:
                numbers[unsigned(place)] = numbers[unsigned(place - gap)]
                place -= gap
            numbers[unsigned(place)] = number


@helper
def drop_others(scratch: Scratch, events: int, count: int) -> int:
    """Leave in `marks` the slots of the kept types' events, and return their number."""
    marks = scratch.marks
    for slot in range(count):
        scratch.slots[scratch.kept[slot]] = slot + 1
    gather(scratch.slots, scratch.codes[:events], marks)
    for code in scratch.kept[:count]:
        scratch.slots[code] = 0
    for first in range(0, events + 1, 32):
        chosen = 0
        for part in range(0, 32, 8):
            chosen |= (load(marks, first + part) >= all_ints(1)) << part
        scratch.chosen[unsigned(first >> 5)] = chosen & (1 << min(events - first, 32)) - 1
    length = 0
    for first in range(0, events + 1, 32):
        chosen = signed(scratch.chosen[unsigned(first >> 5)])
        for part in range(0, 32, 8):
            bits = chosen >> part & 255
            store(scratch.ranks, first + part, all_ints(length) + load(_RANKS_OF, 8 * bits))
            store(marks, length, permute(load(marks, first + part), order_of(bits)))
            length += count_ones(bits)
    return length


@helper
def locate_kept(setting: Setting, log: Projection, ends: Positions, scratch: Scratch) -> None:
    """Set the owners and positions of the kept events."""
    owners, positions = scratch.owners, scratch.positions
    events = 0
    for index in range(len(ends)):
        place, events = events, signed(scratch.offsets[index + 1])
        some = all_ints(first_position(setting, log, ends[index])) + load(_COUNTING, 0)
        while True:
            store(owners, place, all_ints(index))
            store(owners, place + 8, all_ints(index))
            store(positions, place, some)
            store(positions, place + 8, some + all_ints(8))
            place, some = place + 16, some + all_ints(16)
            if place >= events:
                break
    length = 0
    for first in range(0, events, 32):
        chosen = signed(scratch.chosen[unsigned(first >> 5)])
        for part in range(0, 32, 8):
            order = order_of(chosen >> part & 255)
            store(owners, length, permute(load(owners, first + part), order))
            store(positions, length, permute(load(positions, first + part), order))
            length += count_ones(chosen >> part & 255)


@inline
def count_kept_apart(log: Projection, starts: Positions, ends: Positions, scratch: Scratch) -> int:
    """How many kept events the remainders have, if each counts those that it shares with others."""
    events = 0
    for index in range(len(starts)):
        offset = scratch.offsets[index]
        events += signed(scratch.ranks[offset + log.reach[starts[index]] - ends[index]] - scratch.ranks[offset])
    return events


@helper
def project(
    log: Projection, starts: Positions, ends: Positions, scratch: Scratch, events: int, own: Projection, top: int
) -> int:
    """Copy the list's starts and the kept events to `own` from `top` on, and point the list and the events there.

    Returns the length of the longest remainder.
    """
    first_event, longest = top + len(starts), 0
    offsets, ranks, positions = scratch.offsets, scratch.ranks, scratch.positions[:events]
    reaches = own.reach[top:]
    gather(log.reach, starts, reaches)
    # Each remainder was laid out without holes, so a position's place there is a shift away.
    if len(log.follows):
        follows = own.follows[first_event:]
        gather(log.follows, positions, follows)
        for index in range(events):
            owner = scratch.owners[index]
            following = min(follows[index], reaches[owner])
            follows[index] = first_event + ranks[offsets[owner] + following - ends[owner]]
    if len(log.clock):
        gather(log.clock, starts, own.clock[top:])
        gather(log.clock, positions, own.clock[first_event:])
        own.clock[first_event + events] = log.clock[log.reach[starts[-1]]]
    if len(log.origin):
        gather(log.origin, starts, own.origin[top:])
        gather(log.origin, positions, own.origin[first_event:])
    for index in range(len(starts)):
        end, reach = ranks[offsets[index]], ranks[offsets[index] + reaches[index] - ends[index]]
        longest = max(longest, signed(reach - end))
        starts[index], ends[index], reaches[index] = top + index, first_event + end, first_event + reach
    for first in range(0, events, 8):
        store(own.codes, first_event + first, load(scratch.marks, first))
        store(scratch.positions, first, all_ints(first_event + first) + load(_COUNTING, 0))
    return longest


@helper
def scatter_hits(scratch: Scratch, events: int, steps: Records, owners: Positions, hits: Positions, top: int) -> None:
    """Give each step a span from `top` on, with the kept events of its type and their owners."""
    places, marks = scratch.totals, scratch.marks
    for slot in range(len(steps) + 1):
        places[slot] = 0
    store(marks, events, all_ints(0))  # so that the last vector's spare lanes go to slot 0, which comes last
    for first in range(0, events, 8):
        slots = load(marks, first)
        for lane in range(8):
            slot = lane_of(slots, lane)
            scratch.ranks[unsigned(first + lane)] = places[slot]
            places[slot] += 1
    begin = 0
    for slot in range(len(steps)):
        end = begin + places[slot + 1]
        steps[slot].begin, steps[slot].end, places[slot + 1] = top + begin, top + end, begin
        begin = end
    places[0] = begin
    for index in range(events + (-events & 7)):
        scratch.ranks[index] += places[marks[index]]
    owners, hits = owners[top:], hits[top:]
    for first in range(0, events, 8):
        targets = load(scratch.ranks, first)
        for lane in range(8):
            target = lane_of(targets, lane)
            owners[target], hits[target] = (
                scratch.owners[unsigned(first + lane)],
                scratch.positions[unsigned(first + lane)],
            )
