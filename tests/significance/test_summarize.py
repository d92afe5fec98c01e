import itertools
import json
import random
import string
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from logs import log_of
from simulated_logs import PLANTED, UNRELATED, WINDOW, simulated, text_of

import epimine
from epimine.cli.app import run
from epimine.significance.ordering import ordered

ALARMS = str(Path(__file__).parents[2] / "examples" / "alarms.csv")
COLUMNS = ["episode", "size", "support", "expected", "lift", "surprise", "duration", "groups"]


def read(table, **options):
    return epimine.read(table, time="time", event="type", by="group", **options)


def episodes_of(table, window=WINDOW, **options):
    return set(epimine.summarize(read(table, **options), window=window)["episode"])


def test_the_example_gives_its_four_faults_whole():
    log = epimine.read(ALARMS, by="site")
    table = epimine.summarize(log, window="5m")
    assert table.columns == COLUMNS
    assert set(table["episode"]) == {
        "Mains failure -> Generator failed -> Battery low -> Site down",
        "Signal lost -> {Frame errors, Link down} -> Traffic rerouted",
        "Fan failure -> High temperature -> Power reduced",
        "{High humidity, Water detected}",
    }
    assert table["surprise"].is_sorted(descending=True)
    assert table["support"].equals(epimine.count(log, table["episode"], window="5m", measure="disjoint")["support"])
    for episode, duration, groups in table.select("episode", "duration", "groups").rows():
        found = epimine.find(log, episode, window="5m")
        assert ((found["end"] - found["start"]).median(), found["group"].n_unique()) == (duration, groups)
    assert table.equals(epimine.summarize(log, window="5m", threads=1))
    assert table.head(2).equals(epimine.summarize(log, window="5m", top=2))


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
    assert sum(bool(episodes_of(simulate(seed), window)) for seed in range(20)) <= 1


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


@pytest.mark.parametrize(
    "events", [[("g", 1, "a")], [("g", 1, "a"), ("g", 1, "b")], [("g", t, "a") for t in range(50)]]
)
def test_a_log_with_nothing_to_tell_keeps_the_columns(events):
    for log in (log_of(events), log_of(events, start=100)):
        table = epimine.summarize(log, window=5)
        assert (table.columns, table.height) == (COLUMNS, 0)
        assert epimine.summarize(log, window=5, chatter=True).is_empty()


def test_the_command(capsys):
    command = ["summarize", ALARMS, "--by", "site", "--window", "5m"]
    assert run(command) == 0
    table, _, chatter = capsys.readouterr().out.partition("Chatter")
    assert "{High humidity, Water detected}" in table
    assert "Door open" in chatter
    assert "Door open" not in table
    assert run([*command, "--format", "json", "--top", "1"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert list(row) == COLUMNS
    assert run([*command, "--top", "0"]) == 2
