"""Lists of occurrences, and how the lists of two episodes join into the list of their composition.

An occurrence is one integer that packs a start (a position in its first instant) and an end (the position just
after its last instant). A list holds an episode's minimal occurrences that fit the window, so starts and ends
both rise strictly. Under `--max-gap` a later end may serve where the earliest cannot, so a list holds the
latest start for every end, and starts may repeat.
"""

from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Integers, Longs, Positions, signed, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import helper, inline

_POSITION = 2**31 - 1
_NEAR = 6  # how many occurrences are passed one by one before a search gallops
_AHEAD = 8  # how many occurrences ahead the timeline is prefetched


@inline
def pack(start: int, end: int) -> int:
    return (start & _POSITION) << 32 | (end & _POSITION)


@inline
def start_of(occurrence: int) -> int:
    return occurrence >> 32 & _POSITION


@inline
def end_of(occurrence: int) -> int:
    return occurrence & _POSITION


def unpack(occurrences: Longs) -> tuple[Longs, Longs]:
    return occurrences >> 32, occurrences & _POSITION


@inline
def load_ahead(line: Timeline, occurrences: Longs, index: int) -> None:
    """In a long log each occurrence is far from the last, so a loop that visits them would wait for memory."""
    later = occurrences[unsigned(min(index + _AHEAD, len(occurrences) - 1))]
    prefetch(line.reach, start_of(later))
    prefetch(line.types, end_of(later))
    prefetch(line.times, end_of(later))
    prefetch(line.after, end_of(later))


@inline
def next_step_from(line: Timeline, occurrence: int) -> int:
    """The first position at which a step may follow an occurrence."""
    return line.opens[end_of(occurrence)] if len(line.opens) else end_of(occurrence)


@inline
def next_step_until(line: Timeline, occurrence: int) -> int:
    """The position before which a step must follow an occurrence."""
    reach = line.reach[start_of(occurrence)]
    return min(reach, line.closes[end_of(occurrence)]) if len(line.closes) else reach


@inline
def first_at_least(values: Integers, low: int, mask: int, least: int) -> int:
    """The first index from `low` whose masked value is at least `least`, in time logarithmic in the distance."""
    if low + _NEAR <= len(values):  # most answers are near, and counting to them needs no branch
        passed = 0
        for ahead in range(_NEAR):
            passed += values[unsigned(low + ahead)] & mask < least
        if passed < _NEAR:
            return low + passed
    return _gallop(values, low, signed(mask), least)


@helper
def _gallop(values: Integers, low: int, mask: int, least: int) -> int:
    step = 1
    while low + step <= len(values) and values[low + step - 1] & mask < least:
        low += step
        step += step
    high = min(low + step - 1, len(values))
    while low < high:
        middle = (low + high) >> 1
        if values[middle] & mask < least:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def first_starting_from(occurrences: Longs, low: int, position: int) -> int:
    return first_at_least(occurrences, low, -1, pack(position, 0))


@inline
def last_ending_by(occurrences: Longs, low: int, position: int) -> int:
    """`occurrences[low]` must itself end by `position`."""
    return first_at_least(occurrences, low + 1, _POSITION, position + 1) - 1


@inline
def add_joined(limits: Positions, joined: Longs, length: int, last_end: int, start: int, end: int) -> tuple[int, int]:
    """Add an occurrence if it ends by its start's limit. Returns the list's length, and the end if added or else 0."""
    fits = end <= limits[start]
    length -= end == last_end  # a later start for the same end takes its place
    joined[unsigned(length)] = pack(start, end)
    return length + fits, end * fits


@helper
def join_serial(line: Timeline, firsts: Longs, seconds: Longs, joined: Longs) -> int:
    """Write the list of `first -> second` and return its length, at most that of `seconds`."""
    has_gaps = len(line.opens) > 0 or len(line.closes) > 0
    first = second = length = 0
    while first < len(firsts):
        second = first_starting_from(seconds, second, next_step_from(line, firsts[first]))
        if second == len(seconds):
            break
        begins = start_of(seconds[second])
        if has_gaps:
            while first + 1 < len(firsts) and next_step_from(line, firsts[first + 1]) <= begins:
                first += 1
        else:
            first = last_ending_by(firsts, first, begins)
        fits = end_of(seconds[second]) <= next_step_until(line, firsts[first])
        joined[length] = pack(start_of(firsts[first]), end_of(seconds[second]))
        length += fits
        second += 1
        first += not (fits and len(line.closes) > 0)
    return length


@helper
def join_unordered(line: Timeline, ones: Longs, others: Longs, at_once: bool, joined: Longs) -> int:
    """Write the list of `{one, other}`, or of `one & other`, and return its length, at most that of both together."""
    limits = line.after if at_once else line.reach
    one = other = length = last_end = 0
    while one < len(ones) and other < len(others):
        ours, theirs = ones[unsigned(one)], others[unsigned(other)]
        start, end = start_of(min(ours, theirs)), max(end_of(ours), end_of(theirs))
        # Single steps are quickest, unless one list has many occurrences between two of the other's.
        if one + _NEAR < len(ones) and end_of(ones[unsigned(one + _NEAR)]) <= end:
            one = last_ending_by(ones, one + _NEAR, end)
        elif other + _NEAR < len(others) and end_of(others[unsigned(other + _NEAR)]) <= end:
            other = last_ending_by(others, other + _NEAR, end)
        else:
            length, last_end = add_joined(limits, joined, length, last_end, start, end)
            one += ours <= theirs | _POSITION
            other += theirs <= ours | _POSITION
    return length
