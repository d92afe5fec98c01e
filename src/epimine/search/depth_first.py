"""Serial episodes, depth first: each frequent prefix is extended by one step, and threads share the prefixes."""

import threading
from collections.abc import Sequence
from itertools import count

import numpy as np

from epimine.kernels import descend as kernel
from epimine.kernels.arrays import Flags, Ints, Longs, grown
from epimine.kernels.descend import Goal, Stack, descend, measure_types
from epimine.kernels.extend import TOO_FAR, Lookahead, fill_distances, fill_for_measure
from epimine.kernels.nodes import SERIAL
from epimine.kernels.planes import BLOCK_WORDS, whole_blocks
from epimine.kernels.timeline import HEAD, Timeline, build_timeline
from epimine.log.eventlog import EventLog, Ties
from epimine.log.scope import Scope
from epimine.runtime.memory import require_memory
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all
from epimine.search.graph import EpisodeGraph
from epimine.search.query import Query
from epimine.search.threshold import Found, Threshold

_RECORDS_PER_CALL = 2**15
_CALL_BITS = 32  # a node is numbered by the kernel call that found it and its place among that call's records
_LOOKAHEAD_TYPES, _LOOKAHEAD_BYTES = 16, 2**23
_PLANES_WINDOW = 128

_Share = tuple[Longs, Longs, Ints]  # frames, the arena that they refer to, and their path


class DepthFirstSearch:
    """Needs supports that fit 63 bits. It prepares the log once, for runs at any threshold."""

    def __init__(self, log: EventLog, scope: Scope, query: Query, threads: int) -> None:
        self.type_names: Sequence[str] = log.type_names
        self.query, self.threads = query, threads
        self.line = build_timeline(log, scope, threads)
        self.type_supports = _type_supports(self.line, threads)
        self.needed = [log.type_codes[name] for name in query.needed]
        self.ahead = _build_lookahead(self.line, scope, log.ties, self.needed, query.max_size, threads)
        self.required = np.zeros(len(log.type_names), np.bool_)
        self.required[[log.type_codes[name] for name in query.include]] = True
        self.first_type, self.last_type = (
            log.type_codes[name] if name else -1 for name in (query.starts_with, query.ends_with)
        )

    def first_limits(self, top: int) -> tuple[int, int]:
        bounded = self.needed and self.line.measure != HEAD
        highest = self.type_supports[self.needed].min() if bounded else self.type_supports.max(initial=0)
        return int(highest), self.query.min_size + len(self.needed) + 3

    def run(self, threshold: Threshold) -> Found:
        return _Run(self, threshold).finish()

    def is_answer(self, records: Longs) -> Flags:
        wanted = (records[:, kernel.SIZE] >= self.query.min_size) & (records[:, kernel.MISSING] == 0)
        return wanted & (records[:, kernel.TYPE] == self.last_type) if self.last_type >= 0 else wanted

    def first_share(self, floor: int) -> _Share:
        """A frame for each frequent type, with the commonest on top: that raises a rising threshold soonest."""
        codes = np.flatnonzero(self.type_supports >= floor)
        if self.first_type >= 0:
            codes = codes[codes == self.first_type]
        codes = codes[np.argsort(self.type_supports[codes])]
        frames = np.zeros((len(codes), kernel.FRAME_FIELDS), np.int64)
        frames[:, kernel.NODE] = frames[:, kernel.TYPE] = codes
        frames[:, kernel.SIZE] = frames[:, kernel.NEXT_BEGIN] = 1
        frames[:, kernel.SUPPORT] = self.type_supports[codes]
        frames[:, kernel.MISSING] = len(self.query.include) - self.required[codes].astype(np.int64)
        followers = np.flatnonzero(self.type_supports >= (1 if self.line.measure == HEAD else floor))
        followers = followers[np.argsort(-self.type_supports[followers])]
        frames[:, kernel.ARENA_TOP] = 1 + len(followers)
        frames[:, kernel.NEXT_END] = kernel.ANY_TYPE if len(self.line.closes) else 1 + len(followers)
        return frames, np.concatenate([[0], followers]), np.zeros(64, np.int32)


