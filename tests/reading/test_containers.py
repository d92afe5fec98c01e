"""Packed files, folders of files, typed tables and XES give every row and column, or are refused."""

import bz2
import gzip
import io
import lzma
import random
import sys
import uuid
from decimal import Decimal

import polars as pl
import pytest

import epimine
from epimine import EpimineError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FIRST, SECOND = b"time,event\n1,A\n2,B\n", b"3,C\n4,D\n"
FOUR = [("1", "A"), ("2", "B"), ("3", "C"), ("4", "D")]


@pytest.mark.parametrize("packer", [lzma, bz2])
def test_streams_with_padding_between_them(events, packer):
    content = packer.compress(FIRST) + bytes(4) + packer.compress(b"") + packer.compress(SECOND) + bytes(300_000)
    assert events(content) == FOUR
    assert events(content[place : place + 1] for place in range(400)) == FOUR


@pytest.mark.parametrize("packer", [lzma, bz2, gzip, zstd])
def test_a_damaged_later_stream_is_refused(events, packer):
    first, second = packer.compress(FIRST), packer.compress(SECOND)
    assert events(first + second) == FOUR
    for broken in (b"?" + second[1:], second[:-3], second[:2], b"3,C\n"):
        with pytest.raises(EpimineError, match="damaged"):
            events(first + broken)


@pytest.mark.parametrize("packer", [lzma, bz2])
def test_streams_longer_than_a_step(packer):
    chance = random.Random(1)
    rows = b"".join(b"%d,A,%s\n" % (time, chance.randbytes(50).hex().encode()) for time in range(4000))
    log = epimine.read(io.BytesIO(packer.compress(b"time,event,note\n" + rows[:-50]) + packer.compress(rows[-50:])))
    assert log.times.tolist() == list(range(4000))


@pytest.mark.parametrize("window", [b"\xa0", b"\xa8"])
def test_zstd_with_a_long_window(events, window):
    assert events(b"\x28\xb5\x2f\xfd\x00" + window + b"\x99\x00\x00" + FIRST) == FOUR[:2]


def test_a_hive_dataset(events, tmp_path):
    sites = ["a/b c", "north", None]
    frame = pl.DataFrame({"time": [1, 2, 3], "event": ["A", "B", "C"], "site": sites, "date": ["2024-03-01"] * 3})
    for (site, date), part in frame.partition_by("site", "date", as_dict=True, include_key=False).items():
        name = "__HIVE_DEFAULT_PARTITION__" if site is None else site.replace("/", "%2F").replace(" ", "%20")
        for root in ("hive", "hive/_temporary/0"):
            (folder := tmp_path / root / f"site={name}" / f"date={date}").mkdir(parents=True)
            part.write_parquet(folder / "part-0.parquet")
    hive = tmp_path / "hive"
    for name in ("_SUCCESS", "_metadata", ".part-0.parquet.crc"):
        (hive / name).write_text("PAR1")
    expected = [("1", "A", "a/b c"), ("2", "B", "north"), ("3", "C", "")]
    for source in (hive, hive / "**" / "*.parquet", hive / "**"):
        assert sorted(events(source, by="site")) == expected
    assert events(hive, where="site=north", event="site") == [("2", "north")]
    assert any("by='site'" in note for note in epimine.read(hive).origin.notes)
    (hive / "_delta_log").mkdir()
    with pytest.raises(EpimineError, match="Delta Lake"):
        events(hive)


def test_folders_name_columns_for_any_format(events, tmp_path):
    for kind, text in (("A", "time,site\n1,own\n"), ("B", "time,site\n2,own\n")):
        (folder := tmp_path / "site=folder" / f"event={kind}").mkdir(parents=True)
        (folder / "part.csv").write_text(text)
    assert events(tmp_path, by="site") == [("1", "A", "own"), ("2", "B", "own")]
    (tmp_path / "notes.txt").write_text("no log")
    with pytest.raises(EpimineError, match="is a folder"):
        events(tmp_path)


def each_way(frame):
    frame.write_parquet(file := io.BytesIO())
    return frame, frame.lazy(), frame.to_arrow(), file.getvalue()


def test_decimals_are_named_without_their_padding(events):
    frame = pl.DataFrame({"time": ["1.50", "2.25", "3"], "event": ["7", "100", "0.50"]}).cast(pl.Decimal(6, 2))
    assert frame["event"][0] == Decimal("7.00")
    for source in each_way(frame):
        assert events(source) == [("1.500", "7"), ("2.250", "100"), ("3.000", "0.5")]
        assert [name for _, name in events(source, where=["event=7.00", "event=0.5"])] == ["7", "0.5"]


