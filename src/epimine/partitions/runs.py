"""The first pass: the input becomes runs, each sorted by group and time, with a sample of its keys."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from epimine.episodes import quote
from epimine.errors import EpimineError
from epimine.log.batch import EventBatch, refine
from epimine.log.build import compact, with_ties
from epimine.log.clock import Clock
from epimine.log.eventlog import EventLog
from epimine.log.options import ReadOptions, Ties
from epimine.partitions.spill import Spilled
from epimine.partitions.workers import Workers
from epimine.reading.account import Account
from epimine.reading.builder import LogBuilder
from epimine.reading.order import RowOrder
from epimine.reading.reader import BATCH_BYTES, Reader
from epimine.reading.scanned import ScannedLog
from epimine.runtime.memory import fits_in_memory
from epimine.runtime.strings import from_buffers, to_buffers

SAMPLES_PER_PARTITION = 256
_TASKS_EACH = 8  # files differ in size, so a worker needs several for all to finish together
_BYTES_PER_TYPE = 400  # every task holds all the names, and counts for each
# How other formats are read can depend on the files before: a syslog's year, a trace's name.
_SELF_CONTAINED = re.compile(r"\.(csv|tsv|parquet|pq|jsonl|ndjson)(\.(gz|zst|bz2|xz|zip))?$", re.IGNORECASE)

Key = tuple[str, int]  # a group's name and a time


@dataclass(frozen=True)
class SortedRun:
    arrays: Spilled
    clock: Clock
    columns: tuple[str, ...]  # the further columns of its events
    rows_before: int | None = None  # those of earlier tasks, if its events must keep their rows

    def copy_between(self, first: Key | None, stop: Key | None, clock: Clock, into: LogBuilder) -> None:
        """Add the events with keys in [first, stop), whose times are ticks of `clock`."""
        arrays = self.arrays.read()
        starts, offsets, text = arrays["group_starts"], arrays["group_offsets"], arrays["group_text"]

        def name_of(group: int) -> bytes:
            return text[offsets[group] : offsets[group + 1]].tobytes()

        def position(key: Key) -> int:
            group = bisect_left(range(len(starts) - 1), key[0].encode(), key=name_of)
            if group == len(starts) - 1 or name_of(group) != key[0].encode():
                return starts[group]
            factor = int(self.clock.tick / clock.tick)
            return bisect_left(
                arrays["times"], key[1], starts[group], starts[group + 1], key=lambda time: int(time) * factor
            )

        low, high = 0 if first is None else position(first), starts[-1] if stop is None else position(stop)
        groups = slice(np.searchsorted(starts, low, side="right") - 1, np.searchsorted(starts, high) + 1)
        members = np.repeat(
            np.arange(len(starts[groups]) - 1, dtype=np.uint32), np.diff(starts[groups].clip(low, high))
        )
        if low < high:
            types = _decoded(
                from_buffers(arrays["type_offsets"], arrays["type_text"]), arrays["types"][low:high], into.types
            )
            names = _decoded(from_buffers(offsets[groups], text), members, into.groups)
            columns: dict[str, Any] = {name: arrays[name][low:high] for name in self.columns}
            if self.rows_before is None:
                columns["rows"] = np.arange(len(into), len(into) + high - low)
            else:
                columns["rows"] = columns["rows"] + self.rows_before
            into.add(EventBatch(arrays["times"][low:high], types, names, clock=self.clock, **columns))


def _decoded(names: pl.Series, codes: np.ndarray, like: pl.Series) -> pl.Series:
    return names.gather(codes) if len(names) > len(codes) else compact(names, like.dtype).gather(codes)


class Sorted(NamedTuple):
    """A log, or consecutive files of it, as runs in the order of their rows."""

    runs: list[SortedRun]
    samples: list[pl.DataFrame]  # for each run, evenly spaced keys: group, time
    type_names: set[str]
    clock: Clock
    bounds: tuple[int | None, int | None]


class _Share(NamedTuple):
    """What one task has read."""

    part: Sorted
    account: Account


@dataclass(frozen=True)
class SortedLog:
    runs: list[SortedRun]
    samples: pl.DataFrame  # sorted
    type_names: list[str]
    clock: Clock
    ties: Ties
    start: int | None
    end: int | None
    debounce: int = 0
    row_order: RowOrder | None = None
    account: Account | None = None  # if it was read from files


def sort_log(log: EventLog | ScannedLog, folder: str, events: int, workers: Workers) -> SortedLog:
    """Spill a log as runs of about `events` events."""
    if isinstance(log, EventLog):
        return _joined([_spill([log], folder, events, log.clock, (log.start, log.end))], log.ties)
    shares, account = _read_files(log, folder, events, workers)
    account = replace(account, options=log.options)
    account.require_content()
    account.announce()
    parts, row_order = [share.part for share in shares], account.order.row_order
    if row_order:
        rows_before = accumulate((share.account.counts.rows for share in shares), initial=0)
        parts = [
            part._replace(runs=[replace(run, rows_before=rows) for run in part.runs])
            for part, rows in zip(parts, rows_before, strict=False)
        ]
    whole = _joined(parts, account.order.ties)
    debounce = 0 if log.options.debounce is None else whole.clock.ticks(log.options.debounce, "--debounce")
    return replace(whole, debounce=debounce, row_order=row_order, account=account)


def _joined(parts: list[Sorted], ties: Ties) -> SortedLog:
    finest = min(parts, key=lambda part: (part.clock.blank, part.clock.tick))
    samples = [pl.DataFrame(schema={"group": pl.String, "time": pl.Int64})]
    for part in parts:
        for run, sample in zip(part.runs, part.samples, strict=True):
            samples.append(sample.with_columns(time=refine(sample["time"].to_numpy(), run.clock, finest.clock)))
    type_names = set().union(*(part.type_names for part in parts))
    _require_room_for(len(type_names))
    runs, keys = [run for part in parts for run in part.runs], pl.concat(samples).sort("group", "time")
    return SortedLog(runs, keys, sorted(type_names, key=quote), finest.clock, ties, *finest.bounds)


def sample_spacing(events: int) -> int:
    return max(1, events // SAMPLES_PER_PARTITION)


def _read_files(log: ScannedLog, folder: str, events: int, workers: Workers) -> tuple[list[_Share], Account]:
    options = replace(log.options, debounce=None)  # it applies once the runs are merged
    read = partial(_read, options=options, folder=folder, events=events, reread=bool(log.paths))
    if not log.paths:
        whole = read(log.source)
        return [whole], whole.account
    paths = list(map(os.path.abspath, log.paths)) if workers.is_cluster else log.paths
    if len(paths) > 1 and all(map(_SELF_CONTAINED.search, paths)) and "input" not in options.needs:
        sizes = np.array(list(map(log.estimated_events, paths))) + 1
        shares = (np.cumsum(sizes) - sizes // 2) // min(events, int(sizes.sum()) // (_TASKS_EACH * workers.count) + 1)
        tasks = [[paths[index] for index in np.flatnonzero(shares == share)] for share in np.unique(shares)]
        try:
            read_apart = list(workers.map(read, tasks, "Reading"))
            if account := Account.joined([share.account for share in read_apart]):
                return read_apart, account
        except EpimineError:
            pass  # Files can settle each other's doubts, such as day or month first: only one reader can tell.
        for name in os.listdir(folder):
            os.remove(os.path.join(folder, name))
    (whole,) = workers.map(read, [paths], "Reading")
    return [whole], whole.account


def _read(source: Any, options: ReadOptions, folder: str, events: int, reread: bool) -> _Share:
    reader = Reader(source, options, batch_bytes=min(BATCH_BYTES, 8 * events + 64), reread=reread)
    part = _spill(_sorted_pieces(reader, events), folder, events, reader.clock, reader.bounds, keep_rows=True)
    return _Share(part._replace(clock=reader.clock, bounds=reader.bounds), reader.account)


def _require_room_for(types: int) -> None:
    if not fits_in_memory(types * _BYTES_PER_TYPE):
        raise EpimineError(
            f"The log has {types:,} types or more, and their names do not fit in memory. Raise --memory, or check "
            "--event; --templates turns messages into fewer types."
        )


def _sorted_pieces(reader: Reader, events: int) -> Iterator[EventLog]:
    builder = LogBuilder()
    for batch in chain(reader, [None]):
        if batch is not None:
            builder.add(batch)
        if batch is None or len(builder) >= events:
            yield with_ties(builder.build(reader.clock), reader.ties)
            builder = LogBuilder()


def _spill(
    logs: Iterable[EventLog], folder: str, events: int, clock: Clock, bounds: Any, keep_rows: bool = False
) -> Sorted:
    part, spacing = Sorted([], [], set(), clock, bounds), sample_spacing(events)
    for log in filter(len, logs):
        groups = log.group_names.fill_null("")
        group_offsets, group_text = to_buffers(groups)
        type_offsets, type_text = to_buffers(pl.Series(log.type_names))
        columns = log.further_columns()
        if not keep_rows or log.ties == "unordered":
            del columns["rows"]
        arrays = Spilled.write(
            folder,
            times=log.times,
            types=log.types,
            group_starts=log.group_starts,
            group_offsets=group_offsets,
            group_text=group_text,
            type_offsets=type_offsets,
            type_text=type_text,
            **columns,
        )
        # Runs are often alike. Sampled at the same places, their errors would add up.
        sampled = np.arange(
            np.random.default_rng([len(log), abs(int(log.times[0]))]).integers(spacing), len(log), spacing
        )
        part.runs.append(SortedRun(arrays, log.clock, tuple(columns)))
        # Copied, because a gathered series would keep the text of all the run's names in memory.
        names = pl.Series(groups.gather(log.groups_of(sampled)).to_list(), dtype=pl.String)
        part.samples.append(pl.DataFrame({"group": names, "time": log.times[sampled]}))
        part.type_names.update(log.type_names)
        _require_room_for(len(part.type_names))
        del log, groups, group_text, columns
    return part
