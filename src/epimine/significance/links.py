"""Which types are linked to a set of moments: found beside them more often than in matched stretches of time.

Each moment, or anchor, has a case: the window after it, before it or round it. Its controls are windows of the
same group, close by or whole periods of the calendar away. If a type has nothing to do with the anchors, the case is
just one of these windows. A type counts once in a window, however it chatters, and one sweep tests all types.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epimine.counting.occurrences import first_at_least
from epimine.runtime.arrays import Flags, Floats, Ints, Longs, signed, unsigned
from epimine.runtime.intrinsics import count_ones, prefetch
from epimine.runtime.jit import helper, inline, kernel
from epimine.significance.group_times import GroupTimes, TimeIndex, first_from
from epimine.significance.probability import scrambled, surprise_of

AFTER, BEFORE, AROUND = SIDES = 1, -1, 0
PROBED_SIDES = AFTER, AROUND  # the windows close by are the same before as after, so one probe tests both
_CONTROLS_EACH_WAY = 3
# Anchors crowd into busy spells, so their cases are a little fuller than their controls with no link at all.
_LEAST_RATIO = 1.5
# Crowding fills a case and its mirror image alike, so less will do for a type that keeps to one side of the anchors.
_LEAST_ONE_SIDED_RATIO = 1.25
_MOST_ANCHORS = 20_000
# A few controls can prove little of a type that has only some events. Where they are all but empty, and show this
# much, the type's rate in many more windows decides.
_LEAST_FOR_MANY_WINDOWS, _RATIO_FOR_MANY_WINDOWS = 4, 8
_MANY_WINDOWS = 200  # on each side
_WIDEST_REACH = 2**61
_SHIFTS_EACH_WAY = 2
_AHEAD = 4  # anchors
_WORK_PER_CALL = 20_000_000

# The columns of a probe, which tests all types on one side of the anchors among events[BEGIN:STOP].
BEGIN, STOP, WINDOW, SIDE = range(4)
# The columns of a link. FACING is its side, and CAUSED is the share of anchors that the type goes with for a reason.
PROBE, FACING, TYPE, CAUSED, SURPRISE = _LINK_COLUMNS = range(5)
# The columns of a tally. _CHANCE is the hits that the controls predict. The column after each of the first two is for
# the mirror image as the case. An anchor is _FULL if all its windows hold the type, and a trial if only some do.
# _TRIAL_MEAN sums the trials' chances.
_HITS, _, _CHANCE, _, _FULL, _TRIALS, _TRIAL_MEAN = _TALLY_COLUMNS = range(7)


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
            longest_tight,
            log.ties == "row-order",
            times.is_text,
        )
        self._scratch = _Scratch(np.zeros((types, len(_TALLY_COLUMNS))), *np.zeros((3, types + 1), np.int32))
        self._rows = np.empty((2 * types + 2**14, len(_LINK_COLUMNS)))

    def anchors(self, events: Longs, window: int) -> Longs:
        """Some of the events, which are in order, a window or more apart. Neither end of a burst is favoured."""
        anchors = np.empty_like(events)
        return anchors[: _choose_anchors(self._view, events, window, anchors)]

    def links(self, events: Longs, probes: Longs, least: float, *, calendar: bool = False) -> Floats:
        """A row for each link of `least` surprise that each probe finds, against one kind of control.

        Probes in a row that differ only in their side share their anchors.
        """
        found, done = [self._rows[:0]], 0
        anchors = np.empty_like(events)
        while done < len(probes):
            done, written = _find_links(
                self._view, self._scratch, events, anchors, probes, done, calendar, least, self._rows
            )
            found.append(self._rows[:written].copy())
        return np.concatenate(found)

    def firm_types(self, events: Longs, probe: Longs, side: int, least: float) -> Floats:
        """The types whose links on one side of a probe's anchors hold against the calendar's controls."""
        rows = self.links(events, np.array([[*probe[:SIDE], side]]), least, calendar=True)
        return rows[rows[:, FACING] == side, TYPE]

    def sharpest_window(self, firsts: Longs, lasts: Longs, code: int, windows: list[int]) -> WindowFit:
        """In which of the windows occurrences with these first and last events hold a type most above chance."""
        events = self._times.events_of(code)
        held = np.zeros((2, len(windows) + 1))
        _count_lengths(self._view, firsts, lasts, events[self._view.free[events]], np.array(windows), held)
        cases, chance = np.cumsum(held[:, :-1], axis=1)
        excess = cases - chance
        best = int(excess.argmax())
        # The shortest that falls short of the best by no more than chance varies.
        is_as_good = excess >= excess[best] - np.sqrt(np.maximum(chance[best] - chance, 0))
        place = int(is_as_good.argmax())
        caused = max(excess[place], 0) / max(len(firsts) - chance[place], 1)
        return WindowFit(windows[place], caused, max(cases[place] / len(firsts) - caused, 0))


def probes_of(bounds: Sequence[int], windows: Sequence[int], sides: Sequence[int] = PROBED_SIDES) -> Longs:
    """A probe for each set events[bounds[set]:bounds[set + 1]], for each window, for each side."""
    probes = np.empty((len(bounds) - 1, len(windows), len(sides), 4), np.int64)
    probes[..., BEGIN].T[:], probes[..., STOP].T[:] = bounds[:-1], bounds[1:]
    probes[..., WINDOW], probes[..., SIDE] = np.array(windows)[:, np.newaxis], sides
    return probes.reshape(-1, 4)


@kernel
def _choose_anchors(view: _LogView, events: Longs, window: int, anchors: Longs) -> int:
    """Write the events that outrank all others within a window of them, thinned if many. Returns their number."""
    count = 0
    for index in range(len(events)):
        event, wins = events[index], True
        for step in (-1, 1):
            other = index + step
            while (
                wins
                and 0 <= other < len(events)
                and view.groups[events[other]] == view.groups[event]
                and abs(view.ages[events[other]] - view.ages[event]) < window
            ):
                wins = scrambled(events[other], 0) < scrambled(event, 0)
                other += step
        anchors[count] = event
        count += wins
    kept = 0
    for index in range(0, count, count // _MOST_ANCHORS + 1):
        anchors[kept] = anchors[index]
        kept += 1
    return kept


@inline
def _mark(view: _LogView, scratch: _Scratch, event: int, bits: int, types: int) -> int:
    """Note that some windows hold an event's type, if the event is free. Returns how many types are marked."""
    code, is_free = unsigned(view.types[unsigned(event)]), view.free[unsigned(event)]
    seen = scratch.seen[code]
    scratch.in_anchor[unsigned(types)] = code
    scratch.seen[code] = seen | bits * is_free
    return types + (is_free & (seen == 0))


