"""Copies of a log in which the types have been moved against each other, and all else is kept."""

from typing import NamedTuple

import numpy as np

from epimine.log.build import stable_order
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Flags, Ints, Longs, unsigned
from epimine.runtime.jit import kernel
from epimine.significance.group_times import GroupTimes
from epimine.significance.probability import draw, draws

_NUDGE_WINDOWS = 4  # the width of the range of a nudge
_LONGEST_RUN_WINDOWS = 32


class _Moves(NamedTuple):
    """How pieces of streams move round a circle of time that starts with their group."""

    firsts: Longs  # for each event, the first of its piece
    choices: Longs  # for each group, like the rest: a piece moves by (a draw below this) * steps - back
    steps: Longs
    back: Longs
    circles: Longs


class Surrogates:
    """The copies hold the `wanted` types only. A type moves alike whichever others are wanted."""

    def __init__(self, times: GroupTimes, wanted: Flags) -> None:
        self._times, self._wanted = times, wanted
        log, window, spans = times.log, times.window, times.spans
        events = times.by_type[wanted[log.types[times.by_type]]]
        # By group, type and time, so that sorting a copy by time moves no event out of its group.
        self._events = events = events[stable_order(times.groups[events])]
        self._ages, self._types, self._groups = times.ages[events], log.types[events], times.groups[events]
        streams = times.stream_starts(events)
        # Runs lie so far apart that no nudge brings two within a window. A type that never pauses is cut now and
        # then all the same, at places of its own, or one draw would decide everything.
        phases = draws(self._types, 0, _LONGEST_RUN_WINDOWS)
        runs = streams.copy()
        runs[1:] |= np.diff(self._ages) >= (_NUDGE_WINDOWS + 1) * window
        runs[1:] |= np.diff((self._ages // window + phases) // _LONGEST_RUN_WINDOWS) != 0

        def firsts(begins: Flags) -> Longs:
            return events[begins][np.cumsum(begins) - 1]

        widths, periods = np.minimum(spans, _NUDGE_WINDOWS * window), np.maximum(times.periods, 1)
        cycles = -(-spans // periods)
        self._nudges = _Moves(firsts(runs), widths, np.ones_like(spans), widths // 2, spans)
        self._rotations = _Moves(firsts(streams), cycles, periods, np.zeros_like(spans), cycles * periods)
        # One sort will do where the groups' circles, each less than twice its span, fit end to end.
        self._groups_fit = spans.sum(dtype=np.float64) < 2**61
        self._origins = 2 * (np.cumsum(spans) - spans) * self._groups_fit

    def nudged(self, seed: int) -> SortedEvents:
        """Each run of a type moves by up to two windows. This keeps bursts, and busy spells that types share."""
        return self._shuffled(seed) if self._times.is_text else self._moved(self._nudges, seed)

    def rotated(self, seed: int) -> SortedEvents:
        """Each type's whole stream in a group moves by whole periods. This keeps bursts and the calendar."""
        return self._moved(self._rotations, seed)

    def _shuffled(self, seed: int) -> SortedEvents:
        """Text has one event at each tick, and must keep that: its tokens change places within short blocks."""
        times = self._times
        places, length = np.arange(len(times.log)), _NUDGE_WINDOWS * times.window
        blocks = np.cumsum(((times.ages + seed * times.window) % length == 0) | (times.ages == 0))
        types = times.log.types[stable_order(blocks << 16 | draws(places, seed, 2**16))]
        places = places[self._wanted[types]]
        return self._copy(times.ages[places], types[places], times.groups[places])

    def _moved(self, moves: _Moves, seed: int) -> SortedEvents:
        moved = np.empty_like(self._ages)
        _move(self._ages, self._groups, self._origins, moves, seed, moved)
        keeps_ties = self._times.log.ties == "row-order"
        if keeps_ties:
            order = stable_order(draws(self._events, ~seed, 2**16))
            order = order[stable_order(moved[order])]
        else:
            order = stable_order(moved)
        if not self._groups_fit:
            order = order[stable_order(self._groups[order])]
        ages, types, groups = moved.take(order), self._types.take(order), self._groups.copy()
        count = _settle(ages, types, groups, self._origins, keeps_ties)
        return self._copy(ages[:count], types[:count], groups[:count])

    def _copy(self, ages: Longs, types: Ints, groups: Ints) -> SortedEvents:
        """New events with the original's types and clock."""
        log = self._times.log
        starts = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
        starts = starts if len(groups) else np.zeros(1, np.int64)
        return SortedEvents(ages, types, starts, log.type_names, log.clock, log.ties)


@kernel
def _move(ages: Longs, groups: Ints, origins: Longs, moves: _Moves, seed: int, moved: Longs) -> None:
    for event in range(len(ages)):
        group = unsigned(groups[event])
        circle = moves.circles[group]
        age = ages[event] + draw(moves.firsts[event], seed, moves.choices[group]) * moves.steps[group]
        age -= moves.back[group]
        moved[event] = origins[group] + age + circle * ((age < 0) - (age >= circle))


@kernel
def _settle(times: Longs, types: Ints, groups: Ints, origins: Longs, keeps_ties: bool) -> int:
    """Turn times back into ages and drop the events that now repeat another, in place. Returns how many are left."""
    count, last_time, last_code, last_group = 0, -1, -1, -1
    for event in range(len(times)):
        time, code, group = times[event], types[event], groups[event]
        times[count], types[count], groups[count] = time - origins[group], code, group
        count += keeps_ties | (time != last_time) | (code != last_code) | (group != last_group)
        last_time, last_code, last_group = time, code, group
    return count
