"""From types that occur together to an episode, with order only where their occurrences show it."""

from collections.abc import Sequence

import numpy as np

from epimine.episodes import Episode, event, parallel, serial
from epimine.runtime.arrays import Floats, Longs
from epimine.significance.probability import surprises_of

_MOST_EXCEPTIONS = 0.12  # occurrences that break an order, for each that breaks its reverse
_LEAST_SURPRISE = 2


def ordered(names: Sequence[str], firsts: Longs, lasts: Longs, chance_matches: float) -> Episode:
    """The episode of the types `names`.

    Row i of `firsts` and `lasts` has type i's first and last instant round each occurrence. Occurrences that are mere
    chance break any order about `chance_matches` times.
    """
    breaks = np.array([(first >= lasts).sum(axis=1) for first in firsts])  # [a, b]: no a comes before a b
    is_shown = surprises_of(breaks.T.ravel(), (breaks + breaks.T).ravel(), 0.5).reshape(breaks.shape) >= _LEAST_SURPRISE
    real = np.maximum(breaks - chance_matches, 0)
    is_kept = real <= _MOST_EXCEPTIONS * real.T + 2 * chance_matches**0.5
    # Chance breaks the order of distant steps most often, so one that follows from others need only be shown.
    is_kept &= is_shown
    for middle in range(len(names)):
        is_kept |= is_shown & np.outer(is_kept[:, middle], is_kept[middle])
    return _nested([event(name) for name in names], np.where(is_kept, breaks.T / (breaks + 1), 0))


def _nested(parts: list[Episode], before: Floats) -> Episode:
    """The nesting in which a precedes b only where before[a, b], the strength of that order, is not 0."""
    if len(parts) == 1:
        return parts[0]

    def of(members: Longs) -> Episode:
        return _nested([parts[member] for member in members], before[np.ix_(members, members)])

    while True:
        order = np.argsort((before > 0).sum(axis=0), kind="stable")
        for cut in range(1, len(parts)):
            if before[np.ix_(order[:cut], order[cut:])].all():
                return serial([of(order[:cut]), of(order[cut:])])
        related, reached = (before + before.T) > 0, np.arange(len(parts)) == 0
        for _ in parts:
            reached = reached | related[reached].any(axis=0)
        if not reached.all():
            return parallel([of(np.flatnonzero(reached)), of(np.flatnonzero(~reached))])
        # Not every partial order is a nesting. The weakest order goes, until the rest is one.
        before.flat[np.where(before > 0, before, np.inf).argmin()] = 0
