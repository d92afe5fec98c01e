"""A tally as a result table."""

import math
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from epimine.episodes.tree import NEEDS_QUOTES, PUNCTUATION, Shape, quote
from epimine.log.names import Names
from epimine.results.tables import ratios, sorting_order, support_column
from epimine.runtime.arrays import Integers, Ints, Supports
from epimine.runtime.memory import OutOfMemory, require_memory
from epimine.streams.approximate import ApproximateTable
from epimine.streams.items import stable_order
from epimine.streams.levels import Level, LevelReader, joined_counts, sequence_keys
from epimine.streams.shares import ShareColumns, with_shares
from epimine.streams.state import CounterState
from epimine.streams.wide import Wide, to_integers, trimmed

_THEN = PUNCTUATION[Shape.SERIAL][1]
_ROW_BYTES = 160
_TEXT_COPIES = 3  # while the rows are ordered and written


class _Rows(NamedTuple):
    groups: Ints
    texts: pl.Series
    sizes: Integers
    counts: Wide
    slack: Supports  # how many occurrences an approximate table may have missed
    columns: ShareColumns


def frame_of(state: CounterState, top: int | None, score: bool, other: CounterState | None) -> pl.DataFrame:
    """The `top` sequences of each size and group, or all: by group, support or shift descending, size and text."""
    plan, types, groups = state.plan, Names(), Names() if state.plan.per_group else None
    has_shares = score or other is not None
    needs_all = has_shares or plan.per_group or plan.both_strands or bool(plan.episodes)
    ours = LevelReader(state, state.current_tally(), types, groups, None if needs_all else top)
    theirs = None if other is None else LevelReader(other, other.current_tally(), types, groups)
    words = _StepTexts(types.names)
    shown = {size: min(len(places), top or len(places)) for size, places in ours.places.items()}
    _require_room_for(sum(rows * (_ROW_BYTES + _TEXT_COPIES * size * words.mean_bytes) for size, rows in shown.items()))
    sizes = {1, *ours.places, *(size for size in (theirs.places if theirs else ()) if size <= plan.max_size)}
    parts = []
    for size in sorted(sizes):
        _require_room_for(len(ours.places.get(size, ())) * (_ROW_BYTES + 16 * size))
        if has_shares:
            level, columns = with_shares(ours, size, score, theirs)
        else:
            level, columns = ours.among(ours.of_size(size), plan.episodes), {}
        parts.append(_first_rows(ours, level, columns, words, top))
    rows = _joined(parts)
    order = _by_weight(rows.counts, rows.columns)
    if groups is not None:
        names = pl.Series("group", groups.names, pl.String)
        order = order[stable_order(np.argsort(sorting_order(names))[rows.groups[order]])]
    frame = _table(state, ours, rows, order)
    return frame if groups is None else frame.insert_column(0, names.gather(rows.groups[order]))


def _first_rows(ours: LevelReader, level: Level, columns: ShareColumns, words: "_StepTexts", top: int | None) -> _Rows:
    """Rows of equal weight in one group are in the order of their texts."""
    order = words.order(level.sequences)
    if top is not None:
        order = order[_by_weight(level.counts[:, order], {name: values[order] for name, values in columns.items()})]
        order = order[stable_order(level.groups[order])]
        groups = level.groups[order]
        order = order[np.arange(len(order)) - np.searchsorted(groups, groups) < top]
    groups, sequences, counts = level.pick(order)
    slack = np.zeros(len(order), np.int64)
    if isinstance(ours.table, ApproximateTable) and len(order):
        slack = ours.table.slack(ours.places[len(sequences)][order])
    columns = {name: values[order] for name, values in columns.items()}
    return _Rows(groups, words.texts(sequences), np.full(len(order), len(sequences)), counts, slack, columns)


def _joined(parts: list[_Rows]) -> _Rows:
    groups, texts, sizes, counts, slack, columns = zip(*parts, strict=True)
    return _Rows(
        np.concatenate(groups),
        pl.concat(texts, rechunk=True),
        np.concatenate(sizes),
        joined_counts(counts),
        np.concatenate(slack),
        {name: np.concatenate([part[name] for part in columns]) for name in columns[0]},
    )


