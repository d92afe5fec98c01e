"""One column of times, read piece by piece as the ticks of a clock."""

import re
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.events import UNENDED
from epimine.log.options import ReadOptions
from epimine.reading.text import as_text, shown
from epimine.reading.times.advice import why_no_time
from epimine.reading.times.clock_changes import as_date
from epimine.reading.times.instants import BEFORE_START, BILLION, ColumnError, Instants
from epimine.reading.times.moments import moment
from epimine.reading.times.parser import TimeParser
from epimine.reading.times.rivals import UndecidedError
from epimine.reading.times.settled import Settled
from epimine.runtime.durations import parse_duration

_SORTS_AS_TEXT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?Z?")


class Ticks(NamedTuple):
    """A flaw says why a value is no time, as `TimeReader.cause` explains. Zero means that it is one."""

    times: NDArray[np.int64]
    flaws: NDArray[np.int8]
    ends: NDArray[np.int64] | None = None
    end_flaws: NDArray[np.int8] | None = None


class TimeReader:
    """Turns the pieces of a column into ticks of a clock that gets finer when it must.

    With `settled`, it reads them as the reader that gave that record would have gone on to.
    """

    def __init__(self, options: ReadOptions, note: Callable[[str], None], settled: Settled | None = None) -> None:
        self._options, self._note = options, note
        self._parser = TimeParser(options, note, settled or Settled())
        self._before, self._first = self.settled, pl.Series(dtype=pl.String)  # of the rows that were last read
        self._undecided = pl.Series(dtype=pl.String)
        self._blank = True
        self._step = BILLION  # the tick, in billionths
        if options.resolution is not None:
            step = parse_duration(options.resolution, "--resolution")[0] * BILLION
            if step.denominator != 1 or not 0 < step < 10**27:
                raise EpimineError(
                    f"--resolution {options.resolution} must be a multiple of 1ns or 0.000000001, from that to 1e17."
                )
            self._step = int(step)

    @property
    def clock(self) -> Clock:
        if self._blank:
            return Clock(Fraction(1, BILLION), blank=True)
        dated = self._parser.dated
        return Clock(Fraction(self._step, BILLION), dated, self._parser.shown_zone if dated else None)

    @property
    def settled(self) -> Settled:
        return self._parser.settled

    def glance(self, values: pl.Series) -> None:
        """Learn whether the times are dates or numbers."""
        if not self._blank:
            return
        self._parser.glance(values)
        self._blank = self._parser.spelled is None
        if not self._blank and self._options.resolution is not None:
            self.clock.ticks(self._options.resolution, "--resolution")

    def decides(self, values: pl.Series, comma_likely: bool) -> bool:
        """After an `UndecidedError`: whether these later values leave one reading."""
        return self._parser.decides(values, comma_likely)

    def read(self, values: pl.Series, comma_likely: bool, source: int, until: pl.Series | None = None) -> Ticks:
        """The times and any ends, in ticks of `clock` as it is afterwards. `source` differs from one to the next."""
        self.glance(values)
        self._before, self._first = self.settled, values.drop_nulls().head(1)
        times = self._parser.instants(values, comma_likely, source)
        ends, is_unended = None, np.zeros(0, bool)
        if until is not None:
            ends, is_unended = self._ends(until, times, comma_likely), _are_empty(until)
        if self._options.resolution is None:
            self._step = min(self._step, times.coarsest_step(), ends.coarsest_step() if ends else BILLION)
        ticks = times.ticks(self._step)
        if ends is None:
            return Ticks(ticks, times.flaws)
        end_ticks = np.where(is_unended, UNENDED, ends.ticks(self._step))
        return Ticks(ticks, times.flaws, end_ticks, np.where(is_unended, np.int8(0), ends.flaws))

    def _ends(self, values: pl.Series, starts: Instants, comma_likely: bool) -> Instants:
        """The order of the rows says nothing of their ends: one in the repeated hour is the first that can be."""
        if self._options.repeated_hour != "row-order":
            ends = self._aside(values, comma_likely, self._options)
        else:
            ends = self._aside(values, comma_likely, replace(self._options, repeated_hour="first"))
            if (is_early := ends.before(starts) & (ends.flaws == 0)).any():
                second = self._aside(values, comma_likely, replace(self._options, repeated_hour="second"))
                ends.whole[is_early] = second.whole[is_early]
        ends.flag(ends.before(starts), BEFORE_START)
        return ends

    def _aside(self, values: pl.Series, comma_likely: bool, options: ReadOptions) -> Instants:
        """More values of the rows that were last read, spelled as their times are. They settle nothing."""
        now, before = self.settled, self._before
        passes = {"last_local_time": before.last_local_time, "second_pass": before.second_pass}
        parser = TimeParser(options, lambda _: None, replace(now, days=before.days, ends=(), **passes))  # type: ignore[arg-type]
        try:
            if now.days:  # times that have no year go on from the first of these rows
                parser.instants(self._first)
            return parser.instants(values, comma_likely)
        except ColumnError as error:
            error.values = values
            raise

    def span_of(self, values: pl.Series, comma_likely: bool) -> list[Fraction]:
        """The earliest and the latest time of rows beside those that were last read, and that are no events.

        Nothing is refused, and the tick stays as it is. Values that can be read in two ways are tried again next time.
        """
        values = values.drop_nulls()
        if len(self._undecided):
            values, self._undecided = pl.concat([self._undecided, as_text(values)]), self._undecided.clear()
        try:
            times = self._aside(_extremes(values), comma_likely, self._options)
            if times.flaws.any() and len(times.flaws) < len(values):
                times = self._aside(values, comma_likely, self._options)
        except UndecidedError:
            self._undecided = as_text(values).gather([0, -1])
            return []
        except (EpimineError, ColumnError):
            return []
        good = np.flatnonzero(times.flaws == 0)
        if not len(good):
            return []
        whole = times.whole[good]
        earliest, latest = good[whole == whole.min()], good[whole == whole.max()]
        return [
            times.exact(earliest[times.nanos[earliest].argmin()]),
            times.exact(latest[times.nanos[latest].argmax()]),
        ]

    def cause(self, value: pl.Series, code: int) -> str:
        """Why the one value of a series is no time, as sentences."""
        if code == BEFORE_START:
            return f"The event ends at {shown(value[0])}, before it starts."
        return why_no_time(value, code, self._options, self._parser.spelled)

    def finish(self, refuse: bool = True) -> None:
        """Refuse times that only the whole input shows to be ambiguous.

        Live input has been acted on by now, so without `refuse` the doubt is only mentioned.
        """
        if step := self._parser.change.step:
            before, after = map(as_date, step)
            doubt = (
                f"The times are in order but for a step back from {before} to {after}, as when the clocks go back. "
                "Give their zone, as in --timezone Europe/Paris --repeated-hour row-order, "
                "or --timezone UTC to take them as they stand."
            )
        elif time := self._parser.passes.misjudged:
            doubt = (
                f"The rows round {as_date(time)} seem to begin with the newest, and --repeated-hour row-order cannot "
                "tell which pass of that hour they are in. Sort them as they happened, oldest first."
            )
        else:
            return
        if refuse:
            raise EpimineError(doubt)
        self._note(doubt)

    def moment(self, value: object, option: str) -> Fraction:
        """A user's date or number, which may also be spelled as the column is."""
        settled = self.settled
        options = replace(self._options, year=settled.first_year, **settled.options)
        return moment(value, option, self.clock, options)


def _are_empty(values: pl.Series) -> NDArray[np.bool_]:
    if values.dtype.is_temporal() or values.dtype.is_integer():
        return values.is_null().to_numpy()
    return (as_text(values).str.strip_chars() == "").fill_null(True).to_numpy()


def _extremes(values: pl.Series) -> pl.Series:
    """The least and the greatest, if those are the earliest and the latest; or else all, which take longer to read."""
    is_text = values.dtype == pl.String
    if not len(values) or not (is_text or values.dtype.is_temporal() or values.dtype.is_numeric()):
        return values
    extremes = values.to_frame().select(pl.first().min().append(pl.first().max())).to_series()
    return values if is_text and not all(map(_SORTS_AS_TEXT.fullmatch, extremes)) else extremes
