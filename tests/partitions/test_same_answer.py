import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from logs import in_partitions
from random_logs import columns_of, random_episode, random_log
from random_options import KINDS, MEASURES, random_query, random_scope

import epimine
from epimine.counting.log_counter import LogCounter
from epimine.counting.scope import Scope
from epimine.partitions.workers import workers

COLUMNS = {"time": "time", "event": "type", "by": "group"}


def save_in_files(rng, events, folder):
    """Consecutive rows in up to three files, some with decimals so that their clocks differ."""
    folder.mkdir()
    table = pl.DataFrame(columns_of(events))
    cuts = sorted(rng.sample(range(1, len(events)), rng.randint(0, 2)))
    for number, (first, stop) in enumerate(zip([0, *cuts], [*cuts, len(events)], strict=True)):
        part = table[first:stop]
        if rng.random() < 0.5:
            part.write_parquet(folder / f"{number}.parquet")
        else:
            part.with_columns(pl.col("time") + (0.5 if rng.random() < 0.15 else 0)).write_csv(folder / f"{number}.csv")
    return str(folder / "*")


def both_ways(rng, folder, function, *arguments, **options):
    reading = COLUMNS | {name: options.pop(name) for name in ("ties", "start", "end") if name in options}
    reading |= rng.choice([{}, {}, {}, {"debounce": 2}, {"by": None}])
    files = save_in_files(rng, random_log(rng, 30), folder)
    log = epimine.read(files, **reading)
    with workers(threads=2) as pool:
        (folder / "spill").mkdir()
        source = epimine.scan(files, **reading) if rng.random() < 0.8 else log
        parted = in_partitions(source, folder / "spill", rng.choice([1, 2, 5, 12]), pool)
        assert function(parted, *arguments, **options).rows() == function(log, *arguments, **options).rows(), options
        assert parted.description.startswith(log.describe())


@pytest.mark.parametrize(("kind", "measure"), KINDS)
def test_mine(kind, measure, tmp_path):
    for seed in range(12 if kind == "serial" else 5):
        rng = random.Random(f"{kind} {measure} {seed}")
        both_ways(rng, tmp_path / str(seed), epimine.mine, **random_query(rng, kind, measure))


@pytest.mark.parametrize("measure", MEASURES)
def test_count_and_rules(measure, tmp_path):
    for seed in range(8):
        rng = random.Random(f"{measure} {seed}")
        options = random_scope(rng, measure, gaps=seed % 2)
        shape = "serial" if seed % 2 or measure == "head" else "composite"
        episodes = [random_episode(rng, shape, "ABC") for _ in range(20)]
        both_ways(rng, tmp_path / f"count {seed}", epimine.count, episodes, **options)
        if seed < 3:
            both_ways(rng, tmp_path / f"rules {seed}", epimine.rules, min_support=1, max_size=3, **options)


@pytest.mark.parametrize("measure", MEASURES)
def test_many_types(measure, tmp_path):
    rng = random.Random(measure)
    events = random_log(rng, 3000, types=[f"t{number}" for number in range(90)], groups=2)
    log = epimine.read(pl.DataFrame(columns_of(events)), **COLUMNS)
    options = {"window": 30, "measure": measure, "top": 400, "max_size": 3}
    with workers(threads=2) as pool:
        assert epimine.mine(in_partitions(log, tmp_path, 500, pool), **options).equals(epimine.mine(log, **options))


@pytest.mark.parametrize("most", [1, 50, 2000])
def test_pairs_of_types_are_found_a_few_hubs_at_a_time(most, tmp_path):
    events = random_log(random.Random(most), 1500, types=[f"t{number}" for number in range(70)], groups=30)
    log = epimine.read(pl.DataFrame(columns_of(events)), **COLUMNS)
    hubs, scope = np.arange(0, 70, 2, dtype=np.int32), Scope(200)
    with workers(threads=2) as pool:
        counter = in_partitions(log, tmp_path, 400, pool).backend.counter(scope)
        whole = counter.neighbours(hubs, 2)
        assert len(whole) > 1000
        assert replace(counter, candidates_per_pass=most).neighbours(hubs, 2).tolist() == whole.tolist()
    assert {*map(tuple, LogCounter(log, scope, 1).neighbours(hubs, 2)[:, :2])} <= {*map(tuple, whole[:, :2])}


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("events", [2, 3, 5, 7])
def test_cuts_at_the_first_tick_of_a_group(measure, events, tmp_path):
    rows = [(f"g{group}", time, name) for group in range(9) for time in (0, 1) for name in "ABCD"[: 2 + group % 3]]
    log = epimine.read(pl.DataFrame(columns_of(rows)), **COLUMNS)
    question = {"episode": ["A", "A -> B"], "window": 3, "measure": measure}
    with workers(threads=1) as pool:
        counted = epimine.count(in_partitions(log, tmp_path, events, pool), **question)
    assert counted.equals(epimine.count(log, **question))
