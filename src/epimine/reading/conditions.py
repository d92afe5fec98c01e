"""Options that judge a row by the value in a column: `--where` and `--target-where`, `--state` and `--bins`."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.reading.naming import column_text
from epimine.reading.table import Fault, TablePiece
from epimine.reading.text import (
    ENCODING_MEND,
    UNDECODED,
    as_text,
    shown,
    tidy,
    tidy_one,
    without_trailing_zeros,
)
from epimine.runtime.strings import has_value

Flags = NDArray[np.bool_]

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
# Three digits after a comma may be thousands, so only --decimal-mark settles those.
_DECIMAL_COMMA = r"^[-+]?(?:0,[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,}))$"
_THOUSANDS = r"^[-+]?[1-9][0-9]{{0,2}}(?:[{0}][0-9]{{3}})+(?:[{1}][0-9]*)?$"


class Numbers:
    """A column as exact numbers. Floats decide a comparison unless they are equal, since rounding keeps order."""

    def __init__(self, values: pl.Series, decimal_mark: str | None = None) -> None:
        self.column = self._exact = values
        if values.dtype.is_integer() or values.dtype == pl.Float64:
            floats = values.cast(pl.Float64).fill_nan(None)
            is_empty = floats.is_null()
        else:
            self._exact = as_text(values)
            floats = self._exact.cast(pl.Float64, strict=False)
            if decimal_mark or floats.null_count() > values.null_count():
                self._exact = _with_points(tidy(self._exact), decimal_mark)
                floats = self._exact.cast(pl.Float64, strict=False)
            is_empty = self._exact.fill_null("") == ""
        self._floats = floats.to_numpy()
        self.is_number: Flags = np.isfinite(self._floats)
        self.is_text: Flags = ~self.is_number & ~is_empty.to_numpy()

    def compared(self, comparison: str, number: str) -> Flags:
        """Which are numbers and stand in this relation to another."""
        compare = _COMPARISONS[comparison]
        holds = compare(self._floats, float(number)) & self.is_number
        if len(close := np.flatnonzero(self._floats == float(number))):
            values = self._exact.gather(close)
            passing = [value for value in values.unique() if compare(Decimal(str(value)), Decimal(number))]
            holds[close] = values.is_in(pl.Series(passing, dtype=values.dtype).implode()).to_numpy()
        return holds

    def cause(self, place: int, option: str) -> str:
        value = self.column[place]
        mend = " If it is one, give --decimal-mark." if re.fullmatch(r"[-+]?[0-9.,]+", str(value).strip()) else ""
        return f"The value {shown(value)} of {shown(self.column.name)} is not a number, which {option} needs.{mend}"


def _with_points(texts: pl.Series, decimal_mark: str | None) -> pl.Series:
    text = pl.lit(texts)
    pointed = text.str.replace(",", ".", literal=True)
    if decimal_mark is None:
        return pl.select(pl.when(text.str.contains(_DECIMAL_COMMA)).then(pointed).otherwise(text)).to_series()
    other, mark = (",", ".") if decimal_mark == "point" else (".", ",")
    is_grouped = text.str.contains(_THOUSANDS.format(other, mark))
    plain = pl.when(is_grouped).then(text.str.replace_all(other, "", literal=True)).otherwise(text)
    return pl.select(plain.str.replace(mark, ".", literal=True)).to_series()


class Condition(NamedTuple):
    column: str
    operator: str  # =, != or a comparison
    value: str

    def __str__(self) -> str:
        return "".join(self)

    @property
    def compares(self) -> bool:
        return self.operator in _COMPARISONS

    def met_by(
        self, texts: pl.Series, decimal_mark: str | None = None, on_text: Callable[[int, str], None] | None = None
    ) -> Flags:
        """Which values meet it. Text in place of a number is refused, unless `on_text` takes its place and cause."""
        if not self.compares:
            return np.equal(has_value(texts, self.value), self.operator == "=")
        numbers = Numbers(texts.alias(self.column), decimal_mark)
        if numbers.is_text.any():
            place = int(numbers.is_text.argmax())
            if on_text is None:
                raise EpimineError(numbers.cause(place, shown(self)))
            on_text(place, numbers.cause(place, shown(self)))
        return numbers.compared(self.operator, self.value)


def parse_condition(text: str, option: str) -> Condition:
    """`COLUMN=VALUE`, `COLUMN!=VALUE`, or a comparison such as `COLUMN>=NUMBER`."""
    if match := re.fullmatch(r"([^=]+?)([<>]=?)([^=]*)", text, re.DOTALL):
        if not _NUMBER.fullmatch(match[3].strip()):
            raise EpimineError(f"{option} {shown(text)} must compare with a number, such as 2.5.")
        return Condition(match[1].strip(), match[2], match[3].strip())
    match = re.fullmatch(r"(.+?)(!=|==?)(.*)", text, re.DOTALL)
    if not match or match[1].rstrip().endswith(("<", ">")):
        raise EpimineError(f"{option} takes COLUMN=VALUE, COLUMN!=VALUE or COLUMN>=NUMBER, not {shown(text)}.")
    return Condition(match[1].strip(), "!=" if match[2] == "!=" else "=", tidy_one(match[3]))


class Matching(NamedTuple):
    is_kept: Flags
    faults: list[Fault]  # of rows that are not kept because their values cannot be judged
    seen: list[Condition]  # those of = and != whose value some row has


def matching(
    piece: TablePiece,
    conditions: Sequence[Condition],
    found: Mapping[str, str],
    decimal_mark: str | None,
    exempt: Flags,
) -> Matching:
    """The rows that have one of the values asked for in each column, none of those refused, and meet all comparisons.

    `found` gives the piece's column for each of the user's names. The `exempt` rows are kept whatever they hold.
    """
    keep, is_bad = np.ones(piece.frame.height, bool), exempt.copy()
    faults, seen = [], []
    of_text = [condition for condition in conditions if not condition.compares]
    for column in {found.get(condition.column) for condition in of_text}:
        values = column_text(piece.frame, column)
        # Text that could not be decoded might be the value meant.
        for place in np.flatnonzero(values.str.contains(UNDECODED, literal=True).to_numpy() & ~is_bad).tolist():
            faults.append(piece.fault_at(place, f"The value {shown(values[place])} is not valid text. {ENCODING_MEND}"))
            is_bad[place] = True
        asked = []
        for condition in (condition for condition in of_text if found.get(condition.column) == column):
            has_it = has_value(values, _as_stored(condition.value, piece.frame, column))
            if has_it.any():
                seen.append(condition)
            if condition.operator == "=":
                asked.append(has_it)
            else:
                keep &= ~has_it
        if asked:
            keep &= np.logical_or.reduce(asked)
    # A row that = or != has left out may be of a kind that has no number.
    is_judged = keep.copy()
    for condition in (condition for condition in conditions if condition.compares):
        numbers = Numbers(_values(piece.frame, found.get(condition.column)), decimal_mark)
        is_text = numbers.is_text & is_judged & ~is_bad
        faults += [piece.fault_at(place, numbers.cause(place, "--where")) for place in np.flatnonzero(is_text).tolist()]
        is_bad |= is_text
        keep &= numbers.compared(condition.operator, condition.value)
    return Matching((keep & ~is_bad) | exempt, faults, seen)


def _values(frame: pl.DataFrame, column: str | None) -> pl.Series:
    return column_text(frame, None) if column is None else frame[column]


def _as_stored(value: str, frame: pl.DataFrame, column: str | None) -> str:
    """A user's value as `column_text` spells it: 1.0 is 1 in a column of numbers."""
    is_number = column is not None and frame[column].dtype.is_numeric()
    return without_trailing_zeros(pl.Series([value])).item() if is_number else value


