"""How well `causes` and `cascades` find what is known to be true, and how long they take."""

import json
import secrets
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import EPIMINE, LOGS, Bench, best_time, print_table, run_process

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from simulated_causes import CHAIN, FORK, WEEK, best_gap_rule, cascading, f1_of, pairwise_f1
from simulated_logs import UNRELATED

WINDOW = 1024
TTPM_SECONDS = 90
LEAST_F1 = {"synthetic30": 0.95, "pcic4": 0.95, "wireless": 0.6, "microwave": None}
UNRELATED_RUNS = {"bursts and a daily rhythm": 10, "storms": 5, "nightly jobs": 5, "short sessions": 5}
SHAPE_RUNS, CASCADE_RUNS = 5, 5

Links = set[tuple[str, str]]


def run(bench: Bench) -> None:
    first_seed = secrets.randbelow(10**9)  # fresh each time, so that the method cannot be fitted to them
    print(f"\nSimulations use the seeds from {first_seed}.")
    published_graphs(bench)
    false_links(bench, first_seed)
    simulated_cascades(bench, first_seed)
    growth(bench, first_seed)


def read(table: pl.DataFrame) -> epimine.EventLog:
    return epimine.read(table, time="time", event="type", by="group")


def links_of(table: pl.DataFrame) -> Links:
    return set(table.select("cause", "effect").rows())


def published_graphs(bench: Bench) -> None:
    rows, cases = [], {}
    for name in LEAST_F1:
        stem = bench.data / "telecom" / name
        log, topology = epimine.read(f"{stem}.csv", **LOGS["wireless"][1]), Path(f"{stem}-topology.csv")
        options = {"window": WINDOW, "topology": topology if topology.exists() else None}
        seconds, table = best_time(lambda log=log, options=options: epimine.causes(log, **options), 2)
        matrix, found = np.load(f"{stem}-causes.npy"), links_of(table)
        truth = {(str(cause), str(effect)) for cause, effect in np.argwhere(matrix)}
        every_pair = 2 * len(truth) / (len(truth) + len(matrix) * (len(matrix) - 1))
        rows.append(
            (name, len(log), len(truth), len(found), len(found & truth), f1_of(found, truth), every_pair, seconds)
        )
        cases[name] = log, found, truth, seconds
    print_table(("log", "events", "published links", "found", "in both", "F1", "F1 of every pair", "seconds"), rows)
    for name, least in LEAST_F1.items():
        if least:
            bench.goal(f"F1 on {name}", f1_of(*cases[name][1:3]), at_least=least)

    breakdowns = [breakdown(*cases[name][:3]) for name in ("wireless", "microwave")]
    print_table(("", "wireless", "microwave"), [(what, *(each[what] for each in breakdowns)) for what in breakdowns[0]])
    if bench.large:
        against_ttpm(bench, *cases["wireless"][2:])


def with_paths(links: Links) -> Links:
    """Every pair that a path joins."""
    while more := {(a, d) for a, b in links for c, d in links if b == c} - links:
        links = links | more
    return links


def breakdown(log: epimine.EventLog, found: Links, truth: Links) -> dict[str, float]:
    """Where the published graph and ours part."""
    paths = with_paths(truth)
    direct = truth - {(a, d) for a, b in truth for c, d in paths if b == c}
    reversed_links = sorted(link for link in found if link[::-1] in truth)

    def supports(links: list[tuple[str, str]], window: int) -> np.ndarray:
        counts = (epimine.count(log, f"{a} -> {b}", window=window, measure="minimal") for a, b in links)
        return np.array([table["support"].item() for table in counts])

    ours, theirs = supports(reversed_links, 60), supports([link[::-1] for link in reversed_links], 60)
    return {
        "published links that no other published path implies": len(direct),
        "F1 of exactly those": f1_of(direct, truth),
        "of those, found": len(direct & found),
        "of those, found in reverse": len(direct & {link[::-1] for link in found}),
        "published links that occur under 10 times, in one device and the window": int(
            (supports(sorted(truth), WINDOW) < 10).sum()
        ),
        "found links whose reverse is published": len(reversed_links),
        "of those, more often in our order than in the published one, within 60 s": int((ours > theirs).sum()),
        "F1 of every pair that a path of found links joins": f1_of(with_paths(found), truth),
    }


