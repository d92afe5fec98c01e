"""Merging the slices of sorted runs into one sorted log, by their codes and a group at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from epimine.log.build import order_by_group_and_time, stable_order
from epimine.log.eventlog import EventLog
from epimine.partitions.runs import Key, SortedLog
from epimine.runtime.arrays import Longs
from epimine.runtime.jit import kernel


def events_between(log: SortedLog, first: Key | None, stop: Key | None) -> EventLog:
    """The events of all runs with keys in [first, stop), sorted but not merged. Ties keep the order of their rows."""
    types = pl.Enum(log.type_names)
    slices = [piece for run in log.runs if (piece := run.between(first, stop, log.clock, types))]
    names = pl.concat([pl.Series(dtype=pl.String), *(each.group_names for each in slices)])
    lengths = _joined([each.group_lengths for each in slices])
    groups = names.rank("dense").to_numpy().astype(np.int32) - 1
    by_group = stable_order(groups)
    ends = np.cumsum(lengths[by_group])
    is_last = np.diff(groups[by_group], append=-1) != 0
    group_starts = np.append(0, ends[is_last])

    # Each group's events, run after run. If the runs follow each other in time, that is their order.
    order = np.repeat(np.cumsum(lengths)[by_group] - ends, lengths[by_group])
    order += np.arange(len(order))
    times = _joined([each.times for each in slices])
    if log.row_order:
        order = stable_order(log.row_order.ranks(_joined([each.columns["rows"] for each in slices])))
        moves = order_by_group_and_time(np.repeat(groups, lengths).take(order), times.take(order)) if slices else None
        order = order if moves is None else order.take(moves)
        times = times.take(order)
    else:
        times = times.take(order)
        if not _insert_stragglers(times, order, group_starts):
            moves = _moves_within_groups(times, group_starts)
            times, order = times.take(moves), order.take(moves)
    columns: dict[str, Any] = {
        name: _joined([each.columns[name] for each in slices]).take(order)
        for name in (slices[0].columns if slices else ())
        if name != "rows"
    }
    return EventLog(
        times=times,
        types=_joined([each.types for each in slices], np.int32).take(order),
        rows=order,
        **columns,
        group_starts=group_starts,
        type_names=log.type_names,
        clock=log.clock,
        ties="row-order",
        group_names=names.gather(by_group[is_last]),
    )


@kernel
def _insert_stragglers(times: Longs, order: Longs, group_starts: Longs) -> bool:
    """Sort both by time within each group, by insertion. That suits runs which overlap only at their edges.

    Returns False if it would take more moves than there are events. Either way, ties keep their order.
    """
    moves_left = len(times)
    for group in range(len(group_starts) - 1):
        for event in range(group_starts[group] + 1, group_starts[group + 1]):
            if times[event] >= times[event - 1]:
                continue
            time, source, place = times[event], order[event], event
            while place > group_starts[group] and times[place - 1] > time:
                times[place], order[place] = times[place - 1], order[place - 1]
                place -= 1
            times[place], order[place] = time, source
            moves_left -= event - place
            if moves_left < 0:
                return False
    return True


def _moves_within_groups(times: Longs, group_starts: Longs) -> Longs:
    """The stable order by time within each group."""
    lengths, earliest = np.diff(group_starts), int(times.min())
    span = int(times.max()) - earliest + 1
    if span * len(lengths) >= 2**63:
        return np.lexsort((times, np.repeat(np.arange(len(lengths)), lengths)))
    keys = np.repeat(np.arange(len(lengths)) * span, lengths)
    keys += times - earliest
    return np.argsort(keys, kind="stable")  # which merges the stretches that are sorted already


def _joined(arrays: Sequence[np.ndarray], dtype: type = np.int64) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *arrays])
