"""Fitting the rate of one type's events as a sum of columns, each with a weight that is not negative.

The log-likelihood is that of a Poisson process: the sum of the logarithms of the rates at the events, less the sum of
each weight times its column's exposure. It is concave, so coordinate ascent finds its maximum.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epimine.runtime.arrays import Longs, Positions
from epimine.runtime.jit import inline, kernel

Floats = NDArray[np.float64]

_TOLERANCE = 0.02  # in nats, of one sweep
_TOLERANCE_OF_LOSS = 0.001
_MOST_SWEEPS = 300
_MOST_STEPS_ALONE = 20
_LEAST_NOVELTY = 0.02  # of a column: the part that is not a multiple of the rates so far
_ENTRIES_AT_ONCE = 1 << 23


class DesignMatrix(NamedTuple):
    """A sparse matrix with a row for each event. Column c is rows[starts[c]:starts[c + 1]], and no value is 0."""

    starts: Longs
    rows: Positions
    values: NDArray[np.float32]
    exposures: Floats  # each column's sum over every tick of every group, with or without an event

    @property
    def width(self) -> int:
        return len(self.exposures)


class Prospects(NamedTuple):
    gains: Floats  # in nats
    weights: Floats


def columns_of(values: NDArray[Any], exposures: Floats, rows: Longs | None = None) -> DesignMatrix:
    """The matrix of values[column, place], where the places are the given rows, or all."""
    dense, size = np.ascontiguousarray(values, np.float32), np.count_nonzero(values)
    matrix = DesignMatrix(
        np.zeros(len(dense) + 1, np.int64), np.empty(size, np.uint32), np.empty(size, np.float32), exposures.copy()
    )
    _compress(dense, np.arange(dense.shape[1]) if rows is None else rows, matrix)
    return matrix


def side_by_side(parts: Sequence[DesignMatrix]) -> DesignMatrix:
    starts = np.append(0, np.cumsum(np.concatenate([np.diff(part.starts) for part in parts])))
    _, *others = zip(*parts, strict=True)
    return DesignMatrix(starts, *map(np.concatenate, others))


@dataclass(frozen=True)
class Fit:
    columns: DesignMatrix
    in_use: NDArray[np.bool_]  # the other columns have no weight
    weights: Floats
    rates: Floats  # at each event
    floor: float  # a part of every rate, so that an event which no column covers has a finite likelihood

    @classmethod
    def empty(cls, events: int, floor: float) -> "Fit":
        columns = DesignMatrix(np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32), np.zeros(0))
        return cls(columns, np.zeros(0, bool), np.zeros(0), np.full(events, floor), floor)

    @property
    def likelihood(self) -> float:
        return float(np.log(self.rates).sum() - self.explained.sum())

    @property
    def explained(self) -> Floats:
        """How many events each column accounts for."""
        return self.weights * self.columns.exposures

    def with_more(self, parts: Sequence[DesignMatrix]) -> "Fit":
        """More columns, with no weight as yet."""
        columns = side_by_side([self.columns, *parts])
        added = columns.width - self.columns.width
        in_use, weights = np.append(self.in_use, np.ones(added, bool)), np.append(self.weights, np.zeros(added))
        return replace(self, columns=columns, in_use=in_use, weights=weights)

    def without(self, dropped: NDArray[np.bool_]) -> "Fit":
        """Some columns out of use, and the other weights as they are."""
        weights, rates = np.where(dropped, 0.0, self.weights), np.empty_like(self.rates)
        _sum_columns(self.columns, weights, self.floor, rates)
        return replace(self, in_use=self.in_use & ~dropped, weights=weights, rates=rates)

    def maximised(self, rival: float = -math.inf, margin: float = 0.0) -> "Fit":
        """The best weights.

        Where only the shortfall from a `rival` likelihood matters, a large one is found less exactly, and the search
        ends once it is under `margin`.
        """
        fit = replace(self, weights=self.weights.copy(), rates=self.rates.copy())
        columns, earlier = np.flatnonzero(self.in_use), self.weights.copy()
        likelihood, run, calm = fit.likelihood, 0, 0
        for _ in range(_MOST_SWEEPS):
            # Columns that rise and fall together make plain sweeps zigzag, so each starts ahead of the last (Nesterov).
            _sweep(fit.columns, columns, max(run - 1, 0) / (run + 2), fit.floor, earlier, fit.weights, fit.rates)
            progress = fit.likelihood - likelihood
            likelihood += progress
            if rival > -math.inf and rival - likelihood < margin:
                break
            calm = calm + 1 if abs(progress) < max(_TOLERANCE, _TOLERANCE_OF_LOSS * (rival - likelihood)) else 0
            if calm == 2:
                break
            run = run + 1 if progress > 0 else 0
        return fit

    def prospects(self, others: DesignMatrix) -> Prospects:
        """Roughly what each of some other columns would bring, if it were the only one added."""
        found = Prospects(np.zeros(others.width), np.zeros(others.width))
        cuts = np.searchsorted(others.starts, np.arange(_ENTRIES_AT_ONCE, len(others.rows), _ENTRIES_AT_ONCE))
        for begin, end in pairwise([0, *cuts.tolist(), others.width]):
            _fit_alone(others, begin, end, self.rates, found)
        return found


@kernel
def _compress(dense: NDArray[np.float32], rows: Longs, matrix: DesignMatrix) -> None:
    entry = 0
    for column in range(len(dense)):
        for place in range(len(rows)):
            if dense[column, place]:
                matrix.rows[entry], matrix.values[entry] = rows[place], dense[column, place]
                entry += 1
        matrix.starts[column + 1] = entry


@kernel
def _sum_columns(matrix: DesignMatrix, weights: Floats, floor: float, rates: Floats) -> None:
    for row in range(len(rates)):
        rates[row] = floor
    for column in range(len(weights)):
        if weights[column] > 0:
            _add(matrix, column, weights[column], rates)


@inline
def _add(matrix: DesignMatrix, column: int, weight: float, rates: Floats) -> None:
    for entry in range(np.uint64(matrix.starts[column]), np.uint64(matrix.starts[column + 1])):
        rates[matrix.rows[entry]] += weight * matrix.values[entry]


@inline
def _slopes(matrix: DesignMatrix, column: int, weight: float, rates: Floats) -> tuple[float, float, float]:
    """The sum, the sum of squares and the greatest of a column's values over the rates, with `weight` added."""
    total = squares = greatest = 0.0
    for entry in range(np.uint64(matrix.starts[column]), np.uint64(matrix.starts[column + 1])):
        ratio = matrix.values[entry] / (rates[matrix.rows[entry]] + weight * matrix.values[entry])
        total, squares, greatest = total + ratio, squares + ratio * ratio, max(greatest, ratio)
    return total, squares, greatest


