"""`predict`: scores against the reference, and rules that are chosen honestly."""

import json
import math
import random
import re
from fractions import Fraction
from pathlib import Path

import polars as pl
import pytest
import reference
from random_logs import columns_of, random_episode, random_log

import epimine
from epimine.alerts.scores import wilson
from epimine.alerts.verdict import verdict
from epimine.api.predict import backtest
from epimine.cli.app import run

ALARMS = str(Path(__file__).parents[2] / "examples" / "alarms.csv")
COUNTS = ["alerts", "hits", "incidents", "caught", "lead_time"]


def log_of(events, **options):
    return epimine.read(pl.DataFrame(columns_of(events)), time="time", event="type", by="group", **options)


def simulated(seed, plants=(), noise="ABCDEFGH", span=200_000, incidents=0):
    """Bursts of noise in four groups. Each plant is (types, whether in order, count), and T follows it."""
    rng = random.Random(seed)
    events = [("g0", 0, "A"), ("g0", span, "A")]
    for name in noise:
        for _ in range(400):
            group, time = f"g{rng.randrange(4)}", rng.randrange(span - 100)
            events += [(group, time + rng.randrange(30), name) for _ in range(rng.randint(1, 3))]
    for names, is_ordered, count in (*plants, ("", True, incidents)):
        for _ in range(count):
            group, time = f"g{rng.randrange(4)}", rng.randrange(span - 200)
            order = names if is_ordered else rng.sample(names, len(names))
            events += [(group, time + 3 * step, name) for step, name in enumerate(order)]
            events.append((group, time + rng.randint(30, 90), "T"))
    return events


def chosen(events, **options):
    return epimine.predict(log_of(events), "T", window=20, horizon=100, **options)["episode"].to_list()


def test_scores_agree_with_the_reference():
    rng = random.Random(6)
    for _ in range(120):
        ties = rng.choice(["unordered", "row-order"])
        events = [*random_log(rng, 70, "ABCT"), ("g0", 5, "T"), ("g0", 45, "A")]
        horizon, window = rng.randint(1, 8), rng.choice([2, 4, 7, "inf"])
        quiet, min_lead = rng.choice([horizon, rng.randint(0, 10)]), rng.choice([0, rng.randint(0, horizon)])
        texts = [random_episode(rng, None, "ABCT", 3, ties == "unordered") for _ in range(4)]
        timing = {"horizon": horizon, "quiet": quiet, "window": window}
        share = rng.choice([0, 0.3, 0.7])
        found = backtest(log_of(events, ties=ties), "T", episode=texts, split=share, min_lead=min_lead, **timing)

        first, last = min(time for _, time, _ in events), max(time for _, time, _ in events)
        split = first + math.ceil(Fraction(str(share)) * (last - first))
        scoring = {"horizon": horizon, "min_lead": min_lead, "split": split, "last": last}
        targets = [row for row, event in enumerate(events, 1) if event[2] == "T"]
        all_alerts = []
        for row in found.to_frame().iter_rows(named=True):
            alerts, incidents = reference.warnings(events, row["episode"], targets, ties=ties, **timing)
            assert {name: row[name] for name in COUNTS} == reference.warning_scores(alerts, incidents, **scoring)
            all_alerts += alerts
        together, always = found.comparison().rows(named=True)[:2]
        assert {name: together[name] for name in COUNTS} == reference.warning_scores(all_alerts, incidents, **scoring)
        assert found.alerts()["hit"].sum() == together["hits"]
        assert found.incidents()["lead_time"].median() == together["lead_time"]

        ticks = [
            any(g == group and max(min_lead, 1) <= at[0] - tick <= horizon for g, at in incidents)
            for group in {event[0] for event in events}
            for tick in range(max(split, min(t for g, t, _ in events if g == group)), last - horizon + 1)
            if not any(g == group and name == "T" and 0 <= tick - t <= quiet for g, t, name in events)
        ]
        assert always["precision"] == (pytest.approx(sum(ticks) / len(ticks)) if ticks else None)


@pytest.mark.parametrize(
    ("plant", "rule"),
    [(("X", True, 80), "X"), (("AB", True, 120), "A -> B"), (("AB", False, 120), "{A, B}")],
)
def test_finds_a_planted_rule(plant, rule):
    assert chosen(simulated(1, [plant])) == [rule]


def test_finds_a_rule_whose_pairs_mislead():
    decoys = [
        (g, t, n) for pair in ("AB", "BC", "AC") for g, t, n in simulated(pair, [(pair, True, 200)], "") if n != "T"
    ]
    assert chosen(simulated(2, [("ABC", True, 120)]) + decoys) == ["A -> B -> C"]


def test_each_further_rule_catches_other_incidents():
    assert chosen(simulated(3, [("XY", True, 120), ("CD", True, 60)])) == ["X", "C -> D"]
    assert chosen(simulated(3, [("XY", True, 120), ("CD", True, 60)]), top=1) == ["X"]


def test_noise_gives_no_rules():
    assert sum(bool(chosen(simulated(seed, incidents=150))) for seed in range(20)) <= 1


def test_one_storm_makes_no_rule():
    storm = [("g1", 50_000 + 300 * i + delay, name) for i in range(20) for delay, name in ((0, "X"), (50, "T"))]
    assert chosen(simulated(4, incidents=30) + storm) == []


