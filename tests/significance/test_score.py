import itertools
import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from logs import log_of
from simulated_logs import PLANTED, UNRELATED, WINDOW, simulated, text_of

import epimine
from epimine.counting.log_counter import LogCounter
from epimine.counting.measures import MEASURES
from epimine.counting.scope import Scope
from epimine.graph.graph import EpisodeGraph
from epimine.significance.group_times import GroupTimes
from epimine.significance.probability import surprises_of
from epimine.significance.score import against_chance, scores
from epimine.significance.surrogates import Layer, Surrogates


def read(table, **options):
    return epimine.read(table, time="time", event="type", by="group", **options)


def scored(log, texts, window=WINDOW, measure="disjoint", threads=2, **gaps):
    counts = epimine.count(log, texts, window=window, measure=measure, **gaps)
    graph, nodes = EpisodeGraph.of(log.type_names, [epimine.parse(text) for text in texts])
    supports = np.array([int(support) for support in counts["support"]], object)
    return counts.hstack(scores(log, Scope.of(log.clock, window, measure, **gaps), graph, nodes, supports, threads))


@pytest.mark.parametrize(("hits", "trials", "odds"), [(8, 10, 2), (30, 100, 7), (12, 12, 17), (900, 1000, 9)])
def test_the_tail_is_a_close_upper_bound(hits, trials, odds):
    exact = sum(
        Fraction(math.comb(trials, k) * (odds - 1) ** (trials - k), odds**trials) for k in range(hits, trials + 1)
    )
    surprise = math.log10(exact.denominator) - math.log10(exact.numerator)
    assert surprise - 0.05 < surprises_of([hits], trials, 1 / odds)[0] <= surprise + 1e-9


@pytest.mark.parametrize("measure", ["windows", "minimal", "disjoint", "groups"])
@pytest.mark.parametrize("kind", UNRELATED)
def test_unrelated_types_are_no_surprise(kind, measure):
    simulate, window = UNRELATED[kind]
    log = read(simulate(1))
    forms = ["{0} -> {1}", "{{{0}, {1}}}", "{0} -> {0} -> {0} -> {1}", "{0} -> {1} -> {0} -> {1}"]
    texts = [form.format(*pair) for pair in itertools.permutations(log.type_names[:10], 2) for form in forms]
    table = scored(log, texts, window, measure)
    assert (table["surprise"] > 2).mean() <= 0.01
    assert table["surprise"].max() < math.log10(len(texts) / 0.05)
    pairs = table.filter(pl.col("size") == 2)
    assert pairs["support"].sum() == pytest.approx(pairs["expected"].sum(), rel=0.2)


@pytest.mark.parametrize("measure", [measure for measure in MEASURES if measure != "groups"])
def test_planted_episodes_are_surprising_under_each_measure(measure):
    table = scored(read(simulated(2, PLANTED["serial"])), ["a -> b", "e -> f -> g -> h", "b -> a"], measure=measure)
    assert table["surprise"][0] > 8
    assert table["surprise"][1] > 40
    assert table["surprise"][2] == 0
    assert table["lift"].to_list() == pytest.approx((table["support"] / table["expected"]).to_list())


def test_surprise_keeps_growing_with_the_evidence():
    tables = (simulated(3, [["a", "b", "c"]], events=4000, times_planted=times) for times in (20, 60, 200))
    few, some, many = (scored(read(table), ["a -> b -> c"])["surprise"][0] for table in tables)
    assert 5 < 1.5 * few < some < many / 1.5


def test_an_episode_scores_the_same_in_any_company_and_on_any_threads():
    log = read(simulated(4, PLANTED["composite"], events=8000))
    texts = [*map(text_of, PLANTED["composite"]), "n01 -> n09"]
    alone = pl.concat(scored(log, [text], measure="windows", threads=1) for text in texts)
    assert alone.equals(scored(log, texts, measure="windows", threads=3))


