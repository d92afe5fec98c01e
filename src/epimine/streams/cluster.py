"""Counting on a cluster: workers read and count pieces of the files, and the client merges their counters."""

import mmap
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

from epimine.errors import EpimineError
from epimine.log.options import ReadOptions, event_options
from epimine.partitions.workers import workers
from epimine.reading.account import RowCounts
from epimine.reading.reader import Reader
from epimine.reading.sources import list_sources
from epimine.runtime.memory import OutOfMemory
from epimine.runtime.messages import note, warn
from epimine.runtime.stored import Arrays
from epimine.streams.arrivals import Arrivals, has_records
from epimine.streams.feeding import StreamFeed
from epimine.streams.items import NO_ITEMS
from epimine.streams.plan import MAX_MERGED_SIZE, Plan
from epimine.streams.state import CounterFull
from epimine.streams.stream_counter import StreamCounter

PIECE_BYTES = 64 << 20
_READ_BYTES = 1 << 20

# A piece begins where its first lines tell the format, as those of a whole file do.
_TEXT_START = re.compile(rb"\n(?=[A-Za-z0-9]{2}[ -~]*\r?\n)")
_RECORD_START = re.compile(rb"\n(?=>[^\n]*\n[A-Za-z]+\r?\n)")
_FASTQ_RECORD = re.compile(rb"@[^\n]*\n[A-Za-z]+\r?\n\+[^\n]*\n[!-~]+\r?\n(?=@[^\n]*\n[A-Za-z]+\r?\n\+)")
_FASTQ_START = re.compile(rb"\n(?=%b)" % _FASTQ_RECORD.pattern)
_ROW_START = re.compile(rb"\n(?=[^\r\n#])")

_Plain = tuple[dict[str, Any], Arrays]


@dataclass(frozen=True)
class _FileRange:
    """A whole file, or a range of its bytes after a header."""

    path: str
    reading: ReadOptions
    span: tuple[int, int] | None = None
    header: bytes = b""
    is_records: bool = False  # FASTA or FASTQ
    has_groups: bool | None = None  # for a table
    remarks: Sequence[str] = ()  # the notes of the file's first lines, which a later range lacks


class _RangeBytes(Iterator[bytes]):
    """A piece as a stream whose name says where it is."""

    def __init__(self, path: str, begin: int, end: int, header: bytes) -> None:
        self.name = f"the part from byte {begin:,} of {path}" if begin else path
        self._chunks = chain([header], self._read(path, begin, end))

    @staticmethod
    def _read(path: str, begin: int, end: int) -> Iterator[bytes]:
        with open(path, "rb") as file:
            file.seek(begin)
            for start in range(begin, end, _READ_BYTES):
                yield file.read(min(_READ_BYTES, end - start))

    def __next__(self) -> bytes:
        return next(self._chunks)


