"""A log prepared for one scope. Windows, gaps, ties and groups all become comparisons of event positions."""

from collections.abc import Callable
from operator import call
from typing import NamedTuple

import numpy as np

from epimine.counting.scope import Scope
from epimine.errors import EpimineError
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Longs, Positions, unsigned
from epimine.runtime.jit import kernel
from epimine.runtime.threads import run_short
from epimine.runtime.vectors import lane_of, load

LONGEST_WINDOW = 2**63 - 1
_ENDLESS = 2**64 - 1
_MOST_EVENTS = 2**31 - 2**17  # so that a position plus a 16-bit distance fits 31 bits
EVENTS_WORTH_THREADS = 100_000


class Timeline(NamedTuple):
    """An *end* is the position just after an instant, so a later instant begins at or after it."""

    times: Longs
    types: Positions
    after: Positions  # for each event, the end of its instant
    reach: Positions  # for each event, the last end that fits a window which starts with it
    group_ends: Positions  # for each event, the end of its group; empty unless the measure is `once_per_group`
    opens: Positions  # for each end, the first position that --min-gap allows next; empty without that gap
    closes: Positions  # for each end, the last end that --max-gap allows next; empty without that gap
    by_type: Positions  # type t's events, in order, are by_type[type_starts[t]:type_starts[t + 1]]
    type_starts: Longs  # has one spare type at the end, with no events, for names that the log lacks
    window: int  # at most LONGEST_WINDOW
    measure: int  # its `kernel_code`


def build_timeline(log: SortedEvents, scope: Scope, threads: int = 1) -> Timeline:
    count = len(log)
    if count > _MOST_EVENTS:
        raise EpimineError(f"{count:,} events are too many to search at once. Add --memory to search them in parts.")
    lengths = (scope.window or LONGEST_WINDOW, scope.min_gap or 0, scope.max_gap or 0)
    if scope.window is not None and max(lengths) >= LONGEST_WINDOW and count and _widest_span(log) >= LONGEST_WINDOW:
        raise EpimineError("The times and the window both span more than 2^63 ticks. Set a coarser --resolution.")

    def first_beyond(length: int | None, shift: int = 0) -> Positions:
        """For each event, the first later one of its group that is more than `length` ticks on."""
        firsts = np.empty(count + shift, np.uint32)
        firsts[:shift] = 0
        _find_first_beyond(
            log.times,
            log.group_starts,
            unsigned(min(_ENDLESS if length is None else length, _ENDLESS)),
            firsts[shift:],
        )
        return firsts

    def index_types() -> tuple[Positions, Longs]:
        by_type, type_starts = np.empty(count, np.uint32), np.zeros(len(log.type_names) + 3, np.int64)
        _sort_by_type(log.types.view(np.uint32), by_type, type_starts)
        return by_type, type_starts[:-1]

    unused = np.empty(0, np.uint32)
    parts: list[Callable] = [
        index_types,
        lambda: first_beyond(None if scope.window is None else scope.window - 1),
        lambda: first_beyond(0) if log.ties == "unordered" else np.arange(1, count + 1, dtype=np.uint32),
        lambda: first_beyond(None) if scope.measure.once_per_group and scope.window is not None else unused,
        lambda: first_beyond(scope.min_gap - 1, shift=1) if scope.min_gap else unused,
        lambda: first_beyond(scope.max_gap, shift=1) if scope.max_gap is not None else unused,
    ]
    built = run_short(call, parts, threads if count > EVENTS_WORTH_THREADS else 1)
    (by_type, type_starts), reach, after, group_ends, opens, closes = built
    if scope.measure.once_per_group and scope.window is None:
        group_ends = reach
    window, measure = min(lengths[0], LONGEST_WINDOW), scope.measure.kernel_code
    types = log.types.view(np.uint32)
    return Timeline(log.times, types, after, reach, group_ends, opens, closes, by_type, type_starts, window, measure)


def _widest_span(log: SortedEvents) -> int:
    firsts, lasts = log.first_and_last_times()
    return int((lasts - firsts).view(np.uint64).max())


@kernel
def _find_first_beyond(times: Longs, group_starts: Longs, length: int, firsts: Positions) -> None:
    for group in range(len(group_starts) - 1):
        first = group_starts[group]
        stop = ahead = group_starts[group + 1]
        if first < stop and unsigned(times[unsigned(stop - 1)] - times[unsigned(first)]) <= length:
            firsts[first:stop] = stop
            continue
        # Backwards, so that where events are evenly spaced `ahead` takes one step for each, which is well predicted.
        for event in range(stop - 1, first - 1, -1):
            while unsigned(times[unsigned(ahead - 1)] - times[unsigned(event)]) > length:
                ahead -= 1
            firsts[unsigned(event)] = ahead


@kernel
def _sort_by_type(types: Positions, by_type: Positions, starts: Longs) -> None:
    """Types are loaded eight at a time: on many virtual machines a load waits until earlier stores have addresses."""
    rest = len(types) & -8
    for first in range(0, rest, 8):
        some = load(types, first)
        for lane in range(8):
            starts[lane_of(some, lane) + unsigned(2)] += 1
    for code in types[rest:]:
        starts[code + 2] += 1
    for code in range(2, len(starts)):
        starts[code] += starts[code - 1]
    for event in range(len(types)):
        code = types[event] + unsigned(1)
        place = starts[code]
        starts[code], by_type[unsigned(place)] = place + 1, event
