"""Choosing between chains and lists, and counting by chains one tile at a time."""

import threading
from functools import partial

import numpy as np

from epimine.counting.chains.bitsets import BLOCK_WORDS, Marks, add_supports, mark_chains
from epimine.counting.chains.listing import Chains, chain_counts, chains_of
from epimine.counting.chains.windows import WITHOUT_OVERLAP, WORD_BITS, Windows, can_add_up, windows_of
from epimine.counting.evaluator import Evaluator, PreparedLog, stretch_of
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import OP, PARALLEL, RIGHT
from epimine.runtime.arrays import Ints, Longs, Supports
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all

_BYTES_PER_TILE = 2**24
_FEWEST_WINDOWS = 512  # in a tile
_LONGEST_LENGTH = 2**16 - 1
_WORDS_PER_CALL = 10_000_000
_FEWEST_ROWS, _SAMPLED_ROWS = 64, 12
_WORTH_A_LOOK = 2_000_000  # rows times events
# Rough costs, in nanoseconds.
_PER_OCCURRENCE, _PER_LIST, _PER_MEMBER, _PER_MARKED_WORD, _PER_MEMBER_WORD = 12, 200, 30, 2, 0.15


def count_rows(
    prepared: PreparedLog,
    graph: EpisodeGraph,
    candidates: Ints,
    label: str | None = None,
    free_from: Longs | None = None,
    abandoned: threading.Event | None = None,
) -> Supports:
    """As `PreparedLog.count`, but by chains for the rows for which that is quicker."""
    is_large = len(candidates) > _FEWEST_ROWS and len(candidates) * len(prepared.log) > _WORTH_A_LOOK
    if is_large and can_add_up(prepared) and any((rows[:, OP] == PARALLEL).any() for rows in (candidates, graph.nodes)):
        counts = chain_counts(graph, candidates)
        chosen, others = np.flatnonzero(counts > 1), np.flatnonzero(counts <= 1)
        if counter := _quicker_counter(prepared, graph, candidates[chosen], counts[chosen], free_from is not None):
            supports = np.zeros(len(candidates), np.int64)
            free_from = supports.copy() if free_from is None else free_from
            for rows, count in ((others, partial(prepared.count, graph, candidates[others])), (chosen, counter.count)):
                free = free_from[rows]
                supports[rows] = count(label, free, abandoned or threading.Event())
                free_from[rows] = free
            return supports
    return prepared.count(graph, candidates, label, free_from, abandoned)


def _quicker_counter(
    prepared: PreparedLog, graph: EpisodeGraph, candidates: Ints, counts: Longs, is_continued: bool
) -> "ChainCounter | None":
    """None if lists would be quicker. A sample of the rows tells how long those are."""
    if len(candidates) <= _FEWEST_ROWS:
        return None
    sample = np.ascontiguousarray(candidates[:: len(candidates) // _SAMPLED_ROWS])
    occurrences = sum(len(listing.occurrences) for listing in Evaluator(prepared, graph).lists(sample))
    per_list = _PER_OCCURRENCE * occurrences / len(sample)
    saved = len(candidates) * (per_list + _PER_LIST) - counts.sum() * _PER_MEMBER
    if saved <= 0:
        return None
    windows = windows_of(prepared, is_continued)
    words, widest = windows.stops[-1] / WORD_BITS, int((windows.stops - windows.firsts).max())
    saved -= counts.sum() * words * _PER_MEMBER_WORD
    if saved <= 0 or (windows.adding == WITHOUT_OVERLAP and _widest_window(prepared) > _LONGEST_LENGTH):
        return None
    counter = ChainCounter(prepared, windows, chains_of(graph, candidates))
    # An event is listed again for each tile that it lies in.
    tiles = len(counter.tiles)
    per_chain = per_list * min(1 + widest / counter.tiles.step, tiles) + _PER_LIST * tiles + _PER_MARKED_WORD * words
    return counter if counter.fits and len(counter.chains.nodes) * per_chain < saved else None


def _widest_window(prepared: PreparedLog) -> int:
    return int((prepared.line.reach - np.arange(len(prepared.log), dtype=np.uint32)).max())


class ChainCounter:
    """Threads share the chains of a tile, and then its candidates, since a tile may go on from the one before."""

    def __init__(self, prepared: PreparedLog, windows: Windows, chains: Chains) -> None:
        self._prepared, self._windows, self.chains = prepared, windows, chains
        self._has_lengths = windows.adding == WITHOUT_OVERLAP
        bits_per_window = len(chains.nodes) * (17 if self._has_lengths else 1)
        most, total = 8 * _BYTES_PER_TILE // bits_per_window, int(windows.stops[-1])
        self.fits = most >= min(total, _FEWEST_WINDOWS)
        self.tiles = range(0, total, -(-min(max(most, 1), total) // WORD_BITS) * WORD_BITS)

    def count(self, label: str | None, free_from: Longs, abandoned: threading.Event) -> Longs:
        chains, windows, threads, length = self.chains, self._windows, self._prepared.threads, self.tiles.step
        bits = np.empty((len(chains.nodes), length // WORD_BITS), np.int64)
        lengths = np.empty((len(chains.nodes), length if self._has_lengths else 0), np.uint16)
        supports = np.zeros(len(free_from), np.int64)
        words_per_row = len(chains.members) * bits.shape[1] // len(supports)
        step = min(_WORDS_PER_CALL // words_per_row, len(supports) // (4 * threads)) + 1

        def add(marks: Marks, first: int) -> None:
            rows, block = slice(first, first + step), np.empty(BLOCK_WORDS, np.int64)
            if not abandoned.is_set():
                add_supports(
                    windows, marks, chains.starts[first:], chains.members, block, supports[rows], free_from[rows]
                )

        with progress(label, len(self.tiles)) as shown:
            for first in self.tiles:
                marks = Marks(first, min(first + length, self.tiles.stop), bits, lengths)
                if not abandoned.is_set():
                    self._mark(marks)
                    run_all(partial(add, marks), range(0, len(supports), step), threads)
                shown.advance()
        return supports

    def _mark(self, marks: Marks) -> None:
        log, scope, threads = self._prepared.log, self._prepared.scope, self._prepared.threads
        windows, graph = self._windows, self.chains.graph
        first = int(np.searchsorted(windows.stops, np.uint32(marks.first), side="right"))
        stop = int(np.searchsorted(windows.firsts, np.uint32(marks.stop)))
        part = self._prepared if stop - first == len(log) else PreparedLog(stretch_of(log, first, stop), scope, threads)
        rows = graph.nodes[self.chains.nodes, : RIGHT + 1]
        step = len(rows) // threads + 1

        def mark(chain: int) -> None:
            for listing in Evaluator(part, graph).lists(rows[chain : chain + step]):
                mark_chains(windows, marks, listing, chain, first)
                chain += len(listing.ends)

        run_all(mark, range(0, len(rows), step), threads)
