"""Durations, sessions, periods and positions in any combination, on each path, against plain Python."""

import random
import threading
from collections import Counter
from itertools import chain, combinations, product

import pytest
from shaping_reference import shaped

import epimine
from epimine import EpimineError
from epimine.api.inputs import opened
from epimine.log import debounce
from epimine.log.options import ReadOptions
from epimine.partitions import backend
from epimine.reading.batches import batches

HEADER = "time,type,unit,size,until,state\n"


class Job:
    """Rows with many ties, unended events and OFF rows that end nothing, and options for them."""

    def __init__(self, seed, is_sorted=True):
        chance = self.chance = random.Random(seed)
        times = [chance.randrange(-5, 40) for _ in range(chance.choice([3, 25, 50]))]
        self.rows = [
            {
                "time": time,
                "type": chance.choice("AAB"),
                "unit": chance.choice(["g", "g", "g", "g 1"]),
                "size": chance.choice([None, 1, 5, 9, 9]),
                "until": chance.choice([None, time, time + 1, time + 3, time + 20]),
                "state": chance.choice(["ON", "ON", "OFF"]),
            }
            for time in (sorted(times) if is_sorted else times)
        ]
        ending = chance.choice([{}, {"until": "until"}, {"until": "until"}, *[{"state": "state=ON/OFF"}] * 3])
        choices = {"where": [5], "start": [4], "end": [30], "debounce": [1, 3], "session_gap": [1, 4], "period": [7]}
        choices["in_order"] = [True]
        self.options = {name: chance.choice(values) for name, values in choices.items() if chance.random() < 0.25}
        choices = {"min_duration": [0, 1, 3], "max_duration": [3, 10], "with_ends": [True]} if ending else {}
        self.options |= {name: chance.choice(values) for name, values in choices.items() if chance.random() < 0.45}
        self.options |= ending | {"ties": chance.choice(["unordered", "row-order"])}
        self.keywords = self.options | {"time": "time", "event": "type", "by": "unit"}
        if "where" in self.options:
            self.keywords["where"] = "size>=5"
        self.lines = [",".join("" if cell is None else str(cell) for cell in row.values()) + "\n" for row in self.rows]

    def expected(self, **changes):
        return shaped(self.rows, **self.options | changes)

    def files(self, folder):
        cuts = sorted(self.chance.choices(range(len(self.lines) + 1), k=2))
        for number, (first, stop) in enumerate(zip([0, *cuts], [*cuts, None], strict=True)):
            (folder / f"{number}.csv").write_text(HEADER + "".join(self.lines[first:stop]))
        return str(folder / "*.csv")

    def chunks(self):
        """As a pipe gives them, a few lines at a time."""
        yield HEADER.encode()
        lines = list(self.lines)
        while lines:
            count = self.chance.choice([1, 2, 9])
            yield "".join(lines[:count]).encode()
            del lines[:count]


def test_a_log_in_memory(tmp_path):
    for seed in range(150):
        job = Job(seed, is_sorted=seed % 2)
        if len(job.rows) == 3 and not seed % 2:
            continue  # so few rows may well be taken for a file that begins with the newest
        log, expected = epimine.read(job.files(tmp_path), **job.keywords), job.expected()
        assert log.to_frame().rows() == [(each.time, each.type, each.group, each.row) for each in expected], seed
        assert list(log.type_names) == sorted({each.type for each in expected}), seed
        if log.ends is not None:
            assert log.durations().to_list() == [
                None if each.end is None else each.end - each.time for each in expected
            ]
        if expected and not job.options.get("in_order"):
            times = [row["time"] for row in job.rows]
            times += [row["until"] for row in job.rows if "until" in job.options and row["until"] is not None]
            start, end = job.options.get("start", -99), job.options.get("end", 99)
            assert log.span == (max(min(times), start), min(max(times), end - 1)), seed


def answers(log, **resources):
    types = ["A", "B", "end of A", "end of B"]
    episodes = [*types, *map(" -> ".join, product(types, repeat=2)), "A -> !B", "!A -> B"]
    with opened(log, **resources) as ready:
        return [
            epimine.count(ready, episodes, window=6, measure=each).rows() for each in ("windows", "minimal", "groups")
        ]


