"""Items, groups and times as callers give them, checked and brought into one form."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.names import Names, Texts
from epimine.log.options import ReadOptions
from epimine.reading.formats.dna import Bases
from epimine.reading.formats.dna_kernels import BASES, BLANK
from epimine.runtime.arrays import Integers, Ints, Longs
from epimine.runtime.durations import SECONDS_PER_UNIT, parse_duration
from epimine.runtime.messages import counted
from epimine.streams.items import NO_ITEMS, marked, renumbered
from epimine.streams.plan import LATEST, NANOSECONDS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NO_NUMBERS = (bool, np.timedelta64)  # though both pass for integers


@dataclass(frozen=True)
class Coded:
    """Names by their places in a list. `BLANK` stands for an item that takes up a position and is no event."""

    names: Sequence[str]
    codes: Integers

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: slice) -> "Coded":
        return Coded(self.names, self.codes[which])

    def __iter__(self) -> Iterator[str | None]:
        return map([*self.names, None].__getitem__, self.codes.tolist())


def encoded(texts: Texts | Coded, names: Names) -> Ints:
    if not isinstance(texts, Coded):
        return names.encode(texts)
    present, codes = np.flatnonzero(marked(texts.codes, len(texts.names))), np.zeros(len(texts.names), np.int32)
    codes[present] = names.encode([texts.names[place] for place in present.tolist()])
    return renumbered(texts.codes, codes)


class Arrivals(NamedTuple):
    types: Texts | Coded
    groups: Texts | Coded | None
    times: Longs  # nanoseconds; empty where no limit is in time

    def part(self, begin: int, end: int) -> "Arrivals":
        groups = None if self.groups is None else self.groups[begin:end]
        return Arrivals(self.types[begin:end], groups, self.times[begin:end])

    def to_plain(self) -> dict[str, Any]:
        groups = None if self.groups is None else list(self.groups)
        return {"types": list(self.types), "groups": groups, "times": self.times.tolist()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Arrivals":
        types = plain["types"]
        if None in types:
            types = Coded(types, np.array([BLANK if name is None else place for place, name in enumerate(types)]))
        return cls(types, plain["groups"], np.array(plain["times"], np.int64))

    @classmethod
    def of_bases(cls, bases: Bases) -> "Arrivals":
        records = np.repeat(np.arange(len(bases.starts), dtype=np.int32), bases.lengths)
        return cls(Coded(BASES, bases.codes), Coded(bases.groups.to_list(), records), NO_ITEMS.times)


def arrivals_in(batch: EventBatch, timed: bool) -> Arrivals:
    if not timed or batch.times is None:
        return Arrivals(batch.types, batch.groups, NO_ITEMS.times)
    if not batch.clock.dated:
        raise EpimineError(
            "--max-gap or --last has a unit, but the times are plain numbers. Leave the unit out to count "
            "items, or say what the numbers count with --time-unit s, ms, us or ns."
        )
    return Arrivals(batch.types, batch.groups, in_nanoseconds(batch.times, batch.clock.tick))


def rows_in_range(batch: EventBatch) -> int:
    """How many of the first events have times that nanoseconds can hold."""
    if batch.times is None or not batch.clock.dated:
        return len(batch)
    limit = LATEST // int(batch.clock.tick * NANOSECONDS)
    outside = (batch.times > limit) | (batch.times < -limit)
    return int(outside.argmax()) if outside.any() else len(batch)


def has_records(reading: ReadOptions) -> bool:
    """Whether groups follow one another and never return, as files of tokens, FASTA's records and sequences do."""
    if reading.input_format == "sequences":
        return reading.by is None
    return reading.tokens is not None and reading.by in (None, ["record"])


def backwards_cause(nanoseconds: int) -> str:
    return (
        f"is {Decimal(nanoseconds) / NANOSECONDS:,f} s earlier than the one before it. "
        "A --max-gap or --last in time needs items in time order: sort them, or give the limit in items."
    )


def arrivals_of(items: Any, time: Any, group: Any, timed: bool) -> Arrivals:
    """`time` and `group` are each one value for all the items, or one for each."""
    types = _characters(items) if isinstance(items, str) else _names(items, "An item")
    if not _is_many(group):
        groups = None if group is None else pl.repeat(name_of(group, "A group"), len(types), eager=True)
    else:
        groups = _one_each(_names(group, "A group"), types, "group")
    if not timed:
        return Arrivals(types, groups, NO_ITEMS.times)
    times = _one_each(_times(time), types, "time") if _is_many(time) else np.full(len(types), nanoseconds_of(time))
    return Arrivals(types, groups, times)


