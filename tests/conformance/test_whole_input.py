"""What only the whole input settles is settled alike, however its files are shared out."""

import json
import logging
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import epimine
from epimine import EpimineError
from epimine.alerts.model import Model
from epimine.cli.app import run
from epimine.partitions import backend as site
from epimine.reading import scanned

PARIS = {"timezone": "Europe/Paris", "repeated_hour": "row-order"}
XES_EVENT = (
    '<event><string key="concept:name" value="{}"/><date key="time:timestamp" value="2024-01-0{}T00:00"/></event>'
)


@pytest.fixture
def save(tmp_path):
    def save(*texts, suffix="csv"):
        for number, text in enumerate(texts):
            (tmp_path / f"{number}.{suffix}").write_text(text)
        return [str(tmp_path / f"{number}.{suffix}") for number in range(len(texts))]

    return save


@pytest.fixture(params=["memory", "partitions", "dask"])
def count(request, caplog, monkeypatch):
    """Gives the supports of some episodes, and the notes as one text."""
    caplog.set_level(logging.INFO, "epimine")
    monkeypatch.setattr(site, "_MOST_EVENTS", 8)
    resources = {"memory": "100GB"} if request.param == "partitions" else {}
    if request.param == "dask":
        resources = {"client": request.getfixturevalue("cluster")}

    def count(files, episodes, window, **options):
        caplog.clear()
        table = epimine.count(epimine.scan(files, **options), episodes, window=window, measure="minimal", **resources)
        return table["support"].to_list(), "\n".join(caplog.messages)

    return count


def table(*rows, header="time,type"):
    return "".join(f"{row}\n" for row in (header, *rows))


def raw(text):
    """Lines from words such as A3: a message and its second."""
    return "".join(f"2024-03-14 10:00:{int(word[1:]):02} INFO {word[0]}\n" for word in text.split())


@pytest.mark.parametrize(
    ("options", "day"), [(PARIS, "2024-10-27 02"), (PARIS | {"timezone": "America/New_York"}, "2024-11-03 01")]
)
def test_the_repeated_hour_goes_on_in_the_next_file(save, count, options, day):
    files = save(table(f"{day}:10:00,X", f"{day}:50:00,A"), table(f"{day}:05:00,B", f"{day}:40:00,Y"))
    assert count(files, ["A -> B"], "30m", **options)[0] == [1]


def test_one_file_settles_the_decimal_mark_of_the_next(save, count):
    files = save("time\ttype\n0,5\tA\n998,5\tA\n", "time\ttype\n1.001\tB\n1.200\tC\n", suffix="tsv")
    supports, notes = count(files, ["A -> C", "A -> B"], 5)
    assert supports == [0, 1]
    assert notes.count("with a decimal comma") == 1


def test_the_year_goes_on_in_the_next_file(save, count):
    files = save(table("Dec 31 23:59:58,A"), table("Jan 01 00:00:01,B"))
    assert count(files, ["A -> B"], "1m")[0] == [1]


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ([table("13/04/2024,A"), table("04/14/2024,B")], "cannot be read day first"),
        ([table("1.5,A"), table('"2,5",B')], "cannot be read with a decimal point"),
        ([table("2024-01-01 10:00Z,A"), table("2024-01-01 11:00,B")], "no offset"),
        ([""], "is empty"),
        (["", "\n"], "Every file is empty"),
    ],
)
def test_an_input_that_contradicts_itself_or_is_empty_is_refused(save, count, texts, cause):
    with pytest.raises(EpimineError, match=cause):
        count(save(*texts), ["A"], "inf")


def test_rows_left_out_are_counted_over_all_files(save, count):
    text = table("1,A", "1,A", "2,C", "3,", "9,B")
    _, notes = count(save(text, "", text, text), ["A"], 5, where="type!=C", end=9, skip_bad_rows=True)
    for expected in ("left out 3 rows", "Left out 3 rows before", "Left out 3 bad rows", "Merged 5", "csv is empty"):
        assert notes.count(expected) == 1, notes