def test_later_data_cannot_change_the_rules():
    earlier = [event for event in simulated(5, [("AB", True, 120), ("X", True, 50)]) if event[1] < 140_000]
    outcomes = []
    for plants in ([], [("CD", True, 900)], [("AB", False, 400), ("0Z", True, 400)]):
        later = [event for event in simulated(6, plants, incidents=20) if event[1] >= 140_000]
        (outcome,) = backtest(log_of(earlier + later), "T", window=20, horizon=100).outcomes
        outcomes.append(([rule.episode.text for rule in outcome.rules], outcome.best_single.episode, outcome.tried))
    assert outcomes[0][0] == ["A -> B", "X"]
    assert outcomes[0] == outcomes[1] == outcomes[2]


def test_the_verdict_is_plain():
    def said(events, **options):
        found = backtest(log_of(events), "T", window=20, horizon=100, **options)
        return " ".join(verdict(found, found.outcomes[0]))

    assert "They beat always warning and the best single event" in said(simulated(1, [("AB", True, 120)]))
    assert "The one event X is enough" in said(simulated(1, [("X", True, 80)]))
    assert "Nothing found warns of T better than chance" in said(simulated(1, incidents=100))
    assert "do not beat always warning" in said(simulated(1, incidents=100), episode="A")
    assert "but not the best single event, X" in said(simulated(1, [("XB", True, 80)]), episode="X -> B")


@pytest.mark.parametrize(("time", "side"), [(10**12, "after"), (-(10**12), "before"), (0, None)])
def test_a_wild_time_that_empties_one_side_of_the_split_is_pointed_out(time, side):
    events = simulated(1, [("X", True, 80)])
    found = backtest(log_of([*events, (events[0][0], time, "X")]), "T", window=20, horizon=100)
    said = verdict(found, found.outcomes[0])[-1]
    assert f"events {side} the split" in said and str(time) in said if side else "the split" not in said


def test_an_empty_result_keeps_its_columns():
    frame = epimine.predict(log_of(simulated(1, incidents=50)), "T", window=20, horizon=100)
    assert frame.is_empty()
    assert frame.columns[:7] == ["episode", "target", "alerts", "precision", "recall", "lift", "lead_time"]


def test_wilson_interval():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_targets_by_column():
    frame = pl.DataFrame(columns_of(simulated(1, [("X", True, 80)])))
    frame = frame.with_columns(level=pl.when(pl.col("type") == "T").then(pl.lit("high")).otherwise(pl.lit("low")))
    log = epimine.read(frame, time="time", event="type", by="group", keep_columns="level")
    found = epimine.predict(log, "T", target_where=["level=high", "level != low"], window=20, horizon=100)
    assert found["target"].to_list() == ["T", "level=high", "level!=low"]
    assert found.drop("target").n_unique() == 1


def test_the_split_may_be_a_date_or_a_percentage():
    log = epimine.read(ALARMS, by="site")
    options = {"window": "5m", "horizon": "10m", "episode": "Generator failed"}
    assert backtest(log, "Site down", split="2026-03-16", **options).split == 1_773_619_200
    assert backtest(log, "Site down", split="70%", **options).split == backtest(log, "Site down", **options).split


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": None}, "target=…"),
        ({"target": "Site dwn"}, "Did you mean 'Site down'"),
        ({"target_where": "site=Ashford"}, "keep_columns"),
        ({"horizon": "0s"}, "horizon= must be longer"),
        ({"horizon": "20d"}, "Shorten the horizon"),
        ({"horizon": 10}, "needs a unit"),
        ({"min_lead": "1h"}, "min_lead='1h' is longer"),
        ({"split": 1.5}, "share below 1"),
        ({"split": "2030-01-01"}, "nor a time in the log"),
        ({"split": 0}, "earlier part"),
        ({"top": 0}, "top="),
        ({"save": ALARMS}, "would replace the log"),
    ],
)
def test_mistakes(options, cause, tmp_path):
    copy = tmp_path / "alarms.csv"
    copy.write_bytes(Path(ALARMS).read_bytes())
    options = (
        {"target": "Site down", "window": "5m", "horizon": "10m"}
        | options
        | ({"save": copy} if "save" in options else {})
    )
    with pytest.raises(epimine.EpimineError, match=cause):
        epimine.predict(epimine.read(copy, by="site"), **options)


def test_command(capsys, tmp_path):
    command = ["predict", ALARMS, "--by", "site", "--target", "Site down", "--window", "5m", "--horizon", "10m"]
    assert run([*command, "--debounce", "2s", "--save", str(tmp_path / "m.json")]) == 0
    table = capsys.readouterr().out
    assert all(text in table for text in ("Generator failed", "always warning", "best single event", "false/day"))
    model = json.loads((tmp_path / "m.json").read_text())
    reading = {"by": ["site"], "ties": "unordered", "debounce": "2s"}
    assert (model["version"], model["horizon"], model["reading"]) == (2, "10m", reading)

    assert run([*command, "--format", "json"]) == 0
    printed = capsys.readouterr()
    (rule,) = json.loads(printed.out)
    assert rule["precision"] == rule["hits"] / rule["alerts"]
    assert 60 < rule["lead_time"] < 240
    assert "The rules caught" in printed.err


def test_a_small_rate_is_printed_within_its_interval(capsys):
    assert run(["predict", ALARMS, "--by", "site", "--target", "Site down", "--window", "5m", "--horizon", "10m"]) == 0
    always = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("always warning"))
    rate, low, high = map(float, re.search(r"([\d.]+) = \d+/\d+ \[([\d.]+), ([\d.]+)\]", always).groups())
    assert 0 < low < rate < high < 0.01
