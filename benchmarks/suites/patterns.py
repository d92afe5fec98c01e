"""Patterns: what they find in a real log, and what they cost beside plain episodes and beside as-of joins."""

import json
import random
import statistics
import subprocess
import time
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import EPIMINE, Bench, best_times, print_table
from benchmarks.pipes import BLOCK, COLUMNS, HEADER, block_of, measure_piped, piped

EVENTS, TYPES, GROUPS = 10_000_000, 20, 100_000
WINDOW = 3_000_000  # ticks, in which a group has about thirty events
# Each form, and the plain episode of its steps. `short` and `long` are a tenth and a half of the window.
FORMS = {
    "{0} | {3} -> {1} -> {2} | {4}": "{0} -> {1} -> {2}",
    "{0} -[{short}..{long}]-> {1} -[..{long}]-> {2}": "{0} -> {1} -> {2}",
    "{0} -> !{3} -> {1} -> !{4} -> {2}": "{0} -> {1} -> {2}",
    "{0} -> !* -> {1}": "{0} -> {1}",
    "{0} -> {1} -> !{3}": "{0} -> {1}",
    "!{3} -[..{long}]-> {0} -> {1}": "{0} -> {1}",
    "{0} -[..{long}]-> !{3}": "{0}",
}


def run(bench: Bench) -> None:
    unfinished_writes(bench)
    rng = np.random.default_rng(0)
    names = pl.Series([f"T{code}" for code in range(TYPES)], dtype=pl.Categorical)
    events = {"time": np.arange(EVENTS), "type": names.gather(rng.integers(0, TYPES, EVENTS))}
    table = pl.DataFrame(events | {"group": rng.integers(0, GROUPS, EVENTS, np.int32)})
    log = epimine.read(table, time="time", event="type", by="group")
    cost(bench, log)
    funnel(bench, log, table)
    del log, table
    watching(bench)
    delay(bench)


def unfinished_writes(bench: Bench) -> None:
    log = bench.log("hdfs", ties="row-order")
    (allocated,) = (name for name in log.type_names if "allocateBlock" in name)
    (finished,) = (name for name in log.type_names if name.startswith("PacketResponder") and "terminating" in name)
    # A few blocks log their allocation last, within the second in which they finish. So "never" looks both ways.
    step, absence = json.dumps(allocated), f"!{json.dumps(finished)}"
    blocks = epimine.find(log, f"{absence} -> {step} -> {absence}")["group"].unique()
    later = epimine.find(log, f"{step} -> {absence}")["group"].n_unique()
    print(f"- HDFS blocks, in row order, that are not finished after they are allocated: {later}")
    labels = pl.read_parquet(bench.data / "logs/hdfs_seqs_2percent.parquet")
    anomalous = labels.filter(pl.col("seq_id").is_in(blocks.implode()), "anomaly").height
    bench.goal("HDFS blocks that are allocated and never finished", len(blocks), at_least=132, at_most=132)
    bench.goal("of those, the ones not labelled anomalous", len(blocks) - anomalous, at_most=0)


