"""A mistake in the options is found before the log is read, and a log that can give nothing gets the reason."""

import shlex

import pytest

import epimine
from epimine.api import inputs
from epimine.cli.app import run
from epimine.reading.reader import Reader

PREDICT = "predict --target A --window 5 --horizon 5"
MISTAKES = {
    "mine --window 5x": "not a duration",
    "mine --window 5x --memory 1GB": "not a duration",
    "mine --window 0": "longer than 0",
    "mine --window inf": "no windows to count",
    "mine --window 5 --min-gap 3 --max-gap 2": "longer than --max-gap",
    "mine --window 5 --kind parallel --measure head": "serial episodes only",
    "mine --window 5 --min-frequency 7": "from 0 to 1",
    "mine --window 5 --keep maximal": "needs a threshold",
    "mine --window 5 --simultaneous --ties row-order": "needs simultaneous events",
    "mine --window 5 --score --memory 1GB": "whole log in memory",
    "mine --window 5 --memory much": "amount of memory",
    "mine --window 5 --memory 1GB --spill-dir nowhere": "Cannot make a folder",
    "mine --window 5 --debounce soon": "not a duration",
    "mine --window 5 --debounce soon --memory 1GB": "not a duration",
    "mine --window 5 -o nowhere/out.csv": "no folder",
    "mine --window 5 -o out.xyz": "Cannot tell a format",
    "rules --window 5 --min-confidence 80": "from 0 to 1",
    "rules --window 5 --measure head --max-gap 2": "do not go with",
    "rules --window 5 --format spmf": "supports only",
    "count --window 5 --episode '{A, B}' --measure head": "flat serial",
    "count --window 5 --episode A --max-gap=-1": "not a duration",
    "find --episode '{A, B}' --max-gap 2": "flat serial",
    "find --episode A --window 5x": "not a duration",
    "find --episode 'A -[5..1]-> B'": "lower bound is above",
    "funnel --episode '!A' --window 5": "needs a step",
    "funnel --episode 'A -> B' --window 5x": "not a duration",
    "rules --window 5 --kind parallel --forward": "has no order",
    "find --episode A --format spmf": "supports only",
    "summarize --window 5x": "not a duration",
    "summarize --window 5 --top 0": "at least 1",
    "summarize --window 5 --chatter --format spmf": "supports only",
    "events --with-ends": "--until or --state",
    "events --bins size=5,1": "must rise",
    "inspect --fleeting 1s": "table of --types",
    "inspect --types --standing soon": "not a duration",
    "summarize --window 5 -o graph.dot": "links of `epimine causes` only",
    "causes --window 5x": "not a duration",
    "causes --window inf": "no delays to measure",
    "causes --window 5 --save log.csv": "would replace the log",
    "causes --window 5 --topology nowhere.csv": "no file nowhere.csv",
    "cascades": "Give --window",
    "cascades --window 5 --min-events 0": "at least 1",
    "cascades --window 5 --members --tree 1": "Give one of them",
    "cascades --window 5 --until id --with-ends": "shares the row",
    "cascades --window 5 --model log.csv": "not both",
    "cascades --model log.csv": "not valid JSON",
    "watch --episode A --min-events 2": "needs --model",
    "inspect --format spmf": "supports only",
    "predict --window 5 --horizon 5": "Say what to warn of",
    "predict --target A --window 5 --horizon 0": "longer than 0",
    "predict --target A --window 5x --horizon 5": "not a duration",
    f"{PREDICT} --min-lead 9": "no alert could be right",
    f"{PREDICT} --quiet long": "not a duration",
    f"{PREDICT} --split half": "share below 1",
    f"{PREDICT} --max-size 0": "at least 1",
    f"{PREDICT} --episode 'A & B' --ties row-order": "needs simultaneous events",
    f"{PREDICT} --save nowhere/model.json": "no folder",
    f"{PREDICT} --save log.csv": "would replace the log",
    "features --episode A --window 5 --window 5x": "not a duration",
    "features --episode A --window inf --measure windows": "no windows to count",
    "compare --window 5": "Say which groups",
    "compare --window 5 --label id": "COLUMN=VALUE",
    "compare --window 5 --at soon": "--at 'soon' is not",
    "compare --window 5 --label id=a --seed=-1": "at least 0",
    "compare --window 5 --label id=a --labels nowhere.csv": "nowhere.csv",
    "report --window 5x -o page.html": "not a duration",
    "report --window 5 -o nowhere/page.html": "no folder",
    "report --window 5 -o log.csv": "would replace the log",
    "report --window 5 -o page.html --target A": "needs --horizon",
    "report --window 5 -o page.html --target A --horizon 5x": "not a duration",
    "stream --max-gap 5x": "--max-gap",
    "stream --checkpoint nowhere/state": "nowhere",
    "watch --episode A --horizon 5x": "not a duration",
    "watch --episode A --checkpoint nowhere/state": "nowhere",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("time,event,id\n1,A,a\n2,B,b\n3,A,c\n")
    return tmp_path


@pytest.fixture
def unread(folder, monkeypatch):
    monkeypatch.setattr(Reader, "__iter__", lambda reader: pytest.fail("The log was read."))


def refusal(line, capsys):
    command, *options = shlex.split(line)
    assert run([command, "log.csv", *options]) == 2
    return capsys.readouterr().err


@pytest.mark.parametrize("line", MISTAKES)
def test_a_command_refuses_before_it_reads(line, unread, capsys):
    assert MISTAKES[line] in refusal(line, capsys)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mine", {"measure": "group"}),
        ("rules", {"threads": 0}),
        ("count", {"episode": "A", "one_pass": True, "max_gap": "soon"}),
        ("find", {"episode": "A ->"}),
        ("summarize", {"threads": 0}),
        ("predict", {"target": "A", "horizon": 5, "save": "nowhere/model.json"}),
        ("report", {"top": 0}),
    ],
)
def test_a_function_refuses_before_it_reads(name, options, unread):
    with pytest.raises(epimine.EpimineError):
        getattr(epimine, name)(epimine.scan("log.csv"), window=5, **options)


