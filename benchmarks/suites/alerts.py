"""Warning rules on the public logs, and the speed, delay and memory of `watch` and of counting a pipe."""

import json
import random
import statistics
import subprocess
import time
from typing import Any

import polars as pl

import epimine
from benchmarks.harness import EPIMINE, Bench, best_time, print_table
from benchmarks.pipes import BLOCK, COLUMNS, HEADER, block_of, measure_piped, piped
from epimine.alerts.verdict import verdict
from epimine.api.predict import backtest


def run(bench: Bench) -> None:
    machines(bench)
    turbines(bench)
    speed(bench)
    delay(bench)
    memory(bench)


def machines(bench: Bench) -> None:
    log, model, replay = bench.log("machines"), bench.scratch / "model.json", bench.scratch / "replay.csv"
    options: dict[str, Any] = {"target": "comp2", "window": "2h", "horizon": "24h"}
    seconds, rules = best_time(lambda: epimine.predict(log, save=model, **options), 2)
    found = backtest(log, **options)
    print(f"\nMachines, --window 2h --horizon 24h, in {seconds:.2f} s:")
    _print_scores(pl.concat([rules, found.comparison()]))
    first = rules.row(0, named=True)
    bench.goal("the first rule is {error2, error3}", int(first["episode"] == "{error2, error3}"), at_least=1)
    bench.goal("its precision on the later data", first["precision"], at_least=0.9)
    bench.goal("its recall on the later data", first["recall"], at_least=0.95)

    scored = set(found.alerts().select("time", "group", "episode").rows())
    split, last = log.clock.times(pl.Series([found.split, found.last - found.timing.horizon]))
    events = log.to_frame().sort("time", "row")
    for name, part in (("the whole log", events), ("the later part", events.filter(pl.col("time") >= split))):
        part.write_csv(replay)
        alerts = epimine.watch(replay, model=model, time="time", event="type", by="group")
        raised = {(each["time"], each["group"], each["episode"]) for each in alerts if split <= each["time"] <= last}
        bench.goal(
            f"of {len(scored)} scored alerts, those that differ when {name} is watched", len(raised ^ scored), at_most=0
        )


def turbines(bench: Bench) -> None:
    log = bench.log("turbines", keep_columns="stop_cat")
    targets = ["stop_cat=fault_pt", "stop_cat=fault_fc", "stop_cat!=ok"]
    for window, horizon in (("10m", "1h"), ("1h", "6h")):
        found = backtest(log, target_where=targets, window=window, horizon=horizon)
        print(f"\nTurbines, --window {window} --horizon {horizon}:")
        _print_scores(pl.concat([found.to_frame(), found.comparison()]).sort("target", maintain_order=True))
        for outcome in found.outcomes:
            print("-", *verdict(found, outcome))


def _print_scores(frame: pl.DataFrame) -> None:
    names = ["target", "episode", "alerts", "hits", "precision", "incidents", "caught", "recall", "lead_time"]
    print_table(names, (["" if value is None else value for value in row] for row in frame.select(names).rows()))


def _rules(types: int) -> list[str]:
    """A hundred serial, parallel and composite episodes of two or three events."""
    rng, rules = random.Random(types), {}
    while len(rules) < 100:
        shape = rng.choice(["{} -> {}", "{} -> {} -> {}", "{{{}, {}}}", "{{{}, {}, {}}}", "{} -> {{{}, {}}}"])
        rules[epimine.parse(shape.format(*(f"T{code}" for code in rng.sample(range(types), 3)))).text] = None
    return [part for rule in rules for part in ("--episode", rule)]


def speed(bench: Bench) -> None:
    """Whole processes on a pipe of CSV, start-up included. A window holds about five events of a group."""
    events, rows, rates = 3_000_000, [], []
    for name, types, groups, window in (("1", 50, 1, 5), ("1,000", 50, 1000, 5000), ("ever new", 50, None, 50)):
        block, rules = block_of(types, groups), [*_rules(types), "--window", str(window)]
        watch = ["watch", *rules, "--target", "T0", "--horizon", str(2 * window)]
        with piped(block, BLOCK) as pipe:  # which also warms the cache
            sample = subprocess.run([*EPIMINE, *watch, *COLUMNS], stdin=pipe, capture_output=True, check=True)
        rates.append(events / measure_piped(watch, block, events)[0])
        counting = events / measure_piped(["count", "-", *rules, "--measure", "minimal"], block, events)[0]
        rows.append([name, sample.stdout.count(b"\n") / BLOCK, rates[-1], counting])
    print(f"\n100 rules over 50 types, on {events:,} piped events:")
    print_table(["groups", "alerts per event", "`watch`, events/s", "`count -`, events/s"], rows)
    bench.goal("watch with 100 rules, slowest case, events a second", min(rates), at_least=500_000)


def delay(bench: Bench) -> None:
    """From writing a row to reading its alert. The target makes each alert wait for the rest of its tick."""
    command = [*EPIMINE, "watch", *COLUMNS, *_rules(50), "--episode", "A -> B", "--window", "5"]
    command += ["--target", "T0", "--horizon", "5", "--checkpoint", str(bench.scratch / "state")]
    delays = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdin
        assert process.stdout
        process.stdin.write(HEADER)
        for tick in range(0, 310, 10):
            for row in (b"%d,g,A\n" % tick, b"%d,g,B\n" % (tick + 1)):
                time.sleep(0.03)
                began = time.perf_counter()
                process.stdin.write(row)
                process.stdin.flush()
            assert json.loads(process.stdout.readline())["time"] == tick + 1
            delays.append(1000 * (time.perf_counter() - began))
    delays = delays[1:]  # the first row was written while the process was starting
    print(f"- Median delay of {len(delays)} alerts on a slow pipe: {statistics.median(delays):.0f} ms")
    bench.goal("longest delay, ms", max(delays), at_most=100)


def memory(bench: Bench) -> None:
    block = block_of(50, None)
    command = ["watch", *_rules(50), "--window", "50", "--target", "T0", "--horizon", "100"]
    sizes = (5_000_000, 50_000_000) if bench.large else (3_000_000, 12_000_000)
    peaks = [measure_piped(command, block, events)[1] / 1e6 for events in sizes]
    print_table(["events, in ever-new groups", "peak MB of `watch`"], zip(sizes, peaks, strict=True))
    bench.goal(f"peak memory at {sizes[1]:,} events over that at {sizes[0]:,}", peaks[1] / peaks[0], at_most=1.15)
