"""The counts of two consecutive pieces as the counts of the whole.

An occurrence lies in the first piece, in the second, or is cut between them: into a u in the first and a v in the
second, in one group. So each group adds count(u) * count(v) to u v. Under a gap limit or a window those counts do not
tell which occurrences can be joined, so the pieces must share no group.
"""

from collections.abc import Iterator
from itertools import chain, product
from typing import Any

import numpy as np

from epimine.errors import EpimineError
from epimine.keywords import flag_of
from epimine.reading.text import shown
from epimine.runtime.arrays import Ints, spread
from epimine.streams.contents import WHOLE_STREAM, SequenceCounts, add_rows, prefix_rows, total_rows
from epimine.streams.items import Items, renumbered
from epimine.streams.per_group import GROUP_END
from epimine.streams.plan import MAX_MERGED_SIZE
from epimine.streams.state import CounterState
from epimine.streams.wide import from_integers, to_integers

_PAIRS_AT_ONCE = 2**18
# The reading options that decide what a type or a group is. Others, such as --where, may differ between shards.
_DEFINE_ITEMS = ["tokens", "by", "by_file", "bins", "with_ends", "session_gap", "period"]
_DEFINE_ITEMS += ["templates", "mask", "no_mask", "debounce"]


def require_like_items(ours: dict[str, Any] | None, theirs: dict[str, Any] | None) -> None:
    """Given the reading options of two counters. One that has read nothing goes with any."""
    if ours is None or theirs is None:
        return
    names = list(_DEFINE_ITEMS)
    if ours.get("event") and theirs.get("event"):  # else one may have guessed the column that the other names
        names.append("event")
    if ours.get("templates"):
        names.append("mask_version")
    if differing := [flag_of(name) for name in names if ours.get(name) != theirs.get(name)]:
        raise EpimineError(
            f"Counters that were read with another {' and '.join(differing)} cannot be merged or compared."
        )


def require_no_shared_group(first: CounterState, second: CounterState, prefix: str) -> None:
    if first.plan.mergeable:
        return
    if shared := set(first.open_groups()).intersection(_prefixed(second.open_groups(), prefix)):
        which = f"the group {shown(min(shared))}" if min(shared) else "the one group of items that have none"
        raise EpimineError(
            f"The counters share {which}. Under --max-gap or --last, and for an --episode of more than "
            f"{MAX_MERGED_SIZE} steps, counters merge only if they share no group. Divide the input by group, "
            "or count its pieces in turn with --checkpoint and --append."
        )


def _prefixed(names: list[str], prefix: str) -> list[str]:
    """For groups, or their own types. The group with no name keeps that."""
    return [prefix + name if name and not name.startswith(GROUP_END) else name for name in names]


def merge_into(first: CounterState, second: CounterState, prefix: str) -> None:
    """`prefix` goes before the names of the second's groups, to keep them apart from the first's."""
    plan = first.plan
    first.open_groups()
    groups = first.groups.encode(_prefixed(second.open_groups(), prefix))
    types = first.types.encode(_prefixed(second.types.names, prefix if plan.per_group else ""))
    if plan.has_fixed_types:
        types = np.append(types, np.int32(len(first.types) - 1))  # for the types that no episode has
    if not plan.last:
        _merge_counts(first, second, types, groups)
    if plan.last or plan.max_gap:
        later = second.backlog.items
        later = Items(renumbered(later.types, types), groups[later.groups], later.times)
        items = Items.joined([first.backlog.items, later])
        first.replace_backlog(items.pick(np.argsort(items.times, kind="stable")) if plan.timed else items)


def _merge_counts(first: CounterState, second: CounterState, types: Ints, groups: Ints) -> None:
    max_size, ours, theirs = first.plan.max_size, first.current_tally(), second.current_tally()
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
    ours.most_in_gap = max(ours.most_in_gap, theirs.most_in_gap)
    ours.mean_in_gap = max(ours.mean_in_gap, theirs.mean_in_gap)
    ours.track(first.types)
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
