"""Data flows one way: a folder imports only from those before it."""

import re
from pathlib import Path

import epimine

STAGES = [
    *("errors", "runtime", "episodes", "log", "reading", "kernels", "search", "results"),
    *("partitions", "machines", "chance", "streams", "alerts", "live", "page", "api", "cli"),
]


def test_no_folder_imports_from_a_later_one():
    root = Path(epimine.__file__).parent
    assert {path.stem for path in root.glob("[a-z]*") if path.suffix != ".typed"} == set(STAGES)
    for place, stage in enumerate(STAGES):
        for path in (root / stage).rglob("*.py"):
            imported = set(re.findall(r"(?:from|import) epimine\.(\w+)", path.read_text(encoding="utf-8")))
            assert imported <= set(STAGES[: place + 1]), path
