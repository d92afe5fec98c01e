"""Logs in partitions: against memory, against an earlier release, as the log grows, and on Dask against threads."""

import os
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

import epimine
from benchmarks.harness import EPIMINE, Bench, best_times, print_table, run_process
from benchmarks.released import VERSION, released_environment
from benchmarks.simulated import alarms

EVENTS_PER_FILE = 2_000_000
COLUMNS = {"time": "time", "event": "type", "by": "group"}
SEARCH = {"window": 300, "min_frequency": 0.004}
FLAGS = [part for name, value in (COLUMNS | SEARCH).items() for part in (f"--{name.replace('_', '-')}", value)]
DENSE = [
    ("letters", {"window": 12, "measure": "head", "min_support": 6_000}),
    ("letters", {"window": 12, "min_support": 30_000}),
    ("letters", {"window": 12, "measure": "disjoint", "min_support": 6_000}),
    ("letters", {"window": 12, "top": 3_000}),
    ("letters", {"window": 20, "kind": "parallel", "min_support": 10_000}),
    ("letters", {"window": 12, "kind": "composite", "min_support": 200_000}),
    ("alarms", {"window": 600, "min_support": 30_000}),
    ("alarms", {"window": 1200, "kind": "parallel", "min_support": 100_000}),
]


def write_files(folder: Path, events: int) -> list[Path]:
    paths = [folder / f"{number:03}.parquet" for number in range(events // EVENTS_PER_FILE)]
    for number, path in enumerate(paths):
        if not path.exists():
            alarms(EVENTS_PER_FILE, number).write_parquet(path)
    return paths


def run(bench: Bench) -> None:
    _dense(bench)
    paths = write_files(bench.scratch, 20_000_000 if bench.large else 8_000_000)
    _commands(bench, paths)
    _on_cluster(bench, paths)


def _dense(bench: Bench) -> None:
    """Large answers from loaded logs, in the smallest partitions that `memory` allows."""

    def processor_time(name: str, **options: Any) -> tuple[float, pl.DataFrame]:
        began = time.process_time()
        table = epimine.mine(logs[name], **options)
        return time.process_time() - began, table

    logs = {"letters": bench.log("moby-dick", tokens="chars"), "alarms": epimine.read(alarms(1_000_000), **COLUMNS)}
    rows = []
    for name, options in DENSE:
        turns = [processor_time(name, memory=memory, **options) for _ in range(2) for memory in (None, "600MB")]
        seconds, tables = zip(*turns, strict=True)
        assert tables[0].equals(tables[1])
        whole, parts = min(seconds[::2]), min(seconds[1::2])
        search = ", ".join(f"{option} {value}" for option, value in options.items())
        rows.append((name, search, len(tables[0]), whole, parts, parts / whole))
    print_table(["Input", "Search", "Episodes", "In memory, processor s", "In partitions", "Ratio"], rows)
    bench.goal("processor time of partitions against memory, most", max(row[-1] for row in rows), at_most=3)


def _commands(bench: Bench, paths: list[Path]) -> None:
    answers: dict[int, str] = {}

    def mine(files: list[Path], *more: str, env: dict[str, str] | None = None) -> tuple[float, int]:
        output = bench.scratch / "answer.csv"
        cost = run_process([*EPIMINE, "mine", *files, *FLAGS, "-o", output, *more], env=env)
        assert answers.setdefault(len(files), output.read_text()) == output.read_text()
        return cost

    released, sizes = released_environment(bench.scratch), [paths]
    if bench.large:
        if shutil.disk_usage(bench.scratch).free < 8e9:
            raise RuntimeError("The large tier needs 8 GB of temporary space.")
        sizes.append(write_files(bench.scratch, 200_000_000))
    versions = {"": None} | ({f", in {VERSION}": released} if released else {})
    for env in versions.values():
        mine(paths[:1], "--memory", "700MB", env=env)  # loads the kernels
    runs = {(len(paths), "in memory"): mine(paths), (len(paths), "--memory 700MB"): mine(paths, "--memory", "700MB")}
    for files in sizes:
        for version, env in versions.items():
            runs[len(files), f"--memory 2GB{version}"] = mine(files, "--memory", "2GB", env=env)
    print(f"\nThe answer has {answers[len(paths)].count(chr(10)) - 1:,} episodes.")
    print_table(
        ["Events", "Run", "Seconds", "Peak MB"],
        [(files * EVENTS_PER_FILE, name, seconds, peak // 10**6) for (files, name), (seconds, peak) in runs.items()],
    )

    whole, small, parts = (runs[len(paths), name] for name in ("in memory", "--memory 700MB", "--memory 2GB"))
    bench.goal("partitions against memory", parts[0] / whole[0], at_most=3)
    bench.goal("peak GB under --memory 700MB", small[1] / 1e9, at_most=0.7)
    seconds, peak = runs[len(sizes[-1]), "--memory 2GB"]
    if bench.large:
        bench.goal("peak GB for 200 million events", peak / 1e9, at_most=2)
        bench.goal("time for ten times the events", seconds / parts[0], at_most=12)
    if released:
        share = seconds / runs[len(sizes[-1]), f"--memory 2GB, in {VERSION}"][0]
        if bench.large:
            bench.goal(f"time for 200 million events against {VERSION}", share, at_most=0.5)
        else:
            print(f"- Time against {VERSION}: {share:.2f} (the goal is for the large tier)")


def _on_cluster(bench: Bench, paths: list[Path]) -> None:
    from distributed import Client, LocalCluster

    def mine(**resources: Any) -> None:
        epimine.mine(epimine.scan(paths, **COLUMNS), **SEARCH, **resources)

    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    env = {"POLARS_MAX_THREADS": "1", "PYTHONPATH": os.getcwd()}
    with LocalCluster(n_workers=2, threads_per_worker=1, env=env, **options) as cluster, Client(cluster) as client:
        # Under these limits, both get partitions of the largest size.
        ways = [partial(mine, threads=2, memory="8GB"), partial(mine, client=client, memory="8GB")]
        threads, workers = best_times(ways, repeats=3)
    print_table(
        ["On", f"Seconds for {len(paths) * EVENTS_PER_FILE:,} events"],
        [("two threads", threads), ("two one-thread Dask workers", workers)],
    )
    bench.goal("two workers against two threads", workers / threads, at_most=1.3)
