"""Reading: its speed beside Polars', its memory, the public logs' counts, and the templates beside Loghub's."""

import random
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import EPIMINE, Bench, best_time, best_times, print_table, run_process

ROWS = 10_000_000
SHAPED_ROWS = 1_000_000
RAW_LINES = 600_000
# The rows, and where it gives them the groups, that the data folder's own list states.
PUBLISHED = {
    "wireless": (34_838, None),
    "microwave": (64_598, None),
    "machines": (3_919 + 761, 100),
    "turbines": (5_604, None),
    "sepsis": (15_214, None),
    "helpdesk": (21_348, 4_580),
    "hdfs": (222_579, None),
    "openstack": (2_000, None),
    "zookeeper": (2_000, None),
    "lambda": (48_502, None),
}


def run(bench: Bench) -> None:
    public_logs(bench)
    large_csv(bench)
    turbine_durations(bench)
    shaping(bench)
    raw_lines(bench)
    template_agreement(bench)


def public_logs(bench: Bench) -> None:
    table, wrong = [], 0
    for name, (rows, groups) in PUBLISHED.items():
        seconds, log = best_time(lambda name=name: bench.log(name), 2)
        wrong += log.origin.rows != rows or log.group_count != (groups or log.group_count)
        table.append((name, log.origin.rows, len(log), len(log.type_names), log.group_count, seconds))
    print_table(("log", "rows", "events", "types", "groups", "seconds to read"), table)
    bench.goal("public logs whose counts differ from the published ones", wrong, at_most=0)


def large_csv(bench: Bench) -> None:
    chance, path = np.random.default_rng(0), bench.scratch / "large.csv"
    seconds = 1_700_000_000 + np.cumsum(chance.integers(0, 4, ROWS))
    pl.DataFrame(
        {
            "time": pl.Series(seconds * 1000).cast(pl.Datetime("ms")),
            "site": pl.Series([f"site-{n}" for n in range(200)]).gather(chance.integers(0, 200, ROWS)),
            "alarm": pl.Series([f"Alarm number {n}" for n in range(50)]).gather(chance.integers(0, 50, ROWS)),
        }
    ).write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S")
    schema = {"time": pl.Datetime("us"), "site": pl.String, "alarm": pl.String}
    theirs = best_time(lambda: pl.read_csv(path, schema=schema).height, 2)[0]
    ours = best_time(lambda: len(epimine.read(path, by="site")), 2)[0]
    peak = run_process([*EPIMINE, "inspect", path, "--by", "site"])[1]
    path.unlink()
    print_table(
        ("CSV rows", "polars.read_csv, s", "epimine.read by site, s", "peak bytes a row of `epimine inspect`"),
        [(ROWS, theirs, ours, peak / ROWS)],
    )
    bench.goal("time to read a sorted CSV with ISO times, as a multiple of Polars'", ours / theirs, at_most=2)


def turbine_durations(bench: Bench) -> None:
    types = epimine.inspect(bench.log("turbines", until="time_off", ties="row-order"), types=True)
    for column, what, expected in (("fleeting", "under 5 s", 883), ("standing", "24 h or more", 196)):
        bench.goal(f"turbine alarms that last {what}", types[column].sum(), at_least=expected, at_most=expected)


