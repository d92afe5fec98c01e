"""Batches of events joined into one, from which `log.build` makes a log."""

from array import array
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from epimine.log.batch import EventBatch
from epimine.log.build import compact, sort_events, stable_order
from epimine.log.clock import Clock
from epimine.log.eventlog import EventLog
from epimine.reading.order import RowOrder


class LogBuilder:
    """Holds names at four bytes each, so that memory does not depend on their length."""

    def __init__(self, keep_columns: Sequence[str] = ()) -> None:
        self.types, self.groups = compact(pl.Series(dtype=pl.String)), compact(pl.Series(dtype=pl.String))
        self._kept = pl.DataFrame({name: compact(pl.Series(dtype=pl.String)) for name in keep_columns})
        # Arrays that grow in place: a list of pieces, once freed, would stay with the process as holes in its heap.
        self._numbers: dict[str, array[int]] = defaultdict(lambda: array("q"), times=array("q"), rows=array("q"))
        self._clock: Clock | None = None

    def __len__(self) -> int:
        return len(self.types)

    def add(self, batch: EventBatch) -> None:
        if self._clock is None or batch.clock.tick < self._clock.tick:
            self._use(batch.clock)
        assert self._clock is not None
        batch = batch.on_clock(self._clock)
        for name, column in {"times": batch.times, **batch.further_columns()}.items():
            self._numbers[name].frombytes(np.ascontiguousarray(column).view(np.uint8).data)
        self.types.append(compact(batch.types, self.types.dtype))
        if batch.groups is not None:
            self.groups.append(compact(batch.groups, self.groups.dtype))
        if batch.columns is not None:
            self._kept.vstack(batch.columns.cast(self._kept.schema), in_place=True)

    def build(self, clock: Clock, row_order: RowOrder | None = None) -> EventLog:
        """The sorted log, with its ties as their rows came, or in `row_order`. The builder is used up."""
        self._use(clock)
        batch = self._joined(clock)
        self._numbers.clear()
        if row_order:
            batch = batch.take(stable_order(row_order.ranks(batch.rows)))
        return sort_events(batch)

    def _joined(self, clock: Clock) -> EventBatch:
        """Its numbers share the builder's memory."""
        return EventBatch(
            types=self.types,
            groups=self.groups if len(self.groups) else None,
            columns=self._kept if self._kept.width else None,
            clock=clock,
            **{name: np.frombuffer(numbers, np.int64) for name, numbers in self._numbers.items()},  # type: ignore[arg-type]
        )

    def _use(self, clock: Clock) -> None:
        if self._clock is not None and clock.tick != self._clock.tick:
            for name, column in self._joined(self._clock).on_clock(clock).aligned_columns().items():
                if name in self._numbers:
                    np.frombuffer(self._numbers[name], np.int64)[:] = column
        self._clock = clock