@inline
def _mark_close(view: _LogView, scratch: _Scratch, anchor: int, window: int, side: int) -> tuple[int, int, int]:
    """Mark the types in the windows next to an anchor. Returns the numbers of windows, of types and of events.

    It walks outwards from the anchor, so a short window costs only the few events that it holds.
    """
    group, age = view.groups[anchor], view.ages[anchor]
    first, last = view.group_starts[group], view.group_starts[group + 1] - 1
    is_around = side == AROUND
    innermost = 1 if is_around else 3  # the bits of the case, and of its mirror image if it has one
    windows, types, events = 2 - is_around, _mark(view, scratch, anchor, innermost, 0), 0
    for step in (1, -1):
        event, end = anchor + step, (last if step > 0 else first) + step
        room = abs(view.ages[end - step] - age)
        reach = (window - (step < 0)) // 2 if is_around else window - 1
        bits = 1 if is_around or step == side else 2
        while event != end and view.ages[unsigned(event)] == age and not view.ties_are_ordered:
            types, event = _mark(view, scratch, event, innermost, types), event + step
        for further in range(_CONTROLS_EACH_WAY + is_around):
            if further:
                # A window that passes the group's end is no fair control. The mirror image is cut as often as the case.
                if window > room - reach:
                    break
                reach, bits, windows = reach + window, 1 << windows, windows + 1
                if view.is_text and event != end:  # as the anchor takes up one place of the case
                    event += step
            while event != end and (view.ages[unsigned(event)] - age) * step <= reach:
                types, event = _mark(view, scratch, event, bits, types), event + step
        events += (event - anchor) * step
    return windows, types, events


