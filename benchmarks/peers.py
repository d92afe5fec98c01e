"""Running the peers, Desbordante and SPMF, on the same work as epimine.

The peers drop rare types before they search, and so miss episodes that end in one. For equal work, an input keeps
one event in each tick and only the types that reach the threshold, and its groups lie a window apart on one line.
"""

import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import best_time

THREADS = 2

Answer = dict[str, int]


@dataclass(frozen=True)
class Work:
    log: epimine.EventLog
    path: Path  # the same events in the peers' format
    window: int
    support: int


def equal_work(log: epimine.EventLog, window: int, support: int, folder: Path) -> Work:
    steps = np.diff(log.times, prepend=log.times[0])
    steps[log.group_starts[:-1]] = window
    events = pl.DataFrame({"time": np.cumsum(np.minimum(steps, window)), "type": log.types + 1})
    events = events.filter(pl.col("time").is_first_distinct()).filter(pl.len().over("type") >= support)
    return work_of(events, window, support, folder)


def work_of(events: pl.DataFrame, window: int, support: int, folder: Path) -> Work:
    """From a table of integer times, in order, and positive integer types."""
    ticks = events.unique().sort("time", "type").group_by("time", maintain_order=True).agg("type")
    lines = ticks.select(pl.col("type").cast(pl.List(pl.String)).list.join(" "), "time")
    lines.write_csv(folder / "sequence.txt", separator="|", include_header=False)
    return Work(epimine.read(events, time="time", event="type"), folder / "sequence.txt", window, support)


def answer_of(frame: pl.DataFrame) -> Answer:
    return dict(frame.select("episode", "support").iter_rows())


def _text(steps: list[list[Any]]) -> str:
    return " -> ".join(" & ".join(sorted(map(str, step))) for step in steps)


def desbordante(work: Work, algorithm: str = "AFEM", top: int | None = None) -> tuple[float, Answer]:
    """The seconds from loaded data to results in Python, and those results."""
    from desbordante import fem

    getter = {
        "AFEM": "get_frequent_episodes",
        "MaxFEM": "get_max_frequent_episodes",
        "TKE": "get_top_k_frequent_episodes",
    }
    miner = getattr(fem, algorithm)()
    miner.load_data(sequence=str(work.path))
    threshold = {"episodes_num": top} if top else {"minsup": work.support}

    def run() -> list:
        miner.execute(window_size=work.window, threads=THREADS, **threshold)
        return getattr(miner, getter[algorithm])()

    seconds, found = best_time(run, repeats=1)
    return seconds, {_text(steps): support for steps, support in found}


def spmf(work: Work, algorithm: str) -> tuple[float, Answer]:
    """SPMF's own figure for its seconds, which leaves out Java's start, and its results."""
    jar = next(Path(find_spec("spmf").origin).parent.rglob("spmf.jar"))
    output = work.path.with_name("spmf.txt")
    command = ["java", "-Xmx8g", "-jar", jar, "run", algorithm, work.path, output, work.support, work.window, "false"]
    printed = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    milliseconds = next(line for line in printed.stdout.splitlines() if "Total time" in line)
    answer = {}
    for line in output.read_text().splitlines():
        episode, support = line.split("#SUP")
        answer[_text([step.split() for step in episode.split("-1") if step.strip()])] = int(support.strip(": "))
    return int("".join(filter(str.isdigit, milliseconds))) / 1000, answer
