"""Merging the slices of sorted runs into one sorted log, by their codes and a group at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from epimine.log.build import order_by_group_and_time, stable_order
from epimine.log.eventlog import EventLog
from epimine.partitions.runs import Key, SortedLog
from epimine.runtime.arrays import Longs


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
    if log.row_order:
        order = stable_order(log.row_order.ranks(_joined([each.columns["rows"] for each in slices])))
        moves = order_by_group_and_time(np.repeat(groups, lengths).take(order), times.take(order)) if slices else None
    else:
        moves = _moves_within_groups(in_order, group_starts)
    if moves is not None:
        order = order.take(moves)
    if moves is not None or log.row_order:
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


def _moves_within_groups(times: Longs, group_starts: Longs) -> Longs | None:
    """The stable order by time within each group, or None if the events are in it."""
    is_backwards = times[1:] < times[:-1]
    is_backwards[group_starts[1:-1] - 1] = False
    if not is_backwards.any():
        return None
    lengths, earliest = np.diff(group_starts), int(times.min())
    span = int(times.max()) - earliest + 1
    if span * len(lengths) >= 2**63:
        return order_by_group_and_time(np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), times)
    keys = np.repeat(np.arange(len(lengths)) * span, lengths)
    keys += times - earliest
    return np.argsort(keys, kind="stable")  # which merges the stretches that are sorted already


def _joined(arrays: Sequence[np.ndarray], dtype: type = np.int64) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *arrays])
