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

from epimine.automata.advance import EncodedEvents
from epimine.automata.running import LONGEST
from epimine.errors import EpimineError
from epimine.keywords import flag_of
from epimine.live.checkpoint import Checkpoint, Saved
from epimine.live.clock_jumps import TIME_HISTORY, ClockJumpGuard
from epimine.live.consumer import ANY_CLOCK, Consumer, Snapshot
from epimine.live.feed import Arrival, Feed, LiveInput, Position
from epimine.live.forgotten import ForgottenGroups
from epimine.live.reorder import ReorderBuffer
from epimine.live.report import Report
from epimine.log.batch import EventBatch, refine
from epimine.log.clock import Clock, Duration
from epimine.log.debounce import Debouncer
from epimine.log.options import Ties, event_options
from epimine.runtime.locks import sole_use

_EVENTS_AT_ONCE = 1 << 16
_TICK_IS_WHOLE_SECONDS = 0.02  # of silence, after which no more rows of the newest tick are expected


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
        ANY_CLOCK.length(log.options.debounce or 0, "--debounce")
        self._clock: Clock | None = None  # until the first event
        self._position = Position()
        self._checkpoint: Checkpoint | None = None
        self._is_saved = True
        self._report, self._guard, self._forgotten = Report(), ClockJumpGuard(), ForgottenGroups()
        self._debouncer = None if log.options.debounce is None else Debouncer(log.options.debounce)
        self._use_ties(log.options.ties)

    def _use_ties(self, ties: Ties | None) -> None:
        """Unless the user or a checkpoint gives the rule, it is None until the first batch tells the log's format."""
        self._ties, self._consumer = ties, self._consumer_for(ties or "unordered")
        self._sorts_ties = bool(self._consumer.flags) and ties != "row-order"
        schema = {"time": pl.Int64, "type": pl.String, "group": pl.String, "row": pl.Int64}
        flags = dict.fromkeys(["is_ordinary", *self._consumer.flags], pl.Boolean)
        self._buffer = ReorderBuffer(schema | flags, self._sorts_ties, is_wary=bool(self._wait))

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
                    yield from self._counted(
                        self._take(arrival) if isinstance(arrival, Arrival) else self._pause(arrival)
                    )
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
        yield from self._deliver(self._buffer.pass_through(self._frame_of(batch, clock), min(wait, LONGEST)))

    def _pause(self, silence: float) -> Iterator[pl.DataFrame]:
        if self._clock is None:
            return
        # A date's seconds pass in silence too, but nothing tells how fast a plain number runs.
        patience = float(self._wait) if self._clock.dated or not self._wait else math.inf
        if self._buffer and silence >= patience + _TICK_IS_WHOLE_SECONDS:
            self._is_saved = False
            yield from self._deliver(self._buffer.drain())
        yield from self._consumer.pass_time(silence)

    def _use_clock(self, clock: Clock) -> Clock:
        """The finest clock so far: a rotated file starts again from a coarse tick."""
        known = self._clock or clock
        finer = replace(clock, tick=min(known.tick, clock.tick))
        if finer != self._clock:
            self._consumer.use_clock(finer)
            finer.length(self._lateness, "--lateness")
            for part in (self._buffer, self._guard, self._forgotten):
                part.refine(known, finer)
            self._clock = finer
        return finer

    def _frame_of(self, batch: EventBatch, clock: Clock) -> pl.DataFrame:
        assert batch.times is not None
        flags, count = self._consumer.flag(batch), len(batch.rows)
        columns = {
            "time": refine(batch.times, batch.clock, clock),
            "type": batch.types,
            "group": pl.repeat(None, count, dtype=pl.String, eager=True) if batch.groups is None else batch.groups,
            "row": batch.rows,
            "is_ordinary": ~np.logical_or.reduce([np.zeros(count, bool), *flags]),
        }
        return pl.DataFrame(columns | dict(zip(self._consumer.flags, flags, strict=True)))

    def _deliver(self, due: pl.DataFrame) -> Iterator[pl.DataFrame]:
        consumer = self._consumer
        for piece in self._without_chatter(due).iter_slices(_EVENTS_AT_ONCE):
            self._forgotten.check(piece, consumer.lifetime, self._report)
            events, begin = consumer.encode(piece), 0
            while begin < piece.height:
                end = self._guard.route(events, begin, consumer.lifetime)
                routed = EncodedEvents._make(column[begin:end] for column in events)
                yield from consumer.take(piece[begin:end], routed)
                self._report_late(routed)
                if end < piece.height:
                    self._turn_back(int(events.groups[end]), int(events.rows[end]))
                begin = end
            if (forgotten := consumer.forget()) is not None:
                self._forgotten.add(forgotten.names, self._guard.histories["ahead"][~forgotten.kept])
                self._guard.keep(forgotten.kept)

    def _without_chatter(self, due: pl.DataFrame) -> pl.DataFrame:
        assert self._clock is not None
        if self._debouncer is None or due.is_empty():
            return due
        groups = due["group"].fill_null("")
        batch = EventBatch(due["time"].to_numpy(), due["type"], groups, due["row"].to_numpy(), self._clock)
        _, is_chatter = self._debouncer.judge(batch)
        self._debouncer.remember(batch)
        return due.filter(~is_chatter)

    def _report_late(self, events: EncodedEvents) -> None:
        assert self._clock is not None
        if len(late := np.flatnonzero(events.behind)):
            row, time = events.rows[late[0]], self._shown(events.times[late[0]])
            delay = self._clock.describe(int(events.behind[late[0]]))
            self._report.late.add(len(late), f"Row {row:,}, at {time}, is {delay} behind its group.")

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
        return self._clock.times(pl.Series([int(ticks)]))[0]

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
            "debounce": self._debouncer.latest if self._debouncer else [],
            "consumer": consumer.facts,
        }
        return Snapshot(facts, consumer.tables | {"time histories": self._guard.histories})

    def _restore(self, saved: Saved) -> None:
        facts = saved.facts
        if self._ties is None:
            self._use_ties(facts["terms"].get("--ties"))
        terms = self._terms()
        if "--ties" not in facts["terms"]:  # no event has been read
            terms.pop("--ties", None)
        saved.check_terms(terms)
        self._position = Position.from_json(facts["position"])
        if facts["clock"] is None:
            return
        self._use_clock(Clock(**facts["clock"] | {"tick": Fraction(facts["clock"]["tick"])}))
        self._consumer.restore(facts["consumer"], saved.table)
        self._guard = ClockJumpGuard(saved.table("time histories", TIME_HISTORY))
        if (gap := self._log.options.debounce) is not None:
            self._debouncer = Debouncer(gap, facts["debounce"])
        self._forgotten = ForgottenGroups(**facts["forgotten"])
        self._buffer.hold(pl.DataFrame(facts["buffer"]["held"], self._buffer.held.schema))
        self._buffer.latest, self._buffer.previous = facts["buffer"]["times"]
