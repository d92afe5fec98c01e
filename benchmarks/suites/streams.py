"""Stream counting: against the textbook algorithm in C, and its speed and memory in each mode."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

import epimine
from benchmarks.harness import EPIMINE, Bench, best_time, geometric_mean, print_table, run_process

ITEMS = 2_000_000
_SHAPES = [(4, 6), (10, 4), (20, 3)]

_WRITER = """
import sys, numpy as np
rng = np.random.default_rng(0)
for _ in range(int(sys.argv[1]) // 10**6):
    sys.stdout.buffer.write(np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=10**6, dtype=np.uint8)].tobytes())
"""
# Each prints nothing; it runs once here for its time, and once in a process of its own for its memory.
_WORDS = "import re; items = re.findall(r'\\w+', open(PATH, encoding='utf-8-sig').read().casefold())"
_BASES = "import random; items = ''.join(random.Random(0).choices('ACGT', k=1_000_000))"
_ASK_OFTEN = "for at in range(0, len(items), 1000): c.update_many(items[at : at + 1000]); c.support('A -> C -> G')"
_MODES = [
    ("Moby-Dick's words, size 3, gap 5, leaders", _WORDS, "3, 5", "c.update_many(items); c.to_frame(10)"),
    ("the same, every row", _WORDS, "3, 5", "c.update_many(items); c.to_frame()"),
    (
        "the same, approximate in 20 MB",
        _WORDS,
        "3, 5, approximate=True, memory='20MB'",
        "c.update_many(items); c.to_frame(10)",
    ),
    ("the same words, size 2, gap 1, `score`", _WORDS, "2, 1, score=True", "c.update_many(items); c.to_frame()"),
    ("4 types, size 6, gap 1", _BASES, "6, 1", "c.update_many(items); c.to_frame()"),
    ("4 types, size 6, gap 5", _BASES, "6, 5", "c.update_many(items); c.to_frame()"),
    ("4 types, size 4, window of 100,000, asked every 1,000", _BASES, "4, last=100_000", _ASK_OFTEN),
    ("the same with gap 5", _BASES, "4, 5, last=100_000", _ASK_OFTEN),
    ("4 types, size 4, single `update` calls", _BASES, "4", "for item in items: c.update(item)\nc.to_frame()"),
]


def run(bench: Bench) -> None:
    _against_c(bench)
    _modes(bench)
    _long_pipe(bench)


def _against_c(bench: Bench) -> None:
    program, path = bench.scratch / "algorithm1", bench.scratch / "items"
    subprocess.run(
        ["gcc", "-O3", "-march=native", "-o", program, Path(__file__).parents[1] / "algorithm1.c"], check=True
    )
    rows = []
    for types, size in _SHAPES:
        text = np.random.default_rng(types).integers(65, 65 + types, ITEMS, dtype=np.uint8).tobytes().decode()
        path.write_text(text)
        runs = [subprocess.check_output([program, path, str(size)]).split() for _ in range(3)]
        theirs = min(float(seconds) for _, seconds, _ in runs)

        def counted(threads: int | None = None, text: str = text, size: int = size) -> pl.DataFrame:
            counter = epimine.StreamCounter(size, threads=threads)
            counter.update_many(text)
            return counter.to_frame()

        (ours, frame), (alone, _) = best_time(counted), best_time(lambda: counted(1))
        if _checksum(frame, list(dict.fromkeys(text))) != int(runs[0][2]):
            raise AssertionError(f"The counters differ for {types} types at size {size}.")
        rows.append((types, size, frame.height, theirs, ours, theirs / ours, theirs / alone))
    print_table(["types", "size", "counters", "C, s", "epimine, s", "times faster", "on one thread"], rows)
    bench.goal(f"Speed over Algorithm 1 in C, {ITEMS:,} items", geometric_mean(row[5] for row in rows), at_least=5)


def _checksum(frame: pl.DataFrame, types: list[str]) -> int:
    """As the C program works it out. It changes if a count is wrong or is in another's place."""
    total = 0
    for text, support in frame.select("episode", "support").rows():
        number = sum(types.index(name) * len(types) ** step for step, name in enumerate(text.split(" -> ")))
        total += int(support) * (number + 1)
    return total % (2**64 - 59)


def _modes(bench: Bench) -> None:
    rows = []
    for label, setup, options, work in _MODES:
        setup = f"import epimine; PATH = {str(bench.data / 'text/moby-dick.txt')!r}; {setup}"
        work, names = f"c = epimine.StreamCounter({options})\n{work}", {}
        exec(setup, names)
        seconds, _ = best_time(lambda work=work, names=names: exec(work, dict(names)), repeats=2)
        peak = run_process([sys.executable, "-c", f"{setup}\n{work}"])[1]
        rows.append((label, len(names["items"]), len(names["items"]) / seconds, peak / 1e6))
    print_table(["job", "items", "items per second", "peak MB of the process"], rows)


def _long_pipe(bench: Bench) -> None:
    rows = []
    for items in (20_000_000, 100_000_000):
        with subprocess.Popen([sys.executable, "-c", _WRITER, str(items)], stdout=subprocess.PIPE) as writer:
            seconds, peak = run_process([*EPIMINE, "stream", "--tokens", "chars", "--max-size", "4"], writer.stdout)
        rows.append((items, seconds, items / seconds, peak / 1e6))
    print_table(["items piped to the command", "seconds", "items per second", "peak MB"], rows)
    bench.goal("Peak memory at 100 million items over that at 20 million", rows[1][3] / rows[0][3], at_most=1.15)
