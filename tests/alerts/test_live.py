"""`watch` on inputs that are still being written: pipes, growing and rotated files, and a killed process."""

import json
import os
import queue
import subprocess
import sys
import threading

import polars as pl
import pytest

import epimine

HEADER = "time,type\n"
RULE = {"episode": "A -> B", "window": 5}
PATIENCE = 120  # seconds: only a broken test waits this long


class Watching:
    """`watch` on a thread, until it has raised `count` alerts or its input ends."""

    def __init__(self, source, count, **options):
        self._alerts = queue.Queue()
        alerts = epimine.watch(source, **RULE | options)

        def work():
            for _, alert in zip(range(count), alerts, strict=False):
                self._alerts.put(alert)
            alerts.close()

        threading.Thread(target=work, daemon=True).start()

    def next_time(self):
        return self._alerts.get(timeout=PATIENCE)["time"]


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_an_alert_does_not_wait_for_the_next_row():
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as source, open(writing, "wb", buffering=0) as pipe:
        watching = Watching(source, 2, target="T", horizon=1)
        pipe.write(b"time,type\n1,A\n2,B\n")
        assert watching.next_time() == 2
        pipe.write(b"10,A\n11,B\n11,T\n20,A\n21,B\n")
        assert watching.next_time() == 21


def test_silence_ends_the_wait_for_stragglers():
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as source, open(writing, "wb", buffering=0) as pipe:
        watching = Watching(source, 1, window="5s", lateness="100ms")
        pipe.write(b"time,type\n2024-01-01T00:00:01.05,B\n2024-01-01T00:00:01,A\n")
        assert watching.next_time().microsecond == 50_000


@pytest.mark.parametrize("header", [HEADER, ""], ids=["new header", "no new header"])
@pytest.mark.parametrize("rotation", ["rename", "truncate"])
def test_follows_through_half_lines_and_rotation(tmp_path, rotation, header):
    path = tmp_path / "live.csv"
    path.write_text(f"{HEADER}1.5,A\n2,B\n10,A\n1")
    watching = Watching(path, 4, follow=True)
    assert watching.next_time() == 2
    append(path, "1,B\n20,A\n")
    assert watching.next_time() == 11
    if rotation == "rename":
        path.rename(tmp_path / "live.csv.1")
        append(tmp_path / "live.csv.1", "21,C\n")
    path.write_text(f"{header}22,B\n" + "23,C\n" * 20)
    assert watching.next_time() == 22
    append(path, "30,A\n31,B\n")
    assert watching.next_time() == 31


def test_a_file_that_was_rotated_meanwhile_is_finished_first(tmp_path):
    path, options = tmp_path / "live.csv", RULE | {"checkpoint": tmp_path / "state"}
    path.write_text(f"{HEADER}1,A\n2,B\n10,A\n")
    assert [alert["time"] for alert in epimine.watch(path, **options)] == [2]
    append(path, "11,B\n20,A\n")
    path.rename(tmp_path / "live.csv.1")
    path.write_text("21,B\n")
    assert [alert["time"] for alert in epimine.watch(path, **options)] == [11, 21]
    append(path, "30,A\n31,B\n")
    assert [alert["time"] for alert in epimine.watch(path, **options)] == [31]


def test_a_pipe_that_goes_on_keeps_its_partial_matches(tmp_path):
    options = RULE | {"checkpoint": tmp_path / "state"}
    assert list(epimine.watch(iter([b"time,type\n1,A\n"]), **options)) == []
    assert [alert["time"] for alert in epimine.watch(iter([b"time,type\n2,B\n"]), **options)] == [2]


def test_a_file_that_cannot_grow_is_not_followed(tmp_path):
    pl.DataFrame({"time": [1, 2], "type": ["A", "B"]}).write_parquet(tmp_path / "log.parquet")
    assert len(list(epimine.watch(tmp_path / "log.parquet", **RULE))) == 1
    with pytest.raises(epimine.EpimineError, match="Leave out --follow"):
        list(epimine.watch(tmp_path / "log.parquet", follow=True, **RULE))


def test_no_alert_is_lost_to_a_kill(tmp_path):
    path = tmp_path / "live.csv"
    path.write_text(HEADER + "".join(f"{time},{'ACCB'[time % 4]}\n" for time in range(1, 600_000)))
    command = [sys.executable, "-m", "epimine", "watch", path, "--episode", "A -> B", "--window", "5"]
    command += ["--checkpoint", tmp_path / "state"]
    with subprocess.Popen([*command, "--follow"], stdout=subprocess.PIPE) as process:
        try:
            lines = [process.stdout.readline() for _ in range(100_000)]
        finally:
            process.kill()
        lines += process.stdout.readlines()
    before = [json.loads(line)["time"] for line in lines if line.endswith(b"\n")]
    rerun = subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE)
    after = [json.loads(line)["time"] for line in rerun.stdout.splitlines()]
    assert sorted({*before, *after}) == list(range(7, 600_000, 4))
    assert after[0] > before[0]
