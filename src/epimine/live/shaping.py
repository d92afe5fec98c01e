"""Shaping the events that leave the reorder buffer: durations, debouncing, ends, sessions, periods and positions."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from epimine.live.consumer import Consumer, TimedConsumer
from epimine.live.watermark import Passed
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock
from epimine.log.events import IS_END
from epimine.log.options import ReadOptions, Ties
from epimine.reading.shaping.one_pass import OnePassShaper
from epimine.reading.shaping.options import shaping_flags


class LiveShaper:
    """Takes and gives the frames of the live loop, which have the column `end` if events have durations."""

    def __init__(self, options: ReadOptions, ties: Ties, consumer: Consumer) -> None:
        self._options, self._ties, self._consumer = options, ties, consumer
        self._shaper = OnePassShaper(options, is_live=True)
        self._is_timed = isinstance(consumer, TimedConsumer) and consumer.needs_time_order
        self._has_work = bool(shaping_flags(options)) or options.debounce is not None or options.has_durations

    def clock_of(self, clock: Clock) -> Clock:
        """That of the shaped events, given that of the rows."""
        return Clock() if self._options.in_order else clock

    def use_clock(self, clock: Clock) -> None:
        self._shaper.use_clock(clock)

    def take(self, due: pl.DataFrame, clock: Clock, has_whole_ticks: bool) -> pl.DataFrame:
        if not self._has_work or due.is_empty():
            return due
        carried = [name for name in due.columns if name in (*self._consumer.flags, "passed")]
        batch = EventBatch(
            due["time"].to_numpy(),
            due["type"],
            None if due["group"].has_nulls() else due["group"],
            due["row"].to_numpy(),
            clock,
            due[carried] if carried else None,
            self._ties,
            ends=due["end"].to_numpy() if self._options.has_durations else None,
        )
        return self._frame_of(self._shaper.take(batch, has_whole_ticks=has_whole_ticks))

    def note_times(self, last: Fraction, reached: Fraction | None) -> None:
        self._shaper.note_times(last, reached)

    def wait(self, silence: float, may_go_on: bool) -> pl.DataFrame:
        """What is settled by so many seconds of silence. At the end of an input that `may_go_on`, the rest waits."""
        if math.isinf(silence) and not may_go_on:
            return self._frame_of(self._shaper.finish())
        return self._frame_of(self._shaper.wait(0 if math.isinf(silence) else silence))

    def before(self, passed: Passed) -> pl.DataFrame:
        """The events that must be taken before these deadlines are due."""
        return self._frame_of(self._shaper.reach(max(passed.until, passed.suspect_until) - 1))

    def settled(self, passed: Passed, clock: Clock, is_final: bool) -> Passed:
        """Those of the deadlines that no held event can still block. At last, the log's time reaches its last end."""
        if not self._options.has_durations:
            return passed
        limit = self._shaper.settled_before(clock)
        until = max(passed.until, self._shaper.last_tick(clock) + 1) if is_final else passed.until
        return passed._replace(until=min(until, limit), suspect_until=min(passed.suspect_until, limit))

    def _frame_of(self, events: EventBatch | None) -> pl.DataFrame:
        if not events:
            return pl.DataFrame()
        flags = {name: np.zeros(len(events), bool) for name in self._consumer.flags}
        carried = pl.DataFrame() if events.columns is None else events.columns
        for name in flags.keys() & carried.columns:
            flags[name][:] = carried[name].fill_null(False).to_numpy()
        if self._options.with_ends:
            # An end has no row of its own, so it can be flagged only by its type.
            places = np.flatnonzero(events.ends == IS_END)
            ends = EventBatch(None, events.types.gather(places), None, events.rows[places], events.clock)
            for values, of_ends in zip(flags.values(), self._consumer.flag(ends), strict=True):
                values[places] = of_ends
        frame = frame_of(events, flags)
        if self._is_timed:  # the log has reached the time of an end that is given out
            passed = carried.get_column("passed", default=frame["time"])
            frame = frame.with_columns(passed=passed.fill_null(frame["time"]))
        if self._ties == "unordered" and flags and self._options.has_durations:
            frame = frame[np.lexsort([frame["is_ordinary"].to_numpy(), frame["time"].rle_id().to_numpy()])]
        return frame

    def to_json(self) -> dict[str, Any]:
        return self._shaper.to_json()

    def restore(self, facts: dict[str, Any], clock: Clock) -> None:
        none = np.empty(0, np.int64)
        self._shaper.restore(facts, EventBatch(none, pl.Series(dtype=pl.String), None, none, clock, ties=self._ties))


def frame_of(batch: EventBatch, flags: dict[str, Any]) -> pl.DataFrame:
    """The columns that a `Consumer` is given, and any ends."""
    columns = {
        "time": batch.times,
        "type": batch.types,
        "group": pl.repeat(None, len(batch), dtype=pl.String, eager=True) if batch.groups is None else batch.groups,
        "row": batch.rows,
        "is_ordinary": ~np.logical_or.reduce([np.zeros(len(batch), bool), *flags.values()]),
    }
    return pl.DataFrame(columns | flags | ({} if batch.ends is None else {"end": batch.ends}))
