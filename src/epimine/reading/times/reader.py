"""One column of times, read piece by piece as the ticks of a clock."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.clock import Clock, parse_duration
from epimine.log.options import ReadOptions
from epimine.reading.times.advice import why_no_time
from epimine.reading.times.clock_changes import as_date
from epimine.reading.times.instants import BILLION
from epimine.reading.times.moments import moment
from epimine.reading.times.parser import TimeParser
from epimine.reading.times.settled import Settled


class TimeReader:
    """Turns the pieces of a column into ticks of a clock that gets finer when it must.

    With `settled`, it reads them as the reader that gave that record would have gone on to.
    """

    def __init__(self, options: ReadOptions, note: Callable[[str], None], settled: Settled | None = None) -> None:
        self._options, self._note = options, note
        self._parser = TimeParser(options, note, settled or Settled())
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

    def read(self, values: pl.Series, comma_likely: bool, source: int) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
        """The ticks of `clock` as it is afterwards, and each value's flaw, which `cause` explains.

        `source` differs from one source to the next.
        """
        self.glance(values)
        times = self._parser.instants(values, comma_likely, source)
        if self._options.resolution is None:
            self._step = min(self._step, times.coarsest_step())
        return times.ticks(self._step), times.flaws

    def cause(self, value: pl.Series, code: int) -> str:
        """Why the one value of a series is no time, as sentences."""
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
            if refuse:
                raise EpimineError(doubt)
            self._note(doubt)

    def moment(self, value: object, option: str) -> Fraction:
        """A user's date or number, which may also be spelled as the column is."""
        settled = self.settled
        options = replace(self._options, year=settled.first_year, **settled.options)
        return moment(value, option, self.clock, options)
