"""`--period`: the period that each time lies in, and its name."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.log.clock import Clock
from epimine.reading.text import without_trailing_zeros
from epimine.runtime.durations import SECONDS_PER_UNIT


def periods_of(times: NDArray[np.int64], clock: Clock, period: int) -> tuple[NDArray[np.int64], pl.Series]:
    """Where each run of times in one period begins, and the start of each run's period as text."""
    if not clock.dated:
        firsts, keys = _runs(times // period)
        return firsts, without_trailing_zeros(clock.times(pl.Series(keys * period)).cast(pl.String))
    dates, seconds = clock.times(pl.Series(times)), period * clock.tick
    local = dates.dt.replace_time_zone(None)
    past_start = local.to_physical().to_numpy() % int(seconds / SECONDS_PER_UNIT[dates.dtype.time_unit])  # type: ignore[attr-defined]
    form = "%Y-%m-%d %H:%M:%S%.f" if seconds % 60 else "%Y-%m-%d %H:%M" if seconds % 86_400 else "%Y-%m-%d"
    # When the clocks go back, an hour comes twice. Only a period of several whole hours is sure to hold both passes.
    if clock.timezone not in (None, "UTC") and (seconds % 3600 or seconds == 3600):
        form += "%:z"
    else:
        dates = local
    firsts, keys = _runs(dates.to_physical().to_numpy() - past_start)
    distinct, places = np.unique(keys, return_inverse=True)
    return firsts, pl.Series(distinct).cast(dates.dtype).dt.to_string(form).gather(places)


def _runs(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    firsts = np.append(0, np.flatnonzero(keys[1:] != keys[:-1]) + 1)
    return firsts, keys[firsts]


def part_names(groups: pl.Series | None, parts: pl.Series) -> pl.Series:
    """The name of a part of a group: `north #2`, or `#2` where the group has no name."""
    if groups is None:
        return parts
    named = pl.concat_str([pl.lit(groups).replace("", None), pl.lit(parts)], separator=" ", ignore_nulls=True)
    return pl.select(named).to_series()


def session_names(groups: pl.Series | None, numbers: NDArray[np.int64]) -> pl.Series:
    return part_names(groups, "#" + pl.Series(numbers).cast(pl.String))
