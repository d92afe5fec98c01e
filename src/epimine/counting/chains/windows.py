"""The windows that a measure must tell apart, in order. Each event lies in a run of them."""

from typing import NamedTuple

import numpy as np

from epimine.counting.evaluator import IndexedLog
from epimine.counting.timeline import Timeline
from epimine.runtime.arrays import Longs, Positions, signed
from epimine.runtime.jit import kernel

# How the windows that hold an episode add up to its support. Under the last two, window w begins at position w.
EACH_ONCE, BY_TICKS, ONE_PER_GROUP, WITHOUT_OVERLAP = range(4)
WORD_BITS = 64
_TICKS_PER_EVENT = 6  # up to so many, a bit for each tick is quicker than weights
_MOST_EVENTS = 2**28  # so that the number of a window fits 32 bits
_UNUSED = np.empty(0, np.int64)


class Windows(NamedTuple):
    adding: int
    firsts: Positions  # for each event, the first window that holds it
    stops: Positions  # for each event, the first later window that does not
    ticks: Longs = (
        _UNUSED  # under BY_TICKS, the ticks before each window: it stands for all those that hold the same events
    )
    # Under ONE_PER_GROUP: the end of each position's group, and a bit for each position that is the last of one.
    group_ends: Positions = np.empty(0, np.uint32)
    group_lasts: Longs = _UNUSED


def can_add_up(prepared: IndexedLog) -> bool:
    """Whether the windows that hold an episode tell its support, in 62 bits."""
    scope, events = prepared.scope, len(prepared.log)
    fits = 0 < events < _MOST_EVENTS and (events + 1) * scope.most_per_event < 2**62
    return fits and scope.measure.monotone and not scope.has_gaps


def windows_of(prepared: IndexedLog, is_continued: bool) -> Windows:
    """If the log is continued from another part or into one, the windows must be positions where the measure asks."""
    line, log, measure = prepared.line, prepared.log, prepared.scope.measure
    if measure.counts_windows:
        return _sliding(line)
    if measure.once_per_group and not is_continued and np.array_equal(line.reach, line.group_ends):
        groups = log.group_numbers().view(np.uint32)
        return Windows(EACH_ONCE, groups, groups + 1)
    firsts = np.cumsum(np.bincount(line.reach)[:-1], dtype=np.uint32)
    if not measure.once_per_group:
        return Windows(WITHOUT_OVERLAP, firsts, line.after)
    lasts, bits = log.group_starts[1:] - 1, np.zeros(len(log) // WORD_BITS + 1, np.int64)
    np.bitwise_or.at(bits, lasts // WORD_BITS, 1 << lasts % WORD_BITS)
    return Windows(ONE_PER_GROUP, firsts, line.after, group_ends=line.group_ends, group_lasts=bits)


def _sliding(line: Timeline) -> Windows:
    # One clock for all groups, on which no pause is longer than the window.
    events = len(line.times)
    clock = np.zeros(events, np.int64)
    np.cumsum(np.where(line.reach[:-1] > np.arange(1, events), np.diff(line.times), line.window), out=clock[1:])
    if clock[-1] + line.window <= _TICKS_PER_EVENT * events:
        firsts = clock.astype(np.uint32)
        return Windows(EACH_ONCE, firsts, firsts + line.window)
    firsts, stops = np.empty((2, events), np.uint32)
    windows = Windows(BY_TICKS, firsts, stops, np.zeros(2 * events + 1, np.int64))
    _merge_alike(clock, line.window, windows)
    return windows


@kernel
def _merge_alike(clock: Longs, length: int, windows: Windows) -> None:
    """A new window begins at each tick at which an event enters or leaves."""
    entered = left = window = 0
    while left < len(clock):
        enters = entered < len(clock) and clock[entered] < clock[left] + length
        tick = clock[entered] if enters else clock[left] + length
        window += tick > windows.ticks[window]
        windows.ticks[window] = tick
        if enters:
            windows.firsts[entered] = window
        else:
            windows.stops[left] = window
        entered += signed(enters)
        left += signed(not enters)
