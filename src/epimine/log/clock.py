"""Ticks: what one step of a log's integer time means, and durations counted in it."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

import polars as pl

from epimine.errors import EpimineError
from epimine.runtime.durations import SECONDS_PER_UNIT, describe_duration, parse_duration
from epimine.runtime.durations import Duration as Duration

_MOST_SECONDS_IN_NANOSECONDS = 9e9
# Polars takes only whole hours as fixed offsets. These zones have the others, and keep them all year.
_ZONES_WITH_OFFSET = {
    "+03:30": "Asia/Tehran",
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+08:45": "Australia/Eucla",
    "+09:30": "Australia/Darwin",
    "-09:30": "Pacific/Marquesas",
}


def as_typed(value: object) -> str:
    """An option's value from Python as it would be typed on the command line."""
    if isinstance(value, timedelta):
        return Clock(SECONDS_PER_UNIT["ns"], dated=True).describe(int(parse_duration(value, "")[0] * 10**9))
    return str(value)


def zone_to_show(name: str) -> str:
    """The zone of Polars in which to show the dates of a zone or of an offset such as +05:30."""
    if name[0] not in "+-" or (name.endswith(":00") and -12 <= int(name[:3]) <= 14):
        return name
    return _ZONES_WITH_OFFSET.get(name, "UTC")


@dataclass(frozen=True)
class Clock:
    """Tick number t is the time t * tick: in seconds since 1970 if `dated`, else a plain number."""

    tick: Fraction = Fraction(1)
    dated: bool = False
    timezone: str | None = None  # in which dates are shown; None for dates that name no zone
    blank: bool = False  # no time has been read, so durations of either kind will do

    def length(self, duration: Duration, option: str) -> Fraction:
        """A user's duration, exactly. It must have a unit if the times are dates, and none otherwise."""
        length, has_unit = parse_duration(duration, option)
        if has_unit and not self.dated and not self.blank:
            raise EpimineError(
                f"{option} {duration} has a unit, but the times are plain numbers. "
                "Leave the unit out, or say what the numbers count with --time-unit s, ms, us or ns, "
                "or with --time-format excel if they are a spreadsheet's days."
            )
        if self.dated and not has_unit and length:
            raise EpimineError(f"{option} {duration} needs a unit, because the times are dates: 30s, 5m, 2h or 1d.")
        return length

    def ticks(self, duration: Duration, option: str) -> int:
        """A user's duration as a whole number of ticks."""
        ticks = self.length(duration, option) / self.tick
        if ticks.denominator != 1:
            raise EpimineError(
                f"{option} {duration} is not a whole number of ticks, which are {self.describe(1)} long here. "
                "Round it, or set a finer tick with --resolution."
            )
        return int(ticks)

    def describe(self, ticks: int) -> str:
        """A duration as a user would type it; `ticks` reads it back."""
        return describe_duration(ticks * self.tick, self.dated)

    def times(self, ticks: pl.Series) -> pl.Series:
        """Tick numbers as the dates or exact numbers that they stand for."""
        if not self.dated:
            return self._numbers(ticks)
        counts, unit = self._in_polars_unit(ticks)
        dates = counts.cast(pl.Datetime(unit))  # type: ignore[arg-type]
        if self.timezone is None:
            return dates
        return dates.dt.replace_time_zone("UTC").dt.convert_time_zone(zone_to_show(self.timezone))

    def durations(self, ticks: pl.Series) -> pl.Series:
        """Tick counts as durations or plain numbers. Counts may be fractional, as a median is."""
        if not self.dated:
            return ticks * float(self.tick) if ticks.dtype.is_float() else self._numbers(ticks)
        longest = (ticks.cast(pl.Float64).abs() * float(self.tick)).max() or 0
        if longest >= _MOST_SECONDS_IN_NANOSECONDS:  # type: ignore[operator]
            return (ticks.cast(pl.Float64) * float(self.tick * 10**6)).cast(pl.Int64).cast(pl.Duration("us"))
        counts, unit = self._in_polars_unit(ticks)
        return counts.cast(pl.Duration(unit))  # type: ignore[arg-type]

    def _in_polars_unit(self, ticks: pl.Series) -> tuple[pl.Series, str]:
        unit = "us" if self.tick % SECONDS_PER_UNIT["us"] == 0 else "ns"
        return (ticks * int(self.tick / SECONDS_PER_UNIT[unit])).cast(pl.Int64), unit

    def _numbers(self, ticks: pl.Series) -> pl.Series:
        if self.tick.denominator == 1:
            return ticks.cast(pl.Int64) * int(self.tick)
        return ticks.cast(pl.Decimal(38, 0)) * Decimal(self.describe(1))
