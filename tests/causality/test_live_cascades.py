"""`watch` with a model of causes: the cascades of the whole log, as they open and close."""

import io
import json
import math
import random
import threading
from pathlib import Path

import cascade_reference as reference
import polars as pl
import pytest
from random_causes import random_case
from simulated_causes import cascading

import epimine
from epimine.causality.watcher import CascadeWatcher
from epimine.cli.app import run

SAMPLE = Path(__file__).with_name("causes-v1.json")
HEADER = "time,alarm,site\n"


def closed(lines):
    return sorted((tuple(line.values())[:-1] for line in lines if line["state"] == "closed"), key=lambda row: row[0])


def in_chunks(table, rng):
    lines, cut = table.write_csv().encode().splitlines(keepends=True), 0
    while cut < len(lines):
        begin, cut = cut, cut + rng.choice([1, 2, 9])
        yield b"".join(lines[begin:cut])


@pytest.mark.parametrize("seed", range(24))
def test_a_replay_gives_the_cascades_of_the_definition_however_it_is_cut(seed, tmp_path):
    model, path, table, events = random_case(seed, tmp_path)
    least = seed % 3 + 1
    lines = list(epimine.watch(table, model=path, min_events=least))
    assert closed(lines) == sorted(row for row in reference.cascades(model, events) if row[5] >= least)
    states = {}
    for line in lines:
        states.setdefault(line["cascade"], []).append(line["state"])
        assert line["state"] == "closed" or line["events"] == least
    assert all(each == ["open", "closed"] for each in states.values())
    assert list(epimine.watch(in_chunks(table, random.Random(seed)), model=path, min_events=least)) == lines


@pytest.mark.parametrize("seed", range(6))
def test_a_run_that_is_stopped_goes_on_from_its_checkpoint(seed, tmp_path):
    _, path, table, _ = random_case(seed, tmp_path)
    lines, rng = [], random.Random(seed)
    options = {"model": path, "checkpoint": tmp_path / "state", "min_events": 1}
    stop = threading.Event()
    stop.set()  # so each run takes one batch, and saves
    for cut in sorted(rng.choices(range(1, table.height + 1), k=4)):
        lines += epimine.watch(table[:cut], stop=stop, **options)
    lines += epimine.watch(table, **options)
    assert lines == list(epimine.watch(table, model=path, min_events=1))
    assert not list(epimine.watch(table, **options))
    with pytest.raises(epimine.EpimineError, match="saved with other min_events"):
        epimine.watch(table, **options | {"min_events": 2})


@pytest.fixture(scope="module")
def simulation():
    truth = cascading(5, types=10, groups=12, roots=1500)
    log = epimine.read(truth.table, time="time", event="type", by="group")
    model = epimine.learn_causes(log, window=1024, topology=truth.topology)
    return truth.table, model, sorted(epimine.cascades(log, model=model, min_events=2).rows())


def test_a_simulated_week_is_replayed_exactly(simulation):
    table, model, expected = simulation
    assert closed(epimine.watch(table, model=model)) == expected


def test_lateness_puts_stragglers_in_their_cascades(simulation):
    table, model, _ = simulation
    table = table.sort(pl.col("time") + 20 * (pl.col("group") % 3))
    expected = epimine.cascades(epimine.scan(table), model=model, min_events=2)
    assert closed(epimine.watch(table, model=model, lateness=60)) == sorted(expected.rows())


def test_a_stray_time_closes_nothing_and_loses_nothing(simulation, caplog):
    table, model, expected = simulation
    place = next(row for row, start, end, *_ in expected if end > start + 100)
    stray = table[:1].with_columns(time=pl.lit(10**9, pl.Int64))
    lines = closed(epimine.watch(pl.concat([table[:place], stray, table[place:]]), model=model))
    assert [row[1:] for row in lines] == [row[1:] for row in expected]
    assert "stray row" in caplog.text


def test_rows_sorted_by_group_stop_the_run_with_advice(simulation):
    table, model, _ = simulation
    with pytest.raises(epimine.EpimineError, match="sort the input"):
        list(epimine.watch(table.sort("group", "time"), model=model))


