"""Measuring given episodes on a log in memory."""

import threading
from bisect import bisect_left
from dataclasses import replace
from typing import Protocol

import numpy as np

from epimine.counting.evaluate import DELAY, TOP, WANTED, Memo, count_candidates, list_singles
from epimine.counting.neighbourhoods import count_neighbours, empty_zone
from epimine.counting.occurrences import unpack
from epimine.counting.rank_index import empty_directories
from epimine.counting.scope import Scope, divisor_of
from epimine.counting.supports import LOW_BITS
from epimine.counting.timeline import LONGEST_WINDOW, build_timeline
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import EVENT, LEFT, OP, RIGHT
from epimine.log.eventlog import EventLog
from epimine.runtime.arrays import Integers, Ints, Longs, Supports, grown
from epimine.runtime.memory import require_memory
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all

_PIECES_PER_THREAD = 16
BYTES_PER_PAIR = 64  # while a row of `neighbours` is copied and sorted


class Counter(Protocol):
    """What a levelwise search needs from a log, wherever the log is."""

    @property
    def scope(self) -> Scope: ...
    @property
    def candidates_per_pass(self) -> int: ...

    def measure(self, graph: EpisodeGraph, asks: Ints, label: str | None = "Counting") -> Supports:
        """The support of each row (op, left, right); `counting.evaluate.count_candidates` has the details."""

    def measuring(self, measure: str) -> "Counter":
        """A counter of the same log and window under another measure."""

    def divisor(self) -> int:
        """What a support is divided by to give a frequency."""

    def neighbours(self, hubs: Ints, least: int) -> Longs:
        """Rows (hub, type, events) that cover each type with `least` events near those of a hub. Hubs must rise."""


def supports_of(counter: Counter, graph: EpisodeGraph, nodes: Integers) -> Supports:
    """The support of each node. Joining operands, not listing the nodes, lets like nodes share a sweep."""
    asks = graph.nodes[nodes, : RIGHT + 1]
    order = np.argsort(asks[:, LEFT], kind="stable")
    supports = counter.measure(graph, asks[order])
    supports[order] = supports.copy()
    return supports


