import random
from itertools import product

import polars as pl
import pytest
import reference
from logs import call, log_of
from random_logs import events_of, random_log

import epimine
from epimine import EpimineError
from epimine.runtime import memory


def test_very_long_episodes():
    log = log_of([("g", time, "A") for time in range(3000)])
    mined = epimine.mine(log, window=5000, measure="minimal", min_support=1)
    assert mined["support"].to_list() == list(range(3000, 0, -1))
    assert epimine.count(log, mined["episode"][-2], window=5000, measure="head")["support"][0] == 2
    assert epimine.find(log, mined["episode"][-1])["rows"].to_list() == [list(range(1, 3001))]
    assert epimine.mine(log, window=5000, measure="minimal", min_support=1, keep="maximal")["size"].to_list() == [3000]


def test_a_long_episode_of_long_lists_outgrows_the_memo():
    log = log_of([("g", time, "AB"[time % 2]) for time in range(400_000)])
    assert epimine.count(log, " -> ".join("AB" * 20), window=40, measure="minimal")["support"][0] == 200_000 - 19


@pytest.mark.parametrize(
    ("window", "dtype"), [(2**60, pl.Int64), (2**62 + 5, pl.Int128), (10**30, pl.Int128), (10**39, pl.String)]
)
@pytest.mark.parametrize("kind", ["serial", "composite"])
def test_window_counts_past_64_bits(window, dtype, kind):
    events = [(group, time * 2**55, name) for group, time, name in random_log(random.Random(4), 14, "AB", 3)]
    options = {"window": window, "kind": kind, "top": 20, "max_size": 3}
    mined = call(epimine.mine, events, **options)
    assert mined["support"].dtype == dtype
    assert [(*row[:2], int(row[2]), row[3]) for row in mined.rows()] == reference.mine(events, **options)


def test_times_at_both_ends_of_64_bits():
    events = [("g", -(2**63), "A"), ("g", -(2**63) + 1, "B"), ("g", 2**63 - 2, "A"), ("g", 2**63 - 1, "B")]
    assert call(epimine.mine, events, window=3, min_support=1).rows() == reference.mine(events, window=3, min_support=1)


@pytest.mark.parametrize("kind", ["serial", "parallel", "composite"])
def test_names_whose_order_depends_on_what_follows(kind):
    names = ["A", "A (x)", "A!", "=A", "a, b", "é", "{", "~"]
    events = random_log(random.Random(1), 14, names, 1)
    options = {"window": 30, "kind": kind, "measure": "groups", "min_support": 1, "max_size": 3}
    assert call(epimine.mine, events, **options).rows() == reference.mine(events, **options)


@pytest.mark.parametrize("measure", ["head", "minimal", "disjoint"])
@pytest.mark.parametrize("keep", ["closed", "maximal"])
def test_keep_with_episodes_many_events_apart(measure, keep):
    for seed, more in product(range(12), [{}, {"max_gap": 1}, {"simultaneous": True}]):
        if not (measure == "head" and "max_gap" in more):
            events = random_log(random.Random(seed), 11, "ABC", 1)
            options = {"window": 7, "measure": measure, "min_support": 1 + seed % 2, "keep": keep, "max_size": 6} | more
            assert call(epimine.mine, events, **options).rows() == reference.mine(events, **options), options


@pytest.mark.parametrize("keep", ["closed", "maximal"])
def test_loosenings_of_one_composite_collapse_into_it(keep):
    orders = ["ABCDEGFH", "ADCBGHEF", "ACBDEFGH", "ABDCGEHF"]
    events = [(order, time, name) for order in orders for time, name in enumerate(order)]
    options = {"window": 8, "kind": "composite", "measure": "groups", "min_support": 4, "keep": keep}
    assert call(epimine.mine, events, **options)["episode"].to_list() == ["A -> {B, C, D} -> {E -> F, G -> H}"]


def random_letters(count):
    rng = random.Random(0)
    return [("g", time, rng.choice("ACGT")) for time in range(count)]


