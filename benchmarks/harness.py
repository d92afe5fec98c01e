"""What every suite shares: timing, peak memory, tables and goals."""

import gc
import math
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import polars as pl

import epimine

EPIMINE = [sys.executable, "-m", "epimine"]

# How each public log is read.
_TELECOM = {"time": "start_timestamp", "event": "alarm_id", "by": "device_id"}
LOGS: dict[str, tuple[str, dict[str, Any]]] = {
    "wireless": ("telecom/wireless.csv", _TELECOM),
    "microwave": ("telecom/microwave.csv", _TELECOM),
    "machines": ("machines/PdM_*.csv", {"time": "datetime", "event": ["errorID", "failure"], "by": "machineID"}),
    "turbines": ("turbines/event_data.csv", {"time": "time_on", "event": "code", "by": "turbine_num"}),
    "sepsis": ("sepsis/sepsis.csv", {"time": "Complete Timestamp", "event": "Activity", "by": "Case ID"}),
    "helpdesk": ("helpdesk/Helpdesk.xes.gz", {}),
    "hdfs": (
        "logs/hdfs_events_2percent.parquet",
        {"time": "m_timestamp", "event": "m_message", "templates": True, "by": "seq_id"},
    ),
    "openstack": ("logs/OpenStack_2k.log", {}),
    "zookeeper": ("logs/Zookeeper_2k.log", {}),
    "moby-dick": ("text/moby-dick.txt", {"tokens": "words"}),
    "lambda": ("text/lambda_virus.fa", {"tokens": "chars"}),
}
_LOGHUB = {name.lower(): name for name in ("Linux", "OpenSSH", "Proxifier", "Spark", "Windows")}


@dataclass
class Bench:
    data: Path
    scratch: Path
    large: bool
    missed: list[str] = field(default_factory=list)

    def log(self, name: str, **more: Any) -> epimine.EventLog:
        path, options = LOGS[name]
        return epimine.read(str(self.data / path), **(options | more))

    def input(self, name: str) -> epimine.EventLog:
        """One of `LOGS` or of Loghub's labelled samples, or parts of a text, as in "lambda codons"."""
        source, _, part = name.partition(" ")
        if part in ("sentences", "paragraphs"):
            return self.novel_in(part)
        if part == "letters":
            letters = re.findall("[a-z]", self.novel())[:300_000]
            return epimine.read({"time": range(len(letters)), "type": letters})
        if part == "codons":
            codons = re.findall("...", "".join(self.log(source).to_frame()["type"]))
            return epimine.read({"time": range(len(codons)), "type": codons})
        if source in _LOGHUB:
            path = self.data / "logs" / f"{_LOGHUB[source]}_2k.log_structured.csv"
            return epimine.read(path, time="LineId", event="EventId")
        return self.log(source)

    def novel(self) -> str:
        return (self.data / LOGS["moby-dick"][0]).read_text(encoding="utf-8").lower()

    def novel_in(self, parts: str) -> epimine.EventLog:
        """Moby-Dick's words, with its "sentences" or its "paragraphs" as groups."""
        pieces = re.split({"sentences": r"[.!?]", "paragraphs": r"\n\n"}[parts], self.novel())
        words = pl.DataFrame({"type": pieces}).with_row_index("group")
        words = words.with_columns(pl.col("type").str.extract_all(r"\w+")).explode("type").drop_nulls()
        return epimine.read(words.with_row_index("time"), time="time", event="type", by="group")

    def goal(self, what: str, value: float, *, at_least: float = -math.inf, at_most: float = math.inf) -> None:
        """Print a figure beside its goal, and remember a miss."""
        met = at_least <= value <= at_most
        bound = f"at least {at_least:,}" if at_least > -math.inf else f"at most {at_most:,}"
        line = f"- {_capitalised(what)}: {_cell(value)} (goal: {bound})"
        print(line if met else f"{line} **Missed.**", flush=True)
        if not met:
            self.missed.append(line)


def best_time(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The shortest of several runs, in seconds, and the last run's result."""
    best, result = math.inf, None
    for _ in range(repeats):
        result = None
        gc.collect()
        began = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - began)
    return best, result


def best_times(works: Sequence[Callable[[], Any]], repeats: int) -> list[float]:
    """The shortest run of each. They take turns, so that a slow spell of the machine does not fall on one alone."""
    rounds = [[best_time(work, 1)[0] for work in works] for _ in range(repeats)]
    return list(map(min, zip(*rounds, strict=True)))


# A child's peak starts at its parent's size, so a small process stands between the benchmark and the command.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - began, peak, status)
"""


def run_process(
    command: Sequence[Any], stdin: IO[bytes] | None = None, env: dict[str, str] | None = None, status: int = 0
) -> tuple[float, int]:
    """The seconds and the peak resident bytes of a command, which must exit with `status`."""
    measuring = [sys.executable, "-c", _MEASURE, *map(str, command)]
    done = subprocess.run(measuring, stdin=stdin, env=env, capture_output=True, text=True, check=True)
    seconds, peak, got = done.stdout.split()
    if int(got) != status:
        raise RuntimeError(f"{command} exited with {got}:\n{done.stderr}")
    return float(seconds), int(peak)


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print("\n| " + " | ".join(map(_capitalised, header)) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(_cell, row)) + " |", flush=True)
    print()


def _capitalised(text: str) -> str:
    return text if text.startswith(("epimine", "polars")) else text[:1].upper() + text[1:]


def _cell(value: Any) -> str:
    if isinstance(value, int) or (isinstance(value, float) and value >= 100):
        return f"{value:,.0f}"
    return f"{value:.3g}" if isinstance(value, float) else str(value)
