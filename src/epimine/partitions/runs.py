"""The first pass: the input becomes runs, each sorted by group and time, with a sample of its keys."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from epimine.episodes import quote
from epimine.errors import EpimineError
from epimine.log.batch import refine, refine_ends
from epimine.log.build import with_ties
from epimine.log.clock import Clock
from epimine.log.eventlog import EventLog
from epimine.log.options import TRAITS, ReadOptions, Ties
from epimine.partitions.spill import Spilled
from epimine.partitions.workers import Workers
from epimine.reading.account import Account
from epimine.reading.builder import LogBuilder
from epimine.reading.order import RowOrder
from epimine.reading.reader import BATCH_BYTES, Reader
from epimine.reading.scanned import ScannedLog
from epimine.reading.shaping.options import SHAPING_OPTIONS, Shaping, shaping_flags
from epimine.reading.shaping.steps import by_group_name
from epimine.runtime.arrays import Bytes, Integers, Ints, Longs
from epimine.runtime.memory import fits_in_memory
from epimine.runtime.strings import from_buffers, to_buffers

SAMPLES_PER_PARTITION = 256
_TASKS_EACH = 8  # files differ in size, so a worker needs several for all to finish together
_BYTES_PER_TYPE = 400  # every task holds all the names, and counts for each
# How other formats are read can depend on the files before: a syslog's year, a trace's name.
_SELF_CONTAINED = re.compile(r"\.(csv|tsv|parquet|pq|jsonl|ndjson)(\.(gz|zst|bz2|xz|zip))?$", re.IGNORECASE)

Key = tuple[str, int]  # a group's name and a time


class RunSlice(NamedTuple):
    times: Longs
    types: Ints
    columns: dict[str, Longs]  # the further ones
    group_names: pl.Series
    group_lengths: Longs


@dataclass(frozen=True)
class SortedRun:
    """Its times and types are stored in the narrowest integers that hold them."""

    arrays: Spilled
    clock: Clock
    time_origin: int  # what the stored times count from
    columns: tuple[str, ...]  # the further columns of its events
    rows_before: int = 0  # those of earlier tasks, if its events must keep their rows

    def between(self, first: Key | None, stop: Key | None, clock: Clock, types: pl.Enum) -> RunSlice | None:
        """The events with keys in [first, stop), if there are any. All times are ticks of `clock`."""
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
                arrays["times"],
                key[1],
                starts[group],
                starts[group + 1],
                key=lambda time: (int(time) + self.time_origin) * factor,
            )

        low, high = 0 if first is None else position(first), starts[-1] if stop is None else position(stop)
        if low >= high:
            return None
        groups = slice(np.searchsorted(starts, low, side="right") - 1, np.searchsorted(starts, high) + 1)
        columns = {name: arrays[name][low:high] for name in self.columns}
        if self.rows_before:
            columns["rows"] = columns["rows"] + self.rows_before
        if "ends" in columns:
            columns["ends"] = refine_ends(columns["ends"], self.clock, clock)
        name_offsets = offsets[groups]
        # All is copied, so that a run's file stays open only while it is read.
        return RunSlice(
            times=refine(np.add(arrays["times"][low:high], self.time_origin, dtype=np.int64), self.clock, clock),
            types=_recoded(arrays["types"][low:high], arrays["type_offsets"], arrays["type_text"], types),
            columns={name: column.copy() for name, column in columns.items()},
            group_names=from_buffers(name_offsets - name_offsets[0], text[name_offsets[0] : name_offsets[-1]].copy()),
            group_lengths=np.diff(starts[groups].clip(low, high)),
        )


def _recoded(codes: Integers, offsets: Longs, text: Bytes, types: pl.Enum) -> Ints:
    """Indexes into a run's names, which are given as buffers, as the codes of the whole log."""
    if len(offsets) - 1 == len(types.categories):  # both are sorted alike
        return codes.astype(np.int32)
    names = from_buffers(offsets, text)
    used, new_codes = np.flatnonzero(np.bincount(codes)), np.zeros(len(names), np.int32)
    new_codes[used] = names.gather(used).cast(types).to_physical().to_numpy()
    return new_codes.take(codes)


