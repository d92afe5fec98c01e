"""Dates from text. Values of one shape have their digits in the same places, so each field is read by arithmetic."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.reading.times.instants import NO_SUCH_DATE, NO_YEAR, TOO_FINE, UNKNOWN_ZONE, UNREADABLE, Instants
from epimine.reading.times.layouts import MONTH_NUMBERS, find_fields

Numbers = NDArray[np.int32]
Places = slice | NDArray[np.integer]

_LONGEST = 80  # bytes
_ZERO = np.uint8(ord("0"))
_DAY = 86_400
_LEAP_YEAR = 2000  # holds times without a year until they are given one
_ORDERS = {"dmy": ("last", "middle", "first"), "mdy": ("last", "first", "middle"), "ymd": ("first", "middle", "last")}


@dataclass(frozen=True)
class _Shape:
    """Values that differ only in their digits."""

    places: Places
    text: bytes
    digits: NDArray[np.uint8]  # a row for each byte of the shape, and a column for each value
    fields: dict[str, tuple[int, int]]

    def number(self, field: str, default: int = 0, most_digits: int = 9) -> Numbers:
        if field not in self.fields:
            return np.full(self.digits.shape[1], default, np.int32)
        start, end = self.fields[field]
        value = self.digits[start].astype(np.int32)
        for place in range(start + 1, min(end, start + most_digits)):
            value *= 10
            value += self.digits[place]
        return value

    def word(self, field: str) -> str:
        return self.text[slice(*self.fields.get(field, (0, 0)))].decode().lower()


class Dates:
    """A column of spelled dates, taken apart. `zones` gives the offsets, in seconds, of names such as utc."""

    def __init__(self, texts: pl.Series, layouts: tuple[str, ...], zones: Mapping[str, int]) -> None:
        self._count, self._zones = len(texts), zones
        self._shapes = [
            _Shape(places, text, digits, fields)
            for places, text, digits in _shapes(texts)
            if (fields := find_fields(text, layouts))
        ]

    @property
    def depends_on_order(self) -> bool:
        return any("first" in shape.fields for shape in self._shapes)

    def instants(self, order: str) -> Instants:
        """The times, with dates such as 03/04/2024 read in the given order. Those without a year get NO_YEAR."""
        times = Instants.blank(self._count, UNREADABLE)
        for shape in self._shapes:
            days, real_day = _days(shape, order)
            seconds, real_time = _seconds(shape)
            flaws = np.where(real_day & real_time, np.int8(0), np.int8(NO_SUCH_DATE))
            if "fraction" in shape.fields:
                start, end = shape.fields["fraction"]
                times.nanos[shape.places] = shape.number("fraction") * 10 ** max(9 - (end - start), 0)
                flaws[shape.digits[start + 9 : end].any(axis=0) & (flaws == 0)] = TOO_FINE
            if "zone" in shape.fields and shape.word("zone") not in self._zones:
                flaws[:] = UNKNOWN_ZONE
            if not shape.fields.keys() & {"year", "last"} and shape.fields.keys() & {"day", "day_of_year"}:
                flaws[flaws == 0] = NO_YEAR
            times.whole[shape.places] = days * _DAY + (seconds - self._zones.get(shape.word("zone"), 0))
            times.flaws[shape.places] = flaws
            times.zoned[shape.places] = "zone" in shape.fields or "sign" in shape.fields
        return times


class Years:
    """Gives years to times that have none. They run forward, so January after December is in the next year."""

    def __init__(self, first: int | None) -> None:
        self.first = first
        self._last: tuple[int, int] | None = None  # the year and the day in it of the latest row
        self.source = self._last_source = 0

    def fill(self, times: Instants) -> None:
        """Move the times flagged NO_YEAR to their years. Those that are far out of order keep the flaw."""
        places = np.flatnonzero(times.flaws == NO_YEAR)
        if not len(places):
            return
        days, seconds = np.divmod(times.whole[places] - int(_month_starts(np.array([_LEAP_YEAR * 12]))[0]) * _DAY, _DAY)
        if self._last is None:
            today = date.today()
            self.first = self.first or today.year - int(days[0] > today.timetuple().tm_yday + 1)
            self._last = self.first, int(days[0])
        steps = np.diff(days, prepend=self._last[1])
        turns = (steps < -183).astype(np.int64) - (steps > 360)
        new_source, self._last_source = self.source != self._last_source, self.source
        if new_source:  # rotated files come in any order
            turns[0] -= 183 < steps[0] <= 360
        years = self._last[0] + np.cumsum(turns)
        jumps = (steps < -31) & (turns == 0)
        jumps[0] &= not new_source
        self._last = int(years[-1]), int(days[-1])
        january, march = _month_starts(years * 12), _month_starts(years * 12 + 2)
        times.whole[places] = np.where(days < 60, january + days, march + days - 60) * _DAY + seconds
        times.flaws[places[~jumps & ((days != 59) | (march - january == 60))]] = 0


def _days(shape: _Shape, order: str) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The days since 1970, and which of them exist."""
    year_field, month_field, day_field = _ORDERS[order] if "first" in shape.fields else ("year", "month", "day")
    year = shape.number(year_field, _LEAP_YEAR if shape.fields.keys() & {"day", "day_of_year"} else 1970)
    month = shape.number(month_field, MONTH_NUMBERS.get(shape.word("name"), 1))
    year_digits = len(shape.word(year_field))
    if year_digits == 2:
        year += np.where(year < 69, 2000, 1900)
    day = shape.number("day_of_year" if "day_of_year" in shape.fields else day_field, 1)
    months = year * 12 + month - 1
    starts = _month_starts(months)
    lengths = _month_starts(months + (12 if "day_of_year" in shape.fields else 1)) - starts
    real = (year > 0) & (month > 0) & (month <= 12) & (day > 0) & (day <= lengths)
    return starts + (day - 1), real & (year_digits != 1 and len(shape.word(day_field)) <= 2)


