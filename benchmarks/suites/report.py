"""The size of the page that `report` writes, and how long the command takes."""

import sys
from pathlib import Path

import epimine
from benchmarks.harness import EPIMINE, Bench, best_time, print_table, run_process

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from simulated_logs import WINDOW, crowded

LOGS = ("turbines", "sepsis", "microwave", "hdfs", "moby-dick")


def run(bench: Bench) -> None:
    rows = []
    for name in LOGS:
        log = bench.log(name)
        seconds, page = best_time(lambda log=log: epimine.report(log), 2)
        rows.append((name, len(log), len(log.type_names), seconds, len(page.html.encode()) / 1e6))
    print_table(("report, from Python, with no window", "events", "types", "seconds", "MB"), rows)

    source, page_file = bench.scratch / "crowded.csv", bench.scratch / "report.html"
    crowded(0, events=1_000_000).write_csv(source)
    reading = ["--time", "time", "--time-unit", "s", "--event", "type", "--by", "group"]
    warning = ["--target", "alarm 9", "--horizon", "10m"]
    seconds, peak = run_process(
        [*EPIMINE, "report", source, *reading, "--window", f"{WINDOW}s", *warning, "-o", page_file]
    )
    size = page_file.stat().st_size / 1e6
    header = ("report, the whole command", "seconds", "peak MB", "page MB")
    print_table(header, [("a million events of 400 types, with a target", seconds, peak / 1e6, size)])
    bench.goal("page for a million events, MB", size, at_most=2)
