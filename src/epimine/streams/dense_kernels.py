"""Kernels for tables with a place for every sequence.

The sequences of size k begin at `starts[k]`, the empty one at 0. Among them, r followed by type x is number
x * (sequences of size k - 1) + r, so that an item adds one whole level to one stretch of the next.
"""

from typing import NamedTuple

from epimine.runtime.arrays import Ints, Longs, signed, unsigned
from epimine.runtime.jit import helper, kernel
from epimine.streams.items import ENDS, STARTS, Segment
from epimine.streams.wide import ADD, SUBTRACT, Wide, add_multiple, add_one, add_span


class Levels(NamedTuple):
    starts: Longs  # of sizes 0 to max_size, and the end
    counts: Wide
    prefixes: Wide  # for each group, the occurrences that its next item may extend; one for all under a gap limit
    carries: Longs


@kernel
def sweep(levels: Levels, segment: Segment, recent: Wide, begin: int, end: int, sign: int) -> None:
    """The paper's Algorithm 1 and its recurrence for gaps. `recent` is a ring of what items added to `prefixes`."""
    starts, counts, prefixes, carries = levels
    max_size, gapped = len(starts) - 2, len(segment.reach) > 0
    added = starts[max_size - 1]
    ring = recent.shape[1] // max(added, 1)
    for item in range(begin, end):
        base = 0 if gapped else segment.groups[item] * starts[max_size]
        prefixes[0, base] = segment.roles[item] & STARTS
        if gapped and added:
            for old in range(segment.reach[max(item - 1, 0)], segment.reach[item]):
                row = old % ring * added
                for size in range(1, max_size):
                    width = starts[size] - starts[size - 1]
                    at = starts[size] + segment.types[old] * width
                    add_span(prefixes, at, recent, row + starts[size - 1], width, SUBTRACT, carries)
            if item < segment.reach[-1]:
                row = unsigned(item % ring * added)
                for limb in range(len(recent)):
                    for index in range(unsigned(added)):
                        recent[limb, row + index] = prefixes[limb, index]
        for size in range(max_size, 0, -1):
            width = starts[size] - starts[size - 1]
            at, source = starts[size] + segment.types[item] * width, base + starts[size - 1]
            if segment.roles[item] & ENDS:
                add_span(counts, at, prefixes, source, width, sign, carries)
            if size < max_size:
                add_span(prefixes, base + at, prefixes, source, width, ADD, carries)


@kernel
def undo(levels: Levels, types: Ints, groups: Ints) -> None:
    """Drop the oldest items of their groups. Without a gap limit, x begins one x r for each r that comes after it."""
    starts, counts, prefixes, _ = levels
    max_size, kinds = len(starts) - 2, starts[2] - starts[1]
    for item in range(len(types)):
        base = groups[item] * starts[max_size]
        prefixes[0, base] = 1  # the empty sequence is stored nowhere: whoever reads it sets it
        for size in range(1, max_size + 1):
            for rest in range(starts[size] - starts[size - 1]):
                at, source = starts[size] + rest * kinds + types[item], base + starts[size - 1] + rest
                add_one(counts, at, prefixes, source, SUBTRACT)
                if size < max_size:
                    add_one(prefixes, base + at, prefixes, source, SUBTRACT)


@kernel
def count_piece(piece: Levels, block: Wide, types: Ints, block_length: int) -> None:
    """Count a stretch of one group into `piece.counts`, in blocks so short that one limb holds their counts."""
    starts, table = piece.starts, block[0]
    max_size = len(starts) - 2
    for begin in range(0, len(types), block_length):
        for index in range(len(table)):
            table[index] = index == 0
        for item in range(begin, min(begin + block_length, len(types))):
            for size in range(max_size, 0, -1):
                source, width = unsigned(starts[size - 1]), unsigned(starts[size] - starts[size - 1])
                target = source + width + unsigned(types[item]) * width
                for index in range(width):
                    table[target + index] += table[source + index]
        _concatenate(starts, piece.counts, signed(0), piece.counts, signed(0), block, max_size, piece.carries)


@kernel
def append_piece(levels: Levels, group: int, piece: Wide) -> None:
    """Go on with a stretch of `group` that was counted by itself."""
    starts, counts, prefixes, carries = levels
    max_size = len(starts) - 2
    base = group * starts[max_size]
    _concatenate(starts, counts, signed(0), prefixes, base, piece, max_size, carries)
    _concatenate(starts, prefixes, base, prefixes, base, piece, max_size - 1, carries)


@helper
def _concatenate(
    starts: Longs, target: Wide, at: int, first: Wide, base: int, second: Wide, max_size: int, carries: Longs
) -> None:
    """Add the occurrences that end in `second`, cut in two in every way. Longest first, so `target` may be `first`."""
    for size in range(max_size, 0, -1):
        for cut in range(1, size):
            width = starts[cut + 1] - starts[cut]
            for rest in range(starts[size - cut + 1] - starts[size - cut]):
                for limb in range(len(second)):
                    factor = second[limb, starts[size - cut] + rest]
                    if factor:
                        place = at + starts[size] + rest * width
                        add_multiple(target, place, first, base + starts[cut], width, factor, limb, carries)
        for start in range(starts[size], starts[size + 1], len(carries)):
            add_span(target, at + start, second, start, min(len(carries), starts[size + 1] - start), ADD, carries)
