"""`watch`: its alerts against the reference and against `predict`, however the rows arrive."""

import io
import json
import random
import threading
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest
import reference
from random_logs import events_of, random_episode, random_log

import epimine
from epimine.api.predict import backtest
from epimine.automata import running
from epimine.cli.app import run
from epimine.live import forgotten, rule_watcher

ALARMS = str(Path(__file__).parents[2] / "examples" / "alarms.csv")
MODEL = Path(__file__).with_name("model-v1.json")
COLUMNS = {"time": "time", "event": "type", "by": "group"}


def lines_of(events):
    return [b"group,time,type\n", *(f"{group},{time},{name}\n".encode() for group, time, name in events)]


def chunks_of(events, rng):
    lines = lines_of(events)
    edges = [0, *sorted(rng.sample(range(1, len(lines)), rng.choice([0, 3, 8]))), len(lines)]
    return iter([b"".join(lines[low:high]) for low, high in pairwise(edges)])


def watched(source, **options):
    return list(epimine.watch(source, **COLUMNS | options))


def summary(alerts):
    return sorted((alert["episode"], alert["group"], alert["time"]) for alert in alerts)


def expected(events, texts, targets=(), horizon=None, quiet=None, **options):
    rows = [row for row, event in enumerate(events, 1) if event[2] in targets]
    return sorted(
        (text, group, at[0])
        for text in {reference.show(reference.parse(text)) for text in texts}
        for group, at in reference.warnings(events, text, rows, horizon=horizon, quiet=quiet, **options)[0]
    )


def random_rules(rng):
    options = {"window": rng.choice([2, 5, 9, "inf"]), "ties": rng.choice(["unordered", "row-order"])}
    if rng.random() < 0.7:
        options |= {"horizon": rng.randint(1, 12), "quiet": rng.randint(0, 12)}
    gaps = rng.choice([{}, {}, {}, {"min_gap": 2}, {"min_gap": 1, "max_gap": 3}])
    together = options["ties"] == "unordered"
    texts = [random_episode(rng, "serial" if gaps else None, "ABC", 5, together) for _ in range(4)]
    return texts, ["T"] * ("horizon" in options and rng.random() < 0.8), options | gaps


@pytest.fixture(autouse=True)
def cramped(monkeypatch):
    """The machines collect every few events, and look for idle groups after every batch."""
    for name in ("SPARE_MATCHES", "SPARE_CELLS", "CROWD"):
        monkeypatch.setattr(running, name, 0)
    monkeypatch.setattr(running.Machines, "_held", lambda self: 0)


@pytest.mark.parametrize("order", ["by time", "by group"])
def test_alerts_agree_with_the_reference(order, monkeypatch):
    rng = random.Random(order)
    if order == "by time":
        monkeypatch.setattr(rule_watcher, "RECENT_INSTANTS", 0)
    for _ in range(60):
        events = random_log(rng, 50, "AABBCCT", shuffled=False)
        events = sorted(events, key=lambda event: event[0]) if order == "by group" else events
        texts, targets, options = random_rules(rng)
        alerts = watched(chunks_of(events, rng), episode=texts, target=targets, **options)
        assert summary(alerts) == expected(events, texts, targets, **options)

        matching = {name: value for name, value in options.items() if name not in ("horizon", "quiet")}
        for alert in alerts[::5]:
            rows = [event["row"] for event in alert["events"]]
            named = [events[row - 1] for row in rows]
            assert named == [(alert["group"], event["time"], event["type"]) for event in alert["events"]]
            assert len(set(rows)) == len(rows) <= epimine.parse(alert["episode"]).size
            assert named[-1][1] == alert["time"] == max(event[1] for event in named)
            assert reference.find(named, alert["episode"], **matching)


def test_stragglers_within_the_lateness_change_nothing():
    rng = random.Random(2)
    for _ in range(40):
        lateness = rng.randint(1, 6)
        events = random_log(rng, 50, "AABBCCT", shuffled=False)
        events = sorted(events, key=lambda event: event[1] + rng.randint(0, lateness))
        texts, targets, options = random_rules(rng)
        alerts = watched(chunks_of(events, rng), episode=texts, target=targets, lateness=lateness, **options)
        assert summary(alerts) == expected(events, texts, targets, **options)


