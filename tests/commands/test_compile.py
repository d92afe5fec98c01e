"""After `epimine compile`, no command compiles."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import epimine
from epimine.cli.app import COMMANDS, run

EXAMPLES = Path(__file__).parents[2] / "examples"
LOG = f"{shlex.quote(str(EXAMPLES / 'alarms.csv'))} --by site"
ASKED = "--episode 'Mains failure -> {Battery low, Site down}'"
PATTERN = "--episode 'Mains failure -[..5m]-> Battery low | Link down -> !Site down'"
LINES = [
    f"summarize {LOG}",
    f"mine {LOG} --window 1h --score",
    f"mine {LOG} --window 1h --max-gap 5m --measure minimal --min-support 20 --keep closed",
    f"mine {LOG} --window 1d --kind parallel --min-frequency 0.1 --keep maximal",
    f"mine {LOG} --window 5m --kind composite --include 'Site down' --ties row-order",
    f"mine {LOG} --window 1h --measure head --min-support 50 --memory 1GB",
    f"mine {LOG} --window inf --period 1d --measure groups --top 100",
    f"count {LOG} --window 5m {ASKED} {PATTERN}",
    f"find {LOG} --window 5m {ASKED}",
    f"funnel {LOG} --window 1h {PATTERN}",
    f"rules {LOG} --window 5m",
    f"causes {LOG} --window 5m --save causes.json",
    f"cascades {LOG} --model causes.json",
    f"compare {LOG} --window 5m --period 1d --at 2026-03-16",
    f"features {LOG} --window 5m {ASKED} {PATTERN}",
    f"predict {LOG} --window 5m --horizon 10m --target 'Site down' --save rules.json",
    f"watch {LOG} --model rules.json --checkpoint rules.state --debounce 1m",
    f"watch {LOG} --model causes.json",
    f"watch {LOG} --window 5m {PATTERN} --lateness 1m",
    f"stream {LOG} --max-gap 5m --checkpoint stream.state",
    f"stream {LOG} --last 100 --score --per-group",
    "stream genome.fa --tokens dna --max-gap 1 --max-size 6",
    f"report {LOG} --window 5m -o report.html",
    f"inspect {LOG} --types",
    f"events {LOG}",
]
# What the jobs need is listed by running them in one process, so that the check holds with a warm cache too.
PROGRAM = """
import contextlib, importlib, json, pkgutil, shlex, sys
import epimine
from epimine import warm_up
from epimine.cli.app import run
from epimine.runtime.kernel_cache import KernelCache

names = [module.name for module in pkgutil.walk_packages(epimine.__path__, "epimine.")]
values = [value for name in names if "__main__" not in name for value in vars(importlib.import_module(name)).values()]
kernels = [value for value in values if isinstance(getattr(value, "_cache", None), KernelCache)]

def built():
    return {f"{each.__module__}.{each.__name__}{arguments}" for each in kernels for arguments in each.signatures}

warm_up.run(warm_up.JOBS)
before, unbuilt = built(), [f"{each.__module__}.{each.__name__}" for each in kernels if not each.signatures]
with open("output", "w") as output, contextlib.redirect_stdout(output):
    failed = [line for line in sys.argv[1:] if run(shlex.split(line))]
print(json.dumps({"any": bool(kernels), "unbuilt": unbuilt, "failed": failed, "later": sorted(built() - before)}))
"""


def test_the_jobs_build_every_kernel_and_all_that_the_commands_need(tmp_path):
    assert {line.split()[0] for line in LINES} == set(COMMANDS) - {"compile"}
    (tmp_path / "genome.fa").write_text(">one\n" + "GATTACANNCATG\n" * 500)
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, *LINES], cwd=tmp_path)
    assert json.loads(printed) == {"any": True, "unbuilt": [], "failed": [], "later": []}


def test_the_command_fills_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("epimine.api.compile.JOBS", ["count"])
    assert run(["compile"]) == 0
    find = [sys.executable, "-m", "epimine", *shlex.split(f"find {LOG} --window 5m {ASKED}")]
    assert "Compiling" not in subprocess.run(find, capture_output=True, text=True, check=True).stderr


def test_a_cache_that_cannot_be_written_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))
    with pytest.raises(epimine.EpimineError, match="NUMBA_CACHE_DIR"):
        epimine.compile()
