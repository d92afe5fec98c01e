import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import epimine
from epimine.cli.app import COMMANDS, run

DEMO = str(Path(__file__).parents[2] / "examples" / "alarms.csv")
MINE = ["mine", DEMO, "--by", "site", "--window", "5m"]


def test_the_demo_log_is_the_simulators():
    made = subprocess.check_output([sys.executable, Path(DEMO).with_name("simulate.py")], text=True)
    assert made == Path(DEMO).read_text()


def test_the_table_says_what_was_read_and_counted(capsys):
    assert run([*MINE, "--top", "40"]) == 0
    read, counted, _, header, _, first, *_, advice = capsys.readouterr().out.splitlines()
    assert read.startswith("Read 5,456 events of 19 types in 8 groups")
    assert "windows of 5m" in counted
    assert header.split() == ["episode", "size", "support", "frequency", "occurrences"]
    assert first.split()[-1] == str(Path(DEMO).read_text().count("High traffic"))
    assert "--no-repeats" in advice


@pytest.mark.parametrize("form", ["csv", "json", "jsonl", "parquet"])
def test_files_hold_what_the_function_returns(form, tmp_path):
    assert run([*MINE, "--no-repeats", "--min-support", "900", "-o", str(tmp_path / f"out.{form}")]) == 0
    written = getattr(pl, f"read_{form.replace('jsonl', 'ndjson')}")(tmp_path / f"out.{form}")
    assert written.equals(epimine.mine(epimine.read(DEMO, by="site"), window="5m", repeats=False, min_support=900))


@pytest.mark.parametrize("more", [[], ["--measure", "disjoint", "--format", "json"], ["--start", "2026-03-10"]])
def test_a_pipe_counts_as_the_file_does(more, capsys, monkeypatch):
    options = ["--by", "site", "--window", "5m", "--episode", "Signal lost -> {Link down, Frame errors}", *more]
    assert run(["count", DEMO, *options]) == 0
    from_file = capsys.readouterr().out
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(DEMO).read_bytes())))
    assert run(["count", "-", *options]) == 0
    assert capsys.readouterr().out == from_file


def test_find_and_rules_write_plain_data(capsys):
    assert run(["find", DEMO, "--by", "site", "--episode", "Battery low -> Site down", "--format", "jsonl"]) == 0
    rows, lines = json.loads(capsys.readouterr().out.splitlines()[0])["rows"], Path(DEMO).read_text().splitlines()
    assert [lines[row].split(",")[2] for row in rows] == ["Battery low", "Site down"]
    assert run(["rules", DEMO, "--by", "site", "--window", "5m", "--ends-with", "Site down", "--format", "csv"]) == 0
    assert 45 <= pl.read_csv(capsys.readouterr().out.encode()).filter(antecedent="Battery low")["delay"][0] <= 110


def test_score_tells_a_real_pair_from_a_common_one(capsys):
    assert run([*MINE, "--min-support", "1", "--max-size", "2", "--score", "--format", "csv"]) == 0
    surprises = dict(pl.read_csv(capsys.readouterr().out.encode()).select("episode", "surprise").rows())
    assert surprises["Fan failure -> High temperature"] > 10
    assert surprises["Door open -> High traffic"] < 3


