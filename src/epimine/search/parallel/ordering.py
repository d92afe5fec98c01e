"""Sets in the order of their texts, without comparing any text.

Each set gets one number to sort by: its support, its size, the ranks of as many members as fit, and its start. The sets
that tie on all but the last are then sorted by their later members.
"""

from typing import NamedTuple

from epimine.runtime.arrays import Ints, Longs, signed, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import inline, kernel
from epimine.search.parallel.state import Labels, Sets

ALONE, INNER, LAST = range(3)
AHEAD = 12  # so many sets early, their members are fetched
_FEW, _GREATEST = 16, 2**63 - 1


class Layout(NamedTuple):
    """The parts of a key."""

    highest: int  # the key holds this less the support
    size_bits: int
    ranked: int  # how many members it holds
    rank_bits: int
    start_bits: int
    # For each of ALONE, INNER and LAST, each label's place among the texts. What follows a name counts: `a` is before
    # `a b`, but `{a b, c}` is before `{a, c}`, and `{A, ab}` before `{A, a}`.
    ranks: Ints


@inline
def start_of(layout: Layout, key: int) -> int:
    return key & (1 << layout.start_bits) - 1


@inline
def size_of(layout: Layout, key: int) -> int:
    return key >> layout.start_bits + layout.ranked * layout.rank_bits & (1 << layout.size_bits) - 1


@inline
def support_of(layout: Layout, key: int) -> int:
    return layout.highest - (key >> layout.start_bits + layout.ranked * layout.rank_bits + layout.size_bits)


@inline
def _append_ranks(key: int, members: Labels, layout: Layout, start: int, size: int, first: int, stop: int) -> int:
    """Append the ranks of a set's members `first` to `stop`. Its last member stands in for those that it lacks."""
    while first < stop:
        label, kind = members[unsigned(start + min(first, size - 1))], signed(size > 1) * (INNER + (first >= size - 1))
        key, first = key << layout.rank_bits | layout.ranks[unsigned(kind), label], first + 1
    return key


@kernel
def write_keys(sets: Sets, layout: Layout, first_start: int, keys: Longs) -> None:
    """The sets' members will lie from `first_start` on."""
    start = 0
    for index in range(len(keys)):
        size = signed(sets.sizes[index])
        key = layout.highest - sets.supports[index] << layout.size_bits | size
        key = _append_ranks(key, sets.members, layout, start, size, signed(0), layout.ranked)
        keys[index] = key << layout.start_bits | first_start + start
        start += size


@inline
def _sort(keys: Longs, spare: Longs) -> None:
    """Distinct keys, mostly few. A few are placed by counting the smaller ones, and then merged; neither branches."""
    for first in range(0, len(keys), _FEW):
        stop = min(first + _FEW, len(keys))
        for index in range(first, stop):
            key, place, other = keys[unsigned(index)], first, first
            while other < stop:
                place, other = place + (keys[unsigned(other)] < key), other + 1
            spare[unsigned(place)] = key
    source, target, length = spare, keys, _FEW
    while length < len(keys):
        for first in range(0, len(keys), 2 * length):
            middle, stop = min(first + length, len(keys)), min(first + 2 * length, len(keys))
            left, right = first, middle
            for place in range(first, stop):
                one = source[unsigned(min(left, middle - 1))] | _GREATEST & -signed(left == middle)
                other = source[unsigned(min(right, stop - 1))] | _GREATEST & -signed(right == stop)
                target[unsigned(place)] = min(one, other)
                left, right = left + (one < other), right + (other < one)
        source, target, length = target, source, 2 * length
    for index in range(len(keys)):
        keys[index] = source[index]


@inline
def _end_of_tie(layout: Layout, keys: Longs, first: int, stop: int) -> int:
    end = first + 1
    while end < stop and (keys[unsigned(end)] ^ keys[unsigned(first)]) >> layout.start_bits == 0:
        end += 1
    return end


@kernel
def settle_ties(members: Labels, layout: Layout, keys: Longs, spare: Longs, stops: Longs) -> None:
    """Finish the order of sorted keys. `spare` is as long as they, and `stops` as the largest set.

    Keys that tie get the ranks of the next members in place of all but their starts, and are sorted again.
    """
    step = (62 - layout.start_bits) // layout.rank_bits
    first = depth = size = common = fetched = 0
    stops[0] = len(keys)
    while first < len(keys):
        end = _end_of_tie(layout, keys, first, stops[unsigned(depth)])
        while fetched < min(end + AHEAD, len(keys)):
            prefetch(members, start_of(layout, keys[unsigned(fetched)]))
            fetched += 1
        if depth == 0:
            size, common = size_of(layout, keys[unsigned(first)]), keys[unsigned(first)] >> layout.start_bits
        if end - first > 1:
            place = layout.ranked + depth * step
            for index in range(unsigned(first), unsigned(end)):
                start = start_of(layout, keys[index])
                key = _append_ranks(signed(0), members, layout, start, size, place, min(place + step, size))
                keys[index] = key << layout.start_bits | start
            _sort(keys[first:end], spare)
            if place + step < size:
                depth += 1
                stops[depth] = end
                continue
        for index in range(unsigned(first), unsigned(end)):
            keys[index] = common << layout.start_bits | start_of(layout, keys[index])
        first = end
        while depth and first == stops[unsigned(depth)]:
            depth -= 1
