"""From columns in any order to an `EventLog`: names become codes, events are sorted, and ties are merged."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.episodes import quote
from epimine.log.clock import Clock
from epimine.log.eventlog import EventLog, KeptColumns, Origin, Ties

Positions = NDArray[np.int64]


def build_log(
    times: NDArray[np.int64],
    types: pl.Series,
    groups: pl.Series | None,
    rows: NDArray[np.int64],
    *,
    clock: Clock,
    ties: Ties = "unordered",
    start: int | None = None,
    end: int | None = None,
    debounce: int = 0,
    type_names: Sequence[str] | None = None,
    columns: pl.DataFrame | None = None,
    origin: Origin | None = None,
) -> EventLog:
    """The log of the given events, which are in the order of their rows and already within `start` and `end`.

    Groups are ordered by name, and a merged event keeps its first row. `types` and `groups` are String or
    Categorical. `type_names`, sorted by `episodes.quote` and holding every type, gives the partitions of one log the
    same codes. `debounce` is in ticks. `columns` has a row for each event, and becomes the log's `kept`.
    """
    codes, names = _encode(types, lambda found: pl.Series(type_names or sorted(found, key=quote), dtype=pl.String))
    if groups is None:
        members, group_names = None, pl.Series([None] * min(len(times), 1), dtype=pl.String)
        group_starts = np.unique(np.array([0, len(times)], np.int64))
    else:
        members, group_names = _encode(groups)
        group_starts = np.append(0, np.cumsum(np.bincount(members)))
    order = _by_group_and_time(members, times)
    del members
    if order is None:
        order, times = np.arange(len(times)), np.require(times, np.int64, ["C", "W"])
    else:
        times, codes = times.take(order), codes.take(order)

    repeats = _sort_ties(times, codes, order, group_starts) if ties == "unordered" else np.empty(0, np.int64)
    dropped = chatter(times, codes, group_starts, debounce) if debounce else np.zeros(len(times), bool)
    dropped[repeats] = True
    kept = None if columns is None else _kept_columns(columns, order, repeats, dropped)
    if dropped.any():
        group_starts -= np.searchsorted(np.flatnonzero(dropped), group_starts)
        stay = ~dropped
        times, codes, order = times[stay], codes[stay], order[stay]

    origin = origin or Origin(rows=len(rows))
    origin = replace(origin, merged=len(repeats))
    # Consecutive rows need no look-up, which would miss the cache once for each event.
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all():
        order += rows[0]
    else:
        order = rows.take(order)
    return EventLog(
        times, codes, order, group_starts, names.to_list(), group_names, clock, ties, start, end, origin, kept
    )


def chatter(
    times: NDArray[np.int64], keys: NDArray[np.integer], group_starts: Positions, gap: int
) -> NDArray[np.bool_]:
    """Which events follow one of their key and group by less than `gap` ticks. Each group is in time order."""
    order = stable_order(keys)
    ordered_keys = keys.take(order)
    close = (ordered_keys[1:] == ordered_keys[:-1]) & (np.diff(times.take(order)).view(np.uint64) < min(gap, 2**64 - 1))
    earlier, later = order[:-1][close], order[1:][close]
    group_of = np.repeat(np.arange(len(group_starts) - 1, dtype=np.int32), np.diff(group_starts))
    follows = np.zeros(len(times), bool)
    follows[later[group_of[earlier] == group_of[later]]] = True
    return follows


def tied_to_previous(times: NDArray[np.int64], group_starts: Positions) -> NDArray[np.bool_]:
    """Which events share their tick and group with the event before."""
    tied = np.zeros(len(times), bool)
    np.equal(times[1:], times[:-1], out=tied[1:])
    tied[group_starts[:-1]] = False
    return tied


def count_instants(times: NDArray[np.int64], group_starts: Positions) -> int:
    """The distinct pairs of group and tick."""
    return len(times) - int(np.count_nonzero(tied_to_previous(times, group_starts)))


def stable_order(keys: NDArray[np.integer]) -> Positions:
    """The positions that sort `keys`, with equal keys in their present order."""
    low, high = (int(keys.min()), int(keys.max())) if len(keys) else (0, 0)
    position_bits = len(keys).bit_length()
    if (high - low).bit_length() + position_bits > 63:
        return np.argsort(keys, kind="stable")
    # NumPy sorts plain numbers with vector instructions, several times faster than it sorts positions.
    packed = np.subtract(keys, low, dtype=np.int64)
    packed <<= position_bits
    packed |= np.arange(len(keys), dtype=np.uint32 if position_bits <= 32 else np.int64)
    packed.sort()
    packed &= (1 << position_bits) - 1
    return packed


def compact(texts: pl.Series, like: pl.DataType | None = None) -> pl.Series:
    """`texts` at four bytes each, in the dictionary of the Categorical type `like` or in a new one."""
    return texts.cast(like or pl.Categorical(pl.Categories.random()))


def _encode(
    texts: pl.Series, arrange: Callable[[pl.Series], pl.Series] | None = None
) -> tuple[NDArray[np.int32], pl.Series]:
    """Each text's position in a list of names, and that list: the distinct texts, sorted or as `arrange` has them."""
    if not isinstance(texts.dtype, pl.Categorical):
        texts = compact(texts)
    physical = texts.to_physical().to_numpy()
    # Noting a place of each code takes a fraction of the time of `unique`.
    places = np.zeros(int(physical.max(initial=0)) + 1, np.uint32)
    places[physical] = np.arange(1, len(physical) + 1, dtype=np.uint32)
    used = np.flatnonzero(places)
    found, ranks = texts.gather(places[used] - 1).cast(pl.String), np.zeros(len(places), np.int32)
    if arrange is None:
        order = found.arg_sort().to_numpy()
        ranks[used[order]] = np.arange(len(order))
        return ranks.take(physical), found.gather(order)
    names = arrange(found)
    if len(found):
        ranks[used] = found.replace_strict(names, pl.int_range(len(names), eager=True)).to_numpy()
    return ranks.take(physical), names


