"""A user's log in memory: sorted events, with the names of their groups and where they came from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.events import Column, SortedEvents
from epimine.log.options import ReadOptions
from epimine.runtime.strings import has_value


@dataclass(frozen=True)
class SourceSchema:
    """How one source was read."""

    source: str
    form: str  # such as "Parquet"
    columns: tuple[str, ...]
    time: tuple[str, ...]
    event: tuple[str, ...]
    by: tuple[str, ...]
    separator: str | None = None  # between the fields of a text table


@dataclass(frozen=True)
class Origin:
    """Where a log came from and how it was read."""

    sources: tuple[str, ...] = ()
    rows: int = 0  # data rows seen, kept or not
    notes: tuple[str, ...] = ()  # whole sentences: the columns chosen, and the rows merged or left out
    merged: int = 0  # rows that repeated another's time, type and group
    schemas: tuple[SourceSchema, ...] = ()  # one for each source that is not empty
    options: ReadOptions = field(default_factory=ReadOptions)
    settled: dict[str, Any] = field(default_factory=dict)  # options that the times decided, such as date_order


@dataclass(frozen=True, eq=False)
class KeptColumns:
    """More columns of the input, with a row for each input row, so that a merged event has several."""

    events: NDArray[np.int64]  # the position in the log of each row's event
    values: pl.DataFrame  # Categorical columns, named as the caller named them; an empty value is ""

    def after_take(self, which: NDArray[np.integer] | slice, count: int) -> "KeptColumns":
        """Those of the selected events, out of `count`, at their new positions."""
        places = np.full(count, -1)
        places[which] = np.arange(len(places[which]))
        events = places[self.events]
        return KeptColumns(events[events >= 0], self.values.filter(events >= 0))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EventLog(SortedEvents):
    """The events of a log, sorted by group and then by time. Make one with `epimine.read`.

    Examples
    --------
    >>> log = epimine.read({"time": [7, 1, 2], "event": ["A", "A", "B"]})
    >>> len(log), log.type_names
    (3, ['A', 'B'])
    >>> log.to_frame().select("time", "type", "row").rows()
    [(1, 'A', 2), (2, 'B', 3), (7, 'A', 1)]
    """

    rows: Column[NDArray[np.int64]]  # the input row of each event, from 1, counting on through all files
    group_names: pl.Series  # String, one for each group; a single null when there are events but no groups
    origin: Origin = field(default_factory=Origin)
    kept: KeptColumns | None = None  # what `read(keep_columns=...)` asked for

    def __repr__(self) -> str:
        return f"<EventLog: {self.describe()}>"

    def _fields_after_take(self, which: NDArray[np.integer] | slice, starts: NDArray[np.int64]) -> dict[str, Any]:
        return super()._fields_after_take(which, starts) | {
            "group_names": self.group_names.filter(starts[1:] != starts[:-1]),
            "kept": self.kept and self.kept.after_take(which, len(self)),
        }

    def events_where(self, column: str, value: str, equal: bool = True) -> NDArray[np.bool_]:
        """For each event, whether any of its rows has `value` (or, if not `equal`, another) in a kept column."""
        if self.kept is None or column not in self.kept.values.columns:
            raise EpimineError(f"The log does not hold the column {column!r}. Read it with keep_columns={column!r}.")
        found = np.zeros(len(self), bool)
        found[self.kept.events[has_value(self.kept.values[column].cast(pl.String), value) == equal]] = True
        return found

    def to_frame(self) -> pl.DataFrame:
        """The events as a table with the columns time, type, group and row."""
        return pl.DataFrame(
            {
                "time": self.clock.times(pl.Series(self.times)),
                "type": pl.Series(self.type_names, dtype=pl.String).gather(self.types),
                "group": self.group_names.gather(self.group_numbers()),
                "row": self.rows,
            }
        )
