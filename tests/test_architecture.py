"""The rules of docs/architecture.md that a program can check."""

import ast
import re
from pathlib import Path
from typing import get_args

import epimine
from epimine.counting.measures import MEASURES, MeasureName

ROOT = Path(epimine.__file__).parent
STAGES = [
    *("keywords", "errors", "runtime", "episodes", "log", "reading", "graph", "counting", "search", "results"),
    *(
        "partitions",
        "automata",
        "significance",
        "streams",
        "alerts",
        "live",
        "causality",
        "cases",
        "page",
        "warm_up",
        "api",
        "cli",
        "sklearn",
    ),
]


def test_no_folder_imports_from_a_later_one():
    assert {path.stem for path in ROOT.glob("[a-z]*") if path.suffix != ".typed"} == set(STAGES)
    for place, stage in enumerate(STAGES):
        for path in (ROOT / stage).rglob("*.py"):
            imported = set(re.findall(r"(?:from|import) epimine\.(\w+)", path.read_text(encoding="utf-8")))
            assert imported <= set(STAGES[: place + 1]), path


def test_no_module_asks_which_measure_it_has():
    """A test of a measure's name or identity would silently put a new measure in its other branch."""
    records = {name.upper() for name in MEASURES}
    for path in set(ROOT.rglob("*.py")) - {ROOT / "counting" / "measures.py"}:
        for test in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(test, ast.Compare) and "measure" in ast.unparse(test).lower():
                named = {getattr(node, "id", None) or getattr(node, "value", None) for node in ast.walk(test)}
                assert not named & {*MEASURES, *records}, f"{path}:{test.lineno}"


def test_every_measure_that_the_help_offers_has_a_record_and_a_kernel_code_of_its_own():
    assert get_args(MeasureName) == tuple(MEASURES)
    assert len({measure.kernel_code for measure in MEASURES.values()}) == len(MEASURES)


def test_features_count_through_the_one_interface():
    inner = re.compile(r"epimine\.counting\.(evaluate|evaluator|by_group|matches)\b")
    for stage in STAGES[STAGES.index("partitions") + 1 :]:
        for path in (ROOT / stage).rglob("*.py"):
            assert not inner.search(path.read_text(encoding="utf-8")), path
