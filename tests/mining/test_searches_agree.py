"""On logs too large for the naive reference, the two searches must agree with each other.

Only such logs reach the planes, the sharing between threads, the neighbourhoods and the forgetting of lists.
"""

import random

import numpy as np
import polars as pl
import pytest
from logs import large_log
from random_logs import random_episode
from random_options import KINDS, MEASURES

import epimine
from epimine.counting import cut_groups, evaluator, log_counter
from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.graph.graph import EpisodeGraph, candidates_of
from epimine.graph.nodes import SERIAL
from epimine.results.tables import ranked
from epimine.search import narrowing
from epimine.search.levelwise import candidates
from epimine.search.levelwise.search import LevelwiseSearch
from epimine.search.levelwise.support_cache import SupportCache
from epimine.search.query import Query
from epimine.search.strategy import answer


@pytest.mark.parametrize("measure", MEASURES)
def test_depth_first_and_levelwise(measure):
    for seed in range(24 if measure in ("windows", "head") else 8):
        rng = random.Random(f"{measure} {seed}")
        ties = rng.choice(["unordered"] * 3 + ["row-order"])
        log = large_log(rng, rng.choice([3000, 12000]), rng.choice([2, 4, 12, 300]), ties=ties)
        scope = {"window": rng.choice([3, 8, 20, 70, 400]), "measure": measure}
        if measure != "head":
            scope |= rng.choice([{}, {}, {}, {"min_gap": 2}, {"max_gap": 4}])
        limits = {"max_size": rng.choice([3, 6, 9])}
        least = epimine.mine(log, top=1500, **scope, **limits)["support"][-1] + 1
        mined = epimine.mine(log, min_support=least, threads=rng.choice([1, 2, 5]), **scope, **limits)

        query, whole = Query.of(min_support=least, **limits), LogCounter(log, Scope.of(log.clock, **scope), 2)
        found, texts = ranked(answer(LevelwiseSearch(whole, query, 1), query, whole.scope, least), None)
        assert mined["episode"].to_list() == texts.to_list(), (seed, scope)
        assert mined["support"].to_list() == found.supports.tolist(), (seed, scope)


@pytest.mark.parametrize("measure", ["windows", "head"])
@pytest.mark.parametrize("name", "0123")
def test_constraints_select_from_the_whole_answer_in_short_windows(measure, name):
    types = np.random.default_rng(0).choice(4, 20_000, p=[0.4, 0.3, 0.2, 0.1])
    log = epimine.read(pl.DataFrame({"time": range(len(types)), "type": types}))
    options = {"window": 12, "measure": measure, "min_support": 300, "max_size": 6}
    whole, text = epimine.mine(log, **options), pl.col("episode").str
    kept = {"ends_with": text.ends_with(name), "starts_with": text.starts_with(name), "include": text.contains(name)}
    for constraint, condition in kept.items():
        assert epimine.mine(log, **options, **{constraint: name}).equals(whole.filter(condition)), constraint


def test_a_clock_that_wraps_round():
    rng = np.random.default_rng(0)
    log = epimine.read(
        pl.DataFrame({"time": rng.integers(1, 4 * 10**6, 60_000).cumsum(), "type": rng.zipf(1.5, 60_000) % 6})
    )
    mined = epimine.mine(log, window=2 * 10**7, top=3000)
    assert epimine.count(log, mined["episode"], window=2 * 10**7).equals(mined)


@pytest.mark.parametrize("kind", ["serial", "parallel", "composite"])
def test_top_is_the_head_of_the_whole_answer_on_any_number_of_threads(kind):
    log = large_log(random.Random(kind), 5000, 100)
    top = epimine.mine(log, window=12, kind=kind, top=700, threads=3)
    whole = epimine.mine(log, window=12, kind=kind, min_support=top["support"][-1], threads=1)
    assert top.height == 700
    assert top.equals(whole.head(700))
    assert epimine.count(log, top["episode"][::7], window=12).equals(top[::7])


@pytest.mark.parametrize(("kind", "measure"), KINDS)
def test_a_sample_of_the_log_changes_no_leader(kind, measure, monkeypatch):
    for seed in range(6):
        rng = random.Random(f"{kind} {measure} {seed}")
        log = large_log(rng, rng.choice([2000, 12000]), rng.choice([3, 40]))
        options = {"window": rng.choice([4, 20]), "kind": kind, "measure": measure, "top": rng.choice([1, 20, 300])}
        options |= rng.choice([{}, {"keep": "closed"}, {"min_size": 3}, {"include": "2"}, {"min_support": 200}])
        options |= {"simultaneous": kind == "serial" and seed % 2 == 1, "max_size": 6}
        expected = epimine.mine(log, **options)
        with monkeypatch.context() as patch:
            patch.setattr(narrowing, "_WORTH_SAMPLING", 500)
            assert epimine.mine(log, **options).equals(expected), (seed, options)


