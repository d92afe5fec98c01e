"""Merging the slices of sorted runs into one sorted log, by their codes and a group at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from epimine.log.build import order_by_group_and_time, stable_order
from epimine.log.eventlog import EventLog
from epimine.partitions.runs import Key, RunSlice, SortedLog
from epimine.runtime.arrays import Ints, Longs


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
    in_order = times.take(order)
    if log.row_order or not np.isin(np.flatnonzero(in_order[1:] < in_order[:-1]) + 1, group_starts).all():
        order = _sorted_order(log, slices, np.repeat(groups, lengths), times)
        in_order = times.take(order)
    del times
    columns: dict[str, Any] = {
        name: _joined([each.columns[name] for each in slices]).take(order)
        for name in (slices[0].columns if slices else ())
        if name != "rows"
    }
    return EventLog(
        times=in_order,
        types=_joined([each.types for each in slices], np.int32).take(order),
        rows=order,
        **columns,
        group_starts=group_starts,
        type_names=log.type_names,
        clock=log.clock,
        ties="row-order",
        group_names=names.gather(by_group[is_last]),
    )


def _sorted_order(log: SortedLog, slices: Sequence[RunSlice], groups: Ints, times: Longs) -> Longs:
    order = np.arange(len(times))
    if log.row_order:
        order = stable_order(log.row_order.ranks(_joined([each.columns["rows"] for each in slices])))
        groups, times = groups.take(order), times.take(order)
    moves = order_by_group_and_time(groups, times) if len(times) else None
    return order if moves is None else order.take(moves)


def _joined(arrays: Sequence[np.ndarray], dtype: type = np.int64) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *arrays])
