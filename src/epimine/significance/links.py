"""Which types are linked to a set of moments: found beside them more often than in matched stretches of time.

Each moment, or anchor, has a case: the window after it, before it or round it. Its controls are windows of the
same group, close by or whole periods of the calendar away. If a type has nothing to do with the anchors, the case is
just one of these windows. A type counts once in a window, however it chatters, and one sweep tests all types.
"""

from typing import NamedTuple

import numpy as np

from epimine.counting.occurrences import first_at_least
from epimine.runtime.arrays import Flags, Floats, Ints, Longs, signed, unsigned
from epimine.runtime.intrinsics import count_ones, prefetch
from epimine.runtime.jit import helper, inline, kernel
from epimine.significance.group_times import GroupTimes, TimeIndex, first_from, prefetch_time
from epimine.significance.probability import scrambled, surprise_of

AFTER, BEFORE, AROUND = SIDES = 1, -1, 0
_MOST_WINDOWS = 7  # the case, and its controls
# Anchors crowd into busy spells, so their cases are a little fuller than their controls with no link at all.
_LEAST_RATIO = 1.5
_MOST_ANCHORS = 20_000
# A few controls can prove little of a type that has only some events. Where they are all but empty, and show this
# much, the type's rate in many more windows decides.
_LEAST_FOR_MANY_WINDOWS, _RATIO_FOR_MANY_WINDOWS = 4, 8
_MANY_WINDOWS = 200  # on each side
_WIDEST_REACH = 2**61
_SHIFTS_EACH_WAY = 2
_AHEAD = 4  # anchors
_WORK_PER_CALL = 20_000_000

# The columns of a link. CHANCE is the hits that the controls predict.
SET, TYPE, HITS, CHANCE, SURPRISE = _LINK_COLUMNS = range(5)
# The columns of a tally. A trial is an anchor whose windows differ, and _TRIAL_MEAN sums the trials' chances.
_HITS, _CHANCE, _TRIALS, _TRIAL_HITS, _TRIAL_MEAN = _TALLY_COLUMNS = range(5)


class Probe(NamedTuple):
    side: int
    window: int


class WindowFit(NamedTuple):
    """A window, and the shares of some occurrences that hold a further type within it."""

    window: int
    caused: float
    by_chance: float


class _LogView(NamedTuple):
    ages: Longs
    types: Ints
    groups: Ints
    group_starts: Longs
    periods: Longs
    time_index: TimeIndex
    by_type: Longs
    type_starts: Longs
    free: Flags
    window: int
    longest_tight: int
    ties_are_ordered: bool
    is_text: bool


class _Scratch(NamedTuple):
    tallies: Floats  # for each type
    seen: Ints  # for each type, a bit for each window of this anchor that holds it; bit 0 is the case
    in_anchor: Ints  # the types seen for this anchor
    in_set: Ints  # the types with a tally


