"""Choosing between chains and lists, and counting by chains one tile at a time."""

import threading
from functools import partial

import numpy as np

from epimine.counting.chains.bitsets import BLOCK_WORDS, Marks, add_supports, mark_chains
from epimine.counting.chains.listing import Chains, chain_counts, chains_of
from epimine.counting.chains.windows import WITHOUT_OVERLAP, WORD_BITS, Windows, can_add_up, windows_of
from epimine.counting.evaluator import Evaluator, IndexedLog, stretch_of
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import OP, PARALLEL, RIGHT
from epimine.runtime.arrays import Ints, Longs, Supports
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all

_BYTES_PER_TILE = 2**24
_FEWEST_WINDOWS, _MOST_WINDOWS = 512, 2**18  # in a tile, whose own timeline and lists take memory too
_LONGEST_LENGTH = 2**16 - 1
_WORDS_PER_CALL = 10_000_000
_FEWEST_ROWS, _SAMPLED_ROWS, _SAMPLED_EVENTS = 64, 12, 100_000
_WORTH_A_LOOK = 2_000_000  # rows times events
# Rough costs, in nanoseconds.
_PER_OCCURRENCE, _PER_LIST, _PER_MEMBER, _PER_MARKED_WORD, _PER_MEMBER_WORD = 12, 200, 30, 2, 0.15


def count_rows(
    prepared: IndexedLog,
    graph: EpisodeGraph,
    candidates: Ints,
    label: str | None = None,
    free_from: Longs | None = None,
    abandoned: threading.Event | None = None,
) -> Supports:
    """As `IndexedLog.count`, but by chains for the rows for which that is quicker."""
    if not _may_suit_chains(prepared, graph, candidates):
        return prepared.count(graph, candidates, label, free_from, abandoned)
    counts = chain_counts(graph, candidates)
    chosen = np.flatnonzero(counts > 1)
    counter = _quicker_counter(prepared, graph, candidates.take(chosen, axis=0), counts[chosen], free_from is not None)
    if counter is None:
        return prepared.count(graph, candidates, label, free_from, abandoned)
    supports, others = np.zeros(len(candidates), np.int64), np.flatnonzero(counts <= 1)
    free_from = supports.copy() if free_from is None else free_from
    free_of_chosen, free_of_others = free_from[chosen], free_from[others]
    supports[chosen] = counter.count(label, free_of_chosen, abandoned or threading.Event())
    del counter  # before the lists take their memory
    supports[others] = prepared.count(graph, candidates[others], label, free_of_others, abandoned)
    free_from[chosen], free_from[others] = free_of_chosen, free_of_others
    return supports


def _may_suit_chains(prepared: IndexedLog, graph: EpisodeGraph, candidates: Ints) -> bool:
    is_large = len(candidates) > _FEWEST_ROWS and len(candidates) * len(prepared.log) > _WORTH_A_LOOK
    return (
        is_large and can_add_up(prepared) and any((rows[:, OP] == PARALLEL).any() for rows in (candidates, graph.nodes))
    )


def _quicker_counter(
    prepared: IndexedLog, graph: EpisodeGraph, candidates: Ints, counts: Ints, is_continued: bool
) -> "ChainCounter | None":
    """None if lists would be quicker."""
    if len(candidates) <= _FEWEST_ROWS:
        return None
    per_list = _PER_OCCURRENCE * _mean_length(prepared, graph, candidates)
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


def _mean_length(prepared: IndexedLog, graph: EpisodeGraph, candidates: Ints) -> float:
    """About how long the candidates' lists are, from a few of them in the middle of the log."""
    log, sample = prepared.log, np.ascontiguousarray(candidates[:: len(candidates) // _SAMPLED_ROWS])
    if (first := len(log) // 2 - _SAMPLED_EVENTS // 2) > _SAMPLED_EVENTS // 2:
        prepared = IndexedLog(stretch_of(log, first, first + _SAMPLED_EVENTS), prepared.scope, 1)
    occurrences = sum(len(listing.occurrences) for listing in Evaluator(prepared, graph).lists(sample))
    return occurrences / len(sample) * len(log) / len(prepared.log)


def _widest_window(prepared: IndexedLog) -> int:
    return int((prepared.line.reach - np.arange(len(prepared.log), dtype=np.uint32)).max())


class ChainCounter:
    """Threads share the chains of a tile, and then its candidates, since a tile may go on from the one before."""

    def __init__(self, prepared: IndexedLog, windows: Windows, chains: Chains) -> None:
        self._prepared, self._windows, self.chains = prepared, windows, chains
        self._has_lengths = windows.adding == WITHOUT_OVERLAP
        bits_per_window = len(chains.nodes) * (17 if self._has_lengths else 1)
        most, total = 8 * _BYTES_PER_TILE // bits_per_window, int(windows.stops[-1])
        self.fits = most >= min(total, _FEWEST_WINDOWS)
        self.tiles = range(0, total, -(-min(max(most, 1), total, _MOST_WINDOWS) // WORD_BITS) * WORD_BITS)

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
        part = self._prepared if stop - first == len(log) else IndexedLog(stretch_of(log, first, stop), scope, threads)
        rows = graph.nodes[self.chains.nodes, : RIGHT + 1]
        step = len(rows) // threads + 1

        def mark(chain: int) -> None:
            for listing in Evaluator(part, graph).lists(rows[chain : chain + step]):
                mark_chains(windows, marks, listing, chain, first)
                chain += len(listing.ends)

        run_all(mark, range(0, len(rows), step), threads)