@pytest.mark.parametrize("measure", ["windows", "minimal", "disjoint", "groups"])
def test_joins_of_long_lists_agree_with_the_machines(measure):
    for seed in range(6):
        rng = random.Random(f"{measure} {seed}")
        log = large_log(rng, 4000, rng.choice([4, 12]))
        episodes = [random_episode(rng, "composite", "11112230", 7, simultaneous=True) for _ in range(40)]
        scope = {"window": rng.choice([5, 30, 300]), "measure": measure}
        scanned = epimine.scan(log.to_frame(), time="time", event="type", by="group")
        expected = epimine.count(scanned, episodes, one_pass=True, **scope)
        assert epimine.count(log, episodes, **scope).equals(expected), (seed, scope)


@pytest.mark.parametrize("measure", MEASURES)
def test_a_log_counted_in_stretches_gives_the_same_answers(measure, monkeypatch):
    cuts = 0
    for seed in range(8):
        rng = random.Random(f"{measure} {seed}")
        log, scope = large_log(rng, 3000, 5), {"window": rng.choice([1, 2, 5, 300, 2**70]), "measure": measure}
        episodes = [random_episode(rng, "serial" if measure == "head" else "composite", "01234") for _ in range(20)]

        def answers(log=log, scope=scope, episodes=episodes):
            scored = epimine.mine(log, top=20, max_size=3, score=True, threads=3, **scope)
            return (
                scored.rows(),
                epimine.count(log, episodes, **scope).rows(),
                epimine.rules(log, top=20, **scope).rows(),
            )

        expected = answers()
        with monkeypatch.context() as patch:
            patch.setattr(log_counter, "_CACHED_EVENTS", 1)
            assert answers() == expected, (seed, scope)
        with monkeypatch.context() as patch:
            patch.setattr(log_counter, "_CACHED_EVENTS", rng.choice([1500, 10_000]))
            patch.setattr(cut_groups, "_EVENTS_PER_PART", rng.choice([200, 700]))
            patch.setattr(cut_groups, "_PARTS_PER_OVERLAP", 1)
            cuts += len(cut_groups.cuts_within_groups(log, scope["window"]))
            assert answers() == expected, (seed, scope)
    assert cuts > 10


@pytest.mark.parametrize("options", [{"kind": "composite"}, {"kind": "parallel"}, {"simultaneous": True}])
def test_a_level_may_take_many_passes_while_its_graph_grows(options, monkeypatch):
    log = large_log(random.Random(3), 1000, 12)
    options = options | {"window": 20, "top": 3000, "max_size": 5, "threads": 1}
    expected = epimine.mine(log, **options)
    monkeypatch.setattr(LogCounter, "candidates_per_pass", 20)
    monkeypatch.setattr(candidates, "ROWS_AT_ONCE", 20)
    assert epimine.mine(log, **options).equals(expected)


@pytest.mark.parametrize("measure", MEASURES)
def test_supports_by_group_add_up_also_when_the_lists_take_many_calls(measure, monkeypatch):
    monkeypatch.setattr(evaluator, "_LISTED_AT_ONCE", 0)
    for seed in range(4):
        rng = random.Random(f"{measure} {seed}")
        log, scope = large_log(rng, 3000, rng.choice([4, 300])), {"window": rng.choice([5, 30]), "measure": measure}
        mined = epimine.mine(log, top=600, max_size=3, simultaneous=True, **scope).sample(
            fraction=1, shuffle=True, seed=0
        )
        counter = LogCounter(log, Scope.of_log(log, **scope), rng.choice([1, 3]))
        starts, _, supports = counter.supports_by_group([*map(epimine.parse, mined["episode"])])
        assert np.add.reduceat(supports, starts[:-1]).tolist() == mined["support"].to_list(), (seed, scope)


def test_a_full_support_cache_stops_growing_and_still_answers(monkeypatch):
    monkeypatch.setattr(LogCounter, "candidates_per_pass", 40)
    log = large_log(random.Random(0), 1000, 5)
    counter, graph = LogCounter(log, Scope(10), 1), EpisodeGraph(log.type_names)
    cache, pairs = SupportCache(counter), candidates_of(SERIAL, *np.divmod(np.arange(25), 5))
    supports = cache.count(graph, pairs, "")
    triples = candidates_of(SERIAL, graph.add(pairs), 0)
    longer = candidates_of(SERIAL, [len(graph) - 1], 1)
    for rows in (triples, longer):
        assert cache.count(graph, rows, "").tolist() == counter.count(graph, rows).tolist()
        graph.add(rows)
    assert len(cache._graph) <= 40
    monkeypatch.setattr(counter, "count", lambda graph, rows, label: np.zeros(len(rows), np.int64))
    assert cache.count(graph, pairs, "").tolist() == supports.tolist()
