"""Counting episodes in one pass over a log of any length."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.automata.layout import Records
from epimine.automata.patterns.running import PatternMachines
from epimine.automata.running import Machines, finest, ticks_of
from epimine.counting.measures import DISJOINT
from epimine.counting.scope import Scope
from epimine.episodes import Episode
from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock
from epimine.log.events import describe_log
from epimine.log.names import Names
from epimine.log.options import Ties
from epimine.runtime.messages import progress

Bounds = tuple[int | None, int | None]

_MEND = "A pipe is counted in one pass: sort its rows by time, or save them to a file and count that."


@dataclass(frozen=True)
class Counts:
    """The result of one pass, with a support and a number of disjoint occurrences for each episode."""

    supports: list[int]
    disjoint: list[int]
    divisor: int = 0
    events: int = 0  # after ties are merged
    description: str = "0 events of 0 types"  # as `EventLog.describe` words it
    clock: Clock | None = None  # it and `scope` are None if no event came to tell what a tick is
    scope: Scope | None = None
    offered: int = 0  # the events before ties were merged
    instants: int = 0


def count_batches(
    batches: Iterable[EventBatch],
    episodes: Sequence[Episode],
    scope_of: Callable[[Clock], Scope],
    *,
    bounds_of: Callable[[Clock], Bounds] = lambda clock: (None, None),
    span_of: Callable[[Clock], tuple[int, int] | None] = lambda clock: None,
) -> Counts:
    """The supports that `count` gives on the same events, which must be in time order within each group.

    `scope_of` and `bounds_of` give the user's options, and `--start` and `--end`, in ticks of a clock. `span_of`
    gives the log's first and last time so far, where the events do not tell them. Memory holds each group's last
    window and the names of the types. Groups that the log's time has left far behind are forgotten, except for a name
    and two times each where the divisor needs them.
    """

    def checked_scope(ties: Ties, clock: Clock) -> Scope:
        scope = scope_of(clock)
        for episode in episodes:
            scope.check(episode, ties)
        return scope

    counter = None
    with progress("Counting") as shown:
        for batch in batches:
            if len(batch.types):
                counter = counter or _Counter(episodes, partial(checked_scope, batch.ties), batch.clock, batch.ties)
                counter.take(batch, span_of(batch.clock))
                shown.advance(detail=f"row {batch.rows[-1]:,}")
    if counter is None:
        return Counts([0] * len(episodes), [0] * len(episodes))
    scope = replace(checked_scope(counter.ties, counter.clock), span=span_of(counter.clock))
    scope.warn_of_unmet_bounds(episodes, counter.ties)
    return counter.counts(scope, bounds_of(counter.clock))


class _Counter:
    def __init__(self, episodes: Sequence[Episode], scope_of: Callable[[Clock], Scope], clock: Clock, ties: Ties):
        self.clock, self.ties = clock, ties
        try:
            scope = scope_of(clock)
        except EpimineError as refusal:  # a window of 0.5 is fine if a later time has decimals
            clock = finest(clock)
            try:
                scope = scope_of(clock)
            except EpimineError:
                raise refusal from None
        self._patterns = PatternMachines(episodes, scope, ties) if any(each.is_pattern for each in episodes) else None
        self._machines = self._patterns or Machines(episodes, scope, ties)
        self._types = Names(self._machines.network.types)
        self._is_seen = np.zeros(len(self._types), bool)
        self._keeps_names = scope.measure.divisor_needs_groups
        self._span: list[int] = []  # the earliest and latest time
        self._offered = 0
        self._disorder = 0  # the furthest that a row has been behind the latest time
        self._forgotten: int | None = None  # no group whose state was dropped was seen after this

    def take(self, batch: EventBatch, span: tuple[int, int] | None = None) -> None:
        assert batch.times is not None
        machines, times = self._machines, batch.times
        self.clock = batch.clock
        self._offered += len(times)
        factor = machines.use_clock(batch.clock)
        self._span = [time * factor for time in self._span] or [int(times[0])] * 2
        self._disorder *= factor
        if self._forgotten is not None:
            self._forgotten *= factor
            self._refuse_forgotten(batch, times <= self._forgotten + machines.lifetime)

        latest = np.maximum(np.maximum.accumulate(times), self._span[1])
        if self._patterns and self._patterns.needs_time_order:
            self._refuse_disorder(batch, (latest - times).view(np.uint64))
            self._patterns.begin_at((span or self._span)[0])

        types = self._types.encode(batch.types)
        self._is_seen[types[types < len(self._is_seen)]] = True
        events = machines.events(times, types, batch.groups, batch.rows)
        for _ in machines.feed(events):
            pass
        self._refuse_backwards(batch, events.behind)

        self._disorder = max(self._disorder, int((latest - times).view(np.uint64).max()))
        self._span = [min(self._span[0], int(times.min())), int(latest[-1])]
        machines.forget(self._idle, keep_names=self._keeps_names)

    def _idle(self, groups: Records) -> NDArray[np.bool_]:
        """The groups that no row can reach, unless it is over twice as far out of order as any so far."""
        idle = groups["last"] < self._span[1] - self._machines.lifetime - 2 * self._disorder
        if idle.any():
            if self._patterns:
                self._patterns.end_own_ticks(idle)
            last = int(groups["last"][idle].max())
            self._forgotten = last if self._forgotten is None else max(last, self._forgotten)
        return idle

    def _refuse_backwards(self, batch: EventBatch, behind: NDArray[np.uint64]) -> None:
        if behind.any():
            i = int(np.flatnonzero(behind)[0])
            time = int(batch.times[i])  # type: ignore[index]
            where = "" if batch.groups is None else f" in the group {batch.groups[i]!r}"
            raise EpimineError(
                f"Row {batch.rows[i]}: time runs backwards{where}, "
                f"from {self._shown(time + int(behind[i]))} to {self._shown(time)}. {_MEND}"
            )

    def _refuse_disorder(self, batch: EventBatch, behind: NDArray[np.uint64]) -> None:
        if behind.any():
            i = int(np.flatnonzero(behind)[0])
            raise EpimineError(
                f"Row {batch.rows[i]} is {self.clock.describe(int(behind[i]))} behind an earlier row. An absence at "
                f"either end of a pattern needs the rows of all groups in time order. {_MEND}"
            )

    def _refuse_forgotten(self, batch: EventBatch, is_early: NDArray[np.bool_]) -> None:
        if is_early.any():
            i = int(is_early.argmax())
            raise EpimineError(
                f"Row {batch.rows[i]}: time runs backwards to {self._shown(int(batch.times[i]))}, "  # type: ignore[index]
                f"and the groups of that time have been forgotten. {_MEND}"
            )

    def _shown(self, time: int) -> str:
        return str(self.clock.times(pl.Series([time]))[0])

    def counts(self, scope: Scope, bounds: Bounds) -> Counts:
        machines = self._machines
        if self._patterns:
            self._patterns.finish((scope.span or self._span)[1])
        tallies, groups = machines.state.tallies[machines.network.roots], machines.groups
        if scope.measure.counts_windows:
            supports = [int(tally["whole_windows"]) * (scope.window or 0) + ticks_of(tally) for tally in tallies]
        else:
            supports = tallies[scope.measure.name].tolist()
        events = int(machines.state.counters["events"][0])
        types = len(self._types) - int(np.count_nonzero(~self._is_seen))
        known_groups = len(groups) if self._keeps_names or self._forgotten is None else 1
        description = describe_log(events, types, known_groups, self.clock, (self._span[0], self._span[1]))
        firsts, lasts = sum(groups["first"].tolist()), sum(groups["last"].tolist())
        divisor = scope.divisor(bounds, events, len(groups), firsts, lasts)
        disjoint, instants = tallies[DISJOINT.name].tolist(), int(machines.state.counters["instants"][0])
        return Counts(supports, disjoint, divisor, events, description, self.clock, scope, self._offered, instants)