@inline
def _mark_periodic(view: _LogView, scratch: _Scratch, anchor: int, window: int, side: int) -> tuple[int, int, int]:
    """As `_mark_close`, for the case and the same window some periods of the calendar away."""
    group = view.groups[anchor]
    ages = view.ages[: view.group_starts[group + 1]]
    windows = types = events = 0
    for place in range(1 + 2 * _CONTROLS_EACH_WAY):
        shift = (1 - 2 * (place & 1)) * ((place + 1) >> 1) * view.periods[group]
        begin = ages[anchor] + shift - (window - 1) * (AFTER - side) // 2
        if shift and (begin < 0 or begin + window - 1 > ages[-1]):
            continue
        first = first_from(view.time_index, group, ages, begin)
        stop = first_from(view.time_index, group, ages, begin + window)
        first += view.is_text and shift != 0
        if view.ties_are_ordered and not shift and side != AROUND:
            first, stop = (anchor, stop) if side == AFTER else (first, anchor + 1)
        for event in range(first, stop):
            types = _mark(view, scratch, event, 1 << windows, types)
        windows += 1
        events += stop - first
    return windows, types, events


@inline
def _tally(scratch: _Scratch, windows: int, types: int, tallied: int) -> int:
    """Add one anchor's marks to the tallies, and clear them. Returns how many types have a tally."""
    tallies, per_window, per_control = scratch.tallies, 1 / windows, 1 / (windows - 1)
    for index in range(types):
        code = unsigned(scratch.in_anchor[index])
        seen, scratch.seen[code] = scratch.seen[code], 0
        if windows == 1:
            continue
        holding = count_ones(signed(seen))
        is_trial = holding < windows
        scratch.in_set[tallied] = code
        tallied += tallies[code, _FULL] + tallies[code, _TRIALS] == 0
        for case in range(2):
            hit = seen >> case & 1
            tallies[code, _HITS + case] += hit
            tallies[code, _CHANCE + case] += (holding - hit) * per_control
        tallies[code, _FULL] += not is_trial
        tallies[code, _TRIALS] += is_trial
        tallies[code, _TRIAL_MEAN] += is_trial * holding * per_window
    return tallied


@inline
def _is_clearly_more(hits: float, chance: float, mirrored: float, anchors: int, is_tight: bool, side: int) -> bool:
    """Whether the type's rate in the cases is enough times that in the controls. A busy type fills both."""
    # In longer windows the edges of a busy spell would pass for a difference in rate, so shares are compared.
    if not is_tight:
        return hits >= _LEAST_RATIO * chance
    empty = 1 - hits / anchors
    if side != AROUND and empty <= (1 - max(chance, mirrored) / anchors) ** _LEAST_ONE_SIDED_RATIO:
        return True
    return empty <= (1 - chance / anchors) ** _LEAST_RATIO


@inline
def _prefetch_ahead(view: _LogView, anchors: Longs, index: int) -> None:
    later = anchors[min(index + _AHEAD, len(anchors) - 1)]
    prefetch(view.groups, later)
    prefetch(view.free, later)
    for offset in (-12, -4, 4, 12):
        prefetch(view.ages, later + offset)
        prefetch(view.types, later + offset)


