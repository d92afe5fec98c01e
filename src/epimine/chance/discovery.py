"""The search behind `summarize`: take the strongest link, grow it whole, set its events aside, and repeat."""

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from epimine.chance.links import AFTER, BEFORE, CHANCE, HITS, SET, SURPRISE, TYPE, Linker
from epimine.chance.ordering import ordered
from epimine.chance.tails import Floats
from epimine.chance.terrain import Terrain
from epimine.episodes import Episode, event, parallel
from epimine.kernels.arrays import Longs, spread
from epimine.log.scope import Scope
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all
from epimine.search.counter import Evaluator, LogCounter
from epimine.search.graph import EpisodeGraph

FALSE_ALARM_RATE = 0.01  # of any link in a log that has none
LARGEST = 20
_LEAST_ANCHORS = 5
_LEAST_SHARE = 0.3  # of the first pair's occurrences, which a larger episode must keep
_LEAST_OWN_SHARE = 0.5  # of a larger episode's occurrences, which its part must have without it to be more than a part
_PIECES_PER_THREAD = 8


class Occurrences(NamedTuple):
    """The minimal occurrences of an episode among some events."""

    counter: LogCounter  # of those events; its log's `rows` are their positions in the whole
    firsts: Longs  # positions in the counter's log
    lasts: Longs

    @classmethod
    def of(cls, terrain: Terrain, scope: Scope, episode: Episode, events: Longs) -> "Occurrences":
        counter = LogCounter(terrain.part(np.sort(events)), scope, 1)
        graph, (root,) = EpisodeGraph.of(terrain.log.type_names, [episode])
        starts, ends = Evaluator(counter, graph).occurrences(root)
        return cls(counter, starts, ends - 1)

    def in_whole(self, positions: Longs) -> Longs:
        return self.counter.log.rows[positions]


class Discovery:
    """Each event serves one episode, so a fragment of an episode finds little left to stand on."""

    def __init__(self, terrain: Terrain, scope: Scope, threads: int) -> None:
        self._terrain, self._scope, self._threads = terrain, scope, threads
        self._free = np.ones(len(terrain.log), np.bool_)
        self._linker = Linker(terrain, self._free)
        self._hubs = np.flatnonzero(np.diff(terrain.type_starts) >= _LEAST_ANCHORS)
        # Bonferroni: each hub is tried with each other on two sides, and so is each episode that grows.
        hubs = max(len(self._hubs), 1)
        self._least_to_grow = math.log10(2 * hubs / FALSE_ALARM_RATE)
        self._least_to_start = self._least_to_grow + math.log10(hubs)

    def episodes(self) -> Iterator[Episode]:
        """Episodes of two types or more, those with the strongest links first."""
        queue = [(-surprise, hub) for hub, surprise in self._strongest_links().items()]
        heapq.heapify(queue)
        found: list[tuple[set[int], int]] = []
        while queue:
            _, hub = heapq.heappop(queue)
            anchors = self._linker.anchors(self._free_events([hub]))
            links = self._links([hub], anchors, anchors, self._least_to_start)
            if not len(links):
                continue
            surprise = links[0, SURPRISE]
            is_strongest = not queue or surprise >= -queue[0][0]
            heapq.heappush(queue, (-surprise, hub))
            if is_strongest:
                members, episode, count = self._grow(hub, links[0])
                if not any(
                    members == other or (members < other and count < _LEAST_OWN_SHARE * its) for other, its in found
                ):
                    found.append((members, count))
                    yield episode

    def _strongest_links(self) -> dict[int, float]:
        """For each hub that may have a link, a bound on its surprise."""

        def try_hubs(hubs: Longs) -> Floats:
            linker = Linker(self._terrain, self._free)
            sets = [linker.anchors(self._terrain.events_of(hub)) for hub in hubs]
            anchors, starts = np.concatenate(sets), np.cumsum([0, *map(len, sets)])
            strongest = np.zeros(len(hubs))
            for side in (AFTER, BEFORE):
                links = linker.links(anchors, starts, side, self._least_to_start, calendar=False)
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

    def _links(self, members: list[int], firsts: Longs, lasts: Longs, least: float) -> Floats:
        """The links of other types to occurrences with these first and last events, strongest first.

        The column SET is put to use for the number of anchors.
        """
        sides = []
        for anchors, side in ((firsts, AFTER), (lasts, BEFORE)):
            sides.append(self._linker.firm_links(anchors, side, least))
            sides[-1][:, SET] = len(anchors)
        links = np.concatenate(sides)
        links = links[~np.isin(links[:, TYPE], members)]
        return links[np.lexsort((links[:, TYPE], -links[:, SURPRISE]))]

    def _grow(self, hub: int, link: Floats) -> tuple[set[int], Episode, int]:
        """The types, episode and count that a link grows into. Its events are free no more."""
        members, needed = [hub], 0.0
        while True:
            members.append(int(link[TYPE]))
            names = [self._terrain.log.type_names[code] for code in members]
            together = parallel(map(event, names))
            found = Occurrences.of(self._terrain, self._scope, together, self._free_events(members))
            firsts, lasts = (self._linker.anchors(found.in_whole(ends)) for ends in (found.firsts, found.lasts))
            # For each anchor that the new type missed, chance would hit `odds` more, on either side.
            odds = link[CHANCE] / (link[SET] - link[CHANCE])
            accidents = odds * max(link[SET] - len(firsts), 0)
            needed = needed or _LEAST_SHARE * max(len(firsts) - 2 * accidents, link[HITS] - link[CHANCE])
            links = self._links(members, firsts, lasts, self._least_to_grow)
            # The anchors that a type follows for a reason: chance hits some of those too.
            caused = (links[:, HITS] - links[:, CHANCE]) / (1 - links[:, CHANCE] / links[:, SET])
            links = links[caused >= needed]
            if len(members) == LARGEST or not len(links):
                break
            link = links[0]

        line, log = found.counter.line, found.counter.log
        begins = np.searchsorted(line.reach, found.lasts, side="right")
        stops = line.reach[found.firsts].astype(np.int64)
        sample = np.searchsorted(found.in_whole(found.firsts), firsts)
        first_instants, last_instants = np.empty((2, len(members), len(sample)), np.int64)
        for row, code in enumerate(members):
            events = np.flatnonzero(log.types == code)
            first_instants[row] = line.after[events[np.searchsorted(events, begins[sample])]]
            last_instants[row] = line.after[events[np.searchsorted(events, stops[sample]) - 1]]
        # Whatever of its types could be in an occurrence is explained by it, repeats included.
        begins[1:] = np.maximum(begins[1:], stops[:-1])
        self._free[found.in_whole(spread(begins, stops)[1])] = False
        return set(members), ordered(names, first_instants, last_instants, accidents), len(sample)

    def _free_events(self, codes: list[int]) -> Longs:
        events = np.concatenate([self._terrain.events_of(code) for code in codes])
        return events[self._free[events]]
