"""A tally as a result table."""

import numpy as np
import polars as pl

from epimine.episodes.tree import NEEDS_QUOTES, PUNCTUATION, Shape, quote
from epimine.results.tables import ratios, sorting_order, support_column
from epimine.runtime.arrays import Integers, Ints, Longs
from epimine.runtime.memory import OutOfMemory, require_memory
from epimine.streams.approximate import ApproximateTable
from epimine.streams.contents import CountTable
from epimine.streams.items import stable_order
from epimine.streams.state import CounterState
from epimine.streams.tally import Tally
from epimine.streams.wide import Wide, to_integers, trimmed

_THEN = PUNCTUATION[Shape.SERIAL][1]
_ROW_BYTES = 160
_TEXT_COPIES = 3  # while the rows are ordered and written


def frame_of(state: CounterState, tally: Tally, top: int | None) -> pl.DataFrame:
    """The `top` sequences of each size, or all, by support descending, then size, then text."""
    table, words = tally.table, _StepTexts(state.types.names)
    parts = []
    levels = {size: _top_candidates(table.counts, places, top) for size, places in _reported(state, table).items()}
    rows = {size: min(len(places), top or len(places)) for size, places in levels.items()}
    _require_room_for(
        sum(count * (_ROW_BYTES + _TEXT_COPIES * size * words.mean_bytes) for size, count in rows.items())
    )
    for size, places in levels.items():
        _require_room_for(len(places) * (_ROW_BYTES + 16 * size))
        sequences = table.sequences_at(places, size)
        order = words.order(sequences)
        if top is not None:
            order = order[_by_support(table.counts[:, places[order]])[:top]]
        parts.append((places[order], words.texts(sequences[:, order])))
    places = np.concatenate([np.empty(0, np.int64), *(places for places, _ in parts)])
    texts = pl.concat([pl.Series(dtype=pl.String), *(texts for _, texts in parts)], rechunk=True)
    order = _by_support(table.counts[:, places])
    places = places[order]
    counts, sizes = trimmed(table.counts[:, places]), table.sizes(places).astype(np.int64)

    # Wide numbers are slow to divide, and most rows repeat the one before.
    new = np.ones(len(places), np.bool_)
    new[1:] = (counts[:, 1:] != counts[:, :-1]).any(axis=0) | (sizes[1:] != sizes[:-1])
    supports, repeats = to_integers(counts[:, new]), np.cumsum(new) - 1
    frequencies, new_sizes = np.empty(len(supports)), sizes[new]
    for size, divisor in tally.divisors(np.unique(new_sizes).tolist(), state.groups).items():
        frequencies[new_sizes == size] = ratios(supports[new_sizes == size], divisor)
    support = support_column(supports).gather(repeats)
    frame = pl.DataFrame(
        {"episode": texts.gather(order), "size": sizes, "support": support, "frequency": frequencies[repeats]}
    )
    if not state.plan.approximate_in:
        return frame
    uppers = supports[repeats] + (table.slack(places) if isinstance(table, ApproximateTable) else 0)
    return frame.with_columns(lower=support, upper=support_column(uppers))


def _require_room_for(size: float) -> None:
    try:
        require_memory(int(size))
    except OutOfMemory as error:
        raise OutOfMemory(f"The result has too many rows. {error} Ask for fewer with --top or --max-size.") from error


def _reported(state: CounterState, table: CountTable) -> dict[int, Longs]:
    """The places, by size, of the sequences that were asked for and have occurred."""
    if not state.plan.episodes:
        levels = {size: table.places(size) for size in range(1, state.plan.max_size + 1)}
        return {size: places for size, places in levels.items() if len(places)}
    sequences = (state.types.encode(list(episode))[:, None] for episode in state.plan.episodes)
    places = np.concatenate([table.locate(sequence, create=False) for sequence in sequences])
    places = places[table.counts[:, places].any(axis=0)]
    return {size: places[table.sizes(places) == size] for size in np.unique(table.sizes(places)).tolist()}


def _top_candidates(counts: Wide, places: Longs, top: int | None) -> Longs:
    if top is None or top >= len(places):
        return places
    leading = trimmed(counts[:, places])[-1]
    return places[leading >= np.sort(leading)[-top]]  # `partition` is slower among many ties


def _by_support(counts: Wide) -> Integers:
    """Descending, and stable."""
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
        keys, types = np.zeros(sequences.shape[1], np.int64), len(self._last)
        for step, codes in enumerate(sequences, 1):
            if int(keys.max()) >= 2**62 // types:
                keys = np.unique(keys, return_inverse=True)[1]
            keys = keys * types + (self._inner_ranks if step < len(sequences) else self._last_ranks)[codes]
        return np.argsort(keys)

    def texts(self, sequences: Ints) -> pl.Series:
        steps = [*(self._inner.gather(codes) for codes in sequences[:-1]), self._last.gather(sequences[-1])]
        return pl.select(pl.concat_str(steps)).to_series().rename("")
