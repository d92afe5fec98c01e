"""`features` against the naive references."""

import random

import pattern_reference
import polars as pl
import pytest
import reference
from logs import call, log_of
from random_logs import events_of, random_episode, random_log

import epimine
from epimine.cli.app import run


def expected_columns(naive, parsed):
    return [[naive.support_in(group, each) for group in sorted(naive.groups)] for each in parsed]


@pytest.mark.parametrize("seed", range(60))
def test_patterns_are_counted_in_each_group_as_a_finished_case(seed):
    rng = random.Random(seed)
    events = random_log(rng, size=18, types="ABC", groups=4)
    texts, options = pattern_reference.random_question(rng)
    texts = list({epimine.parse(text): text for text in texts}.values())
    naive = pattern_reference.Log(events, finished=True, **options)
    table = call(epimine.features, events, texts, **options)
    assert table.columns == ["group", *(epimine.parse(text).text for text in texts)]
    assert table["group"].to_list() == sorted(naive.groups)
    assert [each.to_list() for each in table[:, 1:]] == expected_columns(naive, map(pattern_reference.parse, texts))


@pytest.mark.parametrize("measure", ["windows", "minimal", "disjoint", "groups"])
def test_episodes_of_every_shape_at_several_windows(measure):
    rng = random.Random(measure)
    for _ in range(10):
        events = random_log(rng, size=20, groups=3)
        texts = list(dict.fromkeys(epimine.parse(random_episode(rng, simultaneous=True)).text for _ in range(6)))
        table = epimine.features(log_of(events), texts, window=[2, 5, 2], measure=measure)
        assert table.columns == ["group", *(f"{text} @ {window}" for text in texts for window in (2, 5))]
        for window in (2, 5):
            naive = reference.Log(events, window=window, measure=measure)
            columns = [table[f"{text} @ {window}"].to_list() for text in texts]
            assert columns == expected_columns(naive, map(reference.parse, texts))


def test_no_name_of_a_column_repeats():
    table = epimine.features(log_of(events_of("group@1 A@2 | A@1")), ["group", "{A, B}", "{B, A}"], window=3)
    assert table.to_dict(as_series=False) == {"group": ["g0", "g1"], '"group"': [1, 0], "{A, B}": [0, 0]}


def test_a_support_past_64_bits_is_exact():
    table = epimine.features(log_of(events_of("A@1 | B@1")), "A", window=10**20, measure="windows")
    assert table["A"].to_list() == [10**20, 0]


def test_a_log_without_groups_has_one_row_and_an_empty_one_none():
    assert epimine.features(epimine.read({"time": [1], "event": ["A"]}), "A", window=1).rows() == [(None, 1)]
    empty = epimine.features(log_of(events_of("A@1"), start=5), ["A", "A -> !B"], window=1)
    assert (empty.shape, empty.dtypes) == ((0, 3), [pl.String, pl.Int64, pl.Int64])


def test_the_command(tmp_path, capsys):
    (tmp_path / "log.csv").write_text("time,event,case\n1,A,x\n9,B,x\n9,A,y\n")
    options = ["--by", "case", "--episode", "A -> !B", "--window", "5", "--window", "inf", "--format", "csv"]
    assert run(["features", str(tmp_path / "log.csv"), *options]) == 0
    assert capsys.readouterr().out == "group,A -> !B @ 5,A -> !B @ inf\nx,1,0\ny,1,1\n"
