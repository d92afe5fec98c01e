"""Which items of an input a checkpoint has counted already.

Each file is known by its content, and has a record of how many items it has given. The input as a whole also has a
fingerprint of its items. That serves where bytes cannot: for a pipe, and for a file that is written anew as it grows.
"""

import hashlib
import os
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from epimine.errors import EpimineError
from epimine.log.batch import EventBatch
from epimine.log.clock import as_typed
from epimine.log.debounce import Debouncer
from epimine.log.options import ReadOptions
from epimine.reading.batches import batches_of
from epimine.reading.formats.dna import Bases
from epimine.reading.reader import BadRowError
from epimine.reading.resuming import Bookmark, LineReader, bookmark_at, furthest_bookmark, is_appendable
from epimine.reading.sources import list_sources
from epimine.reading.times.settled import Settled
from epimine.runtime.messages import counted
from epimine.streams.arrivals import Arrivals, arrivals_in, has_records
from epimine.streams.feeding import stream_reader
from epimine.streams.plan import Plan

Batch = TypeVar("Batch", EventBatch, Bases)

_BOOKMARK_BYTES = 16 << 20  # enough to tell one file from another, and quick to read again


class ItemPosition(NamedTuple):
    """The first `items` items of an input."""

    items: int
    fingerprint: str


class _Fingerprint:
    """Of the items that one input has given, however they were cut into batches."""

    def __init__(self) -> None:
        self.items, self._digests = 0, [hashlib.sha256() for _ in Arrivals._fields]

    def add(self, batch: EventBatch | Bases, timed: bool) -> None:
        if isinstance(batch, Bases):
            self._digests[0].update(batch.codes.data)
            self._digests[1].update((self.items + batch.starts[1 if batch.offset else 0 :]).astype("<i8").tobytes())
            self.items += len(batch)
            return
        arrivals = arrivals_in(batch, timed)
        self.items += len(arrivals.types)
        for digest, names in zip(self._digests, (arrivals.types, arrivals.groups), strict=False):
            if isinstance(names, pl.Series) and len(names):
                digest.update(f"{names.str.join(chr(0)).item()}\0".encode())
        self._digests[-1].update(arrivals.times.astype("<i8").tobytes())

    @property
    def position(self) -> ItemPosition:
        return ItemPosition(self.items, hashlib.sha256(b"".join(each.digest() for each in self._digests)).hexdigest())

    def position_after(self, batch: EventBatch, timed: bool) -> ItemPosition:
        later = _Fingerprint()
        later.items, later._digests = self.items, [digest.copy() for digest in self._digests]
        later.add(batch, timed)
        return later.position


_START = _Fingerprint().position


class _Replay:
    """Reads past the items before a position. With a `debouncer`, the position counts only those that it keeps."""

    def __init__(self, target: ItemPosition, timed: bool, debouncer: Debouncer | None = None) -> None:
        self.target, self._timed, self._debouncer, self._seen = target, timed, debouncer, _Fingerprint()

    @property
    def is_over(self) -> bool:
        return self._seen.items == self.target.items

    @property
    def has_matched(self) -> bool:
        return self._seen.position == self.target

    def take(self, batch: EventBatch | Bases) -> int:
        """How many of the batch's events lie before the position."""
        if self.is_over:
            return 0
        missing = self.target.items - self._seen.items
        if self._debouncer is None or isinstance(batch, Bases):
            taken = kept = batch.take(slice(missing))
        else:
            keeps = ~self._debouncer.judge(batch).is_chatter
            taken = batch.take(slice(int(np.searchsorted(np.cumsum(keeps), missing)) + 1))
            kept = taken.take(keeps[: len(taken)])
            self._debouncer.remember(taken)
        self._seen.add(kept, self._timed)
        return len(taken)


@dataclass
class FileRecord:
    """How much of one file has been counted."""

    path: str  # where it was last seen
    bookmark: Bookmark
    bounds: list[str | None]  # --start and --end, which decide what its items are
    settled: dict[str, Any]  # what the times before it had settled, such as the year
    items: int = 0
    last_type: str | None = None
    last_group: str = ""  # as the counter names it
    last_details: list[str] = field(default_factory=list)  # see `InputProgress._last_details`