@pytest.mark.parametrize(
    ("time", "line", "cause"),
    [
        ("2024-03-31 08:00", "mine --window 300", "needs a unit"),
        ("2024-03-31 08:00", "count --episode A --window 300 --memory 1GB", "needs a unit"),
        ("2024-03-31 08:00", "predict --target A --window 5m --horizon 600", "needs a unit"),
        ("17", "summarize --window 5m", "has a unit"),
        ("17", "mine --window 5", "nonsense"),
    ],
)
def test_the_first_rows_of_a_long_log_tell_if_durations_need_a_unit(time, line, cause, folder, monkeypatch, capsys):
    monkeypatch.setattr(inputs, "EVENTS_WORTH_A_PREVIEW", 1000)
    (folder / "log.csv").write_text("time,event\n" + f"{time},A\n" * 100_000 + "nonsense,A\n")
    assert cause in refusal(line, capsys)


def test_a_preview_refuses_no_window_that_a_later_row_allows(folder, monkeypatch):
    monkeypatch.setattr(inputs, "EVENTS_WORTH_A_PREVIEW", 1000)
    (folder / "log.csv").write_text("time,event\n" + "17,A\n" * 100_000 + "17.25,B\n")
    assert epimine.find(epimine.scan("log.csv"), "A -> B", window=0.5).height == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--where event=C", "of 3 rows, none was kept. Check --where."),
        ("--start 10", "Check --start."),
        ("--where event=A", "only one type"),
        ("--by id", "No group has more than one type"),
    ],
)
def test_no_other_window_is_advised_where_none_could_help(options, cause, folder, capsys):
    assert run(["summarize", "log.csv", "--window", "5", *options.split()]) == 0
    said = capsys.readouterr().out
    assert cause in said
    assert "longer" not in said
    assert run(["report", "log.csv", "--window", "5", "-o", "page.html", *options.split()]) == 0
    assert "longer window" not in (folder / "page.html").read_text()


def test_a_log_with_no_rows_is_said_to_have_none(folder, capsys):
    (folder / "log.csv").write_text("time,event\n")
    assert run(["summarize", "log.csv", "--window", "5m"]) == 0
    assert "its input has no rows" in capsys.readouterr().out
    assert "its input has no rows" in refusal(PREDICT, capsys)


def test_a_scanned_log_that_has_been_read_no_longer_needs_its_file(folder):
    log = epimine.scan("log.csv")
    before = epimine.find(log, "A -> B")
    (folder / "log.csv").unlink()
    assert epimine.find(log, "A -> B").equals(before)
