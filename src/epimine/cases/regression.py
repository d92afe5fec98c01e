"""Logistic regression with a ridge, and the scores of its predictions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from epimine.runtime.arrays import Flags, Floats, Integers, Longs

# It only keeps the weight of a row finite where all its groups are of one class. A stronger ridge would not let a
# rare row outweigh a rare class.
WEAK_RIDGE = 0.01
_MOST_STEPS, _SETTLED = 100, 1e-7


class LogisticFit(NamedTuple):
    weights: Floats  # the intercept comes first
    loss: float  # minus the log-likelihood

    def logits(self, table: Floats) -> Floats:
        return self.weights[0] + table @ self.weights[1:]


def losses(logits: Floats, firsts: Integers, sizes: Longs | int = 1) -> Floats:
    return (np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))) * sizes - logits * firsts


def hash_factors(columns: int) -> Floats:
    """Rows that differ have different products with these, all but surely."""
    return np.random.default_rng(0).random(columns)


def fit(
    table: Floats, firsts: Integers, sizes: Longs, ridge: ArrayLike = WEAK_RIDGE, start: Floats | None = None
) -> LogisticFit:
    """Newton's method. Each row of the table stands for `sizes` cases, of which `firsts` are in the first class."""
    # Most tables have few distinct rows, and each is fitted once. A hash is far quicker to sort than the rows are.
    used = np.flatnonzero(sizes)
    hashes = table @ hash_factors(table.shape[1])
    _, places, kinds = np.unique(hashes[used], return_index=True, return_inverse=True)
    firsts, sizes = np.bincount(kinds, firsts[used]), np.bincount(kinds, sizes[used])
    design = np.column_stack([np.ones(len(places)), table[used[places]]])
    ridges = np.append(1e-9, np.broadcast_to(ridge, table.shape[1]))

    def objective(weights: Floats) -> float:
        return float(losses(design @ weights, firsts, sizes).sum() + ridges @ weights**2 / 2)

    weights = np.zeros(design.shape[1])
    weights[0] = np.log((firsts.sum() + 0.5) / (sizes.sum() - firsts.sum() + 0.5))
    if start is not None:
        weights[: len(start)] = start
    current = objective(weights)
    for _ in range(_MOST_STEPS):
        chances = (1 + np.tanh(design @ weights / 2)) / 2
        slope = design.T @ (chances * sizes - firsts) + ridges * weights
        scaled = design * np.sqrt(chances * (1 - chances) * sizes)[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(ridges), slope)
        while (reached := objective(weights - step)) > current and step @ slope > _SETTLED:
            step /= 2
        if step @ slope <= _SETTLED:
            break
        weights, current = weights - step, reached
    return LogisticFit(weights, float(losses(design @ weights, firsts, sizes).sum()))


def auc(logits: Floats, is_first: Flags) -> float:
    """The chance that a case of the first class scores above one of the other, with ties counting half."""
    logits = logits.round(9)  # equal rows must tie, in whatever order their products were summed
    firsts, others = logits[is_first], np.sort(logits[~is_first])
    below = np.searchsorted(others, firsts, "left") + np.searchsorted(others, firsts, "right")
    return float(below.sum() / (2 * len(firsts) * len(others)))


def best_cut(logits: Floats, is_first: Flags) -> float:
    """The logit above which to predict the first class, for the best F1 on these cases.

    It lies midway between two of them, or below all. A rare class may be the likelier nowhere, so 0 will not do.
    """
    values, kinds = np.unique(logits.round(9), return_inverse=True)
    predicted, hits = (np.cumsum(counts[::-1])[::-1] for counts in (np.bincount(kinds), np.bincount(kinds, is_first)))
    best = int(np.argmax(hits / (predicted + is_first.sum())))
    return float(values[best - 1] + values[best]) / 2 if best else -np.inf


def f1(predicted: Flags, is_first: Flags) -> float:
    """For the first class."""
    return float(2 * (predicted & is_first).sum() / (predicted.sum() + is_first.sum()))
