"""Serial `mine` beside LCM_seq, from a loaded log to the sorted table.

LCM_seq knows only the order of events, so each input has its events in the order of their rows, one tick apart. Its
time includes reading and writing its files. Under `head` it leaves out the episodes that have an infrequent suffix;
epimine is timed with them, and compared without them.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from importlib import metadata, util
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import EPIMINE, LOGS, Bench, best_time, best_times, geometric_mean, print_table, run_process
from benchmarks.peers import THREADS


class Input(NamedTuple):
    name: str
    window: int | None  # under `head`; None is `groups` with no window
    support: int


TUNED_ON = [
    Input("moby-dick", 15, 30),
    Input("lambda", 20, 1000),
    Input("moby-dick letters", 12, 1500),
    Input("moby-dick sentences", None, 40),
    Input("sepsis", None, 50),
    Input("microwave", 20, 8235),
    Input("wireless", 15, 145),
    Input("turbines", 25, 95),
    Input("hdfs", None, 6110),
    Input("zookeeper", 20, 21),
]
# Each support is the first, falling by a tenth at a time, at which the peer took a quarter of a second. They were
# fixed before epimine was timed on them. One that is ever tuned on moves to the list above.
HELD_OUT = [
    Input("machines", 20, 54),
    Input("machines", None, 76),
    Input("moby-dick paragraphs", None, 765),
    Input("lambda codons", 20, 4),
    Input("openstack", 20, 19),
    Input("openssh", 20, 242),
    Input("linux", 20, 3),
    Input("spark", 20, 19),
    Input("windows", 20, 442),
    Input("proxifier", 20, 2),
]
# Logs with their own times, ties and gaps, and a window for each.
REAL_TIMES = {"microwave": 600, "wireless": 1200, "turbines": "6h", "sepsis": "30d"}
_ROWS = 20_000
_LETTERS = 300_000


def run(bench: Bench) -> None:
    header = ["Measure", "Window", "Support", "Episodes", "The peer's", "LCM_seq, ms", "One thread, ms", "Two, ms"]
    split = {"tuned on": TUNED_ON, "held out": HELD_OUT}
    results = {title: [_against_peer(bench, each) for each in inputs] for title, inputs in split.items()}
    for title, rows in results.items():
        print_table([f"Input ({title})", *header, "Ratio, one", "Ratio, two"], rows)
        print(f"- Times faster, {title}, geometric mean: {geometric_mean(row[-1] for row in rows):.1f}")
    rows = [row for rows in results.values() for row in rows]
    print(f"- Times faster on one thread, geometric mean: {geometric_mean(row[-2] for row in rows):.1f}")
    bench.goal("times faster than LCM_seq, geometric mean", geometric_mean(row[-1] for row in rows), at_least=25)
    bench.goal("times faster than LCM_seq, least", min(row[-1] for row in rows), at_least=8)
    _other_options(bench)
    _small_answers(bench)


def _in_row_order(bench: Bench, name: str) -> epimine.EventLog:
    if name == "moby-dick letters":
        events = bench.log("moby-dick", tokens="chars").to_frame().head(_LETTERS)
        events = events.with_columns(pl.col("type").str.replace(r"^\s$", "space"))
    elif name in LOGS:
        events = bench.log(name, ties="row-order").to_frame()
    else:
        return bench.input(name)
    events = events.select("type", pl.col("group").fill_null("all")).with_row_index("time")
    return epimine.read(events, time="time", event="type", by="group")


def _against_peer(bench: Bench, given: Input) -> list[Any]:
    log, measure = _in_row_order(bench, given.name), "head" if given.window else "groups"
    options = {"window": given.window or "inf", "measure": measure, "min_support": given.support}
    mine = partial(epimine.mine, log, **options)
    found = mine()
    one, two = best_times([partial(mine, threads=1), partial(mine, threads=THREADS)], repeats=5)
    theirs, answer = _lcm_seq(bench, log, given)
    ours = dict(found.select("episode", "support").iter_rows())
    assert answer == (_with_frequent_suffixes(ours) if given.window else ours), f"the answers on {given.name} differ"
    times = [1000 * seconds for seconds in (theirs, one, two)]
    sizes = [options["window"], given.support, found.height, len(answer)]
    return [given.name, measure, *sizes, *times, theirs / one, theirs / two]


def _with_frequent_suffixes(answer: dict[str, int]) -> dict[str, int]:
    """A name with an arrow in it stands in quotes."""
    kept: dict[str, int] = {}
    for episode in sorted(answer, key=len):
        suffix = re.sub(r'^("(\\.|[^"\\])*"|.*?)( -> |$)', "", episode, count=1)
        if not suffix or suffix in kept:
            kept[episode] = answer[episode]
    return kept


@cache
def _peer() -> ModuleType:
    """The package around it needs Boost, so the library is loaded by its path."""
    library = next(file for file in metadata.files("nysol") if file.name.startswith("_lcmseqlib."))
    return util.module_from_spec(util.spec_from_file_location("_lcmseqlib", library.locate()))


def _lcm_seq(bench: Bench, log: epimine.EventLog, given: Input) -> tuple[float, dict[str, int]]:
    """It counts last events, so for `head` it reads the sequences backwards."""
    source, target = bench.scratch / "sequences.txt", bench.scratch / "patterns.txt"
    direction = -1 if given.window else 1
    sequences = np.split(log.types, log.group_starts[1:-1])
    source.write_text("".join(" ".join(map(str, codes[::direction])) + "\n" for codes in sequences))
    task = ["Ff_", "-G", str(given.window)] if given.window else ["Cf_"]
    seconds, _ = best_time(partial(_peer().lcmseq_run, [*task, str(source), str(given.support), str(target)]), 2)
    texts, answer = [epimine.episodes.quote(name) for name in log.type_names], {}
    for line in target.read_text().splitlines():
        *codes, support = line.split()
        if codes:
            answer[" -> ".join(texts[int(code)] for code in codes[::direction])] = int(support.strip("()"))
    return seconds, answer


def _for_rows(log: epimine.EventLog, rows: int, **options: Any) -> Callable[[], pl.DataFrame]:
    """A search at the threshold that gives about so many rows."""
    support = epimine.mine(log, top=rows, **options)["support"][-1]
    return partial(epimine.mine, log, min_support=support + 1, threads=THREADS, **options)


def _other_options(bench: Bench) -> None:
    cases = [(each.name, _in_row_order(bench, each.name), each.window) for each in TUNED_ON[:3]]
    cases += [(f"{name}, real times", bench.log(name), window) for name, window in REAL_TIMES.items()]
    rows = []
    for name, log, window in cases:
        for_rows = partial(_for_rows, log, _ROWS, window=window)
        searches = [
            for_rows(measure="head"),
            for_rows(),
            partial(epimine.mine, log, window=window, top=_ROWS, threads=THREADS),
            for_rows(measure="disjoint"),
            for_rows(min_size=3),
        ]
        seconds = best_times(searches, repeats=3)
        rows.append([name, window, *(1000 * each for each in seconds), seconds[1] / seconds[0]])
    print(f"\nMilliseconds for about {_ROWS:,} rows.")
    header = ["Input", "Window", "`head`", "`windows`", "`--top`", "`disjoint`", "`--min-size 3`", "`windows` / `head`"]
    print_table(header, rows)
    bench.goal("`windows` against `head`, most", max(row[-1] for row in rows), at_most=2)


def _small_answers(bench: Bench) -> None:
    steps = np.tile(np.arange(40), 20)
    twins = epimine.read({"time": steps, "type": steps, "group": np.repeat(np.arange(20), 40)}, by="group")
    closed = partial(epimine.mine, twins, window="inf", measure="groups", min_support=10, keep="closed")
    seconds, found = best_time(closed)
    assert found.height == 1
    bench.goal("seconds for the one closed episode of 20 equal groups", seconds, at_most=1)
    genome = [*EPIMINE, "mine", bench.data / LOGS["lambda"][0], "--tokens", "chars", "--window", 200]
    for options in (["--min-size", 30, "--top", 10], ["--top", 3_000_000]):
        seconds, _ = run_process([*genome, *options], status=2)
        bench.goal(f"seconds until lambda with {' '.join(map(str, options))} is refused", seconds, at_most=60)
