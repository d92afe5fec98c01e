"""A table saved in any of the usual ways gives the clean table's events, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import sys
import unicodedata
import zipfile
from datetime import date, datetime, time

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import epimine
from epimine import EpimineError
from epimine.cli.app import run

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

HEADER = ("time", "alarm", "site")
ROWS = [
    ("2024-03-01 10:00:00", "Café open", "007"),
    ("2024-03-01 10:00:30", "NA", "7"),
    ("2024-03-14 15:01:00", "null", "007"),
]
CLEAN = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])
LINES = CLEAN.splitlines()
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
FRAME = pl.DataFrame(RECORDS).with_columns(pl.col("time").str.to_datetime())


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return file.getvalue()


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
    return file.getvalue()


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "Windows twice": CLEAN.replace("\n", "\r\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "title": "Alarm report\nExported,2024-04-01 08:00\n\n" + CLEAN,
    "padded title": "Alarm report,,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# columns: time, alarm\n# made 2024-04-01 08:00:00\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "empty rows": "\n".join([*LINES[:2], "", "  ", ",,", *LINES[2:], "", ""]),
    "bare separators": CLEAN + ",,\n,,\n",
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in LINES),
    "spaces round quotes": "".join(' "' + line.replace(",", '" , "') + '" \n' for line in LINES),
    "capitals": CLEAN.replace("time,alarm,site", "TIME,Alarm, Site"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "no-break space": CLEAN.replace("é ", "é\u00a0"),
    "separator after rows": LINES[0] + "\n" + "".join(line + ",\n" for line in LINES[1:]),
    "separator after header": CLEAN.replace("site\n", "site,\n"),
    "joined files": "\n".join([*LINES[:2], "\ufeff" + LINES[0], *LINES[2:]]),
    "gzip": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(**{"a/log.csv": CLEAN, "__MACOSX/._log.csv": "x"}),
    "JSON Lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "JSON array": json.dumps(RECORDS, indent=1),
    "Parquet": parquet(FRAME),
    "packed Parquet": gzip.compress(parquet(FRAME)),
    "Excel": workbook(notes=[["Read me"]], data=[["Report"], [], HEADER, *FRAME.rows()[:1], [], *FRAME.rows()[1:]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_saved(events, way):
    content = SAVED[way] if isinstance(SAVED[way], bytes) else SAVED[way].encode()
    assert events(content, "export", by="site") == ROWS
    assert events(content, "export", time="time", event="alarm", by="site") == ROWS
    byte_by_byte = (content[place : place + 1] for place in range(len(content)))
    log = epimine.read(byte_by_byte, by="site")
    assert sorted(log.rows) == [1, 2, 3]
    assert events(log.to_frame().sort("row"), event="type", by="group") == ROWS


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.to_pandas(),
        FRAME.to_pandas().set_index("time"),
        FRAME.to_pandas().astype(object),
        FRAME.to_arrow(),
        FRAME.to_dict(as_series=False),
        FRAME.cast({"alarm": pl.Categorical, "time": pl.Datetime("ns")}),
        [FRAME[:1], FRAME[1:].to_pandas()],
    ],
)
def test_tables_in_memory(events, table):
    assert events(table, by="site") == ROWS


def test_typed_values_become_the_names_that_users_see(events):
    table = pd.DataFrame({"time": [0.1, 0.3, 2], "event": [7, None, 1.5], "unit": [1, "a", True]})
    assert events(table, by="unit", skip_bad_rows=True) == [("0.100", "7", "1"), ("2.000", "1.5", "True")]
    assert events(pa.table({"time": [date(2024, 3, 1)], "event": [3]})) == [("2024-03-01 00:00:00", "3")]


def test_excel_dates_times_and_numbers(events):
    rows = [["Date", "Time", "Code"], [date(2024, 3, 1), time(10, 0, 1), 7], [date(2024, 3, 2), time(0, 0), "007"]]
    assert events(workbook(a=rows)) == [("2024-03-01 10:00:01", "7"), ("2024-03-02 00:00:00", "007")]
    moments = [datetime(2024, 3, 1, 10, 0, 0, 250_000), *(datetime(2024, 3, 1, 23, 59, second) for second in range(60))]
    rows = [["time", "event"], *([moment, 12345678901] for moment in moments)]
    assert events(workbook(a=rows)) == [(str(moment), "12345678901") for moment in moments]
    both = workbook(March=rows[:2], April=[rows[0], rows[2]])
    assert events(both, sheet="april") == [("2024-03-01 23:59:00", "12345678901")]
    with pytest.raises(EpimineError, match=r"'March', 'April'.*sheet="):
        events(both)


def test_json_keeps_digits_and_reaches_nested_values(events):
    text = '{"ts": 1700000000.123456789, "log": {"code": 1.10}}\n{"ts": 1700000001, "log": {"code": "007"}, "x": "é"}\n'
    expected = [("1700000000.123456789", "1.10"), ("1700000001.000000000", "007")]
    assert events(text, "a.jsonl", event="log.code") == expected
    assert events(text + "\n", "a.jsonl", event="log.code") == expected
    late = '{"time": 1, "event": "A"}\n' * 300 + '{"time": 2, "event": "B", "host": "x"}\n'
    assert events(late, "a.jsonl", where="host=x") == [("2", "B")]
    with pytest.raises(EpimineError, match="no column 'hots' for by="):
        events(late, "a.jsonl", by="hots")


def test_quoting_agrees_with_the_csv_module_wherever_blocks_end(events):
    chance = random.Random(1)
    for _ in range(40):
        names = ["x" + "".join(chance.choices('a,"\n ;', k=chance.randrange(5))) + "y" for _ in range(12)]
        file = io.StringIO()
        csv.writer(file).writerows([("time", "event", "more"), *((t, n, n[2:]) for t, n in enumerate(names))])
        data, size = file.getvalue().encode(), chance.choice([3, 17, 50, 10_000])
        chunks = (data[place : place + size] for place in range(0, len(data), size))
        assert events(chunks) == [(str(place), name) for place, name in enumerate(names)]


def test_exactly_the_rows_with_too_few_or_too_many_fields_are_bad():
    chance = random.Random(2)
    shapes = ["{},A,x", "{},A,", "{},A,x,", "", ",,", "{},A", "{},A,x,y"]
    for _ in range(300):
        lines = [shape.format(n) for n, shape in enumerate(chance.choices(chance.sample(shapes, 2), k=4))]
        lines = [*lines, "9,A,x"] if chance.random() < 0.5 else ["9,A,x", *lines]
        rows = [line.split(",") for line in lines if line.strip(",")]
        good = [(row, int(f[0])) for row, f in enumerate(rows, 1) if len(f) >= 3 and not "".join(f[3:])]
        chunks = [b"time,event,more\n", "".join(line + "\n" for line in lines).encode()]
        log = epimine.read(iter(chunks), skip_bad_rows=True)
        assert (sorted(zip(log.rows, log.times, strict=True)), log.origin.rows) == (good, len(rows))


def test_quotes_from_writers_that_do_not_quote(events):
    text = 'time\tevent\n1\t5" pipe\n2\t"Door" open\n3\t6" pipe\n'
    assert events(text) == [("1", '5" pipe'), ("2", '"Door" open'), ("3", '6" pipe')]


def test_encodings(events):
    for encoding in ("cp1252", "utf-16"):
        assert events(CLEAN.encode(encoding), by="site", encoding=encoding) == ROWS
        with pytest.raises(EpimineError, match="encoding="):
            events(CLEAN.encode(encoding), by="site")
    assert events("time,event,note\n1,A,é\n".encode("cp1252")) == [("1", "A")]
    with pytest.raises(EpimineError, match="encoding="):
        events("time,event,note\n1,A,é\n".encode("cp1252"), where="note=é")


def test_several_files_and_joined_columns(events, save, tmp_path):
    save("time,error,unit,rack\n1,E1,a,1\n", "a[1].csv")
    save("Unit;Rack;Failure;Time\nb;;F1;2.5\n", "b.csv")
    save("", "c.csv")
    options = {"event": ["error", "failure"], "by": ["unit", "rack"]}
    assert events([tmp_path / "*.csv", tmp_path / "b.csv"], **options) == [
        ("1.000", "E1", "a / 1"),
        ("2.500", "F1", "b / "),
    ]
    assert events([tmp_path / "a[1].csv"], event=["error", "unit"]) == [("1", "E1 a")]
    with pytest.raises(EpimineError, match="no column 'eror' for event="):
        events([tmp_path / "*.csv"], event=["unit", "eror"])


def test_where(events):
    text = "time,event,site\n1,A,x\n2,B,y\nbroken,C,z\n4,A,y\n"
    assert events(text, event="event", where=["site=x", "SITE=y", "event!=B"]) == [("1", "A"), ("4", "A")]
    log = epimine.read(io.BytesIO(CLEAN.encode()), where="site=none")
    assert (len(log), log.clock.dated) == (0, True)
    assert "left out 3 rows" in log.origin.notes[-1]


def test_a_table_without_a_header_or_without_rows(events):
    assert events("1;A\n2;B\n", header="time,event") == [("1", "A"), ("2", "B")]
    assert events("when happened\n1 A\n2   B\n", separator=" ") == [("1", "A"), ("2", "B")]
    log = epimine.read(io.BytesIO(b"time,event\n"))
    assert len(log) == 0
    assert log.clock.ticks("5m", "--window") > 0 < log.clock.ticks(5, "--window")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("time,event\n1,A\n\nx1,B\n", {}, r"log.csv, row 2 \(line 4\): The time 'x1' .* skip_bad_rows=True"),
        ('time,event\n1,"A\nB"\n,B\n', {}, r"row 2 \(line 4\): The time is empty"),
        ("time,event\n1,A\n2, \n", {}, "row 2 .* type is empty"),
        ("time,event\n1,A\n2,B,C\n", {}, "row 2 .* 2 fields, but there are 3 in '2,B,C'"),
        ("time,event,x\n1,A,\n2,B\n", {}, "row 2 .* 3 fields, but there are 2"),
        ('time,event\n1,"A\n2,B\n3,"C"\n', {}, "row 1 .* quote is not closed"),
        ('time,event\n1,A\n2,"B\n', {}, "row 2 .* quote is not closed"),
        ("date,time,event\n2024-03-01,,A\n", {}, r"row 1 .* '2024-03-01 \(empty\)'"),
        ("time,event\n10:00:00,A\n", {}, "has no date"),
        ("time,event\nx,A\n", {"skip_bad_rows": True}, "No row can be read"),
        ("start_time,end_time,alarm\n1,2,A\n", {}, "time=.*'start_time', 'end_time', 'alarm'"),
        ("seen,response_time,event\n1,2,A\n", {}, "as time="),
        ("time,event_id,text,user\n1,2,A,B\n", {}, "as event="),
        ("time,event,event\n1,A,B\n", {"event": "event"}, "2 columns named 'event'"),
        ("time,event\n1,A\n", {"time": "ts"}, "no column 'ts' for time=. The columns are 'time', 'event'"),
        ("time,event\n1,A\n", {"where": "site=x"}, "no column 'site' for where="),
        ("time,event\n1,A\n", {"where": "time"}, "COLUMN=VALUE"),
        ("time,event\n1,A\n", {"evnt": "x"}, "Did you mean 'event'"),
        ("time,event\n1,A\n", {"ties": "x"}, "ties= must be one of"),
        ("time,event\n1,A\n", {"encoding": "rot13"}, "encoding='rot13' is not known"),
        ("time,event\n1,A\n", {"mask": "("}, r"mask='\(' is not a regular expression"),
        ("2024-03-01 10:00:00,12\n", {}, "header="),
        ("", {}, "log.csv is empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cut short"),
        (zipped(a=CLEAN, b=CLEAN), {}, "holds 2 files"),
        (b"PAR1 and no more", {}, "Cannot read .* as a table"),
        (b"\xd0\xcf\x11\xe0 and no more", {}, "Cannot read .* as a workbook"),
    ],
)
def test_refusals_name_the_cause(events, content, options, message):
    with pytest.raises(EpimineError, match=message):
        events(content, **options)


def test_sources_that_are_not_there(tmp_path):
    for source, message in ((tmp_path / "x", "no file"), (tmp_path / "*", "No file"), (tmp_path, "folder"), (3, "int")):
        with pytest.raises(EpimineError, match=message):
            epimine.read(source)


def test_skipped_rows_are_counted(save, capsys):
    path = save("time,event\n1,A\nx,B\n3,\n4,C,D\n5,E\n")
    assert epimine.read(path, skip_bad_rows=True).rows.tolist() == [1, 5]
    assert run(["inspect", str(path), "--skip-bad-rows"]) == 0
    assert "Left out 3 bad rows" in capsys.readouterr().err


def test_limits(events):
    with pytest.raises(EpimineError, match="line longer than the limit"):
        events(b"time,event\n1," + b"x" * (17 << 20))
    bomb = zstd.compress(b"time,event\n" + (b"1," + b"x" * 9997 + b"\n") * 10_000)
    with pytest.raises(EpimineError, match="unpacks to more than the limit"):
        events(bomb)
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "time")
        sheet.write("XFD1000000", "stray")
    with pytest.raises(EpimineError, match="XFD1000000, past the limit"):
        events(file.getvalue())
