"""Which columns hold the time, how several make one, and what typed columns say about their zones."""

import json
import os
import re
from datetime import UTC, date, datetime, time, timedelta, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import epimine
from epimine import EpimineError
from epimine.log.options import ReadOptions
from epimine.reading.reader import Reader


@pytest.mark.parametrize("column", ["user", "amount", "response_time"])
def test_numbers_are_no_times_without_a_times_name(events, column):
    table = f"{column},page\n1,A\n1,B\n2,A\n"
    with pytest.raises(EpimineError, match=f"Cannot tell which column .* time='{column}'"):
        events(table, event="page")
    assert events(table, event="page", time=column)[-1] == ("2", "A")


def test_the_one_other_column_is_the_time_by_its_name_or_its_dates(events):
    assert events("seconds,page\n7,A\n", event="page") == [("7", "A")]
    assert events("Zeit,Seite\n14.03.2024 10:00,A\n", event="Seite") == [("2024-03-14 10:00:00", "A")]
    assert events({"seen": [date(2024, 3, 14)], "page": ["A"]}, event="page") == [("2024-03-14 00:00:00", "A")]


def test_of_whole_times_the_first_that_is_not_empty_is_taken(events):
    records = [
        {"reason": "Scheduled", "eventTime": "2025-01-01T10:00:00.120000Z", "lastTimestamp": None},
        {"reason": "Pulled", "eventTime": None, "lastTimestamp": "2025-01-01T10:00:03Z"},
        {"reason": "Started", "eventTime": "2025-01-01T10:00:04Z", "lastTimestamp": "2025-01-01T11:00:00Z"},
    ]
    got = events("\n".join(map(json.dumps, records)), "k.jsonl", time=["eventTime", "lastTimestamp"], event="reason")
    assert [when[11:] for when, _ in got] == ["10:00:00.120000+00:00", "10:00:03+00:00", "10:00:04+00:00"]
    expected = [("2024-03-14 00:00:00", "A"), ("2024-03-14 09:30:00", "B")]
    assert events("a,b,event\n,3/14/2024 0:00,A\n3/14/2024 9:30,,B\n", time=["a", "b"]) == expected
    typed = {"a": [None, datetime(2024, 3, 14, 9, 30)], "b": [datetime(2024, 3, 14), None], "event": ["A", "B"]}
    assert events(typed, time=["a", "b"]) == expected
    with pytest.raises(EpimineError, match=r"row 2.* is empty"):
        events("a,b,event\n2024-03-14 09:30,,A\n,,B\n", time=["a", "b"])


@pytest.mark.parametrize("day", ["2024-03-14", "2024-03-14 00:00:00", "3/14/2024 12:00:00 AM", "14.03.2024 0:00"])
def test_a_date_needs_its_time_of_day(events, day):
    assert events(f"Date,Time,event\n{day},09:30:00,A\n") == [("2024-03-14 09:30:00", "A")]
    for rows in (f"{day},,A\n", f"{day},09:30,A\n{day},,B\n"):
        with pytest.raises(EpimineError, match="empty"):
            events(f"Date,Time,event\n{rows}")


@pytest.mark.parametrize("date_1904", [False, True])
def test_a_workbooks_time_of_day_has_no_date(events, tmp_path, date_1904):
    path = tmp_path / "log.xlsx"
    with xlsxwriter.Workbook(path, {"date_1904": date_1904, "default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Day", "time", "event"])
        sheet.write_row(1, 0, [date(2024, 3, 14), time(23, 59, 50), "A"])
        sheet.write_row(2, 0, [date(2024, 3, 15), time(0, 0, 5), "B"])
    with pytest.raises(EpimineError, match="'23:59:50' has no date"):
        events(path)
    assert events(path, time=["Day", "time"]) == [("2024-03-14 23:59:50", "A"), ("2024-03-15 00:00:05", "B")]


@pytest.mark.parametrize(
    ("clock", "expected"),
    [("00:00:04.250", "00:00:04.250000"), ("9:05", "09:05:00"), ("1:00:01 pm", "13:00:01"), ("45:10.5", "00:45:10.5")],
)
def test_the_format_advised_for_a_time_of_day_reads_it(events, clock, expected):
    table = f"clock,event\n{clock},Pass\n"
    with pytest.raises(EpimineError, match="has no date") as error:
        events(table, time="clock")
    advised = re.search("time_format='(.*?)'", str(error.value))[1]
    assert events(table, time="clock", time_format=advised)[0][0][11:].startswith(expected)


@pytest.mark.parametrize("options", [{}, {"timezone": "UTC"}])
@pytest.mark.parametrize("day", ["45365.5", "45365", "38001.4166666667"])
def test_a_spreadsheets_days_are_pointed_to_their_format(save, day, options):
    with pytest.raises(EpimineError, match="time_format='excel'"):
        epimine.count(epimine.read(save(f"time,event\n{day},A\n"), **options), "A", window="5m")


def int96(path, metadata):
    table = pa.table({"time": [datetime(2024, 3, 14, 15, 9, 26)], "event": ["A"]})
    with pq.ParquetWriter(path, table.schema, use_deprecated_int96_timestamps=True, store_schema=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(metadata)
    return path


def test_int96_is_utc_from_spark_and_doubtful_from_others(events, tmp_path):
    new_york = {"timezone": "America/New_York"}
    for kind, local in (("timestamp", "11:09:26"), ("timestamp_ntz", "15:09:26")):
        schema = json.dumps({"type": "struct", "fields": [{"name": "time", "type": kind}]})
        path = int96(tmp_path / "spark.parquet", {"org.apache.spark.sql.parquet.row.metadata": schema})
        assert events(path, **new_york) == [(f"2024-03-14 {local}-04:00", "A")]
    path = int96(tmp_path / "other.parquet", {})
    assert events(path) == [("2024-03-14 15:09:26", "A")]
    with pytest.raises(EpimineError, match="INT96"):
        events(path, **new_york)
    local_times = pa.array([datetime(2024, 3, 14, 15)], pa.timestamp("ns"))
    pq.write_table(pa.table({"time": local_times, "event": ["A"]}), path, store_schema=False)
    assert events(path, **new_york) == [("2024-03-14 15:00:00-04:00", "A")]


@pytest.mark.parametrize("minutes", [330, -210, 345, 60])
@pytest.mark.parametrize("kind", ["parquet", "pandas", "arrow"])
def test_typed_dates_with_a_fixed_offset(tmp_path, capfd, minutes, kind):
    times = [datetime(2024, 3, 14, 15, minute, tzinfo=timezone(timedelta(minutes=minutes))) for minute in range(5)]
    source = pd.DataFrame({"time": times, "event": "A"})
    if kind == "parquet":
        source.to_parquet(tmp_path / "log.parquet")
        source = tmp_path / "log.parquet"
    elif kind == "arrow":
        source = pa.table(source)
    environment = dict(os.environ)
    assert [time.astimezone(UTC) for time in epimine.read(source).to_frame()["time"]] == times
    ticks = [tick for batch in Reader(source, ReadOptions(), batch_bytes=64) for tick in batch.times]
    assert ticks == [time.timestamp() for time in times]
    assert (dict(os.environ), capfd.readouterr().err) == (environment, "")
    with pytest.raises(pl.exceptions.PolarsError):
        pl.Series(times[:1]).dt.replace_time_zone("Paris")
