"""Numeric times, from their digits and never through floating point."""

import numpy as np
import polars as pl

from epimine.reading.times.instants import BILLION, OUT_OF_RANGE, TOO_FINE, UNREADABLE, Instants

_SPACES = " \u00a0\u202f'’"
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # of decimals, and of thousands


def plain_numbers(texts: pl.Series) -> Instants:
    """Numbers as programs write them: 12, -0.5 or 1e3."""
    if "." not in str(texts.first()):
        integers = texts.cast(pl.Int64, strict=False)
        if not integers.has_nulls():
            return Instants.counted(integers, 1)
    parts = texts.cast(pl.Decimal(38, 18), strict=False).to_physical().to_frame("parts")
    whole, rest = parts.select(
        whole=(pl.first() // BILLION**2).cast(pl.Int64, strict=False), rest=(pl.first() % BILLION**2).cast(pl.Int64)
    )
    times = Instants.counted(whole, 1)
    fraction = rest.fill_null(0).to_numpy()
    times.nanos = fraction // BILLION
    times.flag(times.nanos * BILLION != fraction, TOO_FINE)
    return times


def spreadsheet_days(days: Instants) -> None:
    """Turn a spreadsheet's days since 30 December 1899 into seconds since 1970, at the nearest millisecond."""
    days.flaws[days.flaws == TOO_FINE] = 0
    days.flag((days.whole < 0) | (days.whole > 10**7), OUT_OF_RANGE)
    seconds, milliseconds = np.divmod((days.nanos * 86_400 + 500_000) // 10**6, 1000)
    days.whole, days.nanos = (days.whole - 25_569) * 86_400 + seconds, milliseconds * 10**6


def marked_numbers(texts: pl.Series, mark: str) -> Instants:
    """Numbers with a decimal "point" or "comma", and perhaps marks between their thousands."""
    decimal, thousands = _MARKS[mark]
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+"
    fits = texts.str.contains(rf"^[-+]?(?:{grouped}|[0-9]*)(?:[{decimal}][0-9]*)?(?:[eE][-+]?[0-9]+)?$")
    times = plain_numbers(texts.str.replace_all(f"[{thousands}{_SPACES}]", "").str.replace(",", ".", literal=True))
    times.flaws[~fits.fill_null(False).to_numpy()] = UNREADABLE
    return times
