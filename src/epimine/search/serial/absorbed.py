"""For --keep closed and maximal: seeing that neither a prefix nor any of its extensions can be kept.

A prefix is *absorbed* if one type fits between the same two steps in each of its occurrences, and leaves the end where
it is. With that type put in, every extension is more specific and has the same support. This is BIDE's BackScan (Wang
and Han, 2004).
"""

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.jit import helper, inline
from epimine.search.serial.lists import next_position, occurs
from epimine.search.serial.state import Projection, Setting

MOST_FITS = 256  # Trying fewer loses some pruning and no episode.


@inline
def _find_gaps(
    log: Projection, path: Positions, start: int, in_front: bool, opens: Positions, closes: Positions
) -> int:
    """Set the widest gap before each step: from the earliest match of the steps before, to the latest of the rest.

    Returns the occurrence's end.
    """
    first = last = start
    while in_front and first and log.reach[unsigned(first - 1)] > start:
        first -= 1
    opens[0] = first
    for step in range(1, len(path)):
        last = opens[step] = next_position(log, last)
        while log.codes[unsigned(last)] != path[step]:
            last += 1
    end = next_position(log, last)
    closes[len(path) - 1] = last
    for step in range(len(path) - 2, -1, -1):
        while log.codes[unsigned(last)] != path[step] or next_position(log, last) > closes[step + 1]:
            last -= 1
        closes[step] = last
    if not in_front:
        closes[0] = start
    return end


@inline
def _holds(log: Projection, code: int, first: int, stop: int) -> bool:
    """Whether a type occurs from `first` on, early enough for a step at `stop`."""
    while first < stop and log.codes[unsigned(first)] != code:
        first += 1
    return first < stop and next_position(log, first) <= stop


@helper
def is_absorbed(
    whole: Projection, setting: Setting, path: Positions, origin: Positions, starts: Positions, scratch: Positions
) -> bool:
    """`scratch` has room for twice the path and twice MOST_FITS."""
    steps, codes = scratch[:MOST_FITS], scratch[MOST_FITS : 2 * MOST_FITS]
    opens, closes = scratch[2 * MOST_FITS :], scratch[2 * MOST_FITS + len(path) :]
    fits = 0
    for index in range(len(starts)):
        start = signed(origin[starts[index]])
        end = _find_gaps(whole, path, start, setting.absorbs_in_front, opens, closes)
        if index == 0:
            for step in range(len(path) - 1, -1, -1):
                for position in range(opens[step], min(closes[step], opens[step] + MOST_FITS - fits)):
                    steps[fits], codes[fits] = step, whole.codes[position]
                    fits += setting.repeats or not occurs(path, signed(codes[fits]))
        tried, fits = fits, 0
        for fit in range(tried):
            step, code = steps[fits], codes[fits] = steps[fit], codes[fit]
            # Under --no-repeats the type must not be one that an extension could have.
            if setting.repeats or not occurs(whole.codes[end : whole.reach[start]], signed(code)):
                fits += _holds(whole, code, signed(opens[step]), signed(closes[step]))
        if not fits:
            return False
    return True