def test_a_late_row_is_said_to_be_behind_the_log(caplog):
    rows = {
        "time": ["2026-05-04 08:00:10", "2026-05-04 08:00:05"],
        "alarm": ["Link down"] * 2,
        "site": ["North", "South"],
    }
    assert [line["cascade"] for line in epimine.watch(rows, model=SAMPLE, min_events=1)] == [1, 1]
    assert "5s behind the log's time" in caplog.text


def test_groups_that_count_their_own_positions_are_refused():
    rows = {"event": list("ABABAB"), "case": list("xxyyzz")}
    model = epimine.learn_causes(epimine.read(rows, by="case", in_order=True), window=3)
    with pytest.raises(epimine.EpimineError, match="one time for all groups"):
        epimine.watch(rows, model=model)


class Live:
    """The sample's consumer, with silence under the test's control. Times are seconds."""

    def __init__(self, lateness=0):
        model = epimine.CauseModel.load(SAMPLE)
        self.watcher, self.rows = CascadeWatcher(model, "unordered", min_events=2, lateness=lateness), 0
        self.watcher.use_clock(model.clock)

    def send(self, time, kind):
        self.rows += 1
        piece = pl.DataFrame({"time": [time], "type": [kind], "group": ["North"], "row": [self.rows]})
        return self.told(self.watcher.take(piece, self.watcher.encode(piece)))

    def wait(self, seconds):
        return self.told(self.watcher.pass_time(seconds))

    def told(self, tables):
        return [row for table in tables for row in table.select("cascade", "events", "state").rows()]


def test_silence_ends_a_tick_and_then_closes_its_cascade():
    live = Live(lateness="10s")
    assert live.send(0, "Mains failure") == live.send(20, "Battery low") == live.wait(10.5) == []
    assert live.wait(11) == [(1, 2, "open")]
    assert live.wait(309) == []
    assert live.wait(310) == [(1, 2, "closed")]
    assert live.wait(400) == live.wait(math.inf) == []


def test_a_cascade_that_grows_after_silence_closed_it_is_closed_again_and_not_opened():
    live = Live()
    live.send(0, "Mains failure")
    live.send(20, "Battery low")
    assert live.wait(1000) == [(1, 2, "open"), (1, 2, "closed")]
    assert live.send(25, "Battery low") == []
    assert live.wait(math.inf) == [(1, 3, "closed")]


def test_a_stored_state_of_version_2_of_the_checkpoint_is_taken_up():
    facts = json.loads(SAMPLE.with_name("cascade-state-v2.json").read_text())
    live = Live()
    live.watcher.restore(facts, None)
    assert live.watcher.snapshot().facts == facts
    live.rows = 3
    assert live.send(30, "Battery low") == []
    assert live.wait(math.inf) == [(1, 4, "closed")]


def test_the_command_writes_lines_of_json(monkeypatch, capsys):
    rows = ["08:00:00,Mains failure", "08:00:20.5,Battery low", "08:00:25,Battery low", "08:00:26,Door open"]
    text = HEADER + "".join(f"2026-05-04 {row},North\n" for row in rows)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert run(["watch", "--model", str(SAMPLE)]) == 0
    said = capsys.readouterr()
    first, second = map(json.loads, said.out.splitlines())
    assert list(first) == ["cascade", "start", "end", "root", "group", "events", "types", "groups", "state"]
    assert [(line["events"], line["state"]) for line in (first, second)] == [(2, "open"), (3, "closed")]
    assert "never saw the type of 1 event" in said.err


def test_decimal_times_are_numbers(tmp_path, capsys):
    record = json.loads(SAMPLE.read_text()) | {"tick": "1/10", "dated": False}
    (tmp_path / "model.json").write_text(json.dumps(record))
    (tmp_path / "log.csv").write_text(HEADER + "1,Mains failure,North\n3.5,Battery low,North\n")
    assert run(["watch", str(tmp_path / "log.csv"), "--model", str(tmp_path / "model.json")]) == 0
    line = json.loads(capsys.readouterr().out.splitlines()[0])
    assert (line["start"], line["end"]) == (1, 3.5)
