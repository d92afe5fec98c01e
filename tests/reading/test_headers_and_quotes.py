"""Tables whose header or quotes are not what a plain CSV reader expects."""

import csv
import io
import random

import pytest

import epimine
from epimine import EpimineError


@pytest.fixture(params=[1, 7, 10_000], ids="pieces of {}".format)
def piped(request, events):
    """Reads text from a pipe, which may cut it anywhere."""

    def piped(text, **options):
        data = text.encode()
        return events((data[at : at + request.param] for at in range(0, len(data), request.param)), **options)

    return piped


FOUR = [("1", "A"), ("2", "B"), ("3", "C"), ("4", "D")]


@pytest.mark.parametrize(
    "notes",
    [
        ('"it began', "x", 'and ended"', "y"),
        ('5" pipe', "x", '6"', "y"),
        ('"', "x", '"', "y"),
        ("x", '"never closed', "x", "y"),
        ('"one', '"two', '"three" four', '"five"'),
    ],
)
def test_a_stray_quote_between_tabs_swallows_no_row(piped, notes):
    rows = "".join(f"{time}\t{kind}\t{note}\n" for (time, kind), note in zip(FOUR, notes, strict=True))
    assert piped("time\tevent\tnote\n" + rows) == FOUR


@pytest.mark.parametrize("separator", ",;|")
def test_stray_quotes_that_join_whole_rows_are_refused(piped, separator):
    with pytest.raises(EpimineError, match=r"row 1 .* quote is not closed"):
        piped('time,event,note\n1,A,"it began\n2,B,x\n3,C,and ended"\n4,D,y\n'.replace(",", separator))


@pytest.mark.parametrize("separator", ",\t")
def test_true_values_of_several_lines_are_kept(piped, separator):
    rows = [("time", "event", "note"), (1, "A", "first\nthen, later, last"), (2, "B", "trace:\n\tat a\n\tat b")]
    csv.writer(file := io.StringIO(), delimiter=separator).writerows(rows)
    assert piped(file.getvalue()) == FOUR[:2]


def test_a_first_row_that_begins_with_a_hash(events, save):
    assert events("#1 pump,5\nB,6\n", header="event,time") == [("5", "#1 pump"), ("6", "B")]
    assert events("#1 pump,5\n#2 pump,6\n", header="event,time") == [("5", "#1 pump"), ("6", "#2 pump")]
    assert events("# made by x; y\n#ops;5\nB;6\n", header="event,time") == [("5", "#ops"), ("6", "B")]
    log = epimine.read(save("#1,A\n2,B\n"), header="time,event")
    assert len(log) == 1
    assert "Skipped 1 line above the first row" in log.origin.notes[0]


ZEEK = (
    "#separator \\x09\n#path\tconn\n#fields\tts\tid.orig_h\tservice\n#types\ttime\taddr\tstring\n"
    "1735725600.25\t192.0.2.1\tdns\n1735725600.75\t192.0.2.1\tssl\n#close\t2025-01-01-10-00-05\n"
)
IIS = (
    "#Software: Microsoft Internet Information Services 10.0\n#Date: 2025-01-01 10:00:00\n"
    "#Fields: date time c-ip cs-method cs-uri-stem sc-status\n2025-01-01 10:00:01 192.0.2.1 GET /a 200\n"
    "#Software: Microsoft Internet Information Services 10.0\n#Date: 2025-01-01 11:00:00\n"
    "#Fields: date time cs-method cs-uri-stem s-port sc-status c-ip\n2025-01-01 11:00:01 POST /b 80 500 192.0.2.2\n"
)


def test_zeek(piped):
    expected = [("1735725600.250", "dns"), ("1735725600.750", "ssl")]
    assert piped(ZEEK) == expected
    assert piped(ZEEK + ZEEK, time="ts", event="service") == expected * 2
    with pytest.raises(EpimineError, match=r"row 2 \(line 6\)"):
        piped(ZEEK.replace("\tssl", ""))


