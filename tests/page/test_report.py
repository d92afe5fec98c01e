import html
import re
import shlex
import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from logs import log_of
from simulated_logs import WINDOW, crowded

import epimine
from epimine.cli.app import run
from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.page.activity import TimeAxis
from epimine.page.findings import finding_of

ALARMS = Path(__file__).parents[2] / "examples" / "alarms.csv"


def text_of(page):
    body = re.sub(r"<(style|script)>.*?</\1>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body)).split())


def command_in(page):
    return shlex.split(text_of(re.search(r'<pre id="command">(.*?)</pre>', page, re.S)[1]))


def test_the_page_opens_with_what_was_read_and_found():
    text = text_of(epimine.report(epimine.read(ALARMS, by="site"), window="5m").html)
    assert "Read 5,456 events of 19 types in 8 groups (by site)" in text
    assert "Mains failure, then Generator failed, then Battery low, then Site down 105 times in 8 groups" in text
    assert "Signal lost, then Frame errors and Link down in any order, then Traffic rerouted" in text
    assert "Warnings" not in text


def test_delays_groups_and_examples_are_those_of_the_matches():
    steps = [(0, "a"), (3, "c"), (7, "b"), (18, "d")]
    events = [(f"g{case % 4 == 0:d}", 100 * case + delay, name) for case in range(40) for delay, name in steps]
    log = log_of(events)
    finding = finding_of(
        LogCounter(log, Scope(30), 1), TimeAxis(log, log.times.min(), log.times.max()), {"episode": "a -> {b, c} -> d"}
    )
    assert [(str(delay.before), str(delay.after), delay.median) for delay in finding.delays] == [
        ("a", "{b, c}", 3),
        ("{b, c}", "None", 4),
        ("{b, c}", "d", 11),
    ]
    assert finding.groups == [("g0", 0.75), ("g1", 0.25)]
    assert finding.examples[0] == ("g1", "0", [1, 3, 2, 4])
    assert finding.examples[-1] == ("g0", "3,900", [157, 159, 158, 160])


def test_warnings_stand_beside_baselines_with_the_incidents_missed():
    log = epimine.read(ALARMS, by="site")
    options = {"window": "5m", "target": "Link down", "horizon": "10m"}
    text = text_of(epimine.report(log, **options).html)
    rule = epimine.predict(log, **options).row(0, named=True)
    assert f"{rule['hits']} of {rule['alerts']}" in text
    assert "Baseline: always warning" in text
    assert "Baseline: best single event" in text
    assert "Lead times" in text
    time, site, row = re.search(r"Incidents missed.*?Row (\S+ [\d:]{8})([A-Za-z]+)(\d+)", text).groups()
    assert ALARMS.read_text().splitlines()[int(row)] == f"{time.replace(' ', 'T')},{site},Link down"


def test_the_command_on_the_page_makes_the_same_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ALARMS, "my alarms.csv")
    log = epimine.read("my alarms.csv", by="site", where="site!=Harbour", start="2026-03-03", keep_columns="alarm")
    page = epimine.report(log, window=timedelta(minutes=5), top=3, target_where="alarm=Site down", horizon="10m")
    assert run(command_in(page.html)[1:]) == 0
    assert Path("report.html").read_text("utf-8") == page.html


def test_a_notebook_shows_the_page_in_a_frame():
    page = epimine.report(log_of([("g", 1, "a")]), window=5)
    assert html.unescape(re.fullmatch(r'<iframe [^>]*srcdoc="([^"]*)"></iframe>', page._repr_html_())[1]) == page.html
    assert command_in(page.html)[:3] == ["epimine", "report", "FILE"]


def test_empty_results_say_so():
    events = [("g", 1, "a"), ("g", 2, "b")]
    assert "No types occur together" in text_of(epimine.report(log_of(events), window="inf").html)
    assert "No events were read" in text_of(epimine.report(log_of(events, start=10), window=5).html)


def test_the_page_stays_small_with_many_long_names():
    table = crowded(0, events=60_000).with_columns(pl.col("type") + " and so on" * 50)
    page = epimine.report(epimine.read(table, time="time", event="type", by="group"), window=WINDOW).html
    assert page.count("<article") == 20
    assert page.count('<tr data-types="') >= 150
    assert len(page.encode()) < 2_000_000


@pytest.mark.parametrize(
    ("options", "mend"),
    [
        (["-o", "log.csv"], "would replace the log"),
        (["-o", "nowhere/r.html"], "no folder"),
        (["-o", "r.html", "--target", "Site down"], "--horizon"),
        (["-o", "r.html", "--horizon", "5m"], "--target"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(tmp_path, monkeypatch, capsys, options, mend):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ALARMS, "log.csv")
    assert run(["report", "log.csv", "--window", "5m", *options]) == 2
    assert mend in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [ALARMS.read_bytes()]
