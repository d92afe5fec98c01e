"""What the search works out once for a log: how to count, the whole log as a projection, and its rows."""

from functools import cached_property, partial
from operator import call

import numpy as np

from epimine.counting.scope import Scope
from epimine.counting.supports import windows_added
from epimine.counting.timeline import EVENTS_WORTH_THREADS, Timeline, build_timeline
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Bytes, Longs, Positions, aligned, grown, signed
from epimine.runtime.jit import kernel
from epimine.runtime.threads import run_short
from epimine.search.query import Query
from epimine.search.serial.rows import FAR, LANES, fill_columns, fill_rows, width_for
from epimine.search.serial.shapes import MOST_PLANES
from epimine.search.serial.state import (
    BY_TYPE,
    NO_LANE,
    PROJECTED_ONE_IN,
    SLACK,
    STEP,
    Projection,
    Records,
    Setting,
    Stack,
    Types,
)

_SHARE_WITH_LANES = 0.75  # of the events, for the whole log to get rows
_FREE_ROW_BYTES, _ROW_BYTES_PER_EVENT = 2**26, 32  # for each table, and for all together
_SHORT_REMAINDER = 32  # events
_FEW_LANES = 12


class PreparedLog:
    def __init__(self, log: SortedEvents, scope: Scope, query: Query, threads: int) -> None:
        self._scope, self._query = scope, query
        self._is_worth_threads = threads > 1 and len(log) > EVENTS_WORTH_THREADS
        line = build_timeline(log, scope, threads)
        self._type_starts, self.counts = line.type_starts, np.diff(line.type_starts)[:-1]
        self._most_events, has_ties = _survey(line)
        self.has_long_windows = self._most_events > _SHORT_REMAINDER
        self._first_type = log.type_codes[query.starts_with] if query.starts_with else None
        self.setting = _setting_of(log, line, scope, query, self._most_events)
        self.whole = _whole_log(line, scope, self.setting, has_ties)
        required = np.zeros(len(self.counts), np.bool_)
        required[[log.type_codes[name] for name in query.include]] = True
        self.types = Types(line.by_type, required, np.full(len(self.counts), NO_LANE, np.uint8), np.empty(0, STEP))
        self._lane_types = np.empty(0, np.int64)

    @cached_property
    def type_supports(self) -> Longs:
        measure = self._scope.measure
        if not (measure.counts_windows or measure.once_per_group):
            return self.counts
        supports, most = np.zeros_like(self.counts), self.setting.window if measure.counts_windows else 1
        _measure_types(self.whole, most, np.full_like(supports, -most), supports)
        return supports

    def begin(self, stack: Stack, floor: int, max_size: int) -> None:
        """Set up the empty prefix, with a step for each type that may be frequent."""
        measure = self._scope.measure
        firsts = np.flatnonzero(self.type_supports >= floor)
        followers = np.flatnonzero(self.counts) if measure.rare_types_may_follow else firsts
        if max_size > 2 and not self.setting.has_max_gap:
            self._share_rows(followers)
        self.types = self.types._replace(followers=self._type_steps(followers))
        if self._first_type is not None:
            firsts = firsts[firsts == self._first_type]
        stack.status["depth"], stack.levels[0] = 0, 0
        stack.steps["code"][: len(self._lane_types)] = self._lane_types
        stack.steps[LANES : LANES + len(firsts)] = self._type_steps(firsts)
        root, lanes = stack.levels[0], self.types.lane_of[followers]
        root["method"], root["missing"], root["types"] = BY_TYPE, len(self._query.include), len(self.counts)
        root["next_step"], root["last_step"], root["step_top"] = LANES, LANES + len(firsts), LANES + len(firsts)
        root["rows"], root["width"], root["has_far"] = (
            LANES,
            _shared_width(len(self._lane_types)),
            self._most_events > FAR,
        )
        if (lanes != NO_LANE).all():
            root["lanes"] = sum(1 << lane for lane in lanes.tolist())

    def _type_steps(self, codes: Longs) -> Records:
        steps = np.empty(len(codes), STEP)
        steps["code"], steps["bound"] = codes, self.type_supports[codes]
        steps["begin"], steps["end"] = self._type_starts[codes], self._type_starts[codes + 1]
        return steps

    def _share_rows(self, followers: Longs) -> None:
        """Give the whole log rows for the commonest of the types that may follow, if those are most of its events."""
        whole, counts = self.whole, self.counts[followers]
        events, tables = len(whole.reach), 2 if len(whole.clock) else 1
        lanes = LANES if LANES * events <= _FREE_ROW_BYTES else _ROW_BYTES_PER_EVENT // tables
        if len(followers) > lanes:
            # Every type then begins with a sweep. Short remainders are quicker to project than to find in a long log,
            # provided that the longest lists fit a projection or can be joined.
            is_long = LANES * events > _FREE_ROW_BYTES
            has_unjoined_lists = self.setting.counts_starts and counts.max() > events // PROJECTED_ONE_IN
            if is_long and not self.has_long_windows and not has_unjoined_lists:
                return
            followers = np.sort(followers[np.argpartition(-counts, lanes)[:lanes]])
        has_them = (self.types.lane_of[followers] != NO_LANE).all()
        if has_them or self.counts[followers].sum() < _SHARE_WITH_LANES * counts.sum():
            return
        width, slots = _shared_width(len(followers)), np.zeros(len(self.counts), np.uint32)
        slots[followers] = np.arange(1, len(followers) + 1)
        length = (events + 1) * width + 2 * LANES
        if tables == 1:
            self.whole = whole._replace(distances=_at_least(whole.distances, length))
            _fill_shared_rows(self.whole, slots, np.empty(events, np.uint32), width, 0)
        else:
            distances = _at_least(whole.distances, len(followers) * (events + 1 + LANES))
            self.whole = whole._replace(distances=distances, delays=_at_least(whole.delays, length))
            only_delays = self.whole._replace(distances=distances[:0])
            fills = [
                partial(
                    _fill_shared_rows, only_delays, slots, np.empty(events, np.uint32), width, self.setting.coarseness
                ),
                partial(fill_columns, self.types.by_type, self._type_steps(followers), events, distances),
            ]
            run_short(call, fills, 2 if self._is_worth_threads else 1)
        self._lane_types, self.types = followers, self.types._replace(lane_of=(slots - 1).astype(np.uint8))