@inline
def _step(total: float, squares: float, greatest: float, exposure: float) -> float:
    """A change of weight that nears the best one and never passes it, where `total` would equal `exposure`."""
    excess = total - exposure
    if excess > 0:
        return excess / squares * total / exposure  # Newton's step for 1 / total, which is concave
    return excess / (squares - excess * greatest)


@kernel
def _sweep(
    matrix: DesignMatrix, columns: Longs, momentum: float, floor: float, earlier: Floats, weights: Floats, rates: Floats
) -> None:
    for column in columns:
        weight = weights[column]
        if weight > 0:
            weights[column] = max(weight + momentum * (weight - earlier[column]), weight / 2)
        earlier[column] = weight
    if momentum > 0:
        _sum_columns(matrix, weights, floor, rates)
    for column in columns:
        total, squares, greatest = _slopes(matrix, column, 0.0, rates)
        if total > 0:
            step = max(_step(total, squares, greatest, matrix.exposures[column]), -weights[column])
            if step != 0:
                weights[column] += step
                _add(matrix, column, step, rates)


@kernel
def _fit_alone(matrix: DesignMatrix, begin: int, end: int, rates: Floats, found: Prospects) -> None:
    for column in range(begin, end):
        weight, exposure = 0.0, matrix.exposures[column]
        total, squares, greatest = _slopes(matrix, column, weight, rates)
        if total <= exposure:
            continue
        for _ in range(_MOST_STEPS_ALONE):
            step = _step(total, squares, greatest, exposure)
            weight += step
            total, squares, greatest = _slopes(matrix, column, weight, rates)
            if step * (total - exposure) < _TOLERANCE:
                break
        gain = -weight * exposure
        for entry in range(matrix.starts[column], matrix.starts[column + 1]):
            gain += math.log1p(weight * matrix.values[entry] / rates[matrix.rows[entry]])
        # The other weights would shrink to make room, which matters where a column covers most events.
        correction = 1 / max(1 - total * total / (squares * len(rates)), _LEAST_NOVELTY)
        found.gains[column], found.weights[column] = gain * correction, weight * correction