class StateOption(NamedTuple):
    """`--state COLUMN=ON/OFF`."""

    column: str
    on: str
    off: str

    @classmethod
    def parse(cls, text: str) -> "StateOption":
        match = re.fullmatch(r"([^=]+)=([^/]*)/([^/]*)", text)
        if not match or tidy_one(match[2]) == tidy_one(match[3]):
            raise EpimineError(f"--state takes a column and its two values, as in state=ON/OFF, not {shown(text)}.")
        return cls(match[1].strip(), tidy_one(match[2]), tidy_one(match[3]))

    def off_rows(self, piece: TablePiece, column: str) -> tuple[TablePiece, Flags]:
        """The piece without the rows that have another value, and which of its rows are OFF."""
        values = column_text(piece.frame, column)
        is_on, is_off = (has_value(values, _as_stored(value, piece.frame, column)) for value in (self.on, self.off))
        if (is_good := is_on | is_off).all():
            return piece, is_off
        expected = f"is neither {shown(self.on)} nor {shown(self.off)}, which --state names."
        places = np.flatnonzero(~is_good).tolist()
        faults = [piece.fault_at(place, f"The state {shown(values[place])} {expected}") for place in places]
        return piece.filter(is_good, faults), is_off[is_good]


class Bins(NamedTuple):
    """`--bins COLUMN=EDGE,EDGE…`."""

    column: str
    edges: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Bins":
        column, _, listed = text.rpartition("=")
        edges = tuple(edge.strip() for edge in listed.split(","))
        if not column.strip() or not all(map(_NUMBER.fullmatch, edges)):
            raise EpimineError(
                f"--bins takes a column and the edges of its bins, as in size=50,100, not {shown(text)}."
            )
        if any(Decimal(low) >= Decimal(high) for low, high in pairwise(edges)):
            raise EpimineError(f"The edges of --bins {shown(text)} must rise.")
        return cls(tidy_one(column), edges)

    def labels(self, piece: TablePiece, column: str | None, decimal_mark: str | None) -> tuple[pl.Series, list[Fault]]:
        """Each row's bin, or "" for an empty value; null, with a fault, where it has other text."""
        numbers, edges = Numbers(_values(piece.frame, column), decimal_mark), self.edges
        ranges = [f"<{edges[0]}", *(f"{low}..{high}" for low, high in pairwise(edges)), f">={edges[-1]}"]
        labels = pl.Series([None, "", *(f"{self.column} {each}" for each in ranges)])
        places = np.where(numbers.is_number, 2, np.where(numbers.is_text, 0, 1))
        for edge in edges:
            places += numbers.compared(">=", edge)
        bad = np.flatnonzero(numbers.is_text).tolist()
        return labels.gather(places), [piece.fault_at(place, numbers.cause(place, "--bins")) for place in bad]
