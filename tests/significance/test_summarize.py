import itertools
import json
import random
import string
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from logs import log_of
from simulated_logs import PLANTED, SPIKE_CHAIN, UNRELATED, WINDOW, simulated, spikes, stormy, text_of

import epimine
from epimine.cli.app import run
from epimine.significance.ordering import ordered

ALARMS = str(Path(__file__).parents[2] / "examples" / "alarms.csv")
COLUMNS = ["episode", "size", "support", "expected", "lift", "surprise", "duration", "groups", "window"]


def read(table, **options):
    return epimine.read(table, time="time", event="type", by="group", **options)


def episodes_of(table, window=WINDOW, **options):
    return set(epimine.summarize(read(table, **options), window=window)["episode"])


@pytest.mark.parametrize("longest", [None, "5m", "1h", "inf"])
def test_the_example_gives_its_four_faults_whole(longest):
    log = epimine.read(ALARMS, by="site")
    table = epimine.summarize(log, window=longest)
    assert table.columns == COLUMNS
    assert set(table["episode"]) == {
        "Mains failure -> Generator failed -> Battery low -> Site down",
        "Signal lost -> {Frame errors, Link down} -> Traffic rerouted",
        "Fan failure -> High temperature -> Power reduced",
        "{High humidity, Water detected}",
    }
    assert table["surprise"].is_sorted(descending=True)
    for episode, _, support, *_, duration, groups, window in table.rows():
        assert epimine.count(log, episode, window=window, measure="disjoint")["support"][0] == support
        found = epimine.find(log, episode, window=window)
        assert ((found["end"] - found["start"]).median(), found["group"].n_unique()) == (duration, groups)
    assert table.equals(epimine.summarize(log, window=longest, threads=1))
    assert table.head(2).equals(epimine.summarize(log, window=longest, top=2))


def test_chatter_is_the_types_that_repeat():
    table = epimine.summarize(epimine.read(ALARMS, by="site"), window="5m", chatter=True)
    assert table.columns == ["type", "events", "repeats", "share", "gap"]
    assert table["type"][0] == "Door open"
    assert table["share"][0] == pytest.approx(0.55, abs=0.06)
    assert not {"Clock drift", "Site down", "Mains failure"} & set(table["type"])
    assert epimine.summarize(read(UNRELATED["random text"][0](0)), window=5, chatter=True).is_empty()


@pytest.mark.parametrize("kind", UNRELATED)
def test_unrelated_types_are_not_related(kind):
    simulate, window = UNRELATED[kind]
    for longest in (window, None):
        assert sum(bool(episodes_of(simulate(seed), longest)) for seed in range(20)) <= 1


# Seed 7 has links that add less than half to the rate of chance, and in seed 10 chance often breaks the order.
@pytest.mark.parametrize("seed", [0, 7, 10])
@pytest.mark.parametrize("longest", [None, 20, 30, 60, 150])
def test_a_tight_chain_among_busy_types_survives_a_long_window(longest, seed):
    table = epimine.summarize(read(spikes(seed)), window=longest)
    assert table.select("episode", "window").rows() == [(SPIKE_CHAIN, "20")]


