"""The one live loop: a feed's events pass a reorder buffer and a guard against clock jumps, and reach a consumer."""

import math
import os
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from fractions import Fraction
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.automata.advance import EncodedEvents
from epimine.automata.running import LONGEST
from epimine.errors import EpimineError
from epimine.keywords import flag_of
from epimine.live.checkpoint import Checkpoint, Saved
from epimine.live.clock_jumps import TIME_HISTORY, ClockJumpGuard
from epimine.live.consumer import ANY_CLOCK, TICK_IS_WHOLE_SECONDS, Consumer, Snapshot, TimedConsumer
from epimine.live.feed import Arrival, Feed, LiveInput, Position
from epimine.live.forgotten import ForgottenGroups
from epimine.live.reorder import LAST_TICK, ReorderBuffer
from epimine.live.report import LiveReport
from epimine.live.shaping import LiveShaper, frame_of
from epimine.live.watermark import MOST_LATE_IN_A_ROW, WATERMARK, Passed, Watermark
from epimine.log.batch import EventBatch
from epimine.log.clock import Clock, Duration
from epimine.log.options import Ties, event_options
from epimine.reading.reader import LeftOut
from epimine.reading.shaping.options import check_shaping
from epimine.runtime.locks import sole_use

_EVENTS_AT_ONCE = 1 << 16


def follow_log(
    log: LiveInput,
    consumer_for: Callable[[Ties], Consumer],
    *,
    lateness: Duration = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    stop: threading.Event | None = None,
) -> Generator[pl.DataFrame, None, None]:
    """A consumer's results as the log's rows arrive, until the log ends or `stop` is set.

    A result counts as delivered when the next is asked for. The checkpoint is locked until the generator is closed.
    """

    def results() -> Generator[pl.DataFrame | None, None, None]:
        loop = _Loop(log, consumer_for, lateness)
        with nullcontext() if checkpoint is None else sole_use(checkpoint):
            feed = loop.open(None if checkpoint is None else Checkpoint(checkpoint))
            yield None
            yield from loop.run(feed, stop or threading.Event())

    opened = results()
    next(opened)  # so that a mistake is raised by this call
    return cast(Generator[pl.DataFrame, None, None], opened)