@pytest.mark.parametrize("ties", ["unordered", "row-order"])
@pytest.mark.parametrize("kind", ["bursts and a daily rhythm", "short sessions", "random text"])
def test_episodes_of_several_windows_score_together_as_they_do_apart(kind, ties):
    log = read(UNRELATED[kind][0](3).head(6000), ties=ties)
    a, b, c = log.type_names[:3]
    cases = [(f"{{{a}, {b}}}", 2), (f"{a} -> {b}", 7), (f"{c} -> {{{a}, {b}}}", 300), (f"{b} -> {c}", 7)]
    texts, windows = zip(*cases, strict=True)
    apart = pl.concat(scored(log, [text], window) for text, window in cases)
    graph, nodes = EpisodeGraph.of(log.type_names, list(map(epimine.parse, texts)))
    scope, supports = Scope.of_log(log, 300, "disjoint"), apart["support"].to_numpy().astype(float)
    together = against_chance(GroupTimes(log, None), scope, graph, nodes, np.array(windows), supports, 2)
    assert together.expected.tolist() == apart["expected"].to_list()
    assert together.surprise.tolist() == apart["surprise"].to_list()


def test_a_single_type_is_as_expected():
    table = scored(read(simulated(5, events=4000)), ["n01", "n01 -> n01 -> n01"])
    assert table["expected"].to_list() == table["support"].to_list()
    assert table.select("lift", "surprise").rows() == [(1, 0), (1, 0)]


def test_gaps_ties_and_extreme_windows():
    table = simulated(6, [["a", "b"]], events=4000)
    assert scored(read(table), ["a -> b"], min_gap=1, max_gap=250)["surprise"][0] > 8
    assert scored(read(table, resolution=900), ["a & b"], window=900)["surprise"][0] > 5
    cases = [(f"g{case}", case, name) for case in range(80) for name in "ab"]
    in_order = scored(log_of(cases, ties="row-order"), ["a -> b", "{a, b}"], window="inf", measure="groups")
    assert in_order["expected"].to_list() == [pytest.approx(40, abs=5), 80]
    assert in_order["surprise"][0] > 5
    vast = scored(read(table), ["a -> b"], window=10**39, measure="windows")
    assert vast["lift"][0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("ties", ["unordered", "row-order"])
def test_surrogates_keep_each_types_events_bursts_and_hours(ties):
    log = read(simulated(7, events=8000), ties=ties)
    group_times = GroupTimes(log, WINDOW)
    surrogates = Surrogates(group_times, [Layer(WINDOW, np.ones(len(log.type_names), bool))])
    bursts = [epimine.parse(f"{name} -> {name} -> {name}") for name in log.type_names]

    def burst_count(copy):
        return LogCounter(copy, Scope.of_log(copy, WINDOW, "disjoint"), 1).supports(bursts).sum()

    def hours(copy, times):
        return sorted(zip(copy.groups_of(np.arange(len(copy))), copy.types, times % 86_400, strict=True))

    nudged, rotated = surrogates.nudged(0), surrogates.rotated(0)
    assert hours(rotated, rotated.times) == hours(log, group_times.ages)
    for copy in (nudged, rotated):
        assert len(copy) == pytest.approx(len(log), abs=3)
        assert burst_count(copy) == pytest.approx(burst_count(log), rel=0.02)
        assert not np.array_equal(copy.types[:1000], log.types[:1000])


def test_times_too_far_apart_are_refused():
    with pytest.raises(epimine.EpimineError, match="resolution="):
        scored(log_of([("g", -(2**62), "a"), ("g", 2**62, "b")]), ["a -> b"], window=5)


@pytest.mark.parametrize("kind", ["serial", "parallel", "composite"])
def test_mine_adds_the_same_scores_to_the_same_rows(kind):
    log = read(simulated(8, PLANTED["composite"], events=4000))
    options = {"window": WINDOW, "kind": kind, "top": 60, "include": "n01"}
    table = epimine.mine(log, score=True, **options)
    assert table.drop("expected", "lift", "surprise").equals(epimine.mine(log, **options))
    assert table.equals(scored(log, table["episode"].to_list(), measure="windows"))