@pytest.mark.parametrize(
    ("texts", "supports", "overlap"),
    [
        (["B1 A1 A1 C2"], [2, 1, 0], False),
        (["B1 A1 A1 C2", "C5 C6"], [2, 1, 0], False),
        (["A1 C2 B3", "A3 A3 C4"], [3, 1, 1], False),
        (["A3 A3 C4", "A1 C2 B3"], [3, 1, 1], False),  # rotated: the newer file's name comes first
        (["B1 A1 A1 C4", "C2 C3"], [1, 0, 0], True),
        (["B1", "A1 A1"], [1, 0, 0], True),
    ],
)
def test_raw_logs_are_in_row_order_unless_they_overlap(save, count, texts, supports, overlap):
    found, notes = count(save(*map(raw, texts), suffix="log"), ["A", "B -> A", "A -> B"], "1m")
    assert (found, "overlap in time" in notes) == (supports, overlap)


def test_the_user_or_a_table_overrides_the_order_of_raw_logs(save, count):
    logs = save(raw("B1 A1 A1 C4"), raw("C2 C3"), suffix="log")
    assert count(logs, ["A", "B -> A"], "1m", ties="row-order")[0] == [2, 1]
    assert count(logs[0], ["A", "A & B"], "1m", ties="unordered")[0] == [1, 1]
    assert count([logs[0], *save(table("2024-03-15,D"))], ["A", "B -> A"], "1m")[0] == [1, 0]
    with pytest.raises(EpimineError, match="Give ties='unordered'"):
        count(logs[0], ["A & B"], "1m")


def test_xes_is_in_row_order_though_its_files_overlap_and_its_traces_fall(save, count):
    def xes(*days):
        traces = (f"<trace>{XES_EVENT.format('B', day)}{XES_EVENT.format('A', day)}</trace>" for day in days)
        return f"<log>{''.join(traces)}</log>"

    assert count(save(xes(5, 3, 1), xes(2, 4), suffix="xes"), ["B -> A", "A -> B"], "1h")[0] == [5, 0]


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        (f"<log><trace>{XES_EVENT.format(1, 1)}{XES_EVENT.format(2, 2)}</trace></log>", "xes"),
        ("1 -1 2 -1 -2\n", "spmf"),
    ],
)
def test_a_stream_on_a_cluster_keeps_the_groups_of_two_files_apart(save, cluster, text, suffix):
    assert epimine.stream(save(text, text, suffix=suffix), episode="1 -> 2", client=cluster)["support"].to_list() == [2]


def test_a_note_names_row_order_when_many_rows_of_a_table_tie(save, count):
    files = save(table(*(f"{time},{kind}" for time in range(20) for kind in "ABBC")))
    assert "75% of the rows share their time" in count(files, ["A"], 5)[1]
    assert "--ties" not in count(files, ["A"], 5, ties="unordered")[1]
    assert "--ties" not in count(save(table("0,B", *(f"{time},A" for time in range(20)))), ["A"], 5)[1]
    assert "--ties" not in count(save("".join(f"1 2 3|{time}\n" for time in range(9)), suffix="spmf"), ["1"], 5)[1]


def test_a_file_that_begins_with_the_newest_row_is_read_from_the_bottom(save, count):
    rows = ["08:02,u,logout", "08:01,u,pay", "08:00,u,view", "08:00,u,login"]
    files = save(table(*(f"2024-06-01 {row}" for row in rows), header="time,user,event"))
    supports, notes = count(files, ["login -> view", "view -> login"], "1h", by="user", ties="row-order")
    assert (supports, "from the bottom" in notes) == ([1, 0], True)
    assert count(save(raw("D3 C2 B1 A1"), suffix="log"), ["A -> B", "B -> A"], "1m")[0] == [1, 0]


def test_two_times_do_not_show_that_a_file_begins_with_the_newest(save, count):
    supports, notes = count(save(table("2,C", "1,B", "1,A")), ["A -> B", "B -> A"], 5, ties="row-order")
    assert (supports, "too few to show" in notes) == ([0, 1], True)


def test_each_file_is_turned_by_itself(save, count):
    chance, episodes = random.Random(5), [f"{one} -> {other}" for one in "ABC" for other in "ABC"]
    parts = [[f"{n * 3 + time // 4},{chance.choice('ABC')}" for time in range(30)] for n in range(4)]
    expected, _ = count(save(*(table(*rows) for rows in parts)), episodes, 3, ties="row-order")
    turned = [parts[0][::-1], [], parts[1], parts[2][::-1], parts[3]]
    assert count(save(*(table(*rows) for rows in turned)), episodes, 3, ties="row-order")[0] == expected


