"""The parts of a fit, each against its definition."""

import itertools

import numpy as np
import pytest

from epimine.causality.design import Design, Pairs, Surroundings
from epimine.causality.ordering import forward_order
from epimine.causality.regression import Fit, columns_of
from epimine.causality.topology import Neighbours

# Group 0 neighbours 1 and 2.
STAR = Neighbours(np.array([0, 2, 3, 4]), np.array([1, 2, 0, 0]))
SOURCES = [{0: [0], 1: [1], 2: [2]}, {0: [1, 2], 1: [0], 2: [0]}]


def dense(columns, events):
    matrix = np.zeros((columns.width, events))
    for column, (begin, end) in enumerate(itertools.pairwise(columns.starts)):
        matrix[column, columns.rows[begin:end]] = columns.values[begin:end]
    return matrix


@pytest.mark.parametrize(("count", "span", "window"), [(40, 60, 1), (60, 90, 7), (900, 120, 100), (50, 30, 500)])
def test_columns_count_events_by_lag_and_exposures_do_so_at_every_tick(count, span, window):
    rng = np.random.default_rng(count)
    groups, times, types = np.unique(rng.integers([3, span, 3], size=(count, 3)), axis=0).T
    times = times - times.min()
    shared = Surroundings(times + 1000, types.astype(np.int32), groups.astype(np.int32), STAR, 3, window)
    design, is_effect = Design(shared, 0), types == 0

    def counts(reach, kinds, lags, at_times, at_groups):
        is_kind = np.isin(types, kinds)
        return [
            (is_kind & np.isin(groups, SOURCES[reach][group]) & np.isin(time - times, lags)).sum()
            for time, group in zip(at_times, at_groups, strict=True)
        ]

    def check(columns, meanings):
        everywhere = np.array(list(itertools.product(range(times.max() + 1), range(3)))).T
        expected = [counts(*meaning, times[is_effect], groups[is_effect]) for meaning in meanings]
        assert dense(columns, is_effect.sum()).tolist() == expected
        assert columns.exposures.tolist() == [sum(counts(*meaning, *everywhere)) for meaning in meanings]

    bins = [range(*pair) for pair in itertools.pairwise(shared.edges)]
    assert shared.edges[-1] == min(window, times.max() + 1)
    for reach, columns in enumerate(design.lags(np.array([2, 1]), shared.edges)):
        check(columns, [(reach, cause, lags) for cause in (2, 1) for lags in bins])
    edges = np.union1d(shared.edges, [min(3, window)])
    check(Pairs(design, 1).columns(edges), [(r, 1, range(*pair)) for r in (0, 1) for pair in itertools.pairwise(edges)])
    for reach, columns in enumerate(design.contexts_of(2)):
        check(columns, [(reach, 2, range(-4 * window, 4 * window + 1))])
    pooled = [(0, [1, 2], range(-radius * window, radius * window + 1)) for radius in (16, 4, 1)]
    check(design.shared_contexts()[0], pooled)


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_reaches_the_likelihood_of_plain_em(seed):
    rng = np.random.default_rng(seed)
    values = np.vstack([np.ones(300), rng.poisson(rng.choice([0.05, 1, 20], (8, 1)), (8, 300))])
    exposures = values.sum(axis=1) * rng.uniform(70, 130, 9) + 1
    weights = np.full(9, 1e-3)
    for _ in range(5000):
        weights *= (values / (weights @ values)).sum(axis=1) / exposures
    fit = Fit.empty(300, 1e-12).with_more([columns_of(values, exposures)]).maximised()
    assert fit.weights.min() >= 0
    assert fit.rates == pytest.approx(fit.weights @ values)
    assert fit.likelihood == pytest.approx(np.log(weights @ values).sum() - weights @ exposures, abs=0.5)


@pytest.mark.parametrize("seed", range(5))
def test_every_link_of_a_graph_without_loops_points_forward(seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(30)
    evidence = np.triu(rng.random((30, 30)) * (rng.random((30, 30)) < 0.15), 1)[np.ix_(names, names)]
    order = forward_order(evidence)
    assert sorted(order) == list(range(30))
    assert not np.tril(evidence[np.ix_(order, order)]).any()


def test_a_loop_loses_its_weakest_link():
    assert forward_order(np.array([[0, 5.0, 0], [0, 0, 1], [4, 0, 0]])).tolist() == [2, 0, 1]
