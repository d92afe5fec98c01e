"""Copies of a log in which the types have been moved against each other, and all else is kept."""

from collections.abc import Sequence
from itertools import pairwise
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


class Layer(NamedTuple):
    """Some types of the log, to be moved and counted for one window."""

    window: int
    wanted: Flags


class Surrogates:
    """A copy holds each layer in groups of its own. A type moves alike whatever other types and layers there are.

    Type t of layer k has the code t + k * (the log's number of types). The layers' windows must rise. Each layer's
    time is stretched so that the last window holds what its own would, and so one count of a copy serves all.
    """

    def __init__(self, times: GroupTimes, layers: Sequence[Layer]) -> None:
        self._times, self._layers = times, layers
        log = times.log
        self.type_names = list(log.type_names) * len(layers)
        chosen = (times.by_type[layer.wanted[log.types[times.by_type]]] for layer in layers)
        # By layer, group, type and time, so that sorting a copy by time moves no event out of its group.
        of_layers = [each[stable_order(times.groups[each])] for each in chosen]
        self._events = events = np.concatenate(of_layers)
        self._ages, codes, own_groups = times.ages[events], log.types[events], times.groups[events]
        numbers = np.repeat(np.arange(len(layers), dtype=np.int32), list(map(len, of_layers)))
        self._first_codes = numbers * np.int32(len(log.type_names))
        self._types = codes + self._first_codes
        opens_group = (np.diff(own_groups, prepend=-1) != 0) | (np.diff(numbers, prepend=-1) != 0)
        self._groups = np.cumsum(opens_group, dtype=np.int32) - np.int32(1)
        self._first_groups = np.searchsorted(numbers[opens_group], np.arange(len(layers)))  # of each layer
        windows = np.array([layer.window for layer in layers])[numbers[opens_group]]
        spans, periods = times.spans[own_groups[opens_group]], times.periods[own_groups[opens_group]]

        streams, window = times.stream_starts(events) | opens_group, windows[self._groups]
        # Runs lie so far apart that no nudge brings two within a window. A type that never pauses is cut now and
        # then all the same, at places of its own, or one draw would decide everything.
        phases = draws(codes, 0, _LONGEST_RUN_WINDOWS)
        runs = streams.copy()
        runs[1:] |= np.diff(self._ages) >= (_NUDGE_WINDOWS + 1) * window[1:]
        runs[1:] |= np.diff((self._ages // window + phases) // _LONGEST_RUN_WINDOWS) != 0

        def firsts(begins: Flags) -> Longs:
            return events[begins][np.cumsum(begins) - 1]

        widths, periods = (
            np.minimum(spans, _NUDGE_WINDOWS * windows),
            np.where(windows <= periods, periods, 1),
        )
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
        times, ages, types = self._times, [], []
        drawn = draws(np.arange(len(times.log)), seed, 2**16)
        for window, wanted in self._layers:
            blocks = np.cumsum(((times.ages + seed * window) % (_NUDGE_WINDOWS * window) == 0) | (times.ages == 0))
            shuffled = times.log.types[stable_order(blocks << 16 | drawn)]
            places = np.flatnonzero(wanted[shuffled])
            ages.append(times.ages[places])
            types.append(shuffled[places])
        return self._copy(np.concatenate(ages), np.concatenate(types) + self._first_codes, self._groups)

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
        """New events with the original's clock."""
        log = self._times.log
        starts = np.append(np.flatnonzero(np.diff(groups, prepend=np.int32(-1)) != 0), len(groups))
        # Each whole window of an age becomes a longest one, and the remainder stays. Two events then lie less than
        # the longest window apart exactly if they lay less than their own apart.
        longest = self._layers[-1].window
        for (window, _), (first, stop) in zip(self._layers[:-1], pairwise(starts[self._first_groups]), strict=True):
            ages[first:stop] += ages[first:stop] // window * (longest - window)
        return SortedEvents(ages, types, starts, self.type_names, log.clock, log.ties)


def can_stretch(times: GroupTimes, shortest: int, longest: int) -> bool:
    """Whether layers with these windows fit 63 bits in one copy. No age in a copy is twice its group's span."""
    return (2 * int(times.spans.max()) // shortest + 1) * longest < 2**63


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
