"""Cascades against their definition and against the truth of a simulation, and the model's file."""

import json
from pathlib import Path

import cascade_reference as reference
import polars as pl
import pytest
from random_causes import random_case
from simulated_causes import best_gap_rule, cascading, pairwise_f1

import epimine
from epimine.cli.app import run

SAMPLE = Path(__file__).with_name("causes-v1.json")
FLOOD = """time,alarm,site
2026-05-04 08:00:00,Mains failure,North
2026-05-04 08:00:20,Battery low,North
2026-05-04 08:00:25,Battery low,North
2026-05-04 08:00:30,Link down,South
2026-05-04 08:00:40,Door open,North
2026-05-04 08:00:45,Battery low,North
2026-05-04 09:00:00,Battery low,North
"""


@pytest.mark.parametrize("seed", range(100))
def test_cascades_are_those_of_the_definition(seed, tmp_path):
    model, path, table, events = random_case(seed, tmp_path)
    found = epimine.find_cascades(epimine.scan(table), model=path)
    assert found.members().rows() == reference.members(model, events)
    assert found.to_frame().rows() == reference.cascades(model, events)
    large = epimine.find_cascades(found.log, model=found.model, min_events=3)
    assert large.to_frame().equals(found.to_frame().filter(pl.col("events") >= 3))
    assert large.members().equals(found.members().filter(pl.len().over("cascade") >= 3))

    tree, path_down = found.tree(found.largest), []
    assert sorted(tree["row"]) == found.members().filter(cascade=found.largest)["row"].to_list()
    for row, parent, depth in tree.select("row", "parent", "depth").rows():
        assert parent == (path_down[depth - 1] if depth else None)
        path_down[depth:] = [row]


def test_simulated_cascades_are_found_in_a_log_that_the_model_has_not_seen(tmp_path):
    truth = cascading(7)
    first, second = truth.table[: truth.table.height // 2], truth.table[truth.table.height // 2 :]
    log = epimine.read(first, time="time", event="type", by="group")
    model = epimine.learn_causes(log, window=1024, topology=truth.topology, save=tmp_path / "model.json")
    members = epimine.cascade_members(epimine.scan(second), model=tmp_path / "model.json")
    assert members.equals(epimine.cascade_members(epimine.scan(second), model=model))
    assert pairwise_f1(members["cascade"], second["cascade"]) >= 0.9 > 0.7 > best_gap_rule(second)


@pytest.fixture
def flood(tmp_path):
    (tmp_path / "flood.csv").write_text(FLOOD)
    return str(tmp_path / "flood.csv")


def test_the_sample_of_version_1_opens_whole(flood):
    model = epimine.CauseModel.load(SAMPLE)
    assert json.loads(model.to_json()) == json.loads(SAMPLE.read_text())
    assert model.to_frame().select("cause", "effect", "across").rows() == [
        ("Mains failure", "Battery low", 0),
        ("Mains failure", "Link down", 1),
    ]
    members = epimine.cascade_members(epimine.scan(flood), model=SAMPLE)
    assert members.select("cascade", "parent").rows() == [
        (1, None),
        (1, 1),
        (1, 2),
        (1, 1),
        (5, None),
        (1, 3),
        (7, None),
    ]


def test_a_log_with_another_tick_is_put_in_the_models(flood):
    finer = pl.read_csv(flood).with_columns(pl.col("time") + ".250")
    expected = epimine.cascade_members(epimine.scan(flood), model=SAMPLE)
    for log in (epimine.scan(finer), epimine.read(finer, by="site"), epimine.read(flood, by="site", resolution="5s")):
        assert epimine.cascade_members(log, model=SAMPLE).equals(expected)
    with pytest.raises(epimine.EpimineError, match="learnt from dates"):
        epimine.cascades(epimine.read({"time": [1], "event": ["A"]}), model=SAMPLE)


def test_the_command_says_what_became_of_the_events_and_draws_a_tree(flood, capsys):
    command = ["cascades", flood, "--model", str(SAMPLE)]
    assert run([*command, "--min-events", "2"]) == 0
    said = capsys.readouterr()
    assert "7 events became 3 cascades" in said.out
    assert "--tree 1" in said.out
    assert "never saw the type of 1 event" in said.err
    assert run([*command, "--tree", "1"]) == 0
    lines = [line[:14].rstrip() for line in capsys.readouterr().out.splitlines()[4:]]
    assert lines == ["Mains failure", "├─ Battery low", "│  Battery low", "│  Battery low", "└─ Link down"]
    assert run([*command, "--members", "--format", "csv"]) == 0
    assert capsys.readouterr().out.startswith("row,cascade,parent\n1,1,\n2,1,1\n")
    assert run([*command, "--tree", "2"]) == run([*command, "--tree", "99"]) == 2
    assert "It is in cascade 1" in capsys.readouterr().err


def changes_of(value):
    """The value with each of its parts in turn missing or wrong."""
    yield from (None, -1, 0, "x", 1.5, 10**30, float("nan"), [], {}, [[]])
    if isinstance(value, dict):
        for key in value:
            yield {other: each for other, each in value.items() if other != key}
            yield from (value | {key: changed} for changed in changes_of(value[key]))
    elif isinstance(value, list) and value:
        yield value * 2
        yield from ([changed, *value[1:]] for changed in changes_of(value[0]))


def test_an_edited_model_works_or_is_refused_clearly(flood, tmp_path):
    log, path, refused = epimine.read(flood, by="site"), tmp_path / "edited.json", 0
    for record in changes_of(json.loads(SAMPLE.read_text())):
        path.write_text(json.dumps(record))
        try:
            found = epimine.find_cascades(log, model=path)
        except epimine.EpimineError:
            refused += 1
        else:
            assert found.to_frame()["events"].sum() == len(log)
            assert found.model.to_frame().height <= 2
    assert refused > 200


def test_a_model_of_another_kind_or_a_later_version_is_named_as_that(tmp_path):
    (tmp_path / "later.json").write_text(SAMPLE.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(epimine.EpimineError, match="version 2"):
        epimine.CauseModel.load(tmp_path / "later.json")
    with pytest.raises(epimine.EpimineError, match=r"a model from `epimine.predict"):
        epimine.CauseModel.load(SAMPLE.parents[1] / "alerts" / "model-v1.json")