class InputProgress:
    """Follows one run through its input. `saved` is what `to_plain` gave in the last run, if there was one."""

    def __init__(self, source: Any, reading: ReadOptions, plan: Plan, saved: dict[str, Any] | None) -> None:
        self._source, self._reading, self._plan = source, reading, plan
        self._saved = saved or {"records": [], "paths": [], "position": _START, "position_with_last_row": _START}
        self._bounds = [None if bound is None else as_typed(bound) for bound in (reading.start, reading.end)]
        # The real path of each source, by its name; None for a pipe or a table.
        self._paths = {
            each.name: os.path.realpath(each.path) if each.path and os.path.isfile(each.path) else None
            for each in list_sources(source)
        }
        self.records = [
            FileRecord(**record | {"bookmark": Bookmark(*record["bookmark"])}) for record in self._saved["records"]
        ]
        self._known = self._recognise_files()
        self._fingerprint, self._replay = _Fingerprint(), _Replay(_START, plan.timed)
        self._open_group: str | None = self._saved.get("open_group")  # of the last item counted
        self._current = ""  # the source being read
        self._given: dict[str, int] = {}  # the number of each source's items so far
        self.record: FileRecord | None = None  # of that source
        self._continued: tuple[str, str] | None = None  # the group of its last skipped item: as read, and as counted
        self._settled_after = self._saved.get("settled_after", {})  # by the newest items that have been read
        first = self._known.get(next(iter(self._paths.values())) or "")
        self.settled_before = Settled.from_json(first.settled if first else self._settled_after)  # this input
        self._settled: Settled | None = None  # by its batches so far

    def _recognise_files(self) -> dict[str, FileRecord]:
        """The record of each file that has been read before, under its present path or under one that it has left."""
        by_path: dict[str, list[FileRecord]] = {}
        for record in self.records:
            by_path.setdefault(record.path, []).append(record)
        paths = [path for path in self._paths.values() if path]
        known = {path: found for path in paths if (found := _furthest(path, by_path.get(path, [])))}
        others = [record for record in self.records if known.get(record.path) is not record]
        for path in (path for path in paths if path not in known):
            if (found := _furthest(path, others)) and not _is_in_place(found, path):
                known[path] = found
                others.remove(found)
        for path, record in known.items():
            if record.bounds != self._bounds:
                raise EpimineError(
                    f"{path} was counted with another --start or --end. "
                    "Give the options of that run, or name another --checkpoint."
                )
            record.path = path
        return known

    def includes(self, record: FileRecord) -> bool:
        return self._known.get(record.path) is record

    def has_reached(self, record: FileRecord) -> bool:
        """Whether a file is the source being read, or one before it."""
        paths = list(self._paths.values())
        return self.includes(record) and paths.index(record.path) <= list(self._paths).index(self._current)

    def is_in_unfinished_line(self, error: BadRowError) -> bool:
        """Whether a bad row is the very last line of the input, in a file, and has no line end yet."""
        name, path = list(self._paths.items())[-1]
        if error.source != name or path is None or not is_appendable(path):
            return False
        with closing(LineReader(path)) as file:
            whole_lines = sum(max(chunk.count(b"\n"), chunk.count(b"\r")) for chunk in file)
            return bool(file.unfinished) and error.line > whole_lines

    def expect_last_input(self, with_last_row: bool, debouncer: Debouncer | None) -> None:
        """Skip the items of the last run's input, with which this one must begin."""
        target = ItemPosition(*self._saved["position_with_last_row" if with_last_row else "position"])
        self._replay = _Replay(target, self._plan.timed, debouncer if self._saved.get("from_version_1") else None)
        self.settled_before = Settled.from_json(self._saved.get("settled_before", {}))

    def repeats_last_input(self) -> bool:
        """Whether the last run's files come first and begin with its items, though their bytes cannot show it."""
        last, from_version_1 = self._saved["paths"], self._saved.get("from_version_1")
        if not last or not all(last) or list(self._paths.values())[: len(last)] != last:
            return False
        changed = {*last} & {record.path for record in self.records} - self._known.keys()
        if not from_version_1 and (not changed or any(map(is_appendable, changed))):
            return False
        gap = self._reading.debounce if from_version_1 else None
        replay = _Replay(
            ItemPosition(*self._saved["position"]), self._plan.timed, None if gap is None else Debouncer(gap)
        )
        settled = Settled.from_json(self._saved.get("settled_before", {}))
        for batch in batches_of(stream_reader(self._source, self._reading, self._plan.timed, settled)):
            replay.take(batch)
            if replay.is_over:
                break
        return replay.has_matched

    @property
    def is_confirmed(self) -> bool:
        """Whether the input has been seen to begin as it must."""
        return self._replay.has_matched

    def other_input(self) -> EpimineError:
        items = max(self._replay.target.items, self._saved["position_with_last_row"][0])
        return EpimineError(
            f"The input does not begin with the {counted(items, 'item')} that the checkpoint has counted. "
            "If it is what came after them, add --append; else give the same input, or name another --checkpoint."
        )

    def skip(self, batch: EventBatch | Bases, settled: Settled) -> int:
        """How many of the batch's first events have been counted. They are noted as read."""
        if batch.source != self._current:
            self._begin_source(batch.source)
        replayed = self._replay.take(batch)
        if self._replay.is_over and not self._replay.has_matched:
            raise self.other_input()
        record, size, given, self._settled = self.record, len(batch), self._given[self._current], settled
        recorded = min(max(record.items - given, 0), size) if record else 0
        if record and recorded and record.items - given <= size:
            self._check_last_item(record, batch.take(slice(recorded)))
        self._given[self._current] = given + size
        known = max(replayed, recorded)
        if known < size:
            self._settled_after = settled.to_json()
        if not known:
            return 0
        skipped = batch.take(slice(known))
        self.note_read(skipped)
        read_as = counted_as = _last_group(skipped)
        if record and recorded >= replayed:
            counted_as = record.last_group
        else:
            if self._replay.is_over and self._open_group is not None:
                counted_as = self._open_group
            if record:
                record.items += known - recorded
                self._note_last_item(record, skipped, counted_as)
        self._continued = read_as, counted_as
        return known

    def _begin_source(self, name: str) -> None:
        self._current, self._given[name], self.record, self._continued = name, 0, None, None
        if (path := self._paths[name]) is None:
            return
        bookmark = bookmark_at(path, _BOOKMARK_BYTES)
        if path not in self._known:
            self._known[path] = FileRecord(
                path, bookmark, self._bounds, (self._settled or self.settled_before).to_json()
            )
            self.records.append(self._known[path])
        self.record = self._known[path]
        self.record.bookmark = bookmark

    def _note_last_item(self, record: FileRecord, batch: EventBatch | Bases, group: str) -> None:
        record.last_type, record.last_group, record.last_details = _last_type(batch), group, self._last_details(batch)

    def _last_details(self, batch: EventBatch | Bases) -> list[str]:
        """The group and time of an item that may have been half written, as far as its own line says them."""
        if isinstance(batch, Bases):
            return []
        details, settled = [], self._settled or self.settled_before
        if batch.groups is not None and not has_records(self._reading) and not self._reading.by_file:
            details.append(batch.groups[-1])
        if self._plan.timed and batch.times is not None and not (settled.days or self._reading.repeated_hour):
            details.append(str(int(batch.times[-1]) * batch.clock.tick))
        return details

    def _check_last_item(self, record: FileRecord, batch: EventBatch | Bases) -> None:
        details = zip(record.last_details, self._last_details(batch), strict=False)
        if _last_type(batch) != record.last_type or any(then != now for then, now in details):
            raise _half_written(self._current, record)

    def check_all_given(self) -> None:
        """At the end of the input. A line that was counted may have turned out to be no item."""
        for name, path in self._paths.items():
            record = self._known.get(path or "")
            if record and record.last_type and self._given.get(name, 0) < record.items:
                raise _half_written(name, record)

    def in_own_groups(self, batch: Batch, prefix: str) -> Batch:
        """Records of different runs stay apart, by this run's `prefix`. One that was cut short keeps its old name."""
        if not has_records(self._reading):
            return batch
        groups = prefix + batch.groups if prefix and batch.groups is not None else batch.groups
        if self._continued is None or self._continued[0] != _last_group(batch.take(slice(1))):
            return replace(batch, groups=groups)
        read_as, counted_as = self._continued
        if self._open_group not in (None, counted_as) and not self._plan.last:
            raise EpimineError(
                f"{self._current} has grown, but its group was closed when a later one began. "
                "Give the new items in a file of their own, or count afresh with another --checkpoint."
            )
        if batch.groups is None or groups is None:
            groups = pl.repeat(counted_as, len(batch), eager=True) if counted_as else None
        else:
            groups = groups.set(batch.groups == read_as, counted_as)
        return replace(batch, groups=groups)

    def note_read(self, batch: EventBatch | Bases) -> None:
        """These events, with their groups as the reader named them, come next in the input."""
        self._fingerprint.add(batch, self._plan.timed)

    def note_counted(self, batch: EventBatch | Bases, record: FileRecord | None) -> None:
        self._open_group = _last_group(batch)
        if record:
            record.items += len(batch)
            self._note_last_item(record, batch, self._open_group)

    def to_plain(self, last_row: EventBatch | None) -> dict[str, Any]:
        """`last_row` has been read and is not yet counted. An input with no items leaves the last one on record."""
        plain: dict[str, Any] = {"records": [asdict(record) for record in self.records], "open_group": self._open_group}
        plain["settled_after"] = self._settled_after
        if last_row is None and not self._fingerprint.items:
            return self._saved | plain
        position = whole = self._fingerprint.position
        if last_row is not None:
            whole = self._fingerprint.position_after(last_row, self._plan.timed)
        return plain | {
            "paths": list(self._paths.values()),
            "position": position,
            "position_with_last_row": whole,
            "settled_before": self.settled_before.to_json(),
        }


def _furthest(path: str, records: list[FileRecord]) -> FileRecord | None:
    by_bookmark = {record.bookmark: record for record in records}
    found = furthest_bookmark(path, by_bookmark) if records else None
    return None if found is None else by_bookmark[found]


def _is_in_place(record: FileRecord, other: str) -> bool:
    """Whether the recorded file is still where it was. If so, the `other` that begins alike is not that file."""
    with suppress(OSError, EpimineError):
        is_there = os.path.isfile(record.path) and not os.path.samefile(record.path, other)
        return is_there and _furthest(record.path, [record]) is record
    return False


def _last_type(batch: EventBatch | Bases) -> str | None:
    """Of an item that may have been half written."""
    return None if isinstance(batch, Bases) else batch.types[-1]


def _half_written(name: str, record: FileRecord) -> EpimineError:
    return EpimineError(
        f"A line of {name} was half written when it was counted as {record.last_type!r}, and now reads otherwise. "
        "Later items have been counted since, so it cannot be taken back. Count afresh with another --checkpoint."
    )


def _last_group(batch: EventBatch | Bases) -> str:
    return "" if batch.groups is None else batch.groups[-1]
