"""Driving the counting kernel over one timeline."""

import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator

import numpy as np

from epimine.counting.evaluate import (
    ARENA_USED,
    ARENA_WANTED,
    DELAY,
    FREE_FROM,
    HIGH,
    LOW,
    TOTAL_COLUMNS,
    Memo,
    OccurrenceLists,
    count_candidates,
    list_singles,
)
from epimine.counting.measures import GROUPS
from epimine.counting.neighbourhoods import BEGIN, END, count_neighbours, empty_neighbourhood
from epimine.counting.rank_index import empty_indexes
from epimine.counting.scope import Scope
from epimine.counting.supports import whole_numbers
from epimine.counting.timeline import LONGEST_WINDOW, build_timeline
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import EVENT, OP
from epimine.log.events import SortedEvents
from epimine.runtime.arrays import Ints, Longs, Supports, grown, unshared_zeros
from epimine.runtime.memory import require_memory
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all

PIECES_PER_THREAD = 16
_FIRST_ARENA, _LISTED_AT_ONCE, _PAIRS_AT_ONCE = 2**19, 2**18, 2**16
_NO_LISTING = OccurrenceLists(np.empty(0, np.int64), np.empty(0, np.int64))


class IndexedLog:
    """A log, or a part of one, with its timeline and each type's list of occurrences. Threads share it."""

    def __init__(self, log: SortedEvents, scope: Scope, threads: int) -> None:
        self.log, self.scope, self.threads = log, scope, threads
        self.line = build_timeline(log, scope, threads)
        self.singles = np.empty(len(log), np.int64)
        list_singles(self.line, self.singles)
        reaches = np.bincount(self.line.reach + 1) if scope.measure.counts_starts else np.empty(0)
        self.earliest = np.cumsum(reaches, dtype=np.uint32)
        # Timelines cut the window to 63 bits. Such a window is longer than any group, so each tick that was cut off
        # is one more window in each group with an occurrence.
        self.windows_cut_off = max(scope.most_per_event - LONGEST_WINDOW, 0)

    def count(
        self,
        graph: EpisodeGraph,
        candidates: Ints,
        label: str | None = None,
        free_from: Longs | None = None,
        abandoned: threading.Event | None = None,
    ) -> Supports:
        """As `Counter.count`. `free_from`, which is read and then written, is that of `support_of` for each row.

        Once another thread sets `abandoned`, it returns soon, with no meaningful result.
        """
        own, abandoned = threading.local(), abandoned or threading.Event()

        def count_piece(piece: slice, totals: Longs) -> None:
            if not hasattr(own, "evaluator"):
                own.evaluator = Evaluator(self, graph)
            own.evaluator.count(candidates[piece], totals, abandoned)

        supports = self.count_in_pieces(count_piece, len(candidates), label, free_from, abandoned)
        if self.windows_cut_off:
            groups = IndexedLog(self.log, self.scope.under(GROUPS), self.threads).count(graph, candidates)
            groups[candidates[:, OP] == DELAY] = 0
            supports = supports + groups.astype(object) * self.windows_cut_off
        return supports

    def count_in_pieces(
        self,
        count_piece: Callable[[slice, Longs], None],
        rows: int,
        label: str | None,
        free_from: Longs | None,
        abandoned: threading.Event,
    ) -> Supports:
        """The supports of some rows. On threads, `count_piece` is given a run of them and fills its totals."""
        totals = np.zeros((rows, len(TOTAL_COLUMNS)), np.int64)
        if free_from is not None:
            totals[:, FREE_FROM] = free_from
        pieces = pieces_of(rows, self.threads)
        try:
            with progress(label, len(pieces)) as shown:
                run_all(lambda piece: count_piece(piece, totals[piece]), pieces, self.threads, shown.advance)
        except BaseException:
            abandoned.set()
            raise
        if free_from is not None:
            free_from[:] = totals[:, FREE_FROM]
        return whole_numbers(totals[:, HIGH], totals[:, LOW])

    def first_neighbours(self, hubs: Ints, least: int, enough: int) -> tuple[Longs, int]:
        """The `Counter.neighbours` of as many leading hubs as give `enough` rows, and how many hubs that is."""
        around = empty_neighbourhood(self.line)
        found, rows = [np.empty((0, 3), np.int64)], np.empty((len(around.spans) + _PAIRS_AT_ONCE, 3), np.int64)
        covered = total = 0
        while covered < len(hubs) and total < enough:
            done, written = count_neighbours(self.line, self.singles, around, hubs[covered:], least, rows)
            found.append(rows[:written].copy())
            covered, total = covered + done, total + written
        return np.concatenate(found), covered


