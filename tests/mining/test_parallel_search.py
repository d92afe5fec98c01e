"""The search of baskets, against the naive reference and the levelwise search, with each of its short cuts taken."""

import itertools
import logging
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import reference
from logs import call
from random_logs import random_log
from random_options import random_query

import epimine
from epimine.runtime import messages
from epimine.search import threshold
from epimine.search.parallel import answer, preparing, search
from epimine.search.parallel.baskets import BY_COUNT, BY_GROUP, BY_LENGTH

# What follows a name decides the order: "A" < "A b" < "Ab", but "{A b, C}" < "{A, C}" and "{1, Ab}" < "{1, A}".
NAMES = ["A", "B", "C", "D", "A b", "Ab", "1"]


@pytest.fixture
def taken(monkeypatch):
    """How often each way of weighing and each short cut was taken. Threads share the preparing of even a small log."""
    counts, run = Counter(), search.ParallelSearch.run
    monkeypatch.setattr(preparing, "_EVENTS_WORTH_A_THREAD", 1)

    def counting_run(self, threshold):
        found = run(self, threshold)
        counts.update(self.short_cuts)
        counts.update(["searches", (self.prepared.baskets.weighing, self.prepared.baskets.are_groups)])
        return found

    monkeypatch.setattr(search.ParallelSearch, "run", counting_run)
    return counts


def mine(log, **options):
    return epimine.mine(log, kind="parallel", **options)


def levelwise(log, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preparing, "prepare", lambda *arguments: None)
        return mine(log, **options)


def log_of_groups(groups):
    rows = [(number, time, str(name)) for number, names in enumerate(groups) for time, name in enumerate(names)]
    return epimine.read(pl.DataFrame(rows, ["group", "time", "type"], orient="row"), by="group")


def bursty_log(rng, events, types):
    """Some types always bring a twin, as alarms do."""
    numbers = np.random.default_rng(rng.getrandbits(32))
    steps = rng.choice([[1], [0, 1], [0, 1, 1, 2, 5], [0, 1, 7, 30, 300]])
    table = pl.DataFrame(
        {
            "time": np.cumsum(numbers.choice(steps, events)) + rng.choice([0, -(2**62), 2**62]),
            "type": numbers.zipf(rng.choice([1.1, 1.4]), events) % types,
            "group": np.arange(events) // rng.choice([12, 60, 500]),
        }
    )
    twins = table.filter(pl.col("type") % 4 == 3).with_columns(pl.col("type") * 10 + 1000)
    return epimine.read(pl.concat([table, twins]), by="group", ties=rng.choice(["unordered", "row-order"]))


@pytest.mark.parametrize("measure", ["windows", "groups"])
def test_against_the_reference_with_every_limit_small(measure, monkeypatch, taken):
    monkeypatch.setattr(answer, "_ROWS_WORTH_A_THREAD", 5)
    monkeypatch.setattr(answer, "_ROWS_PER_SHARE", 7)
    for seed in range(150):
        rng = random.Random(f"{measure} {seed}")
        monkeypatch.setattr(preparing, "_ALWAYS_SHARED", rng.choice([0, 1, 2, 16]))
        monkeypatch.setattr(preparing, "_SHARED_FROM_ONE_IN", rng.choice([1, 8]))
        monkeypatch.setattr(preparing, "_WEIGHTS_AT_ONCE", rng.choice([1, 5]))
        monkeypatch.setattr(search, "_FIRST_DEPTH", rng.choice([2, 24]))
        monkeypatch.setattr(search, "_ROWS_PER_CALL", rng.choice([1, 1000]))
        monkeypatch.setattr(search, "_SHORT_TOP", rng.choice([0, 1000]))
        monkeypatch.setattr(search, "_FEWEST_ROWS", rng.choice([1, 64]))
        events = random_log(rng, rng.choice([12, 24]), NAMES[: rng.randint(3, 7)])
        options = random_query(rng, "parallel", measure) | rng.choice([{}, {"max_size": 7}])
        found = call(epimine.mine, events, threads=rng.choice([1, 3]), **options)
        assert found.rows() == reference.mine(events, **options), (events, options)
    assert all(taken[name] for name in ("projections", "implied", "pruned", "look_aheads", "scans"))


@pytest.mark.parametrize("keep", ["all", "closed", "maximal"])
@pytest.mark.parametrize("measure", ["windows", "groups"])
def test_against_the_levelwise_search(measure, keep, taken):
    for seed in range(20):
        rng = random.Random(f"{measure} {keep} {seed}")
        log = bursty_log(rng, rng.choice([1500, 5000]), rng.choice([6, 24, 300]))
        options = {"measure": measure, "window": rng.choice([4, 20, 150] + ["inf"] * (measure == "groups"))}
        options |= rng.choice([{}, {}, {"include": "2"}, {"include": ["3", "1"]}, {"exclude": "1"}, {"max_size": 3}])
        first = mine(log, top=2000, **options)
        assert first.equals(levelwise(log, top=2000, **options)), (seed, options)
        options |= {"keep": keep, "min_support": first["support"][-1] + 1, "min_size": rng.choice([1, 1, 3])}
        options |= rng.choice([{}, {}, {"top": 100}])
        assert mine(log, threads=rng.choice([1, 2, 5]), **options).equals(levelwise(log, **options)), (seed, options)
    weighings = (
        [(BY_COUNT, False), (BY_LENGTH, False)] if measure == "windows" else [(BY_COUNT, True), (BY_GROUP, False)]
    )
    short_cuts = {"all": ["tables"], "closed": ["pruned", "scans"], "maximal": ["pruned", "look_aheads"]}[keep]
    assert all(taken[name] for name in (*weighings, *short_cuts, "projections", "implied")), taken