def _month_starts(months: NDArray[np.integer]) -> NDArray[np.int64]:
    """The days from 1970 to the start of months that are counted from year 0."""
    low, high = int(months.min()), int(months.max())
    table = (np.arange(low, high + 1) - 1970 * 12).astype("datetime64[M]").astype("datetime64[D]").view(np.int64)
    return table.take(months - low)


def _seconds(shape: _Shape) -> tuple[Numbers, NDArray[np.bool_]]:
    """The seconds since midnight, less any offset, and which of them a clock can show."""
    hour, minute, second = (shape.number(field) for field in ("hour", "minute", "second"))
    real = (minute < 60) & ((second < 60) | ((second == 60) & (minute == 59)))  # a leap second
    if "half" in shape.fields:
        afternoon = shape.word("half") == "p"
        real &= hour <= 12
        hour = hour % 12 + 12 * afternoon
    seconds = hour * 3600 + minute * 60 + second
    real &= seconds <= _DAY
    if "sign" in shape.fields:
        zone_hour, zone_minute = shape.number("zone_hour"), shape.number("zone_minute")
        real &= (zone_hour <= 18) & (zone_minute < 60)
        seconds -= (zone_hour * 3600 + zone_minute * 60) * (1 if shape.word("sign") == "+" else -1)
    return seconds, real


def _shapes(texts: pl.Series) -> Iterator[tuple[Places, bytes, NDArray[np.uint8]]]:
    """The values, split by shape: their places, the shape, and their bytes less that of 0, a column for each value."""
    lengths = texts.str.len_bytes().fill_null(0).to_numpy()
    if not len(texts):
        return
    uniform = lengths.min() == lengths.max()
    for length in lengths[:1] if uniform else np.unique(lengths):
        if not 0 < length <= _LONGEST:
            continue
        places = None if uniform else np.flatnonzero(lengths == length)
        joined = (texts if places is None else texts.gather(places)).str.join("").cast(pl.Binary).item()
        digits = np.subtract(np.frombuffer(joined, np.uint8).reshape(-1, length).T, _ZERO, order="C")
        marks = digits * (digits > 9)
        varying = marks[marks.min(axis=1) != marks.max(axis=1)]
        if not len(varying):
            yield slice(None) if places is None else places, (marks[:, 0] + _ZERO).tobytes(), digits
            continue
        frame = pl.DataFrame(list(varying))
        for part in frame.with_row_index().group_by(frame.columns).agg("index")["index"]:
            members = part.to_numpy()
            text = (marks[:, members[0]] + _ZERO).tobytes()
            yield members if places is None else places[members], text, digits.take(members, axis=1)