def count_on_cluster(
    counter: StreamCounter, source: Any, reading: ReadOptions, client: Any, scheduler: str | None
) -> None:
    """Add the items of files to an empty counter."""
    plan = counter.plan
    if plan.last or plan.approximate_in or plan.timed or not (plan.mergeable or has_records(reading)):
        raise EpimineError(
            "--scheduler takes neither --last nor --approximate. It takes --max-gap in items, or an --episode of more "
            f"than {MAX_MERGED_SIZE} steps, only for the records or files of --tokens, which it can count apart."
        )
    names = [each.path for each in list_sources(source)]
    paths = [os.path.abspath(name) for name in names if name and os.path.isfile(name)]
    if len(paths) < len(names):
        raise EpimineError("--scheduler needs files, which its workers open themselves; not a pipe or a table.")
    with workers(client, scheduler) as pool:
        size = min(PIECE_BYTES, max(sum(map(os.path.getsize, paths)) // (2 * pool.count), PIECE_BYTES // 64))
        cut = partial(_cut, reading=reading, plan=plan, size=size, several=len(paths) > 1)
        cuts = list(pool.map(cut, paths, "Cutting files"))
        pieces = list(chain.from_iterable(cuts))
        if not all(cuts) or len({piece.has_groups for piece in pieces} - {None}) > 1:
            note("Counting on this machine, because one reader must see all of these files.")
            StreamFeed(counter, reading).run(source)
            return
        counter.read_with = event_options(reading)  # which checks them against those of --against
        count = partial(_count, empty=counter.to_plain(), several=len(paths) > 1)
        remarks, total = [], RowCounts()
        for piece, (plain, noted, counts) in zip(pieces, pool.map(count, pieces, "Counting pieces"), strict=True):
            remarks += [*piece.remarks, *noted]
            total += counts
            with _without_partial_result():
                counter.merge(StreamCounter.from_plain(*plain))
            if has_records(reading) and len(paths) > 1:
                counter.close_groups(but=piece.path)
    for text in dict.fromkeys([*remarks, *total.notes(reading)]):
        warn(text)
    if total.bad_rows:
        warn(total.bad_rows_note)


def _cut(path: str, reading: ReadOptions, plan: Plan, size: int, several: bool) -> list[_FileRange]:
    """Pieces of about `size` bytes where the format allows; none if the file cannot be read by itself."""
    # Records do not continue from file to file. How times are spelled is settled by all files together.
    needs = (replace(reading, tokens=None) if has_records(reading) else reading).needs
    if "input" in needs or reading.reads_times or (plan.per_group and reading.tokens):
        return []
    reader = Reader(path, reading, need_time=False, batch_bytes=_READ_BYTES)
    try:
        next(iter(reader), None)
    except EpimineError:
        return []  # it may lack a column that another file has; one reader of them all can tell
    if not reader.origin.schemas:
        return [_FileRange(path, reading)]
    layout = reader.origin.schemas[0]
    if several and layout.by and not (reading.by or reading.tokens):
        return []  # how a format names its own groups can depend on there being other files, as in XES
    whole = _FileRange(
        path,
        reading,
        is_records=bool(reading.tokens and layout.by),
        has_groups=None if reading.tokens else bool(layout.by),
        remarks=reader.account.remarks,
    )
    if "file" in needs or os.path.getsize(path) <= size or not (plan.mergeable or whole.is_records):
        return [whole]
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        first = file.readline(_READ_BYTES)
        headers = (mark.join(layout.columns).encode() for mark in ",;\t|")
        if not re.fullmatch(rb"(\xef\xbb\xbf)?(?!PK|BZh)[\t -~]*\r?\n", first):  # it may be packed
            return [whole]
        if whole.is_records and content[:_READ_BYTES].lstrip().startswith(b"@"):
            if not _FASTQ_RECORD.match(content[:_READ_BYTES]):
                return [whole]  # where records are wrapped, a line of qualities can look like the start of one
            start, first = _FASTQ_START, b""
        elif reading.tokens:
            start, first = _RECORD_START if whole.is_records else _TEXT_START, b""
        elif first.strip(b"\xef\xbb\xbf\r\n") in headers and len(layout.columns) > 1 and content.find(b'"') < 0:
            # With no quotes, no field holds a line end.
            start = _ROW_START
            whole = replace(whole, reading=replace(reading, event=list(layout.event), input_format="csv"))
        else:
            return [whole]
        bounds = [0]
        while found := start.search(content, bounds[-1] + size):
            bounds.append(found.end())
        return [
            replace(whole, span=span, header=first if span[0] else b"") for span in pairwise([*bounds, len(content)])
        ]


@contextmanager
def _without_partial_result() -> Iterator[None]:
    """The first items of one piece are not those of the stream, so their counts are of no use."""
    try:
        yield
    except CounterFull as error:
        raise OutOfMemory(error.cause) from None


@_without_partial_result()
def _count(piece: _FileRange, empty: _Plain, several: bool) -> tuple[_Plain, Sequence[str], RowCounts]:
    facts, arrays = empty
    arrays = {name: array.copy() for name, array in arrays.items()}
    # Without the reading options, a merge joins the pieces of one file of tokens.
    counter = StreamCounter.from_plain(facts | {"read_with": None}, arrays, facts["memory"], threads=1)
    source = piece.path if piece.span is None else _RangeBytes(piece.path, *piece.span, piece.header)
    if piece.reading.tokens == "dna":
        StreamFeed(counter, piece.reading).run(source)
        return counter.to_plain(), [], RowCounts()
    reader = Reader(source, piece.reading, need_time=False, batch_bytes=4 * _READ_BYTES)
    for batch in reader:
        if batch.groups is None and piece.reading.tokens and several:  # each file of tokens is a group
            counter.update_many(batch.types, group=piece.path)
            continue
        counter.add(Arrivals(batch.types, batch.groups, NO_ITEMS.times))
        if batch.groups is not None and has_records(piece.reading):
            counter.close_groups(but=batch.groups[-1])
    if piece.is_records:
        counter.close_groups()
    return counter.to_plain(), reader.account.remarks, reader.counts
