"""`--max-gap 1` in a dense table.

An item then begins just one sequence of each size, and the shorter ones are prefixes of the longest. So a rolling code
and one increment count the longest, and the others are summed from those afterwards.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from epimine.runtime.arrays import Integers, Ints, Longs, signed, unsigned
from epimine.runtime.jit import kernel
from epimine.runtime.threads import run_all

_WORTH_A_THREAD = 2**18  # items


class Stretches(NamedTuple):
    """Items of which only neighbours in one stretch are adjacent. A negative type is adjacent to none."""

    types: Integers
    bounds: Longs  # where each stretch begins, and the end


def add_adjacent(counts: Longs, starts: Longs, items: Stretches, threads: int) -> None:
    """Add all sequences of adjacent items. There are fewer than 2**31 items, and room for `threads` tables."""
    size, max_size = len(items.types), len(starts) - 2
    if size * max_size < len(counts):
        add_each_size(counts, starts, items, 1)
        return

    def counted(share: tuple[int, int]) -> Ints:
        table = np.zeros(len(counts), np.int32)
        _count_longest(table, starts, items, *share)
        for shorter, longer, end in reversed(list(zip(starts[1:], starts[2:], starts[3:], strict=False))):
            table[shorter:longer] += table[longer:end].reshape(-1, longer - shorter).sum(axis=0, dtype=np.int32)
        return table

    threads = max(1, min(threads, size // max(_WORTH_A_THREAD, len(counts))))
    shares = list(pairwise(size * share // threads for share in range(threads + 1)))
    for table in run_all(counted, shares, threads) if threads > 1 else map(counted, shares):
        counts += table


@kernel
def add_each_size(counts: Longs, starts: Longs, items: Stretches, amount: int) -> None:
    """For so few items that a pass over the table would cost more than an increment for each size."""
    types, bounds = items
    for stretch in range(len(bounds) - 1):
        for first in range(bounds[stretch], bounds[stretch + 1]):
            code = 0
            for step in range(min(len(starts) - 2, bounds[stretch + 1] - first)):
                if types[first + step] < 0:
                    break
                code += types[first + step] * (starts[step + 1] - starts[step])
                counts[starts[step + 1] + code] += amount


@kernel
def _count_longest(table: Ints, starts: Longs, items: Stretches, begin: int, end: int) -> None:
    """The longest sequence that each item from `begin` to `end` begins.

    A sequence's first step is the lowest digit of its number, so the code rolls backwards.
    """
    types, bounds = items
    max_size, kinds = len(starts) - 2, starts[2] - starts[1]
    longest, overflow = starts[max_size], (starts[max_size + 1] - starts[max_size])
    for stretch in range(len(bounds) - 1):
        first, item = max(bounds[stretch], begin), min(bounds[stretch + 1], end + max_size - 1) - 1
        while item >= first:
            code = size = signed(0)
            while item >= first and size < max_size and types[unsigned(item)] >= 0:
                code, size = code * kinds + types[unsigned(item)], size + 1
                table[unsigned(starts[size] + code)] += item < end
                item -= 1
            while item >= first and types[unsigned(item)] >= 0:
                code = code * kinds + (types[unsigned(item)] - types[unsigned(item + max_size)] * overflow)
                table[unsigned(longest + code)] += 1
                item -= 1
            item -= 1
