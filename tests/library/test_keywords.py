"""In Python, errors and notes name keywords. In the command they name flags."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import epimine
from epimine.cli.app import run
from epimine.keywords import for_reader

LOG = {"time": [1, 1, 2], "event": ["A", "A", "B"]}


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Raise --min-support or --top.", "Raise min_support= or top=."),
        ("It passed --max-results 1,000.", "It passed max_results=1_000."),
        ("--window 5m has a unit, and --min-gap 0.5 none.", "window='5m' has a unit, and min_gap=0.5 none."),
        ("Add --ties row-order, or --tokens words.", "Add ties='row-order', or tokens='words'."),
        ("Give --time-unit s, ms, us or ns.", "Give time_unit='s', 'ms', 'us' or 'ns'."),
        ("Add --tokens dna or sort it; --top 5 or more.", "Add tokens='dna' or sort it; top=5 or more."),
        ("--tokens words them so; --window words do not.", "tokens='words' them so; window= words do not."),
        ("Chose --time 'ts' --event 'a --b' from it.", "Chose time='ts' event='a --b' from it."),
        (
            "--skip-bad-rows leaves them out; try --no-repeats.",
            "skip_bad_rows=True leaves them out; try repeats=False.",
        ),
        ("Write one with `epimine predict --save`.", "Write one with `epimine.predict(save=)`."),
        ("The log's type 'run --force' isn't in --include.", "The log's type 'run --force' isn't in include=."),
        ("Run `zstd -d --long` on a--b.csv and --c.csv.", "Run `zstd -d --long` on a--b.csv and --c.csv."),
    ],
)
def test_respelling(written, shown):
    epimine.read(LOG)
    assert for_reader(written) == shown


def test_no_message_keeps_a_flag():
    """Each text in the library, with a stand-in for its values, loses all its flags."""
    root, checked = Path(epimine.__file__).parent, 0
    for path in root.rglob("*.py"):
        if path.parent.name == "cli" or path.name == "keywords.py":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        skipped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        skipped |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in nodes:
            parts = node.values if isinstance(node, ast.JoinedStr) else [node]
            if id(node) in skipped or not any(isinstance(part, ast.Constant) for part in parts):
                continue
            text = "".join(str(part.value) if isinstance(part, ast.Constant) else "X" for part in parts)
            if re.search(r"(^|\s)--[a-z]", text) and not text.lstrip().startswith("<"):
                checked += 1
                assert not re.search(r"--[a-z]", re.sub(r"`(?!epimine|--)[^`]*`", "", for_reader(text))), (path, text)
    assert checked > 100


def test_one_mistake_in_both_spellings(tmp_path, capsys):
    with pytest.raises(epimine.EpimineError, match=r"^window='5m' has a unit.* time_unit='s'"):
        epimine.mine(epimine.read(LOG), window="5m")
    (tmp_path / "log.csv").write_text("time,event\n1,A\n")
    assert run(["mine", str(tmp_path / "log.csv"), "--window", "5m"]) == 2
    assert re.search("Chose --time 'time'.*--window 5m has a unit.* --time-unit s", capsys.readouterr().err, re.DOTALL)


def test_notes_that_change_a_result_are_seen_without_setting_up_logging():
    program = f"import epimine; epimine.read({LOG}, where='event!=B')"
    shown = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stderr
    assert "Chose time='time' event='event'" in shown
    assert "Merged 1 row" in shown
    assert "where='event!=B' left out 1 row" in shown
