"""The support of a list of occurrences. Each measure takes one pass over it."""

from epimine.counting.measures import DISJOINT_CODE, GROUPS_CODE, MINIMAL_CODE, WINDOWS_CODE
from epimine.counting.occurrences import end_of, first_starting_from, start_of
from epimine.counting.rank_index import starts_before
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Longs, Positions, Supports
from epimine.runtime.jit import helper, inline

LOW_BITS = 32
_LOW = 2**LOW_BITS - 1


def whole_numbers(high: Longs, low: Longs) -> Supports:
    """The numbers that kernels give in two halves, exact at any size."""
    fits = high.max(initial=0) < 2 ** (61 - LOW_BITS)
    return (high if fits else high.astype(object)) * 2**LOW_BITS + low


@inline
def windows_added(line: Timeline, previous_start: int, start: int, last: int) -> int:
    """The windows that hold the events `start` to `last` and begin after `previous_start`, which may be -1."""
    began = line.times[start]
    room = line.window - (line.times[last] - began)
    previous = max(previous_start, 0)
    shares_windows = (previous_start >= 0) & (line.reach[previous] > start)
    return min(room, began - line.times[previous] if shares_windows else room)


@helper
def support_of(line: Timeline, occurrences: Longs, free_from: int) -> tuple[int, int, int]:
    """The support under any measure but `head`, as `high` and `low`: high * 2**LOW_BITS + low.

    Except under `windows`, an occurrence counts only if it starts at `free_from` or later, and then moves that on.
    Its last value is returned too, for the log's next partition.
    """
    high = low = 0
    if line.measure == WINDOWS_CODE:
        previous = -1
        for occurrence in occurrences:
            added = windows_added(line, previous, start_of(occurrence), max(end_of(occurrence) - 1, 0))
            previous = start_of(occurrence)
            high += added >> LOW_BITS
            low += added & _LOW
        return high, low, free_from
    for occurrence in occurrences:
        start = start_of(occurrence)
        if line.measure == MINIMAL_CODE:
            claims = start + 1
        elif line.measure == DISJOINT_CODE:
            claims = end_of(occurrence)
        elif line.measure == GROUPS_CODE:
            claims = line.group_ends[start]
        else:
            raise NotImplementedError("no loop counts this measure")
        counts = start >= free_from
        low += counts
        free_from = claims if counts else free_from
    return high, low, free_from


@helper
def head_support(occurrences: Longs, earliest: Positions, first_steps: Longs, ranks: Longs) -> int:
    """The number of `first_steps` at which an occurrence, minimal or not, begins. Their rank index may be empty.

    `earliest` has, for each end, the first position that shares a window with it.
    """
    support = passed = unseen = 0
    for index in range(len(occurrences)):
        first, unseen = max(earliest[end_of(occurrences[index])], unseen), start_of(occurrences[index]) + 1
        if len(ranks):
            support += starts_before(ranks, unseen) - starts_before(ranks, first)
        else:
            skipped = first_starting_from(first_steps, passed, first)
            passed = first_starting_from(first_steps, skipped, unseen)
            support += passed - skipped
    return support


@helper
def total_delay(line: Timeline, wholes: Longs, parts: Longs) -> tuple[int, int]:
    """Summed over the minimal `wholes`, the time from the end of the first part inside to their own end."""
    high = low = part = 0
    previous = -1
    for whole in wholes:
        if start_of(whole) > previous:
            previous = start_of(whole)
            part = first_starting_from(parts, part, previous)
            if part < len(parts) and end_of(parts[part]) <= end_of(whole):
                delay = line.times[end_of(whole) - 1] - line.times[end_of(parts[part]) - 1]
                high += delay >> LOW_BITS & _LOW
                low += delay & _LOW
    return high, low
