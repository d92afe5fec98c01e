"""Bursts: the runs of a group's events that no pause of a window divides. No occurrence spans two."""

from graphlib import CycleError, TopologicalSorter

import numpy as np

from epimine.log.events import SortedEvents

_FIRST_LOOK = 2000  # events; most logs break a fixed order within so many


def in_bursts(log: SortedEvents, window: int | None) -> SortedEvents:
    """The log with a group for each burst."""
    is_start = np.zeros(len(log) + 1, np.bool_)
    if window is not None and window < 2**64:
        is_start[1:-1] = np.diff(log.times).view(np.uint64) >= window
    is_start[log.group_starts] = True
    return log.regrouped(slice(None), np.flatnonzero(is_start))


def has_fixed_order(log: SortedEvents, window: int | None) -> bool:
    """Whether all bursts take their types in one order, and one at a time. They may skip a type, or stay at one.

    The parts of a `{}` share no type, so all occurrences of a composite then have its events in the same order. That
    serial episode is more specific and has the same support, and so only serial episodes are closed or maximal.
    """
    return all(_keeps_an_order(in_bursts(part, window)) for part in (log.take(slice(_FIRST_LOOK)), log))


def _keeps_an_order(bursts: SortedEvents) -> bool:
    is_change = bursts.types[1:] != bursts.types[:-1]
    is_change[bursts.group_starts[1:-1] - 1] = False
    if bursts.ties == "unordered" and (is_change & (bursts.times[1:] == bursts.times[:-1])).any():
        return False
    order: TopologicalSorter[int] = TopologicalSorter()
    for change in np.unique(bursts.types[1:][is_change].astype(np.int64) << 32 | bursts.types[:-1][is_change]).tolist():
        order.add(*divmod(change, 2**32))
    try:
        order.prepare()
    except CycleError:
        return False
    return True
