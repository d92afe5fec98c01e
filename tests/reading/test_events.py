"""Durations, sequences, parts of groups and numbers, as files really hold them. tests/conformance combines them."""

import json
import random
import statistics
from collections import Counter
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import epimine
from epimine import EpimineError
from epimine.cli.app import run


def column(source, name, **options):
    return epimine.events(source, **options)[name].to_list()


def seconds(source, **options):
    return [None if each is None else each.total_seconds() for each in column(source, "duration", **options)]


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (["2024-01-01 10:00:00,2024-01-01 10:00:00.25", "2024-01-01 11:00:00, "], {}, [0.25, None]),
        (["13/01/2024 10:00,01/02/2024 10:00"], {}, [19 * 86_400]),
        (["01/01/2024 10:00,02/01/2024 10:00", "13/01/2024 10:00,"], {}, [86_400, None]),
        (["Dec 31 23:59:00,Jan  1 00:01:00", "Dec 31 23:59:30,Dec 31 23:59:31"], {}, [120, 1]),
        (["2024-03-31 01:30,2024-03-31 03:30"], {"timezone": "Europe/Paris"}, [3600]),
        (
            ["2024-10-27 02:30,2024-10-27 02:10", "2024-10-27 02:40,2024-10-27 02:50"],
            {"timezone": "Europe/Paris", "repeated_hour": "row-order"},
            [2400, 600],
        ),
        (["1700000000,1700000000.5"], {"time_unit": "s"}, [0.5]),
    ],
)
def test_ends_are_spelled_as_the_times_are(save, rows, options, expected):
    path = save("time_on,time_off,alarm\n" + "".join(f"{row},A\n" for row in rows))
    assert seconds(path, until="time_off", **options) == expected


def test_typed_ends_and_those_that_json_lacks(save):
    day = datetime(2024, 1, 1, tzinfo=UTC)
    table = {"time": [day, day], "type": ["A", "B"], "end": [None, day + timedelta(hours=1)]}
    assert seconds(table, until="end") == [None, 3600]
    assert column({"time": [1, 2], "type": ["A", "B"], "end": [np.nan, 4.0]}, "duration", until="end") == [None, 2]
    records = [{"time": 1, "type": "A"}, {"time": 2, "type": "B", "end": 5}]
    assert column(save("\n".join(map(json.dumps, records)), "log.jsonl"), "duration", until="end") == [None, 3]


@pytest.mark.parametrize(
    ("options", "value", "cause"),
    [
        ({"until": "more"}, "1", r"row 2 \(line 3\): The event ends at '1', before it starts"),
        ({"until": "more"}, "soon", "row 2.*'soon'"),
        ({"state": "more=7/0"}, "ACK", "row 2.*'ACK' is neither '7' nor '0'"),
        ({"where": "more>5"}, "n/a", "row 2.*'n/a' of 'more' is not a number"),
        ({"where": "more>5"}, '"1,234"', "row 2.*decimal_mark="),
        ({"bins": "more=5"}, "inf", "row 2.*is not a number, which bins= needs"),
    ],
)
def test_a_bad_value_is_a_bad_row(save, options, value, cause):
    path = save(f"time,type,more\n1,A,7\n2,A,{value}\n3,A,7\n")
    with pytest.raises(EpimineError, match=cause):
        epimine.read(path, **options)
    assert column(path, "row", skip_bad_rows=True, **options) == [1, 3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"until": "end", "state": "s=1/0"}, "Give one of them"),
        ({"min_duration": 1}, "needs events that last"),
        ({"until": "end", "min_duration": 5, "max_duration": 2}, "no event could be kept"),
        ({"until": "end", "max_duration": "5s"}, "max_duration='5s' has a unit"),
        ({"until": "ned"}, "no column 'ned' for until="),
        ({"bins": "sise=1"}, "no column 'sise' for bins="),
        ({"state": "s=ON"}, "two values"),
        ({"session_gap": 0}, "longer than 0"),
        ({"period": 0.5}, "whole number of ticks"),
        ({"where": "end>=soon"}, "must compare with a number"),
    ],
)
def test_mistakes_name_their_option(options, cause):
    with pytest.raises(EpimineError, match=cause):
        epimine.read({"time": [1], "type": ["A"], "end": [2]}, **options)


