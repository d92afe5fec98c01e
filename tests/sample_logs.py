"""Small logs in time order that give every reading option something to do."""

import io
import random
from dataclasses import dataclass
from datetime import datetime, timedelta

import xlsxwriter

_ROWS = 40


@dataclass(frozen=True)
class Sample:
    name: str
    lines: list[bytes]
    header: bytes = b""

    def save_whole(self, folder):
        path = folder / f"whole-{self.name}"
        path.write_bytes(self.header + b"".join(self.lines))
        return str(path)

    def save_halves(self, folder):
        middle = len(self.lines) // 2
        halves = [lines for lines in (self.lines[:middle], self.lines[middle:]) if lines]
        for number, lines in enumerate(halves):
            (folder / f"{number}-{self.name}").write_bytes(self.header + b"".join(lines))
        return [str(folder / f"{number}-{self.name}") for number in range(len(halves))]


def _rows():
    chance, time = random.Random(1), datetime(2024, 10, 27, 0, 10)
    for _ in range(_ROWS):
        time += timedelta(minutes=chance.choice([0, 0, 3, 11, 23]))
        yield {
            "time": time,
            "event": chance.choice(["pump 1 off", "pump 2 off", "valve off 3 min", "café open"]),
            "unit": chance.choice(["north", "north", "south", ""]),
            "level": chance.choice(["error", "info"]),
            "logged": time + timedelta(seconds=90),
            "cleared": time + timedelta(minutes=chance.choice([0, 2, 30])),
            "state": chance.choice(["ON", "ON", "OFF"]),
            "size": chance.choice([5, 50, 120]),
        }


ROWS = list(_rows())


def _text(name, line, header="", encoding="utf-8"):
    lines = [f"{line.format(**row)}\n".encode(encoding) for row in ROWS]
    return Sample(name, lines, f"{header}\n".encode() if header else b"")


def _timed(name, times):
    lines = [f"{time};{row['event']}\n".encode() for time, row in zip(times, ROWS, strict=True)]
    return Sample(name, lines, b"time;event\n")


def _workbook():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in (("First", ROWS[:3]), ("Second", ROWS)):
            sheet = book.add_worksheet(name)
            for place, cells in enumerate([("time", "event"), *((str(row["time"]), row["event"]) for row in rows)]):
                sheet.write_row(place, 0, cells)
    return Sample("sheets.xlsx", [file.getvalue()])


TABLE = _text("table.csv", ",".join(f"{{{name}}}" for name in ROWS[0]), ",".join(ROWS[0]))
RAW_LOG = _text("raw.log", "{time} {level} {event}")
_PLAIN = _text("plain.csv", "{time},{event}", "time,event")
SAMPLES = [
    TABLE,
    RAW_LOG,
    _text("syslog.log", "{time:%b %d %H:%M:%S} host app: {event}"),
    _timed("numbers.csv", [int(row["time"].timestamp()) for row in ROWS]),
    _timed("marks.csv", [f"{number},250" for number in range(1, _ROWS + 1)]),
    _timed("slashes.csv", [f"03/04/2024 {row['time']:%H:%M}" for row in ROWS]),
    _timed("autumn.csv", [f"2024-10-27 02:{minute:02}:00" for minute in range(0, 60, 120 // _ROWS)] * 2),
    # These hold the table's events, and each needs an option that says how it is written.
    _text("misnamed.jsonl", "{time},{event}", "time,event"),
    _text("tildes.csv", "{time}~{event}", "time~event"),
    _text("headless.csv", "{time},{event}"),
    _text("windows.csv", "{time},{event}", "time,event", "cp1252"),
    Sample("broken.csv", [b"2024-10-27 00:00:00,\n", *_PLAIN.lines, b"2024-10-28 00:00:00,\n"], _PLAIN.header),
    _workbook(),
]
