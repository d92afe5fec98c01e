"""A single time that a user gives, such as that of --start."""

import math
from dataclasses import replace
from datetime import date
from decimal import Decimal
from fractions import Fraction
from numbers import Real

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.options import ReadOptions
from epimine.reading.text import shown
from epimine.reading.times.instants import REPEATED_HOUR, SKIPPED_HOUR, ColumnError
from epimine.reading.times.parser import TimeParser
from epimine.reading.times.settled import Settled


def moment(value: object, option: str, clock: Clock, given: ReadOptions) -> Fraction:
    """A user's date or number as an exact time of `clock`. A date that names no offset is in the clock's zone."""
    if not isinstance(value, str | date | Real | Decimal | np.datetime64) or isinstance(value, bool):
        raise EpimineError(f"{option} takes a date or a number, not {value!r}.")
    texts = pl.Series([str(value).encode(errors="replace").decode()])
    usual = ReadOptions(
        date_order=given.date_order, year=given.year, repeated_hour=given.repeated_hour, timezone=clock.timezone
    )
    ways = [replace(usual, time_format=given.time_format)] if given.time_format else []
    ways += [usual, replace(usual, time_unit=given.time_unit)] if clock.dated or clock.blank else []
    ways += [ReadOptions(decimal_mark=given.decimal_mark)] if not clock.dated else []
    for way in ways:
        parser = TimeParser(way, lambda _: None, Settled())
        try:
            times = parser.instants(texts)
        except ColumnError as error:
            raise EpimineError(f"{option} {shown(value)} has several readings. Write it like 2024-03-31.") from error
        except EpimineError:  # a number where this way takes a date, or the reverse
            continue
        if times.flaws[0] in (SKIPPED_HOUR, REPEATED_HOUR):
            raise EpimineError(f"{option} {shown(value)} is in an hour when the clocks change. Add its offset.")
        if times.flaws[0] or (parser.dated != clock.dated and not clock.blank):
            continue
        if times.zoned[0] and clock.timezone is None and not given.time_unit and not clock.blank:
            raise EpimineError(f"{option} {shown(value)} names an offset, but the times do not. Give --timezone.")
        return times.exact(0)
    kind = "a date, as the times are: 2024-03-31 or '2024-03-31 08:30'" if clock.dated else "a number, as the times are"
    raise EpimineError(f"{option} {shown(value)} is not {kind}.")


def tick_at(value: object, option: str, clock: Clock, options: ReadOptions) -> int:
    """The first tick at or after a user's date or number."""
    return math.ceil(moment(value, option, clock, options) / clock.tick)
