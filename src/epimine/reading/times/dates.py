"""Dates from text. Values of one shape have their digits in the same places, so each field is read by arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.reading.times.instants import BILLION, DAY, NO_SUCH_DATE, NO_YEAR, TOO_FINE, UNREADABLE, Instants
from epimine.reading.times.layouts import MONTH_NUMBERS, find_fields
from epimine.reading.times.zones import Zone

Numbers = NDArray[np.int32]
Places = slice | NDArray[np.integer]

_LONGEST = 80  # bytes
_ZERO = np.uint8(ord("0"))
LEAP_YEAR = 2000  # holds times without a year until they are given one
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
    """A column of spelled dates, taken apart. `zone` gives the offsets of names such as EST."""

    def __init__(self, texts: pl.Series, layouts: tuple[str, ...], zone: Zone) -> None:
        self._count, self._zone = len(texts), zone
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
        if len(self._shapes) == 1 and isinstance(self._shapes[0].places, slice):
            return self._instants_of(self._shapes[0], order)
        times = Instants.blank(self._count, UNREADABLE)
        for shape in self._shapes:
            part, places = self._instants_of(shape, order), shape.places
            times.whole[places], times.nanos[places] = part.whole, part.nanos
            times.flaws[places], times.zoned[places] = part.flaws, part.zoned
        return times

    def _instants_of(self, shape: _Shape, order: str) -> Instants:
        days, real_day = _days(shape, order)
        seconds, real_time, leap = _seconds(shape)
        times = Instants.blank(len(days))
        times.whole = days * DAY + seconds
        times.flag(~(real_day & real_time), NO_SUCH_DATE)
        if "fraction" in shape.fields:
            start, end = shape.fields["fraction"]
            times.nanos[:] = shape.number("fraction") * 10 ** max(9 - (end - start), 0)
            times.flag(np.logical_or.reduce(shape.digits[start + 9 : end]), TOO_FINE)
            # A leap second stays before midnight, at the last tick that times with these decimals have.
            times.nanos[leap] = BILLION - 1000 ** max((9 - (end - start)) // 3, 0)
        lacks_year = not shape.fields.keys() & {"year", "last"} and bool(shape.fields.keys() & {"day", "day_of_year"})
        times.zoned[:] = "sign" in shape.fields
        if "zone" in shape.fields:
            self._zone.subtract_offset_of(shape.word("zone"), times, has_year=not lacks_year)
        if lacks_year:
            times.flag(times.flaws == 0, NO_YEAR)
        return times


def _days(shape: _Shape, order: str) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The days since 1970, and which of them exist."""
    year_field, month_field, day_field = _ORDERS[order] if "first" in shape.fields else ("year", "month", "day")
    year = shape.number(year_field, LEAP_YEAR if shape.fields.keys() & {"day", "day_of_year"} else 1970)
    month = shape.number(month_field, MONTH_NUMBERS.get(shape.word("name"), 1))
    year_digits = len(shape.word(year_field))
    if year_digits == 2:
        year += np.where(year < 69, 2000, 1900)
    day = shape.number("day_of_year" if "day_of_year" in shape.fields else day_field, 1)
    months = year * 12 + month - 1
    starts = month_starts(months)
    lengths = month_starts(months + (12 if "day_of_year" in shape.fields else 1)) - starts
    real = (year > 0) & (month > 0) & (month <= 12) & (day > 0) & (day <= lengths)
    return starts + (day - 1), real & (year_digits != 1 and len(shape.word(day_field)) <= 2)


def month_starts(months: NDArray[np.integer]) -> NDArray[np.int64]:
    """The days from 1970 to the start of months that are counted from year 0."""
    low, high = int(months.min()), int(months.max())
    table = (np.arange(low, high + 1) - 1970 * 12).astype("datetime64[M]").astype("datetime64[D]").view(np.int64)
    return table.take(months - low)


def _seconds(shape: _Shape) -> tuple[Numbers, NDArray[np.bool_], NDArray[np.bool_]]:
    """The seconds since midnight, less any offset, which of them a clock can show, and which are leap seconds."""
    hour, minute, second = (shape.number(field) for field in ("hour", "minute", "second"))
    leap = second == 60
    if leap.any():
        leap &= minute % 15 == 14  # before midnight in UTC, which is another minute in India or Nepal
        second -= leap
    real = (minute < 60) & (second < 60)
    if "half" in shape.fields:
        afternoon = shape.word("half") == "p"
        real &= hour <= 12
        hour = hour % 12 + 12 * afternoon
    seconds = hour * 3600 + minute * 60 + second
    real &= seconds <= DAY
    if "sign" in shape.fields:
        zone_hour, zone_minute = shape.number("zone_hour"), shape.number("zone_minute")
        real &= (zone_hour <= 18) & (zone_minute < 60)
        seconds -= (zone_hour * 3600 + zone_minute * 60) * (1 if shape.word("sign") == "+" else -1)
    return seconds, real, leap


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