def test_fields_of_structs_are_columns(events):
    payloads = [{"kind": "A", "at": {"time": 9, "site": "x"}}, {"kind": "B", "at": None}]
    for source in each_way(pl.DataFrame({"ts": [1, 2], "payload": payloads})):
        assert events(source, event="payload.kind", by="payload.at.site") == [("1", "A", "x"), ("2", "B", "")]


def test_bytes_are_text_or_else_hexadecimal(events):
    one = uuid.UUID(int=1 << 127)
    ids = [one.bytes, b"\x00\x01", b"\x01\x00", b"\x00\x00", b" \x00", None]
    names = [f"0x{one.hex}", "0x0001", "0x0100", "0x0000", "0x2000", ""]
    frame = pl.DataFrame({"time": range(6), "event": ["é".encode(), "é\0\0".encode()] * 3, "g": ids})
    for source in each_way(frame):
        assert events(source, by="g") == [(str(time), "é", name) for time, name in enumerate(names)]


def test_booleans_match_in_any_case(events):
    typed = pl.DataFrame({"time": [1, 2], "event": ["A", "B"], "ack": [True, False]})
    for source in (typed, typed.to_pandas().astype(object), "time,event,ack\n1,A,TRUE\n2,B,False\n"):
        for where in ("ack!=TRUE", "ack!=true", "ack=FALSE"):
            assert events(source, where=where) == [("2", "B")]
        log = epimine.read(io.BytesIO(source.encode()) if isinstance(source, str) else source, keep_columns="ack")
        assert log.events_where("ack", "tRUE").tolist() == [True, False]
    assert events(typed, where="event=a") == []


def test_a_condition_that_matches_nothing_is_mentioned(save):
    files = [save("time,event,level\n1,A,debug\n", "a.csv"), save("time,event,level\n2,B,info\n", "b.csv")]
    notes = epimine.read(files, where=["level!=DEBUG", "event=A", "event=B", "event=C"]).origin.notes
    assert [note for note in notes if note.startswith("No row")] == [
        "No row has 'DEBUG' in the column 'level', which where= names.",
        "No row has 'C' in the column 'event', which where= names.",
    ]


def attributes(**values):
    keys = {"name": "concept:name", "time": "time:timestamp", "step": "lifecycle:transition"}
    return "".join(f'<string key="{keys.get(key, key)}" value="{value}"/>' for key, value in values.items())


def event(name, minute, **more):
    return f"<event>{attributes(name=name, time=f'2024-03-14T10:0{minute}:00', **more)}</event>"


def test_traces_of_different_files_stay_apart(events, save):
    files = [
        save(f"<log><trace>{attributes(name=1)}{event(name, 0)}</trace><trace>{event(name, 1)}</trace></log>", file)
        for name, file in (("A", "plant1.xes"), ("B", "plant2.xes"))
    ]
    assert [group for *_, group in events(files)] == [f"{file}:{trace}" for file in files for trace in (1, 2)]
    joined = events(files, by="case:concept:name", where="case:concept:name=1")
    assert [row[1:] for row in joined] == [("A", "1"), ("B", "1")]


def test_globals_are_defaults_but_for_names_and_times(events):
    defaults = (
        f'<global scope="event">{attributes(step="complete", name="__INVALID__", time="1970-01-01T00:00:00")}</global>'
        f'<global scope="trace">{attributes(name="DEFAULT", plant="north")}</global>'
    )
    trace = f"<trace>{attributes(name=1)}{event('A', 0, step='start')}{event('B', 5)}</trace>"
    text = f"<log>{defaults}{trace}</log>"
    found = events(text, "a.xes", where=["lifecycle:transition=complete", "case:plant=north"])
    assert found == [("2024-03-14 10:05:00", "B", "1")]
    with pytest.raises(EpimineError, match="row 3: The time is empty"):
        events(text.replace("</trace>", f"<event>{attributes(name='C')}</event></trace>"), "a.xes")


@pytest.mark.parametrize("inside", [f"<events>{event('A', 0)}</events>", "<logentry><msg>x</msg></logentry>"])
def test_other_xml_logs_are_refused(events, inside):
    with pytest.raises(EpimineError, match="XML, but not XES"):
        events(f"<log>{inside}</log>", "ocel.xml")