def test_partitions(tmp_path, monkeypatch):
    monkeypatch.setattr(backend, "_MOST_EVENTS", 8)
    for seed in range(24):
        job = Job(seed, is_sorted=seed % 2)
        files = job.files(tmp_path)
        log = epimine.read(files, **job.keywords)
        expected = answers(log)
        assert answers(epimine.scan(files, **job.keywords), memory="100GB", threads=1) == expected, seed
        if seed % 6 == 0:
            assert answers(log, memory="100GB", threads=1) == expected, seed


def merged(events, ties):
    """Each group's events in order, as a sorted log has them."""
    ordered = sorted(events, key=lambda event: event[0])
    return ordered if ties == "row-order" else sorted(set(ordered))


def test_batches():
    for seed in range(80):
        job = Job(seed)
        options = ReadOptions(**job.keywords)
        found = [
            event
            for batch in batches(job.chunks(), options)
            for event in zip(batch.groups, batch.times.tolist(), batch.types, strict=True)
        ]
        expected = [(each.group, each.time, each.type) for each in job.expected()]
        assert merged(found, options.ties) == merged(expected, options.ties), seed
        times = [time for _, time, _ in found]
        assert options.in_order or times == sorted(times), seed


def test_a_stream():
    for seed in range(25):
        job = Job(seed)
        events = job.expected(ties="row-order")
        expected = Counter(each.type for each in events)
        expected.update(
            f"{one.type} -> {other.type}" for one, other in combinations(events, 2) if one.group == other.group
        )
        table = epimine.stream(job.chunks(), max_size=2, top=100, **job.keywords)
        assert dict(table.select("episode", "support").rows()) == expected, seed


def watched(source, job, **more):
    alerts = epimine.watch(source, episode=["A", "B", "end of A", "end of B"], **job.keywords, **more)
    return [(alert["group"], alert["time"], alert["events"][0]["type"]) for alert in alerts]


def test_watch():
    for seed in range(60):
        job = Job(seed)
        found = watched(job.chunks(), job, lateness=seed % 3, **{"target": "C", "quiet": 1} if seed % 2 else {})
        assert sorted(found) == sorted((each.group, each.time, each.type) for each in job.expected()), seed


def test_absences_in_one_pass():
    """Their deadlines wait for events that are held, and reach to the log's last end."""
    episodes = ["A -[..3]-> !end of A", "A -> !B", "!B -> A"]
    for seed in range(40):
        job = Job(seed)
        if job.options.get("in_order"):
            continue
        log = epimine.read(job.chunks(), **job.keywords)
        scope = {"window": 6, "measure": "minimal"}
        counted = epimine.count(epimine.scan(job.chunks(), **job.keywords), episodes, one_pass=True, **scope)
        assert counted.equals(epimine.count(log, episodes, **scope)), seed
        alerts = epimine.watch(job.chunks(), episode=episodes[:2], window=6, lateness=seed % 2, **job.keywords)
        found = (epimine.find(log, each, window=6).select("deadline", "group").rows() for each in episodes[:2])
        assert sorted((alert["time"], alert["group"]) for alert in alerts) == sorted(chain(*found)), seed


def test_watch_goes_on_from_a_checkpoint(tmp_path):
    """A last row, far ahead and in a group of its own, lets all that is open be settled."""
    for seed in range(40):
        job, path = Job(seed), tmp_path / f"{seed}.csv"
        job.options.pop("end", None), job.keywords.pop("end", None)
        job.rows.append({"time": 500, "type": "C", "unit": "last", "size": 9, "until": 503, "state": "ON"})
        job.lines.append("500,C,last,9,503,ON\n")
        changes = [place for place in range(1, len(job.rows)) if job.rows[place]["time"] > job.rows[place - 1]["time"]]
        found = []
        for stop in (job.chance.choice(changes), None):
            path.write_text(HEADER + "".join(job.lines[:stop]))
            found += watched(path, job, checkpoint=tmp_path / f"{seed}.state")
        expected = [(each.group, each.time, each.type) for each in job.expected() if not each.type.endswith("C")]
        assert sorted(found) == sorted(expected), seed


