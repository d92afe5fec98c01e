"""Rank indexes of long lists, which find the first occurrence from any position in one step.

In a walk along two lists side by side, each step waits for the one before. Look-ups in an index do not wait for each
other, and they pass over the second list's other occurrences for free.

An index has a word for every 32 positions: a bit for each at which an occurrence starts, and above those the number
that start earlier. So the list's starts must all differ.
"""

from typing import NamedTuple

import numpy as np

from epimine.counting.occurrences import add_joined, end_of, next_step_from, start_of
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Longs, unsigned
from epimine.runtime.intrinsics import count_ones
from epimine.runtime.jit import helper, inline, slicer

_NODE, _WASTED = range(2)
_FEWEST_SLOTS, _MOST_SLOTS, _FREE_WORDS = 17, 509, 2**21
_STEP_WITHOUT = 8  # the cost of a join's step without an index, in words of building one


class RankIndexes(NamedTuple):
    """One thread's indexes. Node n may have the one in slot n modulo the number of slots."""

    words: Longs
    slots: Longs  # one more than the _NODE that has it, and the work _WASTED by others that had to do without


def empty_indexes(line: Timeline) -> RankIndexes:
    words = len(line.times) // 32 + 1
    slots = min(max(_FREE_WORDS // words, _FEWEST_SLOTS), _MOST_SLOTS)
    return RankIndexes(np.empty((slots, words), np.int64), np.zeros((slots, 2), np.int64))


@slicer
def index_of(indexes: RankIndexes, node: int, occurrences: Longs, look_ups: int) -> Longs:
    """A node's index. It is empty if there is nothing to look up, or if it is not yet worth building."""
    slot = _slot_with(indexes, node, occurrences, look_ups)
    return indexes.words[max(slot, 0)][: indexes.words.shape[1] * (slot >= 0)]


@inline
def _slot_with(indexes: RankIndexes, node: int, occurrences: Longs, look_ups: int) -> int:
    """An index is built once doing without has cost as much as building does."""
    slots, slot = indexes.slots, node % len(indexes.slots)
    if look_ups and slots[slot, _NODE] != node + 1:
        slots[slot, _WASTED] += _STEP_WITHOUT * look_ups
        if slots[slot, _WASTED] < len(occurrences) + 2 * indexes.words.shape[1]:
            return -1
        slots[slot, _NODE], slots[slot, _WASTED] = node + 1, 0
        fill_ranks(occurrences, indexes.words[slot], False)
    return slot if look_ups else -1


@helper
def fill_ranks(occurrences: Longs, ranks: Longs, by_ends: bool) -> None:
    """Index the occurrences by their starts, or by their last positions."""
    for word in range(len(ranks)):
        ranks[word] = 0
    bits = last_word = 0
    for index in range(len(occurrences)):
        start = end_of(occurrences[index]) - 1 if by_ends else start_of(occurrences[index])
        bits = (bits if start >> 5 == last_word else 0) | 1 << (start & 31)
        last_word = start >> 5
        ranks[last_word] = bits
    earlier = 0
    for word in range(len(ranks)):
        bits = ranks[word]
        ranks[word] = earlier << 32 | bits
        earlier += count_ones(bits)


@inline
def starts_before(ranks: Longs, position: int) -> int:
    word = ranks[unsigned(position >> 5)]
    return (word >> 32) + count_ones(word & (1 << (position & 31)) - 1)


@helper
def join_by_index(line: Timeline, firsts: Longs, seconds: Longs, ranks: Longs, joined: Longs) -> int:
    """As `join_serial`, without `--max-gap`."""
    length = last_end = 0
    for index in range(len(firsts)):
        start, second = start_of(firsts[index]), starts_before(ranks, next_step_from(line, firsts[index]))
        if second == len(seconds):
            break
        length, last_end = add_joined(line.reach, joined, length, last_end, start, end_of(seconds[unsigned(second)]))
    return length
