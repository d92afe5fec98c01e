"""Every command, kind, measure, constraint and format, on a small input, a large one and ten times that.

Answers have a fixed number of rows where they can, so that time should grow as the input does and no faster.
"""

import gzip
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

import epimine
from benchmarks import simulated
from benchmarks.harness import EPIMINE, Bench, best_times, print_table, run_process

COLUMNS = {"time": "time", "event": "type", "by": "group"}
CHAIN, NESTED = "alarm 20 -> alarm 21 -> alarm 22", "alarm 0 -> {alarm 1, alarm 2 -> alarm 3}"
PATTERN = "alarm 20 -[..60]-> alarm 21 | alarm 22 -> !alarm 23"
TOP = {"window": 300, "top": 500}


class Case(NamedTuple):
    name: str
    command: str
    options: dict[str, Any]
    make: Callable[[int], pl.DataFrame] = simulated.alarms


def _mine(name: str, make: Callable[[int], pl.DataFrame] = simulated.alarms, **options: Any) -> Case:
    return Case(name, "mine", TOP | options, make)


OPTIONS = [
    _mine("`mine`"),
    *(_mine(f"`--measure {measure}`", measure=measure) for measure in ("minimal", "disjoint", "head")),
    _mine("`--measure groups`", simulated.sessions, measure="groups"),
    *(_mine(f"`--kind {kind}`", kind=kind) for kind in ("parallel", "composite")),
    _mine("`--simultaneous`", simultaneous=True),
    _mine("`--min-gap`", min_gap=30),
    _mine("`--max-gap`", max_gap=60),
    _mine("`--no-repeats --min-size`", repeats=False, min_size=3),
    *(
        _mine(f"`--{name.replace('_', '-')}`", **{name: "alarm 23"})
        for name in ("include", "exclude", "starts_with", "ends_with")
    ),
    _mine("`--keep closed`", keep="closed"),
    _mine("`--keep maximal`", keep="maximal", min_frequency=0.002),
    _mine("`--score`", score=True),
    _mine("`--memory`", memory="8GB"),
]
SHAPES = [
    _mine("`mine`, bursty", simulated.bursty),
    _mine("`mine`, tiny groups", simulated.tiny_groups),
    _mine("`mine`, dense groups", simulated.dense_groups),
    _mine("`mine`, 100,000 types", simulated.many_types),
    _mine("`mine`, one type is 80%", simulated.one_common_type),
    _mine("`mine`, a window of a day", window=86_400),
    _mine("`mine`, `--window inf`", make=simulated.sessions, window="inf", measure="groups"),
]
COMMANDS = [
    Case("`count`", "count", {"episode": NESTED, "window": 300}),
    Case("`find`", "find", {"episode": CHAIN, "window": 300}),
    Case("`count`, a pattern", "count", {"episode": PATTERN, "window": 300}),
    Case("`funnel`", "funnel", {"episode": CHAIN, "window": 300}),
    Case("`rules`", "rules", TOP),
    Case("`inspect`", "inspect", {}),
    Case("`inspect --types`", "inspect", {"types": True, "repeat_within": 60}),
    Case("`events`", "events", {}),
    Case("`summarize`", "summarize", {"window": 300}),
    Case("`summarize`, no window", "summarize", {}),
    Case("`causes`", "causes", {"window": 120}),
    Case("`cascades`", "cascades", {"window": 120}),
    Case("`features`", "features", {"episode": CHAIN, "window": 300}, simulated.sessions),
    Case("`compare`", "compare", {"label": "type=alarm 23", "window": 300, "max_size": 2}, simulated.tiny_groups),
    Case("`predict`", "predict", {"target": "alarm 23", "window": 120, "horizon": 60}),
    Case("`report`", "report", {"window": 300}),
    Case("`watch`", "watch", {"episode": CHAIN, "window": 300}),
    Case("`stream`", "stream", {"max_size": 2, "max_gap": 5}),
]


Sizes = tuple[int, int, int]
QUICK, LARGE = (2_000, 40_000, 400_000), (2_000, 200_000, 2_000_000)


