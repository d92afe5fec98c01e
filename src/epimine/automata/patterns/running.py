"""Machines for episodes of which some are patterns."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epimine.automata.advance import EncodedEvents
from epimine.automata.layout import NONE, Records
from epimine.automata.patterns.advance import advance_patterns, is_full, mark_waiting, pass_time
from epimine.automata.patterns.network import PatternNetwork
from epimine.automata.patterns.timers import FIRST_TICK, LAST_TICK, TIMER, WAITING_COUNTS, Waiting
from epimine.automata.running import LONGEST, Machines
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.log.clock import Clock
from epimine.log.options import Ties
from epimine.runtime.arrays import Flags, Ints, Longs, later_by

_CELLS_PER_PLAIN_CELL = 4  # about how many more cells an event makes where there are patterns
_OPEN_GROUP = np.dtype([("group", "i4"), ("tick", "i8")])


class PatternMachines(Machines):
    """A pattern's occurrence is found when it is certain: at the end of its last tick, or at its deadline.

    If they `share_time`, an event with another time ends the tick of every group, and otherwise of its own only.
    Events of the types in `markers` are not the log's, so `!*` allows them.
    """

    network: PatternNetwork

    def __init__(
        self,
        episodes: Sequence[Episode],
        scope: Scope,
        ties: Ties,
        *,
        share_time: bool = False,
        markers: Collection[str] = (),
        **options: Any,
    ) -> None:
        self._waiting = Waiting(np.empty(0, TIMER), np.empty(0, np.int32), np.zeros(1, WAITING_COUNTS))
        self._log_time = FIRST_TICK  # no event before it is still to come
        super().__init__(episodes, scope, ties, **options)
        self._measure_ends(scope)
        share_time = share_time or self.needs_time_order
        self._patterns = self.network.wiring(scope, markers, ties == "unordered", share_time)

    def _network_of(self, episodes: Sequence[Episode], scope: Scope) -> PatternNetwork:
        return PatternNetwork(episodes, scope)

    def _measure_ends(self, scope: Scope) -> None:
        lengths = [
            length
            for pattern in self.network.patterns
            for link, length in zip(
                (pattern.all_links[0], pattern.all_links[-1]), scope.absence_lengths(pattern), strict=True
            )
            if link.has_absence
        ]
        finite = [length for length in lengths if length is not None]
        self.needs_time_order = bool(finite)  # across groups, since the log's first and last times matter
        self.longest_absence = min(max(finite, default=0), LONGEST)
        self._absence_ticks = LONGEST if None in lengths else self.longest_absence

    @property
    def lifetime(self) -> int:
        return max(super().lifetime, self._absence_ticks)

    @property
    def _match_ticks(self) -> int:
        return max(super()._match_ticks, self._absence_ticks)

    @property
    def _spare_cells(self) -> int:
        return _CELLS_PER_PLAIN_CELL * super()._spare_cells

    @property
    def _timers(self) -> Records:
        return self._waiting.timers[: self._waiting.counts["timers"][0]]

    @property
    def _open_groups(self) -> Ints:
        return self._waiting.open_groups[self._waiting.counts["closed"][0] : self._waiting.counts["opened"][0]]

    def use_clock(self, clock: Clock) -> int:
        if clock == self.clock:
            return 1
        factor, scope = super().use_clock(clock), self._scope.on(clock)
        self._measure_ends(scope)
        table = self.network.table(scope)._replace(first_time=self._patterns.table.first_time * factor)
        self._patterns = self._patterns._replace(table=table)
        self._waiting.counts["tick"] *= factor
        self._log_time *= factor
        # A deadline that the window sets is one tick short of it, so it is no multiple of the old one.
        timers = self._timers
        timers["due"] = later_by(self.state.matches["end_time"][timers["match"]], self._lengths_of(timers))
        _sort(timers)
        return factor

    def _lengths_of(self, timers: Records) -> NDArray[np.uint64]:
        return self._patterns.table.links["most"][self._patterns.nodes["link"][timers["root"]]]

    def begin_at(self, time: int) -> None:
        """Take this for the log's first time, which a look back must not pass."""
        self._patterns = self._patterns._replace(table=self._patterns.table._replace(first_time=time))

    def feed(self, events: EncodedEvents, passed: Longs | None = None) -> Iterator[range]:
        """Before each event, the deadlines before its time in `passed` fall due. That is its own time by default."""
        times, taken = events.times if passed is None else np.require(passed, np.int64, ["C", "W"]), 0
        if passed is None and not self.needs_time_order:
            times = np.full(len(times), FIRST_TICK)

        def burst() -> bool:
            nonlocal taken
            arrays = self._wiring, self._patterns, self.state, self._waiting
            taken = advance_patterns(*arrays, events, times, taken, self._room)
            if taken:
                self._log_time = max(self._log_time, int(times[taken - 1]))
            return taken == len(times)

        return self._bursts(burst)

    def pass_time(self, until: int = FIRST_TICK, *, ends_ticks: bool = False) -> Iterator[range]:
        """As `feed`, with no events: end the open ticks if asked, and judge the deadlines before `until`."""
        until = max(FIRST_TICK + 1, min(until, LAST_TICK))  # timers that were hastened are always due
        return self._bursts(
            lambda: pass_time(self._wiring, self._patterns, self.state, self._waiting, ends_ticks, until, self._room)
        )

    def _bursts(self, burst: Callable[[], bool]) -> Iterator[range]:
        is_done = False
        while not is_done:
            first = int(self.state.counters["matches"][0])
            is_done = burst()
            if first < (made := int(self.state.counters["matches"][0])):
                yield range(first, made)
            if not is_done and is_full(self.state, self._waiting, self._room):
                self._collect()

    def hasten(self, since: int, until: int) -> None:
        """Make the next `pass_time` judge the deadlines before `until` of the steps from `since` on."""
        timers = self._timers
        chosen = (timers["due"] < until) & (self.state.matches["end_time"][timers["match"]] >= since)
        if chosen.any():
            timers["due"][chosen] = FIRST_TICK
            _sort(timers)

    def finish(self, last_time: int) -> None:
        """Count what the end of the log makes certain."""
        self.end_own_ticks(np.ones(len(self.groups), np.bool_))
        timers = self._timers
        timers["due"][self._lengths_of(timers) == LONGEST] = FIRST_TICK
        _sort(timers)
        for _ in self.pass_time(last_time + 1):
            pass

    def end_own_ticks(self, wanted: Flags) -> None:
        """Count what waits for the end of a tick in these groups; in all, if they share their time."""
        if not self._patterns.shares_time:
            cells = self.state.cells
            groups = cells["group"][(cells["key"] == self._patterns.open_tick) & (cells["previous"] != NONE)]
            self._hold_waiting(self._timers, groups[wanted[groups]])
        for _ in self.pass_time(ends_ticks=True):
            pass

    def _busy(self) -> Flags:
        busy = super()._busy()
        busy[self._open_groups] = busy[self.state.matches["group"][self._timers["match"]]] = True
        return busy

    def _expired(self) -> Flags:
        return (self.groups["last"] < self._log_time - self.lifetime) & ~self._busy()

    def _mark_waiting(self, cells: Records, idle: Flags, needed: Flags) -> None:
        timers, groups = self._timers, self._open_groups
        timers = timers[~idle[self.state.matches["group"][timers["match"]]]]
        is_clear = np.empty(len(timers), np.bool_)
        mark_waiting(self._patterns, self.state, cells, timers, is_clear, needed)
        self._hold_waiting(timers[is_clear], groups[~idle[groups]])

    def _move_waiting(self, places: Ints, numbers: Longs | None) -> None:
        self._timers["match"] = places[self._timers["match"]]
        if numbers is not None:
            self._open_groups[:] = numbers[self._open_groups]

    def _hold_waiting(self, timers: Records, groups: Ints) -> None:
        spare = 2 * self._room + len(self.state.matches)  # so that these seldom fill before the matches do
        held = Waiting(
            np.empty(len(timers) + spare, TIMER), np.empty(len(groups) + spare, np.int32), self._waiting.counts
        )
        held.timers[: len(timers)], held.open_groups[: len(groups)] = timers, groups
        held.counts["timers"], held.counts["closed"], held.counts["opened"] = len(timers), 0, len(groups)
        self._waiting = held
        _sort(self._timers)

    @property
    def table_types(self) -> dict[str, np.dtype]:
        return super().table_types | {"timers": TIMER, "open groups": _OPEN_GROUP}

    def snapshot(self) -> dict[str, Records]:
        tables = super().snapshot()
        groups = np.empty(len(self._open_groups), _OPEN_GROUP)
        groups["group"], groups["tick"] = self._open_groups, self._waiting.counts["tick"]
        return tables | {"timers": self._timers.copy(), "open groups": groups}

    def restore(self, arrays: dict[str, Records], group_names: Sequence[str], clock: Clock) -> None:
        super().restore(arrays, group_names, clock)
        self._hold_waiting(arrays["timers"], arrays["open groups"]["group"])
        self._waiting.counts["tick"] = arrays["open groups"]["tick"].max(initial=FIRST_TICK)


def _sort(timers: Records) -> None:
    timers[:] = timers[np.lexsort([timers["root"], timers["match"], timers["due"]])]