def test_users_text_stays_text(tmp_path, capsys, monkeypatch):
    (tmp_path / "log.csv").write_text("time,type,group\n1,\x1b[31m[bold],=1+1\n2,@SUM(A1),\x1b[2J\n")
    arguments = [str(tmp_path / "log.csv"), "--by", "group"]
    assert run(["mine", *arguments, "--window", "2"]) == run(["find", *arguments, "--episode", "@SUM(A1)"]) == 0
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert "[bold]" in printed
    assert run(["find", *arguments, "--episode", '"\\u001b[31m[bold]"', "--format", "csv"]) == 0
    assert capsys.readouterr().out.splitlines()[1] == "'=1+1,1,1,1"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run(["find", *arguments, "--episode", "@SUM(A1)", "--format", "csv"]) == 0
    assert capsys.readouterr().out.splitlines()[1] == "\\u001b[2J,2,2,2"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mine", "missing.csv", "--window", "1"], "no file missing.csv"),
        (["mine", DEMO], "--window"),
        ([*MINE, "--time", "when"], "when"),
        ([*MINE, "--kind", "cereal"], "--kind"),
        ([*MINE, "--top", "many"], "--top"),
        ([*MINE, "--colour"], "--colour"),
        ([*MINE, "-o", DEMO], "would replace the log"),
        ([*MINE, "-o", "result.xyz"], "--format"),
        (["count", DEMO, "--window", "5m", "--episode", "A -> {"], "character 7"),
        (["dig"], "dig"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(arguments, cause, capsys):
    assert run(arguments) == 2
    out, error = capsys.readouterr()
    assert not out
    assert error.splitlines()[-1].startswith("epimine: ")
    assert cause in error.splitlines()[-1]


def test_a_failed_run_leaves_the_output_file(tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    assert run([*MINE, "--min-support", "1", "--max-results", "5", "-o", str(tmp_path / "out.csv")]) == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_help_imports_neither_numba_nor_polars():
    code = f"""
import sys
from epimine.cli.app import run
assert all(run([*command, "--help"]) == 0 for command in {[[], *([name] for name in COMMANDS)]})
assert not {{"numba", "polars", "numpy"}} & set(sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).count("For example") == len(COMMANDS)


def test_it_runs_and_says_so_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    command = [sys.executable, "-m", "epimine", "find", DEMO, "--episode", "Site down"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert done.stderr.count("Compiling") == 1
    assert "minimal occurrences" in done.stdout


def test_a_first_mine_compiles_the_counting_kernels_in_another_process(tmp_path):
    code = """
import sys
from epimine.cli.app import run
assert run(sys.argv[1:]) == 0
from epimine.search.serial.descend import descend
from epimine.counting.evaluate import count_candidates
assert descend.stats.cache_misses and count_candidates.stats.cache_hits and not count_candidates.stats.cache_misses
"""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code, *MINE, "--threads", "2"], env=env, capture_output=True, check=True)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_files(stop, tmp_path):
    command = [
        sys.executable,
        "-m",
        "epimine",
        "mine",
        "-",
        "--window",
        "5",
        "--memory",
        "1GB",
        "--spill-dir",
        tmp_path,
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)
    ) as process:
        process.stdin.write(b"time,type\n" + b"1,A\n" * 1_000_000)  # more than a pipe holds, so it has begun to read
        assert list(tmp_path.iterdir())
        process.send_signal(stop)
        assert process.wait() == 130
    assert not list(tmp_path.iterdir())


def test_figures_stay_in_their_columns_after_a_very_long_episode(tmp_path, capsys):
    (tmp_path / "log.csv").write_text(f"time,type\n1,{'x' * 300}\n5,B\n")
    assert run(["mine", str(tmp_path / "log.csv"), "--window", "2"]) == 0
    *_, short, name, figures = capsys.readouterr().out.splitlines()
    assert name == "x" * 300
    assert figures == short.replace("B", " ")


def test_an_episode_too_long_for_its_column_has_a_line_for_each_step(tmp_path, capsys):
    first, second = "x" * 70, "y" * 200
    (tmp_path / "log.csv").write_text(f"time,type\n1,{first}\n2,{second}\n")
    assert run(["mine", str(tmp_path / "log.csv"), "--window", "2", "--min-size", "2"]) == 0
    *_, with_figures, last = capsys.readouterr().out.splitlines()
    assert with_figures.split()[:3] == [first, "2", "1"]
    assert last == f"  -> {second}"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["mine", DEMO], "--window is missing."),
        ([DEMO], "Name a command before the file, as in: epimine summarize "),
        (["summarize", DEMO, "--group", "site"], "Unknown option: --group. Did you mean --by?"),
        (["summarize", DEMO, "--case=site"], "Unknown option: --case. Did you mean --by?"),
        (["mine", DEMO, "--window", "5m", "--top", "1"], "add --by 'site'"),
        (["predict", *MINE[1:], "--target", "LINK DOWN", "--horizon", "5m"], "Did you mean 'Link down'?"),
    ],
)
def test_a_first_try_is_told_what_to_add(arguments, said, capsys):
    run(arguments)
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("alarm_id,device_id,start_time,end_time", "Name them, perhaps with --time 'start_time' --event 'alarm_id'."),
        ("unit,code,time_on,time_off", "Name it, perhaps with --time 'time_on'."),
        ("time,north,south,east", "Name it. The columns"),
    ],
)
def test_a_doubtful_header_gets_flags_to_try(header, said, tmp_path, capsys):
    (tmp_path / "log.csv").write_text(f"{header}\n1,2,3,4\n")
    assert run(["summarize", str(tmp_path / "log.csv")]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_a_commands_own_options_before_the_shared_ones(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    assert run([command, "--help"]) == 0
    text = capsys.readouterr().out
    headings = re.findall(r"─ (\w[^─]*) ─", text)
    own = [heading for heading in headings if heading in ("Arguments", "Parameters", "Episodes")]
    assert headings[: len(own)] == own
    assert "[default: False]" not in text
    if "--ties" in text:
        assert "Reading: times" in headings
        assert "The default is row-order for raw logs" in text  # the docstring breaks its line there


def test_fasta_is_told_to_add_tokens(tmp_path, capsys):
    (tmp_path / "genome.fa").write_text(">one\nACGT\n")
    assert run(["inspect", str(tmp_path / "genome.fa")]) == 2
    assert "--tokens chars" in capsys.readouterr().err
