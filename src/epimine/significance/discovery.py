"""The search behind `summarize`: take the strongest link, grow it whole, set its events aside, and repeat."""

import heapq
import math
from collections.abc import Iterator
from itertools import chain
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
from epimine.significance.links import BEFORE, CHANCE, HITS, PROBES, SET, SURPRISE, TYPE, LinkFinder, Probe
from epimine.significance.ordering import ordered

FALSE_ALARM_RATE = 0.01  # of any link in a log that has none
_LARGEST = 20
_LEAST_ANCHORS = 5
_LEAST_SHARE = 0.3  # of the first pair's occurrences, which a larger episode must keep
_LEAST_OWN_SHARE = 0.5  # of a larger episode's occurrences, which its part must have without it to be more than a part
_PIECES_PER_THREAD = 8
_ANCHORS_WORTH_THREADS = 500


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
    anchors: int
    caused: float  # how many of the anchors the type goes with for a reason
    odds: float  # that chance puts the type in a window


class _TypeSet(NamedTuple):
    """Types that occur together, in any order."""

    members: list[int]
    found: _Together
    firsts: Longs  # anchors: the first events of occurrences that lie apart
    lasts: Longs
    chance_matches: float  # how many of those the newest member joined by chance, on each side


class Discovery:
    """Each event serves one episode, so few events are left to support a fragment of it."""

    def __init__(self, times: GroupTimes, scope: Scope, threads: int) -> None:
        self._times, self._scope, self._threads = times, scope, threads
        self._free = np.ones(len(times.log), np.bool_)
        self._finders = {probe: LinkFinder(times, self._free) for probe in PROBES}
        self._finder = self._finders[PROBES[0]]
        self._hubs = np.flatnonzero(np.diff(times.type_starts) >= _LEAST_ANCHORS)
        # Bonferroni: each hub is tried with each other by each probe, and so is each episode that grows.
        hubs = max(len(self._hubs), 1)
        self._least_to_grow = math.log10(len(PROBES) * hubs / FALSE_ALARM_RATE)
        self._least_to_start = self._least_to_grow + math.log10(hubs)

    def episodes(self) -> Iterator[Episode]:
        """Episodes of two types or more, those with the strongest links first."""
        queue = [(-surprise, hub) for hub, surprise in self._strongest_links().items()]
        heapq.heapify(queue)
        found: list[tuple[set[int], int]] = []
        while queue:
            _, hub = heapq.heappop(queue)
            anchors = self._finder.anchors(self._free_events([hub]))
            links = self._links([hub], anchors, anchors, self._least_to_start)
            if not links:
                continue
            surprise = links[0].surprise
            is_strongest = not queue or surprise >= -queue[0][0]
            heapq.heappush(queue, (-surprise, hub))
            if is_strongest:
                type_set = self._grow(hub, links[0])
                self._set_aside(type_set.found)
                members, count = set(type_set.members), len(type_set.firsts)
                if not any(
                    members == other or (members < other and count < _LEAST_OWN_SHARE * its) for other, its in found
                ):
                    found.append((members, count))
                    yield self._episode_of(type_set)

    def _strongest_links(self) -> dict[int, float]:
        """For each hub that may have a link, a bound on its surprise."""

        def try_hubs(hubs: Longs) -> Floats:
            finder = LinkFinder(self._times, self._free)
            sets = [finder.anchors(self._times.events_of(hub)) for hub in hubs]
            anchors, starts = np.concatenate(sets), np.cumsum([0, *map(len, sets)])
            strongest = np.zeros(len(hubs))
            for probe in PROBES:
                links = finder.links(anchors, starts, probe, self._least_to_start, calendar=False)
                places = links[:, SET].astype(np.int64)
                others = hubs[places] != links[:, TYPE]
                np.maximum.at(strongest, places[others], links[others, SURPRISE])
            return strongest

        count = min(max(self._threads * _PIECES_PER_THREAD, len(self._hubs) // 200), len(self._hubs))
        pieces = [self._hubs[first::count] for first in range(count)]
        with progress("Looking for linked types", count) as shown:
            results = run_all(try_hubs, pieces, self._threads, shown.advance)
        return {
            int(hub): float(surprise)
            for hubs, surprises in zip(pieces, results, strict=True)
            for hub, surprise in zip(hubs, surprises, strict=True)
            if surprise
        }

    def _links(self, members: list[int], firsts: Longs, lasts: Longs, least: float) -> list[_Link]:
        """The links of other types to occurrences with these first and last events, strongest first."""

        def links_by(probe: Probe) -> list[_Link]:
            links, anchors = [], lasts if probe.side == BEFORE else firsts
            for row in self._finders[probe].firm_links(anchors, probe, least).tolist():
                spared = 1 - row[CHANCE] / len(anchors)  # the share of anchors that chance does not hit
                caused, odds = (row[HITS] - row[CHANCE]) / spared, spared**-probe.fraction - 1
                links.append(_Link(row[SURPRISE], int(row[TYPE]), len(anchors), caused, odds))
            return links

        links = chain(*run_all(links_by, PROBES, self._threads if len(firsts) > _ANCHORS_WORTH_THREADS else 1))
        return sorted((link for link in links if link.code not in members), reverse=True)

    def _grow(self, hub: int, link: _Link) -> _TypeSet:
        """The pair of a link, joined by each further type that goes with enough of its occurrences."""
        type_set = self._type_set([hub], link)
        needed = _LEAST_SHARE * max(len(type_set.firsts) - 2 * type_set.chance_matches, link.caused)
        while len(type_set.members) < _LARGEST:
            links = self._links(type_set.members, type_set.firsts, type_set.lasts, self._least_to_grow)
            larger = (self._type_set(type_set.members, link) for link in links if link.caused >= needed)
            grown = next((each for each in larger if len(each.firsts) >= needed), None)
            if grown is None:
                break
            type_set = grown
        return type_set

    def _type_set(self, members: list[int], link: _Link) -> _TypeSet:
        members = [*members, link.code]
        together = parallel(event(self._times.log.type_names[code]) for code in members)
        counter = PartCounter(self._times.log, self._scope, self._free_events(members))
        found = _Together(counter, *next(counter.occurrences([together])))
        firsts, lasts = (self._finder.anchors(found.in_whole(ends)) for ends in (found.firsts, found.lasts))
        return _TypeSet(members, found, firsts, lasts, link.odds * max(link.anchors - len(firsts), 0))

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
