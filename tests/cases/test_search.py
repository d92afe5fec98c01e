"""The search for a contrast and its statistics, against sums and lists that are done literally."""

import math
import random
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pattern_reference
import pytest
from logs import log_of
from random_logs import random_log
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score

import epimine
from epimine.cases import regression
from epimine.cases.classes import Cases
from epimine.cases.columns import DistinctColumns
from epimine.cases.search import ContrastSearch, SearchSettings
from epimine.counting.scope import Scope
from epimine.runtime.messages import Progress


def fisher(held, labels):
    """Twice the smaller tail."""
    firsts, inside, seen = sum(labels), sum(held), sum(a and b for a, b in zip(held, labels, strict=True))
    ways = [math.comb(firsts, some) * math.comb(len(labels) - firsts, inside - some) for some in range(inside + 1)]
    return min(1, Fraction(2 * min(sum(ways[seen:]), sum(ways[: seen + 1])), sum(ways)))


def information(held, labels):
    pairs = list(zip(held, labels, strict=True))
    counts = {cell: pairs.count(cell) for cell in set(pairs)}
    return sum(n * math.log(n * len(pairs) / (held.count(a) * labels.count(b))) for (a, b), n in counts.items())


def candidates(types, max_size):
    """Each text with its number of steps, and whether it has an absence."""
    for size in range(1, max_size + 1):
        for steps in product(types, repeat=size):
            yield " -> ".join(steps), size, False
            for place, name in product(range(size + 1), [*types, "*"]):
                yield " -> ".join([*steps[:place], f"!{name}", *steps[place:]]), size, True


def correction(size, has_absence, types, windows, max_size):
    texts = sum(1 for _, *layer in candidates(types, max_size) if layer == [size, has_absence])
    return 2 * max_size * texts * (windows if size > 1 or has_absence else 1)


def labelled_by_a_pattern(rng, groups, ties):
    """Small random groups. Most of those with a random pattern are the first class."""
    events = [
        (f"g{group:03}", time, name)
        for group in range(groups)
        for _, time, name in random_log(rng, size=5, types="ABC", groups=1, shuffled=False)
    ]
    naive = {
        window: pattern_reference.Log(events, window=window, measure="groups", ties=ties, finished=True)
        for window in ("inf", 3)
    }

    def column(text, window):
        parsed = pattern_reference.parse(text)
        return [bool(naive[window].support_in(group, parsed)) for group in sorted(naive[window].groups)]

    while True:
        held = column(rng.choice(list(candidates("ABC", 2)))[0], rng.choice(["inf", 3]))
        if 0.25 < sum(held) / groups < 0.75:
            return events, [each != (rng.random() < 0.05) for each in held], column


@pytest.mark.parametrize("seed", range(8))
def test_the_bound_loses_nothing_that_a_list_of_every_candidate_finds(seed):
    rng, ties = random.Random(seed), ["unordered", "row-order"][seed % 2]
    events, labels, column = labelled_by_a_pattern(rng, 90, ties)
    merits = {}
    for (text, *layer), window in product(candidates("ABC", 2), ("inf", 3)):
        held, tried = column(text, window), correction(*layer, "ABC", 2, 2)
        if fisher(held, labels) * tried <= Fraction(1, 100):
            additions, layers = sum(layer) - 1, 4
            merits[text, window] = information(held, labels) - math.log(tried * (100 * layers) ** additions)
    log = log_of(events, ties=ties)
    scopes = [Scope.of_log(log, window, "groups") for window in ("inf", 3)]
    search = ContrastSearch(Cases(log, np.arange(90), np.array(labels)), scopes, SearchSettings(1, 2), 1)
    choice = next(search.best(search.columns.strata(np.zeros(90, int)), search.layer_count, Progress(None, None)))
    assert merits[choice.episode.text, ("inf", 3)[choice.window]] == pytest.approx(max(merits.values()))


@pytest.mark.parametrize("seed", range(8))
def test_each_row_means_what_its_text_does(seed):
    rng, ties = random.Random(seed), ["unordered", "row-order"][seed % 2]
    events, labels, column = labelled_by_a_pattern(rng, 150, ties)
    log = log_of(events, ties=ties)
    found = epimine.comparison(log, labels=dict(zip(log.group_names, labels, strict=True)), window=[3, "inf"])
    is_training = ~found.groups["kept_out"].to_numpy()
    trained = np.array(labels)[is_training]
    assert (found.to_frame().height > 0, is_training.sum()) == (True, 105)
    for text, window, rate, other_rate, surprise, gain in found.to_frame().rows():
        held = np.array(column(text, window if window == "inf" else 3))
        assert epimine.features(log, text, window=window)[:, 1].to_list() == held.tolist()
        held = held[is_training]
        assert (rate, other_rate) == pytest.approx((held[trained].mean(), held[~trained].mean()))
        tried = correction(epimine.parse(text).size, "!" in text, "ABC", 2, 3)
        assert surprise == pytest.approx(-math.log10(fisher(held.tolist(), trained.tolist()) * tried))
        assert surprise >= 2
        assert 0 < gain <= 1


@pytest.mark.parametrize("seed", range(10))
def test_no_subset_of_a_column_gains_more_than_its_bound(seed):
    rng = np.random.default_rng(seed)
    log, strata = log_of([(f"g{group:02}", 0, "A") for group in range(70)]), np.arange(70) % 3
    columns = DistinctColumns(Cases(log, np.arange(70), rng.random(70) < 0.2 + 0.3 * strata), 2)
    whole = np.sort(rng.choice(70, 9, replace=False))
    subsets = [subset for size in range(9, 0, -1) for subset in combinations(whole, size)]
    packed, _ = columns.pack(np.cumsum([0, *map(len, subsets)]), np.concatenate(subsets).astype(np.int32))
    assert columns.add(packed, np.arange(len(subsets))).tolist() == list(range(len(subsets)))
    assert np.flatnonzero(columns.presence(0)).tolist() == whole.tolist()
    gains, bounds = np.empty((2, len(columns)))
    columns.judge(columns.strata(strata), np.ones(len(columns), bool), gains, bounds)
    assert gains.max() == pytest.approx(bounds[0])


@pytest.mark.parametrize("seed", range(5))
def test_the_regression_and_its_scores_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, 2, (200, 4)).astype(float)
    labels = table @ [2, -1, 0, 1] + rng.logistic(size=200) > 1
    logits = regression.fit(table, labels, np.ones(len(table), int), 0.5).logits(table)
    assert logits == pytest.approx(
        LogisticRegression(C=2, tol=1e-9).fit(table, labels).decision_function(table), abs=1e-3
    )
    assert regression.auc(logits, labels) == pytest.approx(roc_auc_score(labels, logits.round(9)))
    best = max(f1_score(labels, logits > cut - 1e-6) for cut in set(logits))
    assert regression.f1(logits > regression.best_cut(logits, labels), labels) == pytest.approx(best)


def test_a_class_that_is_nowhere_the_likelier_has_an_f1():
    # Of the groups with B, three in ten are in the first class; of the others, none.
    groups = range(2000)
    table = {"time": [1] * 2000, "type": ["B" if group < 500 else "A" for group in groups], "group": groups}
    labels = {str(group): group < 150 for group in groups}
    scores = epimine.comparison(epimine.read(table, by="group"), labels=labels, window="inf").scores
    assert scores.f1 == scores.counts_f1 == pytest.approx(2 * 0.3 / 1.3, abs=0.1)
