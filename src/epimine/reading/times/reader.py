"""One column of times, read piece by piece: what kind they are, how they are spelled, and their tick."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from numbers import Real

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.clock import SECONDS_PER_UNIT, Clock, parse_duration
from epimine.log.options import ReadOptions
from epimine.reading.text import ENCODING_MEND, UNDECODED, as_text, shown
from epimine.reading.times import instants as flaw
from epimine.reading.times.dates import Dates, Years
from epimine.reading.times.instants import BILLION, Instants
from epimine.reading.times.layouts import USUAL_LAYOUTS, layout_of
from epimine.reading.times.numbers import marked_numbers, plain_numbers, spreadsheet_days
from epimine.reading.times.zones import Zone

_SAMPLE = 100
_FIRST_SECOND, _LAST_SECOND = -62_135_510_400, 253_402_214_399  # years 1 to 9999, in any zone
_DATES_AS_NUMBERS = {
    r"^(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])$": "%Y%m%d",
    r"^(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01])[0-2][0-9][0-5][0-9]$": "%Y%m%d%H%M",
    r"^4[0-9]{4}(?:[.,][0-9]+)?$": "excel",
}
_READINGS = {
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
    "point": "with a decimal point",
    "comma": "with a decimal comma",
}
_CAUSES = {
    flaw.NO_SUCH_DATE: "does not exist in the calendar or on the clock.",
    flaw.UNKNOWN_ZONE: "names a zone that is unknown or has several meanings. Give --timezone, such as Asia/Kolkata.",
    flaw.TOO_FINE: "has more than nine decimals. Give --resolution, such as 0.001 or 1ms, to round times down.",
    flaw.SKIPPED_HOUR: "does not exist in --timezone, where the clocks skip that hour.",
    flaw.REPEATED_HOUR: "comes twice as the clocks go back. Give --repeated-hour first, second or row-order.",
    flaw.OUT_OF_RANGE: "is out of range. Check --time-unit, or give a coarser --resolution.",
    flaw.NO_YEAR: "has no year, and is out of order or is 29 February. Sort the rows, or give --year.",
}


class ColumnError(Exception):
    """The column as a whole cannot be read, as the value at `place` shows."""

    def __init__(self, place: int, cause: str) -> None:
        self.place, self.cause = place, cause

    def describe(self, values: pl.Series) -> str:
        return f"The time {shown(values[self.place])} {self.cause}"


class UndecidedError(ColumnError):
    """Values have several readings, between which later rows may decide."""


class _Rivals:
    """The readings of a column, such as day first and month first, that its values have not yet ruled out."""

    def __init__(self, names: tuple[str, ...], given: str | None, option: str) -> None:
        self._all = [given] if given else list(names)
        self.left, self._option = self._all, option

    def settle(self, reading: Callable[[str], Instants]) -> Instants:
        """The times under the only reading that fits every value so far, or under several that agree."""
        results = {name: reading(name) for name in self._all}
        fits = {name: (times.flaws == 0) | (times.flaws >= flaw.UNKNOWN_ZONE) for name, times in results.items()}
        readable = np.logical_or.reduce(list(fits.values()))
        left = [name for name in self.left if (fits[name] == readable).all()]
        if not left:
            name = max(self.left, key=lambda name: np.argmax(fits[name] != readable))
            raise ColumnError(
                int(np.argmax(fits[name] != readable)),
                f"cannot be read {_READINGS[name]}, as earlier times must be. Mend it, or give {self._option}.",
            )
        self.left = left
        for rival in left[1:]:
            if (differ := readable & ~results[left[0]].same_as(results[rival])).any():
                raise UndecidedError(
                    int(np.argmax(differ)),
                    f"can be read {' or '.join(_READINGS[name] for name in left)}, and no other time tells which. "
                    f"Give {self._option} {' or '.join(left)}.",
                )
        return results[left[0]]


class TimeReader:
    """Turns the pieces of a column into ticks of a clock that gets finer when it must."""

    def __init__(self, options: ReadOptions, note: Callable[[str], None]) -> None:
        self._options, self._note = options, note
        self._excel = options.time_format == "excel"
        self._layouts = (layout_of(options.time_format),) if options.time_format and not self._excel else USUAL_LAYOUTS
        self._zone = Zone(options.timezone, options.repeated_hour)
        self._years = Years(options.year)
        self._orders = _Rivals(("dmy", "mdy", "ymd"), options.date_order, "--date-order")
        self._marks = _Rivals(("point", "comma"), options.decimal_mark, "--decimal-mark")
        self._comma_likely = False
        self._spelled: bool | None = True if options.time_format else None  # as dates, not as numbers
        self._zoned: bool | None = None
        self._shown_zone = self._zone.name
        self._step = BILLION  # the tick, in billionths
        self._dated: bool | None = None
        if options.time_format and options.time_unit:
            raise EpimineError("--time-format is for dates and --time-unit for numbers. Leave out either.")
        if options.resolution is not None:
            step = parse_duration(options.resolution, "--resolution")[0] * BILLION
            if step.denominator != 1 or not 0 < step < 10**27:
                raise EpimineError(
                    f"--resolution {options.resolution} must be a multiple of 1ns or 0.000000001, from that to 1e17."
                )
            self._step = int(step)

    @property
    def clock(self) -> Clock:
        if self._dated is None:
            return Clock(Fraction(1, BILLION), blank=True)
        return Clock(Fraction(self._step, BILLION), self._dated, self._shown_zone if self._dated else None)

    def glance(self, values: pl.Series) -> None:
        """Learn whether the times are dates or numbers, from most of the first that are either."""
        if self._dated is not None:
            return
        if values.dtype.is_temporal() and values.dtype != pl.Time:
            self._spelled = True
        elif self._spelled is None:
            values = values.drop_nulls()
            self._spelled = self._are_spelled(values.head(_SAMPLE))
            if self._spelled is None:
                self._spelled = self._are_spelled(values)
            if self._spelled is None:
                return
        self._dated = bool(self._spelled or self._options.time_unit)
        self._check_options()

    def decides(self, values: pl.Series, comma_likely: bool) -> bool:
        """After an `UndecidedError`: whether these later values leave one reading."""
        self._comma_likely = comma_likely
        with suppress(UndecidedError):
            if not self._spelled:
                self._numbers(values)
            else:
                self._orders.settle(Dates(as_text(values), self._layouts, self._zone.offsets).instants)
        return len((self._orders if self._spelled else self._marks).left) == 1

    def read(self, values: pl.Series, comma_likely: bool, source: int) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
        """The ticks of `clock` as it is afterwards, and each value's flaw, which `cause` explains.

        `source` differs from one source to the next.
        """
        self._comma_likely, self._years.source = comma_likely, source
        times = self._instants(values)
        if self._options.resolution is None:
            self._step = min(self._step, times.coarsest_step())
        return times.ticks(self._step), times.flaws

    def cause(self, value: pl.Series, code: int) -> str:
        """Why the one value of a series is no time, as sentences."""
        text = (as_text(value.to_physical() if value.dtype == pl.Datetime else value).item() or "").strip()
        if not text:
            return "The time is empty."
        if UNDECODED in text:
            cause = f"is not valid text. {ENCODING_MEND}"
        elif code == flaw.TOO_FINE and re.fullmatch(r"4[0-9]{4}[.,][0-9]+", text):
            cause = f"{_CAUSES[code]} For a spreadsheet's dates, give --time-format excel."
        elif code != flaw.UNREADABLE:
            cause = _CAUSES[code]
        elif self._options.time_format:
            cause = f"does not fit --time-format {shown(self._options.time_format)}."
        elif re.fullmatch(r"\d\d?:\d\d[\d:.,]*(?: ?[AaPp][Mm])?", text):
            cause = "has no date. Add the date's column with another --time, or give --time-format, such as %H:%M:%S."
        elif self._spelled is False:
            cause = (
                "does not fit 64 bits." if re.fullmatch(r"-?[0-9]+", text) else "is not a number, as other times are."
            )
        else:
            kind = "a date" if self._spelled else "a number or a date"
            cause = f"is not {kind} in a known layout. Check --time, or give --time-format, such as '%d.%m.%Y %H:%M'."
        return f"The time {shown(text)} {cause}"

    def finish(self) -> None:
        """Say what was decided on the user's behalf."""
        for rivals, given in ((self._orders, self._options.date_order), (self._marks, self._options.decimal_mark)):
            if not given and len(rivals.left) == 1 and rivals.left != ["point"]:
                self._note(f"Read the times {_READINGS[rivals.left[0]]}, the only way that fits them all.")
        if self._years.first != self._options.year:
            self._note(f"The times have no year, so the first is taken to be in {self._years.first}. --year sets it.")

    def moment(self, value: object, option: str) -> Fraction:
        """A user's date or number, which may also be spelled as the column is."""
        order = self._orders.left[0] if len(self._orders.left) == 1 else None
        options = replace(self._options, date_order=order, year=self._years.first)  # type: ignore[arg-type]
        return moment(value, option, self.clock, options)

    def _are_spelled(self, values: pl.Series) -> bool | None:
        """Whether more of the values are dates than numbers; None if none is either."""
        texts = as_text(values).drop_nulls().str.strip_chars()
        flaws = Dates(texts, self._layouts, self._zone.offsets).instants("dmy").flaws
        numbers = texts.str.contains(r"^[-+]?[0-9.,'’\s]*[0-9][.,]?(?:[eE][-+]?[0-9]+)?$")
        dates = int(
            np.count_nonzero((flaws != flaw.UNREADABLE) & ~texts.str.contains(r"^[0-9]+(?:\.[0-9]+)?$").to_numpy())
        )
        if dates or not (numbers.any() or values.dtype.is_numeric()):
            return dates >= numbers.sum() if dates else None
        if len(texts) and not self._options.time_unit:
            if not flaws.any() and texts.str.contains("^(?:19|20)").all():  # 20240331083000
                return True
            for pattern, time_format in _DATES_AS_NUMBERS.items():
                if texts.str.contains(pattern).all():
                    self._note(
                        f"Times such as {texts[0]} are read as numbers. For dates, give --time-format {time_format}."
                    )
        return False

    def _check_options(self) -> None:
        if self._options.time_unit and self._spelled:
            raise EpimineError("--time-unit is for times that are numbers, and these are dates. Leave it out.")
        if self._options.timezone and not self._dated:
            raise EpimineError("--timezone is for dates, and the times are numbers. Add --time-unit or leave it out.")
        if self._options.resolution is not None:
            self.clock.ticks(self._options.resolution, "--resolution")

    def _instants(self, values: pl.Series) -> Instants:
        self.glance(values)
        if self._spelled is None:
            return Instants.blank(len(values), flaw.UNREADABLE)
        times = self._dates(values) if self._spelled else self._numbers(values)
        if self._options.resolution is not None:
            times.flaws[times.flaws == flaw.TOO_FINE] = 0
        if self._dated:
            times.flag((times.whole < _FIRST_SECOND) | (times.whole > _LAST_SECOND), flaw.OUT_OF_RANGE)
        if self._spelled:
            self._place_in_zone(times)
        return times

    def _numbers(self, values: pl.Series) -> Instants:
        if values.dtype.is_integer():
            times = Instants.counted(values.cast(pl.Int64, strict=False), 1)
        elif values.dtype.is_numeric():
            times = plain_numbers(as_text(values))
        else:
            times = self._written_numbers(as_text(values))
        times.divide(int(1 / SECONDS_PER_UNIT[self._options.time_unit or "s"]))
        return times

    def _written_numbers(self, texts: pl.Series) -> Instants:
        times = plain_numbers(texts)
        if not (times.flaws == flaw.UNREADABLE).any():
            if not texts.str.contains(".", literal=True).any():
                return times
            if "point" in self._marks.left and (not self._comma_likely or len(self._marks.left) == 1):
                self._marks.left = ["point"]
                return times
        texts = texts.str.strip_chars()
        if not self._comma_likely and "point" in self._marks.left and not texts.str.contains(",").any():
            self._marks.left = ["point"] if texts.str.contains(".", literal=True).any() else self._marks.left
        return self._marks.settle(lambda mark: marked_numbers(texts, mark))

    def _dates(self, values: pl.Series) -> Instants:
        if values.dtype == pl.Date:
            values = values.cast(pl.Datetime("ms"))
        if isinstance(values.dtype, pl.Datetime | pl.Duration):
            times = Instants.counted(values.to_physical(), int(1 / SECONDS_PER_UNIT[values.dtype.time_unit]))
            if zone := getattr(values.dtype, "time_zone", None):
                times.zoned[:] = True
                self._shown_zone = self._shown_zone or zone
            return times
        if self._excel:
            days = plain_numbers(as_text(values).str.strip_chars().str.replace(",", ".", literal=True))
            spreadsheet_days(days)
            return days
        dates = Dates(as_text(values), self._layouts, self._zone.offsets)
        times = self._orders.settle(dates.instants) if dates.depends_on_order else dates.instants("ymd")
        self._years.fill(times)
        return times

    def _place_in_zone(self, times: Instants) -> None:
        good = times.flaws == 0
        if self._zone.name is not None:
            self._zone.to_utc(times)
        elif good.any():
            if self._zoned is None:
                self._zoned = bool(times.zoned[np.argmax(good)])
                self._shown_zone = self._shown_zone or ("UTC" if self._zoned else None)
            if (odd := good & (times.zoned != self._zoned)).any():
                has = "no offset, though earlier times do" if self._zoned else "an offset, though earlier times do not"
                raise ColumnError(int(np.argmax(odd)), f"names {has}. Give --timezone for those without one.")


