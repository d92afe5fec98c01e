"""Copies of a log in which the types have been moved against each other, and all else is kept."""

import numpy as np

from epimine.chance.terrain import Terrain, scrambled
from epimine.kernels.arrays import Flags, Longs
from epimine.log.build import stable_order
from epimine.log.eventlog import EventLog

_NUDGE_WINDOWS = 4  # the width of the range of a nudge
_LONGEST_RUN_WINDOWS = 32


class Surrogates:
    """The copies hold the `wanted` types only. A type moves alike whichever others are wanted."""

    def __init__(self, terrain: Terrain, wanted: Flags) -> None:
        self._terrain, self._wanted = terrain, wanted
        log, window = terrain.log, terrain.window
        self._events = events = terrain.by_type[wanted[log.types[terrain.by_type]]]
        self._ages, self._types, self._groups = terrain.ages[events], log.types[events], terrain.groups[events]
        self._streams = terrain.stream_starts(events)
        # Runs lie so far apart that no nudge brings two within a window. A type that never pauses is cut now and
        # then all the same, at places of its own, or one draw would decide everything.
        phases = self._draw(self._types, 0, np.array(_LONGEST_RUN_WINDOWS))
        self._runs = self._streams.copy()
        self._runs[1:] |= np.diff(self._ages) >= (_NUDGE_WINDOWS + 1) * window
        self._runs[1:] |= np.diff((self._ages // window + phases) // _LONGEST_RUN_WINDOWS) != 0
        fits = terrain.spans.sum(dtype=np.float64) < 2**61
        self._group_origins = np.cumsum(terrain.spans) - terrain.spans if fits else None

    def nudged(self, seed: int) -> EventLog:
        """Each run of a type moves by up to two windows. This keeps bursts, and busy spells that types share."""
        terrain = self._terrain
        if terrain.is_text:
            return self._shuffled(seed)
        spans = terrain.spans[self._groups[self._runs]]
        widths = np.minimum(spans, _NUDGE_WINDOWS * terrain.window)
        return self._moved(self._runs, self._draw(self._events[self._runs], seed, widths) - widths // 2, spans, seed)

    def rotated(self, seed: int) -> EventLog:
        """Each type's whole stream in a group moves by whole periods. This keeps bursts and the calendar."""
        groups = self._groups[self._streams]
        steps = np.maximum(self._terrain.periods[groups], 1)
        cycles = -(-self._terrain.spans[groups] // steps)
        moves = self._draw(self._events[self._streams], seed, cycles) * steps
        return self._moved(self._streams, moves, cycles * steps, seed)

    def _shuffled(self, seed: int) -> EventLog:
        """Text has one event at each tick, and must keep that: its tokens change places within short blocks."""
        terrain = self._terrain
        places, length = np.arange(len(terrain.log)), _NUDGE_WINDOWS * terrain.window
        blocks = np.cumsum(((terrain.ages + seed * terrain.window) % length == 0) | (terrain.ages == 0))
        types = terrain.log.types[stable_order(blocks << 16 | self._draw(places, seed, np.array(2**16)))]
        places = places[self._wanted[types]]
        return terrain.log_of(terrain.ages[places], types[places], terrain.groups[places], places)

    def _moved(self, firsts: Flags, moves: Longs, circles: Longs, seed: int) -> EventLog:
        """Move the pieces that begin at `firsts`, each round a circle of time that starts with its group."""
        pieces = np.cumsum(firsts) - 1
        ages = (self._ages + moves[pieces]) % circles[pieces]
        keeps_ties = self._terrain.log.ties == "row-order"
        order = stable_order(self._draw(self._events, ~seed, np.array(2**16))) if keeps_ties else np.arange(len(ages))
        # One sort where the groups' circles, each less than twice its span, fit end to end.
        keys = [ages, self._groups] if self._group_origins is None else [2 * self._group_origins[self._groups] + ages]
        for key in keys:
            order = order[stable_order(key[order])]
        ages, types, groups = ages[order], self._types[order], self._groups[order]
        if not keeps_ties:
            new = np.ones(len(ages), np.bool_)
            new[1:] = (np.diff(ages) != 0) | (np.diff(types) != 0) | (np.diff(groups) != 0)
            if not new.all():
                ages, types, groups, order = ages[new], types[new], groups[new], order[new]
        return self._terrain.log_of(ages, types, groups, order)

    @staticmethod
    def _draw(keys: np.ndarray, seed: int, limits: Longs) -> Longs:
        return (scrambled(keys, seed) % limits.astype(np.uint64)).astype(np.int64)