def _shared_width(lanes: int) -> int:
    """Few lanes make long lists, which read nearly every row. Others read few, and none should straddle two lines."""
    return lanes if lanes <= _FEW_LANES else width_for(lanes)


def _at_least(table: Bytes, length: int) -> Bytes:
    return table if len(table) >= length else aligned(length, np.uint8)


def _setting_of(log: SortedEvents, line: Timeline, scope: Scope, query: Query, most_events: int) -> Setting:
    measure, has_max_gap = scope.measure, scope.max_gap is not None
    takes_whole_groups = measure.once_per_group and not has_max_gap
    if takes_whole_groups and scope.window is not None:
        takes_whole_groups = bool((line.reach[log.group_starts[:-1]] == log.group_starts[1:]).all())
    # An absorbed prefix's extensions must all have room for one more step.
    prunes = query.keep != "all" and query.max_size >= most_events and not has_max_gap
    counts_starts = takes_whole_groups or measure.counts_starts
    allows_ticks = measure.counts_windows and line.window <= MOST_PLANES
    if allows_ticks and log.ties != "unordered":
        allows_ticks = not (log.times[1:] == log.times[:-1]).any()
    return Setting(
        measure=line.measure,
        window=line.window,
        has_min_gap=len(line.opens) > 0,
        has_max_gap=has_max_gap,
        counts_starts=counts_starts,
        coarseness=((line.window - 1) // (FAR - 2)).bit_length() if measure.counts_windows else 0,
        adds_starts=(counts_starts or measure.counts_windows) and not (prunes or scope.has_gaps),
        allows_ticks=allows_ticks,
        min_size=query.min_size,
        repeats=bool(query.repeats),
        last_type=log.type_codes[query.ends_with] if query.ends_with else -1,
        prunes_absorbed=prunes,
        absorbs_in_front=takes_whole_groups and not query.starts_with,
    )


def _whole_log(line: Timeline, scope: Scope, setting: Setting, has_ties: bool) -> Projection:
    events, measure = len(line.times), scope.measure
    needs_origin = setting.prunes_absorbed or not (measure.counts_overlaps or setting.counts_starts)
    clock = np.empty(events + SLACK if measure.counts_windows else 0, np.int64)
    if measure.counts_windows:
        _fill_clock(line, clock)
    claimed = line.group_ends if measure.once_per_group else line.after
    return Projection(
        codes=grown(line.types, events + SLACK, events),
        follows=line.opens[line.after] if len(line.opens) else line.after if has_ties else np.empty(0, np.uint32),
        reach=line.reach,
        clock=clock,
        origin=np.arange(events if needs_origin else 0, dtype=np.uint32),
        stops=np.empty(0, np.uint32) if measure.counts_overlaps else claimed,
        closes=line.closes[line.after] if setting.has_max_gap else line.closes,
        distances=np.empty(0, np.uint8),
        delays=np.empty(0, np.uint8),
    )


@kernel
def _survey(line: Timeline) -> tuple[int, bool]:
    """The most events in a window, and whether any instant has several."""
    most_events = most_at_once = 0
    for position in range(len(line.reach)):
        most_events = max(most_events, line.reach[position] - position)
        most_at_once = max(most_at_once, line.after[position] - position)
    return most_events, most_at_once > 1


@kernel
def _fill_clock(line: Timeline, clock: Longs) -> None:
    clock[0] = now = 0
    for position in range(1, len(line.times)):
        clock[position] = now = now + windows_added(line, position - 1, position, position)
    clock[len(line.times)] = now + line.window


@kernel
def _fill_shared_rows(whole: Projection, slots: Positions, marks: Positions, width: int, coarseness: int) -> None:
    for position in range(len(marks)):
        marks[position] = slots[whole.codes[position]]
    fill_rows(whole, marks, signed(0), len(marks), signed(LANES), width, coarseness)


@kernel
def _measure_types(whole: Projection, most: int, latest: Longs, supports: Longs) -> None:
    """An event adds the windows, or the group, that its type's event before does not: `most` at most."""
    for position in range(len(whole.reach)):
        code = whole.codes[position]
        now = whole.clock[position] if len(whole.clock) else signed(whole.stops[position])
        supports[code] += min(now - latest[code], most)
        latest[code] = now
