"""What a program does with a result: models, lists of steps, files and pandas."""

import io
import random
import tomllib
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import epimine
from epimine import EpimineError
from epimine.cli.app import run
from epimine.episodes import event, parallel, serial, simultaneous

ROOT = Path(__file__).parents[2]
DEMO = str(ROOT / "examples" / "alarms.csv")
TIMING = {"window": "5m", "horizon": "10m"}


@pytest.fixture(scope="module")
def log():
    return epimine.read(DEMO, by="site")


@pytest.fixture(scope="module")
def found(log):
    return epimine.backtest(log, "Site down", **TIMING)


def test_a_model_needs_no_file_and_equals_the_commands(found, tmp_path):
    saved = tmp_path / "model.json"
    options = ["--by", "site", "--target", "Site down", "--window", "5m", "--horizon", "10m"]
    assert run(["predict", DEMO, *options, "--save", str(saved)]) == 0
    found.model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == saved.read_bytes()
    assert epimine.Model.load(saved) == found.model
    alerts = list(epimine.watch(DEMO, model=found.model))
    assert alerts
    assert alerts == list(epimine.watch(DEMO, model=saved))


def test_a_model_shows_its_rules_and_can_be_changed(found, tmp_path):
    table = found.model.to_frame()
    assert table.equals(found.to_frame().select(table.columns))
    first = replace(found.model, rules=found.model.rules[:1], horizon=timedelta(hours=1))
    first.save(tmp_path / "first.json")
    assert epimine.Model.load(tmp_path / "first.json") == replace(first, horizon="1h")
    assert {alert["episode"] for alert in epimine.watch(DEMO, model=first)} == {table["episode"][0]}
    with pytest.raises(EpimineError, match="The model has no rules"):
        epimine.watch(DEMO, model=replace(first, rules=[]))


def test_a_scanned_log_keeps_the_column_of_a_target(found):
    scanned = epimine.scan(DEMO, by="site")
    table = epimine.predict(scanned, target_where="alarm=Site down", **TIMING)
    assert table.drop("target").equals(found.to_frame().drop("target"))


def test_steps_give_back_what_an_episode_was_made_of():
    rng = random.Random(1)
    names = [
        "A",
        "Link down",
        "eth-0",
        "a -> b",
        "x, y",
        'say "hi"',
        "{}",
        "a & b",
        " pad",
        "-",
        "a-",
        "<*> é",
        "a > b",
    ]

    def step():
        members = [event(name) for name in rng.sample(names, 2)]
        return rng.choice(
            [members[0]] * 4 + [parallel(members), simultaneous(members), parallel([serial(members), members[0]])]
        )

    made = [[step() for _ in range(rng.randint(1, 3))] for _ in range(1500)]
    texts = pl.Series("episode", [*(serial(steps).text for steps in made), None])
    assert epimine.steps(texts).to_list() == [*([each.name or each.text for each in steps] for steps in made), None]
    flat = [*([name for each in steps for name in each.types] for steps in made), None]
    assert texts.to_frame().select(epimine.steps("episode", flat=True))["episode"].to_list() == flat
    assert epimine.steps(texts.to_pandas(), flat=True).to_list() == flat
    assert epimine.steps(texts.clear()).dtype == pl.List(pl.String)
    with pytest.raises(EpimineError, match="one column"):
        epimine.steps(texts.to_frame())


def test_results_reach_pandas(log, found):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert "pandas" in extras["all"][0]
    assert [each.partition(">")[0] for each in extras["pandas"]] == ["pandas", "pyarrow"]
    tables = [
        epimine.mine(log, window="5m", top=5),
        epimine.rules(log, window="5m", top=5),
        epimine.find(log, "Battery low -> Site down", window="5m"),
        epimine.find(epimine.read({"time": [0.5, 0.75], "event": ["A", "B"]}), "A -> B"),
        epimine.stream([b"abab"], tokens="chars"),
        *(log.to_frame(), found.to_frame(), found.alerts(), found.incidents()),
    ]
    for table in tables:
        converted = table.to_pandas()
        assert isinstance(converted, pd.DataFrame)
        assert converted.shape == table.shape
        assert len(converted)


def test_write_gives_the_commands_file(log, tmp_path):
    options = ["--by", "site", "--window", "5m", "--episode", "Battery low -> Site down"]
    assert run(["find", DEMO, *options, "-o", str(tmp_path / "command.csv")]) == 0
    table = epimine.find(log, "Battery low -> Site down", window="5m")
    epimine.write(table, file := io.BytesIO(), format="csv")
    assert file.getvalue() == (tmp_path / "command.csv").read_bytes()
    with pytest.raises(EpimineError, match="no ending"):
        epimine.write(table, file)


def test_one_pass_gives_the_table_of_a_log_in_memory(log):
    question = {
        "episode": ["Battery low -> Site down", "{Link down, Frame errors}"],
        "window": "5m",
        "occurrences": True,
    }
    table = epimine.count(log, **question)
    assert table["occurrences"].to_list() == epimine.count(log, **question, measure="disjoint")["support"].to_list()
    assert epimine.count(epimine.scan(DEMO, by="site"), **question, one_pass=True).equals(table)
    with pytest.raises(EpimineError, match="has been read"):
        epimine.count(log, **question, one_pass=True)


def test_the_package_leaves_the_settings_of_polars_alone(found):
    assert not [name for name in pl.Config.state(if_set=True) if name.startswith("POLARS_FMT")]
    assert not [path for path in (ROOT / "src").rglob("*.py") if "pl.Config" in path.read_text(encoding="utf-8")]


def test_a_scanned_log_hides_no_error_from_within(monkeypatch):
    def broken(*arguments):
        raise AttributeError("from within")

    monkeypatch.setattr("epimine.reading.read.read_in_memory", broken)
    log = epimine.scan({"time": [1], "event": ["A"]})
    with pytest.raises(AttributeError, match="from within"):
        _ = log.loaded
    with pytest.raises(epimine.EpimineError, match="no `times`, because it is still in its files"):
        _ = log.times
    assert not hasattr(log, "describe")
