"""The live loop's consumer that reports cascades as they open and close."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.automata.advance import EncodedEvents
from epimine.automata.layout import Records
from epimine.causality.cascades import cascade_rows, require_distinct_rows, unknown_types_remark
from epimine.causality.model import CauseModel
from epimine.causality.parents import ParentFinder
from epimine.causality.tracker import CascadeTracker
from epimine.errors import EpimineError
from epimine.live.clock_jumps import LANES, ClockJumpGuard
from epimine.live.consumer import ANY_CLOCK, Snapshot
from epimine.live.watermark import MOST_LATE_IN_A_ROW
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock, Duration
from epimine.log.options import ReadOptions, Ties

_SECONDS_TO_TRUST_A_LEAP = 0.25  # of silence, after which no row is expected to show that the last was a stray


class CascadeWatcher:
    """A `Consumer` whose results have the columns of `cascades`, and state.

    Cascades cross groups, so the whole log has one time. To the guard against clock jumps it is therefore one group,
    and each of that group's lanes has a tracker.
    """

    noun, late_behind = "alert", "the log's time"

    def __init__(self, model: CauseModel, ties: Ties, *, min_events: int, lateness: Duration = 0) -> None:
        self._model, self._min_events, self._merges_ties = model, min_events, ties == "unordered"
        self._finder, self._clock = ParentFinder(model), ANY_CLOCK
        self._lateness = float(ANY_CLOCK.length(lateness, "--lateness") / model.clock.tick)
        self.terms = {"--model": hashlib.sha256(model.to_json().encode()).hexdigest(), "--min-events": min_events}
        self.flags: list[str] = []
        self.lifetime = model.window
        self._trackers = [self._tracker() for _ in range(LANES)]
        self._last_times: list[int] = []  # of the last two rows that were not late
        self._late_in_a_row = self._unknown = 0
        self._cut_short: list[pl.DataFrame] = []  # cascades that ended with their lane

    def _tracker(self, saved: dict[str, Any] | None = None) -> CascadeTracker:
        return CascadeTracker(self._finder, self._min_events, self._merges_ties, saved)

    def use_clock(self, clock: Clock) -> None:
        self._model.check_clock(clock)
        if clock.tick != self._model.clock.tick:
            raise EpimineError(
                f"The model counts in ticks of {self._model.clock.describe(1)}, and a live log must too. "
                "Leave out --resolution."
            )
        self._clock = clock

    def flag(self, batch: EventBatch) -> list[NDArray[np.bool_]]:
        self._unknown += int((self._model.type_codes(batch.types) == len(self._model.types)).sum())
        return []

    def encode(self, piece: pl.DataFrame) -> EncodedEvents:
        times, rows = (piece[name].to_numpy(writable=True) for name in ("time", "row"))
        types, groups = np.zeros((2, piece.height), np.int32)
        return EncodedEvents(times, types, groups, rows, np.zeros(piece.height, np.uint64))

    def take(self, piece: pl.DataFrame, events: EncodedEvents) -> Iterator[pl.DataFrame]:
        for lane, tracker in enumerate(self._trackers):
            if (is_in_lane := events.groups == lane).any():
                times = events.times[is_in_lane]
                reached = np.maximum.accumulate(times if tracker.latest is None else np.maximum(times, tracker.latest))
                events.behind[is_in_lane] = (reached - times).view(np.uint64)
        count = self._count_in_order(events.behind > 0)
        piece, lanes, is_in_time = piece[:count], events.groups[:count], events.behind[:count] == 0
        for lane, tracker in enumerate(self._trackers):
            tracker.add(piece.filter(is_in_time & (lanes == lane)))
        self._last_times = [*self._last_times, *events.times[:count][is_in_time][-2:].tolist()][-2:]
        # The other lane is moved on only by two rows in a row, so that one stray time closes nothing.
        yield from self._advance(min(self._last_times, default=-math.inf))
        if self._late_in_a_row >= MOST_LATE_IN_A_ROW:
            raise EpimineError(
                f"{MOST_LATE_IN_A_ROW} rows in a row, up to row {piece['row'][-1]:,}, are behind the log's time. "
                "Cascades need the rows of all groups in time order: sort the input, or give a longer --lateness."
            )

    def _count_in_order(self, is_late: NDArray[np.bool_]) -> int:
        """How many rows come before the input shows itself to be unsorted."""
        places = np.arange(len(is_late))
        in_a_row = places - np.maximum.accumulate(np.where(is_late, -1 - self._late_in_a_row, places))
        count = min([len(is_late), *(np.flatnonzero(in_a_row >= MOST_LATE_IN_A_ROW)[:1] + 1).tolist()])
        self._late_in_a_row = int(in_a_row[count - 1]) if count else self._late_in_a_row
        return count

    def pass_time(self, silence: float) -> Iterator[pl.DataFrame]:
        if silence == math.inf:
            yield from self._advance(math.inf)
        elif self._last_times and silence >= _SECONDS_TO_TRUST_A_LEAP:
            # A date's seconds pass in silence too, but nothing tells how fast a plain number runs.
            ticks = silence / self._clock.tick - self._lateness if self._clock.dated else 0
            yield from self._advance(self._last_times[-1] + max(math.floor(ticks), 0))

    def _advance(self, now: float) -> Iterator[pl.DataFrame]:
        tables = [*self._cut_short, *(table for tracker in self._trackers for table in tracker.advance(now))]
        self._cut_short = []
        if tables := [table for table in tables if table.height]:
            # In the order in which they happened, however the rows were cut into batches.
            is_closed = pl.col("state") == "closed"
            moment = pl.col("end").cast(pl.Int128) + pl.when(is_closed).then(self._model.window).otherwise(0)
            found = pl.concat(tables).sort(moment, ~is_closed, "row")
            yield cascade_rows(found, found, self._clock).with_columns(found["state"])

    def clear(self, places: Sequence[int]) -> None:
        for lane in places:
            if self._trackers[lane].latest is not None:
                self._cut_short.append(self._trackers[lane].close(math.inf))
            self._trackers[lane] = self._tracker()
        self._last_times = []

    def forget(self) -> None:
        """Nothing is kept for a group that has no recent event."""

    def remarks(self) -> list[str]:
        return [unknown_types_remark(self._unknown)] if self._unknown else []

    def snapshot(self) -> Snapshot:
        lanes = [tracker.to_json() for tracker in self._trackers]
        return Snapshot({"lanes": lanes, "last times": self._last_times, "late rows": self._late_in_a_row}, {})

    def restore(self, facts: dict[str, Any], table_named: Callable[[str, np.dtype], Records]) -> None:
        self._trackers = list(map(self._tracker, facts["lanes"]))
        self._last_times, self._late_in_a_row = facts["last times"], facts["late rows"]


def live_options(model: CauseModel, given: ReadOptions) -> ReadOptions:
    """How to read a live log for a model, unless its cascades cannot be followed."""
    options = model.read_options(given)
    require_distinct_rows(options)
    if options.in_order and model.groups.null_count() == 0:
        raise EpimineError(
            "Live cascades need one time for all groups, and with --in-order each counts its own. "
            "Use `epimine cascades`."
        )
    return options


def load_cascade_kernels(model: CauseModel) -> None:
    """Follow one event for nobody, so that the first real one does not wait for code to load."""
    watcher = CascadeWatcher(model, "unordered", min_events=1)
    watcher.use_clock(model.clock)
    piece = pl.DataFrame({"time": [0], "type": ["A"], "group": ["g"], "row": [1]})
    events = watcher.encode(piece)
    ClockJumpGuard().route(events, 0, watcher.lifetime)
    list(watcher.take(piece, events))
    list(watcher.pass_time(math.inf))