class LinkFinder:
    """Tests on the events that are still `free`. Windows up to `longest_tight` are short for the log's pace."""

    def __init__(self, times: GroupTimes, free: Flags, longest_tight: int = 0) -> None:
        log, types = times.log, len(times.log.type_names)
        self._times = times
        self._view = _LogView(
            times.ages,
            log.types,
            times.groups,
            log.group_starts,
            times.periods,
            times.index,
            times.by_type,
            times.type_starts,
            free,
            times.window,
            longest_tight,
            log.ties == "row-order",
            times.is_text,
        )
        self._scratch = _Scratch(np.zeros((types, len(_TALLY_COLUMNS))), *np.zeros((3, types + 1), np.int32))
        self._rows = np.empty((types + 2**14, len(_LINK_COLUMNS)))

    def anchors(self, events: Longs, window: int) -> Longs:
        """Some of the events, which are in order, a window or more apart. Neither end of a burst is favoured."""
        return events[self.anchor_places(events, window)]

    def anchor_places(self, events: Longs, window: int) -> Longs:
        kept = np.empty(len(events), np.bool_)
        _keep_apart(self._view_of(window), events, kept)
        places = np.flatnonzero(kept)
        return places[:: len(places) // _MOST_ANCHORS + 1]

    def links(self, anchors: Longs, starts: Longs, probe: Probe, least: float, *, calendar: bool) -> Floats:
        """A row for each link of `least` surprise to each set anchors[starts[set]:starts[set + 1]]."""
        view, found, done = self._view_of(probe.window), [], 0
        while done < len(starts) - 1:
            done, written = _find_links(
                view, self._scratch, anchors, starts, done, probe.side, calendar, least, self._rows
            )
            found.append(self._rows[:written].copy())
        return np.concatenate(found)

    def firm_links(self, anchors: Longs, probe: Probe, least: float) -> Floats:
        """The links of one set that hold against both kinds of control, with the figures of those close by."""
        starts = np.array([0, len(anchors)])
        close = self.links(anchors, starts, probe, least, calendar=False)
        if not len(close):
            return close
        return close[np.isin(close[:, TYPE], self.links(anchors, starts, probe, least, calendar=True)[:, TYPE])]

    def sharpest_window(self, firsts: Longs, lasts: Longs, code: int, windows: list[int]) -> WindowFit:
        """In which of the windows occurrences with these first and last events hold a type most above chance."""
        events = self._times.events_of(code)
        held = np.zeros((2, len(windows) + 1))
        view = self._view_of(windows[-1])
        _count_lengths(view, firsts, lasts, events[view.free[events]], np.array(windows), held)
        cases, chance = np.cumsum(held[:, :-1], axis=1)
        excess = cases - chance
        best = int(excess.argmax())
        # The shortest that falls short of the best by no more than chance varies.
        is_as_good = excess >= excess[best] - np.sqrt(np.maximum(chance[best] - chance, 0))
        place = int(is_as_good.argmax())
        caused = max(excess[place], 0) / max(len(firsts) - chance[place], 1)
        return WindowFit(windows[place], caused, max(cases[place] / len(firsts) - caused, 0))

    def _view_of(self, window: int) -> _LogView:
        return self._view._replace(window=window, periods=self._times.within(window).periods)


@kernel
def _keep_apart(view: _LogView, events: Longs, kept: Flags) -> None:
    """Keep each event that outranks all others within a window of it."""
    for index in range(len(events)):
        event, wins = events[index], True
        for step in (-1, 1):
            other = index + step
            while (
                wins
                and 0 <= other < len(events)
                and view.groups[events[other]] == view.groups[event]
                and abs(view.ages[events[other]] - view.ages[event]) < view.window
            ):
                wins = scrambled(events[other], 0) < scrambled(event, 0)
                other += step
        kept[index] = wins


@inline
def _mark_types(view: _LogView, scratch: _Scratch, anchor: int, side: int, calendar: bool) -> tuple[int, int, int]:
    """Mark the types in an anchor's windows. Returns the numbers of windows, of types and of events."""
    group, age, window = view.groups[anchor], view.ages[anchor], view.window
    ages = view.ages[: view.group_starts[group + 1]]
    stride = view.periods[group] if calendar and view.periods[group] else window * (side == AROUND)
    windows = types = events = 0
    for place in range(_MOST_WINDOWS if stride else _MOST_WINDOWS - 1):
        # The case, then 1, 2 and 3 strides either way. Without a stride: the case, its mirror image, and the two
        # windows beyond each of them.
        turn = 1 - 2 * (place & 1)
        facing = side if stride else side * turn
        shift = turn * ((place + 1) >> 1) * stride if stride else facing * (place >> 1) * window
        begin = age + shift - (window - 1) * (AFTER - facing) // 2
        # A window that passes the group's end is no fair control, except the mirror image, which is cut as often.
        if shift and (begin < 0 or begin + window - 1 > ages[-1]):
            continue
        first = first_from(view.time_index, group, ages, begin)
        stop = first_from(view.time_index, group, ages, begin + window)
        first += view.is_text and shift != 0  # as the anchor takes up one place of the case
        if view.ties_are_ordered and not shift and side != AROUND:
            first, stop = (anchor, stop) if facing == AFTER else (first, anchor + 1)
        for event in range(unsigned(first), unsigned(stop)):
            code, is_free = unsigned(view.types[event]), view.free[event]
            seen = scratch.seen[code]
            scratch.in_anchor[unsigned(types)] = code
            types += is_free & (seen == 0)
            scratch.seen[code] = seen | is_free << windows
        windows += 1
        events += stop - first
    return windows, types, events


@inline
def _tally(scratch: _Scratch, windows: int, types: int, tallied: int) -> int:
    """Add one anchor's marks to the tallies, and clear them. Returns how many types have a tally."""
    tallies = scratch.tallies
    for index in range(types):
        code = unsigned(scratch.in_anchor[index])
        seen, scratch.seen[code] = scratch.seen[code], 0
        if windows == 1:
            continue
        hit, holding = seen & 1, count_ones(signed(seen))
        scratch.in_set[tallied] = code
        tallied += tallies[code, _HITS] + tallies[code, _CHANCE] == 0
        tallies[code, _HITS] += hit
        tallies[code, _CHANCE] += (holding - hit) / (windows - 1)
        if holding < windows:
            tallies[code, _TRIALS] += 1
            tallies[code, _TRIAL_HITS] += hit
            tallies[code, _TRIAL_MEAN] += holding / windows
    return tallied


@inline
def _is_clearly_more(view: _LogView, hits: float, chance: float, anchors: int) -> bool:
    """Whether the type's rate in the cases is `_LEAST_RATIO` times that in the controls. A busy type fills both."""
    # In longer windows the edges of a busy spell would pass for a difference in rate, so shares are compared.
    if view.window > view.longest_tight:
        return hits >= _LEAST_RATIO * chance
    return 1 - hits / anchors <= (1 - chance / anchors) ** _LEAST_RATIO


@kernel
def _find_links(
    view: _LogView,
    scratch: _Scratch,
    anchors: Longs,
    starts: Longs,
    done: int,
    side: int,
    calendar: bool,
    least: float,
    rows: Floats,
) -> tuple[int, int]:
    """Write the links of the sets from `done` on. Returns how far it got, and how many rows it wrote."""
    tallies = scratch.tallies
    written = work = 0
    while done < len(starts) - 1 and written + len(tallies) <= len(rows) and work < _WORK_PER_CALL:
        tallied, count = 0, starts[done + 1] - starts[done]
        for index in range(starts[done], starts[done + 1]):
            later = anchors[min(index + _AHEAD, len(anchors) - 1)]
            prefetch(view.groups, later)
            prefetch(view.free, later)
            for offset in (-12, -4, 4, 12):
                prefetch(view.ages, later + offset)
                prefetch(view.types, later + offset)
            sooner = anchors[min(index + _AHEAD // 2, len(anchors) - 1)]
            prefetch_time(view.time_index, view.groups[sooner], view.ages[sooner])
            windows, types, events = _mark_types(view, scratch, anchors[index], side, calendar)
            tallied = _tally(scratch, windows, types, tallied)
            work += events + 50
        for index in range(tallied):
            code = scratch.in_set[index]
            hits, chance, trials = tallies[code, _HITS], tallies[code, _CHANCE], tallies[code, _TRIALS]
            if hits > min(least, _LEAST_FOR_MANY_WINDOWS) and trials and _is_clearly_more(view, hits, chance, count):
                # Trials of unequal chances have a lighter tail than the binomial of their mean (Hoeffding).
                surprise = surprise_of(tallies[code, _TRIAL_HITS], trials, tallies[code, _TRIAL_MEAN] / trials)
                if _LEAST_FOR_MANY_WINDOWS <= surprise < least and hits >= _RATIO_FOR_MANY_WINDOWS * chance:
                    among_many = _surprise_among_many(view, anchors[starts[done] : starts[done + 1]], code, hits)
                    surprise = min(among_many, least)  # it has passed, and ranks after those that need no help
                rows[written, SET], rows[written, TYPE], rows[written, SURPRISE] = done, code, surprise
                rows[written, HITS], rows[written, CHANCE] = hits, chance
                written += surprise >= least
            for column in range(tallies.shape[1]):
                tallies[code, column] = 0
        done += 1
    return done, written


@helper
def _surprise_among_many(view: _LogView, anchors: Longs, code: int, hits: float) -> float:
    """The surprise of a link against the type's rate in the hundreds of windows round each anchor."""
    events = view.by_type[view.type_starts[code] : view.type_starts[code + 1]]
    reach, chances = min(view.window, _WIDEST_REACH // _MANY_WINDOWS) * _MANY_WINDOWS, 0.0
    for anchor in anchors:
        group, age = view.groups[anchor], view.ages[anchor]
        ages = view.ages[: view.group_starts[group + 1]]
        begin, end = max(age - reach, 0), min(age + reach, ages[-1] + 1)
        first = first_at_least(events, 0, -1, first_from(view.time_index, group, ages, begin))
        stop = first_at_least(events, first, -1, first_from(view.time_index, group, ages, end))
        chances += min(max(stop - first, 1) * (view.window / (end - begin)), 1.0)
    return surprise_of(hits, len(anchors), chances / len(anchors))


@kernel
def _count_lengths(view: _LogView, firsts: Longs, lasts: Longs, events: Longs, windows: Longs, held: Floats) -> None:
    """Count occurrences by the first window that holds them with the nearest of `events`.

    Row 0 of `held` is for the occurrences as they are, and row 1 for the mean of their copies some windows away.
    """
    for index in range(len(firsts)):
        group = view.groups[firsts[index]]
        begin, end = view.ages[firsts[index]], view.ages[lasts[index]]
        oldest = view.ages[view.group_starts[group + 1] - 1]
        held[0, first_at_least(windows, 0, -1, _length_with(view, group, begin, end, events) + 1)] += 1
        earlier = min(_SHIFTS_EACH_WAY, max(begin // view.window - 1, 0) // 2)
        later = min(_SHIFTS_EACH_WAY, max((oldest - end) // view.window - 1, 0) // 2)
        for step in range(-earlier, later + 1):
            if step:
                shift = 2 * step * view.window
                length = _length_with(view, group, begin + shift, end + shift, events)
                held[1, first_at_least(windows, 0, -1, length + 1)] += 1 / (earlier + later)


@helper
def _length_with(view: _LogView, group: int, begin: int, end: int, events: Longs) -> int:
    """How long the ages from `begin` to `end` last with the nearest of `events`; a window, if that is less."""
    ages = view.ages[: view.group_starts[group + 1]]
    place, length = first_at_least(events, 0, -1, first_from(view.time_index, group, ages, begin)), view.window
    if place < len(events) and events[place] < len(ages):
        length = min(length, max(ages[events[place]], end) - begin)
    if place and events[place - 1] >= view.group_starts[group]:
        length = min(length, end - ages[events[place - 1]])
    return length
