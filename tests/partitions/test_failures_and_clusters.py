import errno
import os
import random
import signal
import socket
from dataclasses import replace

import polars as pl
import pytest
from conftest import loopback_cluster
from random_logs import columns_of, random_log

import epimine
from epimine import EpimineError
from epimine.cli.app import run
from epimine.partitions import backend, runs, spill, workers
from epimine.reading import scanned
from epimine.reading.scanned import ScannedLog

COLUMNS = {"time": "time", "event": "type", "by": "group"}
QUERY = {"window": 6, "min_support": 20, "max_size": 4}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "_MOST_EVENTS", 300)
    table = pl.DataFrame(columns_of(random_log(random.Random(1), 3000, "ABCDE", 3, shuffled=True)))
    for number, part in enumerate(table.iter_slices(700)):
        part.write_csv(tmp_path / f"{number}.csv")
    (tmp_path / "spill").mkdir()
    yield str(tmp_path / "*.csv")
    assert not list((tmp_path / "spill").iterdir())


def mine_in_parts(files, **options):
    return epimine.mine(epimine.scan(files, **COLUMNS), spill_dir=files.replace("*.csv", "spill"), **QUERY | options)


@pytest.mark.parametrize("options", [{}, {"measure": "disjoint", "kind": "composite"}])
def test_a_cluster_gives_the_same_answer(files, cluster, options):
    assert mine_in_parts(files, client=cluster, **options).equals(
        epimine.mine(epimine.read(files, **COLUMNS), **QUERY | options)
    )


@pytest.mark.parametrize("ties", ["unordered", "row-order"])
def test_a_cluster_counts_patterns_as_memory_does(files, cluster, ties):
    patterns = ["A | B -> C", "A -[1..3]-> B", "A -> !B -> C", "A -> !* -> B", "A -[..9]-> !B", "!B -[..4]-> A"]
    log, spill_dir = epimine.read(files, ties=ties, **COLUMNS), files.replace("*.csv", "spill")
    for measure in ("windows", "disjoint", "groups"):
        expected = epimine.count(log, patterns, window=6, measure=measure)
        assert expected["support"].min() > 0
        assert epimine.count(log, patterns, window=6, measure=measure, client=cluster, spill_dir=spill_dir).equals(
            expected
        )


def test_the_command_takes_a_scheduler_or_a_memory_limit(files, cluster, capsys):
    printed = []
    for more in ([], ["--memory", "100GB"], ["--scheduler", cluster.scheduler.address]):
        assert run(["rules", files, "--by", "group", "--window", "5", "--format", "csv", *more]) == 0
        printed.append(capsys.readouterr().out)
    assert printed[0].count("\n") == 51
    assert len(set(printed)) == 1


def test_killing_a_worker_mid_run_leaves_the_answer_unchanged(files, monkeypatch):
    on_cluster, killed = workers._on_cluster, []

    def with_a_death(client):
        pool = on_cluster(client)
        victim = min(client.run(os.getpid).values())

        def result(task):
            if not killed and task.future.key.startswith("_count_chain"):
                os.kill(victim, signal.SIGKILL)
                killed.append(victim)
            return pool.result(task)

        return replace(pool, result=result)

    monkeypatch.setattr(workers, "_on_cluster", with_a_death)
    with loopback_cluster() as client:
        assert mine_in_parts(files, client=client).equals(epimine.mine(epimine.read(files, **COLUMNS), **QUERY))
    assert killed


def test_an_unreachable_scheduler(files, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(EpimineError, match="Cannot reach a Dask scheduler"):
            mine_in_parts(files, scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_log_too_large_for_the_machine_goes_to_partitions_by_itself(files, monkeypatch):
    expected = epimine.mine(epimine.read(files, **COLUMNS), **QUERY)
    monkeypatch.setattr(scanned, "fits_in_memory", lambda needed: False)
    log = epimine.read(files, **COLUMNS)
    assert isinstance(log, ScannedLog)
    assert epimine.mine(log, **QUERY).equals(expected)
    assert "loaded" not in vars(log)


def test_a_full_disk(files, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(spill, "open", full, raising=False)
    with pytest.raises(EpimineError, match=r"No space left.*spill_dir="):
        mine_in_parts(files, memory="100GB")


def test_an_unreadable_part(files, tmp_path):
    (tmp_path / "3.csv").write_text("group,time,type\ng,soon,A\n")
    with pytest.raises(EpimineError, match=r"3\.csv, row 1.*soon"):
        mine_in_parts(files, memory="100GB")


def test_files_that_settle_each_others_dates_are_read_together(tmp_path):
    (tmp_path / "1.csv").write_text("time,type\n31/01/2024 23:59,A\n")
    (tmp_path / "2.csv").write_text("time,type\n01/02/2024 00:01,B\n")
    assert (
        epimine.count(epimine.scan(str(tmp_path / "*.csv")), "A -> B", window="3m", memory="100GB")["support"][0] == 60
    )


def test_a_window_that_outgrows_a_partition_is_refused(monkeypatch):
    monkeypatch.setattr(backend, "_MOST_EVENTS", 1000)
    log = epimine.read(pl.DataFrame({"time": range(200_000), "type": "A"}))
    with pytest.raises(EpimineError, match="Shorten window="):
        epimine.count(log, "A", window="inf", measure="minimal", memory="100GB")


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_runaway_is_refused_before_the_first_level(files, cluster, monkeypatch, on_cluster):
    monkeypatch.delattr("epimine.search.levelwise.search.LevelwiseSearch")
    where = {"client": cluster} if on_cluster else {"memory": "100GB"}
    with pytest.raises(EpimineError, match="max_results=1_000"):
        mine_in_parts(files, window=200, min_support=1, max_size=None, max_results=1000, **where)


def test_a_row_far_ahead_settles_the_dates(tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "_MOST_EVENTS", 20)
    rows = "time,type\n" + "01/02/2024,A\n02/02/2024,B\n" * 100
    (tmp_path / "log.csv").write_text(rows + "13/02/2024,C\n")
    options = {"window": "2d", "measure": "disjoint", "memory": "100GB"}
    assert epimine.count(epimine.scan(tmp_path / "log.csv"), ["A -> B", "C"], **options)["support"].to_list() == [1, 1]
    (tmp_path / "log.csv").write_text(rows)
    with pytest.raises(EpimineError, match="date_order="):
        epimine.count(epimine.scan(tmp_path / "log.csv"), "A -> B", **options)


def test_too_many_types_for_the_limit(files, monkeypatch):
    monkeypatch.setattr(runs, "_BYTES_PER_TYPE", 10**11)
    with pytest.raises(EpimineError, match=r"5 types or more.*memory="):
        mine_in_parts(files, memory="100GB")
