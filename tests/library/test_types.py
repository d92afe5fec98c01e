"""A type checker knows every name and keyword, and so does the running program."""

import ast
import inspect
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest

import epimine
from epimine.api.options import ReadKeywords, ResourceKeywords, SearchKeywords
from epimine.cli.options import ResourceOptions
from epimine.log.options import ReadOptions
from epimine.search.options import SearchOptions

RIGHT = """
from datetime import datetime, timedelta
from pathlib import Path
from typing import assert_type

import polars as pl

import epimine

log = epimine.read(Path("f"), time=["day", "hour"], by="site", start=datetime(2024, 1, 1), debounce=timedelta(1))
scanned = epimine.scan("f", ties="row-order", keep_columns="level")
assert_type(log, epimine.EventLog)
found = epimine.mine(scanned, window="5m", kind="parallel", min_frequency=0.1, include=["A"], memory="2GB")
assert_type(found, pl.DataFrame)
assert_type(epimine.steps(found["episode"]), pl.Series)
assert_type(epimine.steps("episode"), pl.Expr)
epimine.count(scanned, ["A", epimine.parse("A -> B")], window=3, measure="groups", one_pass=True)
epimine.rules(log, window=3, measure=None, repeats=False, threads=1)
epimine.find(scanned, "A")
assert_type(epimine.compare(log, window=[3, "inf"], labels={"a": True}), pl.DataFrame)
epimine.features(scanned, ["A", "B"], window=3, measure="disjoint")
epimine.funnel(scanned, "A -> !B", window=5)
epimine.write(epimine.summarize(scanned, window=3), "out", format="csv")
epimine.inspect("f", by="site")
assert_type(epimine.predict(log, "A", window=3, horizon=5, save="model.json"), pl.DataFrame)
model = epimine.backtest(scanned, target_where="level=high", window=3, horizon=5).model
assert_type(model, epimine.Model)
for alert in epimine.watch("f", model=model, follow=True, by="site"):
    print(alert["time"], epimine.__version__, epimine.EpimineError)
causes = epimine.learn_causes(scanned, window="5m", topology="links.csv")
assert_type(epimine.cascades(log, model=causes, min_events=3), pl.DataFrame)
epimine.watch("f", model=causes, min_events=3)
epimine.stream("f", tokens="chars", max_size=3)
epimine.report(log, window=3).save("page.html")
"""
MISTAKES = """
epimine.mien(log, window=3)
epimine.read("f", tmie="t")
epimine.read("f", ties="row_order")
epimine.read("f", templates="yes")
epimine.read("f").mine
epimine.scan("f", time_unit="sec")
epimine.inspect("f", bye="site")
epimine.events("f", with_ends="yes")
epimine.mine(log, window=3, measure="group")
epimine.mine(log, window=3, kind="sets")
epimine.mine(log, window=3, min_support=0.5)
epimine.mine(log, window=3, min_suport=5)
epimine.mine(log, window=3, by="site")
epimine.mine(log, window=3, threads="all")
epimine.mine(log)
epimine.mine("f", window=3)
epimine.rules(log, window=3, keep="close")
epimine.rules(log, window=3, measure="heads")
epimine.count(log, "A", window=3, top=5)
epimine.count(log, 7, window=3)
epimine.find(log, "A", measure="windows")
epimine.summarize(log, window=[3])
epimine.compare(log, window=3, lable="a=b")
epimine.features(log, "A", window=3, measure="group")
epimine.predict(log, "A", window=3)
epimine.predict(log, "A", window=3, horizon=5, lead=1)
epimine.backtest(log, "A", window=3, horizon=5).modle
epimine.watch("f", modle=model)
epimine.watch("f", model=log)
epimine.watch("f", model=model, date_order="dym")
epimine.alert_tables("f", folow=True)
epimine.stream("f", tokens="letters")
epimine.report(log, window=3, outptu="page.html")
epimine.write(found, "out", format="xlsx")
epimine.Model.load(7)
epimine.causes(log)
epimine.cascade_members(log, window=3, min_event=2)
"""


def test_mypy_passes_a_right_script_and_catches_each_planted_mistake(tmp_path, cache):
    script = tmp_path / "script.py"
    script.write_text(RIGHT + MISTAKES)
    source = Path(epimine.__file__).parents[1]
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path = {source}\nfollow_imports = silent\nstrict = True\n")
    command = [sys.executable, "-m", "mypy", "--cache-dir", cache.mkdir("mypy"), script.name]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    lines = script.read_text().splitlines()
    refused = {lines[int(number) - 1] for number in re.findall(r"^script.py:(\d+): error", said, re.MULTILINE)}
    assert refused == set(MISTAKES.strip().splitlines()), said


def choices(kind):
    return get_args(kind) if get_origin(kind) is Literal else [one for each in get_args(kind) for one in choices(each)]


@pytest.mark.parametrize(
    ("keywords", "declaration", "python_only"),
    [
        (ReadKeywords, ReadOptions, []),
        (SearchKeywords, SearchOptions, []),
        (ResourceKeywords, ResourceOptions, ["client"]),
    ],
)
def test_keywords_equal_their_declaration(keywords, declaration, python_only):
    typed = {name: list(choices(kind)) for name, kind in keywords.__annotations__.items() if name not in python_only}
    assert typed == {option.name: list(choices(option.type)) for option in fields(declaration)}
    for option in fields(declaration):
        if option.default is None:
            assert type(None) in get_args(keywords.__annotations__[option.name]), option.name


def test_a_type_checker_sees_the_names_that_a_program_does():
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(epimine))) if isinstance(node, ast.ImportFrom)]
    homes = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert sorted(homes) == sorted(epimine.__all__)
    assert all(getattr(epimine, name) is getattr(sys.modules[home], name) for name, home in homes.items())


def test_help_spells_out_the_shared_keywords():
    assert inspect.signature(epimine.mine).parameters["kind"].default == "serial"
    assert inspect.signature(epimine.watch).parameters["encoding"].default == "utf-8"


@pytest.mark.parametrize(
    ("name", "keyword", "mend"),
    [
        ("read", "tmie", "Did you mean 'time'?"),
        ("mine", "min_suport", "Did you mean 'min_support'?"),
        ("rules", "windwo", "Did you mean 'window'?"),
        ("count", "by", "give it to `epimine.read"),
        ("watch", "modle", "Did you mean 'model'?"),
        ("stream", "max_sise", "Did you mean 'max_size'?"),
        ("predict", "zzz", "They are log, target, window"),
    ],
)
def test_an_unknown_keyword_is_refused_by_name(name, keyword, mend):
    with pytest.raises(epimine.EpimineError, match=f"'{keyword}' is not an option of `epimine.{name}") as refusal:
        getattr(epimine, name)("no file", **{keyword: 1})
    assert mend in str(refusal.value)
    assert isinstance(refusal.value, TypeError)
