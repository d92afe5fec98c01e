"""The machines of a list of episodes, running over interleaved groups."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.automata.advance import EncodedEvents, State, Wiring, advance
from epimine.automata.collecting import Lifetimes, compact, find_live
from epimine.automata.layout import CELL, COUNTERS, GROUP, MATCH, NONE, SETTINGS, TALLY, Records, table_of
from epimine.automata.network import Network
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.log.batch import refine
from epimine.log.clock import Clock
from epimine.log.names import Names
from epimine.log.options import Ties
from epimine.runtime.arrays import Flags, Ints, Longs

LONGEST = 2**64 - 1
SPARE_MATCHES = 1 << 15
SPARE_CELLS = 1 << 12
CROWD = 1 << 17  # groups and cells that are cheaper to keep than to sort through

_GROUP_LINKS = ("queue_head", "queue_tail")


def finest(clock: Clock) -> Clock:
    """A clock on which every duration is whole that could become whole as `clock` gets finer."""
    return replace(clock, tick=clock.tick / 10**9)


class Machines:
    """Finds each minimal occurrence as its last event arrives, and tallies every measure.

    Time must not run backwards within a group. A group holds a cell only for a node that occurred within the window.
    `scope` counts the ticks of its own clock; the events' tick is set, and made finer, by `use_clock`.
    With `traces`, a match keeps the matches of its parts. Memos last for `memory`, in the units of the times.
    Each name has `lanes` places among the groups, side by side, and its events are given the first.
    """

    def __init__(
        self,
        episodes: Sequence[Episode],
        scope: Scope,
        ties: Ties,
        *,
        traces: bool = False,
        memory: Fraction = Fraction(0),
        lanes: int = 1,
    ) -> None:
        for episode in episodes:
            scope.check(episode, ties)
        self._scope, self._traces, self._memory = scope, traces, memory
        # Windows that hold one event may hold the next too, so only other measures can forget it at once.
        self._are_single = all(episode.size == 1 for episode in episodes) and not scope.measure.counts_windows
        self.network = network = self._network_of(episodes, scope)
        self.group_names, self._lanes = Names(), lanes
        self.clock: Clock | None = None
        self._settings = np.zeros(1, SETTINGS)
        self._settings["merges_ties"] = ties == "unordered"
        self._settings["counts_heads"] = scope.measure.counts_starts
        self._settings["has_min_gap"] = bool(scope.min_gap)
        self._wiring = Wiring(network.nodes, network.starts, network.visits, self._settings)
        self._room = network.most_visits + 1
        self._crowd = CROWD
        tallies, counters = np.zeros(len(network.nodes), TALLY), np.zeros(1, COUNTERS)
        self.state = State(np.zeros(0, GROUP), np.zeros(0, CELL), np.zeros(0, MATCH), tallies, counters)
        self._settle(self.state.cells, self.state.matches)

    def _network_of(self, episodes: Sequence[Episode], scope: Scope) -> Network:
        return Network(episodes, scope)

    @property
    def groups(self) -> Records:
        return self.state.groups[: len(self.group_names) * self._lanes]

    @property
    def lifetime(self) -> int:
        """How many ticks after an event it can still matter."""
        return max(0 if self._are_single else int(self._settings["reach"][0]), self._memo_ticks)

    @property
    def _match_ticks(self) -> int:
        """How long a group holds a match."""
        return int(self._settings["reach"][0])

    @property
    def _spare_cells(self) -> int:
        return SPARE_CELLS

    @property
    def _memo_ticks(self) -> int:
        return min(self._memory // self.clock.tick, LONGEST) if self.clock else 0

    def use_clock(self, clock: Clock) -> int:
        """Count on a clock no coarser than the last, and return by how much the times held were multiplied."""
        if clock == self.clock:
            return 1
        factor = int((self.clock or clock).tick / clock.tick)
        if self.clock and factor > 1:
            for column in (self.groups["first"], self.groups["last"]):
                column[:] = refine(column, self.clock, clock)
            self._multiply_times(factor)
        self.clock, scope = clock, self._scope.on(clock)
        self._settings["reach"] = reach = LONGEST if scope.window is None else min(scope.window - 1, LONGEST)
        self._settings["max_gap"] = LONGEST if scope.max_gap is None else min(scope.max_gap, LONGEST)
        self._settings["delay"] = min(scope.min_gap - 1, reach) if scope.min_gap else reach
        return factor

    def _multiply_times(self, factor: int) -> None:
        cells, matches, tallies = self.state.cells, self.state.matches, self.state.tallies
        matches["start_time"] *= factor
        matches["end_time"] *= factor
        cells["stamp"][self._is_memo(cells) & (cells["group"] != NONE)] *= factor
        for node in np.unique(self.network.roots):
            tallies["ticks_high"][node], tallies["ticks_low"][node] = divmod(ticks_of(tallies[node]) * factor, 2**64)

    def _is_memo(self, cells: Records) -> NDArray[np.bool_]:
        return (cells["key"] < 0) | (cells["key"] >= len(self.network.nodes))

    def events(
        self, times: NDArray[np.int64], types: NDArray[np.int32], groups: pl.Series | None, rows: NDArray[np.int64]
    ) -> EncodedEvents:
        """Events ready for `feed`, with a place made for each new group."""
        if groups is None:
            self.group_names = Names([None])  # type: ignore[list-item]
        numbers = np.zeros(len(times), np.int32) if groups is None else self.group_names.encode(groups)
        if (places := len(self.group_names) * self._lanes) > len(self.state.groups):
            self._hold_groups(self.state.groups, places * 3 // 2)
        times, rows = (np.require(column, np.int64, ["C", "W"]) for column in (times, rows))
        return EncodedEvents(times, types, numbers * self._lanes, rows, np.zeros(len(times), np.uint64))

    def _hold_groups(self, groups: Records, places: int) -> None:
        held = np.full(places * GROUP.itemsize, 0xFF, np.uint8).view(GROUP)  # every field is NONE
        held[: len(groups)] = groups
        self.state = self.state._replace(groups=held)

    def feed(self, events: EncodedEvents) -> Iterator[range]:
        """Take the events in short bursts. Each yields the places of its new matches, which hold until the next."""
        taken = 0
        while taken < len(events.times):
            first = int(self.state.counters["matches"][0])
            reached = advance(self._wiring, self.state, events, taken, self._room)
            if reached == taken:
                self._collect()
            else:
                yield range(first, self.state.counters["matches"][0])
            taken = reached

    def reserve(self, memos: int) -> None:
        """Make room for more cells, leaving all matches where they are. The table may then be three quarters full."""
        cells, used = self.state.cells, int(self.state.counters["cells"][0])
        if 4 * (used + memos) > 3 * len(cells):
            self.state = self.state._replace(cells=table_of(_in_use(cells), used // 2 + memos, cells))

    @property
    def is_crowded(self) -> bool:
        return self._held() >= self._crowd

    def forget(self, choose: Callable[[Records], NDArray[np.bool_]], *, keep_names: bool = False) -> Flags | None:
        """If much is held, drop the state of the names whose places `choose` marks as idle, and maybe the names too.

        Returns which names were not idle, if it looked.
        """
        if not self.is_crowded:
            return None
        idle = np.asarray((choose(self.groups) & ~self._busy()).reshape(-1, self._lanes).all(axis=1))
        if idle.any():
            self._collect(idle.repeat(self._lanes), renumber=not keep_names)
        self._crowd = max(CROWD, 2 * self._held())
        return ~idle

    def _busy(self) -> Flags:
        """The groups that must not be forgotten, since something is yet to come of their events."""
        return np.zeros(len(self.groups), np.bool_)

    def clear(self, places: Sequence[int]) -> None:
        """Make these groups as if they had had no event."""
        idle = np.zeros(len(self.groups), np.bool_)
        idle[places] = True
        self._collect(idle)
        self.groups["instant"][idle] = NONE

    def _held(self) -> int:
        return len(self.group_names) + int(self.state.counters["cells"][0])

    def _collect(self, idle: NDArray[np.bool_] | None = None, renumber: bool = False) -> None:
        """Drop what has left its group's window, and move the rest into arrays with room to spare."""
        groups, counters = self.groups, self.state.counters[0]
        emptied = self._expired() if idle is None else self._expired() | idle
        for link in _GROUP_LINKS:
            groups[link][emptied] = NONE
        lifetimes = Lifetimes(
            np.uint64(self._match_ticks), np.uint64(self._memo_ticks), self._scope.measure.once_per_group
        )
        cells, needed = np.empty(counters["cells"] + 1, CELL), np.empty(counters["matches"], np.bool_)
        cells = cells[: find_live(self.state, lifetimes, emptied, cells, needed)]
        self._mark_waiting(cells, emptied, needed)
        places = np.full(len(needed) + 1, NONE, np.int32)
        matches = self.state.matches[: compact(self.state.matches, cells, needed, self._traces, places)]
        for link in _GROUP_LINKS:
            groups[link] = places[groups[link]]
        numbers = None
        if renumber and idle is not None:
            numbers = np.cumsum(~idle) - 1
            cells["group"], matches["group"] = numbers[cells["group"]], numbers[matches["group"]]
            self.group_names.keep(~idle[:: self._lanes])
            self._hold_groups(groups.compress(~idle), len(self.state.groups))
        self._move_waiting(places, numbers)
        self._settle(cells, matches)

    def _expired(self) -> Flags:
        """The groups whose state no later event can use. Without a time for all groups, none is known to be."""
        return np.zeros(len(self.groups), np.bool_)

    def _mark_waiting(self, cells: Records, idle: Flags, needed: Flags) -> None:
        """Mark further matches that must stay. Plain episodes wait for nothing."""

    def _move_waiting(self, places: Ints, numbers: Longs | None) -> None:
        """Follow the matches to their new places, and the groups to their new numbers."""

    def _settle(self, cells: Records, matches: Records) -> None:
        """Hold these cells and the pool's first `matches`, with so much room that the next collection is paid for."""
        spare = (len(cells) + len(matches) + len(self.group_names)) // 2 + 2 * self._room
        pool, size = self.state.matches, len(matches) + 2 * spare + SPARE_MATCHES
        if not size <= len(pool) <= 2 * size:
            pool = np.zeros(size + size // 4, MATCH)
            pool[: len(matches)] = matches
        table = table_of(cells, spare // 2 + self._spare_cells, self.state.cells)
        self.state = self.state._replace(cells=table, matches=pool)
        self.state.counters["cells"], self.state.counters["matches"] = len(cells), len(matches)

    @property
    def table_types(self) -> dict[str, np.dtype]:
        """Those of a `snapshot`."""
        return {name: table.dtype for name, table in self.state._asdict().items()}

    def snapshot(self) -> dict[str, Records]:
        """All the state but `clock` and `group_names`, as plain arrays."""
        self._collect()
        cells, matches = self.state.cells, self.state.matches[: self.state.counters["matches"][0]].copy()
        return self.state._replace(groups=self.groups, cells=_in_use(cells), matches=matches)._asdict()

    def restore(self, arrays: dict[str, Records], group_names: Sequence[str], clock: Clock) -> None:
        """Go on from a `snapshot` of machines that were made alike. These must not have run."""
        self.use_clock(clock)
        self.group_names = Names(group_names)
        self.state = State(**{name: arrays[name].copy() for name in State._fields})
        self._settle(arrays["cells"], self.state.matches)


def _in_use(cells: Records) -> Records:
    return cells.compress(cells["group"] != NONE)  # far quicker on records than indexing by flags


def ticks_of(tally: np.void) -> int:
    return (int(tally["ticks_high"]) << 64) + int(tally["ticks_low"])