def test_iis_with_fields_that_change(piped):
    expected = [("2025-01-01 10:00:01", "GET /a 200", "192.0.2.1"), ("2025-01-01 11:00:01", "POST /b 500", "192.0.2.2")]
    assert piped(IIS, by="c-ip") == expected
    with_tabs = "".join(line if line[0] == "#" else line.replace(" ", "\t") for line in IIS.splitlines(keepends=True))
    assert piped(with_tabs, by="c-ip") == expected
    with pytest.raises(EpimineError, match="line 7: The new list of fields lacks 'c-ip'"):
        piped(IIS.replace("sc-status c-ip", "sc-status s-ip"), by="c-ip")


def test_the_event_viewers_last_column_has_no_name(piped, events):
    rows = 'Error,3/24/2025 9:15:40 AM,Spool,7031,None,"It ended.\r\n\r\nIt will restart."\r\n'
    rows += "Warning,3/24/2025 9:15:02 AM,Disk,153,None,Retried.\r\n"
    english = "\ufeffLevel,Date and Time,Source,Event ID,Task Category\r\n" + rows
    assert piped(english) == [("2025-03-24 09:15:40", "Spool 7031"), ("2025-03-24 09:15:02", "Disk 153")]
    assert piped(english, event="Message", where="Level=Warning") == [("2025-03-24 09:15:02", "Retried.")]
    german = "Ebene,Datum und Uhrzeit,Quelle,Ereignis-ID,Aufgabenkategorie\r\n" + rows
    assert [kind for _, kind in events(german, time="Datum und Uhrzeit", event="Quelle")] == ["Spool", "Disk"]


@pytest.mark.parametrize("text", ['"time","event"\n"1",5,"A, B"\n', 'time,event\n0,5,"A, B"\n', "time,event\n1,5,A\n"])
def test_one_more_field_is_not_always_a_last_column(events, text):
    with pytest.raises(EpimineError, match="2 fields, but there are 3"):
        events(text)


def test_line_breaks_in_the_header(piped):
    assert piped('time,event,"Note\n(free text)",site\n1,A,x,s\n2,B,y,s\n', by="site") == [(*r, "s") for r in FOUR[:2]]
    assert piped('Report\n"Event\ntime";"Alarm\n\nname"\n1;A\n2;B\n') == FOUR[:2]
    assert piped('"seen\nat",what\n1,A\n2,B\n', time="seen at", event="what") == FOUR[:2]
    assert piped('Report on the 5" pipe\ntime,event\n1,A\n2,"B"\n') == FOUR[:2]


@pytest.mark.parametrize(
    "text",
    [
        "```csv\ntime,event,cost\n1,A,5\n2,B,6\n```\n",
        "time,event,cost\n1,A,5\n2,B,6\nTotal,,11\n",
        "time,event,cost\n1,A,5\n,Subtotal,5\n2,B,6\nGrand total:,2,11\n",
        "time,event,cost\n,,EUR\n1,A,5\n2,B,6\n",
        "time,event,cost\n[s],-,[EUR]\n1,A,5\n2,B,6\n",
    ],
)
def test_fences_totals_and_units_are_no_events(piped, text):
    assert piped(text) == FOUR[:2]


def test_only_rows_without_a_time_are_summaries(events, save):
    log = epimine.read(save("time,event\n1,Total\nTotal,\n"))
    assert list(log.type_names) == ["Total"]
    assert "Left out the totals of" in log.origin.notes[-1]
    for rows in (",A,5\n2,B,6\n", "1,A,5\n,,6\n"):
        with pytest.raises(EpimineError, match="time is empty"):
            events("time,event,cost\n" + rows)


def test_no_quotes_between_tabs_lose_a_row():
    chance = random.Random(3)
    notes = ["x", '"x', 'x"', '"', '5" p', '"a" b', '"a"', "", '""']
    for _ in range(100):
        rows = [f"{time}\t{chance.choice(notes)}\tA\t{chance.choice(notes)}\n" for time in range(5)]
        log = epimine.read(io.BytesIO("".join(["time\tbefore\tevent\tafter\n", *rows]).encode()))
        assert (log.times.tolist(), list(log.type_names)) == ([0, 1, 2, 3, 4], ["A"])