def _type_supports(line: Timeline, threads: int) -> Longs:
    counts = np.diff(line.type_starts)[:-1]
    if line.measure == HEAD:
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
    windows_are_long = (
        events >= TOO_FAR and (line.reach[: 1 - TOO_FAR] >= np.arange(TOO_FAR - 1, events, dtype=np.uint32)).any()
    )
    if max_size <= 2 or len(line.closes) or windows_are_long:
        rows = 0
    counts[needed] += events
    codes = np.argsort(-counts)[:rows]
    row_of = np.full(len(counts), -1, np.int32)
    row_of[codes] = np.arange(rows)
    has_planes = scope.measure in ("windows", "head") and line.window <= _PLANES_WINDOW and not scope.has_gaps
    has_planes &= ties == "unordered"
    ahead = Lookahead(
        distances=np.empty((rows, events + 1), np.uint16),
        row_of=row_of,
        clock=np.empty(events + 2 if scope.measure == "windows" and rows else 0, np.int64),
        has_planes=has_planes,
        earlier=np.empty(events if scope.measure == "head" else 0, np.uint32),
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
        self._idle = np.array([search.threads - 1])
        self._goal = Goal(
            0,
            0,
            self._idle,
            search.required,
            np.array([search.last_type])[: int(search.last_type >= 0)],
            threshold.max_size,
            bool(query.repeats),
        )
        self._enough = min(_RECORDS_PER_CALL, max(64, threshold.top // 8)) if threshold.top else _RECORDS_PER_CALL
        self._changed = threading.Condition()
        self._calls = count(1)
        self._records: dict[int, Longs] = {}
        self._busy, self._abandoned = 0, False
        share = search.first_share(threshold.floor)
        self._roots, self._waiting = share[0], [share] if query.max_size > 1 else []
        self._admit(self._roots)

    def finish(self) -> Found:
        threads = self._search.threads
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
        threshold.admit(records[:, kernel.SUPPORT], records[:, kernel.SIZE], self._search.is_answer(records))

    def _work(self, _: int) -> None:
        events, types = len(self._search.line.times), len(self._search.type_names)
        stack = Stack(
            state=np.zeros(3, np.int64),
            frames=np.empty((0, kernel.FRAME_FIELDS), np.int64),
            arena=np.empty(0, np.int64),
            path=np.empty(0, np.int32),
            records=np.empty((self._enough + types, kernel.RECORD_FIELDS), np.int64),
            steps=np.empty((types, 4), np.int64),
            tallies=np.zeros((types, 3), np.int64),
            present=np.empty(types + 1, np.int32),
            hits=np.empty(2 * events + types + 1, np.int64),
            plane_rows=np.zeros(types, np.int32),
        )
        while share := self._next_share():
            frames, lists, path = share
            stack = _with_room(stack._replace(path=path), len(frames) + types, len(lists) + events)
            stack.frames[: len(frames)], stack.arena[: len(lists)] = frames, lists
            stack.state[kernel.FRAMES] = len(frames)
            stack = self._exhaust(stack)
            with self._changed:
                self._busy -= 1
                self._idle[0] += 1
                self._changed.notify_all()

    def _next_share(self) -> _Share | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._busy or self._abandoned)
            if self._abandoned or not self._waiting:
                return None
            self._busy += 1
            return self._waiting.pop()

    def _exhaust(self, stack: Stack) -> Stack:
        search, state = self._search, stack.state
        while state[kernel.FRAMES] and not self._abandoned:
            with self._changed:
                call, state[kernel.RECORDS] = next(self._calls), 0
                goal = self._goal._replace(floor=self._threshold.floor, floor_size=self._threshold.floor_size)
            descend(search.line, search.ahead, goal, stack, call << _CALL_BITS, self._enough)
            records = stack.records[: state[kernel.RECORDS]].copy()
            with self._changed:
                self._records[call] = records
                self._admit(records)
                if self._idle[0] and state[kernel.FRAMES] > 1:
                    self._idle[0] -= 1
                    self._waiting.append(_split_off(stack))
                    self._changed.notify()
            stack = _with_room(stack, state[kernel.FRAMES] + len(stack.steps), state[kernel.ARENA_WANTED])
        return stack

    def _found(self) -> Found:
        graph = EpisodeGraph(self._search.type_names)
        roots = self._roots[:, : kernel.RECORD_FIELDS]
        # In the order in which the calls began, every prefix comes before its extensions.
        batches = [self._records.pop(call) for call in sorted(self._records)]
        first_nodes = np.cumsum([0, len(graph), *map(len, batches)])
        records = np.concatenate([roots, *batches])
        longer = records[len(roots) :]
        prefixes = first_nodes[longer[:, kernel.NODE] >> _CALL_BITS] + (longer[:, kernel.NODE] & 2**_CALL_BITS - 1)
        nodes = np.concatenate([roots[:, kernel.NODE], np.arange(len(graph), first_nodes[-1])])
        graph.append(SERIAL, prefixes, longer[:, kernel.TYPE], longer[:, kernel.SIZE])
        supports, sizes = records[:, kernel.SUPPORT], records[:, kernel.SIZE]
        wanted = self._search.is_answer(records) & self._threshold.passed_by(supports, sizes)
        return Found(graph, nodes, supports).where(wanted)


def _with_room(stack: Stack, frames: int, arena: int) -> Stack:
    waiting = stack.state[kernel.FRAMES]
    if frames > len(stack.frames):
        stack = stack._replace(frames=grown(stack.frames, 2 * frames + 1024, waiting))
    if arena > len(stack.arena):
        require_memory(int(arena) * stack.arena.itemsize)
        used = stack.frames[waiting - 1, kernel.ARENA_TOP] if waiting else 0
        larger = np.empty(3 * arena + BLOCK_WORDS, np.int64)
        larger = larger[-larger.ctypes.data // 8 % BLOCK_WORDS :]  # so that no block of planes straddles cache lines
        larger[:used] = stack.arena[:used]
        stack = stack._replace(arena=larger)
    if waiting and stack.frames[waiting - 1, kernel.SIZE] > len(stack.path):
        stack = stack._replace(path=grown(stack.path, 2 * len(stack.path), len(stack.path)))
    return stack


def _split_off(stack: Stack) -> _Share:
    """Take every other frame from a stack, with copies of what those frames refer to."""
    frames = stack.frames[: stack.state[kernel.FRAMES]]
    taken, left = frames[-2::-2][::-1].copy(), frames[::-2][::-1].copy()
    frames[: len(left)] = left
    stack.state[kernel.FRAMES] = len(left)
    pieces, top = [np.zeros(BLOCK_WORDS, np.int64)], BLOCK_WORDS
    for begin in (kernel.LIST_BEGIN, kernel.NEXT_BEGIN, kernel.BASE_BEGIN):
        rows = np.flatnonzero(taken[:, begin + 1] > 0)
        _, users, uses = np.unique(taken[rows, begin], return_index=True, return_inverse=True)
        lows, highs = taken[rows[users], begin] & -BLOCK_WORDS, whole_blocks(taken[rows[users], begin + 1])
        pieces += [stack.arena[low:high] for low, high in zip(lows.tolist(), highs.tolist(), strict=True)]
        taken[rows, begin : begin + 2] += (top + np.cumsum(highs - lows) - highs)[uses, None]
        top += int((highs - lows).sum())
    taken[:, kernel.ARENA_TOP] = top
    return taken, np.concatenate(pieces), stack.path.copy()
