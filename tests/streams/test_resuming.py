"""However a stream is cut into files and runs, a checkpoint ends with the counts of one run."""

import gzip
import itertools
import os
import random
import shutil
import signal
import time
from pathlib import Path

import polars as pl
import pytest
import stream_reference as reference
import stream_sample

import epimine
from epimine import EpimineError, StreamCounter
from epimine.streams import checkpoint, feeding

HERE = Path(__file__).parent
HEADER = "time,site,event\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_text(text)
    return name


def supports(source, append=True, **options):
    return dict(epimine.stream(source, checkpoint="k", append=append, **options).select("episode", "support").rows())


def debounced(events, gap):
    latest, kept = {}, []
    for name, at, group in events:
        if at - latest.get((name, group), -gap) >= gap:
            kept.append((name, at, group))
        latest[name, group] = at
    return kept


@pytest.mark.parametrize("seed", range(60))
def test_a_table_cut_into_files_and_runs(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(feeding, "_BATCH_BYTES", rng.choice([40, 4000]))
    times = itertools.accumulate(rng.choices([0, 1, 1, 3], k=40))
    events = [(rng.choice(["A", "B", "Bb", "Bbb"]), at, rng.choice("gh")) for at in times]
    limits = {"max_gap": rng.choice([None, 2, "3s"]), "last": rng.choice([None, None, 9, "20s"])}
    only = rng.choice([None, None, ["A -> B", "Bb -> A -> A"]])
    reading = {"by": rng.choice([None, "site"]), "debounce": rng.choice([None, "3s"]), "time_unit": "s"}
    reading |= {"where": rng.choice([None, "event!=Bbb"]), "start": rng.choice([None, "1970-01-01 00:00:04"])}
    options = limits | reading | {"episode": only, "checkpoint": "k", "append": True}
    cuts, use_glob = [0, *sorted(rng.choices(range(41), k=4)), 40], rng.random() < 0.5
    for number, (begin, end) in enumerate(itertools.pairwise(cuts)):
        text = HEADER + "".join(f"{at},{group},{name}\n" for name, at, group in events[begin:end])
        name = f"{number}.csv"
        # A writer stops after a line, or in the middle of its last field.
        stops = [at for at in range(len(HEADER), len(text)) if text[at - 1] in "\nABb"]
        for stop in sorted(rng.sample(stops, min(len(stops), rng.randint(0, 2)))):
            write(name, text[:stop])
            epimine.stream("*.csv" if use_glob else name, **options)
        write(name, text.removesuffix(rng.choice(["", "\n"])))
        for _ in range(rng.randint(0 if use_glob and end < 40 else 1, 2)):
            frame = epimine.stream("*.csv" if use_glob else name, **options)
    if reading["where"]:
        events = [event for event in events if event[0] != "Bbb"]
    events = [(name, at, reading["by"] and group) for name, at, group in events if at >= 4 or not reading["start"]]
    events = debounced(events, 3) if reading["debounce"] else events
    assert frame.rows() == reference.rows(events, 3, **limits, only=only)
    assert StreamCounter.load("k").to_frame().equals(frame)


@pytest.mark.parametrize("seed", range(30))
def test_records_cut_into_files_and_runs(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(feeding, "_BATCH_BYTES", rng.choice([64, 4000]))
    limits = {"max_gap": rng.choice([None, 2]), "last": rng.choice([None, 5])}
    is_fasta, use_glob = seed % 3 > 0, seed % 3 == 0 or rng.random() < 0.5
    events = []
    for number in range(3):
        records = ["".join(rng.choices("ACGT", k=rng.randint(1, 9))) for _ in range(2 if is_fasta else 1)]
        events += [(base, 0, (number, place)) for place, bases in enumerate(records) for base in bases]
        text = "".join(f">x\n{bases}\n" if is_fasta else bases for bases in records)
        name = f"{number}.{'fa' if is_fasta else 'txt'}"
        for stop in [*sorted(rng.choices(range(1, len(text) + 1), k=rng.randint(0, 2))), None]:
            write(name, text[:stop])
            frame = epimine.stream("?.*" if use_glob else name, tokens="chars", checkpoint="k", append=True, **limits)
    assert frame.rows() == reference.rows(events, 3, **limits)


@pytest.mark.parametrize("options", [{}, {"max_gap": 2, "approximate": True, "memory": "1MB"}])
def test_each_file_is_known_by_itself(options):
    write("a1.csv", "time,event\n1,A\n")
    assert supports("a*", **options) == {"A": 1}
    write("a2.csv", "time,event\n2,B\n")
    expected = {"A": 1, "B": 1, "A -> B": 1}
    assert supports("a*", **options) == expected
    os.rename("a1.csv", "a1.old.csv")
    Path("a2.csv.gz").write_bytes(gzip.compress(Path("a2.csv").read_bytes()))
    os.remove("a2.csv")
    assert supports("a*", **options) == expected


def test_a_new_file_that_begins_with_the_same_types_is_read_whole():
    supports(write("a.csv", "time,event\n1,A\n2,A\n"))
    assert supports(write("a.csv", "time,event\n5,A\n6,A\n7,A\n"))["A"] == 5
    assert supports(write("copy.csv", Path("a.csv").read_text()))["A"] == 8


def test_a_file_that_is_written_anew_as_it_grows():
    for rows in (2, 3, 3):
        pl.DataFrame({"event": ["A"] * rows}).write_parquet("a.parquet")
        assert supports("a.parquet")["A"] == rows


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("nothing", ["", "time,event\n"])
def test_an_empty_input_changes_nothing(append, nothing):
    supports(write("a1.csv", "time,event\n1,A\n"), append=False)
    assert supports([nothing.encode()]) == {"A": 1}
    assert supports("a1.csv", append=append) == {"A": 1}


@pytest.mark.parametrize("append", [False, True])
def test_a_half_written_last_line(append):
    assert "Site d" in str(supports(write("a.csv", "time,event\n1,A\n2,Site d"), append=append, max_size=1))
    found = supports(write("a.csv", "time,event\n1,A\n2,Site down\n"), append=append, max_size=1)
    assert found == {"A": 1, "Site down": 1}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "time,event\n2024-01-05 10:00:00,A\n\n2024-01-05 10:00:01,Bb\n"),
        ("a.jsonl", '{"time": "2024-01-05 10:00:00", "event": "A"}\n{"time": "2024-01-05 10:00:01", "event": "Bb"}\n'),
    ],
)
def test_a_last_line_may_be_cut_anywhere(name, text, caplog):
    for stop in range(text.rindex("\n", 0, -1) + 1, len(text) + 1):
        found = supports(write(name, text[:stop]), append=False, max_gap="5s")
        assert found["A"] == 1
    assert found == {"A": 1, "Bb": 1, "A -> Bb": 1}
    assert "cannot be read yet" in caplog.text


