"""Threads, memory, start-up, and how quickly a hopeless search stops."""

import os
import sys
from functools import partial
from pathlib import Path

import epimine
from benchmarks import simulated
from benchmarks.harness import EPIMINE, Bench, best_times, print_table, run_process

DEMO = Path(__file__).parents[2] / "examples" / "alarms.csv"
COLUMNS = {"time": "time", "event": "type", "by": "group"}
FLAGS = [word for option in COLUMNS.items() for word in (f"--{option[0]}", option[1])]
SCRIPT = """
import sys, epimine
log = epimine.read(sys.argv[1], by="site")
epimine.count(log, epimine.mine(log, window="5m")["episode"], window="5m", measure="disjoint")
epimine.rules(log, window="5m")
epimine.summarize(log)
"""


def run(bench: Bench) -> None:
    _start_up(bench)
    _threads(bench)
    _memory(bench)
    command = [
        *EPIMINE,
        "mine",
        bench.data / "text/lambda_virus.fa",
        "--tokens",
        "chars",
        "--window",
        200,
        "--min-support",
        2,
    ]
    seconds, peak = run_process(command, status=2)
    bench.goal("seconds until a runaway search on the lambda genome stops", seconds, at_most=10)
    bench.goal("its peak GB", peak / 1e9, at_most=4)


def _start_up(bench: Bench) -> None:
    job = [*EPIMINE, "mine", DEMO, "--by", "site", "--window", "5m"]
    env = _with_empty_cache(bench, "serial")
    first, _ = run_process(job, env=env)
    commands = {
        '`python -c "import numba, polars"`': [sys.executable, "-c", "import numba, polars"],
        "`epimine mine` on the demo log": job,
        "`epimine --help`": [*EPIMINE, "--help"],
    }
    times = {name: min(run_process(command, env=env)[0] for _ in range(7)) for name, command in commands.items()}
    print_table(["Command", "Seconds"], times.items())
    imports, warm, _ = times.values()
    bench.goal("a small job against the imports", warm / imports, at_most=2)
    firsts = {"serial": first - warm}
    for kind in ("parallel", "composite"):
        firsts[kind] = run_process([*job, "--kind", kind], env=_with_empty_cache(bench, kind))[0] - warm
    script = run_process([sys.executable, "-c", SCRIPT, DEMO], env=_with_empty_cache(bench, "script"))[0]
    rows = [(f"`mine --kind {kind}`", seconds) for kind, seconds in firsts.items()]
    rows.append(("a script that calls `mine`, `count`, `rules` and `summarize`", script))
    if bench.large:
        rows.append(("`epimine compile`", run_process([*EPIMINE, "compile"], env=_with_empty_cache(bench, "all"))[0]))
    print_table(["With an empty cache", "Seconds"], rows)
    bench.goal("seconds that the first `mine` of any kind compiles", max(firsts.values()), at_most=15)


def _with_empty_cache(bench: Bench, name: str) -> dict[str, str]:
    return os.environ | {"NUMBA_CACHE_DIR": str(bench.scratch / f"kernels-{name}")}


def _threads(bench: Bench) -> None:
    def of(table: object) -> epimine.EventLog:
        return epimine.read(table, **COLUMNS)

    alarms = of(simulated.alarms(2_000_000))
    cases = {
        "lambda": (bench.log("lambda"), {"window": 20, "measure": "head", "min_support": 500}),
        "moby-dick": (bench.log("moby-dick"), {"window": 30, "measure": "head", "min_support": 60}),
        "simulated alarms": (alarms, {"window": 1200, "min_frequency": 0.001}),
        "one type is 80%": (of(simulated.one_common_type(2_000_000)), {"window": 300, "min_frequency": 0.005}),
        "composite, wireless": (bench.log("wireless"), {"window": 300, "min_support": 1200, "kind": "composite"}),
        "parallel, simulated alarms": (alarms, {"window": 600, "min_frequency": 0.002, "kind": "parallel"}),
    }
    rows = []
    for name, (log, options) in cases.items():
        one, two = best_times([partial(epimine.mine, log, threads=n, **options) for n in (1, 2)], repeats=7)
        rows.append([name, epimine.mine(log, **options).height, one * 1000, two * 1000, one / two])
    print_table(["Input", "Episodes", "One thread, ms", "Two threads, ms", "Ratio"], rows)
    bench.goal("two threads against one, least", min(row[-1] for row in rows), at_least=1.7)


def _memory(bench: Bench, events: int = 10_000_000) -> None:
    def peak(path: Path, *options: object) -> int:
        return run_process([*EPIMINE, "mine", path, *FLAGS, "--window", 300, "--top", 200, *options])[1]

    small, large = bench.scratch / "small.parquet", bench.scratch / "large.parquet"
    rows = []
    for make in (simulated.alarms, simulated.one_common_type, simulated.tiny_groups, simulated.dense_groups):
        make(1000).write_parquet(small)
        make(events).write_parquet(large)
        rows.append([make.__name__.replace("_", " ")])
        for options in ([], ["--measure", "head"], ["--kind", "parallel"]):
            peak(small, *options)  # compiling has a peak of its own
            rows[-1].append((peak(large, *options) - peak(small, *options)) / events)
    print_table(["Peak bytes an event, 10 million events", "Default", "`head`", "Parallel"], rows)
    bench.goal("peak bytes an event, most", max(max(row[1:]) for row in rows), at_most=128)
