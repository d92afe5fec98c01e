"""The neighbourhood of an episode: the events near enough to its occurrences to share a window with one.

One sweep of the neighbourhood serves the episode's compositions with every type, however many types there are.
"""

from typing import NamedTuple

import numpy as np

from epimine.counting.occurrences import end_of, load_ahead, pack, start_of
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Flags, Ints, Longs, signed, unshared_zeros
from epimine.runtime.jit import helper, inline, kernel

BEGIN, END = range(2)  # the columns of a span of a list
HUB, NEIGHBOUR, EVENTS = range(3)  # the columns of a pair of types
_WORK_PER_CALL = 20_000_000
_SAMPLES = 16
_EVENTS_PER_JOIN_STEP = 4


class Neighbourhood(NamedTuple):
    occurrences: Longs  # the neighbourhood's events as occurrences of their types
    spans: Longs  # for each type, where its occurrences begin and end
    present: Ints  # the types that have any
    used: Longs  # one number: how many those are


def empty_neighbourhood(line: Timeline) -> Neighbourhood:
    types = len(line.type_starts) - 1
    return Neighbourhood(
        np.empty(len(line.times), np.int64),
        unshared_zeros(2 * types, np.int64).reshape(types, 2),
        unshared_zeros(types + 1, np.int32),
        unshared_zeros(1, np.int64),
    )


@inline
def _stretch(line: Timeline, occurrence: int, swept: int) -> tuple[int, int]:
    """The positions from `swept` on that can share a window with an occurrence."""
    first = max(start_of(occurrence), swept)
    while first > swept and line.reach[first - 1] >= end_of(occurrence):
        first -= 1
    return first, signed(line.reach[start_of(occurrence)])


@helper
def is_worth_a_neighbourhood(line: Timeline, occurrences: Longs, join_steps: int) -> bool:
    stride = len(occurrences) // _SAMPLES + 1
    events = 0
    for index in range(0, len(occurrences), stride):
        start = start_of(occurrences[index])
        events += 2 * (line.reach[start] - start) * stride
    return min(events, len(line.times)) < _EVENTS_PER_JOIN_STEP * join_steps


@helper
def fill_neighbourhood(line: Timeline, occurrences: Longs, around: Neighbourhood) -> int:
    """Sort the events near `occurrences` by type, and return their number."""
    for code in around.present[: around.used[0]]:
        around.spans[code, BEGIN] = around.spans[code, END] = 0
    types = swept = 0
    for index in range(len(occurrences)):
        load_ahead(line, occurrences, index)
        first, swept = _stretch(line, occurrences[index], swept)
        for code in line.types[first:swept]:
            around.present[types] = code
            types += around.spans[code, END] == 0
            around.spans[code, END] += 1
    around.used[0] = types
    events = swept = 0
    for code in around.present[:types]:
        count = around.spans[code, END]
        around.spans[code, BEGIN] = around.spans[code, END] = events
        events += count
    for index in range(len(occurrences)):
        load_ahead(line, occurrences, index)
        first, swept = _stretch(line, occurrences[index], swept)
        for position in range(first, swept):
            code, end = line.types[position], line.after[position]
            around.occurrences[around.spans[code, END]] = pack(end - 1, end)
            around.spans[code, END] += 1
    return events


@kernel
def count_neighbours(
    line: Timeline, singles: Longs, around: Neighbourhood, hubs: Ints, least: int, pairs: Longs
) -> tuple[int, int]:
    """Write a pair for each type with at least `least` events in the neighbourhood of a type in `hubs`.

    Returns how many hubs it did, and how many rows it wrote.
    """
    done = rows = work = 0
    while done < len(hubs) and rows + len(around.spans) <= len(pairs) and work < _WORK_PER_CALL:
        hub = hubs[done]
        work += fill_neighbourhood(line, singles[line.type_starts[hub] : line.type_starts[hub + 1]], around)
        for code in around.present[: around.used[0]]:
            pairs[rows, HUB], pairs[rows, NEIGHBOUR] = hub, code
            pairs[rows, EVENTS] = around.spans[code, END] - around.spans[code, BEGIN]
            rows += pairs[rows, EVENTS] >= least
        done += 1
    return done, rows


@kernel
def mark_near(line: Timeline, code: int, before: bool, later: bool, near: Flags) -> None:
    """Mark the instants of a type, and the events that share a window with one `before` it or `later`."""
    swept = 0
    for position in line.by_type[line.type_starts[code] : line.type_starts[code + 1]]:
        end = signed(line.after[position])
        first, stop = _stretch(line, pack(position, end), swept)
        swept = stop if later else end
        for event in range(first, swept):
            near[event] = before or line.after[event] >= end
