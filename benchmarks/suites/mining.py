"""`mine` beside Desbordante and SPMF, two threads each, from loaded data to results in Python."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import Bench, best_time, best_times, geometric_mean, print_table
from benchmarks.peers import THREADS, Work, answer_of, desbordante, equal_work, spmf, work_of

# A log, the window in its ticks, and a support at which the peer needs over a second.
TUNED_ON = [
    ("lambda", 20, 1000),
    ("lambda", 40, 11_000),
    ("microwave", 600, 1877),
    ("sepsis", 7 * 86_400, 2),
    ("wireless", 300, 4),
    ("turbines", 3600, 12),
    ("moby-dick letters", 12, 12_000),
    ("moby-dick letters", 8, 1174),
    ("moby-dick", 40, 300),
    ("moby-dick", 15, 30),
    ("moby-dick", 10, 11),
    ("sepsis", 30 * 86_400, 12),
    ("wireless", 1200, 99),
    ("turbines", 6 * 3600, 67),
    ("moby-dick letters", 10, 3718),
    ("moby-dick", 25, 54),
    ("microwave", 300, 1871),
    ("microwave", 450, 1876),
]
# Chosen by the size of their answers, before they were timed. One that is ever tuned on moves to the list above.
HELD_OUT = [
    ("lambda", 16, 299),
    ("microwave", 900, 3431),
    ("wireless", 600, 21),
    ("moby-dick letters", 9, 2194),
]
FOR_SPMF = [("lambda", 12, 2000), ("wireless", 300, 20), ("moby-dick", 15, 1500)]


def run(bench: Bench) -> None:
    for title, inputs in (("tuned on", TUNED_ON), ("held out", HELD_OUT)):
        rows = [_against_afem(name, _work(bench, name, *limits)) for name, *limits in inputs]
        header = [
            "Window",
            "Support",
            "Types",
            "Episodes",
            "Desbordante, s",
            "epimine, ms",
            "Ratio",
            "`windows` / `head`",
        ]
        print_table([f"Input ({title})", *header], rows)
        *_, ratios, windows = zip(*rows, strict=True)
        bench.goal(f"{title}: times faster, geometric mean", geometric_mean(ratios), at_least=30)
        bench.goal(f"{title}: times faster, least", min(ratios), at_least=10)
        bench.goal(f"{title}: `windows` against `head`, most", max(windows), at_most=1.5)
    _maximal_and_top(bench)
    _simultaneous(bench)
    if shutil.which("java"):
        header = [
            "Input",
            "Window",
            "Support",
            "Algorithm",
            "SPMF, s",
            "epimine, ms",
            "Ratio",
            "Episodes",
            "SPMF has right",
        ]
        print_table(header, _against_spmf(bench))
    else:
        print("SPMF was left out: it needs Java.")


def _work(bench: Bench, name: str, window: int, support: int) -> Work:
    log = bench.log("moby-dick", tokens="chars") if name == "moby-dick letters" else bench.log(name)
    return equal_work(log, window, support, bench.scratch)


def _call(work: Work, **options: Any) -> Callable[[], pl.DataFrame]:
    options = {"window": work.window, "measure": "head", "min_support": work.support, "threads": THREADS} | options
    return partial(epimine.mine, work.log, **options)


def _mine(work: Work, **options: Any) -> tuple[float, pl.DataFrame]:
    return best_time(_call(work, **options), repeats=5)


def _against_afem(name: str, work: Work) -> list[Any]:
    found = _call(work)()
    like_support = epimine.mine(work.log, window=work.window, top=found.height)["support"][-1]
    ours, by_windows = best_times([_call(work), _call(work, measure="windows", min_support=like_support)], repeats=15)
    theirs, answer = desbordante(work)
    assert answer == answer_of(found), f"the answers on {name} differ"
    sizes = [work.window, work.support, len(work.log.type_names), found.height]
    return [name, *sizes, theirs, ours * 1000, theirs / ours, by_windows / ours]


def _maximal_and_top(bench: Bench) -> None:
    rows = []
    for name, window, support in (("moby-dick", 15, 30), ("lambda", 20, 1000)):
        work = _work(bench, name, window, support)
        (ours, found), (theirs, answer) = _mine(work, keep="maximal"), desbordante(work, "MaxFEM")
        assert answer == answer_of(found), f"the maximal episodes of {name} differ"
        rows.append([name, "`--keep maximal`", "MaxFEM", theirs, ours * 1000, theirs / ours])

        (ours, found), (theirs, answer) = _mine(work, min_support=None, top=5000), desbordante(work, "TKE", 5000)
        tied = answer_of(_mine(work, min_support=found["support"][-1])[1])
        assert answer.items() <= tied.items(), f"the top episodes of {name} differ"
        assert sorted(answer.values(), reverse=True) == found["support"].to_list()
        rows.append([name, "`--top 5000`", "TKE", theirs, ours * 1000, theirs / ours])
    print_table(["Input", "Option", "Peer", "Desbordante, s", "epimine, ms", "Ratio"], rows)
    bench.goal("times faster than MaxFEM, least", min(row[-1] for row in rows[::2]), at_least=20)
    bench.goal("times faster than TKE, least", min(row[-1] for row in rows[1::2]), at_least=5)


def _simultaneous(bench: Bench, logs: int = 200) -> None:
    for seed in range(logs):
        rng = np.random.default_rng(seed)
        events = pl.DataFrame({"time": np.sort(rng.integers(1, 12, 16)), "type": rng.integers(1, 5, 16)})
        work = work_of(events, int(rng.integers(2, 6)), 1, bench.scratch)
        found = epimine.mine(work.log, window=work.window, measure="head", min_support=1, simultaneous=True)
        assert answer_of(found) == desbordante(work)[1], f"the answers with ties differ for seed {seed}"
    print(f"- With `--simultaneous`, the answers on {logs} small random logs with ties equal Desbordante's.")


def _against_spmf(bench: Bench) -> Iterator[list[Any]]:
    for name, window, support in FOR_SPMF:
        work = _work(bench, name, window, support)
        for algorithm, measure in (("AFEM", "head"), ("MINEPI", "minimal")):
            (ours, found), (theirs, answer) = _mine(work, measure=measure), spmf(work, algorithm)
            right = len(answer.items() & answer_of(found).items())
            yield [name, window, support, algorithm, theirs, ours * 1000, theirs / ours, found.height, right]
