"""How well `compare` tells classes apart and stays silent when it should, and what it and `features` cost."""

import secrets
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import Bench, best_time, best_times, print_table
from epimine.runtime.messages import silenced

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from logs import log_of
from simulated_cases import DIFFERENCES, WINDOWS, shuffled, simulated_cases

HDFS_WINDOWS = ["1s", "1m", "inf"]
NULL_RUNS, PLANTED_RUNS, EPISODES = 100, 10, 3000


def run(bench: Bench) -> None:
    first_seed = secrets.randbelow(10**9)  # fresh each time, so that the method cannot be fitted to them
    print(f"\nSimulations use the seeds from {first_seed}.")
    with silenced():
        planted_differences(bench, first_seed)
        shuffled_labels(bench, first_seed)
        hdfs = bench.log("hdfs", ties="row-order")
        anomalous_blocks(bench, hdfs)
        cost_of_features(bench, hdfs)
        growth(bench, first_seed)


def planted_differences(bench: Bench, first_seed: int) -> None:
    rows = []
    for difference, (_, stated) in DIFFERENCES.items():
        for wrong_labels in (0.0, 0.1):
            tables = []
            for seed in range(first_seed, first_seed + PLANTED_RUNS):
                events, labels = simulated_cases(seed, difference, wrong_labels=wrong_labels)
                tables.append(epimine.compare(log_of(events), labels=labels, window=WINDOWS))
            leading = sum(bool(stated & {*table.select("episode", "window").head(1).rows()}) for table in tables)
            rows.append((difference, wrong_labels, leading, max(table.height for table in tables) - 1))
    print_table(("the classes differ in", "wrong labels", f"first row in runs of {PLANTED_RUNS}", "most others"), rows)
    share = sum(row[2] for row in rows) / (len(rows) * PLANTED_RUNS)
    bench.goal("share of runs in which the planted difference is the first row", share, at_least=1)
    bench.goal("most other rows beside it", max(row[3] for row in rows), at_most=2)


def shuffled_labels(bench: Bench, first_seed: int) -> None:
    events, labels = simulated_cases(first_seed, groups=200, noise="CDE")
    log, seeds = log_of(events), range(first_seed, first_seed + NULL_RUNS)
    empty = sum(epimine.compare(log, labels=shuffled(labels, seed), window=WINDOWS).is_empty() for seed in seeds)
    bench.goal(f"runs of {NULL_RUNS} with shuffled labels that give no row", empty, at_least=95)


def anomalous_blocks(bench: Bench, log: epimine.EventLog) -> None:
    options = {"labels": bench.data / "logs/hdfs_seqs_2percent.parquet", "label": "anomaly=true"}
    rows = []
    for seed in range(10):
        seconds, found = best_time(partial(epimine.comparison, log, window=HDFS_WINDOWS, seed=seed, **options), 1)
        scores = found.scores
        rows.append((seed, len(found.rows), scores.f1, scores.auc, scores.counts_f1, scores.counts_auc, seconds))
    print_table(("HDFS, seed", "rows", "F1", "AUC", "F1 of counts", "AUC of counts", "seconds"), rows)
    bench.goal("mean F1 on the HDFS blocks kept out", np.mean([row[2] for row in rows]).item(), at_least=0.975)
    bench.goal("most rows", max(row[1] for row in rows), at_most=10)
    bench.goal("slowest compare on HDFS, seconds", max(row[6] for row in rows), at_most=10)


def cost_of_features(bench: Bench, hdfs: epimine.EventLog) -> None:
    rows = []
    for name, log, window in (("hdfs", hdfs, "1m"), ("microwave", bench.log("microwave"), 600)):
        options = {"window": window, "measure": "groups"}
        texts = epimine.mine(log, top=EPISODES, max_size=6, **options)["episode"].to_list()
        episodes = list(map(epimine.parse, texts))  # parsing costs both alike, and would flatter the ratio
        works = [partial(function, log, episodes, **options) for function in (epimine.count, epimine.features)]
        counting, whole, filling = best_times([*works, partial(filled_table, texts, log.group_count)], 3)
        rows.append((name, len(episodes), log.group_count, counting, whole, filling, (whole - filling) / counting))
    header = ("features", "episodes", "groups", "count, s", "features, s", "filling its table, s", "ratio beyond that")
    print_table(header, rows)
    bench.goal("features against count, beyond filling its table", max(row[6] for row in rows), at_most=3)


def filled_table(names: list[str], height: int) -> pl.DataFrame:
    return pl.DataFrame([pl.Series(name, np.ones(height, np.int64)) for name in names])


def growth(bench: Bench, seed: int) -> None:
    """The groups are all different, and some labels are wrong, so that the bound does not end the search at once."""
    sizes, times = (5_000, 50_000), []
    for groups in sizes:
        events, labels = simulated_cases(seed, "delay", groups, wrong_labels=0.1)
        log = log_of(events)
        episodes = epimine.mine(log, window="inf", measure="groups", top=300)["episode"]
        features = partial(epimine.features, log, episodes, window="inf")
        times.append(best_times([features, partial(epimine.compare, log, labels=labels, window=WINDOWS)], 2))
    rows = [(name, few, many, many / few) for name, few, many in zip(("features", "compare"), *times, strict=True)]
    print_table(("seconds", *(f"{groups:,} groups" for groups in sizes), "ratio"), rows)
    bench.goal("cost of ten times the groups", max(row[3] for row in rows), at_most=15)
