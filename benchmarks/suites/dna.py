"""Counting k-mers: `stream --tokens dna --max-gap 1` against Jellyfish, as whole commands."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import EPIMINE, Bench, print_table, run_process

BASES = 400_000_000
THREADS = 2
_RECORDS, _WIDTH, _READ_LENGTH = 20, 80, 150
_LETTERS = np.frombuffer(b"ACGT", np.uint8)


def run(bench: Bench) -> None:
    genome, ours, theirs = (bench.scratch / name for name in ("genome.fa", "ours.csv", "theirs.txt"))
    _write_genome(genome, BASES // 100)
    run_process(_command(genome, 6, ours))  # compiles the kernels
    _write_genome(genome, BASES)
    rows = []
    for size in (6, 8, 10):
        seconds, peak = run_process(_command(genome, size, ours))
        table = bench.scratch / "counts.jf"
        count = run_process(["jellyfish", "count", "-m", size, "-s", 2 * 4**size, "-t", THREADS, "-o", table, genome])[
            0
        ]
        dump = run_process(["jellyfish", "dump", "-c", "-o", theirs, table])[0]
        _require_equal(ours, theirs, size)
        rows.append((size, count + dump, seconds, (count + dump) / seconds, peak / 1e6))
    print_table(["k", "Jellyfish, s", "epimine, s", "times faster", "epimine's peak MB"], rows)
    bench.goal(f"Least speed over Jellyfish, {BASES:,} bases", min(row[3] for row in rows), at_least=2)
    bench.goal("Highest peak memory, MB", max(row[4] for row in rows), at_most=1000)
    _other_jobs(bench, genome, ours)


def _command(path: Path, size: int, output: Path) -> list:
    options = ["--tokens", "dna", "--max-gap", 1, "--max-size", size, "--threads", THREADS, "-o", output]
    return [*EPIMINE, "stream", path, *options]


def _write_genome(path: Path, bases: int) -> None:
    """Random bases, a tenth of them in lower case, with a run of N in each record."""
    rng, lines = np.random.default_rng(0), bases // _RECORDS // _WIDTH
    with path.open("wb") as file:
        for number in range(_RECORDS):
            text = np.full((lines, _WIDTH + 1), ord("\n"), np.uint8)
            text[:, :-1] = _LETTERS[rng.integers(4, size=(lines, _WIDTH), dtype=np.uint8)]
            text[: lines // 10, :-1] += ord("a") - ord("A")
            text[lines // 2 : lines // 2 + 100, :-1] = ord("N")
            file.write(b">chr%d\n" % number + text.tobytes())


def _write_reads(path: Path, bases: int) -> None:
    rng = np.random.default_rng(0)
    reads = _LETTERS[rng.integers(4, size=(bases // _READ_LENGTH, _READ_LENGTH), dtype=np.uint8)]
    with path.open("wb") as file:
        file.writelines(b"@read%d\n%b\n+\n%b\n" % (at, read, b"I" * _READ_LENGTH) for at, read in enumerate(reads))


def _require_equal(ours: Path, theirs: Path, size: int) -> None:
    found = pl.read_csv(ours).filter(size=size).select(pl.col("episode").str.replace_all(" -> ", ""), "support")
    dumped = pl.read_csv(theirs, separator=" ", has_header=False, new_columns=found.columns)
    if not found.sort("episode").equals(dumped.sort("episode")):
        raise AssertionError(f"The counts of {size}-mers differ from Jellyfish's.")


def _other_jobs(bench: Bench, genome: Path, output: Path) -> None:
    reads, short = bench.scratch / "reads.fq", bench.scratch / "short.fa"
    _write_reads(reads, BASES // 4)
    _write_genome(short, BASES // 10)
    profile = ["--last", 100_000, "--every", 100_000, "--snapshots", bench.scratch / "profile.jsonl"]
    jobs = [
        ("k = 8, FASTQ reads", reads, BASES // 4, 8, []),
        ("k = 8, `--both-strands --score`", genome, BASES, 8, ["--both-strands", "--score"]),
        ("k = 8, `--checkpoint`", genome, BASES, 8, ["--checkpoint", bench.scratch / "checkpoint"]),
        ("k = 4, `--per-group`", short, BASES // 10, 4, ["--per-group"]),
        ("k = 2, a snapshot of each 100,000", short, BASES // 10, 2, profile),
    ]
    rows = []
    for label, path, bases, size, options in jobs:
        seconds, peak = run_process([*_command(path, size, output), *options])
        rows.append((label, bases, seconds, peak / 1e6))
    print_table(["job", "bases", "seconds", "peak MB"], rows)
