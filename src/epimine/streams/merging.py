"""The counts of two consecutive pieces as the counts of the whole.

An occurrence lies in the first piece, in the second, or is cut between them: into a u in the first and a v in the
second, in one group. So each group adds count(u) * count(v) to u v.
"""

from collections.abc import Iterator
from itertools import chain, product

import numpy as np

from epimine.runtime.arrays import spread
from epimine.streams.contents import WHOLE_STREAM, SequenceCounts, add_rows, prefix_rows, total_rows
from epimine.streams.state import CounterState
from epimine.streams.wide import from_integers, to_integers

_PAIRS_AT_ONCE = 2**18


def merge_into(first: CounterState, second: CounterState) -> None:
    max_size, ours, theirs = first.plan.max_size, first.current_tally(), second.current_tally()
    types, groups = first.types.encode(second.types.names), first.groups.encode(second.groups.names)
    if not len(groups) and not theirs.closed:
        return

    def recoded(rows: SequenceCounts) -> SequenceCounts:
        return SequenceCounts(types[rows.sequences], rows.counts, groups[rows.groups].astype(np.int64))

    # Read first: the two may be one counter.
    heads, tails = list(prefix_rows(ours.table)), list(map(recoded, prefix_rows(theirs.table)))
    totals = list(map(recoded, total_rows(theirs.table, max_size)))
    lengths = np.zeros(len(first.groups), np.int64)
    lengths[groups] = theirs.lengths
    ours.closed += theirs.closed
    ours.lengthen(lengths)
    ours.fit(len(first.types))
    for rows in chain(totals, tails):
        add_rows(ours.table, rows)
    for head, tail in product(heads, tails):
        size = len(head.sequences) + len(tail.sequences)
        for rows in _joined(head, tail) if size <= max_size else ():
            add_rows(ours.table, rows._replace(groups=WHOLE_STREAM))
            if size < max_size:
                add_rows(ours.table, rows)


def _joined(heads: SequenceCounts, tails: SequenceCounts) -> Iterator[SequenceCounts]:
    """Each head followed by each tail of its group. The heads are sorted by group."""
    begins, ends = np.searchsorted(heads.groups, tails.groups), np.searchsorted(heads.groups, tails.groups, "right")
    left, right = to_integers(heads.counts), to_integers(tails.counts)
    if int(left.max()) * int(right.max()) >= 2**63:
        left = left.astype(object)
    cuts = np.flatnonzero(np.diff(np.cumsum(ends - begins) // _PAIRS_AT_ONCE)) + 1
    for some in np.split(np.arange(len(begins)), cuts):
        tail, head = spread(begins[some], ends[some])
        if len(head):
            tail = some[tail]
            sequences = np.concatenate([heads.sequences[:, head], tails.sequences[:, tail]])
            yield SequenceCounts(sequences, from_integers(left[head] * right[tail]), tails.groups[tail])
