"""A log as cascades: each event under its parent, and the tables that show them."""

from functools import cached_property

import numpy as np
import polars as pl

from epimine.causality.lags import MOST_TICKS
from epimine.causality.model import CauseModel
from epimine.causality.parents import NO_PARENT, ParentFinder
from epimine.errors import EpimineError
from epimine.log.batch import refine
from epimine.log.clock import Clock
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions
from epimine.runtime.arrays import Longs
from epimine.runtime.messages import counted, warn


def require_distinct_rows(options: ReadOptions) -> None:
    if options.with_ends:
        raise EpimineError(
            "Cascades name each event by its row, and an end shares the row of its start. "
            "Leave out --with-ends, and learn any model without it."
        )


def model_ticks(times: Longs, clock: Clock, model: CauseModel) -> Longs:
    """A log's times in ticks of the model, rounded down."""
    model.check_clock(clock)
    ratio = clock.tick / model.clock.tick
    return refine(times, clock, Clock(clock.tick / ratio.numerator)) // min(ratio.denominator, MOST_TICKS)


class Cascades:
    """The cascades of a log under a model. Its tables hold those of at least `min_events` events."""

    def __init__(self, log: EventLog, model: CauseModel, min_events: int = 1) -> None:
        self.log, self.model, self.min_events = log, model, min_events
        self._type_names = pl.Series(log.type_names, dtype=pl.String)
        times, types = model_ticks(log.times, log.clock, model), model.type_codes(self._type_names)[log.types]
        if unknown := int((types == len(model.types)).sum()):
            warn(unknown_types_remark(unknown))
        keys = pl.DataFrame({"time": times, "type": types, "row": log.rows})
        order = keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()
        groups, rows = log.group_numbers()[order], log.rows[order]
        parents, roots = ParentFinder(model).ancestry(times[order], types[order], groups, log.group_names, rows)
        columns = {"row": rows, "time": log.times[order], "type": log.types[order], "group": groups, "root": roots}
        # Parents come first. Types and groups are the log's codes, and parent and root are places in this table.
        self._events = pl.DataFrame(columns).with_columns(parent=pl.Series(parents).replace(NO_PARENT, None))

    @cached_property
    def _sizes_by_root(self) -> Longs:
        return np.bincount(self._events["root"].to_numpy())

    @property
    def sizes(self) -> Longs:
        """How many events each cascade has, however few."""
        return self._sizes_by_root[self._sizes_by_root > 0]

    @property
    def largest(self) -> int | None:
        """The number of the cascade with the most events."""
        return self._events["row"][int(self._sizes_by_root.argmax())] if len(self.log) else None

    def to_frame(self) -> pl.DataFrame:
        """A row for each cascade, in order of start."""
        counts = (
            self._in_large()
            .group_by("root")
            .agg(end=pl.max("time"), events=pl.len(), types=pl.n_unique("type"), groups=pl.n_unique("group"))
        )
        roots = self._named(self._events[counts["root"]])
        return cascade_rows(roots, counts, self.log.clock).sort("start", "cascade")

    def members(self) -> pl.DataFrame:
        """A row for each event, in the order of the input."""
        events, rows = self._in_large(), self._events["row"]
        members = events.select("row", cascade=rows.gather(events["root"]), parent=rows.gather(events["parent"]))
        return members.sort("row", maintain_order=True)

    def tree(self, cascade: int) -> pl.DataFrame:
        """The events of one cascade, each followed by those that it set off.

        The columns are row, parent, depth (0 for the root), time, type, group and delay (from the parent).
        """
        found = self._events.filter(pl.col("row") == cascade)
        if found.is_empty():
            raise EpimineError(f"There is no cascade {cascade}. A cascade's number is in the first column of its row.")
        if found["parent"][0] is not None:
            number = self._events["row"][found["root"][0]]
            raise EpimineError(f"Row {cascade} is not a root. It is in cascade {number}.")
        root = found["root"][0]
        children: dict[int, list[int]] = {}
        for place, parent in self._events.with_row_index().filter(root=root).select("index", "parent").iter_rows():
            children.setdefault(parent, []).append(place)
        visited, pending = [], [(root, 0)]
        while pending:
            visited.append(pending.pop())
            place, depth = visited[-1]
            pending += [(child, depth + 1) for child in reversed(children.get(place, []))]
        places, depths = map(list, zip(*visited, strict=True))
        events, clock = self._named(self._events[places]), self.log.clock
        parents = self._events.select(pl.col("row", "time").gather(events["parent"]))
        return events.select(
            "row",
            parent=parents["row"],
            depth=pl.Series(depths),
            time=clock.times(events["time"]),
            type="type",
            group="group",
            delay=clock.durations(events["time"] - parents["time"]),
        )

    def _in_large(self) -> pl.DataFrame:
        return self._events.filter(self._sizes_by_root[self._events["root"].to_numpy()] >= self.min_events)

    def _named(self, events: pl.DataFrame) -> pl.DataFrame:
        return events.with_columns(
            type=self._type_names.gather(events["type"]), group=self.log.group_names.gather(events["group"])
        )


def unknown_types_remark(events: int) -> str:
    return f"The model never saw the type of {counted(events, 'event')}. Each such event is a cascade of its own."


def cascade_rows(roots: pl.DataFrame, counts: pl.DataFrame, clock: Clock) -> pl.DataFrame:
    """The public table, from each cascade's root (row, time, type, group) and its end, events, types and groups."""
    columns = {
        "cascade": roots["row"],
        "start": clock.times(roots["time"]),
        "end": clock.times(counts["end"]),
        "root": roots["type"],
        "group": roots["group"],
    }
    return pl.DataFrame(columns).hstack(counts.select("events", "types", "groups").cast(pl.Int64))