@pytest.mark.parametrize("states", [[True, False], [1.0, 0.0]])
def test_a_state_may_be_typed(states):
    state = "active=true/false" if states[0] is True else "active=1.0/0"
    assert column({"time": [1, 4], "type": ["A", "A"], "active": states}, "duration", state=state) == [3]


def test_a_file_that_begins_with_the_newest_pairs_its_ties_from_the_bottom(save):
    path = save("time,type,state\n9,A,OFF\n5,A,ON\n5,A,OFF\n1,A,ON\n")
    assert column(path, "duration", state="state=ON/OFF") == [4, 4]


def test_what_happens_while_an_alarm_lasts():
    table = {"time": [1, 3, 10, 14], "type": ["A", "B", "A", "B"], "end": [5, 3, 12, None]}
    log = epimine.read(table, until="end", with_ends=True)
    assert epimine.find(log, "A -> !end of A -> B", window=9)["rows"].to_list() == [[1, 2]]


def test_comparisons_are_exact():
    chance = random.Random(3)
    numbers = ["0.1", "0.10000000000000000001", "1e-1", "-0", "0", "9007199254740992", "9007199254740993", "+2.", ".5"]
    values = [*chance.choices(numbers, k=40), "", " 0.1 "]
    table = {"time": range(len(values)), "type": ["A"] * len(values), "size": values}
    for number in numbers:
        for sign, signs in (("<", [-1]), ("<=", [-1, 0]), (">", [1]), (">=", [0, 1])):
            differences = [Fraction(value) - Fraction(number) if value else None for value in values]
            rows = [row for row, by in enumerate(differences, 1) if by is not None and (by > 0) - (by < 0) in signs]
            assert column(table, "row", where=f"size {sign} {number}") == rows


@pytest.mark.parametrize("kind", [pl.Float32, pl.Float64, pl.Decimal(5, 2), pl.String])
def test_bins_leave_out_their_upper_edge(kind):
    sizes = pl.Series(["0.05", "0.1", "99.9", "100", None]).cast(kind)
    table = pl.DataFrame({"time": range(5), "type": "Q", "size": sizes})
    assert column(table, "type", bins="size=0.1,100") == [
        *("Q size <0.1", "Q size 0.1..100", "Q size 0.1..100", "Q size >=100", "Q")
    ]


def test_bins_alone_make_a_type_and_are_never_masked():
    assert column({"time": [1], "depth": [7]}, "type", bins="depth=5") == ["depth >=5"]
    table = {"time": [1], "message": ["pump 3"], "a": [7], "b": [1]}
    assert column(table, "type", bins=["a=5", "b=2"], templates=True)[0].endswith("> a >=5 b <2")


def test_numbers_with_a_decimal_comma(save):
    path = save("time;type;size\n1;A;1,5\n2;A;2,25\n")
    assert column(path, "row", where="size>2") == [2]
    path = save("time;type;size\n1;A;1,500\n2;A;1.234,5\n")
    assert column(path, "row", where="size>2", decimal_mark="comma") == [2]


def test_comparisons_all_hold_and_skip_the_rows_that_are_left_out_anyway():
    table = {"time": range(4), "type": ["T", "T", "T", "door"], "value": ["1", "5", "9", "open"], "a>b": ["c"] * 4}
    assert column(table, "row", event="type", where=["value>1", "type=T", "value<9", "a>b=c"]) == [2]


def test_a_target_may_be_a_comparison_and_is_saved(tmp_path):
    table = {"time": range(0, 200, 2), "type": ["A", "B"] * 50, "size": [None, 7.5] * 50}
    log = epimine.read(table, keep_columns="size")
    options = {"episode": "A", "window": 1, "horizon": 3, "quiet": 1}
    epimine.predict(log, target_where="size >= 7.5", save=tmp_path / "model.json", **options)
    alerts = list(epimine.watch(table, model=tmp_path / "model.json"))
    assert (len(alerts), alerts[0]["target"]) == (50, "size>=7.5")
    with pytest.raises(EpimineError, match="'A' of 'type' is not a number"):
        epimine.predict(epimine.read(table, keep_columns="type"), target_where="type>1", **options)