def _filled(forms: list[str], count: int, types: int, window: int) -> tuple[list[str], list[str]]:
    """Patterns of the forms in turn, and their plain episodes, of which no two are the same where types allow."""
    rng, pairs = random.Random(count), {}
    for _ in range(100 * count):
        form, names = forms[len(pairs) % len(forms)], [f"T{code}" for code in rng.sample(range(types), 5)]
        pairs.setdefault(FORMS[form].format(*names), form.format(*names, short=window // 10, long=window // 2))
        if len(pairs) == count:
            break
    return list(pairs.values()), list(pairs)


def cost(bench: Bench, log: epimine.EventLog) -> None:
    rows = []
    for form in FORMS:
        ratios = []
        for count in (1, 100):
            both = _filled([form], count, TYPES, WINDOW)
            works = [partial(epimine.count, log, texts, window=WINDOW, measure="minimal") for texts in both]
            seconds, plain_seconds = best_times(works, 2)
            ratios += [seconds, seconds / plain_seconds]
        rows.append([f"`{form.format(*'ABCXY', short='a', long='b')}`".replace("|", "\\|"), *ratios])
    print(f"\n`count` on {EVENTS:,} loaded events of {TYPES} types, beside the plain episodes of the same steps:")
    print_table(["pattern", "one, s", "over plain", "up to 100, s", "over plain"], rows)
    bench.goal("the dearest pattern over its plain episode", max(max(row[2::2]) for row in rows), at_most=3)


def _funnel_by_joins(table: pl.DataFrame, steps: list[str]) -> list[tuple[int, float | None]]:
    """Each step's events look back for the latest match of the steps before. The table is in time order."""
    events = [table.lazy().filter(pl.col("type") == step).select("group", "time") for step in steps]
    reached = events[0].with_columns(start="time")
    results = [reached.select(pl.col("group").n_unique(), delay=None)]
    for step in events[1:]:
        before = reached.select("group", "start", before="time")
        joined = step.join_asof(
            before, left_on="time", right_on="before", by="group", allow_exact_matches=False, check_sortedness=False
        )
        reached = joined.filter(pl.col("time") - pl.col("start") < WINDOW).collect().lazy()
        delays = reached.group_by("group").agg(delay=(pl.col("time") - pl.col("before")).first())
        results.append(delays.select(pl.len(), pl.col("delay").median()))
    return [result.row(0) for result in pl.collect_all(results)]


def funnel(bench: Bench, log: epimine.EventLog, table: pl.DataFrame) -> None:
    steps = [f"T{code}" for code in range(5)]
    ours = partial(epimine.funnel, log, " -> ".join(steps), window=WINDOW)
    theirs = partial(_funnel_by_joins, table, steps)
    differing = sum(one != other for one, other in zip(ours().select("groups", "delay").rows(), theirs(), strict=True))
    seconds, join_seconds = best_times([ours, theirs], 3)
    print(f"- A funnel of five steps over {EVENTS:,} events: {seconds:.2f} s, and by as-of joins {join_seconds:.2f} s")
    bench.goal("its rows that differ from those of the joins", differing, at_most=0)
    bench.goal("its speed over that of the joins", join_seconds / seconds, at_least=1)


def _watch(rules: list[str], window: int) -> list[str]:
    episodes = [part for rule in rules for part in ("--episode", rule)]
    return ["watch", *episodes, "--window", str(window), "--target", "T0", "--horizon", str(2 * window)]


def watching(bench: Bench) -> None:
    """Whole processes on a pipe of CSV, start-up included. A window holds about five events of a group."""
    events, rows = 2_000_000, []
    for name, groups, window in (("1,000", 1000, 5000), ("ever new", None, 50)):
        block, row = block_of(50, groups), [name]
        commands = [_watch(rules, window) for rules in _filled(list(FORMS), 100, 50, window)]
        times = best_times([partial(measure_piped, command, block, events) for command in commands], 3)
        for command, seconds in zip(commands, times, strict=True):
            with piped(block, BLOCK) as pipe:
                sample = subprocess.run([*EPIMINE, *command, *COLUMNS], stdin=pipe, capture_output=True, check=True)
            row += [sample.stdout.count(b"\n") / BLOCK, events / seconds]
        rows.append(row)
    print(f"\n`watch` with 100 rules over 50 types, on {events:,} piped events:")
    print_table(["groups", "patterns: alerts per event", "events/s", "plain: alerts per event", "events/s"], rows)
    bench.goal("its speed with patterns over that with plain rules", min(row[2] / row[4] for row in rows), at_least=0.5)

    command, block = _watch(_filled(list(FORMS), 100, 50, 50)[0], 50), block_of(50, None)
    sizes = (5_000_000, 50_000_000) if bench.large else (2_000_000, 8_000_000)
    peaks = [measure_piped(command, block, events)[1] / 1e6 for events in sizes]
    print_table(["events, in ever-new groups", "peak MB of `watch`"], zip(sizes, peaks, strict=True))
    bench.goal(f"peak memory at {sizes[1]:,} events over that at {sizes[0]:,}", peaks[1] / peaks[0], at_most=1.15)


def delay(bench: Bench) -> None:
    """From a deadline to its alert, while the pipe is silent. Rows are stamped with the seconds since the start."""
    wait, delays = 0.2, []
    rules = [*(rule for number in range(100) for rule in ("--episode", f"T{number} -> !U")), "--window", "1s"]
    command = [*EPIMINE, "watch", *COLUMNS, *rules, "--episode", "A -[..200ms]-> !B"]
    command += ["--checkpoint", str(bench.scratch / "state")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdin
        assert process.stdout
        process.stdin.write(HEADER)
        first = time.perf_counter()
        for number in range(21):
            began = time.perf_counter()
            stamp = datetime(2026, 3, 2) + timedelta(seconds=began - first)
            process.stdin.write(f"{stamp.isoformat(timespec='milliseconds')},g{number},A\n".encode())
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["group"] == f"g{number}"
            delays.append(1000 * (time.perf_counter() - began - wait))
    delays = delays[1:]  # the first row was written while the process was starting
    least, median = min(delays), statistics.median(delays)
    print(f"- Delay of {len(delays)} deadlines on a silent pipe: least {least:.0f} ms, median {median:.0f} ms")
    bench.goal("longest delay, ms", max(delays), at_most=100)
