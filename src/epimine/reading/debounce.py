"""`--debounce` for events that are read as they arrive."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.clock import Duration
from epimine.reading.account import debounce_note
from epimine.runtime.messages import note

# Past this many pairs of type and group, those that have been quiet for long enough are forgotten.
_PAIRS_REMEMBERED = 100_000
# Every tick is a whole number of billionths, so times in this unit compare across batches and runs.
_BILLION = 10**9
_SCHEMA = pl.Schema({"type": pl.String, "group": pl.String, "time": pl.Int128})


class Debouncer:
    """Judges events by the latest time of each type and group.

    Judging changes nothing. The caller passes to `remember` the events that it has dealt with, kept or not, so that
    `latest` matches its own state even if it stops in the middle of a batch.
    """

    def __init__(self, gap: Duration, latest: Sequence[Sequence[Any]] = ()) -> None:
        self._gap = gap
        self._latest = pl.DataFrame(latest, _SCHEMA, orient="row")
        self._remembered: list[EventBatch] = []  # not yet merged into `_latest`

    @property
    def latest(self) -> list[tuple[Any, ...]]:
        """Plain rows, from which a new debouncer goes on."""
        return self._merged().rows()

    def late(self, batch: EventBatch) -> NDArray[np.bool_]:
        """Which events are earlier than one of their type and group before them."""
        events, time = self._after_latest(batch), pl.col("time")
        if events["time"].is_sorted():
            return np.zeros(len(batch.rows), np.bool_)
        is_late = events.select((time < time.cum_max()).over("type", "group")).to_series()
        return is_late.tail(len(batch.rows)).to_numpy(writable=True)

    def keeps(self, batch: EventBatch) -> NDArray[np.bool_]:
        """Which events follow none of their type and group by less than the gap. None may be late."""
        pauses = self._after_latest(batch).select(pl.col("time").diff().over("type", "group")).to_series()
        return (pauses.tail(len(batch.rows)) >= self._gap_in(batch)).fill_null(True).to_numpy()

    def remember(self, batch: EventBatch) -> None:
        if len(batch.rows):
            self._remembered.append(batch)

    def _gap_in(self, batch: EventBatch) -> pl.Series:
        gap = math.ceil(batch.clock.length(self._gap, "--debounce") * _BILLION)
        return pl.Series([min(gap, 2**126)], dtype=pl.Int128)

    def _after_latest(self, batch: EventBatch) -> pl.DataFrame:
        return pl.concat([self._merged(), _events(batch)])

    def _merged(self) -> pl.DataFrame:
        if self._remembered:
            events = pl.concat([self._latest, *map(_events, self._remembered)])
            latest = events.unique(["type", "group"], keep="last").sort("time")
            if latest.height > _PAIRS_REMEMBERED:
                latest = latest.filter(events["time"].tail(1) - latest["time"] < self._gap_in(self._remembered[-1]))
            self._latest, self._remembered = latest, []
        return self._latest


def _events(batch: EventBatch) -> pl.DataFrame:
    tick = pl.Series([int(batch.clock.tick * _BILLION)], dtype=pl.Int128)
    groups = pl.repeat("", len(batch.rows), eager=True) if batch.groups is None else batch.groups
    return pl.DataFrame({"type": batch.types, "group": groups, "time": pl.Series(batch.times).cast(pl.Int128) * tick})


def late_row_cause(row: int) -> str:
    return (
        f"Row {row:,} is earlier than one of its type before it, and --debounce needs a stream in time order. "
        "Sort the rows first."
    )


def note_dropped(events: int) -> None:
    if events:
        note(debounce_note(events))


def debounced(source: Iterable[EventBatch], gap: Duration) -> Iterator[EventBatch]:
    """The batches without the events that follow one of their type and group by less than `gap`."""
    debouncer, dropped = Debouncer(gap), 0
    for batch in source:
        if (late := debouncer.late(batch)).any():
            raise EpimineError(late_row_cause(batch.rows[late.argmax()]))
        keep = debouncer.keeps(batch)
        debouncer.remember(batch)
        dropped += len(keep) - int(keep.sum())
        if keep.any():
            yield batch.filter(keep)
    note_dropped(dropped)
