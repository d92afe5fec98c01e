"""Shaping events as they arrive, for `count -`, `stream` and `watch`."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch, joined
from epimine.log.build import compact, stable_order
from epimine.log.clock import Clock
from epimine.log.debounce import Debouncer
from epimine.log.events import IS_END, UNENDED
from epimine.log.names import Names
from epimine.log.options import ReadOptions
from epimine.reading.shaping.options import Shaping
from epimine.reading.shaping.periods import part_names, periods_of, session_names
from epimine.reading.shaping.steps import END_OF, ends_by_state
from epimine.reading.text import UNDECODED
from epimine.reading.times.moments import tick_at

_LAST_TICK = 2**63 - 1


def remembers_events(options: ReadOptions) -> bool:
    """Whether shaping an event depends on others, apart from debouncing."""
    waits_for_off = options.state is not None and options.max_duration is not None
    counts = options.session_gap is not None or (options.in_order and options.has_times)
    return waits_for_off or counts or options.with_ends or options.min_duration is not None


def late_row_cause(row: int, flag: str = "--debounce", among: str = "one of its type") -> str:
    return (
        f"Row {row:,} is earlier than {among} before it, and {flag} needs a stream in time order. Sort the rows first."
    )


class OnePassShaper:
    """Gives each batch as `read` would shape it, as far as the rows so far allow, but does not merge ties.

    An event whose duration is still in doubt is held, with all rows after it, and an end waits for its time.
    Rows out of order are refused where they would change the result, unless the log `is_live`.
    """

    def __init__(self, options: ReadOptions, *, is_live: bool = False) -> None:
        self._options, self._is_live = options, is_live
        self.outside_limits = self.debounced = 0
        self._held: EventBatch | None = None  # rows from the tick of the first event whose duration is in doubt
        self._open: EventBatch | None = None  # events whose ends are still to be given
        self._now = self._last_time = -Fraction(_LAST_TICK)  # the time of the last row; the latest of any, or of an end
        self._debouncer = None if options.debounce is None else Debouncer(options.debounce)
        # A session goes on while events of any type follow each other closely, which is chatter by another name.
        self._group_times = Debouncer(options.session_gap or 0)
        self._sessions, self._positions = _RunningCounts(), _RunningCounts()
        self._limits_by_state = (
            options.state is not None and (options.min_duration, options.max_duration) != (None,) * 2
        )

    def use_clock(self, clock: Clock) -> None:
        """Go on with a clock that is no coarser than the last."""
        self._held, self._open = (each and each.on_clock(clock) for each in (self._held, self._open))

    def take(self, batch: EventBatch, *, has_whole_ticks: bool = False) -> EventBatch:
        """The events that are settled once these rows have come. With `has_whole_ticks`, their last tick is over."""
        if batch.times is None:
            return batch
        shaping, rows = Shaping(self._options, batch.clock), batch
        if (self._options.with_ends or self._limits_by_state) and not self._is_live:
            self._require_time_order(batch)
        self._now = int(batch.times[-1]) * batch.clock.tick
        self.use_clock(batch.clock)
        if batch.ends is not None:
            latest = max(batch.times.max(), batch.ends.max(where=batch.ends != UNENDED, initial=IS_END))
            self._last_time = max(self._last_time, int(latest) * batch.clock.tick)
            rows = self._paired(joined([self._held, batch]))
        now = int(batch.times[-1])
        return self._release(rows, shaping, now, now if has_whole_ticks else now - 1)

    def note_times(self, last: Fraction, reached: Fraction | None) -> None:
        """Take the log's last time, and any time that it has reached, from rows that were left out."""
        self._last_time, self._now = max(self._last_time, last), self._now if reached is None else reached

    def wait(self, seconds: float) -> EventBatch | None:
        """The events that are settled once a live log has been silent for so long, and its last tick is over."""
        if (rows := self._waiting_rows()) is None:
            return None
        tick = rows.clock.tick
        now = math.floor(self._now / tick)
        passed = math.floor(Fraction(seconds) / tick) if rows.clock.dated else 0
        return self._release(rows, Shaping(self._options, rows.clock), min(now + passed, _LAST_TICK), now)

    def reach(self, tick: int) -> EventBatch | None:
        """The events that are settled once a live log's time has passed a tick, though no row shows it."""
        if (rows := self._waiting_rows()) is None:
            return None
        tick = max(-_LAST_TICK, min(tick, _LAST_TICK - 1))
        return self._release(rows, Shaping(self._options, rows.clock), tick, tick)

    def settled_before(self, clock: Clock) -> int:
        """The tick from which on nothing can be said: that of the first held row, or `--end`."""
        end = _LAST_TICK if self._options.end is None else tick_at(self._options.end, "--end", clock, self._options)
        if not self._held or self._held.times is None:
            return end
        return min(end, int(self._held.times[0]))

    def last_tick(self, clock: Clock) -> int:
        return math.floor(self._last_time / clock.tick)

    def finish(self, last_time: Fraction | None = None) -> EventBatch | None:
        """The rest, at the end of the input. Its last time may come from rows that were left out."""
        if (rows := self._waiting_rows()) is None:
            return None
        last = math.floor((self._last_time if last_time is None else last_time) / rows.clock.tick)
        return self._release(rows, Shaping(self._options, rows.clock), min(last, _LAST_TICK), None)

    def _waiting_rows(self) -> EventBatch | None:
        """The rows that are held, which may be none; None if no end waits either."""
        if self._held:
            return self._held
        return self._open.take(slice(0)) if self._open else None

    def _require_time_order(self, batch: EventBatch) -> None:
        assert batch.times is not None
        is_late = np.append(int(batch.times[0]) * batch.clock.tick < self._now, batch.times[1:] < batch.times[:-1])
        if is_late.any():
            flag = "--with-ends" if self._options.with_ends else "--state with --min-duration or --max-duration"
            raise EpimineError(late_row_cause(batch.rows[is_late.argmax()], flag, "the one"))

    def _paired(self, rows: EventBatch) -> EventBatch:
        """The rows without those that are OFF, which give their times to the events that they end."""
        if self._options.state is None:
            return rows
        assert rows.ends is not None
        if self._options.with_ends or self._limits_by_state:
            both = joined([self._open, replace(rows, columns=None)])
            assert both.times is not None
            assert both.ends is not None
            ends, count = ends_by_state(both.times, both.ends, _pair_codes(both), None), len(both) - len(rows)
            self._open, rows = self._open and replace(self._open, ends=ends[:count]), replace(rows, ends=ends[count:])
        return rows.take(np.asarray(rows.ends != IS_END))

    def _release(self, rows: EventBatch, shaping: Shaping, now: int, over: int | None) -> EventBatch:
        """`now` is the time that the log has reached, and `over` its last tick that is over: None at its end."""
        if shaping.limits_durations:
            rows = self._within_limits(rows, shaping, now, is_final=over is None)
            if self._held and over is not None:
                assert self._held.times is not None
                over = min(over, int(self._held.times[0]) - 1)
        is_chatter = self._chatter(rows)
        events = rows.take(~is_chatter) if is_chatter.any() else rows
        if self._options.with_ends:
            self._keep_open(rows, is_chatter)
            events = self._with_ends(events, _LAST_TICK - 1 if over is None else over)
        return self._in_parts(events, shaping)

    def _within_limits(self, rows: EventBatch, shaping: Shaping, now: int, is_final: bool) -> EventBatch:
        times, ends = rows.times, rows.ends
        assert times is not None
        assert ends is not None
        is_kept, is_unended = shaping.within_limits(times, ends, now), ends == UNENDED
        if shaping.max_duration is None:
            in_doubt = is_unended & ~is_kept
        elif self._options.state is not None:  # an OFF row may yet come in time
            in_doubt = is_unended & ((np.maximum(times, now) - times).view(np.uint64) <= shaping.max_duration)
        else:
            in_doubt = np.zeros(len(rows), bool)
        settled = len(rows) if is_final or not in_doubt.any() else int((times == times[in_doubt.argmax()]).argmax())
        self._held = rows.take(slice(settled, None))
        self.outside_limits += settled - int(is_kept[:settled].sum())
        return rows.take(np.flatnonzero(is_kept[:settled]))

    def _chatter(self, rows: EventBatch) -> NDArray[np.bool_]:
        if self._debouncer is None or not len(rows):
            return np.zeros(len(rows), bool)
        verdict = self._debouncer.take(rows)
        if verdict.is_late.any() and not self._is_live:
            raise EpimineError(late_row_cause(rows.rows[verdict.is_late.argmax()]))
        self.debounced += int(verdict.is_chatter.sum())
        return verdict.is_chatter

    def _keep_open(self, rows: EventBatch, is_chatter: NDArray[np.bool_]) -> None:
        events = joined([self._open, replace(rows, columns=None)])
        is_kept = np.append(np.ones(len(events) - len(rows), bool), ~is_chatter)
        if rows.ties == "unordered" and len(rows):  # a row that repeats another only lengthens it
            table = pl.DataFrame({"pair": _pair_codes(events), "time": events.times, "end": events.ends})
            merged = table.select(pl.col("end").max().over("pair", "time"), _is_first("time"))
            events = replace(events, ends=merged["end"].to_numpy())
            is_kept &= merged["is_first"].to_numpy()
        self._open = events.take(is_kept)

    def _with_ends(self, events: EventBatch, over: int) -> EventBatch:
        """The events, and among them the ends up to the tick `over`, each after the starts of its tick."""
        waiting = self._open
        assert waiting is not None
        assert waiting.times is not None
        assert waiting.ends is not None
        assert events.times is not None
        is_due = waiting.ends <= over
        may_end = (waiting.ends != UNENDED) | (waiting.times > over) | (self._options.state is not None)
        self._open = waiting.take(~is_due & may_end)
        if self._options.end is not None:
            is_due &= waiting.ends < tick_at(self._options.end, "--end", events.clock, self._options)
        due = waiting.take(is_due)
        if not len(due):
            return events
        columns = None if events.columns is None else events.columns.clear(len(due))
        due = replace(due, times=due.ends, types=END_OF + due.types, ends=np.full(len(due), IS_END), columns=columns)
        if events.ties == "unordered":
            table = pl.DataFrame({"pair": _pair_codes(due), "time": due.times})
            due = due.take(table.select(_is_first("time")).to_series().to_numpy())
        assert due.times is not None
        # A late row of a live log keeps its place, as it does where no end is due.
        order = stable_order(np.concatenate([np.maximum.accumulate(events.times), due.times]))
        return replace(joined([events, due]), source=events.source).take(order)

    def _in_parts(self, events: EventBatch, shaping: Shaping) -> EventBatch:
        options = self._options
        if not len(events):
            return replace(events, clock=Clock()) if options.in_order else events
        assert events.times is not None
        if shaping.session_gap or (options.in_order and options.has_times):
            verdict = self._group_times.take(replace(events, types=pl.repeat("", len(events), eager=True)))
            if verdict.is_late.any() and not self._is_live:
                flag = "--session-gap" if shaping.session_gap else "--in-order with times"
                raise EpimineError(late_row_cause(events.rows[verdict.is_late.argmax()], flag, "one of its group"))
            if shaping.session_gap:
                numbers = self._sessions.add(events.groups, ~verdict.is_chatter & ~verdict.steps_back)
                events = replace(events, groups=session_names(events.groups, numbers))
        if period := shaping.period:
            assert events.times is not None
            firsts, names = periods_of(events.times, events.clock, period)
            periods = names.gather(np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(events))))
            events = replace(events, groups=part_names(events.groups, periods))
        if options.in_order:
            positions = self._positions.add(events.groups, np.ones(len(events), bool))
            events = replace(events, times=positions, clock=Clock())
        return events

    def to_json(self) -> dict[str, Any]:
        """A checkpoint stores this, so its keys are part of that format."""
        return {
            "held": _batch_to_json(self._held),
            "open": _batch_to_json(self._open),
            "times": [str(self._now), str(self._last_time)],
            "debounce": self._debouncer.latest if self._debouncer else [],
            "group times": self._group_times.latest,
            "sessions": self._sessions.to_json(),
            "positions": self._positions.to_json(),
        }

    def restore(self, facts: dict[str, Any], like: EventBatch) -> None:
        """Go on from `to_json`, of which parts may be missing. `like` has the clock and the ties of that time."""
        self._held, self._open = (_batch_from_json(facts.get(name), like) for name in ("held", "open"))
        self._now, self._last_time = map(Fraction, facts.get("times", (self._now, self._last_time)))
        if self._options.debounce is not None:
            self._debouncer = Debouncer(self._options.debounce, facts["debounce"])
        self._group_times = Debouncer(self._options.session_gap or 0, facts.get("group times", ()))
        self._sessions, self._positions = (_RunningCounts(*facts.get(name, ())) for name in ("sessions", "positions"))


