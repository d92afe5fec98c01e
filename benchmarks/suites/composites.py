"""Composite episodes on dense logs, against an earlier release and with the same answers."""

from benchmarks.harness import LOGS, Bench, geometric_mean, print_table
from benchmarks.released import VERSION, mine_in_turns, released_environment

# Each is a log, more keywords to read it with, and a search. The last three were not tuned on.
CASES = [
    ("lambda", {}, {"window": 20, "min_support": 36_716}),
    ("lambda", {}, {"window": 12, "measure": "disjoint", "min_support": 2_397}),
    ("moby-dick", {}, {"window": 40, "min_support": 20_900}),
    ("microwave", {}, {"window": 600, "min_support": 479_662}),
    ("sepsis", {}, {"window": "inf", "measure": "groups", "min_support": 666}),
    ("moby-dick", {"tokens": "chars"}, {"window": 16, "min_frequency": 0.25}),
    ("lambda", {}, {"window": 30, "top": 10_000}),
    ("sepsis", {}, {"window": "3d", "measure": "groups", "min_support": 600}),
]


def run(bench: Bench) -> None:
    if (released := released_environment(bench.scratch)) is None:
        return
    jobs = [
        (str(bench.data / LOGS[name][0]), LOGS[name][1] | reading, mining | {"kind": "composite"})
        for name, reading, mining in CASES
    ]
    times = mine_in_turns(released, jobs, repeats=3 if bench.large else 1)
    rows = [
        (
            " ".join([name, *reading.values()]),
            mining["window"],
            mining.get("measure", "windows"),
            size,
            old,
            new,
            old / new,
        )
        for (name, reading, mining), (old, new, size) in zip(CASES, times, strict=True)
    ]
    print_table(["Input", "Window", "Measure", "Episodes", f"{VERSION}, s", "Today, s", "Ratio"], rows)
    bench.goal(f"composites against {VERSION}, geometric mean", geometric_mean(row[-1] for row in rows), at_least=3)
