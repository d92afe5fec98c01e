"""The windows that `summarize` tries, so that nobody has to guess one."""

from typing import NamedTuple

import numpy as np

from epimine.results.inspection import next_above, round_lengths, typical_reaches
from epimine.significance.group_times import GroupTimes

_REACH = 16  # later ticks with events that the longest window typically holds
_MOST_RUNGS, _FEWEST_RUNGS = 8, 4
_STEP = 2.9  # each rung is at least this many times the next
_LEAST_PAIRS = 5
_LONG_GROUPS = 0.9  # the quantile of the groups' lengths that a window covers where groups have few events
_TENTHS = (10, 15, 20, 30, 50, 70)
_SIXTIETHS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 45)
_SECONDS = (
    *_SIXTIETHS,
    *sorted([90, *(60 * minutes for minutes in _SIXTIETHS)]),
    *sorted([5_400, *(3_600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 18))]),
    *(86_400 * days for days in (1, 2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180, 365, 730, 1_825, 3_650)),
)


class Ladder(NamedTuple):
    """Lengths in ticks, rising to the longest that an episode may have."""

    rungs: list[int]  # in which links are tested: few, since each is a further test to correct for
    windows: list[int]  # finer, from which an episode gets its own
    longest_tight: int  # at most half of the window that suits the log


def ladder_of(times: GroupTimes, is_given: bool) -> Ladder:
    """The ladder that ends at the window of `times` if the user gave one, and otherwise at one that suits the log."""
    log = times.log
    lengths = round_lengths(log.clock, _TENTHS, _SECONDS)
    (reach,) = typical_reaches(log, [_REACH])
    natural = next_above(lengths, reach or int(np.quantile(times.spans - 1, _LONG_GROUPS, method="higher")))
    longest = times.window if is_given else min(natural, times.window)
    windows = [*(length for length in lengths if length < longest), longest]

    rungs = [longest]
    for window in reversed(windows[:-1]):
        if window * _STEP <= rungs[-1]:
            rungs.append(window)
    # Far below the log's own pace chance leaves a window empty, and a shorter one would show nothing more.
    rungs[_FEWEST_RUNGS:] = [rung for rung in rungs[_FEWEST_RUNGS:] if rung > natural / _STEP**_MOST_RUNGS]
    closest = _closest_pairs(times)
    rungs[1:] = [rung for rung in rungs[1:] if rung > closest]
    # Under a window far longer than that pace, the rungs between the two are full of every type.
    rungs[_FEWEST_RUNGS:] = rungs[_FEWEST_RUNGS:][-_MOST_RUNGS:]
    return Ladder(rungs[::-1], windows, min(natural // 2, longest))


def rounded_up(times: GroupTimes, window: int, given: int | None) -> int:
    """A window as it is shown. One that holds every group counts the same as any longer, round one."""
    if window < times.spans.max():
        return window
    longer = next_above(round_lengths(times.log.clock, _TENTHS, _SECONDS), window - 1)
    return min(longer, given or longer)


def _closest_pairs(times: GroupTimes) -> int:
    """The gap that a window must exceed to hold a few pairs of neighbouring events of different types."""
    types, groups = times.log.types, times.groups
    gaps = np.diff(times.ages)[(groups[1:] == groups[:-1]) & (types[1:] != types[:-1])]
    return int(np.partition(gaps, _LEAST_PAIRS - 1)[_LEAST_PAIRS - 1]) if len(gaps) >= _LEAST_PAIRS else times.window
