"""Serial episodes, depth first: each frequent prefix is extended by one step, and threads share the prefixes."""

import threading
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from epimine.counting.measures import GROUPS_CODE, HEAD_CODE, WINDOWS_CODE
from epimine.counting.scope import Scope
from epimine.counting.timeline import build_timeline
from epimine.log.eventlog import EventLog
from epimine.runtime.arrays import Longs, grown
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all
from epimine.search.query import Query
from epimine.search.serial.descend import descend
from epimine.search.serial.listing import Listing, Piece
from epimine.search.serial.preparing import fill_clock, fill_shared_rows, measure_types
from epimine.search.serial.rows import FAR, LANES, width_for
from epimine.search.serial.stacks import Workspace
from epimine.search.serial.state import BY_TYPE, NO_LANE, SLACK, STEP, Goal, Projection, Setting, Table, Types
from epimine.search.threshold import Found, Threshold

_RECORDS_PER_CALL = 2**15
_LONG_LIST = 2**16
_SHARE_WITH_LANES = 0.75  # of the events, for the whole log to get rows


class SerialSearch:
    """Needs supports that fit 62 bits. It prepares the log once, for runs at any threshold."""

    def __init__(self, log: EventLog, scope: Scope, query: Query, threads: int) -> None:
        self.type_names: Sequence[str] = log.type_names
        self.query, self.threads = query, threads
        self.line = line = build_timeline(log, scope, threads)
        self.needed = [log.type_codes[name] for name in query.needed]
        self._first_type = log.type_codes[query.starts_with] if query.starts_with else None
        self._counts = np.diff(line.type_starts)[:-1]
        events, firsts = len(log), log.group_starts[:-1]
        positions = np.arange(events, dtype=np.uint32)
        self._most_events = int((line.reach - positions).max(initial=0))
        whole_groups = (
            line.measure == GROUPS_CODE and not len(line.closes) and (line.reach[firsts] == log.group_starts[1:]).all()
        )
        counts_starts = bool(whole_groups) or line.measure == HEAD_CODE
        prunes = query.keep != "all" and query.max_size >= self._most_events and not len(line.closes)
        follows = line.opens[line.after] if len(line.opens) else line.after
        needs_origin = prunes or (not scope.measure.counts_overlaps and not counts_starts)
        self.whole = Projection(
            codes=grown(line.types, events + SLACK, events),
            follows=follows[:0] if (follows - positions).max(initial=1) == 1 else follows,
            reach=line.reach,
            clock=np.empty(events + 1 if line.measure == WINDOWS_CODE else 0, np.int64),
            origin=positions if needs_origin else np.empty(0, np.uint32),
            stops=line.group_ends if line.measure == GROUPS_CODE else line.after,
            closes=line.closes[line.after] if len(line.closes) else line.closes,
            distances=np.empty(0, np.uint8),
            delays=np.empty(0, np.uint8),
        )
        if line.measure == WINDOWS_CODE:
            fill_clock(line, self.whole.clock)
        required = np.zeros(len(log.type_names), np.bool_)
        required[[log.type_codes[name] for name in query.include]] = True
        self.setting = Setting(
            measure=line.measure,
            window=line.window,
            has_max_gap=len(line.closes) > 0,
            min_size=query.min_size,
            counts_starts=counts_starts,
            coarseness=((line.window - 1) // (FAR - 2)).bit_length() if line.measure == WINDOWS_CODE else 0,
            has_planes=not (prunes or scope.has_gaps)
            and (
                counts_starts
                or (line.measure == WINDOWS_CODE and (log.ties == "unordered" or bool(np.diff(self.whole.clock).all())))
            ),
            repeats=bool(query.repeats),
            last_type=log.type_codes[query.ends_with] if query.ends_with else -1,
            prunes_absorbed=prunes,
            absorbs_in_front=bool(whole_groups) and not query.starts_with,
        )
        self.types = Types(line.by_type, required, np.full(len(log.type_names), NO_LANE, np.uint8))
        self._laned = np.empty(0, np.int64)
        self.workspaces: list[Workspace] = []

    def _type_steps(self, codes: Longs) -> Table:
        steps = np.empty(len(codes), STEP)
        steps["code"], steps["begin"], steps["end"] = (
            codes,
            self.line.type_starts[codes],
            self.line.type_starts[codes + 1],
        )
        steps["bound"] = 2**63 - 1
        return steps

    @cached_property
    def type_supports(self) -> Longs:
        if self.line.measure == HEAD_CODE:
            return self._counts
        steps = self._type_steps(np.arange(len(self._counts)))
        starts, ends, masks = np.empty((3, self._counts.max(initial=0) + SLACK), np.uint32)
        measure_types(self.setting, self.line.by_type, self.whole, steps, starts, ends, masks)
        return steps["bound"].copy()

    def first_limits(self, top: int) -> tuple[int, int]:
        bounded = self.needed and self.line.measure != HEAD_CODE
        highest = self.type_supports[self.needed].min() if bounded else self.type_supports.max(initial=0)
        return int(highest), self.query.min_size + len(self.needed) + 3

    def run(self, threshold: Threshold) -> Found:
        found = self.listing(threshold).found()
        return found.where(threshold.passed_by(found.supports, found.sizes))

    def listing(self, threshold: Threshold) -> Listing:
        if not self.workspaces:
            self.workspaces = [Workspace(self.whole, len(self._counts), _RECORDS_PER_CALL) for _ in range(self.threads)]
        self._begin(self.workspaces[0], threshold)
        return _Run(self, threshold).finish()

    def _begin(self, workspace: Workspace, threshold: Threshold) -> None:
        """Set up the empty prefix, with a step for each frequent type."""
        is_head = self.line.measure == HEAD_CODE
        supports = self.type_supports if self.line.measure == WINDOWS_CODE else self._counts
        firsts = np.flatnonzero(supports >= threshold.floor)
        followers = np.flatnonzero(self._counts) if is_head else firsts
        if threshold.max_size > 2 and not len(self.line.closes):
            self._share_rows(followers)
        if self._first_type is not None:
            firsts = firsts[firsts == self._first_type]
        stack, lanes = workspace.stack, self.types.lane_of[followers]
        stack.status[0], stack.levels[0] = 0, 0
        stack.steps["code"][: len(self._laned)] = self._laned
        stack.steps[LANES : LANES + len(firsts)] = self._type_steps(firsts)
        root = stack.levels[0]
        root["method"], root["missing"], root["next_step"] = BY_TYPE, len(self.query.include), LANES
        root["types"] = len(self._counts)
        root["last_step"] = root["step_top"] = LANES + len(firsts)
        root["rows"], root["width"], root["has_far"] = LANES, width_for(len(self._laned)), self._most_events > FAR
        if (lanes != NO_LANE).all():
            root["lanes"] = sum(1 << lane for lane in lanes.tolist())

    def _share_rows(self, followers: Longs) -> None:
        """Give the whole log rows for the commonest of the types that may follow, if those are most of its events."""
        has_clock, events = len(self.whole.clock) > 0, len(self.line.times)
        counts = self._counts[followers]
        if len(followers) > LANES:
            followers = np.sort(followers[np.argpartition(-counts, LANES)[:LANES]])
        if (self.types.lane_of[followers] != NO_LANE).all():
            return
        if self._counts[followers].sum() < _SHARE_WITH_LANES * counts.sum():
            return
        width, slots = width_for(len(followers)), np.zeros(len(self._counts), np.uint32)
        slots[followers] = np.arange(1, len(followers) + 1)
        length = (events + 1) * width + 2 * LANES
        self.whole = self.whole._replace(
            distances=np.empty(length, np.uint8), delays=np.empty(length if has_clock else 0, np.uint8)
        )
        fill_shared_rows(self.whole, slots[self.line.types], LANES, width, self.setting.coarseness)
        self._laned = followers
        self.types = self.types._replace(lane_of=(slots - 1).astype(np.uint8))


class _Run:
    """One search at one threshold. A thread that runs out of prefixes is given some of another's."""

    def __init__(self, search: SerialSearch, threshold: Threshold) -> None:
        self._search, self._threshold = search, threshold
        self._ready, self._spare = search.workspaces[:1], search.workspaces[1:]
        self._idle = np.array([len(self._spare)])
        self._enough = min(_RECORDS_PER_CALL, max(64, threshold.top // 8)) if threshold.top else _RECORDS_PER_CALL
        self._changed = threading.Condition()
        self._pieces: list[Piece] = []
        self._abandoned = False

    def finish(self) -> Listing:
        threads, first = self._search.threads, self._ready[0]
        self._advance(first)  # many runs end sooner than a thread starts
        if not first.is_done or len(self._ready) > 1:
            try:
                with progress("Mining") as shown:
                    run_all(
                        self._work,
                        range(threads),
                        threads,
                        lambda _: shown.advance(0, f"{self._threshold.visited:,} episodes"),
                    )
            finally:
                with self._changed:
                    self._abandoned = True
                    self._changed.notify_all()
        return Listing(self._search.type_names, self._pieces)

    def _work(self, _: int) -> None:
        while workspace := self._next_workspace():
            while not (workspace.is_done or self._abandoned):
                self._advance(workspace)
            with self._changed:
                self._spare.append(workspace)
                self._idle[0] = len(self._spare)
                self._changed.notify_all()

    def _next_workspace(self) -> Workspace | None:
        with self._changed:
            everyone = len(self._search.workspaces)
            self._changed.wait_for(lambda: self._ready or len(self._spare) == everyone or self._abandoned)
            return self._ready.pop() if self._ready and not self._abandoned else None

    def _advance(self, workspace: Workspace) -> None:
        search, threshold = self._search, self._threshold
        workspace.make_room()
        stack = workspace.stack
        path = stack.path[: stack.status["depth"][0]].copy()
        with self._changed:
            goal = Goal(threshold.floor, threshold.floor_size, threshold.max_size, self._enough, _LONG_LIST, self._idle)
        descend(search.setting, search.types, search.whole, goal, stack, workspace.scratch)
        with self._changed:
            if self._spare and workspace.share_with(self._spare[-1]):
                self._ready.append(self._spare.pop())
                self._idle[0] = len(self._spare)
                self._changed.notify()
        if count := stack.status["records"][0]:
            records, answers = stack.records[:count].copy(), stack.answers[:count].copy()
            with self._changed:
                self._pieces.append(Piece(path[: records["size"][0] - 1], records, answers))
                threshold.admit(records["support"], records["size"], answers)