SEQUENCES = [("1", 1, "a"), ("1", 2, "b"), ("1", 3, "a"), ("3", 1, "7")]


@pytest.mark.parametrize(("text", "separator"), [("a  b\ta \n\n7", None), ("a, b,a\r\n,,\r\n7,,\r\n", ",")])
def test_each_line_is_a_sequence(save, text, separator):
    table = epimine.events(save(text), input_format="sequences", separator=separator)
    assert table.select("group", "time", "type").rows() == SEQUENCES
    assert table["line"].to_list() == [1, 1, 1, 3]


def test_each_list_is_a_sequence():
    lists = [["a", "b", "a"], [], (7,)]
    assert epimine.events(lists).select("group", "time", "type").rows() == SEQUENCES
    assert epimine.stream(lists, episode="a -> a")["support"].to_list() == [1]
    assert epimine.count(epimine.scan(lists), "a -> b", window="inf", measure="groups", memory="9GB")["support"][0] == 1
    assert len(list(epimine.watch(lists, episode="a"))) == 2
    with pytest.raises(EpimineError, match="one is a tuple"):
        epimine.read([[(1, "a")]])


def test_sequences_of_several_files_stay_apart_in_partitions(save):
    files = [save("a\n", "1.csv"), save("c b\n", "2.csv")]
    table = epimine.count(epimine.scan(files, input_format="sequences"), "a -> b", window=5, memory="9GB")
    assert table["support"].to_list() == [0]


def test_rows_in_order_need_no_times(save):
    path = save("user,page\nu,home\nv,help\nu,home\nu,cart\n")
    table = epimine.events(path, by="user", in_order=True, where="page!=help")
    assert table.select("group", "time", "type").rows() == [("u", 1, "home"), ("u", 2, "home"), ("u", 3, "cart")]