def moment(value: object, option: str, clock: Clock, options: ReadOptions | None = None) -> Fraction:
    """A user's date or number as an exact time of `clock`. A date that names no offset is in the clock's zone."""
    if not isinstance(value, str | date | Real | Decimal | np.datetime64) or isinstance(value, bool):
        raise EpimineError(f"{option} takes a date or a number, not {value!r}.")
    given = options or ReadOptions()
    texts = pl.Series([str(value).encode(errors="replace").decode()])
    usual = ReadOptions(
        date_order=given.date_order, year=given.year, repeated_hour=given.repeated_hour, timezone=clock.timezone
    )
    ways = [replace(usual, time_format=given.time_format)] if given.time_format else []
    ways += [usual, replace(usual, time_unit=given.time_unit)] if clock.dated or clock.blank else []
    ways += [ReadOptions(decimal_mark=given.decimal_mark)] if not clock.dated else []
    for way in ways:
        reader = TimeReader(way, lambda _: None)
        try:
            times = reader._instants(texts)
        except ColumnError as error:
            raise EpimineError(f"{option} {shown(value)} has several readings. Write it like 2024-03-31.") from error
        except EpimineError:  # a number where this way takes a date, or the reverse
            continue
        if times.flaws[0] in (flaw.SKIPPED_HOUR, flaw.REPEATED_HOUR):
            raise EpimineError(f"{option} {shown(value)} is in an hour when the clocks change. Add its offset.")
        if times.flaws[0] or (reader.clock.dated != clock.dated and not clock.blank):
            continue
        if times.zoned[0] and clock.timezone is None and not given.time_unit and not clock.blank:
            raise EpimineError(f"{option} {shown(value)} names an offset, but the times do not. Give --timezone.")
        return times.exact(0)
    kind = "a date, as the times are: 2024-03-31 or '2024-03-31 08:30'" if clock.dated else "a number, as the times are"
    raise EpimineError(f"{option} {shown(value)} is not {kind}.")


def tick_at(value: object, option: str, clock: Clock, options: ReadOptions) -> int:
    """The first tick at or after a user's date or number."""
    return math.ceil(moment(value, option, clock, options) / clock.tick)
