"""Finding the event at any time of a group in about one step."""

from typing import NamedTuple

import numpy as np

from epimine.counting.occurrences import first_at_least
from epimine.runtime.arrays import Longs, Positions, signed, unsigned
from epimine.runtime.intrinsics import prefetch
from epimine.runtime.jit import inline, kernel


class Landmarks(NamedTuple):
    """A group's time is cut into equal stretches, about as many as it has events."""

    firsts: Positions  # for each stretch, the first event of it or of a later one
    starts: Longs  # for each group, where its stretches begin
    shifts: Longs  # for each group, log2 of the length of a stretch


def landmarks_of(ages: Longs, group_starts: Longs, spans: Longs) -> Landmarks:
    shifts = np.frexp(spans // np.diff(group_starts))[1].astype(np.int64)
    starts = np.append(0, np.cumsum((spans >> shifts) + 1))
    landmarks = Landmarks(np.empty(starts[-1], np.uint32), starts, shifts)
    _fill(ages, group_starts, landmarks)
    return landmarks


@kernel
def _fill(ages: Longs, group_starts: Longs, landmarks: Landmarks) -> None:
    for group in range(len(group_starts) - 1):
        event, begin = group_starts[group], landmarks.starts[group]
        for stretch in range(landmarks.starts[group + 1] - begin):
            while event < group_starts[group + 1] and ages[event] >> landmarks.shifts[group] < stretch:
                event += 1
            landmarks.firsts[begin + stretch] = event


@inline
def _stretch_of(landmarks: Landmarks, group: int, age: int) -> int:
    stretch = landmarks.starts[unsigned(group)] + (max(age, 0) >> landmarks.shifts[unsigned(group)])
    return min(stretch, landmarks.starts[unsigned(group + 1)] - 1)


@inline
def first_from(landmarks: Landmarks, group: int, ages: Longs, age: int) -> int:
    """The first position of a group that is at least `age` old, or its end, which is also that of `ages`."""
    return first_at_least(ages, signed(landmarks.firsts[unsigned(_stretch_of(landmarks, group, age))]), -1, age)


@inline
def load_round(landmarks: Landmarks, group: int, age: int) -> None:
    prefetch(landmarks.firsts, _stretch_of(landmarks, group, age))