def run(bench: Bench) -> None:
    sizes = LARGE if bench.large else QUICK

    @cache
    def saved(make: Callable[[int], pl.DataFrame], size: int) -> Path:
        make(size).write_parquet(path := bench.scratch / f"{make.__name__}-{size}.parquet")
        return path

    def row_of(case: Case) -> list[Any]:
        paths = {size: saved(case.make, size) for size in sizes}
        flags = [case.command, *_flags(COLUMNS | case.options)]
        flags += ["-o", bench.scratch / "page.html"] if case.command == "report" else []
        return _row(case.name, sizes, paths, partial(_prepared, case), flags)

    print("\nSeconds, by the number of events. Growth is the time for ten times the events, in Python.")
    rows = [*map(row_of, OPTIONS + SHAPES + COMMANDS), *_formats(bench, sizes)]
    python, command = ([f"{way}, {size:,}" for size in sizes] for way in ("Python", "Command"))
    print_table(["", *python, "Growth", *command], rows)
    bench.goal("growth for ten times the events, most", max(row[4] for row in rows), at_most=15)
    slow = [row[0] for row in rows[: len(OPTIONS)] if row[3] > 10 * rows[0][3]]
    print(f"- Over ten times slower than plain `mine`: {', '.join(slow) or 'none'}.")


def _prepared(case: Case, path: Path) -> Callable[[], Any]:
    if case.command == "watch":
        return lambda: sum(1 for _ in epimine.watch(path, **COLUMNS, **case.options))
    if case.command == "stream":
        return partial(epimine.stream, path, **COLUMNS, **case.options)
    log = epimine.read(path, keep_columns="type" if "label" in case.options else None, **COLUMNS)
    return partial(getattr(epimine, case.command), log, **case.options)


def _row(
    name: str, sizes: Sizes, paths: dict[int, Path], prepare: Callable[[Path], Callable[[], Any]], flags: list[Any]
) -> list[Any]:
    python = best_times([prepare(path) for path in paths.values()], repeats=3)
    command = [run_process([*EPIMINE, flags[0], paths[size], *flags[1:]])[0] for size in sizes]
    return [name, *python, python[2] / python[1], *command]


def _flags(options: dict[str, Any]) -> Iterator[Any]:
    for name, value in options.items():
        yield ("--no-" if value is False else "--") + name.replace("_", "-")
        if not isinstance(value, bool):
            yield value


def _formats(bench: Bench, sizes: Sizes) -> Iterator[list[Any]]:
    def lines(table: pl.DataFrame, path: Path, form: str, *columns: Any) -> None:
        table.select(pl.format(form, *columns)).write_csv(path, include_header=False, quote_style="never")

    def xes(table: pl.DataFrame, path: Path) -> None:
        event = '<event><string key="concept:name" value="{}"/><date key="time:timestamp" value="{}"/></event>'
        traces = table.group_by("group").agg(pl.format(event, "type", date).str.join())
        path.write_text("<log>" + "".join(f"<trace>{text}</trace>\n" for text in traces[:, 1]) + "</log>")

    date = pl.from_epoch(pl.col("time") + 1_700_000_000).dt.to_string("%Y-%m-%dT%H:%M:%S")
    number = pl.col("type").str.strip_prefix("alarm ")
    writers: dict[str, tuple[Callable[[pl.DataFrame, Path], Any], dict[str, Any]]] = {
        "csv": (lambda table, path: table.with_columns(date).write_csv(path), COLUMNS),
        "csv.gz": (lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode(), 1)), COLUMNS),
        "parquet": (pl.DataFrame.write_parquet, COLUMNS),
        "jsonl": (pl.DataFrame.write_ndjson, COLUMNS),
        "xlsx": (pl.DataFrame.write_excel, COLUMNS),
        "xes": (xes, {}),
        "spmf": (lambda table, path: lines(table, path, "{}|{}", number, "time"), {"input_format": "spmf"}),
        "log": (lambda table, path: lines(table, path, "{} INFO {} raised {}", date, "group", "type"), {}),
        "txt": (lambda table, path: lines(table, path, "w{}", number), {"tokens": "words"}),
    }
    for suffix, (write, options) in writers.items():
        shrink = 10 if suffix in ("xlsx", "xes") else 1  # a sheet has a million rows at most, and XES is verbose
        paths = {size: bench.scratch / f"{size}.{suffix}" for size in sizes}
        for size, path in paths.items():
            write(simulated.alarms(size // shrink), path)
        name = f"`read`, .{suffix}, a tenth as many" if shrink > 1 else f"`read`, .{suffix}"
        yield _row(
            name,
            sizes,
            paths,
            lambda path, given=options: partial(epimine.read, path, **given),
            ["inspect", *_flags(options)],
        )