def test_each_episode_gets_a_window_of_its_own_scale():
    rng = random.Random(3)
    events = [("g", rng.randrange(10**7), rng.choice("nopq")) for _ in range(3000)]
    for first, second, delay in (("a", "b", 4), ("c", "d", 4000)):
        for start in rng.sample(range(10**7), 100):
            events += [("g", start, first), ("g", start + rng.randint(delay // 2, delay), second)]
    table = epimine.summarize(log_of(events))
    assert sorted(table.select("episode", "window").rows()) == [("a -> b", "5"), ("c -> d", "5000")]


def test_windows_too_unlike_to_share_copies_are_scored_apart():
    rng = random.Random(3)
    events = []
    for first, second, delay in (("a", "b", 4), ("c", "d", 4 * 10**13)):
        for start in rng.sample(range(10**18), 100):
            events += [("g", start, first), ("g", start + rng.randint(delay // 2, delay), second)]
    table = epimine.summarize(log_of(events), window=10**14)
    assert {"a -> b", "c -> d"} == set(table["episode"])
    for episode, expected, window in table.select("episode", "expected", "window").rows():
        options = {"window": window, "measure": "disjoint", "min_size": 2, "max_size": 2, "score": True}
        assert epimine.mine(log_of(events), **options).filter(episode=episode)["expected"].item() == expected


def test_a_pair_of_busy_types_is_shown_though_nudged_copies_cannot_prove_it():
    log = read(simulated(0, PLANTED["parallel"]))
    row = epimine.summarize(log, window=WINDOW).filter(episode="{n01, n02}").row(0, named=True)
    options = {"kind": "parallel", "include": ["n01", "n02"], "max_size": 2, "measure": "disjoint"}
    scored = epimine.mine(log, window=row["window"], score=True, **options).row(0, named=True)
    assert scored["expected"] == row["expected"]
    assert scored["surprise"] < 2 <= row["surprise"]


@pytest.mark.parametrize("seed", [0, 5, 6])
def test_a_pair_that_only_shares_short_storms_is_not_shown(seed):
    assert not episodes_of(stormy(seed, storms=120, shortest=1200))


def test_a_rare_phrase_is_found_among_many_types_and_no_row_is_weak():
    rng = random.Random(4)
    words = [f"w{rng.randrange(3000)}" for _ in range(40_000)]
    for place in range(1000, 37_000, 4000):
        words[place : place + 2] = "father", "mapple"
    table = epimine.summarize(read(pl.DataFrame({"time": range(len(words)), "type": words, "group": "g"})))
    assert table.select("episode", "support", "window").rows() == [("father -> mapple", 9, "2")]
    assert table["surprise"][0] >= 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", PLANTED)
def test_planted_episodes_come_back_whole(shape, seed):
    planted = set(map(text_of, PLANTED[shape]))
    found = episodes_of(simulated(seed, PLANTED[shape]))
    assert planted <= found
    assert len(found - planted) <= 3


def test_episodes_that_share_a_beginning_are_both_found():
    planted = [["a", "b", "c"], ["a", "b", "d"]]
    assert episodes_of(simulated(1, planted, events=8000)) == set(map(text_of, planted))


def test_a_phrase_is_found_in_text():
    rng = random.Random(1)
    words = [
        word
        for _ in range(9000)
        for word in (["x", "y", "z"] if rng.random() < 0.01 else rng.choice(string.ascii_lowercase))
    ]
    table = pl.DataFrame({"time": range(len(words)), "type": words, "group": "g"})
    assert episodes_of(table, window=4) == {"x -> y -> z"}


@pytest.mark.parametrize(("ties", "step"), [("unordered", 10), ("row-order", 0)])
def test_the_order_of_short_cases_is_found_with_an_endless_window(ties, step):
    rng = random.Random(2)
    orders = (["open", *rng.sample(["check", "call"], 2), "close"] for _ in range(200))
    events = [
        (f"g{case}", case + step * at, name) for case, order in enumerate(orders) for at, name in enumerate(order)
    ]
    assert epimine.summarize(log_of(events, ties=ties), window="inf")["episode"].to_list() == [
        "open -> {call, check} -> close"
    ]


@pytest.mark.parametrize(("longest", "shown"), [(None, "1500"), (1234, "1234")])
def test_a_window_that_holds_whole_cases_is_shown_round(longest, shown):
    rng = random.Random(3)
    events = []
    for case in range(300):
        closed = rng.randint(1005, 1100)
        steps = {"open": 0, "check": rng.randint(100, 400), "call": rng.randint(600, 900), "close": closed}
        events += [(f"g{case}", case + time, name) for name, time in steps.items()]
    log = log_of(events)
    episode, support, window = epimine.summarize(log, window=longest).select("episode", "support", "window").row(0)
    assert (episode, window) == ("open -> check -> call -> close", shown)
    assert epimine.count(log, episode, window=window, measure="disjoint")["support"][0] == support == 300


def test_an_order_that_is_no_nesting_loses_only_what_it_must():
    orders = [
        order
        for order in itertools.permutations("abcd")
        if all(order.index(x) < order.index(y) for x, y in ("ac", "bc", "bd"))
    ]
    instants = np.array([[order.index(name) for order in orders * 20] for name in "abcd"])
    assert ordered(list("abcd"), instants, instants, 0).text in (
        "{a -> c, b -> d}",
        "{{a, b} -> c, d}",
        "{a, b -> {c, d}}",
    )


def test_an_order_that_follows_from_others_may_be_broken_more_often():
    orders = ["abc"] * 100 + ["bca"] * 10 + ["cab"] * 10  # each step is broken 10 times, and a before c 20 times
    instants = np.array([[order.index(name) for order in orders] for name in "abc"])
    assert ordered(list("abc"), instants, instants, 0).text == "a -> b -> c"


@pytest.mark.parametrize(
    "events", [[("g", 1, "a")], [("g", 1, "a"), ("g", 1, "b")], [("g", t, "a") for t in range(50)]]
)
def test_a_log_with_nothing_to_tell_keeps_the_columns(events):
    for log in (log_of(events), log_of(events, start=100)):
        table = epimine.summarize(log, window=5)
        assert (table.columns, table.height) == (COLUMNS, 0)
        assert epimine.summarize(log).equals(table)
        assert epimine.summarize(log, chatter=True).is_empty()
        assert epimine.summarize(log, window=5, chatter=True).is_empty()


def test_the_command(capsys):
    command = ["summarize", ALARMS, "--by", "site"]
    assert run(command) == 0
    table, _, chatter = capsys.readouterr().out.partition("Chatter")
    assert "{High humidity, Water detected}" in table
    assert "Door open" in chatter
    assert "Door open" not in table
    assert run([*command, "--format", "json", "--top", "1"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert list(row) == COLUMNS
    assert run([*command, "--top", "0"]) == 2
