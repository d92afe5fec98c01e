"""The kernels that mark the windows which hold each chain, and that count candidates from those marks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.counting.chains.windows import BY_TICKS, EACH_ONCE, ONE_PER_GROUP, WORD_BITS, Windows
from epimine.counting.evaluate import OccurrenceLists
from epimine.counting.occurrences import end_of, start_of
from epimine.runtime.arrays import Ints, Longs, signed, unsigned
from epimine.runtime.intrinsics import count_ones, trailing_zeros
from epimine.runtime.jit import inline, kernel

BLOCK_WORDS = 64  # a block of every chain stays in the processor's cache while candidates take their turns


class Marks(NamedTuple):
    """For each chain, which windows of a tile hold it. A tile is a run of windows, few enough to bound the memory."""

    first: int  # the tile's first window
    stop: int
    bits: Longs
    # Under WITHOUT_OVERLAP, how far from the start of each marked window the chain first ends; otherwise no columns.
    lengths: NDArray[np.uint16]


@kernel
def mark_chains(windows: Windows, marks: Marks, listing: OccurrenceLists, first_chain: int, first_event: int) -> None:
    """The lists are those of consecutive chains, in a part of the log that begins at `first_event`."""
    begin = 0
    for row in range(len(listing.ends)):
        bits, lengths, marked = marks.bits[first_chain + row], marks.lengths[first_chain + row], 0
        for word in range(len(bits)):
            bits[word] = 0
        for index in range(begin, listing.ends[row]):
            start, end = start_of(listing.occurrences[index]), end_of(listing.occurrences[index])
            low = max(windows.firsts[unsigned(first_event + end - 1)] - marks.first, marked)
            high = min(signed(windows.stops[unsigned(first_event + start)]), marks.stop) - marks.first
            if low < high:
                _set_bits(bits, low, high)
                marked = high
                if len(lengths):
                    for window in range(low, high):
                        lengths[unsigned(window)] = first_event + end - marks.first - window
        begin = listing.ends[row]


@inline
def _set_bits(bits: Longs, low: int, high: int) -> None:
    """No bit from `low` on may be set yet."""
    first, last = low >> 6, high - 1 >> 6
    bits[unsigned(first)] |= -1 << (low & 63)
    for word in range(first + 1, last + 1):
        bits[unsigned(word)] = -1
    bits[unsigned(last)] &= ~(-2 << (high - 1 & 63))


@kernel
def add_supports(
    windows: Windows, marks: Marks, starts: Longs, members: Ints, block: Longs, supports: Longs, free_from: Longs
) -> None:
    """Add what a tile gives to each candidate. `free_from` is as in `support_of`, and `block` is scratch."""
    words = (marks.stop - marks.first + WORD_BITS - 1) // WORD_BITS
    for first in range(0, words, BLOCK_WORDS):
        held, window = block[: min(BLOCK_WORDS, words - first)], marks.first + first * WORD_BITS
        for row in range(len(supports)):
            chains = members[starts[row] : starts[row + 1]]
            if not _intersect(marks.bits, chains, first, held):
                continue
            if windows.adding == EACH_ONCE:
                supports[row] += _ones_in(held)
            elif windows.adding == BY_TICKS:
                supports[row] += _ticks_in(held, windows.ticks[window:])
            elif windows.adding == ONE_PER_GROUP:
                taken, free_from[row] = _take_groups(windows, held, window, free_from[row])
                supports[row] += taken
            else:
                taken, free_from[row] = _take_greedily(marks, chains, held, window, free_from[row])
                supports[row] += taken


@inline
def _intersect(bits: Longs, chains: Ints, first: int, held: Longs) -> bool:
    """Whether any window holds all the chains."""
    for word in range(len(held)):
        held[word] = -1
    for index in range(0, len(chains), 2):
        one, other = bits[chains[index]][first:], bits[chains[min(index + 1, len(chains) - 1)]][first:]
        remaining = 0
        for word in range(len(held)):
            held[word] &= one[word] & other[word]
            remaining |= held[word]
        if not remaining:
            return False
    return True


@inline
def _ones_in(held: Longs) -> int:
    ones = 0
    for word in range(len(held)):
        ones += count_ones(held[word])
    return ones


@inline
def _ticks_in(held: Longs, ticks: Longs) -> int:
    """Each run of windows adds the tick at its end, less that at its start."""
    total = is_inside = 0
    for word in range(len(held)):
        edges = held[word] ^ (held[word] << 1 | is_inside)
        while edges:
            total = ticks[unsigned(word * WORD_BITS + trailing_zeros(edges))] - total
            edges &= edges - 1
        is_inside = held[word] >> 63 & 1
    return ticks[len(held) * WORD_BITS] - total if is_inside else total


@inline
def _take_groups(windows: Windows, held: Longs, first: int, free: int) -> tuple[int, int]:
    """The groups with a window from `free` on that holds the episode, and `free` for the next block.

    Ones are added at all of a group's windows but the last, so that any bit carries into the last.
    """
    taken = carry = reached = 0
    for word in range(len(held)):
        skipped = max(free - first - word * WORD_BITS, 0)
        bits = held[word] & -1 << skipped if skipped < WORD_BITS else 0
        lasts = windows.group_lasts[unsigned(first // WORD_BITS + word)]
        total = signed(unsigned(bits & ~lasts) + unsigned(~lasts) + unsigned(carry))
        carry = ((bits | ~total) & ~lasts) >> 63 & 1
        reached = (total | bits) & lasts
        taken += count_ones(reached)
    last = min(first + len(held) * WORD_BITS, len(windows.group_ends)) - 1
    has_last_group = carry or reached >> (last & 63) & 1
    return taken + carry, signed(windows.group_ends[last]) if has_last_group else free


@inline
def _take_greedily(marks: Marks, chains: Ints, held: Longs, first: int, free: int) -> tuple[int, int]:
    """Take the first window from `free` on that holds the episode, again and again. Returns how often, and `free`."""
    taken, place = 0, max(free - first, 0)
    while place < len(held) * WORD_BITS:
        ahead = held[unsigned(place >> 6)] >> (place & 63)
        if not ahead:
            place = (place | 63) + 1
            continue
        window = first + place + trailing_zeros(ahead)
        length = 0
        for index in range(len(chains)):
            length = max(length, marks.lengths[unsigned(chains[index]), unsigned(window - marks.first)])
        free = window + length
        taken, place = taken + 1, free - first
    return taken, free
