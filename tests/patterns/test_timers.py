"""Deadlines in `watch`: silence, stray and late rows, and a killed process."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from fractions import Fraction

import numpy as np
import pytest
from random_logs import columns_of, events_of

import epimine
from epimine.live.watermark import Watermark

COLUMNS = {"time": "time", "event": "type", "by": "group"}
HEADER = "group,time,type\n"
PATIENCE = 120  # seconds: only a broken test waits this long


def alerts_of(events, episode="A -[..10]-> !B", **options):
    return [(a["group"], a["time"]) for a in epimine.watch(columns_of(events), episode=episode, **options, **COLUMNS)]


@contextmanager
def open_pipe(rows, **options):
    """The alerts of a pipe that gets these rows and then stays open."""
    reading, writing = os.pipe()
    stop = threading.Event()
    (timer := threading.Timer(PATIENCE, stop.set)).start()
    with open(reading, "rb", buffering=0) as source, open(writing, "wb", buffering=0) as pipe:
        alerts = epimine.watch(source, stop=stop, **options, **COLUMNS)
        pipe.write((HEADER + rows).encode())
        try:
            yield alerts
            assert not stop.is_set()
        finally:
            timer.cancel()
            alerts.close()


@pytest.mark.parametrize(
    "before", ["", "h,2024-01-01T09:00:00,X\nh,2024-01-01T09:00:00,X\n"], ids=["first", "after a lull"]
)
@pytest.mark.parametrize("lateness", ["0s", "50ms"])
def test_silence_passes_a_deadline(before, lateness):
    rows = f"{before}g,2024-01-01T10:00:00.001,A\n"
    with open_pipe(rows, episode="A -[..100ms]-> !B", lateness=lateness) as alerts:
        assert next(alerts)["time"] == datetime(2024, 1, 1, 10, 0, 0, 101_000)


def test_other_groups_pass_the_deadline_of_a_silent_one():
    with open_pipe("g,0,A\nh,8,X\nh,11,X\n", episode="A -[..10]-> !B") as alerts:
        assert next(alerts)["group"] == "g"


def test_silence_ends_the_tick_that_an_absence_between_steps_waits_for():
    with open_pipe("h,0,A\ng,0,A\nh,1,C\ng,1,C\nh,1,B\n", episode="A -> !B -> C", window=5) as alerts:
        assert next(alerts)["group"] == "g"


def test_the_log_time_runs_on_from_the_last_row_that_is_trusted():
    watermark = Watermark()
    watermark.judge(np.array([0, 4, 10**9]), leap=10, lateness=0)
    assert watermark.after(Fraction(0)).until == 4
    assert watermark.after(Fraction(5, 2)) == (7, 10**9, 10**9 + 3)


@pytest.mark.parametrize("group", ["g", "h"])
@pytest.mark.parametrize("lateness", [0, 3])
def test_one_stray_future_time_fires_nothing(group, lateness):
    events = [("g", 0, "A"), ("k", 1, "A"), (group, 10**9, "X"), ("g", 5, "B"), ("h", 9, "X"), ("h", 12, "X")]
    assert alerts_of(events, lateness=lateness) == [("k", 11)]


def test_alerts_come_in_the_order_of_their_times():
    events = sorted(events_of("A@0 C@50 | A@3 C@4 | A@90 X@200"), key=lambda event: event[1])
    assert [at for _, at in alerts_of(events, ["A -[..10]-> !B", "C"])] == [4, 10, 13, 50, 100]


def test_a_row_behind_the_log_is_late_and_a_hundred_in_a_row_stop_the_run(caplog):
    ahead = [("g", time, "X") for time in range(200)]
    assert alerts_of([*ahead, ("h", 5, "A"), ("g", 200, "X")]) == []
    assert "194 behind the log's time" in caplog.text
    assert alerts_of([*ahead, ("h", 5, "A"), ("g", 200, "X")], lateness=194) == [("h", 15)]
    assert alerts_of([*ahead, *(("h", time, "A") for time in range(99))]) == []
    with pytest.raises(epimine.EpimineError, match="sort the input by time"):
        alerts_of([*ahead, *(("h", time, "A") for time in range(100))])


def test_an_endless_absence_at_the_end_is_refused():
    with pytest.raises(epimine.EpimineError, match="has no deadline"):
        alerts_of(events_of("A@0"), "A -> !B")
    assert alerts_of(events_of("A@0 B@1 A@2"), "!B -> A") == [("g0", 0)]


def test_pending_deadlines_survive_a_kill(tmp_path):
    state = tmp_path / "state"
    command = [sys.executable, "-m", "epimine", "watch", "--by", "group", "--episode", "A -[..10]-> !B"]
    command += ["--time", "time", "--event", "type", "--checkpoint", str(state)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdin.write(f"{HEADER}unpaid,1,A\npaid,2,A\n".encode())
        process.stdin.flush()
        give_up = time.monotonic() + PATIENCE
        while not (state.exists() and b"unpaid" in state.read_bytes()) and time.monotonic() < give_up:
            time.sleep(0.02)
        process.kill()
    done = subprocess.run(command, input=f"{HEADER}paid,5,B\nother,20,X\n", capture_output=True, text=True, check=True)
    assert [(alert["group"], alert["time"]) for alert in map(json.loads, done.stdout.splitlines())] == [("unpaid", 11)]
