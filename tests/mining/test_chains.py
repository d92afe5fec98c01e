"""Counting by chains must give what the reference and the lists give, whatever the tiles."""

import random

import numpy as np
import pytest
import reference
from logs import call, in_partitions, large_log, log_of
from random_logs import random_episode, random_log
from random_options import random_query, random_scope

import epimine
from epimine.counting.chains import counting, listing
from epimine.counting.chains.windows import BY_TICKS, EACH_ONCE, ONE_PER_GROUP, WITHOUT_OVERLAP
from epimine.counting.evaluator import IndexedLog
from epimine.counting.scope import Scope
from epimine.graph.graph import EpisodeGraph
from epimine.partitions.workers import workers

WAYS = {"windows": {EACH_ONCE, BY_TICKS}, "groups": {EACH_ONCE, ONE_PER_GROUP}, "disjoint": {WITHOUT_OVERLAP}}


@pytest.fixture
def ways(monkeypatch):
    """Every composite is counted by chains. The set gains each way of adding up that is used."""
    used = set()

    def always(prepared, graph, candidates, counts, is_continued):
        if not len(candidates):
            return None
        windows = counting.windows_of(prepared, is_continued)
        used.add(windows.adding)
        return counting.ChainCounter(prepared, windows, listing.chains_of(graph, candidates))

    monkeypatch.setattr(counting, "_quicker_counter", always)
    monkeypatch.setattr(counting, "_FEWEST_ROWS", 0)
    monkeypatch.setattr(counting, "_WORTH_A_LOOK", 0)
    return used


@pytest.mark.parametrize("measure", WAYS)
def test_counts_agree_with_the_reference(measure, ways):
    for seed in range(30):
        rng = random.Random(f"{measure} {seed}")
        events, options = random_log(rng, 25), random_scope(rng, measure, gaps=False)
        at_once = options.get("ties") != "row-order"
        episodes = [random_episode(rng, "composite", max_size=6, simultaneous=at_once) for _ in range(12)]
        expected = [row[2] for row in reference.count(events, episodes, **options)]
        assert call(epimine.count, events, episodes, **options)["support"].to_list() == expected, seed
    assert ways == WAYS[measure]


@pytest.mark.parametrize("measure", WAYS)
def test_tiles_agree_with_lists(measure, ways, monkeypatch):
    for seed in range(12):
        rng = random.Random(f"{measure} {seed}")
        monkeypatch.setattr(counting, "_BYTES_PER_TILE", rng.choice([5000, 2**24]))
        log = large_log(rng, rng.choice([700, 6000]), 5, ties=rng.choice(["unordered", "row-order"]))
        window = rng.choice([3, 20, 70, 4000] + ([] if measure == "windows" else ["inf"]))
        prepared = IndexedLog(log, Scope.of(log.clock, window, measure), rng.choice([1, 3]))
        episodes = [epimine.parse(random_episode(rng, "composite", "01234", max_size=8)) for _ in range(40)]
        graph, nodes = EpisodeGraph.of(log.type_names, episodes)
        rows = np.ascontiguousarray(graph.nodes[nodes, :3])
        assert counting.count_rows(prepared, graph, rows).tolist() == prepared.count(graph, rows).tolist(), seed
    assert ways


@pytest.mark.parametrize("measure", WAYS)
def test_a_cut_group_goes_on_from_the_partition_before(measure, ways, tmp_path):
    for seed in range(4):
        rng = random.Random(f"{measure} {seed}")
        log, options = log_of(random_log(rng, 40, groups=1 + seed % 2)), random_query(rng, "composite", measure)
        options = {name: value for name, value in options.items() if name not in ("ties", "start", "end")}
        with workers(threads=2) as pool:
            assert epimine.mine(in_partitions(log, tmp_path, 9, pool), **options).equals(epimine.mine(log, **options))
    assert ways


def test_an_episode_with_too_many_chains_is_counted_by_lists(ways):
    log = epimine.read({"time": list(range(60)), "event": ["A", "B"] * 30})
    episodes = [" -> ".join(["{A, B}"] * sets) for sets in (2, 8, 9, 30)]
    assert epimine.count(log, episodes, window="inf", measure="disjoint")["support"].to_list() == [15, 3, 3, 1]


def test_dense_logs_take_chains_unasked(monkeypatch):
    log = epimine.read({"time": np.arange(20_000), "event": np.random.default_rng(0).integers(4, size=20_000)})
    counters, count = [], counting.ChainCounter.count
    monkeypatch.setattr(counting.ChainCounter, "count", lambda *given: counters.append(given[0]) or count(*given))
    by_chains = epimine.mine(log, kind="composite", window=10, min_frequency=0.3)
    assert counters
    monkeypatch.setattr(counting, "_WORTH_A_LOOK", 2**62)
    assert by_chains.equals(epimine.mine(log, kind="composite", window=10, min_frequency=0.3))