def test_what_is_too_late_does_not_depend_on_how_rows_are_cut():
    rng = random.Random(3)
    for _ in range(30):
        events = sorted(random_log(rng, 40, "AABBCCT"), key=lambda event: event[1] + rng.randint(0, 8))
        texts, targets, options = random_rules(rng)
        options |= {"episode": texts, "target": targets, "lateness": rng.randint(0, 3)}
        assert watched(iter(lines_of(events)), **options) == watched(chunks_of(events, rng), **options)


@pytest.mark.parametrize("lateness", [0, 3])
def test_times_far_in_the_future_cost_no_alert(lateness, caplog):
    rng = random.Random(lateness)
    for _ in range(30):
        events = sorted(random_log(rng, 60, "AABBCCT", shuffled=False), key=lambda e: e[1] + rng.randint(0, lateness))
        texts, targets, options = random_rules(rng)
        options["window"] = rng.choice([2, 5, 9])
        group, mixed, seen = events[0][0], [], rng.randint(0, 4)
        for event in events:
            if event[0] == group and (seen := seen + 1) % 5 == 1:
                mixed.append((group, rng.randint(10**6, 10**9), rng.choice("ABCT")))
            mixed.append(event)
        alerts = watched(chunks_of(mixed, rng), episode=texts, target=targets, lateness=lateness, **options)
        real = [alert for alert in alerts if alert["time"] < 10**6]
        assert summary(real) == expected(events, texts, targets, **options)
    assert "late row" not in caplog.text


def test_a_stray_time_is_named(caplog):
    events = events_of("A@1 A@9999 B@2 A@3 B@4 A@5 B@6")
    assert [alert["time"] for alert in watched(iter(lines_of(events)), episode="A -> B", window=5)] == [2, 4, 6]
    assert "Row 2, at 9999, is far ahead" in caplog.text


def test_a_wrong_clock_on_every_other_row_costs_no_alert():
    events = [event for time in range(60) for event in (("g", time, "AB"[time % 2]), ("g", 10**6 + 100 * time, "A"))]
    alerts = watched(iter(lines_of(events)), episode="A -> B", window=5)
    assert [alert["time"] for alert in alerts] == list(range(1, 60, 2))


@pytest.mark.parametrize(("window", "strays"), [("inf", [10**6]), (5, [10**6, 10**7, 10**8])])
def test_a_group_starts_afresh_when_its_earlier_state_is_gone(window, strays, caplog):
    events = [("g", time, "A") for time in (*range(30), *strays)] + [("g", t, "AB"[t % 2]) for t in range(31, 60)]
    alerts = watched(iter(lines_of(events)), episode="A -> B", window=window)
    assert [alert["time"] for alert in alerts] == list(range(51, 60, 2))
    assert "starts afresh" in caplog.text


@pytest.mark.parametrize("step", [1, 100])
def test_rows_that_are_sent_again_raise_nothing_new(step):
    events = [("g", time * step, "A") for time in range(100)]
    alerts = watched(iter(lines_of(events + events)), episode="A", horizon=1)
    assert summary(alerts) == expected(events, ["A"], horizon=1, quiet=1, window=1)


def test_debounce_drops_what_read_drops():
    rng = random.Random(4)
    for _ in range(30):
        events, debounce = random_log(rng, 60, "AABBCCT", shuffled=False), rng.randint(1, 5)
        texts, targets, options = random_rules(rng)
        log = epimine.read(chunks_of(events, rng), **COLUMNS, debounce=debounce, ties=options["ties"])
        kept = [events[row - 1] for row in sorted(log.rows)]
        alerts = watched(chunks_of(events, rng), episode=texts, target=targets, debounce=debounce, **options)
        assert summary(alerts) == expected(kept, texts, targets, **options)


