"""Events as aligned columns, and the sorted events on which searches count."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar, get_origin

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.log.clock import Clock
from epimine.log.options import Ties
from epimine.runtime.messages import counted

_Values = TypeVar("_Values")
Column = Annotated[_Values, "one value for each event"]
Selection = NDArray[np.bool_] | NDArray[np.integer] | slice

# In place of the time at which an event ends:
UNENDED = 2**63 - 1  # it has not, so it is later than any end
IS_END = -(2**63)  # it is an end itself, or an OFF row

_NEARLY_ALL = 0.98  # flags that keep so many select long stretches, which NumPy copies whole


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """Each field that is declared as a `Column` has one value for each event, or is None."""

    times: Column[NDArray[np.int64] | None]
    types: Column[NDArray[np.int32] | pl.Series]
    ends: Column[NDArray[np.int64] | None] = field(default=None, kw_only=True)  # ticks, where events have durations

    def __len__(self) -> int:
        return len(self.types)

    def take(self, which: Selection) -> Self:
        """The events that flags, positions or a slice select."""
        return replace(self, **self.columns_at(which))

    def columns_at(self, which: Selection) -> dict[str, Any]:
        return {name: _selected(column, which) for name, column in self.aligned_columns().items()}

    def aligned_columns(self) -> dict[str, Any]:
        """The columns that these events have, by name."""
        names = (each.name for each in fields(self) if get_origin(each.type) is Annotated)
        return {name: column for name in names if (column := getattr(self, name)) is not None}

    def further_columns(self) -> dict[str, NDArray[np.int64]]:
        """The columns of numbers besides times and types, which pass through sorting and spilling as they are."""
        columns = self.aligned_columns().items()
        return {name: each for name, each in columns if isinstance(each, np.ndarray) and name not in ("times", "types")}


def _selected(column: Any, which: Selection) -> Any:
    if isinstance(which, slice):
        return column[which]
    if isinstance(column, np.ndarray):
        return column[which] if which.dtype == np.bool_ else column.take(which)
    return column.filter(which) if which.dtype == np.bool_ else column[which]


@dataclass(frozen=True, eq=False, repr=False)
class SortedEvents(Events):
    """Events sorted by group, then time: all that counting needs of a log, a partition or a shuffled copy.

    Events of one tick are sorted by type and are distinct when `ties` is "unordered", and keep the order of
    their rows otherwise. The arrays are contiguous and writable, so that each kernel compiles once; nothing writes
    to them.
    """

    times: Column[NDArray[np.int64]]  # ticks
    types: Column[NDArray[np.int32]]  # indexes into `type_names`
    group_starts: NDArray[np.int64]  # group g is events[group_starts[g]:group_starts[g + 1]], never empty
    type_names: Sequence[str]  # sorted by their text in the notation, `episodes.quote`
    clock: Clock = field(default_factory=Clock)
    ties: Ties = "unordered"
    start: int | None = None  # the user's bounds, in ticks: every time is in [start, end)
    end: int | None = None
    # The first and last time of the input, with the rows that --where left out, OFF rows and ends, but within the
    # bounds. None where the events' own times are all that is known.
    span: tuple[int, int] | None = None

    @property
    def group_count(self) -> int:
        return len(self.group_starts) - 1

    @cached_property
    def type_codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.type_names)}

    def first_and_last_times(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Each group's first time, and each group's last."""
        return self.times[self.group_starts[:-1]], self.times[self.group_starts[1:] - 1]

    def event_span(self) -> tuple[int, int] | None:
        """The times of the earliest and of the latest event."""
        firsts, lasts = self.first_and_last_times()
        return (int(firsts.min()), int(lasts.max())) if len(self) else None

    def group_numbers(self) -> NDArray[np.int32]:
        """The group number of every event."""
        return np.repeat(np.arange(self.group_count, dtype=np.int32), np.diff(self.group_starts))

    def groups_of(self, events: NDArray[np.integer]) -> NDArray[np.int64]:
        """The group number of each of the given event positions."""
        return np.searchsorted(self.group_starts, events, side="right") - 1

    def describe(self) -> str:
        """What the log holds, as a phrase."""
        return describe_log(len(self), len(self.type_names), self.group_count, self.clock, self.event_span())

    def take(self, which: Selection) -> Self:
        """Some events, which must stay in their order. Groups that lose all go, and the types keep their codes."""
        places: Any = which
        if isinstance(which, slice):
            first, stop, _ = which.indices(len(self))
            starts = self.group_starts.clip(first, stop) - first
        elif which.dtype == np.bool_ and np.count_nonzero(which) > _NEARLY_ALL * len(which):
            starts = self.group_starts - np.searchsorted(np.flatnonzero(~which), self.group_starts)
        else:
            places = np.flatnonzero(which) if which.dtype == np.bool_ else which
            starts = np.searchsorted(places, self.group_starts)
        return replace(self, **self.columns_at(places), **self._fields_after_take(places, starts))

    def where(self, kept: NDArray[np.bool_]) -> Self:
        return self.take(kept)

    def _fields_after_take(self, which: Selection, starts: NDArray[np.int64]) -> dict[str, Any]:
        """The new values of the fields that depend on the events but are no columns. `starts` is of the old groups."""
        return {"group_starts": without_empty_groups(starts)}

    def regrouped(self, which: NDArray[np.integer] | slice, starts: NDArray[np.int64]) -> "SortedEvents":
        """The times and types of the given events, in new groups."""
        return self.with_events(self.times[which], self.types[which], starts)

    def with_events(
        self, times: NDArray[np.int64], types: NDArray[np.int32], starts: NDArray[np.int64]
    ) -> "SortedEvents":
        """Other events of the same types and clock. Empty groups are left out."""
        starts = without_empty_groups(starts)
        return SortedEvents(
            times, types, starts, self.type_names, self.clock, self.ties, self.start, self.end, self.span
        )


def without_empty_groups(starts: NDArray[np.int64]) -> NDArray[np.int64]:
    return starts[np.concatenate([[True], starts[1:] != starts[:-1]])]


def describe_log(events: int, types: int, groups: int, clock: Clock, span: tuple[int, int] | None) -> str:
    text = f"{counted(events, 'event')} of {counted(types, 'type')}"
    if groups > 1:
        text += f" in {groups:,} groups"
    if span is not None:
        first, last = clock.times(pl.Series(span))
        text += f", from {first} to {last}"
    return text