def name_of(value: Any, what: str) -> str:
    if isinstance(value, Integral) and not isinstance(value, _NO_NUMBERS):
        return str(value)
    if not isinstance(value, str) or (not value and what == "An item"):
        raise EpimineError(f"{what} must be text that is not empty, or a whole number; not {value!r}.")
    return str.__str__(_characters(value))


def _characters(text: str) -> str:
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError as error:
        raise EpimineError(f"{text[error.start : error.end]!r} is not valid text.") from error
    return text


def _is_many(value: Any) -> bool:
    if len(getattr(value, "shape", ())) > 1:  # a pandas table would pass for the names of its columns
        raise EpimineError("update_many takes one column at a time, not a table. For a table, use epimine.stream.")
    return isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def _one_each(values: Any, types: Texts, keyword: str) -> Any:
    if len(values) != len(types):
        raise EpimineError(
            f"{keyword}= has {counted(len(values), 'value')} for {counted(len(types), 'item')}. Give one, or one each."
        )
    return values


def _as_series(values: Any) -> pl.Series | None:
    """The values, if Polars takes them as they are and none is missing."""
    try:
        series = values if isinstance(values, pl.Series) else pl.Series(values)
    except (TypeError, ValueError, OverflowError, ImportError, pl.exceptions.PolarsError):
        return None
    return None if series.null_count() else series


def _names(values: Any, what: str) -> Texts:
    if not _is_many(values) or isinstance(values, bytes | bytearray | dict | set | frozenset):
        raise EpimineError(f"update_many takes text or a sequence, not a value of type {type(values).__name__}.")
    series = _as_series(values) if len(values) > 100 else None
    if series is not None and (series.dtype.is_integer() or series.dtype in (pl.String, pl.Categorical, pl.Enum)):
        series = series.cast(pl.String)
        if not (series == "").any() or what != "An item":
            return series
    return [name_of(value, what) for value in values]


def nanoseconds_of(time: Any) -> int:
    """A number counts seconds, and a date that names no zone is in UTC."""
    if isinstance(time, np.datetime64) and not np.isnat(time):
        fine = np.datetime_data(time.dtype)[0] == "ns"
        count = int(time.astype(np.int64)) if fine else int(time.astype("M8[us]").astype(np.int64)) * 1000
    elif isinstance(time, date) and time == time:  # pandas' NaT is a date
        moment = time if isinstance(time, datetime) else datetime(time.year, time.month, time.day)
        since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
        count = int(parse_duration(abs(since), "time=")[0] * NANOSECONDS) * (-1 if since.days < 0 else 1)
    elif isinstance(time, Real | Decimal) and not isinstance(time, _NO_NUMBERS) and np.isfinite(float(time)):
        count = int(time) * NANOSECONDS if isinstance(time, Integral) else round(Fraction(str(time)) * NANOSECONDS)
    else:
        raise EpimineError(f"A limit is a duration, so each item needs time=: a datetime or seconds, not {time!r}.")
    _check_range(count)
    return count


def in_nanoseconds(ticks: Longs, tick: Fraction) -> Longs:
    factor = int(tick * NANOSECONDS)
    _check_range(max(int(ticks.max(initial=0)), -int(ticks.min(initial=0))) * factor)
    return ticks * min(factor, LATEST)


def _check_range(nanoseconds: int) -> None:
    if abs(nanoseconds) > LATEST:
        raise EpimineError(
            f"A time is {abs(nanoseconds) // NANOSECONDS:,} seconds from 1970, outside the years 1678 to 2261. "
            "If it counts parts of a second, divide it, or give the command --time-unit."
        )


def _times(values: Any) -> Longs:
    series = _as_series(values) if hasattr(values, "dtype") else None
    if series is not None and isinstance(series.dtype, pl.Datetime):
        return in_nanoseconds(series.to_physical().to_numpy(), SECONDS_PER_UNIT[series.dtype.time_unit])
    if series is not None and series.dtype.is_signed_integer():
        return in_nanoseconds(series.cast(pl.Int64).to_numpy(), Fraction(1))
    return np.fromiter(map(nanoseconds_of, values), np.int64)
