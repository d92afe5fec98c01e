"""Requests that cannot mean what they say are refused, and figures print as people write them."""

from datetime import timedelta

import pytest

import epimine
from epimine.cli.app import run
from epimine.cli.output import format_cell


@pytest.mark.parametrize(
    ("episode", "shown"),
    [
        ("{fail, fail, fail}", "fail -> fail -> fail"),
        ("A -> {B, {C, B}}", "B -> B"),
        ("A & A", "A -> A"),
        ("{A -> B, A -> B}", "A -> B -> A -> B"),
    ],
)
@pytest.mark.parametrize("command", ["count", "find", "watch"])
def test_a_repeat_without_order_is_refused(command, episode, shown, tmp_path, capsys):
    (tmp_path / "log.csv").write_text("time,event\n1,fail\n")
    assert run([command, str(tmp_path / "log.csv"), "--window", "5", "--episode", episode]) == 2
    assert f"'{shown}'" in capsys.readouterr().err


def test_parse_merges_repeats_and_a_count_warns_of_it(caplog):
    log = epimine.read({"time": [1], "event": ["A"]})
    assert epimine.parse("{A, A}").text == "A"
    assert "A -> A" not in caplog.text
    assert epimine.count(log, "{A, A}", window=1).select("episode", "support").row(0) == ("A", 1)
    assert "For repeats, write 'A -> A'" in caplog.text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (999.7, "1,000"),
        (-999.5001, "-1,000"),
        (99.96, "100"),
        (0.012345, "0.0123"),
        (timedelta(days=1234), "1,234d"),
        (timedelta(microseconds=999_700), "1,000ms"),
    ],
)
def test_figures_have_no_exponent_near_a_thousand(value, text):
    assert format_cell(value) == text
