"""Logs in partitions: against the same run in memory, as the log grows, and on one and two workers."""

import os
import shutil
from pathlib import Path

import epimine
from benchmarks.harness import EPIMINE, Bench, best_time, print_table, run_process
from benchmarks.simulated import alarms

EVENTS_PER_FILE = 2_000_000
WINDOW, FREQUENCY = 300, 0.004
OPTIONS = ["--time", "time", "--event", "type", "--by", "group", "--window", WINDOW, "--min-frequency", FREQUENCY]


def write_files(folder: Path, events: int) -> list[Path]:
    paths = [folder / f"{number:03}.parquet" for number in range(events // EVENTS_PER_FILE)]
    for number, path in enumerate(paths):
        if not path.exists():
            alarms(EVENTS_PER_FILE, number).write_parquet(path)
    return paths


def run(bench: Bench) -> None:
    def mine(paths: list[Path], name: str, *more: str) -> tuple[float, int]:
        return run_process([*EPIMINE, "mine", *paths, *OPTIONS, "-o", bench.scratch / name, *more])

    paths = write_files(bench.scratch, 20_000_000)
    for more in ([], ["--memory", "2GB"]):
        mine(paths[:1], "warm.csv", *more)
    runs = {
        "20 million, in memory": mine(paths, "whole.csv"),
        "20 million, --memory 2GB": mine(paths, "parts.csv", "--memory", "2GB"),
    }
    answer = (bench.scratch / "whole.csv").read_text()
    assert answer == (bench.scratch / "parts.csv").read_text()
    runs["20 million, --memory 700MB"] = mine(paths, "parts.csv", "--memory", "700MB")
    if bench.large:
        if shutil.disk_usage(bench.scratch).free < 8e9:
            raise RuntimeError("The large tier needs 8 GB of temporary space.")
        runs["200 million, --memory 2GB"] = mine(
            write_files(bench.scratch, 200_000_000), "parts.csv", "--memory", "2GB"
        )
    print(f"\nThe answer has {answer.count(chr(10)) - 1:,} episodes.")
    print_table(
        ["Events", "Seconds", "Peak MB"], [(name, seconds, peak // 10**6) for name, (seconds, peak) in runs.items()]
    )

    whole, parts, small, *large = runs.values()
    bench.goal("partitions against memory", parts[0] / whole[0], at_most=3)
    bench.goal("peak GB under --memory 700MB", small[1] / 1e9, at_most=0.7)
    for seconds, peak in large:
        bench.goal("peak GB for 200 million events", peak / 1e9, at_most=2)
        bench.goal("time for ten times the events", seconds / parts[0], at_most=12)
    one, two = (_on_cluster(paths, workers) for workers in (1, 2))
    print_table(["One-thread Dask workers", "Seconds for 20 million events"], [(1, one), (2, two)])
    bench.goal("two workers against one", one / two, at_least=1.6)


def _on_cluster(paths: list[Path], workers: int) -> float:
    from distributed import Client, LocalCluster

    def mine(files: list[Path]) -> None:
        log = epimine.scan(files, time="time", event="type", by="group")
        epimine.mine(log, window=WINDOW, min_frequency=FREQUENCY, client=client, memory="1200MB")

    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    env = {"POLARS_MAX_THREADS": "1", "PYTHONPATH": os.getcwd()}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, env=env, **options) as cluster,
        Client(cluster) as client,
    ):
        mine(paths[:2])
        return best_time(lambda: mine(paths), repeats=2)[0]