def stretch_of(log: SortedEvents, first: int, stop: int) -> SortedEvents:
    """The times and types from one position to another, in their groups."""
    inner_starts = log.group_starts[slice(*np.searchsorted(log.group_starts, (first, stop)))]
    return log.regrouped(slice(first, stop), np.concatenate([[first], inner_starts, [stop]]) - first)


def pieces_of(rows: int, threads: int) -> list[slice]:
    """Enough runs of rows to keep all threads busy to the end."""
    step = rows // (threads * PIECES_PER_THREAD if threads > 1 else 1) + 1
    return [slice(first, first + step) for first in range(0, rows, step)]


class Evaluator:
    """One thread's view of a graph on a log. It remembers lists, so related episodes are best given in a row."""

    def __init__(self, prepared: IndexedLog, graph: EpisodeGraph) -> None:
        self._line, self._nodes = prepared.line, graph.nodes
        self._around = empty_neighbourhood(prepared.line)
        count = len(graph)
        types = bisect_left(graph.nodes[:, OP], True, key=lambda op: op != EVENT)
        spans, starts = np.zeros((count, 2), np.int64), prepared.line.type_starts[: types + 1]
        # A type that the log lacks keeps an empty span.
        spans[: len(starts) - 1, BEGIN], spans[: len(starts) - 1, END] = starts[:-1], starts[1:]
        self._memo = Memo(
            singles=prepared.singles,
            earliest=prepared.earliest,
            arena=np.empty(_FIRST_ARENA, np.int64),
            spans=spans,
            kept=np.empty(count, np.int32),
            pending=np.empty(count + 4, np.int32),
            pinned=np.zeros(count, np.bool_),
            indexes=empty_indexes(prepared.line),
            state=unshared_zeros(3, np.int64),
        )
        self._memo.state[ARENA_USED] = 1  # a span that begins at 0 means that the node has no list

    def count(self, candidates: Ints, totals: Longs, abandoned: threading.Event) -> None:
        done = 0
        while done < len(candidates) and not abandoned.is_set():
            done = self._advance(candidates, totals, _NO_LISTING, done)

    def lists(self, candidates: Ints) -> Iterator[OccurrenceLists]:
        """The list of each row, some rows at a time. Each listing is overwritten by the next."""
        room = len(self._line.times) + _LISTED_AT_ONCE  # no list is longer than the log
        listing = OccurrenceLists(np.empty(room, np.int64), np.empty(len(candidates), np.int64))
        no_totals, done = np.empty((0, len(TOTAL_COLUMNS)), np.int64), 0
        while done < len(candidates):
            first, done = done, self._advance(candidates, no_totals, listing, done)
            if first < done:
                yield OccurrenceLists(listing.occurrences[: listing.ends[done - 1]], listing.ends[first:done])

    def list_of(self, node: int) -> Longs:
        """One node's list: see `counting.occurrences`. The node's operands stay remembered, and so does the node."""
        (listing,) = self.lists(candidates_of(EVENT, [node], node))
        return listing.occurrences

    def _advance(self, candidates: Ints, totals: Longs, listing: OccurrenceLists, done: int) -> int:
        done = count_candidates(self._line, self._nodes, self._memo, self._around, candidates, totals, listing, done)
        arena, state = self._memo.arena, self._memo.state
        if state[ARENA_WANTED] > len(arena):
            require_memory(int(state[ARENA_WANTED]) * arena.itemsize)
            self._memo = self._memo._replace(arena=grown(arena, state[ARENA_WANTED], state[ARENA_USED]))
        return done
