"""The values of one column as exact times: whether they are dates or numbers, and how they are spelled."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.text import as_text
from epimine.reading.times import instants as flaw
from epimine.reading.times.advice import note_on_numbers
from epimine.reading.times.clock_changes import Passes, UnmarkedChange
from epimine.reading.times.dates import Dates
from epimine.reading.times.instants import ColumnError, Instants
from epimine.reading.times.layouts import USUAL_LAYOUTS, layout_of
from epimine.reading.times.numbers import marked_numbers, plain_numbers, spreadsheet_days
from epimine.reading.times.rivals import Rivals, UndecidedError
from epimine.reading.times.settled import DATE_ORDERS, DECIMAL_MARKS, Settled
from epimine.reading.times.years import Years
from epimine.reading.times.zones import Zone
from epimine.runtime.durations import SECONDS_PER_UNIT

_SAMPLE = 100
_FIRST_SECOND, _LAST_SECOND = -62_135_510_400, 253_402_214_399  # years 1 to 9999, in any zone


class TimeParser:
    """Reads the pieces of a column in turn. What one piece settles holds for those after it."""

    def __init__(self, options: ReadOptions, note: Callable[[str], None], settled: Settled) -> None:
        self._options, self._note = options, note
        self._excel = options.time_format == "excel"
        self._layouts = (layout_of(options.time_format),) if options.time_format and not self._excel else USUAL_LAYOUTS
        self.passes = Passes(settled.last_local_time, settled.second_pass, settled.met_repeated_hour)
        self.change = UnmarkedChange(settled.ends)
        self._zone = Zone(options.timezone, options.repeated_hour, self.passes)
        self._years = Years(settled.first_year or options.year, settled.days)
        self._orders = Rivals(DATE_ORDERS, settled.date_orders, options.date_order, "--date-order")
        self._marks = Rivals(DECIMAL_MARKS, settled.decimal_marks, options.decimal_mark, "--decimal-mark")
        self._zoned = settled.zoned
        self.shown_zone = self._zone.name or settled.shown_zone
        self.spelled = settled.spelled  # as dates, not as numbers; None until a value has shown it
        if options.time_format and options.time_unit:
            raise EpimineError("--time-format is for dates and --time-unit for numbers. Leave out either.")

    @property
    def dated(self) -> bool:
        return bool(self.spelled or self._options.time_unit)

    @property
    def settled(self) -> Settled:
        return Settled(
            spelled=self.spelled,
            zoned=self._zoned,
            shown_zone=self.shown_zone,
            date_orders=self._orders.left,
            decimal_marks=self._marks.left,
            first_year=self._years.first,
            days=self._years.days,
            last_local_time=self.passes.last,
            second_pass=self.passes.second,
            met_repeated_hour=self.passes.met,
            ends=self.change.ends,
        )

    def glance(self, values: pl.Series) -> None:
        """Learn whether the times are dates or numbers, from most of the first that are either."""
        if self.spelled is not None:
            return
        if self._options.time_format or (values.dtype.is_temporal() and values.dtype != pl.Time):
            self.spelled = True
        else:
            values = values.drop_nulls()
            self.spelled = self._are_spelled(values.head(_SAMPLE))
            if self.spelled is None:
                self.spelled = self._are_spelled(values)
        if self._options.time_unit and self.spelled:
            raise EpimineError("--time-unit is for times that are numbers, and these are dates. Leave it out.")
        if self._options.timezone and self.spelled is False and not self.dated:
            raise EpimineError(
                "--timezone is for dates, and the times are numbers. "
                "Add --time-unit, or --time-format excel for a spreadsheet's days, or leave it out."
            )

    def decides(self, values: pl.Series, comma_likely: bool) -> bool:
        """After an `UndecidedError`: whether these later values leave one reading."""
        with suppress(UndecidedError):
            if self.spelled:
                self._orders.settle(self._taken_apart(values).instants)
            else:
                self._numbers(values, comma_likely)
        return len((self._orders if self.spelled else self._marks).left) == 1

    def instants(self, values: pl.Series, comma_likely: bool = False, source: int = 0) -> Instants:
        self.glance(values)
        if self.spelled is None:
            return Instants.blank(len(values), flaw.UNREADABLE)
        years = copy(self._years)
        times = self._dates(values, source) if self.spelled else self._numbers(values, comma_likely)
        if self._options.resolution is not None:
            times.flaws[times.flaws == flaw.TOO_FINE] = 0
        if self.dated:
            times.flag((times.whole < _FIRST_SECOND) | (times.whole > _LAST_SECOND), flaw.OUT_OF_RANGE)
        if self.spelled:
            try:
                self._place_in_zone(times, source)
            except ColumnError:
                self._years = years  # the values before the odd one are read again
                raise
        return times

    def _are_spelled(self, values: pl.Series) -> bool | None:
        """Whether more of the values are dates than numbers; None if none is either."""
        texts = as_text(values).drop_nulls().str.strip_chars()
        flaws = self._taken_apart(texts).instants("dmy").flaws
        numbers = texts.str.contains(r"^[-+]?[0-9.,'’\s]*[0-9][.,]?(?:[eE][-+]?[0-9]+)?$")
        dates = int(
            np.count_nonzero((flaws != flaw.UNREADABLE) & ~texts.str.contains(r"^[0-9]+(?:\.[0-9]+)?$").to_numpy())
        )
        if dates or not (numbers.any() or values.dtype.is_numeric()):
            return bool(dates >= numbers.sum()) if dates else None
        if len(texts) and not self._options.time_unit:
            if not flaws.any() and texts.str.contains("^(?:19|20)").all():  # 20240331083000
                return True
            if hint := note_on_numbers(texts):
                self._note(hint)
        return False

    def _numbers(self, values: pl.Series, comma_likely: bool) -> Instants:
        if values.dtype.is_integer():
            times = Instants.counted(values.cast(pl.Int64, strict=False), 1)
        elif values.dtype.is_numeric():
            times = plain_numbers(as_text(values))
        else:
            times = self._written_numbers(as_text(values), comma_likely)
        times.divide(int(1 / SECONDS_PER_UNIT[self._options.time_unit or "s"]))
        return times

    def _written_numbers(self, texts: pl.Series, comma_likely: bool) -> Instants:
        times = plain_numbers(texts)
        if not (times.flaws == flaw.UNREADABLE).any():
            if not texts.str.contains(".", literal=True).any():
                return times
            if "point" in self._marks.left and (not comma_likely or len(self._marks.left) == 1):
                self._marks.left = ("point",)
                return times
        texts = texts.str.strip_chars()
        if not comma_likely and "point" in self._marks.left and not texts.str.contains(",").any():
            self._marks.left = ("point",) if texts.str.contains(".", literal=True).any() else self._marks.left
        return self._marks.settle(lambda mark: marked_numbers(texts, mark))

    def _taken_apart(self, values: pl.Series) -> Dates:
        return Dates(as_text(values), self._layouts, self._zone)

    def _dates(self, values: pl.Series, source: int) -> Instants:
        if values.dtype == pl.Date:
            values = values.cast(pl.Datetime("ms"))
        if isinstance(values.dtype, pl.Datetime | pl.Duration):
            times = Instants.counted(values.to_physical(), int(1 / SECONDS_PER_UNIT[values.dtype.time_unit]))
            if zone := getattr(values.dtype, "time_zone", None):
                times.zoned[:] = True
                self.shown_zone = self.shown_zone or zone
            return times
        if self._excel:
            days = plain_numbers(as_text(values).str.strip_chars().str.replace(",", ".", literal=True))
            spreadsheet_days(days)
            return days
        dates = self._taken_apart(values)
        times = self._orders.settle(dates.instants) if dates.depends_on_order else dates.instants("ymd")
        self._years.fill(times, source)
        return times

    def _place_in_zone(self, times: Instants, source: int) -> None:
        good = times.flaws == 0
        if self._zone.name is not None:
            self._zone.to_utc(times, source)
        elif good.any():
            if self._zoned is None:
                self._zoned = bool(times.zoned[np.argmax(good)])
                self.shown_zone = self.shown_zone or ("UTC" if self._zoned else None)
            if (odd := good & (times.zoned != self._zoned)).any():
                has = "no offset, though earlier times do" if self._zoned else "an offset, though earlier times do not"
                raise ColumnError(int(np.argmax(odd)), f"names {has}. Give --timezone for those without one.")
            if not self._zoned:
                local = times.whole if good.all() else times.whole[good]
                self.change.look(local, source, weekdays_known=self._years.first == self._options.year)
