"""Serial episodes, depth first: each frequent prefix is extended by one step, and threads share the prefixes."""

import threading
from collections.abc import Sequence
from itertools import count

import numpy as np

from epimine.counting.measures import HEAD_CODE, WINDOWS_CODE
from epimine.counting.scope import Scope
from epimine.counting.timeline import Timeline, build_timeline
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import SERIAL
from epimine.log.events import SortedEvents
from epimine.log.options import Ties
from epimine.runtime.arrays import Flags, Longs
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all
from epimine.search.depth_first import frames as field
from epimine.search.depth_first.descend import descend
from epimine.search.depth_first.extend import Lookahead, fill_distances, fill_for_measure
from epimine.search.depth_first.frames import Goal, Stack
from epimine.search.depth_first.stacks import first_stack, resumable, split_off
from epimine.search.depth_first.steps import measure_types
from epimine.search.query import Query
from epimine.search.threshold import Found, Threshold

_RECORDS_PER_CALL = 2**15
_CALL_BITS = 32  # a node is numbered by the kernel call that found it and its place among that call's records
_LOOKAHEAD_TYPES, _LOOKAHEAD_BYTES = 8, 2**22
_PLANES_WINDOW = 128
_EVENTS_WITH_SPARE = 2**22  # a spare stack may take a dozen bytes an event


class DepthFirstSearch:
    """Needs supports that fit 63 bits. It prepares the log once, for runs at any threshold."""

    def __init__(self, log: SortedEvents, scope: Scope, query: Query, threads: int) -> None:
        self.type_names: Sequence[str] = log.type_names
        self.query, self.threads = query, threads
        self.line = build_timeline(log, scope, threads)
        self.type_supports = _type_supports(self.line, threads)
        self.needed = [log.type_codes[name] for name in query.needed]
        self.ahead = _build_lookahead(self.line, scope, log.ties, self.needed, query.max_size, threads)
        self.required = np.zeros(len(log.type_names), np.bool_)
        self.required[[log.type_codes[name] for name in query.include]] = True
        self.last_types = np.array([log.type_codes[query.ends_with]] if query.ends_with else [], np.int64)
        self._first_type = log.type_codes[query.starts_with] if query.starts_with else None

    def first_limits(self, top: int) -> tuple[int, int]:
        bounded = self.needed and self.line.measure != HEAD_CODE
        highest = self.type_supports[self.needed].min() if bounded else self.type_supports.max(initial=0)
        return int(highest), self.query.min_size + len(self.needed) + 3

    def run(self, threshold: Threshold) -> Found:
        return _Run(self, threshold).finish()

    def is_answer(self, records: Longs) -> Flags:
        wanted = (records[:, field.SIZE] >= self.query.min_size) & (records[:, field.MISSING] == 0)
        return wanted & (records[:, field.TYPE] == self.last_types) if len(self.last_types) else wanted

    def root_frames(self, floor: int) -> tuple[Longs, Longs]:
        """A frame for each frequent type, with the commonest on top, and the arena that they refer to."""
        codes = np.flatnonzero(self.type_supports >= floor)
        if self._first_type is not None:
            codes = codes[codes == self._first_type]
        codes = codes[np.argsort(self.type_supports[codes])]
        frames = np.zeros((len(codes), field.FRAME_FIELDS), np.int64)
        frames[:, field.NODE] = frames[:, field.TYPE] = codes
        frames[:, field.SIZE] = frames[:, field.NEXT_BEGIN] = 1
        frames[:, field.SUPPORT] = frames[:, field.LOST] = self.type_supports[codes]
        frames[:, field.MISSING] = len(self.query.include) - self.required[codes].astype(np.int64)
        followers = np.flatnonzero(self.type_supports >= (1 if self.line.measure == HEAD_CODE else floor))
        # The type of --ends-with leads here as at every later step: planes need the types to keep their order.
        followers = followers[np.lexsort([-self.type_supports[followers], ~np.isin(followers, self.last_types)])]
        frames[:, field.ARENA_TOP] = 1 + len(followers)
        frames[:, field.NEXT_END] = field.ANY_TYPE if len(self.line.closes) else 1 + len(followers)
        return frames, np.concatenate([[0], followers])


def _type_supports(line: Timeline, threads: int) -> Longs:
    counts = np.diff(line.type_starts)[:-1]
    if line.measure == HEAD_CODE:
        return counts
    supports, shares = np.empty_like(counts), line.type_starts[:-2] * 4 * threads // (len(line.times) + 1)

    def measure(codes: Longs) -> None:
        measure_types(line, codes, np.empty(counts[codes].max(initial=0), np.int64), supports)

    run_all(measure, np.split(np.arange(len(counts)), np.flatnonzero(np.diff(shares)) + 1), threads)
    return supports


