"""A log as a row of baskets, in which each event covers a range.

A basket is a stretch of windows that hold the same types. With all groups on one clock, a window apart, an event at
time t covers the windows from t up to t + window, and a set's support is the weight of the baskets that hold all of it.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from operator import call
from typing import NamedTuple

import numpy as np

from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Flags, Integers, Ints, Longs, signed, unsigned
from epimine.runtime.jit import inline, kernel
from epimine.runtime.threads import equal_cuts, run_short

# What a basket adds to a support: one, its length in ticks, or one for the first of its group.
BY_COUNT, BY_LENGTH, BY_GROUP = range(3)

MOST_EVENTS = 2**29 - 1  # so that the baskets can be numbered in 31 bits
_TICKS_PER_EVENT = 4  # up to this many, a basket for each tick is quicker than weights
_NO_MARKS = np.empty(0, np.int64)


class Baskets(NamedTuple):
    """Event e covers the baskets firsts[e]:stops[e], less those that an earlier event of its type covers."""

    types: Ints
    firsts: Ints
    stops: Ints
    event_firsts: Ints  # the events that cover basket b are among event_firsts[b]:event_stops[b]; both rise
    event_stops: Ints
    weighing: int
    marks: Longs  # BY_LENGTH: the tick at which each basket begins, and the last one's end. BY_GROUP: their groups.
    are_groups: bool  # each basket is a whole group, so its events are exactly those named above


class Pace(NamedTuple):
    """How the one clock runs. If it stands still within groups, each group is one tick."""

    longest_step: int
    window: int

    @classmethod
    def of(cls, log: SortedEvents, window: int | None, by_group: bool) -> "Pace":
        if window is not None and not by_group:
            return cls(window, window)
        spans = (log.times[log.group_starts[1:] - 1] - log.times[log.group_starts[:-1]]).view(np.uint64)
        return WHOLE_GROUPS if window is None or int(spans.max(initial=0)) < window else cls(window, window)


WHOLE_GROUPS = Pace(0, 1)


def type_supports(log: SortedEvents, pace: Pace) -> Longs:
    """Under `windows`, or under `groups` if the clock stands still."""
    supports, last_seen = np.zeros((2, len(log.type_names)), np.int64)
    _add_supports(log.times, log.types, log.group_starts, pace, last_seen, supports)
    return supports


def baskets_of(log: SortedEvents, pace: Pace, by_group: bool, wanted: Flags, threads: int) -> Baskets:
    """The baskets of the `wanted` types."""
    if pace == WHOLE_GROUPS:
        return _baskets_of_groups(log, wanted)
    types, ticks, starts = _on_one_clock(log, pace, wanted, threads)
    window, events, end = pace.window, len(types), int(ticks[-1])
    if not by_group and end <= _TICKS_PER_EVENT * events:
        (firsts, stops), passed = np.empty((2, events), np.int32), np.zeros(end + window * (events > 0), np.int32)
        _cut_at_ticks(types, ticks, window, np.zeros(len(wanted), np.int32), firsts, stops, passed)
        return Baskets(types, firsts, stops, passed[:end], passed[window:], BY_COUNT, _NO_MARKS, False)
    baskets = _between_changes(types, ticks, window, BY_GROUP if by_group else BY_LENGTH, len(wanted), threads)
    if by_group:
        return baskets._replace(marks=np.repeat(np.arange(log.group_count), np.diff(starts))[baskets.event_firsts])
    return baskets


def _on_one_clock(log: SortedEvents, pace: Pace, wanted: Flags, threads: int) -> tuple[Ints, Longs, Longs]:
    """The wanted events' types and ticks, and where each group starts. One more tick ends the last event's windows."""
    types, ticks = np.empty(len(log), np.int32), np.empty(len(log) + 1, np.int64)
    starts = np.zeros_like(log.group_starts)

    def place(groups: tuple[int, int]) -> slice:
        own_starts = log.group_starts[groups[0] : groups[1] + 1]
        first, last_seen, stops = own_starts[0], np.zeros(len(wanted), np.int64), starts[groups[0] + 1 :]
        kept = _place_events(
            log.times, log.types, own_starts, pace, wanted, last_seen, types[first:], ticks[first:], stops
        )
        return slice(first, first + kept)

    shares = list(pairwise(np.unique(log.group_starts.searchsorted(equal_cuts(len(log), threads))).tolist()))
    written, events, end = run_short(place, shares, threads), 0, 0
    for (first_group, stop_group), share in zip(shares, written, strict=True):
        if end:
            ticks[share] += end
            starts[first_group + 1 : stop_group + 1] += events
        if share.stop > share.start:
            events, end = events + share.stop - share.start, int(ticks[share.stop - 1]) + pace.window
    run_short(partial(_close_up, written), [types, ticks], threads)
    ticks[events] = end
    return types[:events], ticks[: events + 1], starts


def _between_changes(types: Ints, ticks: Longs, window: int, weighing: int, type_count: int, threads: int) -> Baskets:
    """Each thread takes the entries and departures of a stretch of ticks, and has room for a basket for each."""
    events, first_ticks = len(types), np.unique(ticks[equal_cuts(len(types), threads)[:-1]])
    entered, left = ([*ticks.searchsorted(first_ticks - lag).tolist(), events] for lag in (0, window))
    covered, (event_firsts, event_stops) = np.empty((2, events), np.int32), np.empty((2, 2 * events), np.int32)
    marks = np.empty(2 * events + 1, np.int64)
    marks[0] = 0
    baskets = Baskets(types, covered[0], covered[1], event_firsts, event_stops, weighing, marks, False)

    def cut(share: int) -> slice:
        entering, leaving, stop = entered[share], left[share], entered[share + 1] + left[share + 1]
        in_window = np.bincount(types[leaving:entering], minlength=type_count)
        first = entering + leaving
        return slice(first, _cut_at_changes(baskets, covered, ticks, window, in_window, entering, leaving, stop))

    written = run_short(cut, range(len(first_ticks)), threads)
    counts = np.cumsum([share.stop - share.start for share in written]).tolist()

    def renumber() -> None:
        for share in range(1, len(written)):
            gap = written[share].stop - counts[share]
            baskets.firsts[entered[share] : entered[share + 1]] -= gap
            baskets.stops[left[share] : left[share + 1]] -= gap
        _trim_overlaps(baskets, np.zeros(type_count, np.int32))

    moves: list[Callable] = [partial(_close_up, written, column) for column in (marks[1:], event_firsts, event_stops)]
    run_short(call, [renumber, *moves], threads)
    count = counts[-1]
    return baskets._replace(
        event_firsts=event_firsts[:count], event_stops=event_stops[:count], marks=marks[: count + 1]
    )


def _close_up(written: list[slice], column: Integers) -> None:
    """Move the parts that threads have written to the front, end to end."""
    place = 0
    for part in written:
        column[place : place + part.stop - part.start] = column[part]
        place += part.stop - part.start


def _baskets_of_groups(log: SortedEvents, wanted: Flags) -> Baskets:
    (types, firsts), starts = np.empty((2, len(log) + 1), np.int32), np.empty(len(log.group_starts), np.int32)
    last_groups = np.where(wanted, -1, len(starts)).astype(np.int32)
    _keep_firsts_of_groups(log.types, log.group_starts, last_groups, types, firsts, starts)
    types, firsts = types[: starts[-1]], firsts[: starts[-1]]
    return Baskets(types, firsts, firsts + 1, starts[:-1], starts[1:], BY_COUNT, _NO_MARKS, True)


def holding_all(baskets: Baskets, codes: Longs) -> Baskets:
    """Only the baskets that hold all of these types, and only the other types' events in them."""
    is_named = np.isin(baskets.types, codes, kind="table")
    named = np.flatnonzero(is_named)
    changes = np.zeros(len(baskets.event_firsts) + 1, np.int32)
    np.add.at(changes, baskets.firsts[named], np.int32(1))
    np.add.at(changes, baskets.stops[named], np.int32(-1))
    holds_all = np.cumsum(changes[:-1], dtype=np.int32) == len(codes)
    stay, numbers = np.flatnonzero(holds_all), _counts_before(holds_all)
    firsts, stops = numbers.take(baskets.firsts), numbers.take(baskets.stops)
    is_kept = (stops > firsts) & ~is_named
    kept, places = np.flatnonzero(is_kept), _counts_before(is_kept)
    marks = baskets.marks
    if baskets.weighing == BY_LENGTH:
        marks = np.concatenate([[0], np.cumsum(marks[stay + 1] - marks[stay])])
    elif baskets.weighing == BY_GROUP:
        marks = marks[stay]
    return baskets._replace(
        types=baskets.types[kept],
        firsts=firsts[kept],
        stops=stops[kept],
        event_firsts=places[baskets.event_firsts[stay]],
        event_stops=places[baskets.event_stops[stay]],
        marks=marks,
    )


