"""A piece of a log that is read as it arrives: from a pipe, a growing file or a file too large to load."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.options import Ties


@dataclass(frozen=True)
class EventBatch:
    """Consecutive events in the order of their rows: filtered, but neither sorted nor merged."""

    times: NDArray[np.int64] | None  # ticks of `clock`; None when the caller asked for no times
    types: pl.Series  # String
    groups: pl.Series | None  # String
    rows: NDArray[np.int64]
    clock: Clock  # the coarsest that holds all times so far: from batch to batch it only gets finer
    columns: pl.DataFrame | None = None  # the text of more columns, where the caller asked for them
    ties: Ties = "unordered"  # the rule that the user gave, or else that of the input so far
    source: str = ""  # the name of the file or pipe that all these events come from

    def filter(self, keep: NDArray[np.bool_]) -> "EventBatch":
        return replace(
            self,
            times=None if self.times is None else self.times[keep],
            types=self.types.filter(keep),
            groups=None if self.groups is None else self.groups.filter(keep),
            rows=self.rows[keep],
            columns=None if self.columns is None else self.columns.filter(keep),
        )

    def part(self, begin: int, end: int | None = None) -> "EventBatch":
        return replace(
            self,
            times=None if self.times is None else self.times[begin:end],
            types=self.types[begin:end],
            groups=None if self.groups is None else self.groups[begin:end],
            rows=self.rows[begin:end],
            columns=None if self.columns is None else self.columns[begin:end],
        )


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
