"""The search behind `summarize`: take the strongest link, grow it whole, set its events aside, and repeat."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.episodes import Episode, event, parallel
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Floats, Longs, spread
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all, run_short
from epimine.significance.group_times import GroupTimes
from epimine.significance.ladder import Ladder
from epimine.significance.links import (
    AROUND,
    BEGIN,
    PROBE,
    PROBED_SIDES,
    SIDE,
    SIDES,
    STOP,
    SURPRISE,
    TYPE,
    WINDOW,
    LinkFinder,
    probes_of,
)
from epimine.significance.ordering import ordered

FALSE_ALARM_RATE = 0.01  # of any link in a log that has none
_LARGEST = 20
_LEAST_ANCHORS = 5
_LEAST_SHARE = 0.3  # of the first pair's occurrences, which a larger episode must keep
_LEAST_OWN_SHARE = 0.5  # of a larger episode's occurrences, which its part must have without it to be more than a part
_PIECES_PER_THREAD = 8
_NEAR = 4  # windows within this factor of each other are of one scale
_ANCHORS_WORTH_THREADS = 20_000  # summed over probes


class PartCounter(LogCounter):
    """A counter of some events of a log, on one thread. Counting a few types there is quicker than in the whole."""

    def __init__(self, log: SortedEvents, scope: Scope, events: Longs) -> None:
        self.positions = np.sort(events)  # of each event, in the whole log
        super().__init__(log.regrouped(self.positions, np.searchsorted(self.positions, log.group_starts)), scope, 1)


class _Together(NamedTuple):
    """The minimal occurrences of a set of types among their free events."""

    counter: PartCounter
    firsts: Longs  # positions in the counter's log
    lasts: Longs

    def in_whole(self, positions: Longs) -> Longs:
        return self.counter.positions[positions]

    def surroundings(self) -> tuple[Longs, Longs]:
        """For each occurrence, where the events that can share a window with it begin and stop."""
        reach = self.counter.timeline.reach
        return np.searchsorted(reach, self.lasts, side="right"), reach[self.firsts].astype(np.int64)


class _Link(NamedTuple):
    surprise: float
    code: int
    rung: int
    caused: float  # the share of anchors that the type goes with for a reason


class _TypeSet(NamedTuple):
    """Types that occur together within a window, in any order."""

    members: list[int]
    window: int
    found: _Together
    firsts: Longs  # anchors: the first events of occurrences that lie apart
    caused: float  # how many occurrences the newest member joined for a reason
    chance_matches: float  # how many of the anchors it joined by chance, on each side


class Discovered(NamedTuple):
    episode: Episode
    window: int  # in which it stands out most from chance
    pair_surprise: float  # that of its link, corrected for all the tests, if it is a pair in a tight window; else 0


class Discovery:
    """Each event serves one episode, so few events are left to support a fragment of it."""

    def __init__(self, times: GroupTimes, ladder: Ladder, scope: Scope, threads: int) -> None:
        self._times, self._ladder, self._scope, self._threads = times, ladder, scope, threads
        self._free = np.ones(len(times.log), np.bool_)
        self._finders = [LinkFinder(times, self._free, ladder.longest_tight) for _ in range(threads)]
        self._finder = self._finders[0]
        self._hubs = np.flatnonzero(np.diff(times.type_starts) >= _LEAST_ANCHORS)
        # Bonferroni: each hub is tried with each other on each side and rung, and so is each episode that grows.
        hubs = max(len(self._hubs), 1)
        self._least_to_grow = math.log10(len(SIDES) * len(ladder.rungs) * hubs / FALSE_ALARM_RATE)
        self._least_to_start = self._least_to_grow + math.log10(hubs)

    def episodes(self) -> Iterator[Discovered]:
        """Episodes of two types or more, those with the strongest links first."""
        # Setting events aside weakens links, so a hub is tested again on a rung only when its last result leads.
        queue = [(-surprise, hub, rung) for surprise, hub, rung in self._strongest_links()]
        heapq.heapify(queue)
        found: list[tuple[set[int], int]] = []
        while queue:
            _, hub, rung = heapq.heappop(queue)
            events, rival = self._free_events([hub]), -queue[0][0] if queue else 0
            probes = probes_of([0, len(events)], [rung])
            link = next(self._links([hub], events, probes, self._least_to_start, rival), None)
            if link is None:
                continue
            if link.surprise >= rival:
                type_set = self._grow(self._joined([hub], 1, events, events, link))
                self._set_aside(type_set.found)
                members, count = set(type_set.members), len(type_set.firsts)
                if not count:  # nothing was set aside, so the same link would come again
                    continue
                if not any(
                    members == other or (members < other and count < _LEAST_OWN_SHARE * its) for other, its in found
                ):
                    found.append((members, count))
                    is_tight_pair = len(members) == 2 and max(rung, type_set.window) <= self._ladder.longest_tight
                    corrected = link.surprise - self._least_to_start - math.log10(FALSE_ALARM_RATE)
                    yield Discovered(self._episode_of(type_set), type_set.window, corrected if is_tight_pair else 0)
            heapq.heappush(queue, (-link.surprise, hub, rung))

    def _strongest_links(self) -> list[tuple[float, int, int]]:
        """A bound on the surprise, the hub and the rung, for each hub and rung that may have a link."""
        rungs = self._ladder.rungs

        def try_hubs(hubs: Longs) -> list[tuple[float, int, int]]:
            finder = LinkFinder(self._times, self._free, self._ladder.longest_tight)
            sets = [self._times.events_of(hub) for hub in hubs]
            probes = probes_of(np.cumsum([0, *map(len, sets)]).tolist(), rungs)
            links = finder.links(np.concatenate(sets), probes, self._least_to_start)
            strongest = np.zeros((len(hubs), len(rungs)))
            rows, columns, _ = np.unravel_index(links[:, PROBE].astype(np.int64), (*strongest.shape, len(PROBED_SIDES)))
            np.maximum.at(strongest, (rows, columns), np.where(hubs[rows] != links[:, TYPE], links[:, SURPRISE], 0))
            return [(float(strongest[row, at]), int(hubs[row]), rungs[at]) for row, at in np.argwhere(strongest)]

        count = min(max(self._threads * _PIECES_PER_THREAD, len(self._hubs) // 200), len(self._hubs))
        pieces = [self._hubs[first::count] for first in range(count)]
        with progress("Looking for linked types", count) as shown:
            return [each for some in run_all(try_hubs, pieces, self._threads, shown.advance) for each in some]

    def _links(
        self, members: list[int], events: Longs, probes: Longs, least: float, rival: float = 0
    ) -> Iterator[_Link]:
        """The strongest link that the probes find to each other type, strongest first.

        The calendar's controls are tried only as links are asked for, and not for those weaker than `rival`.
        """

        @cache
        def firm_types(probe: int, side: int) -> Floats:
            return self._finder.firm_types(events, probes[probe], side, least)

        rows, taken = self._close_links(events, probes, least), set(members)
        for probe, side, code, caused, surprise in rows[np.lexsort((rows[:, TYPE], rows[:, SURPRISE]))[::-1]].tolist():
            if code not in taken and (surprise < rival or code in firm_types(int(probe), int(side))):
                taken.add(code)
                yield _Link(surprise, int(code), int(probes[int(probe), WINDOW]), caused)

    def _close_links(self, events: Longs, probes: Longs, least: float) -> Floats:
        is_long = (probes[:, STOP] - probes[:, BEGIN]).sum() > _ANCHORS_WORTH_THREADS
        shares = min(self._threads, len(probes)) if is_long else 1

        def links_of(share: int) -> Floats:
            rows = self._finders[share].links(events, probes[share::shares].copy(), least)
            rows[:, PROBE] = rows[:, PROBE] * shares + share
            return rows

        rows = np.concatenate(run_short(links_of, range(shares), shares))
        return rows[np.argsort(rows[:, PROBE], kind="stable")] if shares > 1 else rows

    def _grow(self, type_set: _TypeSet) -> _TypeSet:
        """A pair, joined by each further type that goes with enough of its occurrences. Near types are tried first."""
        needed = _LEAST_SHARE * max(len(type_set.firsts) - 2 * type_set.chance_matches, type_set.caused)
        while len(type_set.members) < _LARGEST:
            grown = next((each for each in self._larger(type_set, needed) if len(each.firsts) >= needed), None)
            if grown is None:
                break
            type_set = grown
        return type_set

    def _larger(self, type_set: _TypeSet, needed: float) -> Iterator[_TypeSet]:
        members, window, found = type_set.members, type_set.window, type_set.found
        places = np.searchsorted(found.in_whole(found.firsts), type_set.firsts)
        firsts, lasts = type_set.firsts, found.in_whole(found.lasts[places])
        rungs = [rung for rung in self._ladder.rungs if rung * _NEAR > window]
        near = [rung for rung in rungs if rung <= window * _NEAR]
        ends = np.concatenate([firsts, lasts])
        for some in (near, rungs[len(near) :]):
            # A window opens at one end of the occurrences and faces inwards or outwards, or lies round their start.
            probes = probes_of([0, len(firsts), len(ends)], some)
            probes = probes[(probes[:, BEGIN] == 0) | (probes[:, SIDE] != AROUND)]
            for link in self._links(members, ends, probes, self._least_to_grow):
                if link.caused * len(firsts) >= needed:
                    yield self._joined(members, window, firsts, lasts, link)

    def _joined(self, members: list[int], window: int, firsts: Longs, lasts: Longs, link: _Link) -> _TypeSet:
        """The types of some occurrences within `window` and that of their link, in the window that suits them all."""
        longest = _NEAR * link.rung + window
        windows = [each for each in self._ladder.windows if window <= each <= longest]
        places = np.searchsorted(firsts, self._finder.anchors(firsts, link.rung))
        fit = self._finder.sharpest_window(firsts[places], lasts[places], link.code, windows)
        window = fit.window

        members = [*members, link.code]
        together = parallel(event(self._times.log.type_names[code]) for code in members)
        counter = PartCounter(self._times.log, replace(self._scope, window=window), self._free_events(members))
        found = _Together(counter, *next(counter.occurrences([together])))
        anchors = self._finder.anchors(found.in_whole(found.firsts), window)
        caused = fit.caused * len(self._finder.anchors(firsts, window))
        chance_matches = len(anchors) * fit.by_chance / (fit.by_chance + fit.caused) / 2 if fit.by_chance else 0
        return _TypeSet(members, window, found, anchors, caused, chance_matches)

    def _episode_of(self, type_set: _TypeSet) -> Episode:
        line = type_set.found.counter.timeline
        sample = np.searchsorted(type_set.found.in_whole(type_set.found.firsts), type_set.firsts)
        begins, stops = (bounds[sample] for bounds in type_set.found.surroundings())
        firsts, lasts = np.empty((2, len(type_set.members), len(sample)), np.int64)
        for row, code in enumerate(type_set.members):
            events = line.by_type[line.type_starts[code] : line.type_starts[code + 1]]
            firsts[row] = line.after[events[np.searchsorted(events, begins)]]
            lasts[row] = line.after[events[np.searchsorted(events, stops) - 1]]
        return ordered(
            [self._times.log.type_names[code] for code in type_set.members], firsts, lasts, type_set.chance_matches
        )

    def _set_aside(self, found: _Together) -> None:
        """Whatever of its types could be in an occurrence is explained by it, repeats included."""
        begins, stops = found.surroundings()
        begins[1:] = np.maximum(begins[1:], stops[:-1])
        self._free[found.in_whole(spread(begins, stops)[1])] = False

    def _free_events(self, codes: list[int]) -> Longs:
        events = np.concatenate([self._times.events_of(code) for code in codes])
        return events[self._free[events]]
