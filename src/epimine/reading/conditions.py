"""The conditions of `--where` and `--target-where`, and the rows that meet them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.reading.columns import Choice
from epimine.reading.naming import column_text
from epimine.reading.table import Piece
from epimine.reading.text import ENCODING_MEND, UNDECODED, shown, tidy_one, without_trailing_zeros
from epimine.runtime.strings import has_value


class Condition(NamedTuple):
    column: str
    value: str
    equal: bool


def parse_condition(text: str, option: str) -> Condition:
    """`COLUMN=VALUE` or `COLUMN!=VALUE`."""
    match = re.fullmatch(r"(.+?)(!=|==?)(.*)", text, re.DOTALL)
    if not match or match[1].rstrip().endswith(("<", ">")):
        raise EpimineError(f"{option} takes COLUMN=VALUE or COLUMN!=VALUE, not {shown(text)}.")
    return Condition(match[1].strip(), tidy_one(match[3]), match[2] != "!=")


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
