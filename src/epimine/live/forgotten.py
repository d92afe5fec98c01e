"""Noticing that a group which was forgotten has come back in time to matter."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.live.report import LiveReport
from epimine.log.batch import refine
from epimine.log.clock import Clock

MOST_NAMES = 200_000
_SCHEMA = {"group": pl.String, "last": pl.Int64}


class ForgottenGroups:
    """The names and last times of the groups that were forgotten most recently. Of the others, one time for all."""

    def __init__(self, names: dict[str, list[Any]] | None = None, unnamed_last: int | None = None) -> None:
        self._groups, self._unnamed_last = pl.DataFrame(names, _SCHEMA), unnamed_last
        self._has_warned = False

    def to_json(self) -> dict[str, Any]:
        return {"names": self._groups.to_dict(as_series=False), "unnamed_last": self._unnamed_last}

    def refine(self, clock: Clock, finer: Clock) -> None:
        self._groups = self._groups.with_columns(last=refine(self._groups["last"].to_numpy(), clock, finer))
        if self._unnamed_last is not None:
            self._unnamed_last *= int(clock.tick / finer.tick)

    def add(self, names: pl.Series, last_times: NDArray[np.int64]) -> None:
        groups = pl.concat([self._groups, pl.DataFrame({"group": names, "last": last_times})])
        if groups.height > MOST_NAMES:
            last = int(groups["last"][:-MOST_NAMES].to_numpy().max())
            self._unnamed_last = last if self._unnamed_last is None else max(last, self._unnamed_last)
        self._groups = groups.tail(MOST_NAMES).rechunk()

    def check(self, piece: pl.DataFrame, lifetime: int, report: LiveReport) -> None:
        """Report the groups that have a row in `piece` which their forgotten events could have matched with."""
        if self._groups.is_empty():
            return
        earliest = int(piece["time"].to_numpy().min())
        if earliest <= int(self._groups["last"].to_numpy().max()) + lifetime:
            returned = piece.join(self._groups, on="group", maintain_order="left")
            delay = pl.col("time").cast(pl.Int128) - pl.col("last")
            returned = returned.filter(delay <= lifetime).unique("group", keep="first", maintain_order=True)
            if returned.height:
                self._groups = self._groups.join(returned, on="group", how="anti", maintain_order="left")
                report.forgotten.add(returned.height, f"The group of row {returned['row'][0]:,} starts afresh.")
        if self._unnamed_last is not None and earliest <= self._unnamed_last + lifetime and not self._has_warned:
            self._has_warned = True
            report.warn_of_unnamed_groups()