def test_a_checkpoint_goes_on_as_an_unbroken_run_would(tmp_path):
    rng = random.Random(5)
    for trial in range(25):
        events = sorted(random_log(rng, 50, "AABBCCT"), key=lambda event: event[1] + rng.randint(0, 2))
        texts, targets, options = random_rules(rng)
        options |= {"episode": texts, "target": targets, "lateness": 2, "debounce": rng.choice([None, 2])}
        whole = watched(chunks_of(events, rng), **options)
        options["checkpoint"] = tmp_path / f"state{trial}"
        stream = epimine.watch(iter(lines_of(events)), **COLUMNS | options)
        before = [alert for _, alert in zip(range(rng.randint(0, len(whole))), stream, strict=False)]
        stream.close()
        after = watched(chunks_of(events, rng), **options)
        assert before == whole[: len(before)]
        assert after == whole[len(whole) - len(after) :]
        assert len(before) + len(after) >= len(whole)
        assert watched(chunks_of(events, rng), **options) == []


def test_replay_gives_the_alerts_that_predict_scored(tmp_path):
    log = epimine.read(ALARMS, by="site", keep_columns="alarm")
    options = {"window": "5m", "horizon": "10m", "target": ["Site down"], "target_where": "alarm=Power reduced"}
    options["episode"] = ["Battery low", "{Mains failure, Battery low}", "Fan failure -> High temperature"]
    epimine.predict(log, save=tmp_path / "model.json", **options)
    found = backtest(log, **options)
    first, last = log.clock.times(pl.Series([found.split, found.last - 600]))
    raised = [alert for alert in epimine.watch(ALARMS, model=tmp_path / "model.json") if first <= alert["time"] <= last]
    names = ["time", "group", "episode", "target"]
    assert len(raised) > 100
    assert sorted(tuple(map(alert.get, names)) for alert in raised) == sorted(found.alerts().select(names).rows())


def test_bad_and_late_rows_are_reported_and_do_not_stop_it(caplog):
    rows = [b"group,time,type\ng,5,A\n", b"g,soon,A\n", b"g,6\n", b"g,1,B\n", b"g,7,\xff\n", b"g,8,B\n"]
    assert summary(watched(iter(rows), episode="A -> B", window=5)) == [("A -> B", "g", 8)]
    assert "row 2 (line 3): The time 'soon'" in caplog.text
    assert "Row 4, at 1, is 4 behind its group" in caplog.text
    assert "Left out 3 bad rows. Left out 1 late row." in caplog.text


@pytest.mark.parametrize("stray", [b'2024-03-01 10:00:01,"A', b"2024-03-01T10:00:01+02:00,A", b"03/04/2024 10:00,A"])
def test_a_stray_row_neither_stops_nor_holds_back_the_next_alert(stray, caplog):
    delivered = threading.Event()

    def rows():
        yield from (b"time,type\n2024-03-01 10:00:00,A\n", stray + b"\n", b"2024-03-01 10:00:02,B\n")
        assert delivered.wait(60)

    alerts = epimine.watch(rows(), episode="A -> B", window="1m")
    assert [event["row"] for event in next(alerts)["events"]] == [1, 3]
    delivered.set()
    assert list(alerts) == []
    assert "Left out 1 bad row" in caplog.text


def test_a_model_saved_from_python_reads_events_as_its_log_did(tmp_path):
    table = pl.DataFrame(
        {"time": [datetime(2024, 1, 1, 0, 0, second) for second in range(60)], "type": ["A", "A", "T"] * 20}
    )
    log = epimine.read(table, debounce=timedelta(seconds=2), where="type!=X")
    epimine.predict(log, "T", window="2s", horizon="2s", episode="A", save=tmp_path / "model.json")
    saved = {"debounce": "2s", "where": ["type!=X"], "ties": "unordered"}
    assert json.loads((tmp_path / "model.json").read_text())["reading"] == saved


def test_a_flood_of_bad_rows_is_summed_up(caplog):
    watched(iter([b"group,time,type\ng,1,A\n" + b"g,x,A\n" * 5000]), episode="A")
    assert len(caplog.records) < 30
    assert "Left out 5,000 bad rows." in caplog.text