def test_rows_and_kept_columns_follow_a_file_that_is_turned(save):
    files = save(table("3,D,x", "2,C,x", "1,B,y", "1,A,x", header="time,type,mark"))
    log = epimine.read(files, ties="row-order", keep_columns="mark")
    assert log.to_frame().select("type", "row").rows() == [("A", 4), ("B", 3), ("C", 2), ("D", 1)]
    assert log.events_where("mark", "y").tolist() == [False, True, False, False]


@pytest.mark.parametrize(
    ("learnt_from", "flags", "live_time", "meant"),
    [
        ("{},5", ["--decimal-mark", "comma"], "1.001", "1001"),
        ("{},5", [], "1.001", "1001"),
        ("{}/01/2024", [], "03/04/2024", "2024-04-03 00:00:00"),
    ],
)
def test_a_model_keeps_how_the_times_are_spelled(save, tmp_path, learnt_from, flags, live_time, meant):
    rows = (f"{learnt_from.format(number)}\t{'AT'[number % 2]}" for number in range(10, 30))
    history, live = save(table(*rows, header="time\ttype"), f"time\ttype\n{live_time}\tA\n", suffix="tsv")
    length, model = "1d" if "/" in live_time else "1", str(tmp_path / "model.json")
    rule = ["--target", "T", "--episode", "A", "--window", length, "--horizon", length, "--quiet", "0"]
    assert run(["predict", history, *rule, "--save", model, *flags]) == 0
    assert [str(alert["time"]) for alert in epimine.watch(live, model=model)] == [meant]


def test_a_model_spells_out_its_tie_rule_and_an_old_one_keeps_its_own(save, tmp_path):
    (path,), model = save(raw(" ".join(f"B{n} A{n} T{n + 1}" for n in range(0, 50, 5))), suffix="log"), tmp_path / "m"
    epimine.predict(epimine.read(path), "T", episode="B -> A", window="2s", horizon="2s", save=model)
    record = json.loads(model.read_text())
    assert (record["version"], record["reading"]) == (2, {"ties": "row-order"})
    assert len(list(epimine.watch(path, model=model))) == 10
    for reading, alerts in (({}, 0), ({"ties": "row-order"}, 10)):
        model.write_text(json.dumps(record | {"version": 1, "reading": reading}))
        assert len(list(epimine.watch(path, model=model))) == alerts


def test_the_stored_models_of_each_version_open_alike():
    first, second = (Model.load(Path(__file__).parents[1] / "alerts" / f"model-v{number}.json") for number in (1, 2))
    assert first == replace(second, reading=second.reading | {"mask_version": "0.1"})
    assert first.reading["ties"] == "unordered"


def test_some_events_of_a_log_keep_their_groups_rows_and_columns(save):
    files = save(table("1,A,g,x", "1,A,h,x", "2,C,h,y", "3,B,h,y", "1,A,i,x", "2,B,i,x", header="time,type,unit,mark"))
    log = epimine.read(files, by="unit", keep_columns="mark")
    some = log.where(np.array([False, True, False, True, True, True]))
    assert some.to_frame().rows() == [(1, "A", "h", 2), (3, "B", "h", 4), (1, "A", "i", 5), (2, "B", "i", 6)]
    assert epimine.find(some, "A -> B", window=5).equals(epimine.find(log, "A -> B", window=5))
    assert some.events_where("mark", "y").tolist() == [False, True, False, False]
    assert some.where(np.zeros(4, bool)).to_frame().is_empty()


@pytest.mark.parametrize("ask", [len, lambda log: log.origin, lambda log: log.times, lambda log: log.to_frame()])
def test_a_log_that_was_too_large_to_load_says_so(save, monkeypatch, ask):
    monkeypatch.setattr(scanned, "fits_in_memory", lambda size: False)
    log = epimine.read(save(table("1,A")))
    with pytest.raises(EpimineError, match="too large for this machine's memory"):
        ask(log)
    assert epimine.count(log, "A", window=1)["support"].to_list() == [1]