def shaping(bench: Bench) -> None:
    """Each option against reading the same file without it. Those that need durations are set against --until."""
    chance, path, lines = np.random.default_rng(0), bench.scratch / "alarms.csv", bench.scratch / "sequences.txt"
    seconds = 1_700_000_000 + np.cumsum(chance.integers(0, 4, SHAPED_ROWS))
    ends = seconds + chance.exponential(600, SHAPED_ROWS).astype(np.int64)
    table = pl.DataFrame(
        {
            "time": pl.Series(seconds * 1000).cast(pl.Datetime("ms")),
            "site": pl.Series([f"site-{n}" for n in range(200)]).gather(chance.integers(0, 200, SHAPED_ROWS)),
            "alarm": pl.Series([f"Alarm-{n}" for n in range(50)]).gather(chance.integers(0, 50, SHAPED_ROWS)),
            "cleared": pl.Series(ends * 1000).cast(pl.Datetime("ms")),
            "state": pl.Series(["ON", "OFF"]).gather(chance.integers(0, 2, SHAPED_ROWS)),
            "size": chance.integers(0, 1500, SHAPED_ROWS) / 10,
        }
    )
    table.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S")
    lines.write_text(
        "\n".join(table.group_by(pl.int_range(pl.len()) // 20).agg(pl.col("alarm").str.join(" "))["alarm"])
    )
    until = {"until": "cleared"}
    cases = {
        "no option": ({}, "no option"),
        "--until": (until, "no option"),
        "--state": ({"state": "state=ON/OFF"}, "no option"),
        "--min-duration": (until | {"min_duration": "1m"}, "--until"),
        "--max-duration": (until | {"max_duration": "1h"}, "--until"),
        "--with-ends": (until | {"with_ends": True}, "--until"),
        "--session-gap": ({"session_gap": "10m"}, "no option"),
        "--period": ({"period": "1d"}, "no option"),
        "--in-order": ({"in_order": True}, "no option"),
        "--by-file": ({"by_file": True}, "no option"),
        "--where size>=50": ({"where": "size>=50"}, "no option"),
        "--bins": ({"bins": "size=50,100"}, "no option"),
    }
    works = {
        name: partial(epimine.read, path, by="site", event="alarm", **options) for name, (options, _) in cases.items()
    }
    works["sequences"] = partial(epimine.read, lines, input_format="sequences")
    times = dict(zip(works, best_times(list(works.values()), 3), strict=True))
    bases = {name: base for name, (_, base) in cases.items()} | {"sequences": "no option"}
    rows = [(name, times[name], base, times[name] / times[base]) for name, base in bases.items()]
    path.unlink()
    lines.unlink()
    print_table((f"{SHAPED_ROWS:,} events with", "seconds", "against", "as a multiple"), rows)
    bench.goal("time to read with the slowest option, as a multiple", max(row[-1] for row in rows), at_most=2)


def raw_lines(bench: Bench) -> None:
    """Repeating a sample would let the masks run on few distinct messages, so each copy gets other digits."""
    table, slowdowns, path = [], [], bench.scratch / "raw.log"
    for name in ("OpenStack", "Zookeeper"):
        _write_varied(bench.data / "logs" / f"{name}_2k.log", path)
        log = epimine.read(path)
        seconds, older = best_times([lambda: epimine.read(path), lambda: epimine.read(path, mask_version="0.1")], 3)
        slowdowns.append(seconds / older)
        table.append(
            (name, log.origin.rows, path.stat().st_size // RAW_LINES, len(log.type_names), RAW_LINES / seconds)
        )
    path.unlink()
    print_table(("lines like", "lines", "bytes a line", "types", "lines a second"), table)
    bench.goal("raw lines a second, on the slower log", min(row[-1] for row in table), at_least=500_000)
    bench.goal("time for raw lines, as a multiple of that with the masks of 0.1", max(slowdowns), at_most=1.33)


def _write_varied(sample: Path, path: Path) -> None:
    bodies = [
        line.split(":", 2 if line[0].isdigit() else 4)[-1].partition(" ")[2] for line in sample.read_text().splitlines()
    ]
    prefixes = [line.partition(" ")[0] + " " if line[0].isalpha() else "" for line in sample.read_text().splitlines()]
    chance, time = random.Random(0), datetime(2024, 3, 1)
    with path.open("w") as file:
        for _ in range(RAW_LINES // len(bodies)):
            digits = str.maketrans("0123456789", "".join(chance.sample("0123456789", 10)))
            for prefix, body in zip(prefixes, bodies, strict=True):
                time += timedelta(milliseconds=7)
                file.write(f"{prefix}{time.isoformat(' ', 'milliseconds')} {body.translate(digits)}\n")


def template_agreement(bench: Bench) -> None:
    """Grouping accuracy is the share of lines whose template has exactly the lines that Loghub's has."""
    table = []
    for labelled in sorted((bench.data / "logs").glob("*_structured.csv")):
        theirs = _types(epimine.read(labelled, time="LineId", event="EventId"))
        accuracies = []
        for version in ("0.1", None):
            ours = _types(epimine.read(labelled, time="LineId", event="Content", templates=True, mask_version=version))
            both = pl.len().over("ours", "theirs")
            agrees = (both == pl.len().over("ours")) & (both == pl.len().over("theirs"))
            accuracies.append(pl.DataFrame({"ours": ours, "theirs": theirs}).select(agrees.mean()).item())
        table.append((labelled.name.partition("_")[0], ours.n_unique(), theirs.n_unique(), *accuracies))
    print_table(("log", "templates", "Loghub's", "grouping accuracy with the masks of 0.1", "grouping accuracy"), table)
    bench.goal("mean grouping accuracy", sum(row[-1] for row in table) / len(table), at_least=0.82)
    bench.goal("logs that the masks of 0.1 group better", sum(row[-2] > row[-1] for row in table), at_most=0)


def _types(log: epimine.EventLog) -> pl.Series:
    return log.to_frame().sort("row")["type"]
