"""The cascades of events that arrive in time order: the same as those of the whole log, in little memory."""

from typing import Any

import numpy as np
import polars as pl

from epimine.causality.parents import ParentFinder

_EVENT = {"time": pl.Int64, "type": pl.String, "group": pl.String, "row": pl.Int64}
_SCHEMAS: dict[str, Any] = {
    # The events of the newest tick, whose parents may yet arrive.
    "pending": _EVENT,
    # The events that may yet be parents.
    "recent": _EVENT | {"code": pl.Int32, "cascade": pl.Int64},
    # The events of the cascades that may yet grow, added up by type and group. Each cascade's root comes first.
    "parts": {
        "cascade": pl.Int64,
        "type": pl.String,
        "group": pl.String,
        "time": pl.Int64,
        "end": pl.Int64,
        "events": pl.Int64,
        "is_reported": pl.Boolean,
    },
}


class CascadeTracker:
    """Its results are lists of tables with a row for each cascade that opens or closes.

    The columns are the root's row, time, type and group, and the cascade's end, events, types, groups and state.
    Times are in ticks of the model.
    """

    def __init__(
        self, finder: ParentFinder, min_events: int, merges_ties: bool, saved: dict[str, Any] | None = None
    ) -> None:
        self._finder, self._min_events, self._merges_ties = finder, min_events, merges_ties
        self._window = finder.model.window
        self._pending, self._recent, self._parts = (
            pl.DataFrame(saved and saved[name], schema) for name, schema in _SCHEMAS.items()
        )
        self.latest: int | None = saved["latest"] if saved else None
        self._next_closing: float = -np.inf  # no cascade closes before this time, unless more events are settled

    def to_json(self) -> dict[str, Any]:
        tables = zip(_SCHEMAS, (self._pending, self._recent, self._parts), strict=True)
        return {"latest": self.latest} | {name: table.to_dict(as_series=False) for name, table in tables}

    def add(self, events: pl.DataFrame) -> None:
        """Take events in time order, none of them before `latest`."""
        if events.height:
            self._pending, self.latest = pl.concat([self._pending, events.select(*_EVENT)]), events["time"][-1]

    def advance(self, now: float) -> list[pl.DataFrame]:
        """Settle the ticks before `now`, or before `latest` if that is later, and close what is a window behind."""
        if self.latest is None:
            return []
        now, results = max(now, self.latest), []
        if self._pending.height and self._pending["time"][0] < now:
            count = self._pending.height if now > self.latest else self._pending["time"].search_sorted(now, "left")
            events, self._pending = self._pending[:count], self._pending[count:]
            results.append(self._open(self._settle(events)))
        if now >= self._next_closing:
            results.append(self.close(now))
        return results

    def _settle(self, events: pl.DataFrame) -> pl.DataFrame:
        """The events with their cascades."""
        assert self.latest is not None
        settled = self._recent.height
        events = events.with_columns(code=self._finder.model.type_codes(events["type"]), cascade="row")
        events = pl.concat([self._recent, events.sort("time", "code", "row")], rechunk=True)
        if self._merges_ties:
            events = events.unique(["time", "type", "group"], keep="first", maintain_order=True)
        names = events["group"].unique(maintain_order=True)
        groups = events["group"].replace_strict(names, np.arange(len(names), dtype=np.int32)).to_numpy()
        times, codes, rows = (events[name].to_numpy() for name in ("time", "code", "row"))
        roots = self._finder.ancestry(times, codes, groups, names, rows, settled).roots
        events = events.with_columns(events["cascade"].gather(roots))
        self._recent = events.filter(times > self.latest - self._window)
        return events[settled:]

    def _open(self, events: pl.DataFrame) -> pl.DataFrame:
        """Add events to their cascades. Returns those that thereby reach the least size, as they were at that size."""
        added = events.with_columns(end="time", events=pl.lit(1, pl.Int64), is_reported=False)
        parts = pl.concat([self._parts, added.select(*_SCHEMAS["parts"])])
        size = parts.select(pl.col("events").cum_sum().over("cascade")).to_series()
        opening = added["cascade"].filter(size[self._parts.height :] == self._min_events)
        first_parts = parts.filter(parts["cascade"].is_in(opening.implode()) & (size <= self._min_events))
        self._parts, self._next_closing = parts, -np.inf
        return _summed(first_parts, "open")

    def close(self, now: float) -> pl.DataFrame:
        """The cascades whose last event is a window before `now`.

        Where `now` is only supposed from silence, their events may still become parents. So they are kept until a row
        shows that time has passed, and one that grows closes again.
        """
        assert self.latest is not None
        parts = self._parts.with_columns(
            last=pl.max("end").over("cascade"),
            is_due=(~pl.all("is_reported") & (pl.sum("events") >= self._min_events)).over("cascade"),
        )
        is_over = pl.lit(True) if now == np.inf else pl.col("last") <= int(now) - self._window
        closed = _summed(parts.filter("is_due", is_over), "closed")
        parts = parts.filter(pl.col("last") > self.latest - self._window)
        waiting = parts.filter("is_due", ~is_over)["last"].to_numpy()
        self._next_closing = int(waiting.min()) + self._window if len(waiting) else np.inf
        parts = parts.with_columns(is_reported=pl.col("is_reported") | is_over)
        self._parts = parts.group_by("cascade", "type", "group", maintain_order=True).agg(
            pl.first("time"), pl.max("end"), pl.sum("events"), pl.all("is_reported")
        )
        return closed


def _summed(parts: pl.DataFrame, state: str) -> pl.DataFrame:
    cascades = parts.group_by(row="cascade").agg(
        pl.first("time", "type", "group"),
        pl.max("end"),
        pl.sum("events"),
        types=pl.n_unique("type"),
        groups=pl.n_unique("group"),
    )
    return cascades.with_columns(state=pl.lit(state))
