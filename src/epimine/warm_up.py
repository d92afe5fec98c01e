"""Small jobs that between them run every kernel, with every kind of argument. Running one compiles its kernels.

`python -m epimine.warm_up JOB…` runs some, which is how another process shares the work.
"""

import io
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import epimine
from epimine.counting.measures import DISJOINT, GROUPS, MEASURES
from epimine.runtime.messages import silenced
from epimine.runtime.precompile import precompiling
from epimine.search.serial.listing import Listing, survey
from epimine.search.serial.state import RECORD, Extent, Piece

_WINDOW = 8
_EPISODES = ["A -> B -> C", "{A, B} -> C", "A & B"]
_PATTERNS = ["A | D -[1..4]-> B -> !E -> C", "!E -[..2]-> A -> B -[..3]-> !C"]


def _table(events: int = 3_000, types: int = 8, groups: int = 40) -> pl.DataFrame:
    """Noise in time order, in which A often leads to B and then to C."""
    random = np.random.default_rng(0)
    names = np.array([*"ABCDE", *(f"type {number}" for number in range(5, types))])
    noise = pl.DataFrame(
        {
            "time": random.integers(0, 4 * events // groups, events),
            "event": names[random.integers(0, types, events)],
            "group": random.integers(0, groups, events),
        }
    )
    starts = noise.filter(event="A")
    steps = [starts.with_columns(pl.col("time") + step, event=pl.lit(name)) for step, name in ((1, "B"), (3, "C"))]
    return pl.concat([noise, *steps]).sort("time", maintain_order=True)


def _log(**size: int) -> epimine.EventLog:
    return epimine.read(_table(**size), by="group")


def _sparse_log(**size: int) -> epimine.EventLog:
    return epimine.read(_table(**size).with_columns(pl.col("time") * 1_000), by="group")


def _reading() -> None:
    _log(events=100_000)


def _count() -> None:
    log = _log()
    epimine.count(log, _EPISODES, window=_WINDOW)
    epimine.find(log, _EPISODES[1], window=_WINDOW)


def _mine(**options: Any) -> None:
    options["max_size"] = 4
    for log in (_log(), _log(events=20_000, types=300)):
        for measure in MEASURES.values():
            if measure.monotone or "kind" not in options:
                epimine.mine(log, window=_WINDOW, measure=measure.name, top=200, **options)
        epimine.mine(log, window="inf", measure=GROUPS.name, top=200, **options)
        for keep in ("closed", "maximal"):
            epimine.mine(log, window=_WINDOW, measure=DISJOINT.name, min_support=50, keep=keep, **options)


def _serial() -> None:
    _mine()
    epimine.mine(_log(), window=_WINDOW, max_gap=3, min_frequency=0.01, keep="closed")
    # One thread gives the other some steps, and the supports are too many to sort by counting.
    epimine.mine(_sparse_log(events=80_000), window=40_500, starts_with="A", min_support=1, max_size=4, threads=2)


def _serial_table() -> None:
    """What follows a serial search, without the search. Few classes are sorted by counting, and many by keys."""
    for support in (1, 2**20):
        records, is_used = np.array([(support, 0, 1)], RECORD), np.zeros(1, np.bool_)
        piece = Piece(np.empty(0, np.uint32), records, np.ones(1, np.bool_))
        Listing(["A"], [piece], Extent(*survey(records, is_used), is_used), is_pruned=False).columns(1)


def _parallel() -> None:
    _mine(kind="parallel")
    epimine.mine(_sparse_log(types=300), window=5_500, kind="parallel", min_support=1_000)
    epimine.mine(_log(types=300, groups=400), window="inf", measure=GROUPS.name, kind="parallel", min_support=5)


def _composite() -> None:
    """Without a `top`, and with a small size, the levelwise search needs none of the serial one."""
    epimine.mine(_log(), window=_WINDOW, kind="composite", max_size=4, min_frequency=0.1)


def _levelwise() -> None:
    _mine(kind="composite")
    epimine.mine(_sparse_log(), window=60_500, kind="composite", max_size=4, min_frequency=0.3)
    _mine(simultaneous=True)
    epimine.mine(_log(events=20_000, types=300), window=_WINDOW, kind="composite", include="D", max_size=3)


def _rules() -> None:
    epimine.rules(_log(), window=_WINDOW)
    epimine.rules(_log(), window=_WINDOW, kind="composite")


def _summarize() -> None:
    epimine.summarize(_log())
    epimine.mine(_log(), window=_WINDOW, score=True)


def _predict() -> None:
    epimine.predict(_log(), "C", window=_WINDOW, horizon=3, quiet=1)
    epimine.predict(_log(), "C", window=_WINDOW, horizon=3, quiet=1, episode=_PATTERNS)


def _patterns() -> None:
    log = _log()
    epimine.count(log, _PATTERNS, window=_WINDOW)
    epimine.find(log, _PATTERNS[1], window=_WINDOW)
    epimine.funnel(log, _PATTERNS[0], window=_WINDOW)


def _partitions() -> None:
    log = _log()
    for measure in (DISJOINT, GROUPS):
        epimine.count(log, [*_EPISODES, *_PATTERNS], window=_WINDOW, measure=measure.name, memory="1TB")


def _one_pass() -> None:
    table = _table()
    with tempfile.TemporaryDirectory() as folder:
        for number, episodes in enumerate((_EPISODES, _PATTERNS)):
            epimine.count(epimine.scan(table, by="group"), episodes, window=_WINDOW, one_pass=True)
            options: dict[str, Any] = {"by": "group", "window": _WINDOW, "checkpoint": Path(folder, str(number))}
            for rows in (table.head(1_000), table):  # the second run restores the checkpoint
                list(epimine.alert_tables(rows, episode=episodes, target="D", horizon=3, lateness=2, **options))


def _causes() -> None:
    log = _log()
    model = epimine.learn_causes(log, window=_WINDOW)
    epimine.cascades(log, model=model)
    list(epimine.alert_tables(_table(), model=model))
    epimine.report(log, window=_WINDOW)


def _cases() -> None:
    log = _log(groups=400)
    epimine.features(log, [*_EPISODES, *_PATTERNS], window=_WINDOW)
    holders = set(epimine.find(log, "A -> D", window=_WINDOW)["group"])
    epimine.compare(log, window=_WINDOW, labels={name: name in holders for name in log.group_names})


def _streams() -> None:
    few, many = _table(), _table(types=3_000)
    choices: list[dict[str, Any]] = [{}, {"max_gap": 1}, {"max_gap": 3}, {"last": 50}, {"per_group": True}]
    for table in (few, many):
        for options in choices:
            epimine.stream(table, by="group", max_size=2, score=True, **options)
    letters = b"ACGT" * 100_000
    for options in choices:
        epimine.stream(io.BytesIO(letters), tokens="chars", threads=2, **options)
    window = epimine.StreamCounter(last=1_000)
    for length in (250, 1, 1):  # a window that is asked as it moves takes its oldest items back
        window.update_many("ACGT" * length)
        window.to_frame()
    epimine.stream(few, episode=" -> ".join("AB" * 10))
    epimine.stream(many, max_gap=3, top=10, approximate=True, memory="1MB")
    for bases in (b">a\n" + b"ACGTN" * 10_000 + b"\n", b"@a\nACGT\n+\nIIII\n"):
        epimine.stream(io.BytesIO(bases), tokens="dna", max_gap=1, both_strands=True)


# The longest first, so that the cores finish together.
JOBS: dict[str, Callable[[], object]] = {
    "levelwise": _levelwise,
    "serial": _serial,
    "streams": _streams,
    "one pass": _one_pass,
    "parallel": _parallel,
    "count": _count,
    "composite": _composite,
    "summarize": _summarize,
    "causes": _causes,
    "patterns": _patterns,
    "cases": _cases,
    "rules": _rules,
    "predict": _predict,
    "partitions": _partitions,
    "reading": _reading,
    "serial table": _serial_table,
}


def run(jobs: Iterable[str]) -> None:
    with silenced(), precompiling(()):
        for job in jobs:
            JOBS[job]()


if __name__ == "__main__":
    run(sys.argv[1:])