def test_times_may_get_finer_and_are_printed_as_numbers(capsys, monkeypatch):
    rows = [b"time,type\n1,A\n", b"2,B\n", b"3,A\n", "3.25,B\n3.5,\u202e\n".encode()]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"".join(rows))))
    assert run(["watch", "--episode", "A -> B", "--episode", "\u202e", "--window", "0.5"]) == 0
    printed = capsys.readouterr().out
    assert printed.isascii()
    events = [{"time": 3, "type": "A", "row": 3}, {"time": 3.25, "type": "B", "row": 4}]
    assert json.loads(printed.splitlines()[0]) == {"time": 3.25, "group": None, "episode": "A -> B", "events": events}
    assert [alert["time"] for alert in epimine.watch(iter(rows), episode="A -> B", window=0.5)] == [3.25]


def test_idle_groups_are_forgotten_despite_a_wild_clock(monkeypatch, tmp_path):
    monkeypatch.setattr(rule_watcher, "RECENT_INSTANTS", 100)
    events = [("wild", 10**9, "A"), *((f"g{time // 2}", time, "AB"[time % 2]) for time in range(4000))]
    assert (
        len(watched(chunks_of(events, random.Random(1)), episode="A -> B", window=5, checkpoint=tmp_path / "s")) == 2000
    )
    groups = json.loads((tmp_path / "s").read_bytes().split(b"\n")[1])["facts"]["consumer"]["groups"]
    assert len(groups) < 60


def test_the_sample_model_opens():
    alerts = list(epimine.watch(ALARMS, model=MODEL))
    assert {(alert["episode"], alert["target"]) for alert in alerts} == {
        ("Generator failed", "Site down"),
        ("Fan failure -> High temperature", "alarm=Power reduced"),
    }
    assert len({alert["group"] for alert in alerts}) == 8


def test_the_ties_of_a_model_can_be_overridden(tmp_path):
    table = pl.DataFrame({"time": [1, 1, 5, 9], "type": ["A", "B", "T", "X"]})
    for saved, given in (("row-order", "unordered"), ("unordered", "row-order")):
        log = epimine.read(table, ties=saved)
        epimine.predict(log, "T", window=3, horizon=5, episode="A -> B", split=0, save=tmp_path / "model.json")
        for options, ties in (({}, saved), ({"ties": given}, given)):
            assert len(list(epimine.watch(table, model=tmp_path / "model.json", **options))) == (ties == "row-order")


@pytest.mark.parametrize("target", [{"target": "down"}, {"target_where": "failure!=none"}])
def test_a_model_learnt_from_two_files_watches_the_one_without_targets(tmp_path, caplog, target):
    (tmp_path / "errors.csv").write_text("time,error\n1,A\n20,A\n")
    (tmp_path / "failures.csv").write_text("time,failure\n3,down\n40,down\n")
    log = epimine.read(tmp_path / "*.csv", time="time", event=["error", "failure"], keep_columns="failure")
    epimine.predict(log, window=3, horizon=5, episode="A", split=0, save=tmp_path / "model.json", **target)
    assert [alert["time"] for alert in epimine.watch(tmp_path / "errors.csv", model=tmp_path / "model.json")] == [1, 20]
    assert caplog.text.count("no column 'failure', which the model reads, so no target can be seen") == 1


def test_types_never_seen_are_named_at_the_end(tmp_path, caplog):
    options = {"window": 5, "checkpoint": tmp_path / "state", "episode": "order -> payd"}
    assert watched(iter(lines_of(events_of("order@1 paid@2"))), **options) == []
    assert "the type 'payd', never seen so far. Did you mean 'paid'?" in caplog.text
    caplog.clear()
    assert len(watched(iter(lines_of(events_of("payd@3"))), **options)) == 1
    assert "never seen" not in caplog.text
    watched(iter(lines_of(events_of("A@1"))), episode="{A, B}", target="T", window=5, horizon=5)
    assert "the types 'B', 'T', never seen" in caplog.text


