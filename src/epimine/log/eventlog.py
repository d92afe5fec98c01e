"""A user's log in memory: sorted events, with the names of their groups and where they came from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.keywords import for_reader
from epimine.log.events import IS_END, UNENDED, Column, Selection, SortedEvents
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


class RowPlaces:
    """The file and line of each input row. It holds only the rows from which on their difference changes."""

    _NO_LINE = 2**62

    def __init__(self) -> None:
        self._steps = [pl.DataFrame(schema={"row": pl.Int64, "offset": pl.Int64, "file": pl.String})]

    def add(self, source: str, rows: NDArray[np.int64], lines: NDArray[np.int64] | None) -> None:
        """Take the input's next rows, which are not none."""
        offsets = np.array([self._NO_LINE]) if lines is None else lines - rows
        steps = np.append(0, np.flatnonzero(offsets[1:] != offsets[:-1]) + 1)
        self._steps.append(pl.DataFrame({"row": rows[steps], "offset": offsets[steps], "file": source}))

    def of(self, rows: NDArray[np.int64]) -> pl.DataFrame:
        steps = pl.concat(self._steps, rechunk=True)
        found = pl.Series(np.searchsorted(steps["row"].to_numpy()[1:], rows, side="right"), dtype=pl.get_index_type())
        offsets = steps["offset"].replace(self._NO_LINE, None)
        return pl.DataFrame({"file": steps["file"].gather(found), "line": offsets.gather(found) + pl.Series(rows)})


@dataclass(frozen=True)
class Origin:
    """Where a log came from and how it was read."""

    sources: tuple[str, ...] = ()
    rows: int = 0  # data rows seen, kept or not
    notes_with_flags: tuple[str, ...] = ()  # the `notes` as the command words them
    merged: int = 0  # rows that repeated another's time, type and group
    schemas: tuple[SourceSchema, ...] = ()  # one for each source that is not empty
    options: ReadOptions = field(default_factory=ReadOptions)
    settled: dict[str, Any] = field(default_factory=dict)  # options that the times decided, such as date_order
    places: RowPlaces = field(default_factory=RowPlaces, compare=False, repr=False)

    @property
    def notes(self) -> tuple[str, ...]:
        """Whole sentences: the columns chosen, and the rows merged or left out."""
        return tuple(map(for_reader, self.notes_with_flags))


@dataclass(frozen=True, eq=False)
class KeptColumns:
    """More columns of the input, with a row for each input row, so that a merged event has several."""

    events: NDArray[np.int64]  # the position in the log of each row's event
    values: pl.DataFrame  # Categorical columns, named as the caller named them; an empty value is ""

    def after_take(self, which: Selection, count: int) -> "KeptColumns":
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

    def _fields_after_take(self, which: Selection, starts: NDArray[np.int64]) -> dict[str, Any]:
        return super()._fields_after_take(which, starts) | {
            "group_names": self.group_names.filter(starts[1:] != starts[:-1]),
            "kept": self.kept and self.kept.after_take(which, len(self)),
        }

    def events_where(self, column: str, value: str, equal: bool = True) -> NDArray[np.bool_]:
        """For each event, whether any of its rows has `value` (or, if not `equal`, another) in a kept column."""
        return self.events_meeting(column, lambda texts: has_value(texts, value) == equal)

    def events_meeting(self, column: str, test: Callable[[pl.Series], NDArray[np.bool_]]) -> NDArray[np.bool_]:
        """For each event, whether any of its rows passes a test of a kept column."""
        if self.kept is None or column not in self.kept.values.columns:
            raise EpimineError(f"The log does not hold the column {column!r}. Read it with keep_columns={column!r}.")
        found = np.zeros(len(self), bool)
        found[self.kept.events[test(self.kept.values[column].cast(pl.String))]] = True
        return found

    def durations(self) -> pl.Series:
        """How long each event lasts. It is null for one that has not ended, and for one that is itself an end."""
        if self.ends is None:
            raise EpimineError("The events have no durations. Read the log with --until or --state.")
        ticks = pl.Series("duration", self.ends - self.times)
        return self.clock.durations(ticks.scatter(np.flatnonzero((self.ends == UNENDED) | (self.ends == IS_END)), None))

    def places(self) -> pl.DataFrame:
        """The file and the line of each event's row. The line is null in a format that has none, such as Parquet."""
        return self.origin.places.of(self.rows)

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