def _table(state: CounterState, ours: LevelReader, rows: _Rows, order: Integers) -> pl.DataFrame:
    counts, sizes, groups = trimmed(rows.counts.take(order, axis=1)), rows.sizes[order], rows.groups[order]
    # Wide numbers are slow to divide, and most rows repeat the one before.
    new = np.ones(len(order), np.bool_)
    new[1:] = (counts[:, 1:] != counts[:, :-1]).any(axis=0) | (sizes[1:] != sizes[:-1]) | (groups[1:] != groups[:-1])
    supports, repeats = to_integers(counts[:, new]), np.cumsum(new) - 1
    frequencies, new_sizes, new_groups = np.empty(len(supports)), sizes[new], groups[new]
    for size, divisors in _divisors(state, ours, np.unique(new_sizes).tolist()).items():
        some = new_sizes == size
        frequencies[some] = ratios(supports[some], divisors[new_groups[some]])
    support = support_column(supports).gather(repeats)
    frame = pl.DataFrame(
        {"episode": rows.texts.gather(order), "size": sizes, "support": support, "frequency": frequencies[repeats]}
    )
    if state.plan.approximate_in:
        return frame.with_columns(lower=support, upper=support_column(supports[repeats] + rows.slack[order]))
    return frame.hstack([pl.Series(name, values[order], nan_to_null=True) for name, values in rows.columns.items()])


def _divisors(state: CounterState, ours: LevelReader, sizes: list[int]) -> dict[int, Supports]:
    """Of the frequencies of each size, by group. None is 0."""
    strands = 2 if state.plan.both_strands else 1
    if ours.groups is None:
        found = {size: [each] for size, each in state.current_tally().divisors(sizes, state.groups).items()}
    else:
        lengths = (ours.totals(ours.of_size(1)) // strands).tolist()
        found = {size: [math.perm(length, size) for length in lengths] for size in sizes}
    exact = {size: [max(strands * each, 1) for each in divisors] for size, divisors in found.items()}
    return {size: np.array(each, np.int64 if max(each) < 2**63 else object) for size, each in exact.items()}


def _require_room_for(size: float) -> None:
    try:
        require_memory(int(size))
    except OutOfMemory as error:
        raise OutOfMemory(f"The result has too many rows. {error} Ask for fewer with --top or --max-size.") from error


def _by_weight(counts: Wide, columns: ShareColumns) -> Integers:
    """Descending by the shift's magnitude if there is one, and else by support. The order is stable."""
    if "shift" in columns:
        return np.argsort(-np.abs(columns["shift"]), kind="stable")
    counts = trimmed(counts)
    if len(counts) > 1:
        return np.lexsort(-counts)
    return stable_order(counts[0].max(initial=0) - counts[0])


class _StepTexts:
    """The types as the notation writes them. With its arrow none begins another, so texts sort as their words do."""

    def __init__(self, names: list[str]) -> None:
        last = pl.Series(names, dtype=pl.String)
        if len(special := last.str.contains(NEEDS_QUOTES).arg_true()):
            last.scatter(special, [quote(names[code]) for code in special])
        self._last, self._inner = last, last + _THEN
        self.mean_bytes = int(self._inner.str.len_bytes().cast(pl.Int64).sum()) / max(len(names), 1)
        self._last_ranks, self._inner_ranks = (np.argsort(sorting_order(words)) for words in (last, self._inner))

    def order(self, sequences: Ints) -> Integers:
        ranks = (self._inner_ranks.take(codes) for codes in sequences[:-1])
        return np.argsort(sequence_keys(chain(ranks, [self._last_ranks.take(sequences[-1])])))

    def texts(self, sequences: Ints) -> pl.Series:
        """Where the types are few, the text of several steps is looked up at once."""
        types, inner, parts = len(self._last), sequences[:-1], []
        tables = [self._inner]  # of the texts of all sequences of 1, 2, ... steps
        while len(tables) < len(inner) and 0 < len(tables[-1]) * types <= sequences.shape[1] // 16:
            firsts, lasts = np.divmod(np.arange(len(tables[-1]) * types), types)
            tables.append(tables[-1].gather(firsts) + self._inner.gather(lasts))
        for begin in range(0, len(inner), len(tables)):
            steps = inner[begin : begin + len(tables)]
            parts.append(tables[len(steps) - 1].gather(reduce(lambda number, codes: number * types + codes, steps)))
        return pl.select(pl.concat_str([*parts, self._last.gather(sequences[-1])])).to_series().rename("")
