"""A piece of a log that is read as it arrives: from a pipe, a growing file or a file too large to load."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.events import Column, Events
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
        return replace(self, times=None if self.times is None else refine(self.times, self.clock, finer), clock=finer)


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
