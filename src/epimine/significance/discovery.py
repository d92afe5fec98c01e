"""The search behind `summarize`: take the strongest link, grow it whole, set its events aside, and repeat."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.episodes import Episode, event, parallel
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Floats, Longs, spread
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all
from epimine.significance.group_times import GroupTimes
from epimine.significance.ladder import Ladder
from epimine.significance.links import AFTER, AROUND, CHANCE, HITS, SET, SIDES, SURPRISE, TYPE, LinkFinder, Probe
from epimine.significance.ordering import ordered

FALSE_ALARM_RATE = 0.01  # of any link in a log that has none
_LARGEST = 20
_LEAST_ANCHORS = 5
_LEAST_SHARE = 0.3  # of the first pair's occurrences, which a larger episode must keep
_LEAST_OWN_SHARE = 0.5  # of a larger episode's occurrences, which its part must have without it to be more than a part
_PIECES_PER_THREAD = 8
_NEAR = 4  # windows within this factor of each other are of one scale
_ANCHORS_WORTH_THREADS = 2000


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
    probe: Probe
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


class Discovery:
    """Each event serves one episode, so few events are left to support a fragment of it."""

    def __init__(self, times: GroupTimes, ladder: Ladder, scope: Scope, threads: int) -> None:
        self._times, self._ladder, self._scope, self._threads = times, ladder, scope, threads
        self._free = np.ones(len(times.log), np.bool_)
        self._finders = {side: LinkFinder(times, self._free, ladder.longest_tight) for side in SIDES}
        self._finder = self._finders[AFTER]
        self._hubs = np.flatnonzero(np.diff(times.type_starts) >= _LEAST_ANCHORS)
        # Bonferroni: each hub is tried with each other on each side and rung, and so is each episode that grows.
        hubs = max(len(self._hubs), 1)
        self._least_to_grow = math.log10(len(SIDES) * len(ladder.rungs) * hubs / FALSE_ALARM_RATE)
        self._least_to_start = self._least_to_grow + math.log10(hubs)

    def episodes(self) -> Iterator[Discovered]:
        """Episodes of two types or more, those with the strongest links first."""
        bounds = self._strongest_links()
        queue = [(-float(row.max()), hub) for hub, row in bounds.items()]
        heapq.heapify(queue)
        found: list[tuple[set[int], int]] = []
        while queue:
            _, hub = heapq.heappop(queue)
            events = self._free_events([hub])
            rungs = list(compress(self._ladder.rungs, bounds[hub]))
            links = self._links([hub], events, events, rungs, self._least_to_start)
            if not links:
                continue
            surprise = links[0].surprise
            is_strongest = not queue or surprise >= -queue[0][0]
            heapq.heappush(queue, (-surprise, hub))
            if is_strongest:
                type_set = self._grow(self._joined([hub], 1, events, events, links[0]))
                self._set_aside(type_set.found)
                members, count = set(type_set.members), len(type_set.firsts)
                if not count:  # nothing was set aside, so the same link would come again
                    bounds[hub][self._ladder.rungs.index(links[0].probe.window)] = 0
                elif not any(
                    members == other or (members < other and count < _LEAST_OWN_SHARE * its) for other, its in found
                ):
                    found.append((members, count))
                    yield Discovered(self._episode_of(type_set), type_set.window)

    def _strongest_links(self) -> dict[int, Floats]:
        """For each hub that may have a link, a bound on its surprise on each rung."""

        def try_hubs(hubs: Longs) -> Floats:
            finder = LinkFinder(self._times, self._free, self._ladder.longest_tight)
            strongest = np.zeros((len(hubs), len(self._ladder.rungs)))
            for column, rung in enumerate(self._ladder.rungs):
                sets = [finder.anchors(self._times.events_of(hub), rung) for hub in hubs]
                anchors, starts = np.concatenate(sets), np.cumsum([0, *map(len, sets)])
                for side in SIDES:
                    links = finder.links(anchors, starts, Probe(side, rung), self._least_to_start, calendar=False)
                    places = links[:, SET].astype(np.int64)
                    others = hubs[places] != links[:, TYPE]
                    np.maximum.at(strongest[:, column], places[others], links[others, SURPRISE])
            return strongest

        count = min(max(self._threads * _PIECES_PER_THREAD, len(self._hubs) // 200), len(self._hubs))
        pieces = [self._hubs[first::count] for first in range(count)]
        with progress("Looking for linked types", count) as shown:
            results = run_all(try_hubs, pieces, self._threads, shown.advance)
        return {
            int(hub): surprises
            for hubs, rows in zip(pieces, results, strict=True)
            for hub, surprises in zip(hubs, rows, strict=True)
            if surprises.any()
        }

    def _links(self, members: list[int], firsts: Longs, lasts: Longs, rungs: list[int], least: float) -> list[_Link]:
        """The strongest link of each other type to occurrences with these first and last events, strongest first.

        A window opens at one end of the occurrences, and faces inwards or outwards.
        """

        def links_on(side: int) -> list[_Link]:
            links, finder = [], self._finders[side]
            for rung in rungs:
                is_one_end = firsts is lasts or side == AROUND
                for ends in (firsts,) if is_one_end else (firsts, lasts):
                    probe, anchors = Probe(side, rung), finder.anchors(ends, rung)
                    for row in finder.firm_links(anchors, probe, least).tolist():
                        caused = (row[HITS] - row[CHANCE]) / (len(anchors) - row[CHANCE])
                        links.append(_Link(row[SURPRISE], int(row[TYPE]), probe, caused))
            return links

        is_long = len(firsts) * len(rungs) > _ANCHORS_WORTH_THREADS
        links = chain(*(run_all(links_on, SIDES, self._threads) if is_long else map(links_on, SIDES)))
        strongest = {link.code: link for link in sorted(links) if link.code not in members}
        return sorted(strongest.values(), reverse=True)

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
        for some in (near, rungs[len(near) :]):
            for link in self._links(members, firsts, lasts, some, self._least_to_grow):
                if link.caused * len(firsts) >= needed:
                    yield self._joined(members, window, firsts, lasts, link)

    def _joined(self, members: list[int], window: int, firsts: Longs, lasts: Longs, link: _Link) -> _TypeSet:
        """The types of some occurrences within `window` and that of their link, in the window that suits them all."""
        longest = _NEAR * link.probe.window + window
        windows = [each for each in self._ladder.windows if window <= each <= longest]
        places = self._finder.anchor_places(firsts, link.probe.window)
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
