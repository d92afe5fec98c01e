"""Extending a serial prefix by one step, for all types at once or for a few in turn.

Under `head` every start counts, so a prefix's list has one occurrence for each start and ends may repeat.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.counting.measures import WINDOWS_CODE
from epimine.counting.occurrences import (
    end_of,
    first_at_least,
    load_ahead,
    next_step_from,
    next_step_until,
    pack,
    start_of,
)
from epimine.counting.supports import windows_added
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Ints, Longs, Positions, signed, unsigned
from epimine.runtime.jit import helper, inline, kernel

SEEN, BOUND, LENGTH = range(3)
_FAR_APART = 2**30  # events
_SAMPLES = 8


class Lookahead(NamedTuple):
    """For the commonest types, the distance from any end to the end of the next step of that type."""

    distances: NDArray[np.uint16]
    row_of: Ints  # for each type, its row in `distances` or -1
    most_events: int  # in a window
    clock: Ints  # under `windows`: each end's time modulo 2^32, with groups and long lulls one window apart
    has_planes: bool  # whether the scope suits `search.depth_first.planes`
    earlier: Positions  # under `head`: for each event, one more than the position of the last one of its type


@kernel
def fill_distances(line: Timeline, code: int, distances: NDArray[np.uint16]) -> None:
    """Where the next step is beyond the window, the distance leads to the first end that is."""
    end = 1
    for position in line.by_type[line.type_starts[code] : line.type_starts[code + 1]]:
        next_end = signed(line.after[position])
        while end <= position and next_step_from(line, end) <= position:
            distances[unsigned(end)] = min(next_end, line.reach[unsigned(end - 1)] + 1) - end
            end += 1
    for rest in range(end, len(distances)):
        distances[rest] = line.reach[rest - 1] + 1 - rest


@kernel
def fill_for_measure(line: Timeline, ahead: Lookahead, latest: Positions) -> None:
    for position in range(len(ahead.earlier)):
        ahead.earlier[position] = latest[line.types[position]]
        latest[line.types[position]] = position + 1
    now = 0
    for position in range(len(ahead.clock) - 1):
        now += windows_added(line, position - 1, position, position) if position < len(line.times) else line.window
        ahead.clock[position + 1] = now


@inline
def list_every_head(line: Timeline, ahead: Lookahead, minimal: Longs, heads: Longs) -> None:
    """Fill `heads`, which is as long as the support, with an occurrence for each start that `minimal` stands for."""
    unfilled = len(heads)
    for index in range(len(minimal) - 1, -1, -1):
        start, end = start_of(minimal[index]), end_of(minimal[index])
        previous = start_of(minimal[index - 1]) if index else -1
        while start > previous and line.reach[start] >= end:
            unfilled -= 1
            heads[unfilled] = pack(start, end)
            start = signed(ahead.earlier[start]) - 1


@inline
def _following(line: Timeline, prefix: Longs, index: int) -> tuple[int, int]:
    """The positions for which this occurrence is the latest that a step there can follow."""
    stop = next_step_until(line, prefix[index])
    if index + 1 < len(prefix):
        stop = min(stop, next_step_from(line, prefix[index + 1]))
    return next_step_from(line, prefix[index]), stop


@inline
def sweep_length(line: Timeline, prefix: Longs) -> int:
    """About how many events `sweep` would visit."""
    stride = len(prefix) // _SAMPLES + 1
    events = 0
    for index in range(0, len(prefix), stride):
        first, stop = _following(line, prefix, index)
        events += max(stop - first, 0)
    return min(events * stride, len(line.times))


@inline
def sweep(line: Timeline, prefix: Longs, tallies: Longs, present: Ints, hits: Longs) -> tuple[int, int]:
    """Find the steps of every type that follow `prefix`, visiting each event at most once.

    Writes each as (start, position) to `hits`, the types to `present`, and returns how many there are of each.
    A type's tally, which must be zero before, gets the LENGTH of its list and a BOUND: no less than its support
    here or, without `--max-gap`, after any more steps; and equal to it under `windows` and `head`.
    """
    keeps_every_end = len(line.closes) > 0
    found = types = unsigned(0)
    oldest, oldest_reach = -1, 0  # the first occurrence whose window holds the position in hand
    for index in range(len(prefix)):
        load_ahead(line, prefix, index)
        start = start_of(prefix[index])
        first, stop = _following(line, prefix, index)
        for position in range(unsigned(first), unsigned(stop)):
            code = line.types[position]
            seen = tallies[code, SEEN]
            if line.measure == WINDOWS_CODE:
                previous = start_of(prefix[max(seen - 1, 0)]) if seen else -1
                tallies[code, BOUND] += windows_added(line, previous, start, position)
            else:
                while oldest_reach <= signed(position):
                    oldest += 1
                    oldest_reach = line.reach[start_of(prefix[unsigned(oldest)])]
                tallies[code, BOUND] += index + 1 - max(seen, oldest)
            is_hit = keeps_every_end | (seen <= index)
            tallies[code, SEEN] = index + 1
            tallies[code, LENGTH] += is_hit
            present[types] = code
            types += unsigned(seen == 0)
            hits[found] = pack(start, signed(position))
            found += unsigned(is_hit)
    return signed(found), signed(types)


@helper
def merge_equal_ends(occurrences: Longs) -> int:
    """Keep the latest start for each end, in place, and return how many are left."""
    length = last_end = 0
    for occurrence in occurrences:
        length += end_of(occurrence) != last_end
        last_end = end_of(occurrence)
        occurrences[unsigned(length - 1)] = occurrence
    return length


@helper
def drop_outrun(line: Timeline, occurrences: Longs) -> int:
    """Under `groups`, an occurrence whose window takes in the rest of its group serves for all later ones there.

    Drops those in place, and returns how many are left.
    """
    length = served = 0
    for occurrence in occurrences:
        start = start_of(occurrence)
        if start >= served:
            occurrences[length] = occurrence
            length += 1
            served = line.group_ends[start] * (line.reach[start] == line.group_ends[start])
    return length


@inline
def look_ahead(line: Timeline, distances: NDArray[np.uint16], prefix: Longs, extended: Longs) -> int:
    """Write the occurrences of `prefix` that a type can follow, extended by it, and return their number."""
    length = 0
    for index in range(len(prefix)):
        occurrence = prefix[index]
        longer = extended[unsigned(length)] = occurrence + distances[end_of(occurrence)]
        length += end_of(longer) <= line.reach[start_of(occurrence)]
    return length


@inline
def put_deadlines(line: Timeline, clock: Ints, prefix: Longs) -> None:
    """Replace each start by the clock's time at which its window runs out: all that `windows_ahead` needs of it."""
    for index in range(len(prefix)):
        prefix[index] = (clock[start_of(prefix[index]) + 1] + line.window) << 32 | end_of(prefix[index])


