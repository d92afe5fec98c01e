"""Lists of occurrences: making them from the events of a step, and measuring them."""

from typing import Any

import numpy as np

from epimine.counting.measures import DISJOINT_CODE, GROUPS_CODE, WINDOWS_CODE
from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.intrinsics import count_ones, prefetch
from epimine.runtime.jit import helper, inline
from epimine.runtime.vectors import all_ints, load, permute, store
from epimine.search.serial.state import NOWHERE, UNBOUNDED, Projection, Row, Setting, Stack

# How many occurrences ahead their places in the log are prefetched. Memory takes as long as dozens of them do.
_NEAREST, _FARTHEST, _ONE_IN = 12, 128, 64
LONG_LOG = 2**19  # events, whose columns do not stay in the cache
# Row n lists the bits that the byte n has, and then the others.
_BITS_OF = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint32).ravel()


@inline
def ahead_of(positions: Positions, index: int) -> int:
    """Nothing prefetches for the first few, so a short list looks less far."""
    ahead = min(max(len(positions) // _ONE_IN, _NEAREST), _FARTHEST)
    return positions[min(unsigned(index + ahead), unsigned(len(positions) - 1))]


@inline
def prefetch_ahead(column: np.ndarray, positions: Positions, index: int) -> None:
    prefetch(column, ahead_of(positions, index))


@inline
def prefetch_if_long(column: np.ndarray, positions: Positions, index: int) -> None:
    """For a loop that does so little else that a prefetch would slow it on a short log."""
    if len(column) > LONG_LOG:
        prefetch_ahead(column, positions, index)


@helper
def gather(column: np.ndarray, positions: Positions, target: np.ndarray) -> None:
    """`target` may be `positions`."""
    for index in range(len(positions)):
        prefetch_if_long(column, positions, index)
        target[index] = column[positions[index]]


@inline
def next_position(log: Projection, event: int) -> int:
    return signed(log.follows[unsigned(event)]) if len(log.follows) else signed(event) + 1


@helper
def occurs(codes: Positions, code: int) -> bool:
    found = False
    for other in codes:
        found |= other == code
    return found


@inline
def list_type(
    setting: Setting,
    by_type: Positions,
    whole: Projection,
    step: Row,
    starts: Positions,
    lasts: Positions,
    masks: Positions,
) -> int:
    """Where each window takes in the rest of its group, only the group's first event of the type is listed."""
    events = by_type[step.begin : step.end]
    for index in range(len(events)):
        starts[index] = lasts[index] = events[index]
    if setting.measure != GROUPS_CODE or not setting.counts_starts:
        return len(events)
    served = 0
    for index in range(len(events)):
        masks[index] = events[index] >= served
        served = signed(whole.reach[events[index]])
    return select(starts, lasts, masks, 0, len(events), 0, 0)


@helper
def select(starts: Positions, ends: Positions, masks: Positions, begin: int, end: int, bit: int, target: int) -> int:
    """Copy the entries whose masks have a bit to `target`, which may be `begin`, and return their number."""
    place = target
    for index in range(begin, end, 32):
        chosen = bits_of(masks, index, end, bit)
        for part in range(0, 32, 8):
            order = order_of(chosen >> part & 255)
            store(starts, place, permute(load(starts, index + part), order))
            store(ends, place, permute(load(ends, index + part), order))
            place += count_ones(chosen >> part & 255)
    return place - target


@inline
def bits_of(masks: Positions, first: int, end: int, bit: int) -> int:
    """One bit of each of the 32 masks from `first`, as far as they come before `end`."""
    bits = 0
    for part in range(0, 32, 8):
        bits |= ((load(masks, first + part) << all_ints(31 - bit)) >= all_ints(2**31)) << part
    return bits & (1 << min(end - first, 32)) - 1


@inline
def order_of(bits: int) -> Any:
    """For `permute`: the order that brings the lanes with a bit to the front."""
    return load(_BITS_OF, 8 * bits)


@inline
def list_hits(log: Projection, stack: Stack, level: Row, step: Row, keeps_repeats: bool) -> int:
    """A hit is an event and its owner, as a place in the prefix's list. Only an owner's first counts."""
    owners, events = stack.starts[step.begin : step.end], stack.ends[step.begin : step.end]
    prefix, starts = stack.starts[level.begin : level.end], stack.starts[level.list_top :]
    if level.overlaps:
        lasts, length, unserved = stack.ends[level.list_top :], 0, 0
        for index in range(len(owners)):
            first = owner = signed(owners[index])
            while first > unserved and log.reach[prefix[unsigned(first - 1)]] > events[index]:
                first -= 1
            for served in range(max(first, unserved), owner + 1):
                starts[unsigned(length)], lasts[unsigned(length)] = prefix[unsigned(served)], events[index]
                length += 1
            unserved = owner + 1
        return length
    masks = stack.masks[step.begin : step.end]
    masks[0] = 1
    for index in range(1, len(owners)):
        masks[index] = keeps_repeats | (owners[index] != owners[index - 1])
    length = select(stack.starts, stack.ends, stack.masks, step.begin, step.end, 0, level.list_top)
    for index in range(length):
        starts[index] = prefix[starts[index]]
    return length


@inline
def full_weight(log: Projection, starts: Positions, index: int, window: int) -> int:
    """Under `windows`: the most that an occurrence of a list adds to any of its extensions."""
    if not index:
        return window
    return min(log.clock[starts[unsigned(index)]] - log.clock[starts[unsigned(index - 1)]], window)


@inline
def _count_windows(log: Projection, window: int, starts: Positions, lasts: Positions) -> int:
    """Each occurrence adds the windows that hold it and begin after the start before."""
    support, previous = 0, -window
    for index in range(len(starts)):
        prefetch_ahead(log.clock, starts, index)
        prefetch_ahead(log.clock, lasts, index)
        began = log.clock[starts[index]]
        support += min(began + window - log.clock[lasts[index]], began - previous)
        previous = began
    return support


@inline
def _count_disjoint(log: Projection, starts: Positions, lasts: Positions) -> int:
    support = free_from = 0
    for index in range(len(starts)):
        counts = log.origin[starts[index]] >= free_from
        claimed = signed(log.stops[log.origin[lasts[index]]])
        support += counts
        free_from = claimed if counts else free_from
    return support


@inline
def _count_groups(setting: Setting, log: Projection, starts: Positions, masks: Positions) -> int:
    """An occurrence serves for the later ones of its group that reach no further. Those get no mask."""
    support = group_end = reached = 0
    for index in range(len(starts)):
        start, reach = log.origin[starts[index]], signed(log.reach[starts[index]])
        masks[index] = (start >= group_end) | (reach > reached) | setting.has_max_gap
        support += start >= group_end
        group_end, reached = signed(log.stops[start]), reach
    return support


@inline
def _count_starts(starts: Positions) -> int:
    support, previous = 0, -1
    for start in starts:
        support += start != previous
        previous = signed(start)
    return support


@inline
def drop_needless(starts: Positions, lasts: Positions, length: int, keeps_all_starts: bool) -> int:
    """Drop the pairs that end NOWHERE and, unless all starts count, those that end with the next. Count the rest.

    Where not all starts count, the other lasts never fall, so one comparison shows both.
    """
    lasts[length] = NOWHERE
    place, ignored = 0, all_ints(NOWHERE if keeps_all_starts else 0)
    for index in range(0, length, 8):
        some = load(lasts, index)
        chosen = ~(some >= load(lasts, index + 1) | ignored) & (1 << min(length - index, 8)) - 1
        store(starts, place, permute(load(starts, index), order_of(chosen)))
        store(lasts, place, permute(some, order_of(chosen)))
        place += count_ones(chosen)
    return place


@inline
def settle(
    setting: Setting, log: Projection, starts: Positions, ends: Positions, masks: Positions, length: int, known: int
) -> tuple[int, int]:
    """Turn pairs of a start and a last event into a list, in place. Returns its length and its support.

    `known` is the support, or UNBOUNDED where that is not known. Under --max-gap a later last event may serve where the
    first cannot, so the pairs keep their last events.
    """
    length = support = drop_needless(starts, ends, length, setting.counts_starts)
    if known < UNBOUNDED:
        support = known
    elif setting.measure == WINDOWS_CODE:
        support = _count_windows(log, setting.window, starts[:length], ends[:length])
    elif setting.measure == DISJOINT_CODE:
        support = _count_disjoint(log, starts[:length], ends)
    elif setting.measure == GROUPS_CODE and not setting.counts_starts:
        support = _count_groups(setting, log, starts[:length], masks)
        length = select(starts, ends, masks, 0, length, 0, 0)
    elif setting.has_max_gap:
        support = _count_starts(starts[:length])
    if not setting.has_max_gap:
        pass_lasts(setting, log, starts, ends[:length])
    return length, support


@inline
def pass_lasts(setting: Setting, log: Projection, starts: Positions, ends: Positions) -> None:
    """Turn last events into ends."""
    if setting.has_min_gap:
        for index in range(len(ends)):
            ends[index] = min(log.follows[ends[index]], log.reach[starts[index]])
    elif len(log.follows):
        gather(log.follows, ends, ends)
    else:
        for index in range(len(ends)):
            ends[index] += 1