def test_a_file_is_named_as_briefly_as_is_unique(save, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
    files = [str(save("time,type,unit\n1,A,u\n", name)) for name in ("a/x.csv", "b/x.csv", "b/y.2024.csv")]
    assert column(files, "group", by_file=True) == [*files[:2], "y"]
    assert column(files[2], "group", by_file=True, by="unit") == ["y / u"]


@pytest.mark.parametrize(
    ("period", "zone", "names"),
    [
        ("1d", None, ["2024-10-26", "2024-10-27", "2024-10-27", "2024-10-27"]),
        ("1d", "Europe/Paris", ["2024-10-27"] * 3 + ["2024-10-28"]),
        ("8h", "Asia/Kolkata", ["2024-10-27 00:00"] * 3 + ["2024-10-28 00:00"]),
        ("1h", "Europe/Paris", [*(f"2024-10-27 {at}" for at in ("00:00+02:00", "02:00+02:00", "02:00+01:00")), None]),
    ],
)
def test_periods_are_in_the_zone_of_the_results(period, zone, names):
    times = ["2024-10-26 22:30Z", "2024-10-27 00:30Z", "2024-10-27 01:30Z", "2024-10-27 23:10Z"]
    table, options = {"time": times, "type": ["A"] * 4}, {"period": period, "timezone": zone}
    expected = [name or "2024-10-28 00:00+01:00" for name in names]
    assert column(table, "group", **options) == expected
    assert [alert["group"] for alert in epimine.watch(table, episode="A", **options)] == expected


def test_a_late_row_or_a_stray_time_leaves_a_live_session_whole():
    table = {"time": [100, 101, 20, 102, 9000, 103, 104, 200], "type": list("AAXAXAAA")}
    groups = [alert["group"] for alert in epimine.watch(table, episode="A", session_gap=30)]
    assert groups == ["#1", "#1", "#1", "#2", "#2", "#3"]


@pytest.mark.parametrize(
    "times", [["2024-01-01 09:00:00", "2024-01-20 10:00:00.5"], ["1.1.2024 9:00", "20.1.2024 10:00"]]
)
def test_the_span_has_the_rows_that_where_leaves_out_but_their_faults_do_not_count(times):
    kept = "2024-01-15 00:00" if "-" in times[0] else "15.1.2024 00:00"
    log = epimine.read({"time": [times[1], kept, "never", times[0]], "type": list("XAXX")}, where="type=A")
    assert log.clock.times(pl.Series(log.span)).to_list() == [datetime(2024, 1, 1, 9), datetime(2024, 1, 20, 10)]


def test_events_know_their_files_and_lines(save, tmp_path):
    pl.DataFrame({"time": ["2024-01-01 10:00:09"], "type": ["E"]}).write_parquet(tmp_path / "c.parquet")
    files = [
        save('# made today\ntime,type\n2024-01-01 10:00:01,"A\na"\n\n2024-01-01 10:00:02,B\n'),
        save("2024-01-01 10:00:03 INFO C\n  more\n2024-01-01 10:00:04 INFO D\n", "b.log"),
        tmp_path / "c.parquet",
    ]
    table = epimine.events(files)
    assert table.columns == ["group", "time", "type", "row", "file", "line"]
    places = [(0, 3), (0, 6), (1, 1), (1, 3), (2, None)]
    assert table.select("file", "line").rows() == [(str(files[file]), line) for file, line in places]


def test_the_table_of_types_and_the_floods():
    chance, day = random.Random(8), datetime(2024, 5, 1, 23)
    rows = [
        (
            day + timedelta(seconds=second),
            chance.choice("AAB"),
            chance.choice("gh"),
            chance.choice([None, 0, 4, 5, 86_400]),
        )
        for second in sorted([*chance.sample(range(900), 40), *chance.sample(range(900, 200_000), 40)])
    ]
    table = pl.DataFrame(rows, ["time", "type", "unit", "lasts"], orient="row")
    table = table.with_columns(end=pl.col("time") + pl.duration(seconds="lasts"))
    last, expected = max(table["end"].max(), rows[-1][0]), []
    for kind in "AB":
        own = [row for row in rows if row[1] == kind]
        lengths = [row[3] for row in own if row[3] is not None]
        unended = [row for row in own if row[3] is None]
        repeats = [
            row for row in own if any(row[2] == old[2] and 0 < (row[0] - old[0]).total_seconds() < 60 for old in own)
        ]
        standing = lengths.count(86_400) + sum(last - row[0] >= timedelta(days=1) for row in unended)
        counts = len(own), len(own) / 80, 2, len({row[0].date() for row in own}), len(repeats)
        median = timedelta(seconds=statistics.median(lengths))
        expected.append((kind, *counts, median, sum(each < 5 for each in lengths), standing, len(unended)))
    found = epimine.inspect(table, by="unit", until="end", types=True)
    assert found.columns[6:] == ["duration", "fleeting", "standing", "unended"]
    assert found.rows() == expected

    loads = Counter((row[2], (row[0] - day).total_seconds() // 600) for row in rows)
    periods, floods = 2 * ((rows[-1][0] - day).total_seconds() // 600 + 1), sum(each > 10 for each in loads.values())
    figures = dict(epimine.inspect(table.drop("end"), by="unit").select("item", "value").rows())
    assert floods
    assert (figures["rate"].split()[0], figures["floods"].split()[0]) == (
        f"{80 / periods:.3g}",
        f"{floods / periods:.1%}",
    )


def test_numbers_need_their_own_limits(save, capsys):
    path = str(save("time,type,end\n1,A,2\n3,A,9\n"))
    assert run(["inspect", path, "--types", "--until", "end", "--repeat-within", "5"]) == 2
    assert "needs --fleeting and --standing" in capsys.readouterr().err
    assert run(["inspect", path, "--types", "--repeat-within", "5", "--format", "csv"]) == 0
    assert capsys.readouterr().out.splitlines()[1] == "A,2,1.0,1,,1"
    assert run(["events", path, "--until", "end", "--with-ends", "--format", "csv"]) == 0
    assert capsys.readouterr().out.splitlines()[1:3] == [f",1,A,1,{path},2,1", f",2,end of A,1,{path},2,"]


@pytest.mark.parametrize("more", [{"with_ends": True, "period": 5}, {"session_gap": 2, "in_order": True}])
def test_a_log_with_no_events_left(more):
    log = epimine.read({"time": [1], "type": ["A"], "end": [2]}, until="end", min_duration=9, **more)
    assert epimine.events(log).is_empty()
    assert epimine.inspect(log, types=True, repeat_within=1, fleeting=1, standing=1).is_empty()