@inline
def windows_ahead(ahead: Lookahead, row: int, prefix: Longs, times: Ints, extended: Longs) -> int:
    """The sum of `windows_added` over a list with deadlines, extended by a type. Those that do not fit become 0.

    The look-ups have a loop of their own, so that the arithmetic can run on vectors. `times` is scratch.
    """
    distances, clock = ahead.distances[row], ahead.clock
    support = 0
    for first in range(0, len(prefix), len(times)):
        some, longer = prefix[unsigned(first) : unsigned(first + len(times))], extended[unsigned(first) :]
        for index in range(len(some)):
            longer[index] = some[index] + distances[end_of(some[index])]
            times[index] = clock[end_of(longer[index])]
        support += _weigh(ahead, prefix[first - 1] if first else some[0] - _FAR_APART, some, times, longer, 0)
        for index in range(1, len(some)):
            support += _weigh(ahead, some[index - 1], some, times, longer, index)
    return support


@inline
def _weigh(ahead: Lookahead, previous: int, some: Longs, times: Ints, longer: Longs, index: int) -> int:
    room, apart = signed(np.int32((some[index] >> 32) - times[index])), some[index] - previous
    longer[index] = longer[index] if room > 0 else 0
    # The clock wraps round, but not between ends that are near enough to share a window.
    return max(min(apart >> 32, room) if end_of(apart) <= ahead.most_events else room, 0)


@inline
def drop_zeros(occurrences: Longs) -> int:
    length = 0
    for index in range(len(occurrences)):
        occurrence = occurrences[unsigned(length)] = occurrences[index]
        length += occurrence != 0
    return length


@helper
def search_ahead(line: Timeline, code: int, prefix: Longs, extended: Longs) -> int:
    """As `look_ahead`, for a type that has no row of distances."""
    steps = line.by_type[line.type_starts[code] : line.type_starts[code + 1]]
    step = length = 0
    for occurrence in prefix:
        step = first_at_least(steps, step, -1, signed(next_step_from(line, occurrence)))
        if step < len(steps) and steps[step] < next_step_until(line, occurrence):
            extended[length] = pack(start_of(occurrence), line.after[steps[step]])
            length += 1
    return length