def test_a_last_line_without_an_end_is_kept_when_another_file_follows():
    supports(write("a.txt", "to be or no"), tokens="words", max_size=1)
    assert supports(write("b.txt", "be"), tokens="words", max_size=1) == {"be": 2, "no": 1, "or": 1, "to": 1}
    assert supports(write("a.txt", "to be or no\n"), tokens="words", max_size=1)["no"] == 1


@pytest.mark.parametrize(
    ("header", "half", "end"),
    [
        ("time,site,event", "2,g,Si", "te down\n"),
        ("time,event,site", "2,A,g", "h\n"),
        ("site,event,time", "g,A,2", "0\n"),
        ("time,site,event", "2,g,Te", "st\n"),
        ("time,site,event", "2,g,Te", "st\n3,g,A\n"),
    ],
)
def test_a_half_line_that_was_counted_is_refused_once_it_reads_otherwise(header, half, end):
    options = {"by": "site", "max_gap": "50s", "time_unit": "s", "where": "event!=Test"}
    supports([write("a.csv", f"{header}\n{half}"), write("b.csv", HEADER + "30,g,B\n")], **options)
    write("a.csv", f"{header}\n{half}{end}")
    for _ in range(2):
        with pytest.raises(EpimineError, match=r"a\.csv was half written"):
            supports("*.csv", **options)
    assert StreamCounter.load("k").items == 2


