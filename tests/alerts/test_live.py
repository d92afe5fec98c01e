"""`watch` on inputs that are still being written: pipes, growing and rotated files, and a killed process."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import polars as pl
import pytest

import epimine
from epimine.api.watch import alert_tables
from epimine.automata.advance import EncodedEvents
from epimine.live import report
from epimine.live.feed import LiveInput
from epimine.live.loop import follow_log
from epimine.log.options import ReadOptions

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
    with pytest.raises(epimine.EpimineError, match="Leave out follow="):
        list(epimine.watch(tmp_path / "log.parquet", follow=True, **RULE))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_busy_run_that_is_stopped_loses_no_alert(tmp_path, stop):
    path = tmp_path / "live.csv"
    path.write_text(HEADER + "".join(f"{tick},{'ACCB'[tick % 4]}\n" for tick in range(1, 600_000)))
    command = [sys.executable, "-m", "epimine", "watch", path, "--episode", "A -> B", "--window", "5"]
    # However slow the machine, the run must be given the time to finish the rows in hand.
    patience = "from epimine.runtime import interrupts; interrupts.SECONDS_TO_STOP = 600"
    # However slow the disk, it must save after each batch.
    saving = "from epimine.live import checkpoint; checkpoint._WORK_PER_SAVE = 0"
    command[1:3] = ["-c", f"{patience}; {saving}; from epimine.cli import app; app.main()"]
    command += ["--checkpoint", tmp_path / "state", "--follow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            lines = [process.stdout.readline() for _ in range(70_000)]
        finally:
            process.send_signal(stop)
        lines += process.stdout.readlines()
        said = process.stderr.read()
    before = [json.loads(line)["time"] for line in lines if line.endswith(b"\n")]
    after = [tick for table in alert_tables(path, checkpoint=tmp_path / "state", **RULE) for tick in table["time"]]
    assert sorted({*before, *after}) == list(range(7, 600_000, 4))
    assert before[0] not in after
    if stop == signal.SIGTERM:
        assert before + after == list(range(7, 600_000, 4))
        assert process.returncode == 130
        assert f"raised {len(before):,} alerts".encode() in said


def test_a_second_run_on_one_checkpoint_is_refused(tmp_path):
    options = RULE | {"checkpoint": tmp_path / "state"}
    first = epimine.watch(iter([b"time,type\n1,A\n2,B\n"]), **options)
    for _ in ("before the first alert", "after it"):
        with pytest.raises(epimine.EpimineError, match="Another run is using"):
            epimine.watch(iter([b"time,type\n3,A\n"]), **options)
        last = next(first, None)
    assert last is None
    assert len(list(epimine.watch(iter([b"time,type\n3,A\n4,B\n"]), **options))) == 1


def test_types_never_seen_are_named_while_it_follows(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(report, "FIRST_REMARKS_SECONDS", 0.001)
    path = tmp_path / "live.csv"
    path.write_text(f"{HEADER}1,A\n")
    watching, deadline = Watching(path, 1, follow=True), time.monotonic() + PATIENCE
    while "'B', never seen" not in caplog.text and time.monotonic() < deadline:
        time.sleep(0.01)
    append(path, "2,B\n")
    assert watching.next_time() == 2
    assert "'B', never seen" in caplog.text


class SilenceCounter:
    """A consumer that has nothing to do with rules: in a pause it gives the times that came since the last."""

    noun, late_behind, terms, flags, lifetime = "pause", "its group", {}, [], 100

    def __init__(self, ties):
        self.times = []

    def encode(self, piece):
        zeros = np.zeros(piece.height, np.int32)
        times, rows = (piece[name].to_numpy(writable=True) for name in ("time", "row"))
        return EncodedEvents(times, zeros, zeros.copy(), rows, zeros.astype(np.uint64))

    def take(self, piece, events):
        self.times += events.times.tolist()
        return iter(())

    def pass_time(self, silence):
        if silence > 0.03 and self.times:
            yield pl.DataFrame({"time": self.times})
            self.times = []

    def flag(self, batch):
        return []

    def remarks(self):
        return []

    def use_clock(self, clock):
        pass

    def forget(self):
        pass


def test_the_loop_takes_any_consumer_and_tells_it_of_silence(tmp_path):
    (tmp_path / "live.csv").write_text(f"{HEADER}2,A\n1,A\n30,A\n31,A\n")
    stop = threading.Event()
    log = LiveInput(tmp_path / "live.csv", ReadOptions(), follow=True)
    tables = follow_log(log, SilenceCounter, lateness=5, stop=stop)
    assert next(tables)["time"].to_list() == [1, 2]
    stop.set()
    assert [table["time"].to_list() for table in tables] == [[30, 31]]
