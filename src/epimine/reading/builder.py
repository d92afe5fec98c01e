"""Batches of events joined into one, from which `log.build` makes a log."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from epimine.log.batch import EventBatch
from epimine.log.build import compact, sort_events, stable_order
from epimine.log.clock import Clock
from epimine.log.eventlog import EventLog
from epimine.reading.order import RowOrder
from epimine.runtime.arrays import Longs, grown


class LogBuilder:
    """Holds names at four bytes each, so that memory does not depend on their length.

    `room` is the number of events that it expects at most. Room that stays unused takes no memory.
    """

    def __init__(self, keep_columns: Sequence[str] = (), room: int = 0) -> None:
        self.types, self.groups = compact(pl.Series(dtype=pl.String)), compact(pl.Series(dtype=pl.String))
        self._kept = pl.DataFrame({name: compact(pl.Series(dtype=pl.String)) for name in keep_columns})
        # Arrays that grow: a list of pieces, once freed, would stay with the process as holes in its heap.
        self._numbers: dict[str, Longs] = {"times": np.empty(0, np.int64), "rows": np.empty(0, np.int64)}
        self._room = room
        self._clock: Clock | None = None

    def __len__(self) -> int:
        return len(self.types)

    def add(self, batch: EventBatch) -> None:
        if self._clock is None or batch.clock.tick < self._clock.tick:
            self._use(batch.clock)
        assert self._clock is not None
        batch = batch.on_clock(self._clock)
        assert batch.times is not None
        first, stop = len(self), len(self) + len(batch)
        for name, column in {"times": batch.times, **batch.further_columns()}.items():
            numbers = self._numbers.get(name, np.empty(0, np.int64))
            if stop > len(numbers):
                numbers = self._numbers[name] = grown(numbers, max(stop, 2 * len(numbers), self._room), first)
            numbers[first:stop] = column
        self.types.append(compact(batch.types, self.types.dtype))
        if batch.groups is not None:
            self.groups.append(compact(batch.groups, self.groups.dtype))
        if batch.columns is not None:
            self._kept.vstack(batch.columns.cast(self._kept.schema), in_place=True)

    def build(self, clock: Clock, row_order: RowOrder | None = None) -> EventLog:
        """The sorted log, with its ties as their rows came, or in `row_order`. The builder is used up."""
        return sort_events(self._give_up(clock, row_order))

    def _give_up(self, clock: Clock, row_order: RowOrder | None) -> EventBatch:
        """All events, to which no reference stays here, so that sorting can free each column in turn."""
        self._use(clock)
        batch = self._joined(clock)
        del self.types, self.groups, self._numbers
        return batch.take(stable_order(row_order.ranks(batch.rows))) if row_order else batch

    def _joined(self, clock: Clock) -> EventBatch:
        """Its numbers share the builder's memory."""
        return EventBatch(
            types=self.types,
            groups=self.groups if len(self.groups) else None,
            columns=self._kept if self._kept.width else None,
            clock=clock,
            **{name: numbers[: len(self)] for name, numbers in self._numbers.items()},  # type: ignore[arg-type]
        )

    def _use(self, clock: Clock) -> None:
        if self._clock is not None and clock.tick != self._clock.tick:
            for name, column in self._joined(self._clock).on_clock(clock).aligned_columns().items():
                if name in self._numbers:
                    self._numbers[name][: len(self)] = column
        self._clock = clock