def _by_group_and_time(members: NDArray[np.int32] | None, times: NDArray[np.int64]) -> Positions | None:
    """The stable order by group and time, or None if the events are in it."""
    backwards = times[1:] < times[:-1]
    if members is None:
        return stable_order(times) if backwards.any() else None
    if not backwards.any():
        return stable_order(members)
    changes = members[1:] != members[:-1]
    if np.count_nonzero(changes) == members.max() and not (backwards & ~changes).any():  # group by group, in order
        return stable_order(members)
    order = stable_order(times)
    return order.take(stable_order(members.take(order)))


def _sort_ties(times: NDArray[np.int64], codes: NDArray[np.int32], order: Positions, starts: Positions) -> Positions:
    """Sort `codes` and `order` by type within each tick, in place, and return the positions that repeat a type."""
    follows = tied_to_previous(times, starts)
    in_tie = follows.copy()
    in_tie[:-1] |= follows[1:]
    tied = np.flatnonzero(in_tie)
    keys = (~follows[tied]).astype(np.int64).cumsum()
    keys *= int(codes.max(initial=0)) + 1
    keys += codes[tied]
    moves = stable_order(keys)
    keys = keys.take(moves)
    moves = tied.take(moves)
    codes[tied], order[tied] = codes.take(moves), order.take(moves)
    return tied[1:][keys[1:] == keys[:-1]]


def _kept_columns(
    columns: pl.DataFrame, order: Positions, repeats: Positions, dropped: NDArray[np.bool_]
) -> KeptColumns:
    """The values of the rows that stay, a repeated row being part of the event that it repeats."""
    leaders = np.arange(len(order))
    leaders[repeats] = 0
    stay = ~dropped[np.maximum.accumulate(leaders)]
    return KeptColumns((np.cumsum(~dropped) - 1)[stay], columns[order[stay]])
