"""Serial episodes, depth first: each frequent prefix is extended by one step, and threads share the prefixes."""

import threading
from collections.abc import Iterator
from queue import Empty, SimpleQueue

import numpy as np

from epimine.counting.scope import Scope
from epimine.counting.timeline import EVENTS_WORTH_THREADS
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Longs, unshared_zeros
from epimine.runtime.messages import progress
from epimine.runtime.threads import POLL_SECONDS, run_together
from epimine.search.narrowing import with_types
from epimine.search.query import Query
from epimine.search.serial.descend import descend
from epimine.search.serial.listing import Listing, survey
from epimine.search.serial.preparing import PreparedLog
from epimine.search.serial.stacks import Workspace
from epimine.search.serial.state import Extent, Goal, Piece
from epimine.search.threshold import Threshold

_RECORDS_PER_PIECE = 2**17
_LONG_LIST = 2**16
_LONG_LOG, _WORTH_DROPPING = 150_000, 0.8  # events, and the share of them that is left
_TINY_LOG = 1000
_WORK_PER_EVENT = 5000  # that a --top is allowed


class SerialSearch:
    """Needs supports that fit 62 bits. It prepares the log for runs at any threshold."""

    def __init__(self, log: SortedEvents, scope: Scope, query: Query, threads: int) -> None:
        self.type_names, self.query, self.events = log.type_names, query, len(log)
        self._log, self._scope, self.threads = log, scope, threads
        self._prepare(log)
        self.type_supports: Longs = self.prepared.type_supports
        self._counts = self.prepared.counts
        may_drop = len(log) > _LONG_LOG and not scope.measure.rare_types_may_follow
        self._drops_rare_types = may_drop and self.prepared.has_long_windows
        self.work = 0
        # No answer is more frequent than a type that it must have.
        self._bounding = [] if scope.measure.rare_types_may_follow else [log.type_codes[name] for name in query.needed]

    def _prepare(self, log: SortedEvents) -> None:
        self.prepared = PreparedLog(log, self._scope, self.query, self.threads)
        self.workspaces = [Workspace(self.prepared.whole, len(log.type_names)) for _ in range(self.threads)]

    def _drop_rare_types(self, floor: int) -> None:
        """Prepare the log again with only the types that reach the floor, if it lacks some or has many others.

        Where the log is too long for the cache and its windows are long, a step reads nearly all of it from memory.
        """
        is_frequent, counts = self.type_supports >= floor, self.prepared.counts
        lacks_some = (counts < self._counts)[is_frequent].any()
        if lacks_some or counts[is_frequent].sum() < _WORTH_DROPPING * counts.sum():
            del self.prepared, self.workspaces
            self._prepare(with_types(self._log, is_frequent, int(self._counts[is_frequent].sum())))

    def first_limits(self, top: int) -> tuple[int, int]:
        supports = self.type_supports
        highest = supports[self._bounding].min() if self._bounding else supports.max(initial=0)
        return int(highest), self.query.min_size + len(self.query.needed) + 3

    def run(self, threshold: Threshold) -> Listing:
        if self._drops_rare_types and threshold.max_size > 2:
            self._drop_rare_types(threshold.floor)
        self.prepared.begin(self.workspaces[0].stack, threshold.floor, threshold.max_size)
        return _Run(self, threshold).finish()


class _Run:
    """One search at one threshold. A thread that runs out of prefixes is given some of another's."""

    def __init__(self, search: SerialSearch, threshold: Threshold) -> None:
        self._search, self._threshold = search, threshold
        self._spare, self._idle = search.workspaces[1:], unshared_zeros(1, np.int64)
        self._idle[0] = len(self._spare)
        self._ready: SimpleQueue[Workspace | None] = SimpleQueue()  # None says that the search is done
        self._enough = min(_RECORDS_PER_PIECE, max(64, threshold.top // 8)) if threshold.top else _RECORDS_PER_PIECE
        self._lock = threading.Lock()
        self._pieces: list[Piece] = []
        self._highest, self._is_used = 0, np.zeros(len(search.type_names), np.bool_)
        self._is_pruned = False

    def finish(self) -> Listing:
        threshold, threads, first = self._threshold, self._search.threads, self._search.workspaces[0]
        if self._search.events < (EVENTS_WORTH_THREADS if threshold.top else _TINY_LOG):
            self._add_piece(first, may_share=False)  # such runs often end sooner than a thread starts
        if not first.is_done:
            self._ready.put(first)
            self._share(first)
            with progress("Mining") as shown:
                run_together(self._work, threads, lambda: shown.advance(0, f"{threshold.visited:,} episodes"))
        if threshold.top:
            for _, records, answers in self._pieces:
                answers &= threshold.passed_by(records["support"], records["size"])
        extent = Extent(self._highest, threshold.largest, self._is_used, threshold.room)
        return Listing(self._search.type_names, self._pieces, extent, self._is_pruned)

    def _work(self) -> Iterator[None]:
        while True:
            try:
                workspace = self._ready.get(timeout=POLL_SECONDS)
            except Empty:
                yield
                continue
            if workspace is None:
                self._ready.put(None)
                return
            while not workspace.is_done:
                self._add_piece(workspace, may_share=True)
                if not workspace.is_done:
                    self._share(workspace)
                    yield
            self._make_spare(workspace)

    def _make_spare(self, workspace: Workspace) -> None:
        with self._lock:
            self._spare.append(workspace)
            self._idle[0] = len(self._spare)
            if len(self._spare) == len(self._search.workspaces):
                self._ready.put(None)

    def _share(self, workspace: Workspace) -> None:
        with self._lock:
            if not self._spare:
                return
            other = self._spare.pop()
            self._idle[0] = len(self._spare)
        if workspace.share_with(other):
            self._ready.put(other)
        else:
            self._make_spare(other)

    def _add_piece(self, workspace: Workspace, may_share: bool) -> None:
        search, log, threshold, status = self._search, self._search.prepared, self._threshold, workspace.status
        workspace.make_room(2 * self._enough)
        status["records"] = status["work"] = 0
        path = workspace.stack.path[: status["depth"]].copy()
        with self._lock:
            goal = Goal(threshold.floor, threshold.floor_size, threshold.max_size, self._enough, _LONG_LIST, self._idle)
        while descend(log.setting, log.types, log.whole, goal, workspace.stack, workspace.scratch) and may_share:
            self._share(workspace)
        records, answers = workspace.take_records()
        workspace.release_base()
        highest, largest = survey(records, self._is_used)  # while they are in the cache
        with self._lock:
            if len(records):
                self._pieces.append(Piece(path[: records["size"][0] - 1], records, answers))
                threshold.admit(records["support"], records["size"], answers, largest=largest)
            self._highest = max(self._highest, highest)
            self._is_pruned |= bool(status["absorbed"])
            search.work += int(status["work"])
            threshold.limit_work(search.work, _WORK_PER_EVENT * search.events)
