"""From columns in any order to an `EventLog`: names become codes, events are sorted, and ties are merged."""

import sys
from collections.abc import Callable, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from epimine.episodes import quote
from epimine.log.batch import EventBatch
from epimine.log.eventlog import EventLog, KeptColumns
from epimine.log.options import Ties

Positions = NDArray[np.int64]

# The rows from which a kernel is quicker than a library call, and from which it also repays loading Numba.
_WORTH_A_KERNEL, _WORTH_LOADING = 2**16, 2**22


def sort_events(batch: EventBatch) -> EventLog:
    """The log of a batch, whose ties keep the order of their rows. Groups are ordered by name.

    The batch's types and groups are String or Categorical, and the log may share its arrays.
    """
    assert batch.times is not None
    codes, names, _ = _encode(batch.types, lambda found: pl.Series(sorted(found, key=quote), dtype=pl.String))
    if batch.groups is None:
        members, group_names = None, pl.Series([None] if len(batch) else [], dtype=pl.String)
        group_starts = np.unique(np.array([0, len(batch)], np.int64))
    else:
        members, group_names, lengths = _encode(batch.groups)
        group_starts = np.append(0, np.cumsum(lengths))
    columns: dict[str, Any] = {"times": batch.times, "types": codes, **batch.further_columns()}
    clock, texts = batch.clock, batch.columns
    # Polars takes a second or so to give back what it frees, and a dictionary of very many groups is large.
    del batch, codes
    order = order_by_group_and_time(members, columns["times"])
    del members
    for name, column in columns.items():
        columns[name] = np.require(column, requirements=["C", "W"]) if order is None else _in_order(column, order)
    kept = None
    if texts is not None:
        kept = KeptColumns(np.arange(len(texts)), texts if order is None else texts[order])
    return EventLog(
        **columns,
        group_starts=group_starts,
        type_names=names.to_list(),
        clock=clock,
        ties="row-order",
        group_names=group_names,
        kept=kept,
    )


def _in_order(column: NDArray[Any], order: Positions) -> NDArray[Any]:
    # Consecutive numbers, as rows mostly are, need no look-up, which would miss the cache once for each event.
    is_consecutive = int(column[-1]) - int(column[0]) == len(column) - 1 and (column[1:] > column[:-1]).all()
    return (order + column[0]).astype(column.dtype, copy=False) if is_consecutive else column.take(order)


def with_ties(log: EventLog, ties: Ties) -> EventLog:
    """A log fresh from `sort_events`, which is used up, under a tie rule. A merged event keeps its first row.

    It also keeps the latest of its rows' ends.
    """
    if ties == "row-order":
        return log
    tied, sources, repeats = _sorted_ties(log)
    for name, moved in log.columns_at(sources).items():
        getattr(log, name)[tied] = moved
    if log.ends is not None and len(repeats):
        np.maximum.at(log.ends, _first_alike(len(log), repeats)[repeats], log.ends[repeats])
    kept = log.kept
    if kept is not None:
        events = _first_alike(len(log), repeats)
        events[sources] = events[tied]
        kept = replace(kept, events=events[kept.events])
    log = replace(log, ties=ties, kept=kept, origin=replace(log.origin, merged=len(repeats)))
    if not len(repeats):
        return log
    stays = np.ones(len(log), bool)
    stays[repeats] = False
    return log.take(stays)


def _first_alike(count: int, repeats: Positions) -> Positions:
    """For each position, that of the event which it repeats, or its own."""
    positions = np.arange(count)
    positions[repeats] = 0
    return np.maximum.accumulate(positions)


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


def _is_long(column: Sized) -> bool:
    return len(column) >= (_WORTH_A_KERNEL if "numba" in sys.modules else _WORTH_LOADING)


def compact(texts: pl.Series, like: pl.DataType | None = None) -> pl.Series:
    """`texts` at four bytes each, in the dictionary of the Categorical type `like` or in a new one."""
    dtype = like or pl.Categorical(pl.Categories.random())
    if isinstance(texts.dtype, pl.Categorical) and len(texts) and not texts.has_nulls():
        # A cast would hash every text again.
        return dictionary_of(texts).cast(dtype)[texts.to_physical()]
    if _is_long(texts) and not texts.has_nulls():
        from epimine.log.long_columns import cast_by_views

        return cast_by_views(texts, dtype)
    return texts.cast(dtype)


def dictionary_of(texts: pl.Series) -> pl.Series:
    """For a Categorical series, the text of each code up to its highest. The series need not use them all."""
    highest: Any = texts.to_physical().max()
    codes = pl.Series(np.arange(0 if highest is None else highest + 1, dtype=np.uint32))
    return codes.cat.to(texts.dtype, strict=False).cast(pl.String)


def _encode(
    texts: pl.Series, arrange: Callable[[pl.Series], pl.Series] | None = None
) -> tuple[NDArray[np.int32], pl.Series, NDArray[np.int64]]:
    """Each text's position in a list of names, that list, and how often each name occurs.

    The names are the distinct texts, sorted or as `arrange` has them.
    """
    if not isinstance(texts.dtype, pl.Categorical):
        texts = compact(texts)
    dictionary = dictionary_of(texts)
    # Chunk by chunk, the codes are widened to indexes within the cache.
    chunks = [chunk.to_numpy() for chunk in texts.to_physical().get_chunks()]
    counts = np.zeros(len(dictionary), np.int64)
    for chunk in chunks:
        np.add.at(counts, chunk, 1)
    used = np.flatnonzero(counts)
    found = dictionary if len(used) == len(dictionary) else dictionary.gather(used)
    if arrange is None:
        used = used[found.arg_sort().to_numpy()]
    elif len(found):
        used = arrange(found).replace_strict(found, pl.Series(used)).to_numpy()
    ranks, codes, first = np.zeros(len(dictionary), np.int32), np.empty(len(texts), np.int32), 0
    ranks[used] = np.arange(len(used))
    for chunk in chunks:
        ranks.take(chunk, out=codes[first : first + len(chunk)], mode="clip")  # a check would need a buffer
        first += len(chunk)
    return codes, dictionary.gather(used), counts[used]


def order_by_group_and_time(members: NDArray[np.int32] | None, times: NDArray[np.int64]) -> Positions | None:
    """The stable order by group and time, or None if the events are in it."""
    backwards = times[1:] < times[:-1]
    if members is None:
        return stable_order(times) if backwards.any() else None
    if not backwards.any():
        return _order_by_group(members)
    changes = members[1:] != members[:-1]
    if np.count_nonzero(changes) == members.max() and not (backwards & ~changes).any():  # group by group, in order
        return _order_by_group(members)
    order = stable_order(times)
    return order.take(_order_by_group(members.take(order)))


def _order_by_group(members: NDArray[np.int32]) -> Positions:
    if not _is_long(members):
        return stable_order(members)
    from epimine.log.long_columns import order_by_counting

    return order_by_counting(members)


def _sorted_ties(log: EventLog) -> tuple[Positions, Positions, Positions]:
    """The positions of tied events, those from which sorting by type fills them, and those that then repeat a type."""
    follows = tied_to_previous(log.times, log.group_starts)
    in_tie = follows.copy()
    in_tie[:-1] |= follows[1:]
    tied = np.flatnonzero(in_tie)
    keys = (~follows[tied]).astype(np.int64).cumsum()
    keys *= len(log.type_names)
    keys += log.types[tied]
    moves = stable_order(keys)
    keys = keys.take(moves)
    return tied, tied.take(moves), tied[1:][keys[1:] == keys[:-1]]
