"""A log's events as a table, and the table of its types with which a review of alarms begins."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.keywords import flag_of
from epimine.log.clock import Clock, Duration
from epimine.log.debounce import chatter
from epimine.log.eventlog import EventLog
from epimine.log.events import IS_END, UNENDED

_LIMITS_FOR_DATES = {"repeat_within": "1m", "fleeting": "5s", "standing": "24h"}


def event_table(log: EventLog) -> pl.DataFrame:
    table = log.to_frame().select("group", "time", "type", "row").hstack(log.places())
    return table if log.ends is None else table.with_columns(log.durations())


@dataclass(frozen=True)
class TypeLimits:
    """As the user gave them. Dates have a default for each."""

    repeat_within: Duration | None = None
    fleeting: Duration | None = None
    standing: Duration | None = None

    @property
    def given(self) -> dict[str, Duration]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def in_ticks(self, clock: Clock, names: list[str]) -> list[int]:
        """For each name, the fewest ticks that are not less than its limit."""
        limits = {**_LIMITS_FOR_DATES, **self.given}
        if not clock.dated and not clock.blank and (missing := [name for name in names if name not in self.given]):
            flags = " and ".join(map(flag_of, missing))
            raise EpimineError(f"The times are plain numbers, so the table of types needs {flags} in their unit.")
        return [min(math.ceil(clock.length(limits[name], flag_of(name)) / clock.tick), 2**64 - 1) for name in names]


def type_table(log: EventLog, limits: TypeLimits = TypeLimits()) -> pl.DataFrame:
    """A row for each type, commonest first."""
    names = ["repeat_within"] if log.ends is None else list(_LIMITS_FOR_DATES)
    repeat_within, *of_durations = limits.in_ticks(log.clock, names)
    columns = {
        "code": pl.Series(log.types),
        "group": pl.Series(log.group_numbers()),
        "repeats": pl.Series(chatter(log.times, log.types, log.group_starts, repeat_within)),
    }
    figures = {
        "events": pl.len(),
        "groups": pl.col("group").n_unique(),
        "days": pl.lit(None),
        "repeats": pl.sum("repeats"),
    }
    if log.clock.dated:
        columns["day"], figures["days"] = log.clock.times(pl.Series(log.times)).dt.date(), pl.col("day").n_unique()
    if log.ends is not None:
        columns |= _duration_columns(log, *of_durations)
        figures |= {
            "duration": pl.median("duration"),
            **{name: pl.sum(name) for name in ("fleeting", "standing", "unended")},
        }
    table = pl.DataFrame(columns).group_by("code").agg(**figures).sort(["events", "code"], descending=[True, False])
    table = table.with_columns(pl.exclude("code", "duration").cast(pl.Int64))
    if log.ends is not None:
        table = table.with_columns(log.clock.durations(table["duration"]))
    types = pl.Series("type", log.type_names, pl.String).gather(table["code"])
    return table.select(
        types, "events", pl.Series("share", table["events"].to_numpy() / max(len(log), 1)), pl.exclude("code", "events")
    )


def _duration_columns(log: EventLog, fleeting: int, standing: int) -> dict[str, pl.Series]:
    """An event that has not ended is not fleeting, and has stood until the log's last time."""
    assert log.ends is not None
    _, last_time = log.span or log.event_span() or (0, 0)
    is_unended, lasts = log.ends == UNENDED, log.ends != IS_END
    ticks = (np.where(is_unended, last_time, log.ends) - log.times).view(np.uint64)
    has_ended = lasts & ~is_unended
    return {
        "duration": pl.Series(ticks).scatter(np.flatnonzero(~has_ended), None),
        "fleeting": pl.Series(has_ended & (ticks < fleeting)),
        "standing": pl.Series(lasts & (ticks >= standing)),
        "unended": pl.Series(is_unended),
    }
