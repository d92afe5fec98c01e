"""A piece of a log that is read as it arrives: from a pipe, a growing file or a file too large to load."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.events import IS_END, UNENDED, Column, Events
from epimine.log.options import Ties


@dataclass(frozen=True, eq=False, repr=False)
class EventBatch(Events):
    """Consecutive events in the order of their rows: filtered, but neither sorted nor merged."""

    times: Column[NDArray[np.int64] | None]  # ticks of `clock`; None when the caller asked for no times
    types: Column[pl.Series]  # String
    groups: Column[pl.Series | None]  # String
    rows: Column[NDArray[np.int64]]
    clock: Clock  # the coarsest that holds all times so far: from batch to batch it only gets finer
    columns: Column[pl.DataFrame | None] = None  # the text of more columns, where the caller asked for them
    ties: Ties = "unordered"  # the rule that the user gave, or else that of the input so far
    source: str = ""  # the name of the file or pipe that all these events come from

    def part(self, begin: int, end: int | None = None) -> "EventBatch":
        return self.take(slice(begin, end))

    def on_clock(self, finer: Clock) -> "EventBatch":
        """The same events in the ticks of a later batch."""
        times = None if self.times is None else refine(self.times, self.clock, finer)
        ends = None if self.ends is None else refine_ends(self.ends, self.clock, finer)
        return replace(self, times=times, ends=ends, clock=finer)


def joined(batches: Sequence[EventBatch | None]) -> EventBatch:
    """One batch of several that have the same clock and columns. All else is the last's, which must be given."""
    *earlier, last = batches
    assert last is not None
    parts = [batch.aligned_columns() for batch in (*earlier, last) if batch]
    if not any(earlier):
        return last
    columns: dict[str, Any] = {}
    for name, first in parts[0].items():
        pieces = [part[name] for part in parts]
        columns[name] = np.concatenate(pieces) if isinstance(first, np.ndarray) else pl.concat(pieces)
    return replace(last, **columns)


def refine(times: NDArray[np.int64], clock: Clock, finer: Clock) -> NDArray[np.int64]:
    """Ticks of one batch's clock as ticks of a later batch's."""
    factor = int(clock.tick / finer.tick)
    if factor == 1 or not len(times):
        return times
    if max(int(times.max()), -int(times.min())) * factor >= 2**63:
        raise EpimineError(
            f"Some times are too large for the tick of others, {finer.describe(1)}. Give a coarser --resolution."
        )
    return times * factor


def refine_ends(ends: NDArray[np.int64], clock: Clock, finer: Clock) -> NDArray[np.int64]:
    """As `refine`, for values that may be UNENDED or IS_END."""
    if clock.tick == finer.tick:
        return ends
    is_time = (ends != UNENDED) & (ends != IS_END)
    return np.where(is_time, refine(np.where(is_time, ends, 0), clock, finer), ends)