class LogCounter:
    candidates_per_pass = 500_000

    def __init__(self, log: EventLog, scope: Scope, threads: int) -> None:
        self.log, self.scope, self._threads = log, scope, threads
        self.line = build_timeline(log, scope, threads)
        self.singles = np.empty(len(log), np.int64)
        list_singles(self.line, self.singles)
        reaches = np.bincount(self.line.reach + 1) if scope.measure == "head" else np.empty(0)
        self.earliest = np.cumsum(reaches, dtype=np.uint32)

    def measure(
        self,
        graph: EpisodeGraph,
        asks: Ints,
        label: str | None = "Counting",
        free_from: Longs | None = None,
        abandoned: threading.Event | None = None,
    ) -> Supports:
        """`free_from`, which is read and then written, is that of `counting.supports.support_of` for each row.

        Once another thread sets `abandoned`, it returns soon, with no meaningful result.
        """
        totals = np.zeros((len(asks), 3), np.int64)
        if free_from is not None:
            totals[:, 2] = free_from
        step = len(asks) // (self._threads * _PIECES_PER_THREAD) + 1 if self._threads > 1 else len(asks) + 1
        own, abandoned = threading.local(), abandoned or threading.Event()

        def measure_piece(first: int) -> None:
            if not hasattr(own, "evaluator"):
                own.evaluator = Evaluator(self, graph)
            own.evaluator.measure(asks[first : first + step], totals[first : first + step], abandoned)

        pieces = range(0, len(asks), step)
        try:
            with progress(label, len(pieces)) as shown:
                run_all(measure_piece, pieces, self._threads, shown.advance)
        except BaseException:
            abandoned.set()
            raise
        high, low, free_next = totals.T
        if free_from is not None:
            free_from[:] = free_next
        supports = (high if high.max(initial=0) < 2 ** (61 - LOW_BITS) else high.astype(object)) * 2**LOW_BITS + low
        if self.scope.measure == "windows" and (excess := (self.scope.window or 0) - LONGEST_WINDOW) > 0:
            # A window longer than any group gains one more position in each group with an occurrence for each tick.
            supports = (
                supports
                + self.measuring("groups").measure(graph, asks).astype(object) * (asks[:, OP] != DELAY) * excess
            )
        return supports

    def measuring(self, measure: str) -> "LogCounter":
        return (
            self
            if measure == self.scope.measure
            else LogCounter(self.log, replace(self.scope, measure=measure), self._threads)
        )

    def divisor(self) -> int:
        return divisor_of(self.log, self.scope)

    def neighbours(self, hubs: Ints, least: int) -> Longs:
        found = [np.empty((0, 3), np.int64)]

        def pair(share: Ints) -> None:
            while len(share):
                rows, covered = self.first_neighbours(share, least, self.candidates_per_pass)
                found.append(rows)
                require_memory(sum(map(len, found)) * BYTES_PER_PAIR)
                share = share[covered:]

        shares = min(len(hubs), self._threads * _PIECES_PER_THREAD)
        with progress("Pairing types", shares) as shown:
            run_all(pair, [hubs[first::shares].copy() for first in range(shares)], self._threads, shown.advance)
        return np.concatenate(found)

    def first_neighbours(self, hubs: Ints, least: int, enough: int) -> tuple[Longs, int]:
        """The `neighbours` of as many leading hubs as give `enough` rows, and how many hubs that is."""
        zone = empty_zone(self.line)
        found, rows = [np.empty((0, 3), np.int64)], np.empty((len(zone.spans) + 2**16, 3), np.int64)
        covered = total = 0
        while covered < len(hubs) and total < enough:
            done, written = count_neighbours(self.line, self.singles, zone, hubs[covered:], least, rows)
            found.append(rows[:written].copy())
            covered, total = covered + done, total + written
        return np.concatenate(found), covered


class Evaluator:
    """One thread's view of a graph on a log. It remembers lists, so related episodes are best asked in a row."""

    def __init__(self, counter: LogCounter, graph: EpisodeGraph) -> None:
        self._line, self._nodes = counter.line, graph.nodes
        self._zone = empty_zone(counter.line)
        count = len(graph)
        types = bisect_left(graph.nodes[:, OP], True, key=lambda op: op != EVENT)
        spans, starts = np.zeros((count, 2), np.int64), counter.line.type_starts[: types + 1]
        # A type that the log lacks keeps an empty span.
        spans[: len(starts) - 1, 0], spans[: len(starts) - 1, 1] = starts[:-1], starts[1:]
        self._memo = Memo(
            singles=counter.singles,
            earliest=counter.earliest,
            arena=np.empty(2**19, np.int64),
            spans=spans,
            kept=np.empty(count, np.int32),
            pending=np.empty(count + 4, np.int32),
            pinned=np.zeros(count, np.bool_),
            directories=empty_directories(counter.line),
            state=np.array([1, 0, 0]),
        )

    def measure(self, asks: Ints, totals: Longs, abandoned: threading.Event | None = None) -> None:
        done = 0
        while done < len(asks) and not (abandoned and abandoned.is_set()):
            done = count_candidates(self._line, self._nodes, self._memo, self._zone, asks, totals, done)
            arena, state = self._memo.arena, self._memo.state
            if state[WANTED] > len(arena):
                require_memory(int(state[WANTED]) * arena.itemsize)
                self._memo = self._memo._replace(arena=grown(arena, state[WANTED], state[TOP]))

    def occurrences(self, node: int) -> tuple[Longs, Longs]:
        """The starts and ends of a node's list: see `counting.occurrences`."""
        if self._nodes[node, OP] == EVENT:
            return unpack(self._memo.singles[slice(*self._memo.spans[node])])
        self.measure(candidates_of(EVENT, [node], node), np.zeros((1, 3), np.int64))
        return unpack(self._memo.arena[slice(*self._memo.spans[node])])
