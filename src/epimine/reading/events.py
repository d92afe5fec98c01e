"""From a piece of a table to events: the rows that `--where` keeps, with their columns joined and tidied."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.log.options import ReadOptions
from epimine.reading.columns import Choice, Condition
from epimine.reading.table import Piece, Table
from epimine.reading.templates import templates
from epimine.reading.text import ENCODING_MEND, UNDECODED, as_text, by_distinct, shown, tidy, without_trailing_zeros
from epimine.runtime.strings import has_value

GROUP_JOINER = " / "


@dataclass(frozen=True)
class Names:
    """The types and groups of some rows."""

    types: pl.Series
    groups: pl.Series | None
    broken: NDArray[np.bool_] | None  # None if no row is

    def cause(self, place: int) -> str:
        for role, names in (("type", self.types), ("group", self.groups)):
            if names is not None and UNDECODED in names[place]:
                return f"The {role} {shown(names[place])} is not valid text. {ENCODING_MEND}"
        return "The event's type is empty."


def column_text(frame: pl.DataFrame, column: str | None) -> pl.Series:
    """A column as tidy text, which is empty where the source lacks the column."""
    if column is None:
        return pl.repeat("", frame.height, eager=True)
    return by_distinct(as_text(frame[column]), tidy)[0]


def matching(piece: Piece, conditions: Sequence[Condition], choice: Choice) -> tuple[Piece, list[Condition]]:
    """The rows that have one of the values asked for in each column, and none of the values refused.

    With them come the conditions whose value some row has.
    """
    if not conditions:
        return piece, []
    keep = np.ones(piece.frame.height, bool)
    faults, seen = [], []
    undecoded = np.zeros(piece.frame.height, bool)
    for column in {choice.found.get(condition.column) for condition in conditions}:
        values = column_text(piece.frame, column)
        # Text that could not be decoded might be the value meant.
        for place in np.flatnonzero(values.str.contains(UNDECODED, literal=True).to_numpy() & ~undecoded).tolist():
            faults.append(piece.fault_at(place, f"The value {shown(values[place])} is not valid text. {ENCODING_MEND}"))
            undecoded[place] = True
        is_number = column is not None and piece.frame[column].dtype.is_numeric()
        asked = []
        for condition in (condition for condition in conditions if choice.found.get(condition.column) == column):
            value = without_trailing_zeros(pl.Series([condition.value])).item() if is_number else condition.value
            found = has_value(values, value)
            if found.any():
                seen.append(condition)
            if condition.equal:
                asked.append(found)
            else:
                keep &= ~found
        if asked:
            keep &= np.logical_or.reduce(asked)
    return piece.filter(keep & ~undecoded, faults), seen


def names_of(frame: pl.DataFrame, table: Table, choice: Choice, options: ReadOptions) -> Names:
    def type_part(column: str) -> tuple[pl.Series, pl.Series]:
        if table.verbatim and not (options.templates or options.mask):
            return frame[column], frame[column].unique()
        if options.templates or column == table.message or (options.mask and table.message not in choice.roles.event):
            return by_distinct(as_text(frame[column]), lambda texts: tidy(templates(texts, options.mask or ())))
        return by_distinct(as_text(frame[column]), tidy)

    types = [type_part(column) for column in choice.roles.event]
    groups = [by_distinct(as_text(frame[column]), tidy) for column in choice.roles.by]
    type_names = types[0][0]
    if len(types) > 1:
        parts = [part.replace("", None) for part, _ in types]
        type_names = pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series().fill_null("")
    group_names = groups[0][0] if groups else None
    if len(groups) > 1:
        group_names = pl.select(pl.concat_str([part for part, _ in groups], separator=GROUP_JOINER)).to_series()
    broken = (type_names == "").to_numpy() if all((distinct == "").any() for _, distinct in types) else None
    for part, distinct in (*types, *groups):
        if distinct.str.contains(UNDECODED, literal=True).any():
            undecoded = part.str.contains(UNDECODED, literal=True).to_numpy()
            broken = undecoded if broken is None else broken | undecoded
    return Names(type_names, group_names, broken)