def _build_lookahead(
    line: Timeline, scope: Scope, ties: Ties, needed: list[int], max_size: int, threads: int
) -> Lookahead:
    events, counts = len(line.times), np.diff(line.type_starts)
    rows = min(max(_LOOKAHEAD_TYPES, _LOOKAHEAD_BYTES // (2 * events + 2)), int(np.count_nonzero(counts)))
    most_events = int((line.reach - np.arange(events, dtype=np.uint32)).max(initial=0))
    if max_size <= 2 or len(line.closes) or most_events >= 2**16 - 1:
        rows = 0
    counts[needed] += events
    codes = np.argsort(-counts)[:rows]
    row_of = np.full(len(counts), -1, np.int32)
    row_of[codes] = np.arange(rows)
    has_planes = line.measure in (WINDOWS_CODE, HEAD_CODE) and line.window <= _PLANES_WINDOW and not scope.has_gaps
    has_planes &= ties == "unordered"
    has_clock = scope.measure.counts_windows and rows > 0 and (most_events + 3) * line.window < 2**31
    ahead = Lookahead(
        distances=np.empty((rows, events + 1), np.uint16),
        row_of=row_of,
        most_events=most_events,
        clock=np.empty(events + 2 if has_clock else 0, np.int32),
        has_planes=has_planes,
        earlier=np.empty(events if scope.measure.counts_starts else 0, np.uint32),
    )

    def fill(share: int) -> None:
        if share == 0:
            fill_for_measure(line, ahead, np.zeros(len(counts), np.uint32))
        for row in range(share, rows, threads):
            fill_distances(line, codes[row], ahead.distances[row])

    run_all(fill, range(threads), threads)
    return ahead


class _Run:
    """One search at one threshold. A thread that runs out of prefixes is given half of another's."""

    def __init__(self, search: DepthFirstSearch, threshold: Threshold) -> None:
        self._search, self._threshold = search, threshold
        query = search.query
        # With a spare stack, a thread that runs dry need not wait for another to finish a long step.
        has_spare = search.threads > 1 and len(search.line.times) <= _EVENTS_WITH_SPARE
        self._idle = np.array([search.threads - 1 + has_spare])
        self._enough = min(_RECORDS_PER_CALL, max(64, threshold.top // 8)) if threshold.top else _RECORDS_PER_CALL
        self._changed = threading.Condition()
        self._calls = count(1)
        self._records: dict[int, Longs] = {}
        self._busy, self._abandoned = 0, False
        self._roots, arena = search.root_frames(threshold.floor)
        self._waiting = [first_stack(self._roots, arena, search.line, self._enough)] if query.max_size > 1 else []
        self._admit(self._roots)

    def finish(self) -> Found:
        threads = self._search.threads
        for stack in self._waiting[:1]:  # many runs end sooner than a thread starts
            self._waiting[0] = stack = resumable(stack)
            self._advance(stack)
        if not any(stack.state[field.FRAMES] for stack in self._waiting):
            return self._found()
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
        return self._found()

    def _admit(self, records: Longs) -> None:
        threshold = self._threshold
        threshold.admit(records[:, field.SUPPORT], records[:, field.SIZE], self._search.is_answer(records))

    def _work(self, _: int) -> None:
        while stack := self._next_stack():
            while stack.state[field.FRAMES] and not self._abandoned:
                stack = resumable(stack)
                self._advance(stack)
            del stack
            with self._changed:
                self._busy -= 1
                self._idle[0] += 1
                self._changed.notify_all()

    def _next_stack(self) -> Stack | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._busy or self._abandoned)
            if self._abandoned or not self._waiting:
                return None
            self._busy += 1
            return self._waiting.pop()

    def _advance(self, stack: Stack) -> None:
        search, threshold, state = self._search, self._threshold, stack.state
        with self._changed:
            call, state[field.RECORDS] = next(self._calls), 0
            limits = threshold.floor, threshold.floor_size, threshold.max_size
        goal = Goal(*limits, bool(search.query.repeats), search.required, search.last_types, self._idle)
        descend(search.line, search.ahead, goal, stack, call << _CALL_BITS, self._enough)
        records = stack.records[: state[field.RECORDS]].copy()
        with self._changed:
            self._records[call] = records
            self._admit(records)
            if self._idle[0] and state[field.FRAMES] > 1:
                self._idle[0] -= 1
                self._waiting.append(split_off(stack))
                self._changed.notify()

    def _found(self) -> Found:
        graph = EpisodeGraph(self._search.type_names)
        roots = self._roots[:, : field.RECORD_FIELDS]
        # In the order in which the calls began, every prefix comes before its extensions.
        batches = [self._records.pop(call) for call in sorted(self._records)]
        first_nodes = np.cumsum([0, len(graph), *map(len, batches)])
        records = np.concatenate([roots, *batches])
        longer = records[len(roots) :]
        prefixes = first_nodes[longer[:, field.NODE] >> _CALL_BITS] + (longer[:, field.NODE] & 2**_CALL_BITS - 1)
        nodes = np.concatenate([roots[:, field.NODE], np.arange(len(graph), first_nodes[-1])])
        graph.append(SERIAL, prefixes, longer[:, field.TYPE], longer[:, field.SIZE])
        supports, sizes = records[:, field.SUPPORT], records[:, field.SIZE]
        wanted = self._search.is_answer(records) & self._threshold.passed_by(supports, sizes)
        return Found(graph, nodes, supports).where(wanted)
