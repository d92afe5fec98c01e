"""Driving the pattern kernels over one timeline: lists, supports and matches."""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.counting.by_group import FirstSteps, first_steps_of
from epimine.counting.evaluate import FREE_FROM, HIGH, LOW, OccurrenceLists
from epimine.counting.evaluator import IndexedLog
from epimine.counting.measures import GROUPS, HEAD_CODE, WINDOWS_CODE
from epimine.counting.neighbourhoods import BEGIN, END
from epimine.counting.occurrences import first_starting_from, unpack
from epimine.counting.patterns.steps import PatternScratch, TypeLists, extend, finish, list_patterns
from epimine.counting.patterns.table import PatternTable
from epimine.counting.rank_index import empty_indexes, fill_ranks
from epimine.counting.supports import head_support, support_of
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Longs, Supports, signed
from epimine.runtime.jit import kernel

_LISTED_AT_ONCE = 2**18
_ALL_STEPS = 2**31


class FirstMatches(NamedTuple):
    """Each group's match that ends first, with earlier steps as late as they can be."""

    groups: int  # that have one
    delays: NDArray[np.uint64]  # from the step before the last to the last; empty if there is one step


class PatternMatcher:
    """The patterns of one table on one log, or on a part of one. Threads may share it."""

    def __init__(self, prepared: IndexedLog, table: PatternTable) -> None:
        self._prepared, self._table = prepared, table
        starts, ranks = prepared.log.group_starts, np.empty(len(prepared.singles) // 32 + 1, np.int64)
        _index_groups(starts << 32, ranks)
        self._log = TypeLists(prepared.line, prepared.singles, starts, ranks)
        self._rows = len(table.link_starts) - 1

    def lists(self, rows: slice = slice(None), most_steps: int = _ALL_STEPS) -> Iterator[OccurrenceLists]:
        """The minimal occurrences of each pattern, some at a time. Each listing is overwritten by the next."""
        done, stop, _ = rows.indices(self._rows)
        table, scratch = self._table._replace(link_starts=self._table.link_starts[: stop + 1]), self._scratch()
        listing = OccurrenceLists(
            np.empty(len(self._log.singles) + _LISTED_AT_ONCE, np.int64), np.empty(stop, np.int64)
        )
        while done < stop:
            first, done = done, list_patterns(self._log, table, scratch, listing, done, most_steps)
            yield OccurrenceLists(listing.occurrences[: listing.ends[done - 1]], listing.ends[first:done])

    def first_steps(self) -> FirstSteps:
        earliest = self._prepared.earliest
        return first_steps_of(self.lists(most_steps=1) if len(earliest) else (), earliest)

    def supports(
        self, owned: range | None = None, free_from: Longs | None = None, abandoned: threading.Event | None = None
    ) -> Supports:
        """What the occurrences that start at the `owned` positions add to the supports of those that start later.

        `free_from` and `abandoned` are as in `IndexedLog.count`.
        """
        prepared, size, threads = self._prepared, len(self._log.singles), self._prepared.threads
        owned = range(size) if owned is None else owned
        first_steps, abandoned = self.first_steps(), abandoned or threading.Event()

        def count_piece(piece: slice, totals: Longs) -> None:
            row = piece.start
            for listing in self.lists(piece):
                if abandoned.is_set():
                    return
                steps = first_steps._replace(spans=first_steps.spans[row:])
                _count_lists(prepared.line, listing, steps, owned.start, owned.stop, totals[row - piece.start :])
                row += len(listing.ends)

        supports = prepared.count_in_pieces(count_piece, self._rows, None, free_from, abandoned)
        if prepared.windows_cut_off:
            in_groups = PatternMatcher(IndexedLog(prepared.log, prepared.scope.under(GROUPS), threads), self._table)
            groups, later_groups = (in_groups.supports(range(at, size)) for at in (owned.start, owned.stop))
            supports = supports + (groups - later_groups).astype(object) * prepared.windows_cut_off
        return supports

    def matches(self) -> Longs:
        """For a table of one pattern: each minimal occurrence's events, with earlier steps as late as they can be."""
        *prefixes, (_, chosen) = self._lists_with_parents()
        columns: list[Longs] = []
        for link, (found, parents) in zip(self._table.links[-2::-1], reversed(prefixes), strict=True):
            columns[:0] = self._events_of(link, unpack(found[chosen])[1])
            chosen = parents[chosen]
        return np.column_stack(columns)

    def first_matches(self) -> list[FirstMatches]:
        """For a table of one pattern: those of each prefix, and lastly those of the whole, which have no delays."""
        times, lists, found = self._prepared.line.times, self._lists_with_parents(), []
        for place, (occurrences, parents) in enumerate(lists):
            bounds = np.searchsorted(occurrences, self._log.group_starts << 32)
            firsts, delays = bounds[:-1][bounds[:-1] < bounds[1:]], np.empty(0, np.int64)
            if 0 < place < len(lists) - 1:
                ends, ends_before = unpack(occurrences[firsts])[1], unpack(lists[place - 1][0][parents[firsts]])[1]
                delays = times[ends - 1] - times[ends_before - 1]
            found.append(FirstMatches(len(firsts), delays.view(np.uint64)))
        return found

    def _lists_with_parents(self) -> list[tuple[Longs, Longs]]:
        """The list of each prefix, and then the minimal occurrences, each with its places in the list before."""
        log, table, scratch = self._log, self._table, self._scratch()
        found, room, lists = scratch.step[:0], scratch.prefixes[0], []
        for place in range(len(table.links)):
            if place < len(table.links) - 1:
                length = extend(log, table, scratch, place, place == 0, found, room)
            else:
                length = finish(log, table, scratch, place, found, room)
            found = room[:length].copy()
            lists.append((found, scratch.parents[:length].copy()))
        return lists

    def _events_of(self, link: np.void, ends: Longs) -> list[Longs]:
        """The events that fill the step after a link, at the instants with these ends."""
        line, columns = self._prepared.line, []
        for code in self._table.types[link["first_type"] : link["stop_type"]]:
            events = np.append(-1, line.by_type[line.type_starts[code] : line.type_starts[code + 1]])
            columns.append(events[np.searchsorted(events, ends) - 1])
        return columns if link["needs_all"] else [np.maximum.reduce(columns)]

    def _scratch(self) -> PatternScratch:
        size = len(self._log.singles)
        return PatternScratch(
            step=np.empty(size, np.int64),
            prefixes=np.empty((2, size), np.int64),
            marks=np.zeros(size // 64 + 1, np.uint64),
            indexes=empty_indexes(self._log.line),
            prefix_ranks=np.empty_like(self._log.group_ranks),
            parents=np.empty(size, np.int64),
        )


@kernel
def _index_groups(starts: Longs, ranks: Longs) -> None:
    fill_ranks(starts, ranks, False)


@kernel
def _count_lists(
    line: Timeline, listing: OccurrenceLists, first_steps: FirstSteps, first: int, stop: int, totals: Longs
) -> None:
    for row in range(len(listing.ends)):
        found = listing.occurrences[listing.ends[row - 1] if row else 0 : listing.ends[row]]
        found = found[first_starting_from(found, signed(0), first) :]
        owned = first_starting_from(found, signed(0), stop)
        if line.measure == HEAD_CODE:
            heads = first_steps.occurrences[first_steps.spans[row, BEGIN] : first_steps.spans[row, END]]
            heads = heads[first_starting_from(heads, signed(0), first) : first_starting_from(heads, signed(0), stop)]
            totals[row, LOW] = head_support(found, first_steps.earliest, heads, heads[:0])
        elif line.measure == WINDOWS_CODE:
            high, low, _ = support_of(line, found, signed(0))
            later_high, later_low, _ = support_of(line, found[owned:], signed(0))
            totals[row, HIGH], totals[row, LOW] = high - later_high, low - later_low
        else:
            _, totals[row, LOW], totals[row, FREE_FROM] = support_of(line, found[:owned], totals[row, FREE_FROM])