@pytest.mark.parametrize("keep", ["closed", "maximal"])
@pytest.mark.parametrize("scope", [{"measure": "groups", "window": "inf"}, {"window": 1000}])
def test_one_row_is_found_without_its_subsets(keep, scope):
    names = [f"t{number}" for number in range(80)]
    found = mine(log_of_groups([names] * 10), min_support=10, keep=keep, min_size=80, max_results=1, **scope)
    assert found["episode"].to_list() == ["{" + ", ".join(sorted(names)) + "}"]


def test_pairs_of_twins_are_closed_without_their_halves():
    groups = [[f"{pair}{half}" for pair in range(30) for half in "ab" if pair < stop] for stop in range(1, 31)]
    found = mine(log_of_groups(groups), measure="groups", window="inf", min_support=1, keep="closed", max_results=30)
    assert found.select("size", "support").rows() == [(2 * stop, 31 - stop) for stop in range(1, 31)]


def test_a_maximal_set_is_found_without_the_closed_ones():
    groups = [[name for name in range(50) if name != absent] for absent in range(51)]
    found = mine(log_of_groups(groups), measure="groups", window="inf", min_support=1, keep="maximal")
    assert found.select("size", "support").rows() == [(50, 1)]


def test_max_results_counts_the_rows_kept():
    log = log_of_groups(itertools.combinations(range(10), 3))
    options = {"measure": "groups", "window": "inf", "min_support": 1, "keep": "maximal"}
    assert mine(log, max_results=120, **options).height == 120
    assert mine(log, max_results=5, top=5, **options).height == 5
    with pytest.raises(epimine.EpimineError, match="max_results"):
        mine(log, max_results=119, **options)


def test_a_search_that_finds_no_rows_shows_progress_and_is_refused(monkeypatch, caplog):
    rng = np.random.default_rng(0)
    log = log_of_groups(np.flatnonzero(rng.random(80) < 0.6) for _ in range(300))
    monkeypatch.setattr(threshold, "DEFAULT_MAX_RESULTS", 20_000)
    monkeypatch.setattr(messages, "_QUIET_SECONDS", 0)
    with caplog.at_level(logging.INFO, "epimine"), pytest.raises(epimine.EpimineError, match="Lower min_size"):
        mine(log, measure="groups", window="inf", min_size=40, min_support=4, top=10, max_results=10)
    assert "Mining" in caplog.text


def test_only_a_top_has_a_limit_on_its_work(monkeypatch):
    rng = np.random.default_rng(0)
    log = log_of_groups(np.flatnonzero(rng.random(20) < 0.6) for _ in range(300))
    monkeypatch.setattr(threshold, "_WORK_PER_RESULT", 0)
    monkeypatch.setattr(search, "_WORK_PER_EVENT", 1)
    options = {"measure": "groups", "window": "inf", "min_size": 12}
    with pytest.raises(epimine.EpimineError, match=r"passed the work.*Lower min_size"):
        mine(log, top=10, **options)
    assert mine(log, min_support=2, **options).height > 10


def test_the_first_of_countless_ties_are_the_smallest():
    found = mine(log_of_groups([range(60)] * 3), measure="groups", window="inf", top=62)
    assert found["episode"][-3:].to_list() == ["9", "{0, 10}", "{0, 11}"]


def test_long_sets_that_tie_on_many_members_are_in_the_order_of_their_texts():
    names = [f"{number:02}" for number in range(33)] + NAMES
    found = mine(log_of_groups([names]), measure="groups", window="inf", min_support=1, min_size=37)
    assert found.height == 9880 + 780 + 40 + 1
    assert found.equals(found.sort("size", "episode"))
    assert found["episode"].n_unique() == found.height


@pytest.mark.parametrize(("scale", "searches"), [(2**44, 1), (2**49, 1), (2**54, 0)])
def test_wide_supports_are_exact_and_wider_ones_go_level_by_level(scale, searches, taken):
    rng = np.random.default_rng(1)
    log = epimine.read({"time": np.sort(rng.integers(-250 * scale, 250 * scale, 300)), "type": rng.integers(0, 9, 300)})
    assert mine(log, window=8 * scale, min_support=1).equals(levelwise(log, window=8 * scale, min_support=1))
    assert taken["searches"] == searches


def test_a_log_whose_matrix_would_be_too_large_goes_level_by_level(monkeypatch, taken):
    log = bursty_log(random.Random(0), 2000, 300)
    expected = mine(log, window=50, min_support=100, max_size=2)
    monkeypatch.setattr(preparing, "_BYTES_PER_EVENT", 0)
    monkeypatch.setattr(preparing, "_BYTES_FOR_ANY_LOG", 64)
    assert mine(log, window=50, min_support=100, max_size=2).equals(expected)
    assert taken["searches"] == 1


def test_rules_and_scores_take_the_sets_as_a_graph():
    log = bursty_log(random.Random(2), 1500, 12)
    options = {"window": 20, "top": 200, "min_size": 2}
    assert mine(log, score=True, **options).equals(levelwise(log, score=True, **options))
    expected = epimine.rules(log, kind="parallel", measure="windows", **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preparing, "prepare", lambda *arguments: None)
        assert epimine.rules(log, kind="parallel", measure="windows", **options).equals(expected)


def test_the_kernels_compile_for_a_generic_processor():
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "PYTHONPATH": path}
    command = [sys.executable, "-c", "import test_parallel_search as tests; print(tests.generic_answers())"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str(generic_answers())


def generic_answers():
    logs = [bursty_log(random.Random(seed), 3000, 40) for seed in range(4)]
    return [mine(log, window=20, measure=measure, top=2000).rows() for log in logs for measure in ("windows", "groups")]
