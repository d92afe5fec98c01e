"""How well `summarize` and `surprise` tell structure from chance, and how long they take."""

import itertools
import secrets
import sys
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import Bench, best_time, print_table
from epimine.significance.ladder import Ladder

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from simulated_logs import PLANTED, SPIKE_CHAIN, UNRELATED, WINDOW, simulated, spikes, text_of

WINDOWS = {
    "wireless": 600,
    "microwave": 600,
    "machines": "2d",
    "turbines": "10m",
    "sepsis": "1h",
    "helpdesk": "7d",
    "hdfs": "1m",
    "openstack": "5s",
    "zookeeper": "1m",
}
NULL_RUNS, SCORED_RUNS, PLANTED_RUNS = 100, 10, 20
LEAST_WHOLE = 18  # about one run in 50 misses an episode, so two misses among 20 are no sign of a fault


def run(bench: Bench) -> None:
    first_seed = secrets.randbelow(10**9)  # fresh each time, so that the method cannot be fitted to them
    print(f"\nSimulations use the seeds from {first_seed}.")
    unrelated_types(bench, first_seed)
    planted_episodes(bench, first_seed)
    tight_episodes(bench, first_seed)
    published_causes(bench)
    speed(bench)


def read(table: pl.DataFrame) -> epimine.EventLog:
    return epimine.read(table, time="time", event="type", by="group")


def scored_pairs(log: epimine.EventLog, window: Any) -> pl.DataFrame:
    pairs = {"min_size": 2, "max_size": 2, "repeats": False, "min_support": 1}
    return epimine.mine(log, window=window, measure="disjoint", score=True, **pairs)


def unrelated_types(bench: Bench, first_seed: int) -> None:
    rows = []
    for kind, (simulate, window) in UNRELATED.items():
        clean, clean_without, surprises = 0, 0, []
        for number in range(NULL_RUNS):
            log = read(simulate(first_seed + number))
            clean += epimine.summarize(log, window=window).is_empty()
            clean_without += epimine.summarize(log).is_empty()
            if number < SCORED_RUNS:
                surprises += scored_pairs(log, window)["surprise"].to_list()
        rows.append(
            (kind, clean, clean_without, len(surprises), np.mean(np.array(surprises) > 2).item(), max(surprises))
        )
    header = (
        "unrelated types",
        f"empty summaries of {NULL_RUNS}",
        "with no --window",
        "pairs scored",
        "share over 2",
        "highest surprise",
    )
    print_table(header, rows)
    bench.goal(
        "least share of runs that relate no types", min(min(row[1:3]) for row in rows) / NULL_RUNS, at_least=0.95
    )


def planted_episodes(bench: Bench, first_seed: int) -> None:
    rows = []
    for shape, episodes in PLANTED.items():
        planted = set(map(text_of, episodes))
        logs = (read(simulated(first_seed + number, episodes)) for number in range(PLANTED_RUNS))
        summaries = [set(epimine.summarize(log, window=WINDOW)["episode"]) for log in logs]
        perfect = sum(planted <= found for found in summaries)
        whole = sum(len(planted & found) for found in summaries) / (len(planted) * PLANTED_RUNS)
        rows.append((shape, perfect, whole, max(len(found - planted) for found in summaries)))
    print_table(
        ("six planted episodes", f"runs of {PLANTED_RUNS} with all six", "share whole", "most other rows"), rows
    )
    bench.goal(f"fewest runs of {PLANTED_RUNS} with all six", min(row[1] for row in rows), at_least=LEAST_WHOLE)
    bench.goal("most other rows beside six planted episodes", max(row[3] for row in rows), at_most=3)


def tight_episodes(bench: Bench, first_seed: int) -> None:
    logs = [read(spikes(first_seed + number)) for number in range(PLANTED_RUNS)]
    rows = [
        (window or "none", sum(SPIKE_CHAIN in epimine.summarize(log, window=window)["episode"] for log in logs))
        for window in (None, 20, 30, 60, 150)
    ]
    print_table(("--window, ms", f"runs of {PLANTED_RUNS} that give the chain of spikes whole"), rows)
    bench.goal(f"fewest runs of {PLANTED_RUNS} with the whole chain", min(row[1] for row in rows), at_least=LEAST_WHOLE)
    tables = [epimine.summarize(bench.log("moby-dick"), window=window, top=1000) for window in (None, 5)]
    names = {"father -> mapple", "don -> sebastian"}
    bench.goal("rare names found in Moby-Dick", min(len(names & set(table["episode"])) for table in tables), at_least=2)
    bench.goal("least surprise shown in Moby-Dick", min(table["surprise"].min() for table in tables), at_least=2)


def published_causes(bench: Bench) -> None:
    rows = []
    for name in ("wireless", "microwave"):
        causes = np.load(bench.data / "telecom" / f"{name}-causes.npy")
        pairs = scored_pairs(bench.log(name), WINDOWS[name])
        is_cause = [bool(causes[tuple(map(int, epimine.parse(text).types))]) for text in pairs["episode"]]
        pairs = pairs.with_columns(is_cause=pl.Series(is_cause))
        by_surprise = pairs.sort("surprise", descending=True, maintain_order=True)
        at_random = np.mean([bool(causes[pair]) for pair in itertools.permutations(range(len(causes)), 2)]).item()
        rows += [
            (name, top, by_surprise["is_cause"][:top].mean(), pairs["is_cause"][:top].mean(), at_random)
            for top in (10, 20, 50)
        ]
    print_table(("share of pairs that are published causes", "top", "by surprise", "by support", "all pairs"), rows)


def _one_rung(log: epimine.EventLog, window: Any) -> float:
    """Seconds for a summary that tests and counts in this window alone."""
    with mock.patch(
        "epimine.significance.summary.ladder_of", lambda times, is_given: Ladder([times.window], [times.window], 0)
    ):
        return best_time(partial(epimine.summarize, log, window=window), 1)[0]


def speed(bench: Bench) -> None:
    logs = {name: (bench.log(name), window) for name, window in WINDOWS.items()}
    logs["moby-dick"] = bench.log("moby-dick"), 5
    logs["simulated"] = read(simulated(0, PLANTED["composite"], events=1_000_000, times_planted=3000)), WINDOW
    rows = []
    for name, (log, window) in logs.items():
        seconds, table = best_time(lambda log=log, window=window: epimine.summarize(log, window=window), 1)
        whole_ladder, _ = best_time(partial(epimine.summarize, log), 1)
        rows.append((name, len(log), str(window), table.height, seconds, whole_ladder, _one_rung(log, window)))
    header = ("summarize", "events", "--window", "rows", "seconds", "with no --window", "with that window alone")
    print_table(header, rows)
    bench.goal("the ladder against one window, most", max(max(row[4:6]) / row[6] for row in rows), at_most=5)
    bench.goal(
        "slowest summarize of a timestamped log, seconds", max(row[4] for row in rows[: len(WINDOWS)]), at_most=5
    )

    rows = []
    for name, top in (("microwave", 50), ("microwave", 100_000), ("moby-dick", 100_000), ("simulated", 50)):
        log, window = logs[name]
        options = {"window": window, "measure": "disjoint", "top": top, "min_size": 2, "max_size": 5, "repeats": False}
        plain, _ = best_time(lambda log=log, options=options: epimine.mine(log, **options), 1)
        scored, table = best_time(lambda log=log, options=options: epimine.mine(log, score=True, **options), 1)
        rows.append((name, table.height, plain, scored))
    print_table(("mine", "rows", "seconds", "seconds with --score"), rows)
