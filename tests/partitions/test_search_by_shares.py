"""Mining each partition at its share must give the answer of memory, and so must giving that up."""

import random
import threading

import numpy as np
import polars as pl
import pytest
from logs import in_partitions, large_log, log_of
from random_logs import random_log
from random_options import KINDS, random_query

import epimine
from epimine.partitions import backend, search
from epimine.partitions.workers import workers
from epimine.runtime.memory import OutOfMemory
from epimine.runtime.threads import run_all

FLAT_KINDS = [(kind, measure) for kind, measure in KINDS if kind != "composite"]


@pytest.fixture
def attempts(monkeypatch):
    """For each search by shares, whether it gave an answer. No share is too small to try, and nothing is rejoined."""
    monkeypatch.setattr(backend, "fits_in_memory", lambda needed: False)
    monkeypatch.setattr(search, "_FEWEST_EVENTS", 0)
    outcomes, by_shares = [], search.PartitionedSearch._by_shares

    def watched(*arguments):
        found = by_shares(*arguments)
        outcomes.append(found is not None)
        return found

    monkeypatch.setattr(search.PartitionedSearch, "_by_shares", watched)
    return outcomes


def assert_same(log, folder, events, **options):
    with workers(threads=2) as pool:
        parted = epimine.mine(in_partitions(log, folder, events, pool), **options)
    assert parted.equals(epimine.mine(log, **options)), options


@pytest.mark.parametrize(("kind", "measure"), FLAT_KINDS)
def test_every_constraint(kind, measure, attempts, tmp_path):
    for seed in range(14):
        rng = random.Random(f"shares {kind} {measure} {seed}")
        options = random_query(rng, kind, measure)
        reading = {name: options.pop(name) for name in ("ties", "start", "end") if name in options}
        assert_same(log_of(random_log(rng, 40), **reading), tmp_path, rng.choice([8, 15]), **options)
    assert any(attempts)


@pytest.mark.parametrize(("kind", "measure"), FLAT_KINDS)
def test_supports_near_the_threshold(kind, measure, attempts, tmp_path):
    for seed in range(4):
        rng = random.Random(f"{kind} {measure} {seed}")
        log = large_log(rng, 6000, rng.choice([4, 12]))
        options = {"kind": kind, "measure": measure, "window": rng.choice([8, 20]), "max_size": 4}
        least = epimine.mine(log, top=200, **options)["support"][-1]
        assert_same(log, tmp_path, 1500, **options, **rng.choice([{"min_support": least}, {"top": 200}]))
    assert any(attempts)


@pytest.mark.parametrize("measure", ["windows", "groups", "disjoint"])
def test_baskets_are_searched_once_where_they_fit(measure, monkeypatch, tmp_path):
    monkeypatch.setattr(backend, "_BYTES_PER_EVENT", 10**6)
    joins, rejoined = [], backend.rejoined
    monkeypatch.setattr(backend, "rejoined", lambda partitions: joins.append(partitions) or rejoined(partitions))
    for seed in range(14):
        rng = random.Random(f"rejoined {measure} {seed}")
        options = random_query(rng, "parallel", measure)
        reading = {name: options.pop(name) for name in ("ties", "start", "end") if name in options}
        assert_same(log_of(random_log(rng, 40), **reading), tmp_path, rng.choice([3, 15]), **options)
    assert any(partition.has_overlap for partitions in joins for partition in partitions)


def test_partitions_are_mined_apart_if_memory_runs_out_once_they_are_rejoined(attempts, monkeypatch, tmp_path):
    def run_out(partitions):
        attempts.append("rejoined")
        raise OutOfMemory("The work needs more memory.")

    monkeypatch.setattr(backend, "fits_in_memory", lambda needed: True)
    monkeypatch.setattr(backend, "rejoined", run_out)
    assert_same(large_log(random.Random(0), 3000, 4), tmp_path, 1500, kind="parallel", window=8, min_support=50)
    assert attempts == ["rejoined", True]


def test_one_dense_partition_leads_to_levels(attempts, monkeypatch, tmp_path):
    monkeypatch.setattr(backend, "_FEWEST_EVENTS", 300)
    numbers = np.random.default_rng(0)
    table = {"time": np.r_[np.arange(500), np.arange(1, 3501) * 1000], "event": numbers.integers(3, size=4000)}
    assert_same(epimine.read(table), tmp_path, 500, window=30, measure="head", min_support=165, max_size=7)
    assert attempts == [False]


def test_leaving_the_workers_ends_the_searches_on_them():
    has_begun, has_ended = threading.Event(), threading.Event()

    def endless_search():
        try:
            run_all(lambda _: (has_begun.set(), has_ended.wait(60)), [0], 1)
        finally:
            has_ended.set()

    with workers(threads=1) as pool:
        future = pool.submit(endless_search)
        assert has_begun.wait(60)
    assert future.exception(120) is not None


@pytest.mark.parametrize("odd_type", ["A", " A\u00a0", "e\u0301"])
@pytest.mark.parametrize("odd_group", ["g0", "", " g1"])
def test_long_files_with_untidy_names(odd_type, odd_group, tmp_path):
    numbers = np.random.default_rng(1)
    for number in range(2):
        types, groups = numbers.choice(["A", "B", "C"][number:], 3000).tolist(), ["g0", "g1", "g2"] * 1000
        types[2500], groups[2600] = odd_type, odd_group
        table = pl.DataFrame({"time": numbers.integers(5000, size=3000), "type": types, "group": groups})
        table.write_parquet(tmp_path / f"{number}.parquet")
    log = epimine.scan(str(tmp_path / "*.parquet"), time="time", event="type", by="group")
    (tmp_path / "spill").mkdir()
    assert_same(log, tmp_path / "spill", 100_000, window=9, top=40)