class _RunningCounts:
    """A count for each group that has been seen."""

    def __init__(self, groups: list[str] | None = None, counts: list[int] | None = None) -> None:
        self._groups, self._counts = Names(groups or ()), np.array(counts or [], np.int64)

    def add(self, groups: pl.Series | None, is_counted: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Each event's group's count once the event has been counted."""
        count = len(is_counted)
        codes = np.full(count, self._groups.code("")) if groups is None else self._groups.encode(groups)
        if (missing := len(self._groups) - len(self._counts)) > 0:
            self._counts = np.append(self._counts, np.zeros(missing + len(self._counts) // 2, np.int64))
        order = stable_order(codes)
        codes, added = codes[order], is_counted[order]
        totals, firsts = np.cumsum(added, dtype=np.int64), np.flatnonzero(np.diff(codes, prepend=-1))
        totals += self._counts[codes] - np.repeat(totals[firsts] - added[firsts], np.diff(firsts, append=count))
        self._counts[codes] = totals
        in_order = np.empty(count, np.int64)
        in_order[order] = totals
        return in_order

    def to_json(self) -> list[Any]:
        return [self._groups.names, self._counts[: len(self._groups)].tolist()]


def _pair_codes(events: EventBatch) -> NDArray[np.uint32]:
    """Numbers that are equal for events of one type and group."""
    pairs = events.types if events.groups is None else events.types + UNDECODED + events.groups
    return compact(pairs).to_physical().to_numpy()


def _is_first(time: str) -> pl.Expr:
    return pl.struct("pair", time).is_first_distinct().alias("is_first")


def _batch_to_json(batch: EventBatch | None) -> dict[str, Any] | None:
    if not batch:
        return None
    columns = batch.aligned_columns()
    kept = columns.pop("columns", pl.DataFrame())
    return pl.DataFrame(columns).to_dict(as_series=False) | {"columns": kept.to_dict(as_series=False)}


def _batch_from_json(record: dict[str, Any] | None, like: EventBatch) -> EventBatch | None:
    if record is None:
        return None
    columns: dict[str, Any] = {"groups": None, "columns": pl.DataFrame(kept) if (kept := record["columns"]) else None}
    for name in record.keys() - {"columns"}:
        values = pl.Series(record[name])
        columns[name] = values if values.dtype == pl.String else values.to_numpy()
    return replace(like, **columns)
