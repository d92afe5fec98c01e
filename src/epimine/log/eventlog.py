"""The event log in memory: what every reader makes and every search takes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.clock import Clock
from epimine.log.description import describe_log
from epimine.log.options import ReadOptions, Ties
from epimine.runtime.strings import has_value

_NO_NAMES = pl.Series(dtype=pl.String)


@dataclass(frozen=True)
class Layout:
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
    layouts: tuple[Layout, ...] = ()  # one for each source that is not empty
    options: ReadOptions = field(default_factory=ReadOptions)
    settled: dict[str, Any] = field(default_factory=dict)  # options that the times decided, such as date_order


@dataclass(frozen=True, eq=False)
class KeptColumns:
    """More columns of the input, with a row for each input row, so that a merged event has several."""

    events: NDArray[np.int64]  # the position in the log of each row's event
    values: pl.DataFrame  # Categorical columns, named as the caller named them; an empty value is ""


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """Events sorted by group, then time. Make one with `epimine.read`.

    Events of one tick are sorted by type and are distinct when `ties` is "unordered", and keep the order of
    their rows otherwise. The arrays are contiguous and writable, so that each kernel compiles once; nothing writes
    to them.
    """

    times: NDArray[np.int64]  # ticks
    types: NDArray[np.int32]  # indexes into `type_names`
    rows: NDArray[np.int64]  # the input row of each event, from 1, counting on through all files
    group_starts: NDArray[np.int64]  # group g is events[group_starts[g]:group_starts[g + 1]], never empty
    type_names: list[str]  # sorted by their text in the notation, `episodes.quote`
    group_names: pl.Series  # String, one for each group; a single null when there are events but no groups
    clock: Clock = field(default_factory=Clock)
    ties: Ties = "unordered"
    start: int | None = None  # the user's bounds, in ticks: every time is in [start, end)
    end: int | None = None
    origin: Origin = field(default_factory=Origin)
    kept: KeptColumns | None = None  # what `read(keep_columns=...)` asked for

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"<EventLog: {self.describe()}>"

    @property
    def group_count(self) -> int:
        return len(self.group_starts) - 1

    @cached_property
    def type_codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.type_names)}

    def first_and_last_times(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each group's first time, and each group's last."""
        return self.times[self.group_starts[:-1]], self.times[self.group_starts[1:] - 1]

    def group_numbers(self) -> NDArray[np.int32]:
        """The group number of every event."""
        return np.repeat(np.arange(self.group_count, dtype=np.int32), np.diff(self.group_starts))

    def groups_of(self, events: NDArray[np.integer]) -> NDArray[np.int64]:
        """The group number of each of the given event positions."""
        return np.searchsorted(self.group_starts, events, side="right") - 1

    def where(self, kept: NDArray[np.bool_]) -> "EventLog":
        """The events that `kept` marks, with their groups, rows and kept columns. The types keep their codes."""
        events = np.flatnonzero(kept)
        starts = np.searchsorted(events, self.group_starts)
        log = self.regrouped(events, starts)
        if not len(self.rows):
            return log
        columns = self.kept
        if columns is not None:
            stay = kept[columns.events]
            columns = KeptColumns(np.searchsorted(events, columns.events[stay]), columns.values.filter(stay))
        names = self.group_names.filter(starts[1:] != starts[:-1])
        return replace(log, rows=self.rows[events], group_names=names, kept=columns)

    def regrouped(self, events: NDArray[np.int64] | slice, starts: NDArray[np.int64]) -> "EventLog":
        """The given events in new groups, less the empty ones. It is for counting: it has no rows or group names."""
        return replace(
            self,
            times=self.times[events],
            types=self.types[events],
            group_starts=starts[np.concatenate([[True], starts[1:] != starts[:-1]])],
            rows=self.rows[:0],
            group_names=_NO_NAMES,
            kept=None,
        )

    def events_where(self, column: str, value: str, equal: bool = True) -> NDArray[np.bool_]:
        """For each event, whether any of its rows has `value` (or, if not `equal`, another) in a kept column."""
        if self.kept is None or column not in self.kept.values.columns:
            raise EpimineError(f"The log does not hold the column {column!r}. Read it with keep_columns={column!r}.")
        found = np.zeros(len(self), bool)
        found[self.kept.events[has_value(self.kept.values[column].cast(pl.String), value) == equal]] = True
        return found

    def describe(self) -> str:
        """What the log holds, as a phrase."""
        span = (int(self.times.min()), int(self.times.max())) if len(self) else None
        return describe_log(len(self), len(self.type_names), self.group_count, self.clock, span)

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
