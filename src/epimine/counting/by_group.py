"""Supports group by group, as a sparse table."""

import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from epimine.counting.counter import in_counting_order
from epimine.counting.evaluate import HIGH, LOW, OccurrenceLists
from epimine.counting.evaluator import Evaluator, IndexedLog, pieces_of
from epimine.counting.measures import HEAD_CODE
from epimine.counting.neighbourhoods import BEGIN, END
from epimine.counting.occurrences import start_of
from epimine.counting.supports import head_support, support_of, whole_numbers
from epimine.counting.timeline import Timeline
from epimine.graph.graph import EpisodeGraph
from epimine.graph.nodes import LEFT, OP, RIGHT, SERIAL
from epimine.runtime.arrays import Ints, Longs, Positions, Supports, signed
from epimine.runtime.jit import kernel
from epimine.runtime.memory import require_memory
from epimine.runtime.messages import progress
from epimine.runtime.threads import run_all

_BYTES_PER_CELL = 24  # while the table is put in order


Column = tuple[Ints, Supports]  # the groups in which an episode occurs, and its support in each


class GroupSupports(NamedTuple):
    """The supports that are not 0, in compressed sparse columns with a column for each episode.

    Episode e occurs in groups[starts[e]:starts[e + 1]], which rise, and the same slice of `supports` goes with them.
    """

    starts: Longs
    groups: Ints
    supports: Supports

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "GroupSupports":
        groups = [np.empty(0, np.int32), *(groups for groups, _ in columns)]
        supports = [np.empty(0, np.int64), *(supports for _, supports in columns)]
        return cls(np.cumsum(list(map(len, groups))), np.concatenate(groups), np.concatenate(supports))

    def split(self) -> list[Column]:
        return [(self.groups[begin:end], self.supports[begin:end]) for begin, end in pairwise(self.starts.tolist())]


class _Cells(NamedTuple):
    counts: Longs  # for each episode, how many of the cells are its own
    groups: Ints
    totals: Longs  # for each cell, the HIGH and LOW halves of its support


class FirstSteps(NamedTuple):
    """What `head_support` needs. All is empty under the other measures."""

    occurrences: Longs  # the lists of the first steps
    spans: Longs  # for each episode, where its first step's list begins and ends
    earliest: Positions


def supports_by_group(
    prepared: IndexedLog, groups: Ints, graph: EpisodeGraph, nodes: Ints, threads: int
) -> list[Column]:
    """`groups` has the group of each event."""
    order, candidates = in_counting_order(graph, nodes)
    own = threading.local()

    def lists(piece: slice) -> Iterable[OccurrenceLists]:
        if not hasattr(own, "evaluator"):
            own.evaluator = Evaluator(prepared, graph)
        return own.evaluator.lists(candidates[piece])

    first_steps = _first_steps(prepared, graph, nodes[order])
    columns = count_by_group(prepared, groups, len(nodes), lists, first_steps, threads)
    return [columns[place] for place in np.argsort(order).tolist()]


def count_by_group(
    prepared: IndexedLog,
    groups: Ints,
    episodes: int,
    lists: Callable[[slice], Iterable[OccurrenceLists]],
    first_steps: FirstSteps,
    threads: int,
) -> list[Column]:
    """The supports of so many episodes. `lists` gives the lists of some of them, on any thread."""
    found: dict[int, GroupSupports] = {}  # by first row
    own, abandoned = threading.local(), threading.Event()

    def count_piece(piece: slice) -> None:
        row = piece.start
        for listing in lists(piece):
            if abandoned.is_set():
                return
            found[row] = _cells_of(prepared, groups, listing, first_steps._replace(spans=first_steps.spans[row:]))
            own.cells = getattr(own, "cells", 0) + len(found[row].groups)
            require_memory(own.cells * threads * _BYTES_PER_CELL)
            row += len(listing.ends)

    pieces = pieces_of(episodes, threads)
    try:
        with progress("Counting by group", len(pieces)) as shown:
            run_all(count_piece, pieces, threads, shown.advance)
    finally:
        abandoned.set()
    return [column for row in sorted(found) for column in found[row].split()]


def _first_steps(prepared: IndexedLog, graph: EpisodeGraph, nodes: Ints) -> FirstSteps:
    if not len(prepared.earliest) or not len(nodes):
        return first_steps_of((), prepared.earliest)
    while (is_serial := graph.nodes[nodes, OP] == SERIAL).any():
        nodes = np.where(is_serial, graph.nodes[nodes, LEFT], nodes)
    steps, places = np.unique(nodes, return_inverse=True)
    distinct = first_steps_of(Evaluator(prepared, graph).lists(graph.nodes[steps, : RIGHT + 1]), prepared.earliest)
    return distinct._replace(spans=distinct.spans[places])


def first_steps_of(listings: Iterable[OccurrenceLists], earliest: Positions) -> FirstSteps:
    lists, lengths = [np.empty(0, np.int64)], []
    for listing in listings:
        lists.append(listing.occurrences.copy())
        lengths.append(np.diff(listing.ends, prepend=0))
    bounds = np.cumsum(np.concatenate([[0], *lengths]))
    return FirstSteps(np.concatenate(lists), np.column_stack([bounds[:-1], bounds[1:]]), earliest)


def _cells_of(prepared: IndexedLog, groups: Ints, listing: OccurrenceLists, first_steps: FirstSteps) -> GroupSupports:
    most = len(listing.occurrences)
    cells = _Cells(np.zeros(len(listing.ends), np.int64), np.empty(most, np.int32), np.empty((most, 2), np.int64))
    filled = _fill_cells(prepared.line, groups, listing, first_steps, cells)
    supports = whole_numbers(cells.totals[:filled, HIGH], cells.totals[:filled, LOW])
    if prepared.windows_cut_off:
        supports = supports.astype(object) + prepared.windows_cut_off
    return GroupSupports(np.append(0, np.cumsum(cells.counts)), cells.groups[:filled].copy(), supports)


@kernel
def _fill_cells(line: Timeline, groups: Ints, listing: OccurrenceLists, first_steps: FirstSteps, cells: _Cells) -> int:
    """Cut each list where its group changes, and count each piece. Returns how many pieces there are."""
    occurrences, filled, begin = listing.occurrences, 0, 0
    for row in range(len(listing.ends)):
        while begin < listing.ends[row]:
            group, end = groups[start_of(occurrences[begin])], begin + 1
            while end < listing.ends[row] and groups[start_of(occurrences[end])] == group:
                end += 1
            if line.measure == HEAD_CODE:
                heads = first_steps.occurrences[first_steps.spans[row, BEGIN] : first_steps.spans[row, END]]
                high, low = 0, head_support(occurrences[begin:end], first_steps.earliest, heads, heads[:0])
            else:
                high, low, _ = support_of(line, occurrences[begin:end], signed(0))
            cells.groups[filled], cells.totals[filled, HIGH], cells.totals[filled, LOW] = group, high, low
            cells.counts[row] += 1
            filled, begin = filled + 1, end
    return filled