def _counts_before(flags: Flags) -> Ints:
    counts = np.zeros(len(flags) + 1, np.int32)
    np.cumsum(flags, out=counts[1:])
    return counts


@inline
def _step(times: Longs, event: int, previous: int, pace: Pace) -> int:
    return signed(min(unsigned(times[unsigned(event)] - previous), unsigned(pace.longest_step)))


@kernel
def _add_supports(times: Longs, types: Ints, starts: Longs, pace: Pace, last_seen: Longs, supports: Longs) -> None:
    now = 0
    for group in range(len(starts) - 1):
        now, previous = now + pace.window, times[starts[group]]
        for event in range(starts[group], starts[group + 1]):
            now += _step(times, event, previous, pace)
            previous, code = times[unsigned(event)], unsigned(types[unsigned(event)])
            supports[code] += min(now - last_seen[code], pace.window)
            last_seen[code] = now


@kernel
def _keep_firsts_of_groups(
    types: Ints, starts: Longs, last_groups: Ints, kept_types: Ints, kept_groups: Ints, kept_starts: Ints
) -> None:
    """Keep an event if its group is after the last that had its type. That of an unwanted type is after them all."""
    kept = 0
    for group in range(len(starts) - 1):
        kept_starts[group] = kept
        for event in range(unsigned(starts[group]), unsigned(starts[group + 1])):
            code = unsigned(types[event])
            last = last_groups[code]
            kept_types[unsigned(kept)], kept_groups[unsigned(kept)], last_groups[code] = code, group, max(last, group)
            kept += last < group
    kept_starts[-1] = kept