@kernel
def _find_links(
    view: _LogView,
    scratch: _Scratch,
    events: Longs,
    anchors: Longs,
    probes: Longs,
    done: int,
    calendar: bool,
    least: float,
    rows: Floats,
) -> tuple[int, int]:
    """Write the links of the probes from `done` on. Returns how far it got, and how many rows it wrote."""
    tallies, chosen_for = scratch.tallies, (0, 0, 0)
    written = work = count = 0
    while done < len(probes) and written + 2 * len(tallies) <= len(rows) and work < _WORK_PER_CALL:
        begin, stop, window, side = probes[done, BEGIN], probes[done, STOP], probes[done, WINDOW], probes[done, SIDE]
        if (begin, stop, window) != chosen_for:
            count, chosen_for = _choose_anchors(view, events[begin:stop], window, anchors), (begin, stop, window)
            work += stop - begin
        tallied = 0
        for index in range(count):
            _prefetch_ahead(view, anchors[:count], index)
            if calendar and window <= view.periods[view.groups[anchors[index]]]:
                windows, types, marked = _mark_periodic(view, scratch, anchors[index], window, side)
            else:
                windows, types, marked = _mark_close(view, scratch, anchors[index], window, side)
            tallied = _tally(scratch, windows, types, tallied)
            work += marked + 50
        is_mirrored, is_tight = side != AROUND and not calendar, window <= view.longest_tight
        for code in scratch.in_set[:tallied]:
            tally = tallies[code]
            for case in range(1 + is_mirrored):
                hits, chance, trials = tally[_HITS + case], tally[_CHANCE + case], tally[_TRIALS]
                mirrored = tally[_HITS + 1 - case] if is_mirrored else 0.0
                is_enough = hits > min(least, _LEAST_FOR_MANY_WINDOWS) and trials > 0
                if not (is_enough and _is_clearly_more(hits, chance, mirrored, count, is_tight, side)):
                    continue
                # Trials of unequal chances have a lighter tail than the binomial of their mean (Hoeffding).
                surprise = surprise_of(hits - tally[_FULL], trials, tally[_TRIAL_MEAN] / trials)
                if _LEAST_FOR_MANY_WINDOWS <= surprise < least and hits >= _RATIO_FOR_MANY_WINDOWS * chance:
                    among_many = _surprise_among_many(view, anchors[:count], window, code, hits)
                    surprise = min(among_many, least)  # it has passed, and ranks after those that need no help
                rows[written, PROBE], rows[written, FACING], rows[written, TYPE] = done, -side if case else side, code
                rows[written, CAUSED], rows[written, SURPRISE] = (hits - chance) / (count - chance), surprise
                written += surprise >= least
            for column in range(len(tally)):
                tally[column] = 0
        done += 1
    return done, written


@helper
def _surprise_among_many(view: _LogView, anchors: Longs, window: int, code: int, hits: float) -> float:
    """The surprise of a link against the type's rate in the hundreds of windows round each anchor."""
    events = view.by_type[view.type_starts[code] : view.type_starts[code + 1]]
    reach, chances = min(window, _WIDEST_REACH // _MANY_WINDOWS) * _MANY_WINDOWS, 0.0
    for anchor in anchors:
        group, age = view.groups[anchor], view.ages[anchor]
        ages = view.ages[: view.group_starts[group + 1]]
        begin, end = max(age - reach, 0), min(age + reach, ages[-1] + 1)
        first = first_at_least(events, 0, -1, first_from(view.time_index, group, ages, begin))
        stop = first_at_least(events, first, -1, first_from(view.time_index, group, ages, end))
        chances += min(max(stop - first, 1) * (window / (end - begin)), 1.0)
    return surprise_of(hits, len(anchors), chances / len(anchors))


@kernel
def _count_lengths(view: _LogView, firsts: Longs, lasts: Longs, events: Longs, windows: Longs, held: Floats) -> None:
    """Count occurrences by the first window that holds them with the nearest of `events`.

    Row 0 of `held` is for the occurrences as they are, and row 1 for the mean of their copies some windows away.
    """
    window = windows[-1]
    for index in range(len(firsts)):
        group = view.groups[firsts[index]]
        begin, end = view.ages[firsts[index]], view.ages[lasts[index]]
        oldest = view.ages[view.group_starts[group + 1] - 1]
        held[0, first_at_least(windows, 0, -1, _length_with(view, window, group, begin, end, events) + 1)] += 1
        earlier = min(_SHIFTS_EACH_WAY, max(begin // window - 1, 0) // 2)
        later = min(_SHIFTS_EACH_WAY, max((oldest - end) // window - 1, 0) // 2)
        for step in range(-earlier, later + 1):
            if step:
                shift = 2 * step * window
                length = _length_with(view, window, group, begin + shift, end + shift, events)
                held[1, first_at_least(windows, 0, -1, length + 1)] += 1 / (earlier + later)


@helper
def _length_with(view: _LogView, window: int, group: int, begin: int, end: int, events: Longs) -> int:
    """How long the ages from `begin` to `end` last with the nearest of `events`; a window, if that is less."""
    ages = view.ages[: view.group_starts[group + 1]]
    place, length = first_at_least(events, 0, -1, first_from(view.time_index, group, ages, begin)), window
    if place < len(events) and events[place] < len(ages):
        length = min(length, max(ages[events[place]], end) - begin)
    if place and events[place - 1] >= view.group_starts[group]:
        length = min(length, end - ages[events[place - 1]])
    return length
