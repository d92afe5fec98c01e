"""Exact times before a tick is chosen: a whole part and billionths."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.reading.text import shown

BILLION = 10**9
DAY = 86_400

# Why a value is no time. Zero means that it is one.
UNREADABLE, NO_SUCH_DATE, UNKNOWN_ZONE, TOO_FINE, SKIPPED_HOUR, REPEATED_HOUR, OUT_OF_RANGE = range(1, 8)
NO_YEAR, NO_LEAP_YEAR, BEFORE_START = range(8, 11)


class ColumnError(Exception):
    """The column as a whole cannot be read, as the value at `place` shows."""

    def __init__(self, place: int, cause: str) -> None:
        self.place, self.cause = place, cause
        self.values: pl.Series | None = None  # the column, if it is not that of the times

    def describe(self, values: pl.Series) -> str:
        return f"The time {shown((values if self.values is None else self.values)[self.place])} {self.cause}"


@dataclass
class Instants:
    """Times of `whole` + `nanos` / 10⁹: seconds since 1970 for dates. Where `flaws` is not zero they mean nothing."""

    whole: NDArray[np.int64]
    nanos: NDArray[np.int64]  # from 0 to 10⁹ - 1
    flaws: NDArray[np.int8]
    zoned: NDArray[np.bool_]  # which dates name their offset, and so are in UTC

    @classmethod
    def blank(cls, count: int, flaw: int = 0) -> "Instants":
        whole, nanos = np.zeros(count, np.int64), np.zeros(count, np.int64)
        return cls(whole, nanos, np.full(count, flaw, np.int8), np.zeros(count, bool))

    @classmethod
    def counted(cls, counts: pl.Series, per_whole: int) -> "Instants":
        """From Int64 counts of a whole's `per_whole` parts."""
        times = cls.blank(len(counts))
        times.whole = counts.fill_null(0).to_numpy(writable=True)
        if counts.has_nulls():
            times.flag(counts.is_null().to_numpy(), UNREADABLE)
        times.divide(per_whole)
        return times

    def flag(self, which: NDArray[np.bool_], flaw: int) -> None:
        """Give a flaw to those of `which` that have none yet."""
        if which.any():
            self.flaws[which & (self.flaws == 0)] = flaw

    def divide(self, divisor: int) -> None:
        """Divide by 1, 10³, 10⁶ or 10⁹, rounding down."""
        if divisor > 1:
            self.flag(self.nanos % divisor != 0, TOO_FINE)
            self.whole, parts = np.divmod(self.whole, divisor)
            self.nanos = parts * (BILLION // divisor) + self.nanos // divisor

    def same_as(self, other: "Instants") -> NDArray[np.bool_]:
        return (self.whole == other.whole) & (self.nanos == other.nanos)

    def before(self, other: "Instants") -> NDArray[np.bool_]:
        return (self.whole < other.whole) | ((self.whole == other.whole) & (self.nanos < other.nanos))

    def exact(self, place: int) -> Fraction:
        return int(self.whole[place]) + Fraction(int(self.nanos[place]), BILLION)

    def coarsest_step(self) -> int:
        """The longest of 10⁹, 10⁶, 10³ and 1 billionths that holds every time."""
        if not self.nanos.any():
            return BILLION
        nanos = self.nanos[self.flaws == 0].astype(np.uint32)
        return next(step for step in (BILLION, 10**6, 10**3, 1) if (nanos // step * step == nanos).all())

    def ticks(self, step: int) -> NDArray[np.int64]:
        """The times in ticks of `step` billionths, rounded down. Those that pass 64 bits get a flaw."""
        if step == BILLION:
            return self.whole
        if BILLION % step == 0:
            per_whole = BILLION // step
            limit = (2**63 - 1) // per_whole
            self.flag((self.whole >= limit) | (self.whole < -limit), OUT_OF_RANGE)
            return self.whole * per_whole + self.nanos // step
        billionths = pl.col("whole").cast(pl.Int128) * BILLION + pl.col("nanos")
        frame = pl.DataFrame({"whole": self.whole, "nanos": self.nanos})
        ticks = frame.select((billionths // pl.lit(step, pl.Int128)).cast(pl.Int64, strict=False)).to_series()
        self.flag(ticks.is_null().to_numpy(), OUT_OF_RANGE)
        return ticks.fill_null(0).to_numpy()


def runs_of(values: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of equal values starts, and its length. A log's rows of one day or hour form long runs."""
    starts = np.append(0, np.flatnonzero(values[1:] != values[:-1]) + 1)
    return starts, np.diff(starts, append=len(values))