@kernel
def _place_events(
    times: Longs,
    types: Ints,
    starts: Longs,
    pace: Pace,
    wanted: Flags,
    last_seen: Longs,
    kept_types: Ints,
    ticks: Longs,
    kept_stops: Longs,
) -> int:
    """Put the wanted events on the clock, from 0 and at most a window apart, and return their number.

    A type counts once in a tick.
    """
    now = kept = last_kept = 0
    tick = -pace.window
    for group in range(len(starts) - 1):
        now, previous = now + pace.window, times[starts[group]]
        for event in range(starts[group], starts[group + 1]):
            now += _step(times, event, previous, pace)
            previous, code = times[unsigned(event)], unsigned(types[unsigned(event)])
            # Every event is written and only some are passed, so that there is no branch to mispredict.
            stays = signed(wanted[code] & (last_seen[code] != now))
            step = min(now - last_kept, pace.window)
            kept_types[unsigned(kept)], ticks[unsigned(kept)], last_seen[code] = code, tick + step, now
            tick += step & -stays
            last_kept += now - last_kept & -stays
            kept += stays
        kept_stops[group] = kept
    return kept


@kernel
def _cut_at_ticks(
    types: Ints, ticks: Longs, window: int, last_stops: Ints, firsts: Ints, stops: Ints, passed: Ints
) -> None:
    """Make each tick a basket. passed[t + window] becomes the number of events up to tick t."""
    for event in range(unsigned(len(types))):
        code, stop = unsigned(types[event]), ticks[event] + window
        firsts[event] = max(ticks[event], last_stops[code])
        stops[event] = last_stops[code] = stop
        passed[unsigned(stop)] = event + unsigned(1)
    most = 0
    for tick in range(unsigned(len(passed))):
        most = passed[tick] = max(most, passed[tick])


@kernel
def _cut_at_changes(
    baskets: Baskets, covered: Ints, ticks: Longs, window: int, in_window: Longs, entering: int, leaving: int, stop: int
) -> int:
    """End a basket when a type enters or leaves the window, until `stop` events have entered and left in all.

    It begins at the tick of the event `entering`. Baskets are numbered from `entering + leaving`, and it returns the
    next number. The rows of `covered` are the baskets' `firsts` and `stops`.

    BY_GROUP needs only the fullest baskets: those that end when a type leaves, after one has entered.
    """
    by_group, basket = baskets.weighing == BY_GROUP, entering + leaving
    # A basket that goes on from an earlier tick is taken to have grown, which at worst keeps one too many.
    began, has_grown = max(ticks[entering] - 1, 0), True
    for _ in range(basket, stop):
        entry, departure = ticks[unsigned(entering)], ticks[unsigned(leaving)] + window
        enters = signed(entry < departure)
        now, event = min(entry, departure), unsigned(leaving + (entering - leaving & -enters))
        code = unsigned(baskets.types[event])
        changes = in_window[code] == 1 - enters
        in_window[code] += 2 * enters - 1
        ends = changes & (has_grown & (enters == 0) if by_group else now > began)
        has_grown = (has_grown & (not ends)) | (changes & (enters == 1))
        baskets.event_firsts[unsigned(basket)], baskets.event_stops[unsigned(basket)] = leaving, entering
        baskets.marks[unsigned(basket + 1)] = now
        basket += ends
        began += now - began & -signed(ends)
        covered[unsigned(1 - enters), event] = basket
        entering, leaving = entering + enters, leaving + 1 - enters
    return basket


@kernel
def _trim_overlaps(baskets: Baskets, last_stops: Ints) -> None:
    """Take from each event the baskets that an earlier one of its type covers."""
    for event in range(unsigned(len(baskets.types))):
        code = unsigned(baskets.types[event])
        baskets.firsts[event] = max(baskets.firsts[event], last_stops[code])
        last_stops[code] = baskets.stops[event]