@dataclass
class Spill:
    """A log, or consecutive files of it, as runs in the order of their rows."""

    folder: str
    events: int  # that a partition should hold
    clock: Clock
    keeps_rows: bool = False  # so that ties can yet be put in another order
    runs: list[SortedRun] = field(default_factory=list)
    samples: list[pl.DataFrame] = field(default_factory=list)  # for each run, evenly spaced keys: group, time
    type_names: set[str] = field(default_factory=set)

    def add_all(self, logs: Iterable[EventLog]) -> "Spill":
        for log in logs:
            self.add(log)
            del log  # before the next is made
        return self

    def add(self, log: EventLog) -> None:
        if not len(log):
            return
        log = by_group_name(log)
        groups, spacing = log.group_names.fill_null(""), sample_spacing(self.events)
        group_offsets, group_text = to_buffers(groups)
        type_offsets, type_text = to_buffers(pl.Series(log.type_names))
        columns = log.further_columns()
        if not self.keeps_rows or log.ties == "unordered":
            del columns["rows"]
        times, time_origin = _narrow_times(log)
        arrays = Spilled.write(
            self.folder,
            times=times,
            types=log.types.astype(np.min_scalar_type(len(log.type_names))),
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
        self.runs.append(SortedRun(arrays, log.clock, time_origin, tuple(columns)))
        # Copied, because a gathered series would keep the text of all the run's names in memory.
        names = pl.Series(groups.gather(log.groups_of(sampled)).to_list(), dtype=pl.String)
        self.samples.append(pl.DataFrame({"group": names, "time": log.times[sampled]}))
        self.type_names.update(log.type_names)
        _require_room_for(len(self.type_names))


def _narrow_times(log: EventLog) -> tuple[Integers, int]:
    """The times in 32 bits if they are close enough together, and what they count from."""
    earliest, latest = log.event_span() or (0, 0)
    if latest - earliest >= 2**32:
        return log.times, 0
    return np.subtract(log.times, earliest, out=np.empty(len(log), np.uint32), casting="unsafe"), earliest


class _Share(NamedTuple):
    """What one task has read."""

    spill: Spill
    bounds: tuple[int | None, int | None]
    account: Account


@dataclass(frozen=True)
class SortedLog:
    runs: list[SortedRun]
    samples: pl.DataFrame  # sorted
    type_names: list[str]
    clock: Clock
    ties: Ties
    start: int | None = None
    end: int | None = None
    span: tuple[int, int] | None = None  # as `SortedEvents.span`
    debounce: int = 0  # that is still to apply
    row_order: RowOrder | None = None
    account: Account | None = None  # if it was read from files
    repeats: int | None = None  # the events that were merged or debounced, once that has been done


def sort_log(log: EventLog | ScannedLog, folder: str, events: int, workers: Workers) -> SortedLog:
    """Spill a log as runs of about `events` events."""
    if isinstance(log, EventLog):
        whole = joined([Spill(folder, events, log.clock).add_all([replace(log, ends=None)])], log.ties)
        return replace(whole, start=log.start, end=log.end, span=log.span)
    shares, account = _read_files(log, folder, events, workers)
    account.require_content()
    account.announce()
    if row_order := account.order.row_order:
        rows_before = accumulate((share.account.counts.rows for share in shares), initial=0)
        for share, rows in zip(shares, rows_before, strict=False):
            share.spill.runs = [replace(run, rows_before=rows) for run in share.spill.runs]
    whole = joined([share.spill for share in shares], account.order.ties)
    start, end = next(share.bounds for share in shares if share.spill.clock == whole.clock)
    return replace(
        whole,
        start=start,
        end=end,
        span=account.span(whole.clock, (start, end)),
        debounce=Shaping(log.options, whole.clock).debounce,
        row_order=row_order,
        account=account,
    )


def joined(spills: Sequence[Spill], ties: Ties) -> SortedLog:
    """Their runs as one log, on the finest of their clocks."""
    clock = min((spill.clock for spill in spills), key=lambda clock: (clock.blank, clock.tick))
    samples = [pl.DataFrame(schema={"group": pl.String, "time": pl.Int64})]
    for spill in spills:
        for run, sample in zip(spill.runs, spill.samples, strict=True):
            samples.append(sample.with_columns(time=refine(sample["time"].to_numpy(), run.clock, clock)))
    type_names = set().union(*(spill.type_names for spill in spills))
    _require_room_for(len(type_names))
    runs, keys = [run for spill in spills for run in spill.runs], pl.concat(samples).sort("group", "time")
    return SortedLog(runs, keys, sorted(type_names, key=quote), clock, ties)


def sample_spacing(events: int) -> int:
    return max(1, events // SAMPLES_PER_PARTITION)


def _read_files(log: ScannedLog, folder: str, events: int, workers: Workers) -> tuple[list[_Share], Account]:
    read = partial(_read, options=log.options, folder=folder, events=events, reread=bool(log.paths))
    if not log.paths:
        whole = read(log.source)
        return [whole], whole.account
    paths = list(map(os.path.abspath, log.paths)) if workers.is_cluster else log.paths
    if len(paths) > 1 and _can_be_read_apart(paths, log.options):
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


def _can_be_read_apart(paths: Sequence[str], options: ReadOptions) -> bool:
    # Shaping waits until the runs are merged, but rows that have no times need their numbers in the whole input.
    needs = {TRAITS[name].needs for name in options.given if name not in SHAPING_OPTIONS}
    is_table = options.input_format in (None, "csv", "parquet", "json") and all(map(_SELF_CONTAINED.search, paths))
    return is_table and "input" not in needs and options.has_times


def _read(source: Any, options: ReadOptions, folder: str, events: int, reread: bool) -> _Share:
    reader = Reader(source, options, batch_bytes=min(BATCH_BYTES, 8 * events + 64), reread=reread, for_builder=True)
    spill = Spill(folder, events, reader.clock, keeps_rows=True).add_all(_sorted_pieces(reader, events))
    spill.clock = reader.clock
    return _Share(spill, reader.bounds, reader.account)


def _require_room_for(types: int) -> None:
    if not fits_in_memory(types * _BYTES_PER_TYPE):
        raise EpimineError(
            f"The log has {types:,} types or more, and their names do not fit in memory. Raise --memory, or check "
            "--event; --templates turns messages into fewer types."
        )


def _sorted_pieces(reader: Reader, events: int) -> Iterator[EventLog]:
    builder, is_shaped = LogBuilder(room=2 * events), bool(shaping_flags(reader.options))
    for batch in chain(reader, [None]):
        if batch is not None:
            builder.add(batch)
        if batch is None or len(builder) >= events:
            # Ties are merged only after the limits on duration have applied.
            yield with_ties(builder.build(reader.clock), "row-order" if is_shaped else reader.ties)
            builder = LogBuilder(room=2 * events)