def against_ttpm(bench: Bench, truth: Links, seconds: float) -> None:
    command = [sys.executable, Path(__file__).parents[1] / "ttpm.py", bench.data / LOGS["wireless"][0]]
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=TTPM_SECONDS)
    except subprocess.TimeoutExpired:
        theirs = TTPM_SECONDS
        print(f"- TTPM's process was stopped unfinished after {theirs} s, so the next figure is a lower bound.")
    else:
        peer = json.loads(done.stdout.splitlines()[-1])
        theirs = peer["seconds"]
        print(f"- TTPM took {theirs:.0f} s, and its F1 is {f1_of(set(map(tuple, peer['links'])), truth):.3f}.")
    bench.goal("TTPM's time over epimine's on wireless", theirs / seconds, at_least=100)


def false_links(bench: Bench, first_seed: int) -> None:
    rows = []
    for kind, runs in UNRELATED_RUNS.items():
        logs = (read(UNRELATED[kind][0](first_seed + number)) for number in range(runs))
        rows.append(
            (f"unrelated: {kind}", runs, sum(epimine.causes(log, window=WINDOW).height for log in logs) / runs, 0)
        )
    for name, shape in (("chain", CHAIN), ("fork", FORK)):
        truths = [cascading(first_seed + number, shape, types=5, crossing=0) for number in range(SHAPE_RUNS)]
        pairs = [(links_of(epimine.causes(read(truth.table), window=WINDOW)), truth.links) for truth in truths]
        false, missed = (sum(len(pair[side] - pair[1 - side]) for pair in pairs) / SHAPE_RUNS for side in (0, 1))
        rows.append((f"a {name} of five types", SHAPE_RUNS, false, missed))
    print_table(("simulation", "logs", "false links a log", "missed links a log"), rows)
    bench.goal("false links a log among independent bursty types with a daily rhythm", rows[0][2], at_most=1)
    bench.goal("false and missed links a log in chains and forks", sum(sum(row[2:]) for row in rows[-2:]), at_most=0)


def simulated_cascades(bench: Bench, first_seed: int) -> None:
    rows, differing = [], 0
    for number in range(CASCADE_RUNS):
        truth = cascading(first_seed + number)
        found = epimine.find_cascades(read(truth.table), window=WINDOW, topology=truth.topology)
        table, score = found.to_frame(), pairwise_f1(found.members()["cascade"], truth.table["cascade"])
        replay = epimine.alert_tables(truth.table, model=found.model, min_events=1)
        seconds, lines = best_time(lambda replay=replay: pl.concat(replay), 1)
        differing += not lines.filter(state="closed").drop("state").sort("start", "cascade").equals(table)
        graph = f1_of(links_of(found.model.to_frame()), truth.links)
        rows.append((len(found.log), table.height, graph, score, best_gap_rule(truth.table), len(found.log) / seconds))
    header = (
        "events",
        "cascades, of 10,000",
        "F1 of links",
        "pairwise F1",
        "best gap rule",
        "events a second in watch",
    )
    print_table(header, rows)
    bench.goal("lowest pairwise F1 of cascades", min(row[3] for row in rows), at_least=0.9)
    bench.goal("its least lead over the best gap rule", min(row[3] - row[4] for row in rows), at_least=0.1)
    bench.goal("replays through watch that differ", differing, at_most=0)


def growth(bench: Bench, seed: int) -> None:
    """Whole commands, with a topology. Each log is the start of a longer one, so that it has exactly so many events."""
    rows = []
    for types, sizes in ((100, (250_000, 1_000_000)), (1000, (200_000,))):
        truth = cascading(seed, types=types, groups=100, roots=sizes[-1], span=sizes[-1] * WEEK // 25_000)
        truth.topology.write_csv(bench.scratch / "links.csv")
        for size in sizes:
            truth.table.head(size).write_csv(bench.scratch / "log.csv")
            command = [*EPIMINE, "causes", bench.scratch / "log.csv", "--event", "type", "--by", "group"]
            command += ["--window", WINDOW, "--topology", bench.scratch / "links.csv", "-o", bench.scratch / "out.csv"]
            seconds, peak = run_process(command)
            rows.append(
                (size, types, f1_of(links_of(pl.read_csv(bench.scratch / "out.csv")), truth.links), seconds, peak / 1e9)
            )
    print_table(("events", "types", "F1", "seconds", "GB"), rows)
    bench.goal("seconds for a million events of 100 types", rows[1][3], at_most=30)
    bench.goal("their GB", rows[1][4], at_most=2)
    bench.goal("their time over that of a quarter of them", rows[1][3] / rows[0][3], at_most=5)
