"""Durations as users type them."""

import re
from datetime import timedelta
from decimal import Context, Decimal
from fractions import Fraction
from numbers import Real

from epimine.errors import EpimineError

Duration = str | int | float | Decimal | timedelta

SECONDS_PER_UNIT = {
    "w": Fraction(604_800),
    "d": Fraction(86_400),
    "h": Fraction(3_600),
    "m": Fraction(60),
    "s": Fraction(1),
    "ms": Fraction(1, 10**3),
    "us": Fraction(1, 10**6),
    "ns": Fraction(1, 10**9),
}
_SPELLINGS = {
    "w": "week weeks",
    "d": "day days",
    "h": "H hr hrs hour hours",
    "m": "min mins minute minutes",
    "s": "S sec secs second seconds",
    "ms": "millisecond milliseconds",
    "us": "µs μs microsecond microseconds",
    "ns": "nanosecond nanoseconds",
}
_UNITS = {unit: unit for unit in SECONDS_PER_UNIT} | {
    spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()
}
_NUMBER = r"(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][+-]?[0-9]{1,2})?"
_TERM = re.compile(rf"({_NUMBER}) *([a-zA-Zµμ]+) *")


def parse_duration(value: Duration, option: str) -> tuple[Fraction, bool]:
    """The exact length of a duration, and whether it had a unit (and so is in seconds)."""
    if isinstance(value, timedelta) and value >= timedelta(0):
        nanoseconds = value // timedelta(microseconds=1) * 1000 + getattr(value, "nanoseconds", 0)
        return Fraction(nanoseconds, 10**9), True
    text = str(value).strip() if isinstance(value, str | Real | Decimal) else ""
    if re.fullmatch(_NUMBER, text):
        return Fraction(text), False
    terms = list(_TERM.finditer(text[:200]))
    if not terms or "".join(term[0] for term in terms) != text or any(term[2] not in _UNITS for term in terms):
        raise EpimineError(
            f"{option} {value!r} is not a duration. Give a number that is not negative, "
            "with a unit if the times are dates: 500ms, 30s, 5m, 2h, 1d."
        )
    return sum((Fraction(term[1]) * SECONDS_PER_UNIT[_UNITS[term[2]]] for term in terms), Fraction(0)), True


def describe_duration(length: Fraction, has_unit: bool) -> str:
    """A length as `parse_duration` reads it back, in the largest unit that is exact."""
    if not has_unit:
        return f"{Context(prec=300).divide(length.numerator, length.denominator):f}"
    units = (unit for unit, seconds in SECONDS_PER_UNIT.items() if unit != "w" and length % seconds == 0)
    unit = next(units, "ns") if length else "s"
    return describe_duration(length / SECONDS_PER_UNIT[unit], has_unit=False) + unit
