"""Batches, and the sorted log that is built from them."""

import io
import os
import random
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import epimine
from epimine import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.build import sort_events
from epimine.log.clock import Clock
from epimine.log.options import ReadOptions
from epimine.reading.batches import batches
from epimine.reading.reader import Reader


def rows_of(found):
    return [
        (int(row), int(time) * batch.clock.tick, name)
        for batch in found
        for row, time, name in zip(batch.rows, batch.times, batch.types, strict=True)
    ]


def naive_log(table, ties, debounce):
    """(group, time, type, its rows) of each event, in the log's order."""
    events = {}
    for row, (time, name, group) in enumerate(table, 1):
        events.setdefault((group, time, name if ties == "unordered" else row), (group, time, name, []))[3].append(row)
    events = [events[key] for key in sorted(events)]
    return [
        (group, time, name, rows)
        for place, (group, time, name, rows) in enumerate(events)
        if not any((g, n) == (group, name) and time - t < debounce for g, t, n, _ in events[:place])
    ]


@pytest.mark.parametrize("seed", range(60))
def test_the_log_is_sorted_merged_and_debounced(seed):
    chance = random.Random(seed)
    scale, ties = chance.choice([1, 2**59]), chance.choice(["unordered", "row-order"])
    debounce = chance.choice([0, 1, 3]) * scale
    table = [(chance.randrange(-8, 8) * scale, chance.choice("CAB"), chance.choice("zxy")) for _ in range(seed)]
    table.sort(key=chance.choice([lambda row: 0, lambda row: row[0], lambda row: (-ord(row[2]), row[0])]))
    frame = pl.DataFrame(table, {"time": pl.Int64, "event": pl.String, "unit": pl.String}, orient="row")
    frame = frame.with_columns(third=pl.int_range(1, seed + 1) % 3)
    log = epimine.read(frame, by="unit", ties=ties, debounce=debounce, keep_columns="third")
    expected = naive_log(table, ties, debounce)
    assert log.to_frame().rows() == [(time, name, group, rows[0]) for group, time, name, rows in expected]
    assert log.events_where("third", "0").tolist() == [any(row % 3 == 0 for row in event[3]) for event in expected]
    assert log.events_where("third", "0", False).tolist() == [any(row % 3 for row in event[3]) for event in expected]
    for array, kind in ((log.times, "i8"), (log.types, "i4"), (log.rows, "i8"), (log.group_starts, "i8")):
        assert (array.dtype, array.flags.writeable, array.flags.c_contiguous) == (np.dtype(kind), True, True)


def test_types_are_ordered_by_their_notation():
    batch = EventBatch(np.array([2, 1]), pl.Series(["a,b", "A"]), None, np.array([5, 9]), Clock())
    log = sort_events(batch)
    assert (log.type_names, log.types.tolist(), log.rows.tolist()) == (["a,b", "A"], [1, 0], [9, 5])


@pytest.mark.parametrize("size", [1, 30, 200, 10**6])
def test_batches_hold_the_events_of_read(size):
    chance = random.Random(size)
    times = sorted(chance.randrange(60) + (chance.random() < 0.05) / 4 for _ in range(80))
    text = "time,event,unit\n" + "".join(f"{t:g},{chance.choice('AB')},{chance.choice('xy')}\n" for t in times)
    for more in ({}, {"debounce": "2"}, {"start": "10.1", "end": "50", "where": ["unit=x"]}):
        options = {"by": ["unit"], "ties": "row-order"} | more
        log = epimine.read(io.BytesIO(text.encode()), **options).to_frame().sort("row")
        found = rows_of(batches(io.BytesIO(text.encode()), ReadOptions(**options), batch_bytes=size))
        assert found == [(row, Fraction(time), name) for time, name, _, row in log.rows()]


@pytest.mark.parametrize(
    ("head", "line", "options"),
    [
        ("time,event\n", "{},A\n", {}),
        ("a;b\n", "{};A\n", {"time": ["a"], "event": ["b"]}),
        ("", '{{"time": {}, "event": "A"}}\n', {}),
        ("", "1970-01-01 00:00:0{} INFO A\n", {}),
        ("", "A\n", {"tokens": "lines"}),
        ("", "A\n", {"tokens": "chars"}),
    ],
)
def test_a_slow_pipe_gives_each_line_as_it_arrives(head, line, options):
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, open(writing, "wb", buffering=0) as writer:
        writer.write(head.encode())
        found = batches(pipe, ReadOptions(**options))
        for row in (1, 2, 3):
            writer.write(line.format(row).encode())
            assert rows_of([next(found)]) == [(row, row, "A")]  # waiting for more would never end


def test_bad_rows_go_to_the_callback_in_order():
    messages = []
    data = b"time,event\n1,A\nx,B\n3,C,D\n4,\xff\n5\n6,E\n"
    assert rows_of(batches(iter([data]), ReadOptions(), on_bad_row=messages.append)) == [(1, 1, "A"), (6, 6, "E")]
    assert [message.split(" (")[0] for message in messages] == [f"the input, row {row}" for row in (2, 3, 4, 5)]


def test_no_time_is_needed_for_a_stream():
    for text in ("event\nA\nerror\n", "time,x\nbroken,A\n,error\n"):
        (batch,) = batches(io.BytesIO(text.encode()), ReadOptions(), need_time=False)
        assert (batch.times, batch.types.to_list()) == (None, ["A", "error"])
    with pytest.raises(EpimineError, match="event="):
        list(batches(io.BytesIO(b"a,b\nx,y\nx,error\nx,z\n"), ReadOptions(), need_time=False))
    assert list(batches(io.BytesIO(), ReadOptions())) == []


def test_what_the_rows_so_far_cannot_tell_is_refused():
    with pytest.raises(EpimineError, match="date_order="):
        list(batches(iter([b"time,event\n03/04/2024,A\n", b"13/04/2024,B\n"]), ReadOptions()))
    with pytest.raises(EpimineError, match=r"Row 2 .* time order"):
        list(batches(iter([b"time,event\n5,A\n", b"4,A\n"]), ReadOptions(debounce="1")))


def test_reading_ahead_keeps_the_order_of_rows_and_of_errors(tmp_path):
    def read(lines):
        (tmp_path / "log.csv").write_text("\n".join(["time,event", *lines]))
        return rows_of(Reader(tmp_path / "log.csv", ReadOptions(), batch_bytes=40, look_ahead=True))

    lines = [f"{row},e{row}" for row in range(1, 200)]
    assert read(lines) == [(row, row, f"e{row}") for row in range(1, 200)]
    with pytest.raises(EpimineError, match="row 151 "):
        read([*lines[:150], "soon,A", *lines[:8], "1,2,3"])
