"""The table of episodes and supports that most commands return."""

from itertools import pairwise

import numpy as np
import polars as pl

from epimine.log.build import stable_order
from epimine.runtime.arrays import Integers, Longs, Supports, in_huge_pages
from epimine.runtime.threads import equal_cuts, run_all, run_short
from epimine.search.threshold import Answer, Columns, Found

_ROWS_WORTH_SHARING, _ROWS_WORTH_DIVIDING = 20_000, 100_000
_MOST_SHARES = 4  # each writes the texts of its episodes' parts again


def support_column(supports: Supports, name: str = "support") -> pl.Series:
    """Exact at any size: Int64 where all fit, else Int128, else decimal text."""
    largest = 0 if supports.dtype == np.int64 else supports.max(initial=0)
    if largest < 2**63:
        return pl.Series(name, supports.astype(np.int64, copy=False))
    if largest < 2**127:
        return pl.Series(name, supports.tolist(), dtype=pl.Int128)
    return pl.Series(name, map(str, supports), dtype=pl.String)


def ratios(numerators: Supports, denominators: Supports | int) -> np.ndarray:
    """Each ratio as the nearest float, also where the integers are too large for floats."""
    if max(np.max(numerators, initial=0), np.max(denominators, initial=0)) >= 2**53:
        numerators, denominators = numerators.astype(object), np.asarray(denominators, object)
    return (numerators / denominators).astype(np.float64, copy=False)


def _frequencies(supports: Supports, divisor: int, threads: int) -> np.ndarray:
    """No support passes the divisor."""
    if supports.dtype == object or divisor >= 2**53:
        return ratios(supports, divisor)
    frequencies = in_huge_pages(len(supports), np.float64)
    threads = min(threads, len(supports) // _ROWS_WORTH_DIVIDING + 1)
    shares = [slice(*ends) for ends in pairwise(equal_cuts(len(supports), threads))]
    run_short(lambda share: np.divide(supports[share], divisor, out=frequencies[share]), shares, threads)
    return frequencies


def episode_table(
    texts: pl.Series, sizes: Integers, supports: Supports, divisor: int, threads: int = 1
) -> pl.DataFrame:
    numbers = [
        pl.Series("size", sizes.astype(np.int64, copy=False)),
        support_column(supports),
        pl.Series("frequency", _frequencies(supports, max(divisor, 1), threads)),
    ]
    return texts.to_frame("episode").hstack(numbers)


def first_rows(answer: Answer, top: int | None, threads: int) -> Columns:
    """As `ranked`, for a caller that needs no graph."""
    if columns := answer.columns(threads):
        return columns if top is None else Columns(columns.texts[:top], columns.sizes[:top], columns.supports[:top])
    found, texts = ranked(answer, top, threads)
    return Columns(texts, found.sizes, found.supports)


def ranked(answer: Answer, top: int | None, threads: int = 1) -> tuple[Found, pl.Series]:
    """The first `top` episodes by support descending, then size, then text; and their texts."""
    found = answer.found()
    graph, supports, sizes = found.graph, found.supports, found.sizes
    most, size_bits, text_bits = (
        supports.max(initial=0),
        int(sizes.max(initial=0)).bit_length(),
        len(graph).bit_length(),
    )
    if most >= 2 ** (63 - size_bits - text_bits):
        supports = np.unique(supports, return_inverse=True)[1]
        most = len(supports)
    classes = (most - supports.astype(np.int64, copy=False)) << size_bits | sizes
    text_ranks = graph.text_ranks()
    if text_ranks is None:
        found, texts = _by_class_and_text(found, classes, threads)
        return Found(graph, found.nodes[:top], found.supports[:top]), texts[:top]
    # Sorting whole keys, and looking their rows up after, is several times quicker than `argsort`.
    text_ranks, rows = text_ranks[found.nodes], np.empty(len(graph) + 1, np.int64)
    rows[text_ranks] = np.arange(len(text_ranks))
    found = found.where(rows[np.sort(classes << text_bits | text_ranks)[:top] & 2**text_bits - 1])
    return found, graph.texts(found.nodes)


def _by_class_and_text(found: Found, classes: Longs, threads: int) -> tuple[Found, pl.Series]:
    """The rows in order, and their texts. Each thread writes and sorts the texts of some whole classes."""
    order = stable_order(classes)
    shares = min(threads, _MOST_SHARES, len(order) // _ROWS_WORTH_SHARING + 1)
    cuts = np.searchsorted(classes, classes[order[np.arange(1, shares) * len(order) // shares]], sorter=order)

    def sort(rows: Longs) -> tuple[Longs, Supports, pl.Series]:
        share = found.where(rows)
        texts = found.graph.texts(share.nodes)
        within = sorting_order(classes[rows], texts, threaded=threads > shares)
        return share.nodes[within], share.supports[within], texts.gather(within)

    nodes, supports, texts = zip(*run_all(sort, np.split(order, cuts), threads), strict=True)
    return Found(found.graph, np.concatenate(nodes), np.concatenate(supports)), pl.concat(texts)


def sorting_order(*keys: Integers | pl.Series, threaded: bool = True) -> Integers:
    """The order of the rows by the first key, then the second, and so on. Texts sort by code point."""
    table = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    return table.select(pl.arg_sort_by(table.columns, multithreaded=threaded)).to_series().to_numpy()
