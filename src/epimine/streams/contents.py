"""A table's contents in a form that belongs to no layout: for changing tables, merging and saving."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from epimine.runtime.arrays import Integers, Ints, Longs
from epimine.streams.wide import Wide, add_at, resized, trimmed

_PER_ROWS = 2**20


class Entries(NamedTuple):
    """Weights of sequences, by their places in a table, each with the group or item that it belongs to."""

    owners: Longs
    places: Longs
    weights: Wide

    def pick(self, which: Integers | slice) -> "Entries":
        return Entries(self.owners[which], self.places[which], np.ascontiguousarray(self.weights[:, which]))


class SequenceCounts(NamedTuple):
    """Sequences of one size, a column each, and their counts: in `groups`, or in the whole stream if that is empty."""

    sequences: Ints
    counts: Wide
    groups: Longs


WHOLE_STREAM = np.empty(0, np.int64)


class CountTable(Protocol):
    """Holds a count at each sequence's place and, without a gap limit, each group's own counts of prefixes."""

    @property
    def counts(self) -> Wide: ...

    def places(self, size: int) -> Longs:
        """Of the sequences of this size that have occurred."""

    def sizes(self, places: Integers) -> Integers: ...

    def sequences_at(self, places: Integers, size: int) -> Ints: ...

    def locate(self, sequences: Ints, create: bool) -> Longs:
        """The place of each sequence, or -1 if it has none."""

    def prefixes(self) -> Entries: ...

    def add_prefixes(self, entries: Entries) -> None: ...


def total_rows(table: CountTable, max_size: int) -> Iterator[SequenceCounts]:
    for size in range(1, max_size + 1):
        places = table.places(size)
        for start in range(0, len(places), _PER_ROWS):
            some = places[start : start + _PER_ROWS]
            yield SequenceCounts(table.sequences_at(some, size), trimmed(table.counts[:, some]), WHOLE_STREAM)


def prefix_rows(table: CountTable) -> Iterator[SequenceCounts]:
    """One for each size, sorted by group."""
    entries = table.prefixes()
    sizes = table.sizes(entries.places)
    for size in np.unique(sizes).tolist():
        some = entries.pick(sizes == size)
        yield SequenceCounts(table.sequences_at(some.places, size), trimmed(some.weights), some.owners)


def add_rows(table: CountTable, rows: SequenceCounts) -> None:
    """Sequences for which a table of given episodes has no place are left out."""
    places = table.locate(np.ascontiguousarray(rows.sequences), create=True)
    known = places >= 0
    counts = resized(rows.counts[:, known], len(table.counts))
    if len(rows.groups):
        table.add_prefixes(Entries(rows.groups[known], places[known], counts))
    else:
        add_at(table.counts, places[known], counts)
