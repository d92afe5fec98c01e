"""What every format gives the reader: named columns, and their rows piece by piece."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.log.options import ReadOptions


class Fault(NamedTuple):
    """A row that cannot be read."""

    row: int
    cause: str  # whole sentences
    line: int | None = None


@dataclass(frozen=True)
class TablePiece:
    """Consecutive rows of one source. Empty rows of a table are no rows; in text, a row is a line."""

    frame: pl.DataFrame  # the columns asked for, under their names
    rows: NDArray[np.int64]  # of each of the frame's rows, from 1 in this source
    last_row: int  # of all that this piece covers, in the frame or not
    faults: Sequence[Fault] = ()  # the rows that are not in the frame because they are broken
    lines: NDArray[np.int64] | None = None  # where the frame's rows are in the file, if they are numbered otherwise

    def filter(self, keep: NDArray[np.bool_], more_faults: Sequence[Fault]) -> "TablePiece":
        lines = None if self.lines is None else self.lines[keep]
        faults = sorted([*self.faults, *more_faults])
        return TablePiece(self.frame.filter(keep), self.rows[keep], self.last_row, faults, lines)

    def fault_at(self, place: int, cause: str) -> Fault:
        return Fault(int(self.rows[place]), cause, None if self.lines is None else int(self.lines[place]))


class Roles(NamedTuple):
    """The columns that are joined to make an event's time, type and group."""

    time: Sequence[str] = ()
    event: Sequence[str] = ()
    by: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    """An open source."""

    form: str  # what it was read as, such as "CSV with semicolons"
    columns: list[str]
    pieces: Callable[[list[str]], Iterator[TablePiece]]  # takes the names of the columns to read
    roles: Roles = field(default_factory=Roles)  # those that the format itself defines
    more_columns: bool = False  # later rows may have columns that the first did not
    message: str | None = None  # a column whose values are masked without being asked
    verbatim: bool = False  # types are tokens, of which a space is one
    comma_likely: bool = False  # as a decimal mark
    ordered: bool = False  # rows of one tick are in the order in which things happened
    rows_are_lines: bool = False  # a row's number is that of its line
    separator: str | None = None  # between the fields of a text table
    derived: Sequence[str] = ()  # columns made of folders' names or nested fields, which are the last to be guessed


@dataclass(frozen=True)
class Request:
    """What a format is told."""

    name: str
    options: ReadOptions
    need_time: bool
    batch_bytes: int
    several: bool  # whether this source is one of several
    note: Callable[[str], None]
    is_live: bool  # whether waiting for more input would hold back alerts

    @property
    def batch_rows(self) -> int:
        return max(1, self.batch_bytes // 32)


def numbered(first: int, count: int) -> NDArray[np.int64]:
    return np.arange(first, first + count, dtype=np.int64)


def text_frame(columns: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


class Namer:
    """Keeps groups apart that a format defines but whose names repeat: the second `x` is `x (2)`."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def __call__(self, name: str) -> str:
        while name in self._uses:
            self._uses[name] += 1
            name = f"{name} ({self._uses[name]})"
        self._uses[name] = 1
        return name
