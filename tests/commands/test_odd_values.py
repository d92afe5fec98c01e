import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import epimine
from epimine.cli.app import run

LOG = "time,type\n1,-x\n2,café\n"
MINE = ["mine", "log.csv", "--window", "5"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("a[1]").mkdir()
    for name in ("log.csv", "a[1]/log.csv"):
        Path(name).write_text(LOG, encoding="utf-8")


def in_shell(words, before="", **env):
    command = ["sh", "-c", f'{before} "$0" -m epimine {words}', sys.executable]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*MINE, "--min-support", "0.7"], "--min-frequency"),
        ([*MINE, "--max-size", "2.5"], "--max-size must be a whole number"),
        ([*MINE, "--include", "-x"], "--include=VALUE"),
        ([*MINE, "--where", "type=\udcff"], "is not valid utf-8"),
        ([*MINE, "-o", "a[1]", "--format", "csv"], "is a folder"),
        ([*MINE, "-o", "x" * 300 + ".csv"], "too long"),
        (["mine", "~/log.csv", "--window", "5", "-o", "log.csv"], "would replace the log"),
        (["mine", "a[1]/*.csv", "--window", "5", "-o", "a[1]/log.csv"], "would replace the log"),
    ],
)
def test_refusals(arguments, cause, capsys):
    assert run(arguments) == 2
    assert cause in capsys.readouterr().err


def test_values_that_have_one_meaning(capsys):
    assert run([*MINE, "--include=-x", "--min-support", "5.0", "--top", "1e3", "-o", "-", "--format", "spmf"]) == 0
    assert capsys.readouterr().out == '"-x" -1 #SUP: 5\n'
    assert run([*MINE, "--min-size", "9" * 30]) == 0
    assert "(no rows)" in capsys.readouterr().out


def test_an_absent_type_is_named_once(capsys):
    assert run(["count", "log.csv", "--window", "5", "--episode", "B"]) == 0
    assert capsys.readouterr().err.count("has no type") == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("mine - --window 5 -o log.csv < log.csv", "would replace the log"),
        ("inspect log.csv >&-", "Cannot use the output"),
        ("inspect - <&-", "standard input is empty"),
    ],
)
def test_redirections_that_cannot_work(words, cause):
    done = in_shell(words)
    assert done.returncode == 2
    assert cause in done.stderr.splitlines()[-1]
    assert Path("log.csv").read_text(encoding="utf-8") == LOG


def test_a_file_that_the_shell_appends_to_is_not_replaced():
    Path("out").write_text("earlier\n")
    assert in_shell("inspect log.csv --format csv -o /dev/stdout >> out").returncode == 0
    assert Path("out").read_text(encoding="utf-8").startswith("earlier\ntopic,item,value\n")


def test_a_screen_without_accents_gets_escapes():
    assert "caf\\xe9" in in_shell("inspect log.csv 2>&-", PYTHONIOENCODING="ascii").stdout


def test_numpy_and_pandas_values():
    log = epimine.read(pd.Series([7, 8], pd.to_datetime([0, 2], unit="s"), name=3), event=np.int64(3))
    window = np.timedelta64(3 * 10**9, "ns")
    found = epimine.mine(log, window=window, include=np.array([7]), ends_with=np.int64(8), repeats=np.False_)
    assert found.select("episode", "support").rows() == [("7 -> 8", 1)]


@pytest.mark.parametrize(
    "options",
    [{"window": np.array([3, 4])}, {"top": np.array([3, 4])}, {"repeats": "false"}, {"include": b"7"}],
    ids=str,
)
def test_values_of_the_wrong_kind(options):
    with pytest.raises(epimine.EpimineError, match=next(iter(options))):
        epimine.mine(epimine.read("log.csv"), **{"window": 3} | options)


def test_a_delay_too_long_for_nanoseconds():
    log = epimine.read({"time": ["1700-01-01 00:00:00.000000001", "2250-01-01 00:00:00"], "type": ["A", "B"]})
    delay = epimine.rules(log, window="inf")["delay"][0]
    assert delay.total_seconds() == pytest.approx((datetime(2250, 1, 1) - datetime(1700, 1, 1)).total_seconds())


@pytest.mark.parametrize(
    "options",
    [
        ["--end", "3"],  # only a row that is left out has decimals
        ["--resolution", "2", "--debounce", "1"],
        ["--memory", "junk"],
        ["--episode", "typo"],
    ],
    ids=" ".join,
)
def test_a_pipe_in_small_pieces_answers_as_the_file(options, capsys, monkeypatch):
    lines = [b"time,type\n", b"1,A\n", b"2,B\n", b"9.5,A\n"]
    Path("log.csv").write_bytes(b"".join(lines))
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=iter(lines)))
    answers = []
    for source in ("log.csv", "-"):
        status = run(["count", source, "--window", "4", "--episode", "A -> B", "--format", "csv", *options])
        out, error = capsys.readouterr()
        answers.append((status, out, "has no type" in error))
    assert answers[0] == answers[1]


@pytest.mark.parametrize("output", ["-o out.parquet", "-o out.json", "--format json > out", "--format table > out"])
def test_a_result_that_is_cut_short_is_an_error(output):
    Path("log.csv").write_text("time,type\n" + "".join(f"{time},{time**99}\n" for time in range(999)))
    done = in_shell(f"inspect log.csv {output}", before="ulimit -f 1;", PYTHONUNBUFFERED="1")
    assert done.returncode == 2
    assert "File too large" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("options", [["--window", "soon"], ["--window", "5", "--measure", "head"]])
def test_a_pipe_without_events_still_checks_the_options(options, monkeypatch):
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=iter([b"time,type\n"])))
    assert run(["count", "-", "--episode", "{A, B}", *options]) == 2
