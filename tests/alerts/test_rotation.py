"""`watch` on a file that is rotated as logrotate does it, while it runs, is behind, or is stopped."""

import bz2
import gzip
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time

import polars as pl
import pytest

import epimine
from epimine.live import rotation
from epimine.reading import resuming

HEADER = "time,type\n"
RULE = {"episode": "A -> B", "window": 5}
PATIENCE = 120  # seconds: only a broken test waits this long
NAMES = {
    "numbered": lambda age, serial: f"f.csv.{age}",
    "numbered before the suffix": lambda age, serial: f"f.{age}.csv",
    "dated": lambda age, serial: f"f.csv-2024{serial:04}",
    "dated before the suffix": lambda age, serial: f"f-2024-01-{serial}.csv",
}


class Log:
    """A file and its rotations. All but the newest are packed if there is a `packer`."""

    def __init__(self, folder, names="numbered", packer=None, header=HEADER, pause=lambda: None):
        self.path, self.state = folder / "f.csv", folder / "state"
        self._name, self._packer, self._pause, self._rotated = NAMES[names], packer, pause, []
        self.path.write_text(header)

    def write(self, text):
        with self.path.open("a") as file:
            file.write(text)

    def rotate(self, method, header=HEADER):
        count = len(self._rotated) + 1
        if self._packer and self._rotated:
            plain = self._rotated[-1]
            self._rotated[-1] = plain.with_name(plain.name + {gzip: ".gz", bz2: ".bz2"}[self._packer])
            self._write_slowly(self._rotated[-1], self._packer.compress(plain.read_bytes()))
            plain.unlink()
        for place, old in enumerate(self._rotated):
            name = self._name(count - place, place + 1) + (old.suffix if self._packer else "")
            self._rotated[place] = old.rename(old.with_name(name))
            self._pause()
        self._rotated.append(self.path.with_name(self._name(1, count)))
        if method == "rename":
            self.path.rename(self._rotated[-1])
        else:
            self._write_slowly(self._rotated[-1], self.path.read_bytes())
            os.truncate(self.path, 0)
        self._pause()
        self.write(header)

    def _write_slowly(self, path, data):
        with path.open("wb", buffering=0) as file:
            for half in (data[: len(data) // 2], data[len(data) // 2 :]):
                file.write(half)
                self._pause()

    def alerts(self, **options):
        return [alert["time"] for alert in epimine.watch(self.path, checkpoint=self.state, **RULE | options)]


def troubles(caplog):
    """All warnings but those that every run may give."""
    return [text for text in caplog.messages if not text.startswith(("Chose ", "Compiling "))]


def pairs(first, stop):
    """Rows in which each B ends a match with an A of the rows before, so that no file can be left out unseen."""
    return "".join(f"{tick * 10 + 1},B\n{tick * 10 + 10},A\n" for tick in range(first, stop))


def times(first, stop):
    return [tick * 10 + 1 for tick in range(first, stop)]


@pytest.fixture
def small_reads(monkeypatch):
    """A few thousand rows are then a backlog."""
    monkeypatch.setattr(resuming.LineReader.__init__, "__defaults__", (4096,))


@pytest.mark.parametrize("header", [HEADER, ""], ids=["headers", "no headers"])
@pytest.mark.parametrize("method", ["rename", "copy"])
@pytest.mark.parametrize(("names", "packer"), [*zip(NAMES, [gzip, None, bz2, gzip], strict=True)])
def test_every_file_that_was_rotated_during_a_stop_is_read_in_order(tmp_path, caplog, names, packer, method, header):
    log = Log(tmp_path, names, packer)
    log.write("-9,A\n-8,B\n")  # from before the first run, and so never read
    log.rotate(method)
    log.write(pairs(0, 2))
    assert log.alerts() == times(1, 2)
    for tick in range(2, 13):
        log.write(pairs(tick, tick + 1))
        log.rotate(method, header)
    log.write(pairs(13, 14))
    assert log.alerts() == times(2, 14)
    assert log.alerts() == []
    assert troubles(caplog) == []


@pytest.mark.parametrize("method", ["rename", "copy"])
@pytest.mark.parametrize("rotations", [1, 3])
def test_a_backlog_is_read_from_the_rotated_files(tmp_path, caplog, small_reads, method, rotations):
    log = Log(tmp_path, packer=gzip)
    log.write(pairs(0, 6000))
    alerts = epimine.watch(log.path, follow=True, **RULE)
    found = [next(alerts)["time"]]
    for tick in range(6000, 6000 + rotations):
        log.rotate(method)
        log.write(pairs(tick, tick + 1))
    found += [next(alerts)["time"] for _ in range(5998 + rotations)]
    alerts.close()
    assert found == times(1, 6000 + rotations)
    assert troubles(caplog) == []


def test_a_backlog_whose_copy_is_gone_is_said_to_be_lost(tmp_path, caplog, small_reads):
    log = Log(tmp_path)
    log.write(pairs(0, 6000))
    alerts = epimine.watch(log.path, follow=True, **RULE)
    next(alerts)
    log.path.write_text(HEADER + pairs(6000, 6002))
    assert sum(1 for _ in iter(lambda: next(alerts)["time"], 60_011)) < 5000
    alerts.close()
    assert "no copy of it is in its folder. Any rows of it that had not been read are lost." in caplog.text
    assert caplog.text.endswith("Lost any unread rows of 1 rotated file.\n")


@pytest.mark.parametrize(("removed", "found"), [("f.csv.2", times(4, 6)), ("f.csv.1", [21])])
def test_a_file_that_was_removed_during_a_stop_is_said_to_be_lost(tmp_path, caplog, monkeypatch, removed, found):
    monkeypatch.setattr(rotation, "_SECONDS_TO_RENAME", 0)
    log = Log(tmp_path)
    log.write(pairs(0, 2))
    log.alerts()
    for rows in (pairs(2, 3), pairs(3, 5)):
        log.write(rows)
        log.rotate("rename")
    log.write(pairs(5, 6))
    (tmp_path / removed).unlink()
    assert log.alerts() == found
    assert "Lost any unread rows of 1 rotated file." in caplog.text


def test_a_copy_that_lacks_the_last_lines_read_is_not_read_again(tmp_path, caplog):
    log = Log(tmp_path)
    log.write(pairs(0, 3))
    (tmp_path / "f.csv.1").write_text("")
    assert log.alerts() == times(1, 3)
    (tmp_path / "f.csv.1").write_text(HEADER + pairs(0, 2))
    log.path.write_text(pairs(3, 4))
    assert log.alerts() == [31]
    assert troubles(caplog) == []


def test_a_file_may_be_emptied_at_any_step_of_finding_it(tmp_path, monkeypatch, caplog):
    """The copy is complete when the run starts, and the live file is emptied just before the nth file is opened."""
    opened = resuming.LineReader.__init__
    for step in range(12):
        (tmp_path / str(step)).mkdir()
        log, countdown = Log(tmp_path / str(step)), iter(range(step, -1000, -1))
        log.write(pairs(0, 2))
        log.alerts()
        log.write(pairs(2, 3))
        log.path.with_name("f.csv.1").write_text(log.path.read_text())

        def empty(log=log):
            log.path.write_text(HEADER + pairs(3, 20))

        def opening(*arguments, countdown=countdown, empty=empty):
            if next(countdown) == 0:
                empty()
            opened(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(resuming.LineReader, "__init__", opening)
            found = log.alerts()
        empty()
        assert found + log.alerts() == times(2, 20)
    assert troubles(caplog) == []


@pytest.mark.parametrize("name", ["f.csv.old", "yesterday.csv"])
def test_a_file_is_found_under_any_name_in_its_folder(tmp_path, name):
    log = Log(tmp_path)
    (tmp_path / "f-2.csv").write_text(f"{HEADER}1000,A\n1001,B\n")  # another log
    log.write(pairs(0, 1))
    log.alerts()
    log.write(pairs(1, 2))
    log.path.rename(tmp_path / name)
    log.write(pairs(2, 3))
    assert log.alerts() == [11, 21]


def test_numbers_may_count_up_and_the_live_file_may_be_missing(tmp_path):
    log = Log(tmp_path)
    log.write(pairs(0, 1))
    log.alerts()
    for number in (1, 2, 3):
        log.write(pairs(number, number + 1))
        os.utime(log.path, (1000 * number, 1000 * number))
        log.path.rename(tmp_path / f"f.csv.{number}")
    assert log.alerts() == times(1, 4)


@pytest.mark.parametrize(("start", "end"), [("2,Site d", "own\n"), ("2", ",Site down\n"), ("2,Site down", "\n")])
@pytest.mark.parametrize("method", [None, "copy", "rename"])
def test_a_half_written_line_waits_for_its_end(tmp_path, caplog, start, end, method):
    log, rule = Log(tmp_path), {"episode": "A -> Site down"}
    log.write(f"1,A\n{start}")
    assert log.alerts(**rule) == []
    assert "has no end yet" in caplog.text
    if method:
        log.rotate(method, header="")
    log.write(f"{end}3,A\n")
    assert log.alerts(**rule) == [2]
    log.write("4,Site down\n")
    assert log.alerts(**rule) == [4]
    assert "Left out" not in caplog.text


@pytest.mark.parametrize("header", [HEADER, ""])
def test_the_last_line_of_a_rotated_file_needs_no_end(tmp_path, header):
    log = Log(tmp_path)
    log.write("1,A\n2,B")
    assert log.alerts() == []
    log.rotate("rename", header)
    log.write("3,A\n4,B\n")
    assert log.alerts() == [2, 4]


@pytest.mark.parametrize("form", ["csv", "parquet", "pipe"])
def test_a_new_input_that_begins_alike_is_read_whole(tmp_path, form):
    def alerts(**columns):
        table, path = pl.DataFrame(columns), tmp_path / f"log.{form}"
        table.write_parquet(path) if form == "parquet" else table.write_csv(path)
        source = iter(path.read_bytes().splitlines(keepends=True)) if form == "pipe" else path
        return [alert["time"] for alert in epimine.watch(source, checkpoint=tmp_path / "state", **RULE)]

    assert alerts(time=[1, 1, 1], type=["X", "Y", "Z"]) == []
    assert alerts(time=[1, 2, 3], type=["X", "A", "B"]) == [3]
    assert alerts(time=[1, 2, 3, 4, 5], type=["X", "A", "B", "A", "B"]) == [5]


@pytest.mark.parametrize(("piped", "found"), [(pairs(0, 3), [21]), (pairs(2, 4), [21, 31])], ids=["again", "goes on"])
def test_a_pipe_may_take_the_place_of_a_file(tmp_path, piped, found):
    log = Log(tmp_path)
    log.write(pairs(0, 2))
    log.alerts()
    alerts = epimine.watch(iter([(HEADER + piped).encode()]), checkpoint=log.state, **RULE)
    assert [alert["time"] for alert in alerts] == found


def test_a_raw_log_without_years_is_rotated_at_new_year(tmp_path):
    path, options = tmp_path / "syslog", {"episode": "up -> down", "window": "5s", "checkpoint": tmp_path / "state"}
    options |= {"event": "message", "year": 2023}
    path.write_text("Dec 31 23:59:58 web link: other\nDec 31 23:59:59 web link: up\n")
    assert list(epimine.watch(path, **options)) == []
    path.rename(tmp_path / "syslog.1")
    path.write_text("Jan  1 00:00:01 web link: down\nJan  1 00:00:02 web link: up\n")
    assert [str(alert["time"]) for alert in epimine.watch(path, **options)] == ["2024-01-01 00:00:01"]
    with path.open("a") as file:
        file.write("Jan  1 00:00:02 web link: down\n")
    assert [str(alert["time"]) for alert in epimine.watch(path, **options)] == ["2024-01-01 00:00:02"]


def test_what_one_file_settles_about_dates_holds_for_the_next(tmp_path):
    log = Log(tmp_path)
    log.write("30/04/2024 23:59:59,A\n")
    assert log.alerts(window="5s") == []
    log.rotate("rename")
    log.write("01/05/2024 00:00:01,B\n")
    assert [str(moment) for moment in log.alerts(window="5s")] == ["2024-05-01 00:00:01"]


class Runs:
    """One run of `watch --follow` after another, on threads and in processes, and all their alerts."""

    def __init__(self, log):
        self._log, self.alerts = log, set()

    def start(self, in_process):
        self._process, self._stop = None, threading.Event()
        if in_process:
            command = [sys.executable, "-m", "epimine", "watch", self._log.path, "--follow", "--episode", "A -> B"]
            command += ["--window", "5", "--checkpoint", self._log.state]
            self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
            alerts = (json.loads(line) for line in self._process.stdout if line.endswith(b"\n"))
        else:
            alerts = epimine.watch(self._log.path, follow=True, checkpoint=self._log.state, stop=self._stop, **RULE)
        self._thread = threading.Thread(target=lambda: [self.alerts.add(each["time"]) for each in alerts], daemon=True)
        self._thread.start()

    def wait_for(self, alert):
        deadline = time.monotonic() + PATIENCE
        while alert not in self.alerts and self._thread.is_alive() and time.monotonic() < deadline:
            time.sleep(0.005)
        assert alert in self.alerts

    def stop(self):
        self._stop.set()
        if self._process:
            self._process.send_signal(signal.SIGKILL)
        self._thread.join(PATIENCE)
        if self._process:
            self._process.communicate()


@pytest.mark.parametrize("seed", range(4))
def test_random_rotations_stops_and_kills_lose_no_alert(tmp_path, caplog, monkeypatch, seed):
    """Whatever the timing, the alerts must be those of the unrotated log. Pauses only vary the timing."""
    monkeypatch.setattr(rotation, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(rotation, "_SECONDS_BETWEEN_SEARCHES", 0)
    monkeypatch.setattr(rotation, "_SECONDS_TO_RENAME", 0.05)
    rng, events = random.Random(seed), []
    log = Log(
        tmp_path, [*NAMES][seed % 4], rng.choice([None, gzip]), pause=lambda: time.sleep(rng.choice([0, 0, 0.002]))
    )

    def write(types):
        rows = [("g", len(events) + place, name) for place, name in enumerate(types)]
        text = "".join(f"{tick},{name}\n" for _, tick, name in rows)
        cut = rng.randint(0, len(text))
        events.extend(rows)
        log.write(text[:cut])
        time.sleep(rng.choice([0, 0.002]))
        log.write(text[cut:])

    def change():
        for _ in range(rng.randint(1, 4)):
            write(rng.choices("ABC", k=rng.choice([0, 1, 5, 50, 50, 12_000 if rng.random() < 0.3 else 2])))
            if rng.random() < 0.6:
                log.rotate(rng.choice(["rename", "copy"]), rng.choice([HEADER, ""]))

    log.alerts()
    runs = Runs(log)
    for turn in range(6):
        runs.start(in_process=turn == 2)
        try:
            change()
            if turn in (2, 5) or rng.random() < 0.5:
                write("AB")
                runs.wait_for(len(events) - 1)
            if turn < 5:
                change()
        finally:
            runs.stop()
        if turn < 5:
            change()
    names = [name for _, _, name in events]
    last_types = (
        next((name for name in names[max(end - 4, 0) : end][::-1] if name != "C"), "") for end in range(len(names))
    )
    assert runs.alerts == {end for end, before in enumerate(last_types) if (before, names[end]) == ("A", "B")}
    assert "Left out" not in caplog.text
    assert "no copy" not in caplog.text