def test_a_half_line_may_go_on_in_a_column_that_is_not_read():
    supports([write("a.csv", "time,event,note\n1,A,so"), write("b.csv", "time,event\n2,B\n")])
    write("a.csv", "time,event,note\n1,A,so far\n")
    assert supports("*.csv") == {"A": 1, "B": 1, "A -> B": 1}


def test_a_closed_group_cannot_go_on():
    supports([write("a.txt", "AB"), write("b.txt", "AB")], tokens="chars")
    with pytest.raises(EpimineError, match=r"a\.txt has grown"):
        supports([write("a.txt", "ABC"), "b.txt"], tokens="chars")


def test_debounce_goes_on_across_runs_and_ticks():
    supports([b"time,event\n1,A\n"], debounce=10)
    assert supports([b"time,event\n2.5,A\n"], debounce=10) == {"A": 1}
    assert supports([b"time,event\n12,A\n22,A\n"], debounce=10)["A"] == 2


def test_what_the_times_have_settled_goes_on():
    options = {"max_gap": "2d", "max_size": 2, "year": 2024}
    supports(write("a.log", "Dec 31 10:00:00 host app: up\n"), **options)
    write("b.log", "Jan  1 10:00:00 host app: down\n")
    assert len(supports("b.log", **options)) == len(supports("*.log", **options)) == 3
    os.remove("k")
    supports([b"time,event\n30/04/2024,A\n"], max_gap="2d")
    assert supports([b"time,event\n01/05/2024,B\n"], max_gap="2d")["A -> B"] == 1


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"debounce": 10}, {"debounce": 5}, "debounce="),
        ({}, {"debounce": 5}, "debounce="),
        ({"pattern": r"(?P<time>\d) (?P<message>.*)"}, {"pattern": r"(?P<time>\d) (?P<message>.)"}, "pattern="),
        ({"resolution": 1}, {"resolution": 2}, "resolution="),
        ({"start": 1}, {"start": 2}, "start="),
    ],
)
def test_other_reading_options_are_refused(first, second, cause):
    name = write("a", "1 up\n2 down\n" if "pattern" in first else "time,event\n1,A\n2,B\n")
    supports(name, **first)
    saved = Path("k").read_bytes()
    with pytest.raises(EpimineError, match=f"another {cause}"):
        supports(name, **second)
    assert Path("k").read_bytes() == saved


def test_a_second_run_on_one_checkpoint_is_refused():
    def pipe():
        yield b"A\n"
        with pytest.raises(EpimineError, match="Another run"):
            supports([b"B\n"], tokens="lines")

    assert supports(pipe(), tokens="lines") == {"A": 1}


def test_a_burst_is_saved_during_the_silence_after_it(monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_CHECKPOINTS", 0.2)

    def pipe():
        yield from [b"A\n" * 1000] * 3
        deadline = time.monotonic() + 60
        while StreamCounter.load("k").items < 3000:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    assert supports(pipe(), tokens="lines")["A"] == 3000


@pytest.mark.parametrize("row", ["30000,\n", "soon,A\n", "5,A\n"])
@pytest.mark.parametrize("options", [{"max_gap": "1s"}, {"debounce": "1s"}])
def test_the_rows_before_a_bad_or_late_one_are_saved(row, options, caplog):
    options = options | {"time_unit": "s", "max_size": 1}
    text = "time,event\n" + "".join(f"{at},A\n" for at in range(30_000)) + row + "30001,A\n"
    with pytest.raises(EpimineError, match=r"30,001.*skip_bad_rows=True"):
        supports([text.encode()], append=False, **options)
    assert StreamCounter.load("k").items == 30_000
    assert "k has the 30,000 items before the error" in caplog.text
    assert supports([text.encode()], append=False, skip_bad_rows=True, **options) == {"A": 30_001}
    assert "Left out 1 " in caplog.text


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        (["2024-02-13 10:00:00Z", "2024-02-13 10:00:01Z"], "2024-02-13 10:00:02", "row 3.*no offset"),
        (["12/02/2024 10:00", "13/02/2024 10:00"], "02/14/2024 10:00", "row 3.*cannot be read"),
        (["01/01/2024 10:00", "02/02/2024 10:00"], "03/04/2024 10:00", "row 3.*no other time tells"),
        (["2024-02-13 10:00:00", "2024-02-13 10:00:01"], "2924-02-13 10:00:02", "outside the years"),
    ],
)
@pytest.mark.parametrize("is_pipe", [True, False])
def test_the_rows_before_a_time_that_does_not_fit_its_column_are_saved(good, bad, cause, is_pipe):
    text = f"time,event\n{good[0]},A\n{good[1]},B\n{bad},C\n{bad},D,too,many\n"
    with pytest.raises(EpimineError, match=cause):
        supports([text.encode()] if is_pipe else write("a.csv", text), max_gap="100d")
    assert StreamCounter.load("k").to_frame()["episode"].to_list() == ["A", "B", "A -> B"]