@pytest.mark.parametrize("options", [{}, {"kind": "composite"}, {"max_gap": 50}])
def test_a_runaway_search_says_how_far_it_got(options):
    with pytest.raises(EpimineError, match=r"max_results=1_000.*found .* min_support=.*max_size="):
        call(epimine.mine, random_letters(2000), window=200, min_support=2, max_results=1000, **options)


def test_a_search_stops_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 50_000_000)
    with pytest.raises(EpimineError, match=r"more memory.*max_size="):
        call(epimine.mine, random_letters(2000), window=200, min_support=2)


@pytest.mark.parametrize("options", [{"ends_with": "X"}, {"starts_with": "X"}, {"include": "X", "kind": "composite"}])
def test_asking_for_a_rare_type_is_answered_where_the_whole_answer_is_refused(options):
    rare = [("g", start + time, name) for start in (5000, 6000) for time, name in enumerate("CXA")]
    log, limits = log_of(random_letters(2000) + rare), {"window": 200, "measure": "disjoint", "min_support": 2}
    with pytest.raises(EpimineError, match="max_results="):
        epimine.mine(log, max_results=100, **limits)
    assert epimine.mine(log, max_results=100, **limits, **options).select("episode", "support").rows() == [
        (row.episode, row.support) for row in reference.mine(rare, **limits, **options)
    ]


def test_an_empty_result_keeps_its_columns():
    whole = call(epimine.mine, events_of("A@1 B@2"), window=2)
    for options in ({"min_support": 10**30}, {"include": "Z"}, {"start": 50}, {"exclude": ["A", "B"]}):
        for kind in ("serial", "composite"):
            assert call(epimine.mine, events_of("A@1 B@2"), window=2, kind=kind, **options).schema == whole.schema
            assert call(epimine.rules, events_of("A@1 B@2"), window=2, kind=kind, **options).shape == (0, 7)
    assert call(epimine.find, events_of("A@1 B@2"), "B -> Z").schema["rows"] == pl.List(pl.Int64)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window": 0}, "longer than 0"),
        ({"window": "inf"}, "no windows"),
        ({"window": "5m"}, "time_unit="),
        ({"window": 1.5}, "whole number of ticks"),
        ({"kind": "parallel", "measure": "head"}, "serial episodes only"),
        ({"kind": "composite", "max_gap": 1}, "between serial steps"),
        ({"measure": "head", "min_gap": 1}, "do not go with"),
        ({"min_gap": 2, "max_gap": 1}, "nothing could match"),
        ({"simultaneous": True, "ties": "row-order"}, "row-order"),
        ({"kind": "parallel", "ends_with": "A"}, "include="),
        ({"keep": "maximal"}, "threshold"),
        ({"min_support": 0}, "at least 1"),
        ({"min_frequency": 5}, "from 0 to 1"),
        ({"min_size": 3, "max_size": 2}, "larger than"),
        ({"include": "A", "exclude": "A"}, "ruled out"),
        ({"threads": 0}, "threads="),
    ],
)
def test_impossible_options_are_refused_with_the_reason(options, cause):
    with pytest.raises(EpimineError, match=cause):
        call(epimine.mine, events_of("A@1 B@2"), **{"window": 3} | options)


def test_one_event_inside_many_overlapping_occurrences():
    """The list of `{X, Y}` can be far longer than twice that of `Y`."""
    types = ["A"] * 40 + ["B"] + ["A"] * 40
    log = epimine.read(pl.DataFrame({"time": range(len(types)), "type": types}))
    episode = "{" + " -> ".join("A" * 30) + ", B}"
    assert epimine.count(log, [episode], window=31, measure="minimal")["support"].to_list() == [31]


def test_a_top_with_a_rare_type_does_not_wander_among_the_common_ones():
    types = [f"t{place % 20}" for place in range(4000)]
    types[2000] = "rare"
    log = epimine.read(pl.DataFrame({"time": range(len(types)), "type": types}))
    found = epimine.mine(log, window="inf", measure="disjoint", kind="composite", include="rare", top=3)
    assert found["episode"].to_list() == ["rare", "rare -> t0", "rare -> t1"]
