"""Batches of events joined into the columns that `build_log` takes."""

from array import array
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.log.batch import EventBatch, refine
from epimine.log.build import compact, stable_order
from epimine.log.clock import Clock


class LogBuilder:
    """Holds names at four bytes each, so that memory does not depend on their length."""

    def __init__(self, keep_columns: Sequence[str] = ()) -> None:
        self.types, self.groups = compact(pl.Series(dtype=pl.String)), compact(pl.Series(dtype=pl.String))
        self.kept = pl.DataFrame({name: compact(pl.Series(dtype=pl.String)) for name in keep_columns})
        # Arrays that grow in place: a list of pieces, once freed, would stay with the process as holes in its heap.
        self._times, self._rows = array("q"), array("q")
        self._clock: Clock | None = None

    def __len__(self) -> int:
        return len(self.types)

    def add(self, batch: EventBatch) -> None:
        assert batch.times is not None
        if self._clock is None or batch.clock.tick < self._clock.tick:
            self._use(batch.clock)
        assert self._clock is not None
        self._times.frombytes(_bytes_of(refine(batch.times, batch.clock, self._clock)))
        self._rows.frombytes(_bytes_of(batch.rows))
        self.types.append(compact(batch.types, self.types.dtype))
        if batch.groups is not None:
            self.groups.append(compact(batch.groups, self.groups.dtype))
        if batch.columns is not None:
            self.kept.vstack(batch.columns.cast(self.kept.schema), in_place=True)

    def arrange(self, ranks_of: Callable[[NDArray[np.int64]], NDArray[np.int64]]) -> None:
        """Put the events in the order of their rows' ranks."""
        times, rows = np.frombuffer(self._times, np.int64), np.frombuffer(self._rows, np.int64)
        order = stable_order(ranks_of(rows))
        times[:], rows[:] = times.take(order), rows.take(order)
        self.types = self.types.gather(order)
        if len(self.groups):
            self.groups = self.groups.gather(order)
        if self.kept.width:
            self.kept = self.kept[order]

    def columns(self, clock: Clock) -> tuple[NDArray[np.int64], pl.Series, pl.Series | None, NDArray[np.int64]]:
        """The times in ticks of `clock`, types, groups and rows. Call it once: it lets go of the times and rows."""
        self._use(clock)
        times, rows = np.frombuffer(self._times, np.int64), np.frombuffer(self._rows, np.int64)
        self._times, self._rows = array("q"), array("q")
        return times, self.types, self.groups if len(self.groups) else None, rows

    def _use(self, clock: Clock) -> None:
        if self._clock is not None and clock.tick != self._clock.tick:
            times = np.frombuffer(self._times, np.int64)
            times[:] = refine(times, self._clock, clock)
        self._clock = clock


def _bytes_of(column: NDArray[np.int64]) -> memoryview:
    return np.ascontiguousarray(column).view(np.uint8).data
