"""Batches of events joined into the columns that `build_log` takes."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.log.batch import EventBatch, refine
from epimine.log.build import compact
from epimine.log.clock import Clock


class Gathering:
    """Holds names at four bytes each, so that memory does not depend on their length."""

    def __init__(self, keep_columns: Sequence[str] = ()) -> None:
        self.types, self.groups = compact(pl.Series(dtype=pl.String)), compact(pl.Series(dtype=pl.String))
        self.kept = pl.DataFrame({name: compact(pl.Series(dtype=pl.String)) for name in keep_columns})
        self._times: list[tuple[NDArray[np.int64], Clock]] = []
        self._rows: list[NDArray[np.int64]] = []

    def __len__(self) -> int:
        return len(self.types)

    def add(self, batch: EventBatch) -> None:
        assert batch.times is not None
        self._times.append((batch.times, batch.clock))
        self._rows.append(batch.rows)
        self.types.append(compact(batch.types, self.types.dtype))
        if batch.groups is not None:
            self.groups.append(compact(batch.groups, self.groups.dtype))
        if batch.columns is not None:
            self.kept.vstack(batch.columns.cast(self.kept.schema), in_place=True)

    def columns(self, clock: Clock) -> tuple[NDArray[np.int64], pl.Series, pl.Series | None, NDArray[np.int64]]:
        """The times in ticks of `clock`, types, groups and rows. Call it once: it lets the pieces go."""
        times = np.concatenate([np.empty(0, np.int64), *(refine(*piece, clock) for piece in self._times)])
        self._times.clear()
        rows = np.concatenate([np.empty(0, np.int64), *self._rows])
        self._rows.clear()
        return times, self.types, self.groups if len(self.groups) else None, rows