def test_silence_shows_that_an_alarm_lasts_and_that_its_last_tick_is_over():
    alerted = threading.Semaphore(0)

    def chunks():
        yield b"time,type,state\n2024-01-01 00:00:00.000,B,ON\n2024-01-01 00:00:00.001,B,OFF\n"
        for row in (b"2024-01-01 00:00:01,A,ON\n", b"2024-01-01 00:00:05,A,OFF\n"):
            yield row
            assert alerted.acquire(timeout=60)

    options = {"state": "state=ON/OFF", "min_duration": "50ms", "with_ends": True}
    found = []
    for alert in epimine.watch(chunks(), episode=["A", "B", "end of A"], **options):
        found.append((alert["episode"], alert["time"].second))
        alerted.release()
    assert found == [("A", 1), ("end of A", 5)]


def test_rows_that_are_left_out_move_the_time_on():
    """Numbers do not pass in silence, so only those rows can show that the deadline is over and that B lasts."""
    alerted = threading.Semaphore(0)

    def chunks(rows):
        yield f"time,type,state\n{rows}".encode()
        for time in (3, 5, 7, 9):
            yield f"{time},X,ON\n".encode()
        assert alerted.acquire(timeout=60)

    for rows, options, time in (
        ("1,A,ON\n", {"episode": "A -> !B", "window": 5}, 5),
        ("1,B,ON\n", {"episode": "B", "state": "state=ON/OFF", "min_duration": 5}, 1),
    ):
        found = []
        for alert in epimine.watch(chunks(rows), where="type!=X", **options):
            found.append(alert["time"])
            alerted.release()
        assert found == [time]


def test_an_end_can_be_a_target_and_silences_its_own_tick():
    rows = {"time": [1, 3, 9], "type": ["A", "B", "B"], "until": [3, None, None]}
    options = {"until": "until", "with_ends": True, "target": "end of A", "quiet": 2}
    assert [alert["time"] for alert in epimine.watch(rows, episode="B", **options)] == [9]


@pytest.mark.parametrize(
    "options",
    [
        {"session_gap": 5},
        {"in_order": True},
        {"until": "until", "with_ends": True},
        {"state": "state=ON/OFF", "min_duration": 1},
    ],
)
def test_one_pass_refuses_by_name_what_it_cannot_do(options, tmp_path):
    rows, name = {"time": [1, 9, 3], "type": list("ABC"), "until": [9] * 3, "state": ["ON"] * 3}, list(options)[-1]
    with pytest.raises(EpimineError, match=f"Row 3 is earlier.*{name}="):
        epimine.stream(rows, time="time", max_size=1, **options)
    with pytest.raises(EpimineError, match=f"{name}=.*checkpoint"):
        epimine.stream(rows, time="time", max_size=1, checkpoint=tmp_path / "state", **options)


def test_a_stream_of_periods_goes_on_from_a_checkpoint(tmp_path):
    path, options = tmp_path / "log.csv", {"period": 10, "state": "state=ON/OFF", "episode": "A -> B"}
    for text, support in (("1,A,ON\n2,A,OFF\n3,B,ON\n", 1), ("1,A,ON\n2,A,OFF\n3,B,ON\n4,B,ON\n11,B,ON\n", 2)):
        path.write_text(f"time,type,state\n{text}")
        assert epimine.stream(path, checkpoint=tmp_path / "state", **options)["support"].to_list() == [support]


def test_debouncing_forgets_only_the_pairs_that_have_gone_quiet(monkeypatch):
    monkeypatch.setattr(debounce, "_PAIRS_REMEMBERED", 1)
    for seed in range(15):
        job, options = Job(seed), {"debounce": 3, "session_gap": 4, "ties": "row-order"}
        read = batches(job.chunks(), ReadOptions(time="time", event="type", by="unit", **options))
        found = [event for batch in read for event in zip(batch.rows.tolist(), batch.groups, strict=True)]
        assert found == sorted((each.row, each.group) for each in shaped(job.rows, **options)), seed
