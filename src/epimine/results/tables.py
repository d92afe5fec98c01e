"""The table of episodes and supports that most commands return."""

import numpy as np
import polars as pl

from epimine.kernels.arrays import Integers, Supports
from epimine.search.threshold import Found


def support_column(supports: Supports, name: str = "support") -> pl.Series:
    """Exact at any size: Int64 where all fit, else Int128, else decimal text."""
    largest = supports.max(initial=0)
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


def episode_table(texts: pl.Series, sizes: Integers, supports: Supports, divisor: int) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "episode": texts,
            "size": sizes.astype(np.int64),
            "support": support_column(supports),
            "frequency": ratios(supports, max(divisor, 1)),
        }
    )


def ranked(found: Found, top: int | None) -> tuple[Found, pl.Series]:
    """The first `top` episodes by support descending, then size, then text; and their texts."""
    texts, supports = found.graph.texts(found.nodes), found.supports
    ranks = np.unique(supports, return_inverse=True)[1] if supports.dtype == object else supports
    keys = pl.DataFrame({"rank": -ranks, "size": found.sizes, "text": texts})
    order = keys.select(pl.arg_sort_by("rank", "size", "text")).to_series().to_numpy()[:top]
    return found.where(order), texts.gather(order)