class _Loop:
    def __init__(self, log: LiveInput, consumer_for: Callable[[Ties], Consumer], lateness: Duration) -> None:
        self._log, self._consumer_for, self._lateness = log, consumer_for, lateness
        self._wait = ANY_CLOCK.length(lateness, "--lateness")
        check_shaping(log.options, ANY_CLOCK)
        self._clock: Clock | None = None  # of the rows; None until the first
        self._position = Position()
        self._checkpoint: Checkpoint | None = None
        self._is_saved = True
        self._report, self._guard, self._forgotten = LiveReport(), ClockJumpGuard(), ForgottenGroups()
        self._watermark = Watermark()
        self._use_ties(log.options.ties)

    def _use_ties(self, ties: Ties | None) -> None:
        """Unless the user or a checkpoint gives the rule, it is None until the first batch tells the log's format."""
        self._ties, self._consumer = ties, self._consumer_for(ties or "unordered")
        self._sorts_ties = bool(self._consumer.flags) and ties != "row-order"
        schema = {"time": pl.Int64, "type": pl.String, "group": pl.String, "row": pl.Int64}
        self._timed = None
        if isinstance(self._consumer, TimedConsumer) and self._consumer.needs_time_order:
            self._timed, schema["passed"] = self._consumer, pl.Int64
            if self._log.options.in_order:
                raise EpimineError(
                    "An absence at either end of a rule needs one time for all groups, and under --in-order each "
                    "group has its own. Leave out either."
                )
        flags = dict.fromkeys(["is_ordinary", *self._consumer.flags], pl.Boolean)
        ends = {"end": pl.Int64} if self._log.options.has_durations else {}
        self._shaper = LiveShaper(self._log.options, ties or "unordered", self._consumer)
        self._buffer = ReorderBuffer(schema | flags | ends, self._sorts_ties, is_wary=bool(self._wait))

    def open(self, checkpoint: Checkpoint | None) -> Feed:
        self._checkpoint = checkpoint
        if checkpoint is not None:
            checkpoint.restore(self._restore)
        log = replace(self._log, options=replace(self._log.options, ties=self._ties))
        feed = Feed(log, self._position, self._report, is_resumable=checkpoint is not None)
        if checkpoint is not None and not checkpoint.exists:
            self._save()  # a path that cannot be written must fail now, not after the first result
            checkpoint.make_due()
        return feed

    def run(self, feed: Feed, stop: threading.Event) -> Iterator[pl.DataFrame]:
        report = self._report
        try:
            with closing(feed.arrivals()) as arrivals:
                for arrival in arrivals:
                    if isinstance(arrival, Arrival):
                        yield from self._counted(self._take(arrival))
                    elif isinstance(arrival, LeftOut):
                        yield from self._counted(self._move_on(arrival))
                    else:
                        yield from self._counted(self._pause(arrival))
                    if self._checkpoint is not None and self._checkpoint.is_due and not self._is_saved:
                        self._save()
                    report.now_and_then(self._remarks)
                    if stop.is_set():
                        break
            # Events that wait for stragglers can go on waiting in a checkpoint, unless the input has ended.
            if self._checkpoint is None or not stop.is_set():
                yield from self._counted(self._pause(math.inf))
            if not self._is_saved:
                self._save()
            if report.bad.count and self._clock is None:
                raise EpimineError(f"No row can be read. The last: {report.bad.latest}")
        finally:
            report.at_the_end(self._consumer.noun, self._remarks())

    def _counted(self, results: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for table in results:
            self._report.results += table.height
            self._is_saved = False
            yield table

    def _remarks(self) -> list[str]:
        return [] if self._clock is None else self._consumer.remarks()

    def _take(self, arrival: Arrival) -> Iterator[pl.DataFrame]:
        batch, self._position = arrival
        self._is_saved = False
        if batch is None:
            return
        if self._ties is None:
            self._use_ties(batch.ties)
        clock = self._use_clock(batch.clock)
        self._report.events += len(batch.rows)
        ticks = self._wait / clock.tick
        wait = math.floor(ticks) + 1 if self._sorts_ties else math.ceil(ticks)
        arrivals = self._on_time(self._frame_of(batch, clock), clock)
        if arrivals.height:
            due = self._buffer.pass_through(arrivals, min(wait, LONGEST))
            yield from self._deliver(self._shaper.take(due, clock, has_whole_ticks=self._sorts_ties))
        yield from self._pass_deadlines(0.0)

    def _move_on(self, rows: LeftOut) -> Iterator[pl.DataFrame]:
        """Rows that are no events still show that deadlines have passed, and that events have lasted."""
        if self._timed is None and not self._log.options.has_durations:
            return
        if self._ties is None:
            self._use_ties(rows.ties)
        clock = self._use_clock(rows.clock)
        factor, lateness = int(rows.clock.tick / clock.tick), min(self._wait // clock.tick, LONGEST)
        reached = None if rows.reached is None else min(rows.reached * factor, LAST_TICK)
        self._is_saved = False
        self._shaper.note_times(rows.last * rows.clock.tick, None if reached is None else reached * clock.tick)
        if self._timed is not None:
            self._watermark.include(rows.first * factor, reached, self._timed.longest_absence, lateness)
            self._timed.begin_at(self._watermark.first)
            yield from self._pass_deadlines(0.0)
        elif reached is not None:
            yield from self._release_before(Passed(reached - lateness), clock)

    def _release_before(self, passed: Passed, clock: Clock) -> Iterator[pl.DataFrame]:
        if self._buffer:
            yield from self._deliver(self._shaper.take(self._buffer.release(passed.until), clock, has_whole_ticks=True))
        yield from self._deliver(self._shaper.before(passed))

    def _on_time(self, arrivals: pl.DataFrame, clock: Clock) -> pl.DataFrame:
        """For a consumer with deadlines, move the log's time on, and leave out the rows that are behind it."""
        if self._timed is None:
            return arrivals
        lateness = min(self._wait // clock.tick, LONGEST)
        passed, behind, count = self._watermark.judge(
            arrivals["time"].to_numpy(), self._timed.longest_absence, lateness
        )
        self._timed.begin_at(self._watermark.first)
        arrivals, behind = arrivals.with_columns(passed=passed).head(count), behind[:count]
        self._report_late(arrivals["row"], arrivals["time"], behind, "the log's time")
        return arrivals.select(self._buffer.held.columns).filter(behind == 0)

    def _pass_deadlines(self, silence: float) -> Iterator[pl.DataFrame]:
        if self._timed is None or self._clock is None:
            return
        if silence == math.inf:
            passed = self._watermark.at_the_end()
        else:
            seconds = Fraction(silence if self._clock.dated and silence >= TICK_IS_WHOLE_SECONDS else 0)
            passed = self._watermark.after((seconds - self._wait) / self._clock.tick)
        yield from self._release_before(passed, self._clock)
        is_final = silence == math.inf and self._checkpoint is None
        yield from self._timed.pass_deadlines(self._shaper.settled(passed, self._clock, is_final))
        if self._watermark.is_out_of_order:
            raise EpimineError(
                f"{MOST_LATE_IN_A_ROW} rows in a row are late. An absence at either end of a rule needs the rows of "
                "all groups in time order: sort the input by time, or give a longer --lateness."
            )

    def _pause(self, silence: float) -> Iterator[pl.DataFrame]:
        if self._clock is None:
            return
        # A date's seconds pass in silence too, but nothing tells how fast a plain number runs.
        patience = float(self._wait) if self._clock.dated or not self._wait else math.inf
        if silence >= patience + TICK_IS_WHOLE_SECONDS:
            if self._buffer:
                self._is_saved = False
                yield from self._deliver(self._shaper.take(self._buffer.drain(), self._clock, has_whole_ticks=True))
            waited = silence if math.isinf(silence) else silence - patience
            yield from self._deliver(self._shaper.wait(waited, may_go_on=self._checkpoint is not None))
        yield from self._consumer.pass_time(silence)
        yield from self._pass_deadlines(silence)

    def _use_clock(self, clock: Clock) -> Clock:
        """The finest clock so far: a rotated file starts again from a coarse tick."""
        known = self._clock or clock
        finer = replace(clock, tick=min(known.tick, clock.tick))
        if finer != self._clock:
            self._consumer.use_clock(self._shaper.clock_of(finer))
            finer.length(self._lateness, "--lateness")
            check_shaping(self._log.options, finer)
            self._shaper.use_clock(finer)
            self._buffer.refine(known, finer)
            self._watermark.refine(known, finer)
            for part in (self._guard, self._forgotten):
                part.refine(self._shaper.clock_of(known), self._shaper.clock_of(finer))
            self._clock = finer
        return finer

    def _frame_of(self, batch: EventBatch, clock: Clock) -> pl.DataFrame:
        flags = dict(zip(self._consumer.flags, self._consumer.flag(batch), strict=True))
        frame = frame_of(batch.on_clock(clock), flags)
        # The ON and OFF rows of a tick must be paired in the order in which they came.
        return frame if self._log.options.state is None else frame.with_columns(is_ordinary=True)

    def _deliver(self, due: pl.DataFrame) -> Iterator[pl.DataFrame]:
        consumer = self._consumer
        for piece in due.iter_slices(_EVENTS_AT_ONCE):
            self._is_saved = False
            self._forgotten.check(piece, consumer.lifetime, self._report)
            events, begin = consumer.encode(piece), 0
            while begin < piece.height:
                end = self._guard.route(events, begin, consumer.lifetime)
                routed = EncodedEvents._make(column[begin:end] for column in events)
                yield from consumer.take(piece[begin:end], routed)
                self._report_late(routed.rows, routed.times, routed.behind, consumer.late_behind)
                if end < piece.height:
                    self._turn_back(int(events.groups[end]), int(events.rows[end]))
                begin = end
            if (forgotten := consumer.forget()) is not None:
                self._forgotten.add(forgotten.names, self._guard.histories["ahead"][~forgotten.kept])
                self._guard.keep(forgotten.kept)

    def _report_late(self, rows: Any, times: Any, behind: NDArray[np.uint64], what: str) -> None:
        assert self._clock is not None
        if len(late := np.flatnonzero(behind)):
            first = int(late[0])
            row, time, delay = (
                rows[first],
                self._shown(times[first]),
                self._shaper.clock_of(self._clock).describe(int(behind[first])),
            )
            self._report.late.add(len(late), f"Row {row:,}, at {time}, is {delay} behind {what}.")

    def _turn_back(self, place: int, row: int) -> None:
        wrong = self._guard.turn_back(place)
        self._consumer.clear(wrong.places)
        time = self._shown(wrong.time)
        self._report.stray.add(
            1,
            f"The group of row {row:,} had reached {time}, but its rows keep to an earlier time. It starts afresh."
            if wrong.row is None
            else f"Row {wrong.row:,}, at {time}, is far ahead of the next rows of its group, which goes on without it.",
        )

    def _shown(self, ticks: int) -> Any:
        assert self._clock is not None
        return self._shaper.clock_of(self._clock).times(pl.Series([int(ticks)]))[0]

    def _terms(self) -> dict[str, Any]:
        reading = event_options(replace(self._log.options, ties=self._ties))
        return self._consumer.terms | {flag_of(name): value for name, value in reading.items()}

    def _save(self) -> None:
        """Every result of the events so far must have been delivered."""
        if self._checkpoint is not None:
            self._checkpoint.save(self._snapshot)
        self._is_saved = True

    def _snapshot(self) -> Snapshot:
        consumer, buffer, clock = self._consumer.snapshot(), self._buffer, self._clock
        facts = {
            "terms": self._terms(),
            "position": self._position.to_json(),
            "clock": clock and asdict(clock) | {"tick": str(clock.tick)},
            "buffer": {"held": buffer.held.to_dict(as_series=False), "times": [buffer.latest, buffer.previous]},
            "forgotten": self._forgotten.to_json(),
            "shaping": self._shaper.to_json(),
            "consumer": consumer.facts,
        }
        tables = consumer.tables | {"time histories": self._guard.histories}
        return Snapshot(facts, tables | {"watermark": self._watermark.table} if self._timed else tables)

    def _restore(self, saved: Saved) -> None:
        facts = saved.facts
        if self._ties is None:
            self._use_ties(facts["terms"].get("--ties"))
        if self._log.options.mask_version is None:  # the saved state names types by the masks that it was made with
            options = replace(self._log.options, mask_version=facts["terms"].get("--mask-version"))
            self._log = replace(self._log, options=options)
        terms = self._terms()
        if "--ties" not in facts["terms"]:  # no event has been read
            terms.pop("--ties", None)
        saved.check_terms(terms)
        self._position = Position.from_json(facts["position"])
        if facts["clock"] is None:
            return
        clock = self._use_clock(Clock(**facts["clock"] | {"tick": Fraction(facts["clock"]["tick"])}))
        self._consumer.restore(facts["consumer"], saved.table)
        self._guard = ClockJumpGuard(saved.table("time histories", TIME_HISTORY))
        self._shaper.restore(facts["shaping"], clock)
        if self._timed:
            self._watermark = Watermark(saved.table("watermark", WATERMARK))
            self._timed.begin_at(self._watermark.first)
        self._forgotten = ForgottenGroups(**facts["forgotten"])
        self._buffer.hold(pl.DataFrame(facts["buffer"]["held"], self._buffer.held.schema))
        self._buffer.latest, self._buffer.previous = facts["buffer"]["times"]