def test_the_rows_before_the_cut_in_a_packed_pipe_are_saved():
    packed = gzip.compress(b"time,event\n1,A\n2,B\n3,Cut\n", compresslevel=0)
    with pytest.raises(EpimineError, match="cut short"):
        supports([packed[: packed.index(b"ut")]])
    assert StreamCounter.load("k").to_frame()["episode"].to_list() == ["A", "B", "A -> B"]


@pytest.mark.parametrize("options", [{}, {"max_gap": 4}, {"max_gap": "4s", "by": "site"}, {"by": "site"}])
def test_a_full_counter_is_saved_and_goes_on_with_more_memory(options):
    rng = random.Random(0)
    kinds = 400 if "max_gap" in options else 40
    events = [(f"e{rng.randrange(3 if at < 3000 else kinds)}", at, rng.choice("gh")) for at in range(12_000)]
    lines = [HEADER, *(f"{at},{group},{name}\n" for name, at, group in events)]
    options, seen = options | {"time_unit": "s"}, []
    with pytest.raises(EpimineError, match="stopped after"):
        supports(write("a.csv", "".join(lines)), memory="1MB", on_full=seen.append, **options)
    items = seen[0].items
    assert 0 < items < len(events)
    so_far = epimine.stream(["".join(lines[: 1 + items]).encode()], **options)
    assert seen[0].to_frame().equals(so_far)
    assert StreamCounter.load("k").to_frame().equals(so_far)
    assert epimine.stream("a.csv", checkpoint="k", **options).equals(epimine.stream("a.csv", **options))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_one_signal_to_a_busy_run_leaves_it_whole(name, monkeypatch):
    number, add, seen = getattr(signal, name), StreamCounter.add, []
    usual = signal.signal(number, signal.default_int_handler)  # as the command does
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(StreamCounter, "add", lambda *all: (signal.raise_signal(number), add(*all)))
        try:
            supports(write("a.txt", "A" * 5000), tokens="chars", on_interrupt=seen.append)
        finally:
            signal.signal(number, usual)
    assert 0 < seen[0].support("A") == StreamCounter.load("k").items < 5000
    assert supports("a.txt", tokens="chars")["A"] == 5000


def test_the_sample_of_version_2_goes_on():
    shutil.copy(HERE / "version-2.checkpoint", "k")
    assert StreamCounter.load("k").support("A -> B -> Si") == 1
    write("first.csv", stream_sample.FIRST + "te down\n7,h,B\n9,h,A\n")
    assert epimine.stream("first.csv", checkpoint="k", **stream_sample.OPTIONS).equals(
        epimine.stream("first.csv", **stream_sample.OPTIONS)
    )


@pytest.mark.parametrize("append", [False, True])
def test_version_1_counted_its_position_after_debounce(append, monkeypatch):
    """The sample is of the first four rows, with --debounce 3, and names its file a.csv."""
    shutil.copy(HERE / "version-1-debounced.checkpoint", "k")
    monkeypatch.setattr(os.path, "realpath", str)
    write("a.csv", "time,event\n1,A\n2,A\n3,B\n4,B\n5,B\n9,A\n")
    assert supports("a.csv", append=append, debounce=3, max_size=1) == {"A": 2, "B": 1}
    write("b.csv", "time,event\n10,A\n20,B\n")
    assert supports("*.csv", debounce=3, max_size=1) == {"A": 2, "B": 2}
