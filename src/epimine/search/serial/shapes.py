"""The shapes of the starts that get planes: how many planes each needs, and how many of those have weights.

A block needs as much as the most that one of its starts does, so starts are sorted to bring like ones together. Those
that can lose the most for the least work come first: the heavy ones under `windows`, and otherwise the short ones.

A few starts may have far more weighted planes than the rest. Their windows are split between several *parts*, each of
which then counts as a start. The part with the earliest windows keeps the start's place; the others follow the list.
"""

from typing import NamedTuple

import numpy as np

from epimine.runtime.arrays import Positions, signed, unsigned
from epimine.runtime.jit import inline
from epimine.search.serial.lists import full_weight, next_position, prefetch_ahead
from epimine.search.serial.planes import BY_DIGITS, BY_TICKS, DIGITS, STARTS, UNWEIGHTED
from epimine.search.serial.rows import remainder
from epimine.search.serial.state import Projection, Words

MOST_PLANES, KEYS = 255, 4096
_SAMPLED, _MOST_TICKS_PER_EVENT = 32, 1.5
_MANY = 2  # times the mean
# For each number of planes, one of 16 classes of about equal numbers. The greatest is class 0.
_CLASS_OF = np.maximum(15 - np.round(2 * np.log2(np.arange(MOST_PLANES + 1) + 1)), 0).astype(np.uint8)


class Survey(NamedTuple):
    """The numbers of planes that the starts of a list need."""

    weighting: int
    most: int
    mean: int
    total: int
    weighted_total: int
    many_weighted: int  # a start with more weighted planes is split


class Parts(NamedTuple):
    starts: int  # how many the list has, or 0 if they are merged
    shapes: Positions
    owners: Positions  # for each part that follows the list, the place of its start; if merged, its entry
    order: Positions  # that of their bits in the planes


@inline
def shape_of(planes: int, weighted: int, runs: int) -> int:
    """A byte each for the runs of digits that the weights need, and the two numbers of planes."""
    return runs << 16 | min(weighted, MOST_PLANES) << 8 | min(planes, MOST_PLANES)


@inline
def sizes_of(shape: int) -> tuple[int, int, int]:
    """Its planes, its weighted planes, and its runs."""
    return shape & 255, shape >> 8 & 255, shape >> 16


@inline
def runs_in(weight: int, window: int) -> int:
    """Of a weight up to the window. Every weight takes as many turns, so that none is mispredicted."""
    runs = 0
    while window:
        runs, weight, window = runs + (weight > 0), weight >> DIGITS, window >> DIGITS
    return runs


@inline
def find_shapes(
    log: Projection, starts: Positions, ends: Positions, is_packed: bool, window: int, shapes: Positions, stride: int
) -> Survey:
    """Of every so many starts. A start has its full weight wherever the start before can reach."""
    most = total = weighted_total = 0
    for index in range(0, len(ends), stride):
        if not is_packed:
            prefetch_ahead(log.reach, starts, index)
            prefetch_ahead(log.clock, starts, index)
        first, stop = remainder(log, starts, ends, index, is_packed)
        planes, weighted, runs = stop - next_position(log, first) + 1 if first < stop else 0, 0, 0
        if len(log.clock):
            reached = signed(log.reach[starts[unsigned(index - 1)]]) if index else 0
            weighted, runs = min(planes, stop - reached + 1), runs_in(full_weight(log, starts, index, window), window)
        most, total, weighted_total = max(most, planes), total + stride * planes, weighted_total + stride * weighted
        shapes[index] = shape_of(planes, weighted, runs)
    weighting, many_weighted = BY_DIGITS if len(log.clock) else UNWEIGHTED, _MANY * weighted_total // len(ends) + 1
    return Survey(weighting, most, total // len(ends), total, weighted_total, many_weighted)


@inline
def suits_ticks(log: Projection, starts: Positions, ends: Positions, window: int) -> bool:
    """Whether most ticks of the remainders have an event, by a sample of them."""
    ticks = events = 0
    for index in range(0, len(ends), len(ends) // _SAMPLED + 1):
        ticks += max(log.clock[starts[index]] + window - log.clock[ends[index]], 0)
        events += signed(log.reach[starts[index]] - ends[index])
    return ticks <= _MOST_TICKS_PER_EVENT * events


@inline
def find_tick_shapes(log: Projection, starts: Positions, ends: Positions, window: int, shapes: Positions) -> Survey:
    """A start has a cap in each tick that the window of the start before does not reach."""
    most = total = weighted_total = 0
    previous = -window
    for index in range(len(ends)):
        prefetch_ahead(log.clock, ends, index)
        began = log.clock[starts[index]]
        planes = max(began + window - log.clock[ends[index]], 0)
        weighted, previous = min(planes, began - previous), began
        most, total, weighted_total = max(most, planes), total + planes, weighted_total + weighted
        shapes[index] = shape_of(planes, weighted, 0)
    return Survey(BY_TICKS, most, total // len(ends), total, weighted_total, most)


@inline
def planes_needed(survey: Survey) -> int:
    """About how many all blocks have together, once the starts are sorted."""
    return survey.total // STARTS + survey.most - survey.mean // 2


@inline
def split_heavy(
    window: int,
    log: Projection,
    starts: Positions,
    ends: Positions,
    most_weighted: int,
    shapes: Positions,
    owners: Positions,
) -> int:
    """Returns the number of shapes. `owners` gets the start of each that is added."""
    count = len(ends)
    for index in range(len(ends)):
        planes, weighted, _ = sizes_of(shapes[index])
        if weighted <= most_weighted:
            continue
        latest = log.clock[starts[index]] + window
        earliest = latest - full_weight(log, starts, index, window)
        while weighted > most_weighted and count < len(shapes):
            stop = next_position(log, ends[index]) + planes - 1
            later = stop - next_position(log, stop - most_weighted)  # events, so that no instant is cut
            if not later:
                break
            cut = log.clock[unsigned(stop - later)]
            shapes[unsigned(count)] = shape_of(planes, later + 1, runs_in(latest - cut, window))
            owners[unsigned(count - len(ends))], latest = index, cut
            planes, weighted, count = planes - later, weighted - later, count + 1
            shapes[index] = shape_of(planes, weighted, runs_in(cut - earliest, window))
    return count


@inline
def start_of(parts: Parts, part: int) -> int:
    """The place of its start in the list."""
    return signed(part) if part < parts.starts else signed(parts.owners[unsigned(part - parts.starts)])


@inline
def _key_of(shape: int, long: int, heavy_runs: int) -> int:
    planes, weighted, runs = sizes_of(shape)
    if not heavy_runs:
        return planes
    key = 2 * (planes < long) + (runs < heavy_runs)
    return 64 * (16 * key + _CLASS_OF[unsigned(weighted)]) + 63 - min(planes if planes < long else planes // 4, 63)


@inline
def sort_parts(parts: Parts, mean_planes: int, heavy_runs: int, places: Words) -> None:
    """With digits, the long ones come first and then those with `heavy_runs`, so that few blocks have either."""
    long = 3 * mean_planes // 2 + 2
    for key in range(KEYS):
        places[key] = 0
    for shape in parts.shapes:
        places[unsigned(_key_of(shape, long, heavy_runs))] += unsigned(1)
    place = unsigned(0)
    for key in range(KEYS):
        places[key], place = place, place + places[key]
    for part in range(len(parts.shapes)):
        key = unsigned(_key_of(parts.shapes[part], long, heavy_runs))
        parts.order[places[key]] = part
        places[key] += unsigned(1)