@pytest.mark.parametrize(("back_at", "is_counted"), [(3, True), (5, True), (6, False)])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_forgotten_group_that_returns_in_time_is_counted(
    monkeypatch, caplog, tmp_path, back_at, is_counted, restarts
):
    monkeypatch.setattr(rule_watcher, "RECENT_INSTANTS", 2)
    lines = lines_of([("slow", 1, "A"), *((f"g{time}", time, "A") for time in range(100, 110)), ("slow", back_at, "B")])
    options = {"episode": "A -> B", "window": 5, "checkpoint": tmp_path / "state"}
    if restarts:
        watched(iter(lines[:-1]), **options)
    assert watched(iter(lines), **options) == []
    assert ("raised 0 alerts. Left out 1 forgotten group." in caplog.text) == is_counted


def test_a_return_to_groups_whose_names_are_forgotten_too_is_mentioned(monkeypatch, caplog):
    monkeypatch.setattr(rule_watcher, "RECENT_INSTANTS", 2)
    monkeypatch.setattr(forgotten, "MOST_NAMES", 2)
    events = [*((f"g{time}", time, "A") for time in range(0, 200, 10)), ("g0", 1, "B")]
    watched(iter(lines_of(events)), episode="A -> B", window=5)
    assert "Rows go back to a time whose groups are forgotten" in caplog.text


@pytest.mark.parametrize(("change", "cause"), [({"window": 6}, "other window="), ({"episode": "B"}, "other rules")])
def test_a_checkpoint_of_other_options_is_refused_and_kept(tmp_path, change, cause):
    options = {"episode": "A -> B", "window": 5, "checkpoint": tmp_path / "state"}
    watched(iter(lines_of(events_of("A@1"))), **options)
    saved = (tmp_path / "state").read_bytes()
    with pytest.raises(epimine.EpimineError, match=cause):
        watched(ALARMS, **options | change)
    assert (tmp_path / "state").read_bytes() == saved


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 99', "version 99"),
        ('"epimine model"', '"other"', "not a model"),
        ('"horizon"', '"horizn"', "unknown key 'horizn'"),
        ('"window": "5m",', "", "lacks the key 'window'"),
        ('"window": "5m"', '"window": ["5m"]', "not a duration"),
        ('"Generator failed"', '"Generator ->"', "Cannot read the episode"),
        ('"Generator failed"', "7", "An episode is text"),
        ('"rules": [', '"rules": [7,', "Rule 1 must be"),
        ("{", "", "not valid JSON"),
    ],
)
def test_a_broken_model_is_refused(tmp_path, old, new, cause):
    (tmp_path / "model.json").write_text(MODEL.read_text().replace(old, new, 1))
    with pytest.raises(epimine.EpimineError, match=cause):
        epimine.watch(ALARMS, model=tmp_path / "model.json")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "model=… or episode="),
        ({"episode": "A -> B"}, "needs a window="),
        ({"episode": "A", "model": MODEL}, "or episode=, not both"),
        ({"window": 600, "model": MODEL}, "or window=, not both"),
        ({"quiet": 0, "target_where": "a=b", "model": MODEL}, "or target_where= and quiet=, not both"),
        ({"episode": "A", "target_where": "town=X", "horizon": "1m"}, "no column 'town'"),
        ({"model": "absent.json"}, "Cannot read the model"),
        ({"episode": "A", "target": "B"}, "horizon= or quiet="),
        ({"episode": "A -> B", "window": 5}, "needs a unit"),
        ({"episode": "A", "by": "town"}, "no column 'town'"),
        ({"episode": "A", "time": "site"}, "No row can be read"),
        ({"episode": "A", "checkpoint": MODEL}, "not a watch checkpoint"),
        ({"episode": "A", "checkpoint": "absent/state"}, "Cannot write"),
    ],
)
def test_mistakes(options, cause):
    with pytest.raises(epimine.EpimineError, match=cause):
        list(epimine.watch(ALARMS, **options))
