"""A piece of a log that is read as it arrives: from a pipe, a growing file or a file too large to load."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.log.clock import Clock


@dataclass(frozen=True)
class EventBatch:
    """Consecutive events in the order of their rows: filtered, but neither sorted nor merged."""

    times: NDArray[np.int64] | None  # ticks of `clock`; None when the caller asked for no times
    types: pl.Series  # String
    groups: pl.Series | None  # String
    rows: NDArray[np.int64]
    clock: Clock  # the coarsest that holds all times so far: from batch to batch it only gets finer
