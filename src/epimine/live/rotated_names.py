"""The files that rotation has made of a log, found by their names and put in order."""

import os
import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

_PACKED = r"(?P<packed>\.(?:gz|zstd?|bz2|xz|zip))?"
_NUMBER = r"\.(?P<number>[0-9]{1,5})"
_DATE = r"[-._](?P<date>(?:[0-9]{6}|[0-9]{4}[-._][0-9]{2})[-._T0-9]*?)"
_CLEARLY_LATER_NS = 10**9


class LogFile(NamedTuple):
    path: str
    inode: int
    size: int
    modified_ns: int
    number: int | None = None  # as in `f.csv.2`
    date: tuple[int, ...] = ()  # the numbers in `f.csv-2024-03-01`
    is_packed: bool = False

    @classmethod
    def at(cls, path: str) -> "LogFile":
        stat = os.stat(path)
        return cls(path, stat.st_ino, stat.st_size, stat.st_mtime_ns)


class FolderListing(NamedTuple):
    rotated: list[LogFile]  # oldest first
    live: LogFile | None  # the file that has the log's own name

    def outline(self, most_bytes: float) -> list[tuple[str, int, float]]:
        """What a rotation changes and a writer does not. Growth past `most_bytes` is not told apart."""
        live = [] if self.live is None else [(self.live.path, self.live.inode, 0)]
        return [*((file.path, file.inode, min(file.size, most_bytes)) for file in self.rotated), *live]

    def has_gap_after(self, file: LogFile) -> bool:
        """Whether a numbered file's successor is missing. Where numbers count down, the live file follows number 1."""
        numbers = [each.number for each in self.rotated if each.number is not None]
        if file.number is None:
            return False
        later = numbers[numbers.index(file.number) + 1 :]
        return abs(later[0] - file.number) > 1 if later else 1 < file.number <= numbers[0]


def list_files(path: str) -> FolderListing:
    """`f.csv` with its `f.csv.1`, `f.1.csv`, `f.csv-20240301`, `f-2024-03-01.csv` and the like, packed or not."""
    path = os.path.realpath(path)
    while True:
        with suppress(FileNotFoundError):  # a file was renamed while it was being listed
            return FolderListing(_in_order(_rotated_files(path)), LogFile.at(path) if os.path.isfile(path) else None)


def other_copies(path: str, inode: int | None) -> list[LogFile]:
    """The files beside a log that may once have been it, whatever their names: `f.csv.old`, or one with its inode."""
    folder, name = os.path.split(os.path.realpath(path))
    entries = (entry for entry in _files_in(folder) if entry.name != name)
    return [LogFile.at(entry.path) for entry in entries if entry.name.startswith(name) or entry.inode() == inode]


def _files_in(folder: str) -> list[os.DirEntry[str]]:
    try:
        return [entry for entry in os.scandir(folder) if entry.is_file()]
    except (PermissionError, FileNotFoundError):  # a file can be readable in a folder that cannot be listed
        return []


def _rotated_files(path: str) -> list[LogFile]:
    folder, name = os.path.split(path)
    stem, extension = os.path.splitext(name)
    patterns = [
        re.compile(f"{re.escape(before)}(?:{_NUMBER}|{_DATE}){re.escape(after)}{_PACKED}")
        for before, after in ((name, ""), (stem, extension))
    ]
    entries = {entry.name: entry for entry in _files_in(folder) if entry.name.startswith(stem)}
    found = []
    for entry in entries.values():
        match = patterns[0].fullmatch(entry.name) or patterns[1].fullmatch(entry.name)
        # A packed file is unfinished for as long as its original is there.
        if match and not (match["packed"] and entry.name.removesuffix(match["packed"]) in entries):
            number = int(match["number"]) if match["number"] else None
            date = tuple(map(int, re.findall("[0-9]+", match["date"] or "")))
            found.append(LogFile.at(entry.path)._replace(number=number, date=date, is_packed=bool(match["packed"])))
    return found


def _in_order(files: list[LogFile]) -> list[LogFile]:
    """Names decide, since copying and packing can change a file's time. Times only tell which way numbers run."""
    dated = sorted((file for file in files if file.number is None), key=lambda file: file.date)
    numbered = sorted((file for file in files if file.number is not None), key=lambda file: file.number or 0)
    pairs = [(low, high) for low, high in pairwise(numbered) if low.is_packed == high.is_packed]
    counts_up = pairs and all(high.modified_ns - low.modified_ns > _CLEARLY_LATER_NS for low, high in pairs)
    if not counts_up:  # as with logrotate, whose newest is number 1
        numbered.reverse()
    if dated and numbered and dated[-1].modified_ns < numbered[-1].modified_ns:
        return dated + numbered
    return numbered + dated
